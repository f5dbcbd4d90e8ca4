"""Operations on uint8 and uint16 pixel arrays of shape (H, W, channels)."""

from collections.abc import Iterator

import cv2
import numpy as np

STRIP_PIXELS = 1 << 16
"""Full-size images are processed in strips of about this many pixels, whose float copies fit in the CPU cache."""


def get_max_value(pixels: np.ndarray) -> int:
    return 255 if pixels.dtype == np.uint8 else 65535


def iterate_strips(height: int, width: int, multiple: int = 1, pixel_count: int = STRIP_PIXELS) -> Iterator[slice]:
    row_count = max(1, pixel_count // width // multiple) * multiple
    return (slice(top, min(top + row_count, height)) for top in range(0, height, row_count))


def convert_to_uint8(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == np.uint8 else cv2.convertScaleAbs(pixels, alpha=1 / 257).reshape(pixels.shape)


def convert_to_rgb(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.shape[2] == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def normalize_depth(samples: np.ndarray, bit_depth: int) -> np.ndarray:
    """Scale samples of any `bit_depth` to the full range of uint8 or uint16."""
    if samples.dtype.kind == "u" and bit_depth in (8, 16):
        return samples
    white = (
        _estimate_white(samples) if samples.dtype.kind == "f" else 2 ** (bit_depth - (samples.dtype.kind == "i")) - 1
    )
    return scale_samples(samples, white, np.uint8 if bit_depth <= 8 else np.uint16)


def scale_samples(samples: np.ndarray, white: float, dtype: type[np.uint8 | np.uint16]) -> np.ndarray:
    result = np.empty(samples.shape, dtype)
    for rows in iterate_strips(*samples.shape[:2]):
        result[rows] = np.nan_to_num(samples[rows] / np.float32(white)).clip(0, 1) * np.iinfo(dtype).max + 0.5
    return result


def _estimate_white(samples: np.ndarray) -> float:
    """Editors store white as 1.0, with highlights above it. Other programs keep the integer scale in floats."""
    subset = np.nan_to_num(subsample_pixels(samples), posinf=0)
    bright = np.percentile(subset, 90)
    return 1 if bright <= 8 else 255 if bright <= 255 else max(65535, float(subset.max()))


def has_values_above_white(samples: np.ndarray) -> bool:
    return samples.dtype.kind == "f" and np.fmax.reduce(samples, None) > 1.01 * _estimate_white(samples)


def subsample_pixels(pixels: np.ndarray) -> np.ndarray:
    """Return a view of at most 256 x 256 pixels, for statistics."""
    return pixels[:: len(pixels) // 256 + 1, :: pixels.shape[1] // 256 + 1]


def scale_by_alpha(pixels: np.ndarray, alpha: np.ndarray, exponent: int) -> None:
    """Premultiply in place for `exponent` 1, and undo that for -1."""
    max_value = get_max_value(pixels)
    for rows in iterate_strips(*alpha.shape):
        opacity = np.maximum(alpha[rows, :, None], np.float32(exponent < 0)) / np.float32(max_value)
        pixels[rows] = np.minimum(pixels[rows] * opacity**exponent + 0.5, max_value)
