"""Named recipes, recipe files, and the resolution of options for the command line, Python and the window."""

import difflib
import reprlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from ..control.durability import write_file_atomically
from .errors import CannotStart
from .processing.recipe import MODEL_OPTIONS, Recipe, Resources
from .processing.recipe_file import format_recipe_file, read_recipe_file

PRESETS: dict[str, Recipe] = {
    "family": Recipe(split=True, upright=True, fade=True, dust=True),
    "archive": Recipe(format="tiff"),
    "portraits": Recipe(cutout=True, background="blur", saturation=0.9, fade=True, dust=True),
    # Wires, railings and mortar look like scratches, so dust removal stays off.
    "buildings": Recipe(model_size=512, fade=True),
}

MAX_REPORTED_ERRORS = 5
_format_value = reprlib.Repr(maxstring=60, maxlevel=2).repr


def resolve_recipe(
    options: Mapping[str, Any],
    *,
    preset: str | None = None,
    recipe: Recipe | Path | str | None = None,
    base: Recipe | None = None,
) -> Recipe:
    """Apply `recipe` over `preset`, and `options` over both. `base` is the start only if neither is given."""
    if preset is not None and preset not in PRESETS:
        raise CannotStart(f"There is no preset called {preset!r}. Choose one of: {', '.join(PRESETS)}.")
    result = PRESETS[preset] if preset else base if base and not recipe else Recipe()
    layers = [recipe if isinstance(recipe, Recipe) else load_recipe(recipe)] if recipe else []
    for layer in [*layers, _validate_options(Recipe, options)]:
        result = result.model_copy(update=layer.model_dump(exclude_unset=True))
    return result


def resolve_resources(options: Mapping[str, Any]) -> Resources:
    return _validate_options(Resources, options)


def check_option_names(options: Mapping[str, Any]) -> None:
    names = Recipe.model_fields | Resources.model_fields
    for name in options.keys() - names:
        raise TypeError(_describe_unknown_name(name, list(names)))


def load_recipe(path: Path | str) -> Recipe:
    """Read a recipe or a ComfyUI workflow, whatever its suffix."""
    path = Path(path)
    try:
        return Recipe.model_validate(_resolve_model_paths(read_recipe_file(path), path.parent))
    except OSError as error:
        raise CannotStart(f"The recipe {path} cannot be read: {error.strerror}.") from error
    except ValidationError as error:
        causes = _describe_errors(error, lambda name, value, cause: f"{name} is {_format_value(value)} ({cause})")
        raise CannotStart(f"The recipe {path} cannot be used: {causes}.") from error
    except ValueError as error:
        raise CannotStart(f"The recipe {path} cannot be used: {error}.") from error


def save_recipe(recipe: Recipe, path: Path | str) -> None:
    """Write every option, so that the file keeps its meaning if a default changes. TOML, unless named `.json`."""
    path, values = Path(path), _resolve_model_paths(recipe.model_dump(exclude_none=True), Path.cwd())
    try:
        write_file_atomically(path, format_recipe_file(values, path.suffix))
    except (OSError, UnicodeEncodeError) as error:
        raise CannotStart(f"The recipe cannot be saved as {path}: {error}.") from error


def _resolve_model_paths(values: dict[str, Any], directory: Path) -> dict[str, Any]:
    from ..models.catalog.registry import MODELS

    paths = {
        name: directory / value
        for name in MODEL_OPTIONS
        if isinstance(value := values.get(name), str) and value not in MODELS
    }
    return values | {name: str(path.absolute()) for name, path in paths.items() if path.is_file()}


def _validate_options[Model: BaseModel](model: type[Model], options: Mapping[str, Any]) -> Model:
    def format_error(name: str, value: object, cause: str) -> str:
        text = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        return f"--{name.replace('_', '-')} {text[:60]} cannot be used: {cause[0].lower()}{cause[1:]}"

    values = {name: value for name, value in options.items() if name in model.model_fields}
    values |= {name: str(values[name]) for name in MODEL_OPTIONS if isinstance(values.get(name), Path)}
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise CannotStart(f"{_describe_errors(error, format_error)}.") from error


def _describe_errors(error: ValidationError, format_error: Callable[[str, object, str], str]) -> str:
    causes = [
        _describe_unknown_name(str(item["loc"][0]), list(Recipe.model_fields))
        if item["type"] == "extra_forbidden"
        else format_error(str(item["loc"][0]), item["input"], item["msg"].removeprefix("Value error, "))
        for item in error.errors()[:MAX_REPORTED_ERRORS]
    ]
    if error.error_count() > len(causes):
        causes.append(f"and {error.error_count() - len(causes)} more")
    return "; ".join(causes)


def _describe_unknown_name(name: str, names: list[str]) -> str:
    matches = difflib.get_close_matches(name.lower()[:60], names, 1)
    return f"there is no setting called {_format_value(name)}" + (f" (did you mean {matches[0]}?)" if matches else "")
