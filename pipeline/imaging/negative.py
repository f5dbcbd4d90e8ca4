"""Invert a scanned film negative through its density curve.

A film's density rises with the logarithm of exposure above a fog level. Each channel's density range is measured in
the picture area, which removes the film base and its orange mask, and is mapped back to linear light.
"""

import cv2
import numpy as np

from . import profiles
from .image import DecodedImage
from .pixels import get_max_value, iterate_strips

_SAMPLE_SIDE = 320
_PERCENTILES = 0.15, 99.85
_LOG_RANGES = np.linspace(-6, 8, 56)
"""Candidates for the natural logarithm of the ratio of white's exposure to the fog level."""
_LOG_RANGE_PRIOR, _TONE_PRIOR = (3.9, 1.3), (0.45, 0.1)
"""The mean and the deviation of that logarithm, and of a photo's mean tone."""
_GRAY_WORLD_SHARE = 0.15
_BLACK_LIGHT, _WHITE_LIGHT = 0.003, 0.92


def invert_negative(image: DecodedImage, *, is_color: bool) -> None:
    """Replace the pixels with a positive of the same depth: sRGB, with one channel unless `is_color`."""
    if image.profile not in (None, profiles.SRGB):
        image.pixels = profiles.convert_to_srgb(image.pixels, image.profile)
    pixels = image.pixels
    if pixels.shape[2] == 3 and not is_color:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None]
    max_value = get_max_value(pixels)
    tones = _fit_curves(_sample_densities(pixels), _convert_to_density(np.linspace(0, 1, max_value + 1)))
    table = np.rint(tones * max_value).astype(pixels.dtype)[:, None]
    for rows in iterate_strips(*pixels.shape[:2]):
        pixels[rows] = cv2.LUT(pixels[rows], table).reshape(pixels[rows].shape)
    image.pixels, image.profile, image.png_gamma = pixels, profiles.SRGB if pixels.shape[2] == 3 else None, None


def _convert_to_density(levels: np.ndarray) -> np.ndarray:
    return -np.log10(profiles.decode_srgb(levels) + 1e-4)


def _sample_densities(pixels: np.ndarray) -> np.ndarray:
    """(N, channels) from the picture area, with grain and dust filtered out."""
    step = -(-max(pixels.shape[:2]) // (2 * _SAMPLE_SIDE))
    small = np.ascontiguousarray(pixels[::step, ::step]) / np.float32(get_max_value(pixels))
    densities = _convert_to_density(np.atleast_3d(cv2.medianBlur(small, 3))[::2, ::2])
    rows, columns = _find_picture_area(densities.mean(axis=2))
    return densities[rows, columns].reshape(-1, pixels.shape[2])


def _find_picture_area(density: np.ndarray) -> tuple[slice, slice]:
    """Grow from the center until a line is film base, sprocket holes, the bare light source or an opaque holder."""
    center = tuple(slice(side // 4, side - side // 4) for side in density.shape)
    low, high = np.percentile(density[center], (1, 99.5))
    tolerance = 0.04 * (high - low)

    def find_extent(lines: np.ndarray) -> slice:
        thin, dense = np.percentile(lines, (20, 85), axis=1)
        is_outside = (dense < low + tolerance) | (thin < low - 0.1 - tolerance) | (thin > high + 0.1 + tolerance)
        count = len(lines)
        indexes, margin = np.flatnonzero(is_outside), count // 30
        start, stop = indexes[indexes < count // 4].max(initial=0), indexes[indexes > count * 3 // 4].min(initial=count)
        return slice(start + margin, stop - margin)

    return find_extent(density[:, center[1]]), find_extent(density[center[0]].T)


def _fit_curves(samples: np.ndarray, densities: np.ndarray) -> np.ndarray:
    """(levels, channels): the positive's sRGB tone, 0 to 1, for each of `densities`."""
    low, high = np.percentile(samples, _PERCENTILES, axis=0)
    spans = np.maximum(high - low, 0.08)
    exposures = ((samples[:: 1 + len(samples) // 3000] - low) / spans).clip(0, 1)
    mean_tones = np.array([_render_tones(exposures, log_range).mean() for log_range in _LOG_RANGES])
    # The prior has heavy tails, because a negative that software has processed may follow no film curve.
    range_cost = 3 * np.log1p(((_LOG_RANGES - _LOG_RANGE_PRIOR[0]) / _LOG_RANGE_PRIOR[1]) ** 2 / 3)
    log_range = _LOG_RANGES[np.argmin(range_cost + ((mean_tones - _TONE_PRIOR[0]) / _TONE_PRIOR[1]) ** 2)]
    tones = _render_tones(exposures, log_range)
    means = tones.mean(axis=0).clip(0.05, 0.95)
    gammas = (np.log(means.mean()) / np.log(means)).clip(0.6, 1.6) ** _GRAY_WORLD_SHARE
    return _render_tones((densities[:, None] - low) / spans, log_range) ** gammas


def _render_tones(exposures: np.ndarray, log_range: float) -> np.ndarray:
    """Map normalized density to sRGB. Values beyond 0 to 1 roll off instead of clipping."""
    light = _BLACK_LIGHT + _WHITE_LIGHT * np.expm1(log_range * exposures.clip(-1, 2)) / np.expm1(log_range)
    highlights = 1 - 0.15 * np.exp(-np.maximum(light - 0.85, 0) / 0.15)
    return profiles.encode_srgb(np.where(light > 0.85, highlights, np.maximum(light, 0)))
