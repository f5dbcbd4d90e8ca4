"""The record behind each cell of the grid."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

from ....pipeline import Corrections, Photo
from ....pipeline.geometry import Geometry
from ....pipeline.layout import format_part_name, parse_part_name
from ....pipeline.metadata.description import Description
from ....pipeline.records import Outlines

type CorrectionsByPart = Mapping[str, Corrections]
type TileKey = tuple[str, str]


_intern_value: Callable[[Any], Any] = functools.lru_cache(256)(lambda value: value)
"""Returns one shared instance for equal values, such as the geometries of scans of one size."""


class Tile(NamedTuple):
    """A `Photo` in a fraction of its memory, or a source file that no job has processed."""

    source_key: str
    """`source_path`, or `photo_id` if that path now holds another photo."""
    part: str
    source_path: str
    source_name: str
    """The manifest's `source` column."""
    status: str = "waiting"
    message: str = ""
    photo_id: str = ""
    flags: tuple[str, ...] = ()
    restored_path: str = ""
    """Relative to the output directory, like `cutout_path`."""
    cutout_path: str = ""
    version: str = ""
    """Changes whenever the content of the result's files does."""
    recipe_id: int = 0
    width: int = 0
    height: int = 0
    outlines: Outlines = ()
    geometry: Geometry | None = None
    description: Description | None = None
    """As stored in the source, without corrections."""
    decisions: tuple[tuple[str, str], ...] = ()

    @classmethod
    def from_photo(cls, photo: Photo) -> Self:
        source_path = str(photo.source_path)
        return cls(
            source_key=photo.photo_id if photo.is_replaced else source_path,
            part=photo.part,
            source_path=source_path,
            source_name=photo.source,
            status=photo.status,
            message=photo.message,
            photo_id=photo.photo_id,
            flags=photo.flags,
            restored_path=photo.restored.path if photo.restored else "",
            cutout_path=photo.cutout.path if photo.cutout else "",
            version="".join(file.sha256[:12] for file in (photo.restored, photo.cutout) if file),
            recipe_id=photo.recipe_id,
            width=photo.width,
            height=photo.height,
            outlines=photo.outlines,
            geometry=_intern_value(photo.geometry),
            description=photo.description or None,
            decisions=_intern_value(tuple(photo.decisions.items())),
        )

    @property
    def key(self) -> TileKey:
        return self.source_key, self.part

    @property
    def sheet_part(self) -> str:
        """The part of the sheet that this print was cut from, or `part` if this is not a print."""
        return format_part_name(parse_part_name(self.part)[0])

    @property
    def is_replaced(self) -> bool:
        return self.source_key != self.source_path

    @property
    def is_photo(self) -> bool:
        """`False` for a whole sheet, and for a back that is paired with its front."""
        return not (self.outlines or self.get_decision("front"))

    @property
    def is_failed(self) -> bool:
        """A skipped file counts as failed, because it has no current result either."""
        return self.status in ("failed", "skipped")

    def get_geometry(self) -> Geometry:
        return self.geometry or Geometry(source_size=(self.width or 1, self.height or 1))

    def get_decision(self, name: str) -> str:
        return next((value for key, value in self.decisions if key == name), "")


class SourceTiles(NamedTuple):
    """The tiles of one source file, with its stored corrections."""

    tiles: tuple[Tile, ...]
    corrections: CorrectionsByPart
