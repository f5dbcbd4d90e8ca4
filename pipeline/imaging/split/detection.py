"""Find the prints on a flatbed scan, an album page, a strip of negatives or a phone's photo."""

import itertools
from dataclasses import dataclass

import cv2
import numpy as np

from ...geometry import UNIT_SQUARE, Outline, fit_homography, measure_rectified_size
from ..resampling import downsample_to_uint8, resize_like
from ..warping import extract_quadrilateral
from .backdrop import has_straight_boundary, peel_backdrops
from .film_strip import find_film_frames
from .perspective import estimate_illumination, find_quadrilaterals, measure_skew
from .rectangles import Edges, propose_rectangles
from .selection import Verdict, is_framed_photo, select_prints

_PROXY_SIDE = 900
_MIN_SIDE = 64
_MAX_FLATBED_SKEW = 1.6
"""In degrees. A quadrilateral that is further from a rectangle was photographed at a tilt."""
_GLARE_WIDTH = 17


@dataclass(frozen=True)
class Layout:
    outlines: tuple[Outline, ...]
    """In reading order. Empty for a single photo, and if `is_uncertain`."""
    is_uncertain: bool = False
    is_photographed: bool = False


def find_prints(pixels: np.ndarray, strength: float) -> Layout:
    """`strength` is how readily a sheet is split: 0 never splits, and 2 accepts outlines that 1 finds uncertain."""
    height, width = pixels.shape[:2]
    factor = max(1, max(height, width) // _PROXY_SIDE)
    if strength <= 0 or min(height, width) * min(1, _PROXY_SIDE / max(height, width)) < _MIN_SIDE:
        return Layout(())
    small = downsample_to_uint8(pixels, factor)
    extent = np.array(small.shape[1::-1]) * factor / (width, height)
    scale = min(1, _PROXY_SIDE / max(small.shape))
    small = cv2.resize(small, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    rgb = cv2.cvtColor(small, cv2.COLOR_GRAY2RGB) if small.ndim == 2 else small
    verdict, prints, is_photographed = _detect_prints(rgb, strength)
    normalized = [(corners + 0.5) / rgb.shape[1::-1] * extent for corners in _sort_in_reading_order(prints)]
    return Layout(tuple(map(_convert_to_outline, normalized)), verdict is Verdict.UNSURE, is_photographed)


def _detect_prints(rgb: np.ndarray, strength: float) -> tuple[Verdict, list[np.ndarray], bool]:
    """The verdict, each print's corners in pixels, and whether a camera took the image."""
    image = cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)
    if frames := find_film_frames(image):
        return Verdict.SPLIT, frames, False
    edges = Edges(image)
    objects = find_quadrilaterals(edges)
    if not objects or measure_skew(objects[0]) < _MAX_FLATBED_SKEW:
        verdict, prints = _find_rectangles(edges, strength)
        if verdict is Verdict.UNSURE:
            verdict, prints = _retry_without_glare(rgb, strength)
        if verdict is not Verdict.SINGLE_PHOTO or not objects or is_framed_photo(objects[0], image.shape[:2]):
            return verdict, prints, False
    pages = [_find_prints_on_page(rgb, corners, strength) for corners in objects]
    return (Verdict.SPLIT, list(itertools.chain(*pages)), True) if all(pages) else (Verdict.UNSURE, [], False)


def _find_rectangles(edges: Edges, strength: float) -> tuple[Verdict, list[np.ndarray]]:
    layers = list(peel_backdrops(edges.image.astype(np.uint8)))
    if not any(map(has_straight_boundary, layers)):
        return Verdict.SINGLE_PHOTO, []
    return select_prints(edges.image, propose_rectangles(edges), layers, strength)


def _retry_without_glare(rgb: np.ndarray, strength: float) -> tuple[Verdict, list[np.ndarray]]:
    """A plastic cover reflects thin, light streaks on an album page. An opening across them removes them."""
    kernels = np.ones((1, _GLARE_WIDTH)), np.ones((_GLARE_WIDTH, 1))
    cleaned = min((cv2.morphologyEx(rgb, cv2.MORPH_OPEN, kernel) for kernel in kernels), key=np.sum)
    edges = Edges(image := cv2.cvtColor(cleaned, cv2.COLOR_RGB2YCrCb))
    # The opening leaves smudges on the page, so larger uncovered regions are tolerated.
    if pages := list(peel_backdrops(image))[1:]:
        verdict, prints = select_prints(edges.image, propose_rectangles(edges), pages[-1:], 2 * strength)
        if verdict is Verdict.SPLIT:
            return verdict, prints
    return Verdict.UNSURE, []


def _find_prints_on_page(rgb: np.ndarray, corners: np.ndarray, strength: float) -> list[np.ndarray]:
    """Rectify an object and search it as a flatbed scan. If it holds no prints, it is one. Empty if uncertain."""
    outline = _convert_to_outline((corners + 0.5) / rgb.shape[1::-1])
    width, height, _ = measure_rectified_size(corners, (rgb.shape[1], rgb.shape[0]))
    if min(width, height) < 3 * _MIN_SIDE:
        return [corners]
    scale = min(_PROXY_SIDE / max(width, height), 1.5)
    size = round(scale * width), round(scale * height)
    light = resize_like(estimate_illumination(rgb, [outline], is_inside=True), rgb)[..., None]
    page = extract_quadrilateral((rgb / light).clip(0, 255).astype(np.uint8), outline, size)
    verdict, prints = _find_rectangles(Edges(cv2.cvtColor(page, cv2.COLOR_RGB2YCrCb)), strength)
    if verdict is Verdict.SINGLE_PHOTO:
        return [corners]
    matrix = fit_homography(np.multiply(UNIT_SQUARE, size) - 0.5, corners.astype(float))
    return [cv2.perspectiveTransform(points[None], matrix)[0] for points in prints]


def _convert_to_outline(corners: np.ndarray) -> Outline:
    first, second, third, fourth = ((x, y) for x, y in corners.tolist())
    return first, second, third, fourth


def _sort_in_reading_order(prints: list[np.ndarray]) -> list[np.ndarray]:
    """A print is in a row if its center is above the last quarter of the row's highest print."""
    remaining, ordered = sorted(prints, key=lambda corners: corners[:, 1].mean()), []
    while remaining:
        heights = remaining[0][:, 1]
        count = sum(corners[:, 1].mean() <= heights.mean() + 0.35 * np.ptp(heights) for corners in remaining)
        ordered += sorted(remaining[:count], key=lambda corners: corners[:, 0].mean())
        remaining = remaining[count:]
    return ordered
