"""Render the background that replaces a photo's own, with the photo's grain."""

import cv2
import numpy as np

from .matting import RefinedMatte, upsample_region
from .pixels import get_max_value
from .resampling import quantize_samples, resize_like

PATCH_SIDE = 32
PATCHES_PER_SIDE = 16
TEXTURE_SIDE = 512
BLUR_SIDE = 256


class Background:
    def __init__(self, colors: np.ndarray, pixels: np.ndarray) -> None:
        """`colors` is a float32 RGB map of any size, from 0 to 1. `pixels` is the photo."""
        self._shape, self._dtype, self._max_value = pixels.shape, pixels.dtype, get_max_value(pixels)
        self._colors, self._grain_weights = colors, _compute_grain_weights(colors.mean(2))
        self._grain = synthesize_grain(pixels) if self._grain_weights.any() else np.zeros((TEXTURE_SIDE,) * 2, "f")
        self._texture = None
        if colors.shape[:2] == (1, 1):
            self._texture = quantize_samples(
                colors + (self._grain * self._grain_weights)[..., None], self._dtype, self._max_value
            )

    def render_region(self, rows: range, columns: range) -> np.ndarray:
        if self._texture is not None:
            return _crop_periodic(self._texture, rows, columns)
        colors, weights = (
            upsample_region(plane, rows, columns, self._shape) for plane in (self._colors, self._grain_weights)
        )
        grain = cv2.cvtColor(_crop_periodic(self._grain, rows, columns) * weights, cv2.COLOR_GRAY2RGB)
        return quantize_samples(colors + grain, self._dtype, self._max_value)


def blur_background(matte: RefinedMatte) -> np.ndarray:
    """Return a small blurred copy of the photo's background, to which the subject contributes no halo."""
    scale = min(BLUR_SIDE / max(matte.small_alpha.shape), 1)
    size = [max(round(side * scale), 1) for side in matte.small_alpha.shape[::-1]]
    alpha, colors = (
        cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in (matte.small_alpha, matte.small_rgb)
    )
    weights = np.clip(1 - 8 * cv2.dilate(alpha, np.ones((3, 3), np.uint8)), 0, 1)[..., None]
    weighted = np.concatenate([colors * weights, weights], 2)
    # Behind the subject, a much wider mean fills in.
    wide = resize_like(cv2.GaussianBlur(cv2.resize(weighted, (24, 24), interpolation=cv2.INTER_AREA), (0, 0), 2), alpha)
    total = cv2.GaussianBlur(weighted, (0, 0), max(size) / 70) + 0.002 * wide
    return (total[..., :3] + 1e-7 * colors) / (total[..., 3:] + 1e-7)


def synthesize_grain(pixels: np.ndarray) -> np.ndarray:
    """Return a periodic noise texture with the power spectrum of the flattest patches of `pixels`, at mid-gray."""
    if min(pixels.shape[:2]) < PATCH_SIDE:
        return np.zeros((TEXTURE_SIDE,) * 2, np.float32)
    rows, columns = (
        np.linspace(0, side - PATCH_SIDE, PATCHES_PER_SIDE + 2, dtype=int)[1:-1] for side in pixels.shape[:2]
    )
    windows = np.lib.stride_tricks.sliding_window_view(pixels, (PATCH_SIDE, PATCH_SIDE), (0, 1))
    patches = windows[rows[:, None], columns].mean(2, np.float32).reshape(-1, PATCH_SIDE, PATCH_SIDE) / get_max_value(
        pixels
    )
    weights = _compute_grain_weights(patches.mean((1, 2)))
    # Clipped highlights and shadows are flat, but say nothing about the grain.
    patches = (patches / np.maximum(weights, 0.1)[:, None, None])[weights >= min(0.5, weights.max())]
    window = np.outer(*[np.hanning(PATCH_SIDE)] * 2)
    residuals = np.stack([patch - cv2.GaussianBlur(patch, (0, 0), 3) for patch in patches])
    power = np.abs(np.fft.fft2(residuals * window)) ** 2 / (window**2).sum()
    spectrum = power[power.sum((1, 2)).argsort()[: max(len(power) // 5, 1)]].mean(0)
    amplitude = np.fft.ifftshift(cv2.resize(np.sqrt(np.fft.fftshift(spectrum)), (TEXTURE_SIDE,) * 2))
    noise = np.random.default_rng(0).standard_normal(amplitude.shape, np.float32)
    return np.fft.irfft2(np.fft.rfft2(noise) * amplitude[:, : TEXTURE_SIDE // 2 + 1]).astype(np.float32)


def _compute_grain_weights(tones: np.ndarray) -> np.ndarray:
    """Grain is strongest at mid-gray, and absent from pure white and black."""
    return 2 * np.sqrt(np.maximum(tones * (1 - tones) - 0.002, 0))


def _crop_periodic(texture: np.ndarray, rows: range, columns: range) -> np.ndarray:
    strip = texture.take(rows, 0, mode="wrap")
    offset = columns.start % TEXTURE_SIDE
    return np.concatenate([strip] * -(-(offset + len(columns)) // TEXTURE_SIDE), 1)[:, offset : offset + len(columns)]
