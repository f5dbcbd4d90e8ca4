"""The heal brush."""

from collections.abc import Sequence

import cv2
import numpy as np

from ...models.networks.tiled import TileRunner
from ..geometry import Stroke
from .inpainting import apply_fill, predict_fill
from .strokes import rasterize_strokes

_MIN_CONTEXT = 96


def heal_strokes(pixels: np.ndarray, strokes: Sequence[Stroke], run_inpainter: TileRunner) -> np.ndarray:
    """Fill `strokes` in place, using no pixel under any of them. Return `apply_fill`'s map of the changes."""
    mask, changed = rasterize_strokes(strokes, pixels.shape), np.zeros(pixels.shape[:2], np.uint8)
    left, top, width, height = cv2.boundingRect(mask)
    if width:
        margin = max(_MIN_CONTEXT, min(width, height) // 2)
        region = np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]
        mask = np.ascontiguousarray(mask[region])
        changed[region] = apply_fill(pixels[region], predict_fill(pixels[region], mask, mask, run_inpainter), 1)
    return changed
