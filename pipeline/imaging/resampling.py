"""Downsampled working copies, and tiled upsampling of maps computed from them."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ...models.network import Proxy
from . import profiles
from .image import DecodedImage
from .pixels import get_max_value

WORKING_PIXELS = 800_000
_MAX_WORKING_SIDE = 32_000
"""`cv2.remap` addresses at most 32,767 pixels a side."""
_STRIP_PIXELS = 2_000_000
_LINEAR_TO_GRAY = np.round(profiles.encode_srgb(np.arange(65536) / 65535) * 255).astype(np.uint8)


@dataclass(frozen=True)
class WorkingCopy:
    proxy: Proxy
    factor: int
    """An integer, so that independently upsampled tiles have no seams."""


def create_working_copy(image: DecodedImage) -> WorkingCopy:
    height, width = image.pixels.shape[:2]
    factor = math.ceil(max(math.sqrt(height * width / WORKING_PIXELS), max(height, width) / _MAX_WORKING_SIDE))
    small = downsample_blocks(image.pixels, factor)
    rgb = profiles.convert_to_srgb8(small, image.profile)
    if small.shape[2] == 1:
        return WorkingCopy(Proxy(rgb, np.ascontiguousarray(rgb[..., 1])), factor)
    luminance = profiles.create_luminance_function(None, 3, 255)(rgb)
    return WorkingCopy(Proxy(rgb, cv2.LUT(quantize_samples(luminance, np.uint16, 65535), _LINEAR_TO_GRAY)), factor)


def downsample_blocks(pixels: np.ndarray, factor: int) -> np.ndarray:
    """Average `factor` × `factor` blocks into a new array. Partial blocks are dropped."""
    if factor == 1:
        return pixels.copy()
    rows, columns = (max(1, side // factor) for side in pixels.shape[:2])
    small = cv2.resize(pixels[: rows * factor, : columns * factor], (columns, rows), interpolation=cv2.INTER_AREA)
    return small.reshape(rows, columns, *pixels.shape[2:])


def downsample_to_uint8(pixels: np.ndarray, factor: int, *, gray: bool = False) -> np.ndarray:
    """`downsample_blocks` in strips, as uint8 (h, w, channels), or (h, w) if `gray`."""
    height, width, channel_count = pixels.shape[0] // factor, pixels.shape[1] // factor, pixels.shape[2]
    small = np.empty((height, width) if gray else (height, width, channel_count), np.uint8)
    for rows in split_range(height, max(1, _STRIP_PIXELS // (width * factor * factor))):
        strip = pixels[rows.start * factor : rows.stop * factor, : width * factor]
        if gray and channel_count == 3:
            strip = cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY)
        strip = cv2.resize(strip, (width, rows.stop - rows.start), interpolation=cv2.INTER_AREA)
        small[rows] = cv2.convertScaleAbs(strip, alpha=255 / get_max_value(pixels)).reshape(small[rows].shape)
    return small


def quantize_samples(values: np.ndarray, dtype: np.dtype | type, scale: float = 1) -> np.ndarray:
    """Scale, round and clip floats to uint8 or uint16 in one pass."""
    return cv2.addWeighted(values, scale, values, 0, 0, dtype=cv2.CV_8U if dtype == np.uint8 else cv2.CV_16U)


def resize_like(values: np.ndarray, reference: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    """Resize to the height and width of `reference`. Downscaling always averages areas."""
    if reference.shape[0] < values.shape[0] and reference.shape[1] < values.shape[1]:
        interpolation = cv2.INTER_AREA
    return cv2.resize(values, (reference.shape[1], reference.shape[0]), interpolation=interpolation)


def get_cell_index(point: tuple[float, float], grid: np.ndarray) -> int:
    """The flat index in `grid` of a point in normalized coordinates."""
    rows, columns = grid.shape[:2]
    return int(np.clip(point[1] * rows, 0, rows - 1)) * columns + int(np.clip(point[0] * columns, 0, columns - 1))


def get_cell_positions(grid: np.ndarray) -> np.ndarray:
    """(cell count, 2): each cell's row and column, divided by the grid's longer side."""
    return np.indices(grid.shape[:2], np.float32).reshape(2, -1).T / max(grid.shape[:2])


class UpsampledMap:
    """A working-size map, read at full size one tile at a time. Tiles must start on multiples of `factor`."""

    def __init__(self, values: np.ndarray, factor: int) -> None:
        self._factor = factor
        self._padded = values if factor == 1 else cv2.copyMakeBorder(values, 1, 2, 1, 2, cv2.BORDER_REPLICATE)

    def get_source_tile(self, rows: slice, columns: slice) -> np.ndarray:
        """The working-size values that `get_tile` interpolates."""
        k = self._factor
        if k == 1:
            return self._padded[rows, columns]
        return self._padded[rows.start // k : -(-rows.stop // k) + 2, columns.start // k : -(-columns.stop // k) + 2]

    def get_tile(self, rows: slice, columns: slice) -> np.ndarray:
        k, small = self._factor, self.get_source_tile(rows, columns)
        if k == 1:
            return small
        large = cv2.resize(small, None, fx=k, fy=k, interpolation=cv2.INTER_LINEAR)
        return large[k : k + rows.stop - rows.start, k : k + columns.stop - columns.start]


def split_range(stop: int, step: int, start: int = 0) -> list[slice]:
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def fit_guided_filter(
    guide: np.ndarray, values: np.ndarray, radius: int, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Local fits `values ≈ slope × guide + offset` (He, Sun and Tang's guided filter), for one float32 channel."""

    def compute_mean(plane: np.ndarray) -> np.ndarray:
        return cv2.blur(plane, (2 * radius + 1,) * 2)

    guide_mean, value_mean = compute_mean(guide), compute_mean(values)
    variance = compute_mean(guide * guide) - guide_mean * guide_mean
    slope = (compute_mean(guide * values) - guide_mean * value_mean) / (variance + noise**2)
    return compute_mean(slope), compute_mean(value_mean - slope * guide_mean)
