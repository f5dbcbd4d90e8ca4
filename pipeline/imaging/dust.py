"""Remove dust, hairs, scratches, mold and foxing."""

import math
from collections.abc import Sequence

import numpy as np

from ...models.networks.tiled import TileLayout, TileRunner, infer_tiles
from ..geometry import Stroke
from .infrared import detect_infrared_defects
from .inpainting import apply_fill, predict_fill
from .masks import dilate_mask, select_components
from .network_io import convert_to_planes
from .resampling import downsample_blocks
from .strokes import rasterize_strokes

MAX_DETECTION_PIXELS = 3_000_000
"""In a larger scan dust is many pixels wide, and survives downsampling."""
_LAYOUT = TileLayout(size=512, margin=32)
_MIN_SIDE = 24
_EXTENT_THRESHOLD = -1.0
_SCORE_THRESHOLD = 0.8
_MIN_CHANGE = 5
_BORDER_WIDTH = 4


def remove_dust(
    pixels: np.ndarray,
    strength: float,
    run_detector: TileRunner,
    run_inpainter: TileRunner,
    infrared: np.ndarray | None = None,
    exclusions: Sequence[Stroke] = (),
) -> np.ndarray:
    """Fill the marks in place, except under `exclusions`. Return `apply_fill`'s map of the changes."""
    factor = math.ceil(math.sqrt(pixels.shape[0] * pixels.shape[1] / MAX_DETECTION_PIXELS))
    if strength <= 0 or min(pixels.shape[:2]) < _MIN_SIDE * factor:
        return np.zeros(pixels.shape[:2], np.uint8)
    small = downsample_blocks(pixels, factor)
    mask = None if infrared is None else detect_infrared_defects(downsample_blocks(infrared, factor), small, strength)
    if mask is None:
        mask = detect_dust(small, strength, run_detector)
        hidden = np.zeros_like(mask)
    else:
        hidden = mask
    fill = predict_fill(small, dilate_mask(mask, 1), hidden, run_inpainter)
    fill.restrict_to_changes(_MIN_CHANGE)
    fill.mask &= ~rasterize_strokes(exclusions, mask.shape, padding=factor > 1 and 2)
    return apply_fill(pixels, fill, factor)


def compute_dust_logits(pixels: np.ndarray, run_detector: TileRunner) -> np.ndarray:
    logits = np.empty(pixels.shape[:2], np.float32)
    tiles = _LAYOUT.list_tiles(*logits.shape)
    for tile, output in infer_tiles(run_detector, tiles, lambda tile: convert_to_planes(tile.crop_input(pixels))):
        tile.paste_output(logits, output[0])
    return logits


def detect_dust(pixels: np.ndarray, strength: float, run_detector: TileRunner) -> np.ndarray:
    logits = compute_dust_logits(pixels, run_detector) + math.log2(strength)
    mask = select_components(logits, _EXTENT_THRESHOLD, _SCORE_THRESHOLD)
    # The last sliver of a frame or a mount looks like a scratch.
    mask[:_BORDER_WIDTH] = mask[-_BORDER_WIDTH:] = mask[:, :_BORDER_WIDTH] = mask[:, -_BORDER_WIDTH:] = 0
    return mask
