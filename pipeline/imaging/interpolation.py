"""Edge-directed interpolation across holes."""

import cv2
import numpy as np

from .masks import dilate_mask, erode_mask, pool_mask
from .pixels import get_max_value
from .resampling import UpsampledMap, downsample_blocks, split_range

_AXES = np.array([(0, 1), (1, 2), (1, 1), (2, 1), (1, 0), (2, -1), (1, -1), (1, -2)], np.float32)
_AXES /= np.abs(_AXES).max(axis=1, keepdims=True)
_MAX_RAY_STEPS = 24
_MAX_DEPTH = 6
"""A hole deeper than this is filled at half size first, except for a rim of `_RIM_WIDTH`."""
_RIM_WIDTH = 2
_CHUNK_SIZE = 8192
_KNOWN, _HOLE, _OUTSIDE = range(3)


def interpolate_holes(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return a copy of `pixels` in which nothing under the uint8 `mask` remains. `mask` must have a zero."""
    result, core = pixels.copy(), erode_mask(mask, _MAX_DEPTH)
    if core.any() and min(mask.shape) >= 4:
        half = downsample_blocks(pixels, 2)
        half_mask = pool_mask(mask, 2)[: len(half), : half.shape[1]].copy()
        if not half_mask.all():
            # Rays from single pixels leave streaks.
            coarse = UpsampledMap(cv2.blur(interpolate_holes(half, half_mask), (3, 3)), 2)
            core = dilate_mask(core, _MAX_DEPTH) & erode_mask(mask, _RIM_WIDTH)
            for rows in split_range(len(mask), 128):
                if core[rows].any():
                    strip = coarse.get_tile(rows, slice(0, mask.shape[1])).reshape(result[rows].shape)
                    np.copyto(result[rows], strip, where=core[rows, :, None] > 0)
            mask = mask & ~core
    states, indices = np.pad(mask, 1, constant_values=_OUTSIDE), np.flatnonzero(mask)
    samples, fallback = result.reshape(-1, pixels.shape[2]), cv2.mean(result, 1 - mask)[: pixels.shape[2]]
    for chunk in split_range(len(indices), _CHUNK_SIZE):
        samples[indices[chunk]] = _interpolate_along_rays(samples, states, indices[chunk], fallback) + 0.5
    return result


def _interpolate_along_rays(
    samples: np.ndarray, states: np.ndarray, indices: np.ndarray, fallback: tuple[float, ...]
) -> np.ndarray:
    """Average the linear interpolations along `_AXES`, weighted toward short spans whose two ends agree."""
    stride, directions = states.shape[1], np.concatenate([_AXES, -_AXES])
    starts = np.tile(indices + 2 * (indices // (stride - 2)) + stride + 1, len(directions))
    direction_indices = np.repeat(np.arange(len(directions)), len(indices))
    ends, steps, active = starts.copy(), np.full(len(starts), 1e4, np.float32), np.arange(len(starts))
    for step in range(1, _MAX_RAY_STEPS + 1):
        offsets = np.rint(directions * step).astype(np.intp) @ (stride, 1)
        positions = starts[active] + offsets[direction_indices[active]]
        has_arrived = (reached := states.take(positions)) == _KNOWN
        arrived = active[has_arrived]
        ends[arrived], steps[arrived] = positions[has_arrived], step
        if not len(active := active[reached == _HOLE]):
            break
    shape, channel_count = (2, len(_AXES), len(indices)), samples.shape[1]
    is_found, lengths = (steps <= _MAX_RAY_STEPS).reshape(shape), steps.reshape(shape) * np.hypot(*_AXES.T)[:, None]
    colors = samples.take(ends - 2 * (ends // stride) - stride + 1, axis=0).astype(np.float32).reshape(*shape, -1)
    to_levels = np.full(channel_count, 255 / get_max_value(samples) / channel_count, np.float32)
    mismatch, span = np.abs(colors[0] - colors[1]) @ to_levels, lengths.sum(axis=0)
    confidence = np.where(is_found.all(axis=0), 1 / (span * (10 + mismatch)), 0.002 / lengths.min(axis=0)) ** 2
    weights = is_found * confidence * lengths[::-1] / span
    total = weights.sum(axis=(0, 1))
    values = np.einsum("abn,abnc->nc", weights, colors) / np.maximum(total, 1e-30)[:, None]
    values[total == 0] = fallback
    return values
