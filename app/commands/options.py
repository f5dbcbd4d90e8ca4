"""Flags generated from the fields of option models, so that an option is declared only once."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

if TYPE_CHECKING:
    from ...pipeline import Recipe
    from ...pipeline.processing.options import OptionSpecification

OutputArgument = Annotated[Path, typer.Argument(metavar="OUT", help="A folder of Albumen's results.")]
OUTPUT_OPTION = typer.Option("--output", "-o", metavar="OUT", help="The folder for the results.")
DryRunFlag = Annotated[bool, typer.Option("--dry-run", help="Say what would be done, and write nothing.")]


def _create_parameter(name: str, value_type: Any, description: str, metavar: str | None) -> inspect.Parameter:
    annotation = Annotated[value_type | None, typer.Option(help=description, metavar=metavar, show_default=False)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _convert_specification(option: OptionSpecification) -> inspect.Parameter:
    """Numbers stay text: the option model validates them, with the same messages as in Python and in recipes."""
    value_type = {"boolean": bool, "list": list[str], "path": Path}.get(option.kind, str)
    if option.kind == "choice":
        value_type = Literal[tuple(map(str, option.choices))]  # pyright: ignore[reportInvalidTypeForm]
    metavar = None if option.kind in ("boolean", "choice") else option.metavar
    return _create_parameter(option.name, value_type, option.description, metavar)


def _create_parameters(*models: Any) -> list[inspect.Parameter]:
    from ...pipeline.processing.options import list_options

    return [_convert_specification(option) for model in models for option in list_options(model)]


class GeneratedOptionsCommand(TyperCommand):
    """Adds its generated flags only when it is invoked. The values that were typed are the dict `context.obj`."""

    def list_parameters(self) -> list[inspect.Parameter]:
        raise NotImplementedError

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        def declare_parameters() -> None: ...

        parameters = self.list_parameters()
        declare_parameters.__signature__ = inspect.Signature(parameters)  # pyright: ignore[reportFunctionMemberAccess]
        declare_parameters.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        (application := typer.Typer(add_completion=False)).command()(declare_parameters)
        self.params = [*self.params, *typer.main.get_command(application).params]
        remaining_arguments = super().parse_args(ctx, args)
        values = {parameter.name: ctx.params.pop(parameter.name) for parameter in parameters}
        ctx.obj = {name: value for name, value in values.items() if value not in (None, (), [])}
        return remaining_arguments


class RecipeCommand(GeneratedOptionsCommand):
    def list_parameters(self) -> list[inspect.Parameter]:
        from ...pipeline import Recipe, Resources
        from ...pipeline.presets import PRESETS

        return [
            _create_parameter("preset", str, f"Start from a preset: {', '.join(PRESETS)}.", "NAME"),
            _create_parameter("recipe", Path, "Start from a recipe file or a ComfyUI workflow.", "FILE"),
            *_create_parameters(Recipe, Resources),
        ]


class JobCommand(RecipeCommand):
    def list_parameters(self) -> list[inspect.Parameter]:
        from ...pipeline.jobs.options import JobOptions

        return [*_create_parameters(JobOptions), *super().list_parameters()]


class ExportCommand(GeneratedOptionsCommand):
    def list_parameters(self) -> list[inspect.Parameter]:
        from ...pipeline.export.options import ExportOptions

        return _create_parameters(ExportOptions)


def resolve_command_recipe(options: Mapping[str, Any], output: Path | None) -> Recipe:
    """Apply the typed options to the preset or recipe file, or else to the recipe that `output` remembers."""
    from ...pipeline import Collection
    from ...pipeline.presets import resolve_recipe

    base = Collection(output).get_last_recipe() if output else None
    return resolve_recipe(options, preset=options.get("preset"), recipe=options.get("recipe"), base=base)
