"""Separate the picture from the paper margin, mount or film rebate around it."""

import cv2
import numpy as np

_TONE_TOLERANCE = 14
_INSET_SHARE = 0.025


def find_picture_area(small: np.ndarray) -> np.ndarray:
    """Return a boolean mask of the picture in a uint8 (H, W, C) thumbnail, slightly inset."""
    inset = np.ones((2 * max(1, round(_INSET_SHARE * min(small.shape[:2]))) + 1,) * 2, np.uint8)
    area = np.ones(small.shape[:2], np.uint8)
    # A scan may show the lid, then a mount, then the print's own margin.
    for _ in range(3):
        inner = _remove_border(small, area, inset)
        if inner is None:
            inner = _remove_border(small, _erode_area(area, inset), inset)
        if inner is None:
            break
        area = inner
    return _erode_area(area, inset).view(bool)


def _erode_area(area: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return cv2.erode(area, kernel, borderType=cv2.BORDER_CONSTANT, borderValue=0)


def _remove_border(small: np.ndarray, area: np.ndarray, inset: np.ndarray) -> np.ndarray | None:
    """Return the part of `area` inside a uniform border, or `None` if there is no border."""
    ring = area > _erode_area(area, np.ones((3, 3), np.uint8))
    if not ring.any():
        return None
    tone = np.median(small[ring], axis=0)
    is_border = cv2.inRange(small, tone - _TONE_TOLERANCE, tone + _TONE_TOLERANCE) > 0
    if is_border[ring].mean() < 0.75:
        return None
    # Opening removes captions and frame numbers.
    content = cv2.morphologyEx((area & ~is_border).astype(np.uint8), cv2.MORPH_OPEN, inset)
    contours = cv2.findContours(content, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    contours = [contour for contour in contours if cv2.contourArea(contour) > 0.02 * area.size]
    if not contours:
        return None
    inner = cv2.fillConvexPoly(np.zeros_like(area), cv2.convexHull(np.concatenate(contours)), 1)
    return _erode_area(inner, np.ones((3, 3), np.uint8)) if inner.mean() > 0.2 else None
