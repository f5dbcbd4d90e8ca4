"""The metadata of one image."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from . import exiv, regions
from .description import Description
from .description_fields import read_description, write_description
from .lineage import Lineage, is_color_estimated, read_lineage
from .sharing import apply_allow_list


@dataclass(frozen=True, eq=False)
class Metadata:
    """A source's EXIF, IPTC and XMP, without the tags that describe how its pixels were stored. Thread-safe."""

    container: exiv.Container = None
    """Never modified: each edit works on a copy."""
    orientation: int = 1
    """The EXIF orientation of the stored pixels."""
    dpi: tuple[float, float] | None = None
    software: str = ""
    gamma: float | None = None
    is_adobe_rgb: bool = False
    """Like `gamma`, declared in EXIF. It applies only where there is no ICC profile."""
    flags: tuple[str, ...] = ()

    @cached_property
    def description(self) -> Description:
        return self._read(read_description)

    @property
    def lineage(self) -> Lineage | None:
        """`None` unless Albumen wrote the file."""
        return self._read(read_lineage)

    @property
    def is_color_estimated(self) -> bool:
        return self._read(is_color_estimated)

    def with_description(self, description: Description) -> Self:
        return self.edit(lambda container: write_description(container, description)) if description else self

    def transform_regions(self, matrix: np.ndarray) -> Self:
        """Move face regions by the 3 x 3 `matrix`, which maps normalized coordinates to normalized coordinates."""
        if np.allclose(matrix, np.eye(3)):
            return self
        return self.edit(lambda container: regions.transform_regions(container, np.asarray(matrix)))

    def filter_for_sharing(self, *, people: bool = False, places: bool = False) -> Self:
        """Keep only the title, caption, date, creator, rights, keywords and labels, plus what the options add."""
        return self.edit(lambda container: apply_allow_list(container, people=people, places=places))

    def edit(self, modify_container: Callable[[exiv.Container], None]) -> Self:
        with exiv.LOCK:
            modify_container(container := exiv.create_container(self.container))
        return replace(self, container=container)

    def _read[T](self, read_container: Callable[[exiv.Container], T]) -> T:
        with exiv.LOCK:
            return read_container(self.container or exiv.create_container())
