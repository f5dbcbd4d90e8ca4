"""Operations on uint8 masks whose values are 0 and 1."""

import cv2
import numpy as np


def dilate_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(mask, np.ones((2 * radius + 1,) * 2, np.uint8))


def erode_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    """Pixels outside the image count as set."""
    return cv2.erode(mask, np.ones((2 * radius + 1,) * 2, np.uint8))


def pool_mask(mask: np.ndarray, factor: int) -> np.ndarray:
    """Return 1 for each `factor` × `factor` block that has a set pixel, including partial blocks."""
    return cv2.dilate(mask, np.ones((factor, factor), np.uint8), anchor=(0, 0))[::factor, ::factor].copy()


def select_components(logits: np.ndarray, extent_threshold: float, score_threshold: float) -> np.ndarray:
    """Return the components of `logits > extent_threshold` whose mean logit exceeds `score_threshold`."""
    mask = (logits > extent_threshold).view(np.uint8)
    indices = np.flatnonzero(mask)
    labels = cv2.connectedComponents(mask)[1].ravel()[indices]
    scores = np.bincount(labels, logits.ravel()[indices]) / np.maximum(np.bincount(labels), 1)
    mask.flat[indices] = (scores > score_threshold)[labels]
    return mask
