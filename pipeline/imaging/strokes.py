"""Rasterization of brush strokes."""

from collections.abc import Sequence

import numpy as np

from ..geometry import Stroke

_MIN_RADIUS = 0.75
_MAX_SEGMENT_LENGTH = 256
"""Longer segments are subdivided, so that the work grows with a stroke's area and not with its bounding box."""


def rasterize_strokes(strokes: Sequence[Stroke], shape: tuple[int, ...], padding: float = 0) -> np.ndarray:
    """Return a uint8 mask that is 1 within each stroke's radius plus `padding` pixels.

    OpenCV's thick lines round the radius and are limited in width.
    """
    mask, size = np.zeros(shape[:2], np.uint8), np.array(shape[1::-1])
    for stroke in strokes:
        if stroke.radius == 0:
            continue
        points = np.clip(stroke.points, -1, 2) * size - 0.5
        radius = max(_MIN_RADIUS, stroke.radius * size.max()) + padding
        for start, end in zip(points, [*points[1:], points[-1]], strict=True):
            count = 1 + int(np.hypot(*(end - start)) / max(_MAX_SEGMENT_LENGTH, radius))
            for index in range(count):
                _draw_segment(mask, start + (end - start) * index / count, (end - start) / count, radius)
    return mask


def _draw_segment(mask: np.ndarray, start: np.ndarray, offset: np.ndarray, radius: float) -> None:
    left, top = np.maximum(np.ceil(start + np.minimum(offset, 0) - radius), 0).astype(int)
    right, bottom = np.clip(np.floor(start + np.maximum(offset, 0) + radius) + 1, 0, mask.shape[::-1]).astype(int)
    x, (dx, dy) = (np.arange(left, right) - start[0]).astype(np.float32), offset.tolist()
    for row in range(top, bottom, _MAX_SEGMENT_LENGTH):
        y = (np.arange(row, min(row + _MAX_SEGMENT_LENGTH, bottom)) - start[1]).astype(np.float32)[:, None]
        position = np.clip((x * dx + y * dy) / max(dx**2 + dy**2, 1e-9), 0, 1)
        mask[row : row + len(y), left:right] |= (x - position * dx) ** 2 + (y - position * dy) ** 2 <= radius**2
