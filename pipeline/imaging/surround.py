"""Separate a monochrome print from a colored mount or a color target beside it."""

import cv2
import numpy as np

from .resampling import resize_like

_SIDE = 480
_MIN_COLOR_DISTANCE = 9
"""In Lab units, from the print's own toning at the same lightness."""
_MIN_COLORED_SHARE = 0.006


def find_print_mask(rgb: np.ndarray, surround: np.ndarray) -> np.ndarray | None:
    """A float32 map that is 1 on the print, or `None` if nothing around it has a color of its own.

    `surround` is the model's coarse probability map.
    """
    if (surround > 0.5).mean() < 0.02 or (surround < 0.3).mean() < 0.04 or min(rgb.shape[:2]) < 32:
        return None
    scale = min(1, _SIDE / max(rgb.shape))
    small = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(small / np.float32(255), cv2.COLOR_RGB2Lab)
    probability = resize_like(surround, lab)
    is_colored = _find_foreign_color(lab, probability < 0.3)
    if (is_colored & (probability > 0.5)).mean() < _MIN_COLORED_SHARE:
        return None
    cell_size = max(lab.shape[0] / surround.shape[0], lab.shape[1] / surround.shape[1])
    mask = np.zeros(probability.shape, np.uint8)
    # The opening removes isolated cells that the model took for print.
    kernel = np.ones((round(2.2 * cell_size) | 1,) * 2)
    is_print = cv2.morphologyEx(((probability < 0.5) & ~is_colored).view(np.uint8), cv2.MORPH_OPEN, kernel)
    contours = cv2.findContours(is_print, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    for contour in contours:
        if cv2.contourArea(contour) > 0.03 * mask.size:
            mask[_snap_rectangle(lab, cv2.boundingRect(contour), round(1.8 * cell_size))] = 1
    # An oval or tilted print leaves some of the mount inside its rectangle. A stain within the print stays print.
    _, labels = cv2.connectedComponents((is_colored | (mask == 0)).view(np.uint8))
    mask[np.isin(labels, labels[(mask == 0) | (is_colored & (probability > 0.7))])] = 0
    return mask.astype(np.float32) if mask.any() else None


def crop_to_mask(values: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """The part of a map of any size that the bounding box of `mask` covers."""
    if mask is None:
        return values
    left, top, width, height = cv2.boundingRect((resize_like(mask, values) > 0).view(np.uint8))
    return values[top : top + height, left : left + width] if width else values


def _find_foreign_color(lab: np.ndarray, is_print: np.ndarray) -> np.ndarray:
    samples = lab[is_print][::7]
    groups = np.array_split(samples[np.argsort(samples[:, 0])], min(8, len(samples)))
    curve = np.array([np.median(group, axis=0) for group in groups])
    a, b = (lab[..., channel] - np.interp(lab[..., 0], curve[:, 0], curve[:, channel]) for channel in (1, 2))
    # White paper and a black holder are neutral, and so differ from a toned print without being colored.
    is_colored = (np.hypot(a, b) > _MIN_COLOR_DISTANCE) & (np.hypot(lab[..., 1], lab[..., 2]) > _MIN_COLOR_DISTANCE)
    return cv2.morphologyEx(is_colored.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))).view(bool)


def _snap_rectangle(lab: np.ndarray, rectangle: cv2.typing.Rect, reach: int) -> tuple[slice, slice]:
    """Move each side, by at most `reach`, to the line along which the image changes most consistently."""
    left, top, width, height = rectangle

    def snap_side(lines: np.ndarray, position: int, outward: int) -> int:
        start, stop = max(position - reach, 1), min(position + reach, len(lines) - 1)
        steps = np.linalg.norm(lines[start + 1 : stop + 1] - lines[start - 1 : stop - 1], axis=2)
        strengths = np.median(steps, axis=1)
        if strengths.max(initial=0) < 6:
            return int(np.clip(position + outward * reach, 0, len(lines)))
        # Of several clear edges, the nearest is the print's.
        scores = np.minimum(strengths, 12) * (1 - 0.5 * np.abs(np.arange(start, stop) - position) / reach)
        return start + int(scores.argmax()) + (outward > 0)

    rows, columns = lab[:, left : left + width], lab[top : top + height].swapaxes(0, 1)
    return (
        slice(snap_side(rows, top, -1), snap_side(rows, top + height, 1)),
        slice(snap_side(columns, left, -1), snap_side(columns, left + width, 1)),
    )
