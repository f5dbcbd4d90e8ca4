"""Estimate local discoloration of a monochrome print that was scanned in color.

Its silver gives each tone one tint. Yellower areas are stains, and bluer shadows are silver mirroring.
"""

from collections.abc import Callable

import cv2
import numpy as np

_TINT_SAMPLE_COUNT = 4000
_MIN_DEVIATION = 0.012
"""Smaller deviations from the print's tint, from 0 to 1, are noise or uneven toning."""
_STAIN_RED_RATIO = 0.15
"""The red that a stain absorbs, relative to the blue."""
_MAX_STAIN_GREEN_RATIO = 0.6
"""An area that lacks more green than this, relative to blue, was tinted pink by hand."""
_SHEEN_RED_RATIO = 1.0
"""The red that mirroring adds, relative to its excess of blue."""
_MIN_AFFECTED_SHARE = 0.004


def estimate_discoloration(thumbnail: np.ndarray, area: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the gain and offset maps that correct the float32 RGB `thumbnail` within `area`, or `None`."""
    red, predict_colors = thumbnail[..., 0], _fit_tint(thumbnail[area])
    expected = predict_colors(red)
    deviation = _blur(cv2.medianBlur(thumbnail - expected, 5))
    green, blue = deviation[..., 1], deviation[..., 2]
    threshold = max(_MIN_DEVIATION, 2.5 * float(np.median(np.abs(blue[area]))))
    weight = np.clip(np.abs(blue) / threshold - 1, 0, 1) * _blur(area.astype(np.float32))

    is_stain = (blue < 0) & (green > _MAX_STAIN_GREEN_RATIO * blue) & (green < threshold)
    absorption = np.clip(-deviation / (_blur(expected) + 0.03), 0, 0.5) * (weight * is_stain)[..., None]
    gain = 1 / (1 - _blur(absorption + _STAIN_RED_RATIO * absorption[..., 2:]))

    sheen = np.clip(_SHEEN_RED_RATIO * blue, 0, np.maximum(red - np.quantile(red[area], 0.01), 0))
    sheen_weight = weight * (blue > 0) * np.clip((0.65 - red) / 0.2, 0, 1)
    offset = _blur(sheen_weight[..., None] * (predict_colors(red - sheen) - thumbnail))

    is_affected = np.abs(thumbnail * (gain - 1) + offset).max(axis=2) > 2 * _MIN_DEVIATION
    return (gain, offset) if is_affected.mean() > _MIN_AFFECTED_SHARE else None


def _blur(values: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), 1)


def _fit_tint(colors: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from red, which stains affect the least, to the typical color with that red.

    The fit is a robust cubic, which a stain cannot bend even where it outnumbers the other pixels of its tone.
    """
    colors = colors[:: 1 + len(colors) // _TINT_SAMPLE_COUNT]
    terms, weights = np.vander(colors[:, 0], 4), np.ones((len(colors), 1))
    for scale in (0.03, 0.02, 0.01, 0.01, 0.005, 0.005):
        coefficients = np.linalg.lstsq(terms * weights, colors * weights)[0]
        weights = 1 / np.hypot(1, (terms @ coefficients - colors)[:, 2:] / scale)
    low, high = np.quantile(colors[:, 0], (0.002, 0.998))
    levels = np.linspace(low, high, 32)
    tints = np.vander(levels, 4) @ coefficients - levels[:, None]  # pyright: ignore[reportPossiblyUnboundVariable]
    return lambda red: np.dstack([red + np.interp(red, levels, tint) for tint in tints.T]).astype(np.float32)
