"""Correct fading: local discoloration, then one smooth, increasing curve for each channel."""

import cv2
import numpy as np

from .borders import find_picture_area
from .discoloration import estimate_discoloration
from .fade_curves import LEVELS, LUMA_WEIGHTS, FadingEstimator, estimate_color_curves, estimate_tone_curve
from .masks import dilate_mask
from .pixels import convert_to_uint8, get_max_value, iterate_strips
from .resampling import quantize_samples

_THUMBNAIL_SIDE = 400
_MAX_SAMPLE_COUNT = 30_000
_MIN_SIDE = 16
_DITHER_STEPS = 16
"""An 8-bit level is spread over this many table entries, so that stretching leaves no gaps to show as bands."""
_DITHER_MARGIN = 64

type _LocalCorrection = tuple[np.ndarray, np.ndarray]
"""Gain and offset maps of any size."""


def correct_fading(pixels: np.ndarray, strength: float, monochrome: bool, estimate_fading: FadingEstimator) -> bool:
    """Correct `pixels` in place, and return whether they changed. A `monochrome` print keeps its tint."""
    if strength <= 0 or min(pixels.shape[:2]) < _MIN_SIDE:
        return False
    row_step, column_step = (-(-side // _THUMBNAIL_SIDE) for side in pixels.shape[:2])
    # The median removes dust and grain.
    thumbnail = cv2.medianBlur(pixels[row_step // 2 :: row_step, column_step // 2 :: column_step].copy(), 3)
    thumbnail = np.atleast_3d(thumbnail)
    area, is_gray = find_picture_area(convert_to_uint8(thumbnail)), pixels.shape[2] == 1
    thumbnail, local = thumbnail / np.float32(get_max_value(pixels)), None
    # Mirroring is strongest at the picture's edge, which `area` omits.
    if (
        monochrome
        and not is_gray
        and (local := estimate_discoloration(thumbnail, dilate_mask(area.view(np.uint8), 10) > 0))
    ):
        local = 1 + min(strength, 1) * (local[0] - 1), min(strength, 1) * local[1]
        thumbnail = np.clip(thumbnail * local[0] + local[1], 0, 1)
    samples = thumbnail[area][:: 1 + np.count_nonzero(area) // _MAX_SAMPLE_COUNT].astype(float)
    if monochrome or is_gray:
        curves = estimate_tone_curve(samples[:, 0] if is_gray else samples @ LUMA_WEIGHTS, strength)
    else:
        curves = estimate_color_curves(samples, strength, estimate_fading)
    if local:
        _apply_local_correction(pixels, local)
    if curves is None or np.abs(curves - LEVELS).max() < 1.5 / 255:
        return bool(local)
    _apply_curves(pixels, curves)
    return True


def _apply_local_correction(pixels: np.ndarray, local: _LocalCorrection) -> None:
    (height, width), map_height = pixels.shape[:2], len(local[0])
    gain, offset = (cv2.resize(values, (width, map_height)) for values in (local[0], local[1] * get_max_value(pixels)))
    is_row_affected = (np.abs(local[0] - 1) + np.abs(local[1])).max(axis=(1, 2)) > 1e-3
    for row, position in enumerate(
        np.clip((np.arange(height) + 0.5) * map_height / height - 0.5, 0, map_height - 1.001)
    ):
        index, fraction = int(position), position % 1
        if is_row_affected[index] or is_row_affected[index + 1]:
            row_gain, row_offset = (
                cv2.addWeighted(values[index], 1 - fraction, values[index + 1], fraction, 0)
                for values in (gain, offset)
            )
            pixels[row] = quantize_samples(pixels[row] * row_gain + row_offset, pixels.dtype)


def _apply_curves(pixels: np.ndarray, curves: np.ndarray) -> None:
    """Apply one curve to each channel, or a single curve to the luma of RGB."""
    (height, width, channel_count), max_value = pixels.shape, get_max_value(pixels)
    steps = _DITHER_STEPS if max_value == 255 else 1
    inputs = np.clip(((np.arange(65536) + 0.5) / steps - 0.5) / max_value, 0, 1)
    outputs = np.stack([np.interp(inputs, LEVELS, curve) for curve in curves], axis=1)[None]
    table = np.rint(outputs * max_value).astype(pixels.dtype)
    # A tint keeps its size unless the new tone leaves it no room.
    room = np.minimum((outputs[0, :, 0] + 1e-6) / (inputs + 1e-6), (1 + 1e-6 - outputs[0, :, 0]) / (1 + 1e-6 - inputs))
    tint_table = np.minimum(room, 1).astype(np.float32)
    random, strips = np.random.default_rng(0), list(iterate_strips(height, width))
    noise = random.integers(steps, size=(strips[0].stop + _DITHER_MARGIN, width + _DITHER_MARGIN, 1), dtype=np.uint16)
    noise = noise.repeat(len(curves), axis=2)
    for rows, (top, left) in zip(strips, random.integers(_DITHER_MARGIN, size=(len(strips), 2)), strict=True):
        strip = pixels[rows]
        source = strip if len(curves) == channel_count else cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY)
        dither = noise[top : top + len(strip), left : left + width]
        indices = cv2.addWeighted(source, steps, dither, 1, 0, dtype=cv2.CV_16U)
        mapped = cv2.LUT(indices, table)
        if source is not strip:
            tint = cv2.LUT(indices, tint_table)
            base = mapped - tint * source
            mapped = cv2.merge([quantize_samples(plane * tint + base, pixels.dtype) for plane in cv2.split(strip)])
        strip[:] = mapped.reshape(strip.shape)
