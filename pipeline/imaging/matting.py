"""Refine a coarse matte into full-size alpha and foreground color, on the tiles along its boundary.

The context network corrects the matte on a small copy of the photo. The detail network then upsamples the result, in
steps of at most `MAX_STEP`. A level's map is float32 (H, W, 4): alpha, and the foreground color minus the background's.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from ...models.networks.tiled import Tile, TileLayout, TileRunner, infer_tiles
from .pixels import get_max_value
from .resampling import quantize_samples, resize_like

CONTEXT_PIXELS = 350_000
MAX_STEP = 4
CONTEXT_LAYOUT = TileLayout(size=128, margin=16, alignment=16)
DETAIL_LAYOUT = TileLayout(size=64, margin=8, alignment=4)
MAX_REACH = 24
"""The context network changes nothing further than this many of its pixels from the coarse boundary."""
DEAD_ZONE = 0.025
"""Alpha this close to 0 or 1 is rounded, so that grain leaves no haze."""

type RgbConverter = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class EdgeNetworks:
    run_context: TileRunner
    run_detail: TileRunner


@dataclass(frozen=True)
class RefinedMatte:
    """A full-size matte on the grid of `DETAIL_LAYOUT`. A tile outside `edge_tiles` is opaque or transparent."""

    small_rgb: np.ndarray
    """The photo at the context level, as float32 from 0 to 1."""
    small_alpha: np.ndarray
    is_opaque: np.ndarray
    """(tile rows, tile columns)."""
    edge_tiles: dict[tuple[int, int], np.ndarray]
    """Unassociated RGBA in the photo's dtype, by tile row and column."""


def refine_matte(
    pixels: np.ndarray,
    convert_to_rgb: RgbConverter,
    matte: np.ndarray,
    networks: EdgeNetworks,
    fixed_weights: np.ndarray | None = None,
) -> RefinedMatte:
    """Where the map `fixed_weights` is 1, the context network keeps the value of `matte`."""
    *detail_levels, context_level = _build_pyramid(pixels)
    scale = np.float32(1 / get_max_value(pixels))

    def run_detail_level(level: np.ndarray, prior: np.ndarray, tiles: list[Tile]) -> Iterator[tuple[Tile, np.ndarray]]:
        def build_input(tile: Tile) -> np.ndarray:
            upsampled = upsample_region(prior, *tile.input_ranges, level.shape)
            return np.concatenate([convert_to_rgb(tile.crop_input(level)) * scale, upsampled], 2).transpose(2, 0, 1)

        for tile, output in infer_tiles(networks.run_detail, tiles, build_input):
            yield tile, _convert_output(output)

    small_rgb = convert_to_rgb(context_level) * scale
    prior = _run_context_level(small_rgb, matte, networks.run_context, fixed_weights)
    small_alpha = prior[..., 0].copy()
    for level in reversed(detail_levels[1:]):
        upsampled = resize_like(prior, level)
        for tile, output in run_detail_level(level, prior, _select_edge_tiles(prior, level)):
            tile.paste_output(upsampled, output)
        prior = upsampled
    tiles, is_opaque = _select_edge_tiles(prior, pixels), _reduce_to_tiles(prior[..., 0] > 0.5, pixels, DETAIL_LAYOUT)
    outputs = (
        run_detail_level(pixels, prior, tiles) if detail_levels else ((t, prior[t.rows, t.columns]) for t in tiles)
    )
    edge_tiles = {
        (tile.rows.start // DETAIL_LAYOUT.size, tile.columns.start // DETAIL_LAYOUT.size): _extract_foreground(
            convert_to_rgb(pixels[tile.rows, tile.columns]), output
        )
        for tile, output in outputs
    }
    return RefinedMatte(small_rgb, small_alpha, is_opaque, edge_tiles)


def upsample_region(values: np.ndarray, rows: range, columns: range, shape: tuple[int, ...]) -> np.ndarray:
    """Return `rows` and `columns` of `values` resized to `shape`. Outside the image, it is reflected."""
    x_scale, y_scale = values.shape[1] / shape[1], values.shape[0] / shape[0]
    left, top = (columns.start + 0.5) * x_scale - 0.5, (rows.start + 0.5) * y_scale - 0.5
    matrix, flags = np.array([(x_scale, 0, left), (0, y_scale, top)]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, matrix, (len(columns), len(rows)), flags=flags, borderMode=cv2.BORDER_REFLECT)


