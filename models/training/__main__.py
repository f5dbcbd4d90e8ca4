"""Train the networks that ship in `assets/`: `python -m albumen.models.training --help`."""

import importlib
import logging
from pathlib import Path
from typing import Annotated

import typer

from .heads.recipe import WorkDirectory, train_color_head, train_matte_head, write_backbone_graphs

RECIPE_MODULES = {
    "classifier": ".classifier.recipe",
    "dust": ".repair.dust",
    "enlarge": ".repair.enlarge",
    "fade": ".repair.fade",
    "face-probe": ".face_probe",
}
"""Each module defines `train_model(data_directory, work_directory, seconds)` and `export_model(work_directory)`."""


def _add_recipe(commands: typer.Typer, name: str) -> None:
    def run_recipe(
        data_directory: Annotated[Path, typer.Argument(exists=True, help="Holds the photo sets.")],
        work_directory: WorkDirectory,
        seconds: Annotated[float, typer.Option(min=1, help="Training time.")] = 600,
    ) -> None:
        recipe = importlib.import_module(RECIPE_MODULES[name], __package__)
        recipe.train_model(data_directory, work_directory, seconds)
        recipe.export_model(work_directory)

    commands.command(name, help=f"Train the {name} network on photo sets.")(run_recipe)


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(message)s")
    logging.getLogger(__package__).setLevel(logging.INFO)
    application = typer.Typer(add_completion=False, no_args_is_help=True)
    application.command("colour")(train_color_head)
    application.command("matte")(train_matte_head)
    application.command("backbone")(write_backbone_graphs)
    for recipe_name in RECIPE_MODULES:
        _add_recipe(application, recipe_name)
    application()
