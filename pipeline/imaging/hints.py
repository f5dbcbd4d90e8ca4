"""Convert a user's color clicks to the hints that the color model takes."""

from collections.abc import Sequence

import cv2
import numpy as np

from ...models.networks.builtin.color import ChromaHint, sample_points
from ..geometry import ColourHint

MIN_HINT_DISTANCE = 0.015
"""As a share of the image's sides. A click replaces the earlier ones within it."""


def _convert_to_lab(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb[None].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)[0]


def convert_hints(hints: Sequence[ColourHint], gray: np.ndarray) -> list[ChromaHint]:
    if not hints:
        return []
    points, colors = np.array([hint.point for hint in hints]), _convert_to_lab(np.array([h.colour for h in hints]))
    is_replaced = np.triu(np.linalg.norm(points[:, None] - points, axis=2) < MIN_HINT_DISTANCE, 1).any(axis=1)
    lightness = _convert_to_lab(sample_points(cv2.blur(gray, (7, 7))[..., None], points).repeat(3, axis=1))[:, :1]
    # On a surface darker than itself, a color takes the chroma that it would have in shadow.
    chroma = colors[:, 1:] * np.clip((lightness + 16) / (colors[:, :1] + 16), 0.5, 1)
    return [ChromaHint(hint.point, tuple(chroma[index])) for index, hint in enumerate(hints) if not is_replaced[index]]