def _build_pyramid(pixels: np.ndarray) -> list[np.ndarray]:
    """Return the levels from `pixels` down to about `CONTEXT_PIXELS`."""
    levels = [pixels]
    while (ratio := math.sqrt(levels[-1].shape[0] * levels[-1].shape[1] / CONTEXT_PIXELS)) > 1.25:
        step = ratio if ratio < 1.25 * MAX_STEP else MAX_STEP
        height, width, channel_count = levels[-1].shape
        size = max(round(width / step), 1), max(round(height / step), 1)
        # Area averaging would read every pixel. A linear resize to twice the size reads few, and barely aliases.
        doubled = cv2.resize(levels[-1], (2 * size[0], 2 * size[1]))
        levels.append(cv2.resize(doubled, size, interpolation=cv2.INTER_AREA).reshape(*size[::-1], channel_count))
    return levels


def _run_context_level(
    rgb: np.ndarray, matte: np.ndarray, run_context: TileRunner, fixed_weights: np.ndarray | None
) -> np.ndarray:
    coarse = resize_like(matte, rgb)
    result, inputs = np.zeros((*coarse.shape, 4), np.float32), np.dstack([rgb, coarse])
    result[..., 0] = coarse
    is_boundary = _find_boundary(coarse, 0.15)
    tiles = _select_tiles(cv2.dilate(is_boundary, np.ones((13, 13), np.uint8)), rgb, CONTEXT_LAYOUT)
    for tile, output in infer_tiles(run_context, tiles, lambda tile: tile.crop_input(inputs).transpose(2, 0, 1)):
        tile.paste_output(result, _convert_output(output))
    distance = cv2.distanceTransform(1 - is_boundary, cv2.DIST_L2, 3)
    rounded = coarse.round()
    alpha = rounded + np.clip(3 - distance * (3 / MAX_REACH), 0, 1) * (result[..., 0] - rounded)
    if fixed_weights is not None:
        alpha += resize_like(fixed_weights, rgb) * (coarse - alpha)
    result[..., 0] = alpha
    return result


def _convert_output(output: np.ndarray) -> np.ndarray:
    alpha = np.clip((output[0] - DEAD_ZONE) / (1 - 2 * DEAD_ZONE), 0, 1)
    return cv2.merge([alpha, *output[1:]])


def _find_boundary(alpha: np.ndarray, tolerance: float) -> np.ndarray:
    """Return a uint8 mask of the pixels that have both some subject and some background within one pixel."""
    kernel = np.ones((3, 3), np.uint8)
    has_subject, has_background = (alpha > tolerance).view(np.uint8), (alpha < 1 - tolerance).view(np.uint8)
    return cv2.dilate(has_subject, kernel) & cv2.dilate(has_background, kernel)


def _reduce_to_tiles(mask: np.ndarray, level: np.ndarray, layout: TileLayout) -> np.ndarray:
    """Return whether each tile of `level` overlaps `mask`, which has the size of `level` or less."""
    for axis, length in enumerate(level.shape[:2]):
        mask = np.maximum.reduceat(mask, np.arange(0, length, layout.size) * mask.shape[axis] // length, axis)
    return mask > 0


def _select_tiles(mask: np.ndarray, level: np.ndarray, layout: TileLayout) -> list[Tile]:
    return list(itertools.compress(layout.list_tiles(*level.shape[:2]), _reduce_to_tiles(mask, level, layout).flat))


def _select_edge_tiles(prior: np.ndarray, level: np.ndarray) -> list[Tile]:
    return _select_tiles(_find_boundary(cv2.extractChannel(prior, 0), 0.02), level, DETAIL_LAYOUT)


def _extract_foreground(rgb: np.ndarray, refined: np.ndarray) -> np.ndarray:
    """Remove the old background's share from each pixel. Transparent pixels become black, which compresses well."""
    max_value, alpha = get_max_value(rgb), refined[..., :1]
    rgba = np.concatenate([rgb + (1 - alpha) * max_value * refined[..., 1:], alpha * max_value], 2)
    rgba = quantize_samples(rgba, rgb.dtype)
    return rgba * (rgba[..., 3:] > 0)
