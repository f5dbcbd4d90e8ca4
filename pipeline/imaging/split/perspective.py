"""Find prints and album pages in a photo that a camera took at a tilt, and estimate the light on them."""

from collections.abc import Sequence

import cv2
import numpy as np

from ...geometry import UNIT_SQUARE, Outline, measure_rectified_size, order_corners
from ..pixels import iterate_strips
from ..resampling import quantize_samples
from ..warping import extract_quadrilateral
from .rectangles import Edges, Line

_MAX_LINE_COUNT = 56
_MAX_CONVERGENCE = np.radians(32)
"""Between opposite sides."""
_MIN_AREA_SHARE, _MIN_TOTAL_AREA_SHARE = 0.025, 0.14
_MAX_CANDIDATE_COUNT = 400
_MAX_CLUTTER = 0.12
_SAMPLES_PER_SIDE = 10


def find_quadrilaterals(edges: Edges) -> list[np.ndarray]:
    """The (4, 2) corners in pixels of the outermost objects that lie on a featureless surface."""
    image, area = edges.image, edges.image[..., 0].size
    small = cv2.resize(image.astype(np.uint8), None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
    smooth = cv2.medianBlur(small, 3)
    interior = (0.5 + 0.92 * np.subtract(UNIT_SQUARE, 0.5)) * image.shape[1::-1]
    if _measure_clutter(smooth, [interior]) > 2 * _MAX_CLUTTER:
        return []
    lines = sorted(edges.find_lines(_MAX_LINE_COUNT), key=lambda item: -item[1])
    corners, support = _propose_quadrilaterals(edges, [line for line, _ in lines if not _is_at_rim(line, image.shape)])
    areas = _measure_areas(corners)
    order = np.argsort(-support * areas**0.1, kind="stable")[:_MAX_CANDIDATE_COUNT]
    corners, support, areas = corners[order].astype(np.float32), support[order], areas[order]
    if not len(corners):
        return []
    outside, inside = (_sample_perimeter(smooth, corners / 3, distance) for distance in (3.5, -2.5))
    contrast = (np.abs(inside - outside).sum(axis=2) > 9).reshape(len(corners), 4, -1).mean(axis=2)
    scores = support * _measure_uniformity(outside) * (0.7 + 0.3 * contrast.min(axis=1))
    selected: list[np.ndarray] = []
    for index in np.argsort(-(scores**1.5) * areas, kind="stable"):
        overlaps = (
            cv2.intersectConvexConvex(corners[index], other)[0] / min(areas[index], cv2.contourArea(other))
            for other in selected
        )
        if (
            scores[index] > 0.55
            and max(overlaps, default=0) < 0.05
            and _is_plausible_rectangle(corners[index], image.shape)
        ):
            selected.append(corners[index])
    if sum(map(cv2.contourArea, selected)) < _MIN_TOTAL_AREA_SHARE * area:
        return []
    return selected if _measure_clutter(smooth, selected) < _MAX_CLUTTER else []


def measure_skew(corners: np.ndarray) -> float:
    """The largest deviation of a corner from a right angle, in degrees."""
    sides = (np.roll(corners, -1, axis=0) - corners) @ (1, 1j)
    return float(np.abs(np.angle(np.roll(sides, -1) / (sides * 1j + 1e-9), deg=True)).max())


def has_strong_perspective(outline: Outline, shape: tuple[int, ...]) -> bool:
    """For an outline that the user drew: its opposite sides differ by more than a careless drag explains."""
    corners = order_corners(outline, shape[1::-1])
    sides = np.linalg.norm(np.roll(corners, -1, axis=0) - corners, axis=1) + 1
    return bool(
        np.abs(np.log(sides[:2] / sides[2:])).max() > 0.07
        and _is_plausible_rectangle(corners.astype(np.float32), shape)
    )


def estimate_illumination(pixels: np.ndarray, outlines: Sequence[Outline], *, is_inside: bool = False) -> np.ndarray:
    """A small float32 (h, w, 1) map of relative brightness, fitted to the surface around the outlines.

    With `is_inside` it is fitted to the margins within them instead, as of an album page.
    """
    step = -(-max(pixels.shape[:2]) // 240)
    gray = cv2.medianBlur(pixels[step // 2 :: step, step // 2 :: step].mean(axis=2, dtype=np.float32), 3)
    mask = np.ones(gray.shape, np.uint8)
    for outline in outlines:
        cv2.fillConvexPoly(mask, np.rint(np.multiply(outline, gray.shape[::-1]) - 0.5).astype(np.int32), 0)
    distance = cv2.distanceTransform(1 - mask if is_inside else mask, cv2.DIST_L2, 3)
    band = (distance > 2.5) & (distance < (9 if is_inside else 22))
    if band.sum() < 200:
        return np.ones((*gray.shape, 1), np.float32)
    y, x = np.mgrid[-1 : 1 : gray.shape[0] * 1j, -1 : 1 : gray.shape[1] * 1j]
    basis = np.dstack([np.ones_like(x), x, y, x * x + y * y])
    samples, levels = basis[band], np.log(gray[band] + 0.01 * gray.max() + 1e-6)
    residuals = levels - np.median(levels)
    for tolerance in (0.3, 0.15, 0.08, 0.05):
        weighted = samples / (1 + (residuals[:, None] / tolerance) ** 2) ** 2
        prior = np.diag([0, 0.002, 0.002, 0.004]) * weighted[:, 0].sum()
        coefficients = np.linalg.solve(weighted.T @ samples + prior, weighted.T @ levels)
        residuals = levels - samples @ coefficients
    light = basis @ coefficients
    return np.exp((light - np.percentile(light[mask == 0], 85)).clip(-0.6, 0.3))[..., None].astype(np.float32)


def flatten_illumination(pixels: np.ndarray, illumination: np.ndarray, outline: Outline) -> None:
    """Divide a print, in place, by the part of its sheet's `illumination` that `outline` covers."""
    gain = 1 / extract_quadrilateral(illumination, outline, (32, 32))[..., 0]
    height, width = pixels.shape[:2]
    columns = cv2.resize(gain, (32, height))
    for rows in iterate_strips(height, width):
        strip_gain = cv2.resize(columns[rows], (width, rows.stop - rows.start))[..., None]
        pixels[rows] = quantize_samples(pixels[rows] * strip_gain, pixels.dtype).reshape(pixels[rows].shape)


def _is_at_rim(line: Line, shape: tuple[int, ...]) -> bool:
    margins = np.minimum(line.point, np.subtract(shape[1::-1], 1) - line.point)
    return bool(margins.min() < 4 and np.abs(line.direction).min() < 0.01)


def _propose_quadrilaterals(edges: Edges, lines: list[Line]) -> tuple[np.ndarray, np.ndarray]:
    """(N, 4, 2) clockwise corners, and how well edges support each one's sides, from 0 to 1."""
    if len(lines) < 4:
        return np.empty((0, 4, 2)), np.empty(0)
    points, directions = (
        np.array([getattr(line, name) for line in lines]) @ (1, 1j) for name in ("point", "direction")
    )
    counts = np.array([line.edge_counts for line in lines])
    sines = (directions[:, None].conj() * directions).imag
    is_crossing = np.abs(sines) > 0.78
    # [i, j] is the distance along line i of its intersection with line j.
    positions = ((points - points[:, None]).conj() * directions).imag / np.where(is_crossing, sines, 1)
    crossings = points[:, None] + positions * directions[:, None]
    height, width = edges.image.shape[:2]
    is_crossing &= (np.abs(crossings.real - width / 2) < width / 2 + 2) & (
        np.abs(crossings.imag - height / 2) < height / 2 + 2
    )

    def measure_support(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        first, last = (
            np.clip(np.rint(end).astype(int) + counts.shape[1] // 2, 0, counts.shape[1] - 1) for end in (start, stop)
        )
        rows = np.arange(len(lines))[:, None, None]
        return np.abs(counts[rows, last] - counts[rows, first]) / np.maximum(np.abs(last - first), 1)

    start, stop = positions[:, :, None], positions[:, None]
    whole = measure_support(start, stop)
    ends = np.minimum(
        measure_support(start, start + 0.12 * (stop - start)), measure_support(stop - 0.12 * (stop - start), stop)
    )
    is_side = is_crossing[:, :, None] & is_crossing[:, None] & (whole > 0.45) & (np.abs(stop - start) > edges.min_side)
    is_side &= np.abs(sines) < np.sin(_MAX_CONVERGENCE)
    # Lines a and c are opposite, as are b and d.
    a, c, b, d = np.nonzero(
        is_side[:, None] & is_side & is_side.transpose(1, 2, 0)[..., None] & is_side.transpose(1, 2, 0)[:, :, None]
    )
    a, b, c, d = (indexes[(a < c) & (b < d) & (a < b)] for indexes in (a, b, c, d))
    sides = [(a, d, b), (b, a, c), (c, b, d), (d, c, a)]
    shares = np.array([0.7 * whole[side] + 0.3 * ends[side] for side in sides])
    polygons = np.stack([crossings[line, previous] for line, previous, _ in sides], axis=1)
    polygons = np.take_along_axis(
        polygons, np.argsort(np.angle(polygons - polygons.mean(axis=1, keepdims=True))), axis=1
    )
    tops = np.argmax(np.cos(np.angle(np.roll(polygons, -1, axis=1) - polygons)), axis=1)
    polygons = np.take_along_axis(polygons, (tops[:, None] + np.arange(4)) % 4, axis=1)
    corners = np.stack([polygons.real, polygons.imag], axis=2)
    is_large = _measure_areas(corners) > _MIN_AREA_SHARE * height * width
    return corners[is_large], (0.65 * shares.mean(axis=0) + 0.35 * shares.min(axis=0))[is_large]


def _measure_areas(corners: np.ndarray) -> np.ndarray:
    first, second = corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]
    return np.abs(first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]) / 2


def _sample_perimeter(image: np.ndarray, corners: np.ndarray, distance: float) -> np.ndarray:
    """(N, samples, 3): the colors at `distance` outside each quadrilateral, clockwise."""
    sides = (np.roll(corners, -1, axis=1) - corners)[:, :, None]
    outward = sides[..., ::-1] * (1, -1) / np.linalg.norm(sides, axis=3, keepdims=True)
    points = (
        corners[:, :, None]
        + sides * (np.arange(_SAMPLES_PER_SIDE)[:, None] + 0.5) / _SAMPLES_PER_SIDE
        + distance * outward
    )
    x, y = (np.clip(points[..., axis].astype(int), 0, image.shape[1 - axis] - 1) for axis in (0, 1))
    return image[y, x].reshape(len(corners), -1, 3).astype(np.float32)


def _measure_uniformity(colors: np.ndarray) -> np.ndarray:
    """The share of each perimeter that has one color, allowing for a gradient of light."""
    angles = np.linspace(0, 2 * np.pi, colors.shape[1], endpoint=False)
    basis = np.column_stack([np.ones_like(angles), np.cos(angles), np.sin(angles)])
    median = np.median(colors, axis=1, keepdims=True)
    tolerance = (8, 5, 5) + median[..., :1] * (0.17, 0.015, 0.015)
    trend = basis @ (np.linalg.pinv(basis) @ np.clip(colors - median, -tolerance, tolerance))
    return (np.abs(colors - median - trend) < tolerance).all(axis=2).mean(axis=1)


def _is_plausible_rectangle(corners: np.ndarray, shape: tuple[int, ...]) -> bool:
    if not cv2.isContourConvex(corners):
        return False
    width, height, skew = measure_rectified_size(corners, (shape[1], shape[0]))
    return skew < 7 and max(width, height) < 2.6 * min(width, height)


def _measure_clutter(smooth: np.ndarray, quadrilaterals: list[np.ndarray]) -> float:
    """The share of the surroundings with coarse detail. Around a door or a poster, the scene continues."""
    coarse = cv2.medianBlur(np.ascontiguousarray(smooth[::2, ::2]), 5)
    gradient = cv2.morphologyEx(coarse, cv2.MORPH_GRADIENT, np.ones((3, 3))).max(axis=2)
    mask = np.ones(gradient.shape, np.uint8)
    for corners in quadrilaterals:
        cv2.fillConvexPoly(mask, np.rint(corners / 6).astype(np.int32), 0)
    mask = cv2.erode(mask, np.ones((5, 5)))
    return float((gradient > 7 + 0.1 * coarse[..., 0])[mask > 0].mean()) if mask.mean() > 0.02 else 1
