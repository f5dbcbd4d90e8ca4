"""Normalized coordinates (0 to 1, from the top left), the user's marks, and the mapping from a source to a result."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

if TYPE_CHECKING:
    import numpy as np

type Point = tuple[float, float]
type Outline = tuple[Point, Point, Point, Point]
"""Corners, clockwise from the top left."""
type Byte = Annotated[int, Field(ge=0, le=255)]

UNIT_SQUARE: Outline = (0, 0), (1, 0), (1, 1), (0, 1)
_PHONE_FOCAL_LENGTH = 0.85
"""Relative to the image's longer side."""


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Mark(FrozenModel):
    """A correction that is attached to a position in the photo."""

    def map_coordinates(self, map_point: Callable[[Point], Point], map_radius: Callable[[float], float]) -> Self:
        raise NotImplementedError


class ColourHint(Mark):
    """The object at `point` has the sRGB `colour`. Its lightness is unchanged."""

    point: Point
    colour: tuple[Byte, Byte, Byte]

    def map_coordinates(self, map_point: Callable[[Point], Point], map_radius: Callable[[float], float]) -> Self:
        return self.model_copy(update={"point": map_point(self.point)})


class Stroke(Mark):
    points: tuple[Point, ...] = Field(min_length=1)
    radius: float = Field(ge=0, le=1)
    """Relative to the longer side."""

    def map_coordinates(self, map_point: Callable[[Point], Point], map_radius: Callable[[float], float]) -> Self:
        radius = min(map_radius(self.radius), 1)
        return self.model_copy(update={"points": tuple(map(map_point, self.points)), "radius": radius})


class MatteMark(Stroke):
    """Keep or remove what the stroke covers. With `radius` 0 it is a click, and selects the whole object."""

    keep: bool
    only: bool = False
    """For a click with `keep`: also remove everything but the selected person or object."""


class Geometry(FrozenModel):
    """Where a result lies in its source, before the user's crop and rotation."""

    source_size: tuple[int, int]
    """The page's width and height in pixels."""
    outline: Outline | None = None
    """Of a print that was cut from the page."""
    is_photographed: bool = False
    """`outline` is a rectangle in a camera's perspective."""
    automatic_turns: int = 0


@dataclass(frozen=True)
class Transform:
    """The homography between a source and the quadrilateral of it that a frame shows."""

    matrix: np.ndarray
    """From the source's normalized coordinates to the frame's."""
    inverse: np.ndarray
    frame_size: tuple[int, int]
    radius_scale: float

    @classmethod
    def from_outline(cls, outline: Outline, source_size: tuple[int, int], is_photographed: bool = False) -> Self:
        import numpy as np

        corners = order_corners(outline, (1, 1))
        inverse, scaled = fit_homography(np.array(UNIT_SQUARE), corners), corners * source_size
        size = measure_rectified_size(scaled, source_size)[:2] if is_photographed else measure_size(scaled)
        return cls(np.linalg.pinv(inverse), inverse, size, max(source_size) / max(size))

    # Rounding makes a round trip exact, so that a mark on the boundary of two pixels stays on its side.
    def to_frame(self, point: Point) -> Point:
        return _project_point(self.matrix, point, 9)

    def to_source(self, point: Point) -> Point:
        return _project_point(self.inverse, point, 13)


def _project_point(matrix: np.ndarray, point: Point, digit_count: int) -> Point:
    x, y, scale = (matrix @ (*point, 1)).tolist()
    scale = scale or 1e-12
    return round(x / scale, digit_count) + 0.0, round(y / scale, digit_count) + 0.0


def map_outline(outline: Outline, map_point: Callable[[Point], Point]) -> Outline:
    first, second, third, fourth = map(map_point, outline)
    return first, second, third, fourth


def rotate_outline(outline: Outline, quarter_turns: int) -> Outline:
    """Renumber the corners for content that is rotated clockwise."""
    first, second, third, fourth = (outline[(index - quarter_turns) % 4] for index in range(4))
    return first, second, third, fourth


def order_corners(outline: Outline, size: tuple[int, ...]) -> np.ndarray:
    """(4, 2) scaled to `size`, clockwise from the first corner, so that crossed corners never mirror the frame."""
    import numpy as np

    corners = np.clip(outline, -0.5, 1.5) * size
    x, y = (corners - corners.mean(axis=0)).T
    angles = np.arctan2(y, x)
    return corners[np.argsort((angles - angles[0]) % math.tau, kind="stable")]


def measure_size(corners: np.ndarray) -> tuple[int, int]:
    """The width and height at which no side of a quadrilateral loses resolution."""
    top, right, bottom, left = (math.dist(corners[index - 1], corners[index]) for index in (1, 2, 3, 0))
    return max(1, round(max(top, bottom))), max(1, round(max(right, left)))


def measure_rectified_size(corners: np.ndarray, image_size: tuple[int, int]) -> tuple[int, int, float]:
    """The width and height, in true proportion, of a rectangle that a camera saw as `corners`, and the residual skew.

    The focal length is the one that makes the sides perpendicular (Zhang and He, 2007). Where the corners do not
    determine it, a phone's is assumed. The skew, in degrees, is large if no camera could give these corners.
    """
    import numpy as np

    homography = fit_homography(np.array(UNIT_SQUARE), (corners - np.divide(image_size, 2)) / max(image_size))
    focal_lengths = np.geomspace(0.5, 3, 100)
    axes = homography[:, :2] * np.column_stack([np.ones((100, 2)), focal_lengths])[..., None]
    lengths = np.linalg.norm(axes, axis=1) + 1e-12
    skews = np.abs(np.degrees(np.arcsin((axes.prod(axis=2).sum(axis=1) / lengths.prod(axis=1)).clip(-1, 1))))
    best = np.argmin((skews / 0.3) ** 2 + (np.log(focal_lengths / _PHONE_FOCAL_LENGTH) / 0.3) ** 2)
    size = lengths[best] * math.sqrt(math.prod(measure_size(corners)) / lengths[best].prod())
    width, height = np.clip(np.rint(size), 1, 2 * max(image_size)).astype(int).tolist()
    return width, height, float(skews[best])


def fit_homography(rectangle: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The 3 × 3 matrix from `rectangle` to `corners`. It is affine unless `corners` are clearly convex."""
    import numpy as np

    x, y = (np.roll(corners, -1, axis=0) - corners).T
    cross_products = x * np.roll(y, -1) - y * np.roll(x, -1)
    points = np.column_stack([rectangle, np.ones(4)])
    if not cross_products.min() > 0.1 * cross_products.max() > 0:
        return np.vstack([np.linalg.lstsq(points, corners)[0].T, (0, 0, 1)])
    zeros = np.zeros((4, 3))
    system = np.block([[points, zeros, -corners[:, :1] * rectangle], [zeros, points, -corners[:, 1:] * rectangle]])
    return np.append(np.linalg.solve(system, corners.T.ravel()), 1).reshape(3, 3)
