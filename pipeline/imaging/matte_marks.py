"""Apply a user's clicks and brush strokes to a coarse matte."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry import MatteMark
from .resampling import get_cell_index, resize_like
from .selection import ObjectSelector

MAX_SIDE = 512
"""The matte is upsampled to this size, so that a brush can be finer than the model."""


@dataclass(frozen=True)
class MarkedMatte:
    original: np.ndarray
    matte: np.ndarray
    brushed: np.ndarray
    """1 inside brush strokes, where edge refinement must not change `matte`."""
    marks: tuple[MatteMark, ...] = ()


def create_marked_matte(matte: np.ndarray, shape: tuple[int, ...]) -> MarkedMatte:
    scale = min(1, MAX_SIDE / max(shape))
    size = max(1, round(shape[1] * scale)), max(1, round(shape[0] * scale))
    resized = cv2.resize(matte, size, interpolation=cv2.INTER_CUBIC).clip(0, 1)
    return MarkedMatte(resized, resized, np.zeros_like(resized))


def apply_marks(
    previous: MarkedMatte, marks: Sequence[MatteMark], get_selector: Callable[[], ObjectSelector]
) -> MarkedMatte:
    """Apply `marks` in order. Only clicks call `get_selector`."""
    matte, brushed = previous.matte, previous.brushed
    for mark in marks:
        if mark.radius:
            coverage = _draw_stroke(mark, matte.shape)
            matte = matte + coverage * (mark.keep - matte)
            # The rim of a stroke stays free, so that it can follow an edge that lies beside it.
            rim_width = min(int(mark.radius * max(matte.shape) / 3), 3)
            brushed = np.maximum(brushed, cv2.erode(coverage, np.ones((2 * rim_width + 1,) * 2)))
        else:
            matte = _apply_click(mark, matte, previous.original, get_selector())
    return MarkedMatte(previous.original, matte, brushed, (*previous.marks, *marks))


def _draw_stroke(mark: MatteMark, shape: tuple[int, ...]) -> np.ndarray:
    coverage = np.zeros(shape, np.uint8)
    points = np.round((np.array([*mark.points, mark.points[-1]], np.float32) * shape[::-1] - 0.5) * 16).astype(np.int32)
    cv2.polylines(coverage, [points], False, 255, max(1, round(2 * mark.radius * max(shape))), cv2.LINE_AA, 4)
    return coverage / np.float32(255)


def _apply_click(mark: MatteMark, matte: np.ndarray, original: np.ndarray, selector: ObjectSelector) -> np.ndarray:
    def upsample_mask(cells: np.ndarray) -> np.ndarray:
        return resize_like(cv2.GaussianBlur(cells.astype(np.float32), (0, 0), 0.7), matte)

    point = mark.points[0]
    index = get_cell_index(point, matte)
    is_kept = matte.flat[index] > 0.5
    if not mark.keep:
        cells = (
            selector.select_inside(point, matte, whole=False) if is_kept else selector.select_similar(point, 1 - matte)
        )
        return matte * (1 - upsample_mask(cells))
    subject = matte if is_kept else np.maximum(original, matte)
    if subject.flat[index] > 0.5 and (mark.only or not is_kept):
        # The model's own outline is more accurate than a selection's.
        selection = subject * upsample_mask(selector.select_inside(point, subject, whole=mark.only))
    else:
        selection = upsample_mask(selector.select_similar(point, matte))
    return selection if mark.only else np.maximum(matte, selection)
