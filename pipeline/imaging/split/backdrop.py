"""Segment a sheet's content from the scanner lid and the album pages behind it."""

from collections.abc import Iterator

import cv2
import numpy as np

_DOWNSAMPLING = 3
_MAX_GRADIENT = np.array([7.0, 4.0, 5.0])
"""Of a backdrop after median filtering, in Y, Cr and Cb."""
_COLOR_TOLERANCE = np.array([11.0, 5.0, 7.0])
_MAX_DRIFT = np.array([45.0, 12.0, 24.0])
"""How far a backdrop may darken or yellow, provided that it does so smoothly."""
_MIN_RIM_SHARE = 0.22


def peel_backdrops(image: np.ndarray) -> Iterator[np.ndarray]:
    """Remove backdrops from a uint8 YCrCb image, outermost first, and yield the content mask after each.

    The first is the lid. A later one may be an album page, or only a print's own dark surround.
    """
    height, width = image.shape[:2]
    small = cv2.resize(image, (width // _DOWNSAMPLING, height // _DOWNSAMPLING), interpolation=cv2.INTER_AREA)
    smoothed = cv2.medianBlur(small, 5)
    flat = (
        cv2.inRange(cv2.morphologyEx(smoothed, cv2.MORPH_GRADIENT, np.ones((3, 3))), 0 * _MAX_GRADIENT, _MAX_GRADIENT)
        > 0
    )
    blank = np.zeros(flat.shape, bool)
    for _ in range(3):
        rim = _find_rim(~blank)
        if np.count_nonzero(rim & flat) < max(50, _MIN_RIM_SHARE * np.count_nonzero(rim)):
            return
        color = _find_dominant_color(smoothed[rim & flat])
        matches = cv2.inRange(smoothed, color - _COLOR_TOLERANCE, color + _COLOR_TOLERANCE) > 0
        if matches[rim].mean() < _MIN_RIM_SHARE:
            return
        smooth = flat & (cv2.inRange(smoothed, color - _MAX_DRIFT, color + _MAX_DRIFT) > 0)
        count, labels = cv2.connectedComponents(smooth.view(np.uint8), connectivity=4)
        is_connected = np.bincount(
            labels[matches & rim & smooth].astype(np.intp), minlength=count
        ) > 0.03 * np.count_nonzero(rim)
        blank |= matches | (cv2.dilate(is_connected[labels.astype(int)].view(np.uint8), np.ones((3, 3))) > 0)
        yield cv2.resize(blank.view(np.uint8), (width, height)) == 0


def has_straight_boundary(content: np.ndarray) -> bool:
    """Whether enough of the content's boundary is straight for it to hold a print. A skyline is not."""
    side = np.sqrt(content.size)
    opened = cv2.morphologyEx(content.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5)))
    total = 0
    for contour in cv2.findContours(opened, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        points = cv2.approxPolyDP(contour, 1.5 * _DOWNSAMPLING, closed=True)[:, 0]
        following = np.roll(points, -1, axis=0)
        lengths, centers = np.hypot(*(following - points).T), (points + following) / 2
        is_inside = np.minimum(centers, content.shape[::-1] - centers).min(axis=1) > 2 * _DOWNSAMPLING
        total += lengths[is_inside & (lengths > 0.08 * side)].sum()
    return total > 0.3 * side


def _find_rim(content: np.ndarray) -> np.ndarray:
    """A band just inside the outer boundary of each large content region."""
    solid = np.zeros(content.shape, np.uint8)
    opened = cv2.morphologyEx(content.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))
    contours = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    cv2.drawContours(
        solid, [contour for contour in contours if cv2.contourArea(contour) > 0.1 * content.size], -1, 1, -1
    )
    depth = cv2.distanceTransform(np.pad(solid, 1), cv2.DIST_L1, 3)[1:-1, 1:-1]
    return (depth > 1) & (depth <= 8) & content


def _find_dominant_color(colors: np.ndarray) -> np.ndarray:
    candidates = colors[:: 1 + len(colors) // 60].astype(float)
    near = (np.abs(colors[:: 1 + len(colors) // 1500] - candidates[:, None]) <= _COLOR_TOLERANCE).all(axis=2)
    return np.median(
        colors[(np.abs(colors - candidates[near.sum(axis=1).argmax()]) <= _COLOR_TOLERANCE).all(axis=1)], axis=0
    )
