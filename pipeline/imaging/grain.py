"""Grain for filled areas, copied from undamaged blocks nearby so that its size and color match."""

import cv2
import numpy as np

from .masks import dilate_mask, pool_mask
from .pixels import get_max_value

_MIN_BLOCK_SIZE = 12
_MAX_DONOR_COUNT = 1200
_CHUNK_SIZE = 512


class GrainField:
    """Assigns a donor to each block that `mask` touches. `mask` and `restored` are downsampled by `factor`."""

    def __init__(self, pixels: np.ndarray, restored: np.ndarray, mask: np.ndarray, factor: int) -> None:
        cell_count = -(-_MIN_BLOCK_SIZE // factor)
        self._size = size = cell_count * factor
        is_damaged = pool_mask(dilate_mask(mask, 2), cell_count)
        is_donor = dilate_mask(is_damaged, 2) > is_damaged
        donors, targets = np.argwhere(is_donor[: len(pixels) // size, : pixels.shape[1] // size]), np.argwhere(is_damaged)
        self._donor_indices = np.zeros(is_damaged.shape, np.int32)
        if not len(donors):
            self._details = np.zeros((1, size, size, pixels.shape[2]), np.float32)
            return
        random = np.random.default_rng(0)
        donors = random.permutation(donors)[:_MAX_DONOR_COUNT]
        self._details = _extract_details(pixels, donors * size, size, radius=factor + 1)
        to_levels = 255 / get_max_value(pixels)
        log_amplitudes = np.log(self._details.std(axis=(1, 2, 3)) * to_levels + 0.5)

        def describe_blocks(blocks: np.ndarray) -> np.ndarray:
            rows, columns = np.minimum(blocks * cell_count + cell_count // 2, np.subtract(mask.shape, 1)).T
            return np.column_stack([blocks / 6, restored[rows, columns].mean(axis=1) * to_levels / 25])

        # A good donor is near and similar in tone. Detail beyond the lowest amplitudes is picture, not grain.
        donor_features = describe_blocks(donors).astype(np.float32)
        jitter = random.random((_CHUNK_SIZE, len(donors)), np.float32) * 0.8 + 1.6 * log_amplitudes
        for start in range(0, len(targets), _CHUNK_SIZE):
            chunk = targets[start : start + _CHUNK_SIZE]
            features = describe_blocks(chunk).astype(np.float32)
            squares = (features**2).sum(1)[:, None] - 2 * features @ donor_features.T + (donor_features**2).sum(1)
            costs = np.log1p(np.maximum(squares, 0)) + jitter[: len(chunk)]
            self._donor_indices[tuple(chunk.T)] = costs.argmin(axis=1)

    def sample_grain(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return (N, channels) zero-mean grain at full-size coordinates."""
        (block_rows, y), (block_columns, x) = np.divmod(rows, self._size), np.divmod(columns, self._size)
        height, width = self._donor_indices.shape
        return self._details[self._donor_indices[block_rows.clip(max=height - 1), block_columns.clip(max=width - 1)], y, x]


def _extract_details(pixels: np.ndarray, corners: np.ndarray, size: int, radius: int) -> np.ndarray:
    """Return the high-pass of the `size` × `size` block at each of `corners`."""
    offsets = np.arange(-radius, size + radius)
    rows, columns = ((corners[:, axis, None] + offsets).clip(0, pixels.shape[axis] - 1) for axis in (0, 1))
    patches = pixels[rows[:, :, None], columns[:, None]].astype(np.float32)
    means = cv2.blur(patches.reshape(-1, *patches.shape[2:]), (2 * radius + 1,) * 2).reshape(patches.shape)
    details = (patches - means)[:, radius:-radius, radius:-radius]
    limits = 5 * np.median(np.abs(details), axis=(1, 2, 3), keepdims=True) + get_max_value(pixels) / 255
    return details.clip(-limits, limits)
