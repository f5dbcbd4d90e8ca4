"""Estimate the curves that undo fading, from a sample of a picture's colors. Values are gamma-encoded, 0 to 1."""

from collections.abc import Callable

import numpy as np

from ...models.networks.fading import FadingEstimate, apply_gamma, measure_tonal_range

type FadingEstimator = Callable[[np.ndarray], FadingEstimate]

LEVELS = np.linspace(0, 1, 1025)
"""The inputs at which a curve is sampled."""
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])
_LOGIT_RAMP = (0.0, 1.0)
"""Between these log-odds of fading, a photo gets part of the correction."""
_RANGE_LOSS_RAMP = (0.02, 0.14)
"""The same for the range that a monochrome print lacks."""
_DARKNESS_RAMP = (0.3, 0.38)
"""A photo whose mean luma is below this ramp is never darkened."""
_MAX_SLOPE = 4.0


def estimate_tone_curve(gray: np.ndarray, strength: float) -> np.ndarray | None:
    """Return (1, len(LEVELS)) for a monochrome print, or `None` if it has its full range."""
    low, high = measure_tonal_range(gray)
    # A dull white is weaker evidence than a gray black.
    range_loss = max(low - 0.07, 0) + max(0.86 - high, 0) / 2
    if not (amount := np.interp(range_loss, _RANGE_LOSS_RAMP, (0, 1)) * _score_content(high - low)):
        return None
    curve = _build_curve(low, high, min(low, 0.03), max(high, 0.95), 1, amount * strength)
    return _preserve_dark_exposure(curve[None], gray[:, None], np.ones(1))


def estimate_color_curves(colors: np.ndarray, strength: float, estimate_fading: FadingEstimator) -> np.ndarray | None:
    """Return (3, len(LEVELS)) for a color photo, or `None` if it has not faded."""
    low, high = measure_tonal_range(colors)
    if not (content := _score_content((high - low).min())):
        return None
    estimate = estimate_fading(colors)
    if not (amount := content * np.interp(estimate.logit + 2 * max(strength - 1, 0), _LOGIT_RAMP, (0, 1))):
        return None
    channels = zip(low, high, estimate.black, estimate.white, estimate.gamma, strict=True)
    curves = np.stack([_build_curve(*channel, amount * strength) for channel in channels])
    return _preserve_dark_exposure(curves, colors, LUMA_WEIGHTS)


def _score_content(value_range: float) -> float:
    """Return 0 for blank paper, in which stretching would reveal only stains and noise."""
    return float(np.clip((value_range - 0.06) / 0.06, 0, 1))


def _preserve_dark_exposure(curves: np.ndarray, colors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Raise the mid-tones of `curves` until a dark photo keeps its mean luma."""
    mean_luma = colors.mean(axis=0) @ weights
    min_luma = mean_luma * np.interp(mean_luma, _DARKNESS_RAMP, (1.01, 0.6), right=0)
    values = np.take_along_axis(curves.T, np.rint(colors[::8] * (len(LEVELS) - 1)).astype(int), axis=0)
    gamma = next(
        (gamma for gamma in np.arange(1, 0.2, -0.02) if apply_gamma(values, gamma).mean(0) @ weights >= min_luma), 0.2
    )
    return apply_gamma(curves, gamma)


def _build_curve(low: float, high: float, black: float, white: float, gamma: float, amount: float) -> np.ndarray:
    """Map `low` to `black` and `high` to `white`. Values beyond them are compressed, never clipped."""
    excess = max(0, white - black - _MAX_SLOPE * (high - low)) / max(low - black + white - high, 1e-6)
    black, white = black + excess * (low - black), white + excess * (high - white)
    curve = black + (white - black) * apply_gamma(np.clip((LEVELS - low) / (high - low), 0, 1), gamma)
    slope = (white - black) / (high - low)
    curve -= _compress_tail(np.maximum(low - LEVELS, 0), low, black, slope)
    curve += _compress_tail(np.maximum(LEVELS - high, 0), 1 - high, 1 - white, slope)
    if amount <= 1:
        return np.clip(LEVELS + amount * (curve - LEVELS), 0, 1)
    # Extrapolation in log-odds cannot leave the range.
    before, after = (np.clip(values, 1e-6, 1 - 1e-6) for values in (LEVELS, curve))
    odds = after / (1 - after) * (after / (1 - after) * (1 - before) / before) ** ((amount - 1) / 2)
    return np.maximum.accumulate(odds / (1 + odds))


def _compress_tail(distances: np.ndarray, input_range: float, output_range: float, slope: float) -> np.ndarray:
    """Rise from 0 with `slope`, and reach `output_range` where `distances` reaches `input_range`."""
    if input_range < 1e-6 or output_range < 1e-6:
        return np.zeros_like(distances)
    return slope * distances / (1 + distances * (slope / output_range - 1 / input_range))
