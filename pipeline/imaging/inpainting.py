"""Fill masked pixels: structure from the inpainting network, and grain from nearby."""

from dataclasses import dataclass

import numpy as np

from ...models.networks.tiled import Tile, TileLayout, TileRunner, infer_tiles
from .grain import GrainField
from .masks import dilate_mask, erode_mask, pool_mask
from .network_io import convert_from_planes, convert_to_planes
from .pixels import get_max_value
from .resampling import UpsampledMap, downsample_blocks

_LAYOUTS = (TileLayout(32, 16), TileLayout(96, 16), TileLayout(320, 32))
"""Small tiles suit scattered specks, and large ones dense damage."""
_MAX_DEPTH = 10
"""A hole deeper than this is filled at half size first, except for a rim of `_RIM_WIDTH`."""
_RIM_WIDTH = 4
_COMPOSITING_CELL_COUNT = 48


@dataclass
class Fill:
    """A prediction for an image that may be downsampled."""

    source: np.ndarray
    restored: np.ndarray
    transmittance: np.ndarray
    """uint8: how much of the source's own detail shows through the damage and is kept."""
    mask: np.ndarray

    def restrict_to_changes(self, min_levels: float) -> None:
        """Remove from the mask the pixels that change by less than `min_levels` of 255."""
        rows, columns = np.nonzero(self.mask)
        changes = np.abs(self.restored[rows, columns].astype(np.float32) - self.source[rows, columns]).max(axis=1)
        self.mask[rows, columns] = changes >= min_levels / 255 * get_max_value(self.source)


def predict_fill(source: np.ndarray, mask: np.ndarray, hidden: np.ndarray, run_tiles: TileRunner) -> Fill:
    """Predict the pixels of `source` under `mask`. The network does not see the part of `mask` that is `hidden`."""
    fill = Fill(source, source.copy(), np.zeros_like(mask), mask.copy())
    if mask.all():
        fill.mask[:] = 0
        return fill
    core = erode_mask(mask, _MAX_DEPTH)
    if core.any() and min(mask.shape) >= 4:
        half = downsample_blocks(source, 2)
        half_mask = pool_mask(mask, 2)[: len(half), : half.shape[1]].copy()
        if not half_mask.all():
            coarse = UpsampledMap(predict_fill(half, half_mask, half_mask, run_tiles).restored, 2)
            core = dilate_mask(core, _MAX_DEPTH) & erode_mask(mask, _RIM_WIDTH)
            for tile in _list_masked_tiles(core, _LAYOUTS[-1]):
                region, is_core = fill.restored[tile.rows, tile.columns], core[tile.rows, tile.columns] > 0
                region[is_core] = coarse.get_tile(tile.rows, tile.columns).reshape(region.shape)[is_core]
            mask = mask & ~core

    def build_input(tile: Tile) -> np.ndarray:
        tile_mask = tile.crop_input(mask)
        masks = np.array([tile_mask, tile_mask & tile.crop_input(hidden)], np.float32)
        return np.concatenate([convert_to_planes(tile.crop_input(context)), masks])

    # Tiles read the image as it was before any of them, so that the result does not depend on their batching.
    context = fill.restored.copy() if core.any() else source
    tilings = [_list_masked_tiles(mask, layout) for layout in _LAYOUTS]
    tiles = min(tilings, key=lambda tiles: sum(len(tile.input_ranges[0]) * len(tile.input_ranges[1]) for tile in tiles))
    for tile, output in infer_tiles(run_tiles, tiles, build_input):
        is_masked = mask[tile.rows, tile.columns] > 0
        fill.restored[tile.rows, tile.columns][is_masked] = convert_from_planes(output[:3], source)[is_masked]
        fill.transmittance[tile.rows, tile.columns] = 255 * output[3] + 0.5
    return fill


def apply_fill(pixels: np.ndarray, fill: Fill, factor: int) -> np.ndarray:
    """Write `fill`, which is `factor` times smaller, into `pixels`. Return a uint8 map that is 255 where they changed."""
    changed, max_value = np.zeros(pixels.shape[:2], np.uint8), get_max_value(pixels)
    if not fill.mask.any():
        return changed
    grain = GrainField(pixels, fill.restored, fill.mask, factor)
    maps = [UpsampledMap(values, factor) for values in (fill.restored, fill.source, fill.transmittance)]
    coverage = UpsampledMap(fill.mask * np.uint8(255), factor)
    for tile in TileLayout(_COMPOSITING_CELL_COUNT * factor).list_tiles(*changed.shape):
        if not coverage.get_source_tile(tile.rows, tile.columns).any():
            continue
        weights, region = coverage.get_tile(tile.rows, tile.columns), pixels[tile.rows, tile.columns]
        rows, columns = np.nonzero(weights)
        restored, source, transmittance = (
            values.get_tile(tile.rows, tile.columns).reshape(*tile.shape, -1)[rows, columns].astype(np.float32)
            for values in maps
        )
        before, transmittance = region[rows, columns], transmittance / 255
        noise = grain.sample_grain(rows + tile.rows.start, columns + tile.columns.start)
        target = restored + transmittance * (before - source) + (1 - transmittance) * noise
        opacity = np.minimum(weights[rows, columns, None] / np.float32(128), 1)
        region[rows, columns] = after = np.clip(before + opacity * (target - before) + 0.5, 0, max_value).astype(before.dtype)
        changed[tile.rows, tile.columns][rows, columns] = 255 * (after != before).any(axis=1)
    return changed


def _list_masked_tiles(mask: np.ndarray, layout: TileLayout) -> list[Tile]:
    (height, width), size = mask.shape, layout.size
    return [
        Tile(slice(top, min(top + size, height)), slice(left, min(left + size, width)), layout)
        for top, left in (size * np.argwhere(pool_mask(mask, size))).tolist()
    ]
