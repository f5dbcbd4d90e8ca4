"""The geometry of cropping and straightening."""

import cmath
import math
from dataclasses import dataclass, replace
from typing import Self

from ....pipeline.geometry import Outline, Point

MIN_SIDE_FRACTION = 0.04
_TOLERANCE = 1e-6


@dataclass(frozen=True)
class CropBox:
    """An axis-aligned rectangle over a photo that is rotated clockwise by `angle` degrees about its center.

    Points are complex numbers, x + iy, in photo pixels from that center.
    """

    photo_size: complex
    center: complex
    size: complex
    angle: float = 0

    @classmethod
    def from_outline(cls, outline: Outline | None, photo_size: complex) -> Self:
        """`outline` is in the photo's normalized coordinates. `None` is the whole photo."""
        if not outline:
            return cls(photo_size, 0, photo_size)
        corners = [complex((x - 0.5) * photo_size.real, (y - 0.5) * photo_size.imag) for x, y in outline]
        angle = -cmath.phase(corners[1] - corners[0])
        size = complex(abs(corners[1] - corners[0]), abs(corners[3] - corners[0]))
        return cls(photo_size, sum(corners) / 4 * cmath.rect(1, angle), size, round(math.degrees(angle), 2) + 0.0)

    def to_outline(self) -> Outline | None:
        if not self.angle and abs(self.size - self.photo_size) < 0.5:
            return None
        first, second, third, fourth = map(self.normalize_point, self._list_photo_corners())
        return first, second, third, fourth

    def normalize_point(self, point: complex) -> Point:
        return point.real / self.photo_size.real + 0.5, point.imag / self.photo_size.imag + 0.5

    def get_point(self, x_side: int, y_side: int) -> complex:
        """Return a corner or an edge's midpoint. Each side is -1, 0 or 1."""
        return self.center + complex(x_side * self.size.real, y_side * self.size.imag) / 2

    def rotate_photo(self, angle: float) -> Self:
        """Return the box at `angle`, scaled down about the photo's center until it lies inside the photo."""
        box = replace(self, angle=angle)
        scale = 1 / max(1, box._measure_extent())
        return replace(box, center=box.center * scale, size=box.size * scale)

    def apply_aspect_ratio(self, aspect_ratio: float) -> Self:
        """Return the largest box with that width-to-height ratio, as near to `center` as it fits."""
        box = replace(self, center=0, size=complex(aspect_ratio, 1))
        return replace(box, size=box.size / box._measure_extent()).move_box(self.center)

    def move_box(self, offset: complex) -> Self:
        """Each axis is limited separately, so that the box slides along an edge of the photo."""
        box = self._approach_box(replace(self, center=self.center + offset.real))
        return box._approach_box(replace(box, center=box.center + 1j * offset.imag))

    def move_handle(self, x_side: int, y_side: int, offset: complex, aspect_ratio: float | None) -> Self:
        """Move the handle `get_point(x_side, y_side)` by `offset`. The opposite handle stays fixed."""
        if not aspect_ratio and x_side and y_side:
            return self.move_handle(x_side, 0, offset, None).move_handle(0, y_side, offset, None)
        min_side = MIN_SIDE_FRACTION * min(self.photo_size.real, self.photo_size.imag)
        width = max(min_side, self.size.real + x_side * offset.real)
        height = max(min_side, self.size.imag + y_side * offset.imag)
        if aspect_ratio:
            width = max(width if x_side else 0, height * aspect_ratio if y_side else 0)
            height = width / aspect_ratio
        center = self.get_point(-x_side, -y_side) + complex(x_side * width, y_side * height) / 2
        return self._approach_box(replace(self, center=center, size=complex(width, height)))

    def _list_photo_corners(self) -> list[complex]:
        rotation = cmath.rect(1, -math.radians(self.angle))
        return [self.get_point(*sides) * rotation for sides in ((-1, -1), (1, -1), (1, 1), (-1, 1))]

    def _measure_extent(self) -> float:
        """Return a value above 1 if a corner lies outside the photo."""
        size = self.photo_size
        return 2 * max(max(abs(c.real) / size.real, abs(c.imag) / size.imag) for c in self._list_photo_corners())

    def _approach_box(self, target: Self) -> Self:
        """Bisect for the box nearest to `target` that lies inside the photo."""
        box, max_extent = self, max(1, self._measure_extent()) + _TOLERANCE
        if target._measure_extent() <= max_extent:
            return target
        for _ in range(24):
            middle = replace(box, center=(box.center + target.center) / 2, size=(box.size + target.size) / 2)
            box, target = (middle, target) if middle._measure_extent() <= max_extent else (box, middle)
        return box
