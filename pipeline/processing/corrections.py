"""The user's edits to one result."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import create_model

from ..geometry import UNIT_SQUARE, Geometry, Mark, Outline, Point, Transform, map_outline, rotate_outline
from ..geometry import ColourHint as ColourHint
from ..geometry import MatteMark as MatteMark
from ..geometry import Stroke as Stroke
from ..stages.options import StageCorrections, get_traits
from ..stages.registry import STAGES
from .recipe import Recipe


def _create_overrides_type() -> type[StageCorrections]:
    """A field for each per-photo option, in which `None` stands for the recipe's value."""
    fields: dict[str, Any] = {}
    for name, field in Recipe.model_fields.items():
        if get_traits(field).per_photo:
            override = copy.copy(field)
            override.default = None
            fields[name] = field.annotation | None, override
    return create_model("Overrides", __base__=StageCorrections, **fields)


_OVERRIDES_TYPE = _create_overrides_type()
_CORRECTION_TYPES = dict.fromkeys(
    stage.corrections_type for stage in STAGES if stage.corrections_type is not StageCorrections
)
_create_transform = functools.lru_cache(64)(Transform.from_outline)


class Corrections(*_CORRECTION_TYPES, _OVERRIDES_TYPE):
    """The correction fields of every stage. Values are immutable, so a list of them is an undo history."""

    review: Literal["", "keep", "reject"] = ""
    favorite: bool = False
    coordinates: Literal["result", "source"] = "result"
    """Of the marks and `outlines`. Stored corrections use `source`, which no crop or rotation displaces."""

    if TYPE_CHECKING:

        def __init__(self, **fields: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...

    @property
    def changes_result(self) -> bool:
        return bool(self.model_dump(exclude={"review", "favorite", "coordinates"}, exclude_defaults=True))

    @property
    def has_positions(self) -> bool:
        return bool(self.outlines or self._get_marks())

    def replace(self, **changes: Any) -> Self:
        """A validated copy."""
        result = self.model_validate(dict(self) | changes)
        return result if result.has_positions else result.model_copy(update={"coordinates": "result"})

    def apply_overrides(self, recipe: Recipe) -> Recipe:
        overrides = {name: value for name in _OVERRIDES_TYPE.model_fields if (value := getattr(self, name)) is not None}
        return recipe.replace(**overrides) if overrides else recipe

    def get_turns(self, geometry: Geometry) -> int:
        return self.turns or (0 if self.upright is False else geometry.automatic_turns)

    def get_transform(self, geometry: Geometry) -> Transform:
        outline = rotate_outline(self.crop or geometry.outline or UNIT_SQUARE, self.get_turns(geometry))
        return _create_transform(outline, geometry.source_size, geometry.is_photographed)

    def to_source(self, geometry: Geometry) -> Self:
        if self.coordinates == "source" or not self.has_positions:
            return self
        transform = self.get_transform(geometry)
        return self._map_positions("source", transform.to_source, lambda radius: radius / transform.radius_scale)

    def to_result(self, geometry: Geometry) -> Self:
        if self.coordinates == "result":
            return self
        transform = self.get_transform(geometry)
        return self._map_positions(
            "result", transform.to_frame, lambda radius: round(radius * transform.radius_scale, 12)
        )

    def add_marks(self, geometry: Geometry, **marks: Sequence[Mark]) -> Self:
        """Append marks, given in result coordinates, to the fields that the keywords name."""
        added, current = self._convert_fields(geometry, **marks), self.to_source(geometry)
        joined = {name: getattr(current, name) + getattr(added, name) for name in marks}
        return current.replace(coordinates="source", **joined)

    def set_outlines(self, geometry: Geometry, outlines: Sequence[Outline] | None) -> Self:
        """Replace a sheet's prints with `outlines` in result coordinates."""
        outlines = self._convert_fields(geometry, outlines=outlines).outlines
        return self.to_source(geometry).replace(coordinates="source", outlines=outlines)

    def rotate(self, geometry: Geometry, quarter_turns: int) -> Self:
        """Rotate further clockwise. A sheet's prints rotate with it."""
        current = self.to_source(geometry)
        outlines = current.outlines and tuple(rotate_outline(outline, quarter_turns) for outline in current.outlines)
        turns = (self.get_turns(geometry) + quarter_turns) % 4
        # Without this, the upright stage would repeat the rotation that the user has just undone.
        upright = False if geometry.automatic_turns else self.upright
        return current.replace(turns=turns, outlines=outlines, upright=upright)

    def get_crop(self, geometry: Geometry) -> Outline | None:
        """The crop's corners in the coordinates of the uncropped result."""
        transform = self.replace(crop=None).get_transform(geometry)
        return self.crop and map_outline(rotate_outline(self.crop, self.get_turns(geometry)), transform.to_frame)

    def set_crop(self, geometry: Geometry, corners: Outline | None) -> Self:
        """Crop and straighten to `corners`, given in the coordinates of the uncropped result."""
        transform = self.replace(crop=None).get_transform(geometry)
        crop = corners and rotate_outline(map_outline(corners, transform.to_source), -self.get_turns(geometry))
        return self.to_source(geometry).replace(crop=crop)

    def _convert_fields(self, geometry: Geometry, **fields: Any) -> Self:
        transformed = self.replace(**dict.fromkeys(self._get_marks(), ()) | {"coordinates": "result"} | fields)
        return transformed.to_source(geometry)

    def _get_marks(self) -> dict[str, tuple[Mark, ...]]:
        return {
            name: value for name, value in self if isinstance(value, tuple) and value and isinstance(value[0], Mark)
        }

    def _map_positions(
        self, coordinates: str, map_point: Callable[[Point], Point], map_radius: Callable[[float], float]
    ) -> Self:
        changes = {
            name: tuple(mark.map_coordinates(map_point, map_radius) for mark in marks)
            for name, marks in self._get_marks().items()
        }
        outlines = self.outlines and tuple(map_outline(outline, map_point) for outline in self.outlines)
        return self.model_copy(update=changes | {"coordinates": coordinates, "outlines": outlines})


NO_CORRECTIONS = Corrections()
