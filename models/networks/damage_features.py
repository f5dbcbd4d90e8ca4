"""The input of the dust detector, which is a small U-Net on gray images."""

import cv2
import numpy as np

FEATURE_COUNT = 5
_RUN_LENGTH = 45
"""Pixels over which a scratch is integrated. A longer run would lose one that leans a little."""
_RESIDUAL_TABLE = np.arcsinh((np.arange(256, dtype=np.float32) - 128) / 6) / 2


def compute_features(gray: np.ndarray) -> np.ndarray:
    """Return float32 planes for uint8 `gray`: tone, median residual, relative detail, and lines along each axis."""
    tone = gray.astype(np.float32)
    residual = cv2.LUT(cv2.addWeighted(gray, 1, cv2.medianBlur(gray, 5), -1, 128), _RESIDUAL_TABLE)
    detail = tone - cv2.blur(tone, (9, 9))
    magnitude = np.abs(detail)
    relative = 3 * detail / (3 * cv2.blur(magnitude, (25, 25)) + magnitude + 2)
    # Film is scratched along its length. Grain cancels over such a run, and a faint scratch does not.
    runs = [cv2.blur(relative, shape) for shape in ((1, _RUN_LENGTH), (_RUN_LENGTH, 1))]
    lines = [3 * (run - cv2.blur(run, shape)) for run, shape in zip(runs, ((7, 1), (1, 7)), strict=True)]
    return np.stack([tone / 64 - 2, residual, relative, *lines])
