"""Declaration of a stage's options and correction fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import Field
from pydantic.fields import FieldInfo

from ..geometry import FrozenModel


class StageOptions(FrozenModel):
    """The fields that a stage adds to `Recipe`."""


class StageCorrections(FrozenModel):
    """The fields that a stage adds to `Corrections`. Tuples of `Mark` follow every crop and rotation."""


@dataclass(frozen=True)
class OptionTraits:
    implies: str = ""
    """The switch that setting this option turns on, unless the switch is given with it."""
    per_photo: bool = False
    """`Corrections` gets a field of the same name, which overrides the recipe."""
    advanced: bool = False
    metavar: str = ""
    choices: Sequence[str] = ()
    """Suggestions for free text."""
    model_output: str = ""
    """The value is the name or path of a model with this output. The cache key has the model's digest instead."""
    in_cache_key: bool = True


def option(
    default: object, title: str, description: str, *, ge: float | None = None, le: float | None = None, **traits: Any
) -> Any:
    """A field that generates a flag, a keyword, a recipe key and a control. `traits` are `OptionTraits`' fields."""
    field = Field(default, title=title, description=description, ge=ge, le=le)
    field.metadata.append(OptionTraits(**traits))  # pyright: ignore[reportAttributeAccessIssue]
    return field


def get_traits(field: FieldInfo) -> OptionTraits:
    return next((item for item in field.metadata if isinstance(item, OptionTraits)), OptionTraits())
