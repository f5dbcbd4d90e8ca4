"""Find the frames of a strip of negatives, which are separated by clear film base at a regular pitch."""

import cv2
import numpy as np

from .sides import Box

_MIN_STRIP_ASPECT = 1.9
_FRAME_ASPECTS = 0.68, 1.65
"""Along the strip over across it: from half-frame and 6 × 4.5 to 35 mm and 6 × 9."""
_MAX_GAP_SHARE = 0.25
"""Of a frame's length."""


def find_film_frames(image: np.ndarray) -> list[np.ndarray]:
    """The (4, 2) corners in pixels of each frame in a uint8 YCrCb image, or none if it shows no film strips."""
    luma = cv2.medianBlur(np.ascontiguousarray(image[..., 0]), 3)
    height, width = luma.shape
    rim = np.concatenate([luma[1], luma[-2], luma[:, 1], luma[:, -2]])
    is_film = (cv2.absdiff(luma, np.full_like(luma, np.median(rim))) > 8).view(np.uint8)
    contours = cv2.findContours(
        cv2.morphologyEx(is_film, cv2.MORPH_OPEN, np.ones((3, 3))), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )[0]
    strips = [
        Box.fit_corners(cv2.boxPoints(cv2.minAreaRect(contour)).astype(float))
        for contour in contours
        if cv2.contourArea(contour) > 0.04 * luma.size
    ]
    frames = [_split_strip(luma, strip) for strip in strips]
    if frames and all(frames):
        return [corners for strip_frames in frames for corners in strip_frames]
    return _split_strip(luma, Box(complex(width - 1, height - 1) / 2, 1, width, height))


def _split_strip(luma: np.ndarray, strip: Box) -> list[np.ndarray]:
    if strip.aspect < _MIN_STRIP_ASPECT:
        return []
    strip = strip if strip.width > strip.height else strip.rotate(1)
    size = round(strip.width), round(strip.height)
    matrix = cv2.getAffineTransform(
        np.array([(0, 0), (size[0], 0), size], np.float32) - 0.5, strip.corners[:3].astype(np.float32)
    )
    film = cv2.warpAffine(
        luma, matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE
    )
    # The base is the lightest level that spans the picture area from side to side.
    darkest = np.percentile(film[size[1] // 5 : -size[1] // 5], 4, axis=0)
    base = np.percentile(darkest[4:-4], 99)
    is_exposed = film < base - 5 - 0.02 * base
    rows = _find_runs(is_exposed.mean(axis=1) > 0.3)
    top, bottom = max(rows, key=np.ptp, default=(0, 0))
    # A print or a contact sheet on white paper is left to the general detector, and so is a scan with no rebate.
    if not 0.55 * size[1] < bottom - top < 0.98 * size[1] or base < 70:
        return []
    runs = [run for run in _find_runs(is_exposed[top:bottom].mean(axis=0) > 0.05) if np.ptp(run) > 3]
    spans = _fit_frames(np.array(runs), bottom - top, size[0]) if runs else []
    corners = [np.array([(left, top), (right, top), (right, bottom), (left, bottom)]) - 0.5 for left, right in spans]
    frames = [Box.fit_corners(points @ matrix[:, :2].T + matrix[:, 2]) for points in corners]
    return [frame.rotate_upright().corners for frame in frames]


def _fit_frames(runs: np.ndarray, frame_height: int, strip_length: int) -> list[tuple[float, float]]:
    """Group the exposed runs into frames of one length. A deep shadow can interrupt or shorten a frame's run."""
    lengths = np.ptp(runs, axis=1)
    length = np.median(lengths[lengths > 0.93 * lengths.max()])
    if not _FRAME_ASPECTS[0] < length / frame_height < _FRAME_ASPECTS[1]:
        return []
    spans: list[list[float]] = []
    for start, stop in runs.tolist():
        if spans and stop - spans[-1][0] < 1.04 * length:
            spans[-1][1] = stop
        else:
            spans.append([start, stop])
    frames = [(start, stop) for start, stop in spans if stop - start > 0.5 * length]
    pitches = np.diff(np.mean(frames, axis=1)) / length
    is_regular = (
        len(frames) > 1 and 1 < np.median(pitches) < 1 + _MAX_GAP_SHARE and len(frames) * length > 0.6 * strip_length
    )
    return frames if is_regular else []


def _find_runs(flags: np.ndarray) -> list[tuple[int, int]]:
    bounds = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(bounds[::2], bounds[1::2], strict=True))
