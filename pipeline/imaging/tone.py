"""The user's brightness and contrast."""

import cv2
import numpy as np

from .pixels import get_max_value, iterate_strips


def adjust_tone(pixels: np.ndarray, brightness: float, contrast: float) -> None:
    """Apply one monotonic curve in place. Both parameters are -1 to 1. Black and white are fixed, so nothing clips."""
    max_value = get_max_value(pixels)
    levels = np.linspace(0, 1, max_value + 1)
    gain, slope = 3.0**brightness, 2.0**contrast
    levels = gain * levels / (1 + (gain - 1) * levels)
    levels = levels**slope / (levels**slope + (1 - levels).clip(0) ** slope)
    table = np.rint(levels * max_value).astype(pixels.dtype)
    for rows in iterate_strips(*pixels.shape[:2]):
        pixels[rows] = cv2.LUT(pixels[rows], table).reshape(pixels[rows].shape)
