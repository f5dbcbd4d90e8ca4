"""`albumen evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from ..terminal import JsonFlag, print_json, print_line
from .options import resolve_command_recipe

_TITLES = {
    "photos": "Photos",
    "error": "Mean a/b error",
    "error_share": "Error as a share of leaving them grey",
    "chroma_share": "Chroma as a share of the real photos'",
    "colourfulness": "Colourfulness as a share of the real photos'",
    "variety": "Variety within a photo as a share of the real photos'",
    "hue_overlap": "Overlap with the real distribution of hues",
    "washes": "Share of photos with a wash of strong false colour",
    "blotches": "Blotches",
    "mae": "Matte MAE",
    "iou": "Matte IoU",
}


def evaluate_model(
    context: typer.Context,
    directory: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="Colour photos; for a matte, each with its mask as NAME.png.")
    ],
    aged: Annotated[bool, typer.Option("--aged", help="Add grain, blur, fading, sepia and JPEG first.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Score a colouriser, or with --cutout or --matte a matte model, on greyed copies of photos."""
    from ...pipeline.evaluation.runs import evaluate_directory
    from ...pipeline.presets import resolve_resources
    from ..progress import show_progress

    recipe, resources = resolve_command_recipe(context.obj, None), resolve_resources(context.obj)
    with show_progress() as on_event:
        figures = evaluate_directory(directory, recipe, resources, aged, on_event)
    if as_json:
        print_json(figures)
    else:
        for name, value in figures.items():
            print_line(f"{_TITLES[name]}: {round(value, 4):g}")
