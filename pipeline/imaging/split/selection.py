"""Select the rectangles that best cover a sheet's content, and decide whether to split it."""

import statistics
from enum import IntEnum, auto

import cv2
import numpy as np

from .rectangles import Rectangles
from .sides import Box, include_margins, is_blank, is_glare, is_outlined, snap_to_edges, split_at_seams

_GRID_SIZE = 150
"""Areas are compared on a grid of this many cells along the longer side."""
_MAX_CANDIDATE_COUNT = 500
_MAX_ASPECT = 4.2
_MAX_CLUTTER = 0.2
_BLANK_COST = 0.35
"""What covering a cell of backdrop costs, where covering a cell of content gains 1."""


class Verdict(IntEnum):
    SINGLE_PHOTO = auto()
    UNSURE = auto()
    SPLIT = auto()


class _Candidates:
    """The highest-ranked rectangles, rasterized on a coarse grid."""

    def __init__(self, proposals: Rectangles, content: np.ndarray) -> None:
        self.scale = _GRID_SIZE / max(content.shape)
        grid = cv2.resize(content.astype(np.float32), None, fx=self.scale, fy=self.scale, interpolation=cv2.INTER_AREA)
        self.shape, self.content = grid.shape, grid.ravel()
        sizes = _measure_sizes(proposals.corners)
        edge, ends = np.where(proposals.rim, 0.8, proposals.edge), np.where(proposals.rim, 0.8, proposals.ends)
        quality = 0.5 * edge.mean(axis=1) + 0.2 * edge.min(axis=1) + 0.3 * ends.mean(axis=1)
        usable = (quality > 0.55) & (proposals.rim.sum(axis=1) <= 2)
        keep = np.flatnonzero(usable & (sizes.max(axis=1) < _MAX_ASPECT * sizes.min(axis=1)))
        keep = keep[np.argsort(-quality[keep], kind="stable")][: 12 * _MAX_CANDIDATE_COUNT]
        filled, clear = (
            _measure_fill(proposals.corners[keep], content),
            _measure_clearance(proposals.corners[keep], content),
        )
        rank = (
            quality[keep]
            + 0.15 * np.where(proposals.rim[keep], 0.8, clear).mean(axis=1)
            + 0.3 * np.minimum(filled, 0.7)
        )
        order = np.argsort(-rank, kind="stable")
        order = _suppress_duplicates(proposals.corners[keep], order[filled[order] > 0.15])
        keep, self.clear = keep[order], clear[order] * ~proposals.rim[keep[order]]
        self.corners, self.sizes, self.quality = proposals.corners[keep], sizes[keep], quality[keep]
        self.hollow = _measure_clearance(self.corners, content, -7).mean(axis=1)
        self.edge, self.ends, self.rim = edge[keep], ends[keep], proposals.rim[keep]
        cells = np.zeros((len(keep), *self.shape), np.uint8)
        for index, corners in enumerate(self.corners):
            inner = (
                corners + 0.7 / self.scale * (corners.mean(axis=0) - corners) / np.hypot(*(corners[2] - corners[0])) * 2
            )
            cv2.fillConvexPoly(
                cells[index], np.rint(((inner + 0.5) * self.scale - 0.5) * 16).astype(np.int32), 1, shift=4
            )
        self.cells = cells.reshape(len(keep), grid.size).view(bool)
        masks = self.cells.astype(np.float32)
        self.area = self.sizes.prod(axis=1) * self.scale**2
        self.filled = masks @ self.content / np.maximum(masks.sum(axis=1), 1)
        shared = masks @ masks.T
        self.inside = shared / np.maximum(shared.diagonal(), 1)[:, None]
        """[a, b] is the share of a that lies in b."""


def _measure_sizes(corners: np.ndarray) -> np.ndarray:
    sides = np.linalg.norm(np.roll(corners, -1, axis=1) - corners, axis=2)
    return (sides[:, :2] + sides[:, 2:]) / 2


def _measure_fill(corners: np.ndarray, content: np.ndarray) -> np.ndarray:
    """Roughly, the share of each rectangle that is content."""
    across, down = (np.mgrid[:5, :5].reshape(2, -1, 1) + 0.5) / 5
    origin, right, below = (corners[:, index, None] for index in (0, 1, 3))
    return _sample_mask(content, origin + across * (right - origin) + down * (below - origin)).mean(axis=1)


def _measure_clearance(corners: np.ndarray, content: np.ndarray, distance: int = 7) -> np.ndarray:
    """(N, 4): the share of each side that has backdrop `distance` pixels outside it."""
    directions = (np.roll(corners, -1, axis=1) - corners)[:, :, None]
    outwards = directions[..., ::-1] * (1, -1) / np.linalg.norm(directions, axis=3, keepdims=True)
    return 1 - _sample_mask(
        content, corners[:, :, None] + directions * (np.arange(8)[:, None] + 0.5) / 8 + distance * outwards
    ).mean(axis=2)


def _sample_mask(mask: np.ndarray, points: np.ndarray) -> np.ndarray:
    x, y = (np.clip(points[..., axis].astype(int), 0, mask.shape[1 - axis] - 1) for axis in (0, 1))
    return mask[y, x]


def _suppress_duplicates(corners: np.ndarray, ranked: np.ndarray) -> np.ndarray:
    kept, flat = [], corners.reshape(-1, 8)
    while len(ranked) and len(kept) < _MAX_CANDIDATE_COUNT:
        kept.append(ranked[0])
        near = np.flatnonzero(np.abs(flat[ranked, 0] - flat[ranked[0], 0]) <= 2.5)
        ranked = np.delete(ranked, near[np.abs(flat[ranked[near]] - flat[ranked[0]]).max(axis=1) <= 2.5])
    return np.array(kept, int)


def _select_cover(candidates: _Candidates) -> list[int]:
    """Cover the most content with few, well-edged rectangles that hardly overlap."""
    area, filled, inside = candidates.area, candidates.filled, candidates.inside
    # A side that overshoots its print, to the rim or to some other line, has no edge at that end.
    quality = candidates.quality - 0.08 * (candidates.ends.min(axis=1) < 0.2)
    values = area * (filled - _BLANK_COST * (1 - filled) - 0.05 - 0.6 * (1 - quality)) - 0.003 * _GRID_SIZE**2
    # What has backdrop just inside it all round is the page itself.
    values -= 0.3 * area * (candidates.hollow > 0.7)
    overlap = np.maximum(inside, inside.T)
    penalties = np.where(overlap > 0.3, 1e9, 1.3 * inside * area[:, None])

    def complete_selection(chosen: list[int], first: int) -> tuple[float, list[int]]:
        chosen = [index for index in chosen if overlap[index, first] <= 0.3] + [first]
        gains = values - penalties[chosen].sum(axis=0)
        while (gains > 0).any():
            # Ranking by gain alone would select a whole page before the prints on it.
            chosen.append(int(np.where(gains > 0, gains / area**0.7, 0).argmax()))
            gains = gains - penalties[chosen[-1]]
        return values[chosen].sum() - np.triu(penalties[np.ix_(chosen, chosen)], 1).sum(), chosen

    best: tuple[float, list[int]] = 0.0, []
    for _ in range(4):
        before = best[0]
        for first in np.flatnonzero(values > 0).tolist():
            best = max(best, complete_selection(best[1], first))
        if best[0] <= before + 1e-6:
            break
    return best[1]


def _mask_outside(boxes: list[Box], shape: tuple[int, ...]) -> np.ndarray:
    mask = np.ones(shape[:2], np.uint8)
    for box in boxes:
        cv2.fillConvexPoly(mask, np.rint(box.expand(4, 4, 4, 4).corners).astype(np.int32), 0)
    return mask


def _measure_clutter(image: np.ndarray, boxes: list[Box]) -> float:
    """The share of the sheet outside the boxes that has detail. Around a window or a poster, the scene goes on."""
    detail = cv2.morphologyEx(cv2.blur(image[..., 0], (5, 5)), cv2.MORPH_GRADIENT, np.ones((5, 5))) > 14
    return cv2.mean(detail.view(np.uint8), _mask_outside(boxes, image.shape))[0]


def _find_uncovered_regions(image: np.ndarray, content: np.ndarray, boxes: list[Box]) -> list[Box]:
    """Content regions outside the boxes, largest first. Captions and the scanner's own bars are thin."""
    rest = (_mask_outside(boxes, content.shape) & content).astype(np.uint8)
    side = round(0.026 * max(rest.shape)) | 1
    core = (cv2.blur(255 * rest, (side, side), borderType=cv2.BORDER_CONSTANT) > 205).view(np.uint8)
    near = cv2.dilate(core, np.ones((side + 4, side + 4), np.uint8))
    contours = cv2.findContours(near, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    regions = []
    for region in contours:
        points = cv2.findNonZero(cv2.bitwise_and(cv2.drawContours(np.zeros_like(rest), [region], 0, 1, -1), rest))
        box = Box.fit_corners(cv2.boxPoints(cv2.minAreaRect(points)).astype(float)).rotate_upright()
        if box.aspect < 6 or min(box.width, box.height) > 0.12 * max(rest.shape):
            regions.append(box)
    kept = [box for box in regions if not (is_blank(image, box) or is_glare(image, content, box))]
    return sorted(kept, key=lambda box: -box.area)


def is_framed_photo(corners: np.ndarray, shape: tuple[int, ...]) -> bool:
    """One straight picture that nearly fills the scan: its border is part of the photo."""
    size = np.array(shape[::-1])
    across, down = corners[1] - corners[0]
    return abs(down) < 0.03 * abs(across) and bool(
        (np.ptp(corners, axis=0) > 0.7 * size).all() and np.ptp(corners, axis=0).prod() > 0.6 * size.prod()
    )


def _are_parts_of_one(boxes: list[Box]) -> bool:
    """Prints that are laid edge to edge make a rectangle only if they are of one size. A wall's own lines always do."""
    areas = [box.area for box in boxes]
    _, (width, height), _ = cv2.minAreaRect(np.concatenate([box.corners for box in boxes]).astype(np.float32))
    return max(areas) > 1.3 * min(areas) and sum(areas) > 0.96 * width * height


class _Hypothesis:
    """The prints on a sheet, given one content mask."""

    def __init__(self, image: np.ndarray, proposals: Rectangles, content: np.ndarray, strength: float) -> None:
        candidates = _Candidates(proposals, content)
        boxes = {index: Box.fit_corners(candidates.corners[index]) for index in _select_cover(candidates)}
        chosen = [
            index
            for index, box in boxes.items()
            if not (is_blank(image, box) or (candidates.quality[index] < 0.8 and is_glare(image, content, box)))
        ]
        self.prints = [boxes[index] for index in chosen]
        self.content, self.verdict, self.is_clean = content, Verdict.SINGLE_PHOTO, False
        if not chosen or (len(chosen) == 1 and is_framed_photo(self.prints[0].corners, content.shape)):
            return
        clear = float((candidates.clear[chosen] * candidates.edge[chosen]).mean())
        explained = candidates.content[candidates.cells[chosen].any(axis=0)].sum() / candidates.content.sum()
        if clear < 0.35 or explained < 0.45:
            return
        quality = candidates.quality[chosen]
        self.has_strong_edges = quality.min() > (0.7 if len(chosen) > 1 else 0.82) - 0.08 * strength
        uncovered_area = max((box.area for box in _find_uncovered_regions(image, content, self.prints)), default=0)
        is_confident = uncovered_area < 0.1 * strength * min(box.area for box in self.prints) and self.has_strong_edges
        self.verdict = Verdict.SPLIT if is_confident else Verdict.UNSURE
        self.is_clean = quality.mean() > (0.82 if len(chosen) < 3 else 0.72) and (len(chosen) > 1 or clear > 0.8)


def select_prints(
    image: np.ndarray, proposals: Rectangles, layers: list[np.ndarray], strength: float
) -> tuple[Verdict, list[np.ndarray]]:
    """The verdict, and the (4, 2) corners of each print in pixels. `layers` are the masks of `peel_backdrops`."""
    best = _Hypothesis(image, proposals, layers[0], strength)
    for content in layers[1:]:
        deeper = _Hypothesis(image, proposals, content, strength)
        # A rectangle that contains prints with strong edges is a page.
        on_page = deeper.is_clean and len(deeper.prints) >= len(best.prints) + (deeper.verdict is Verdict.UNSURE)
        if on_page or (deeper.verdict > best.verdict and (deeper.is_clean or len(deeper.prints) > 1)):
            best = deeper
    if best.verdict is Verdict.SINGLE_PHOTO:
        return best.verdict, []
    boxes, is_confident = [snap_to_edges(image, box) for box in best.prints], best.has_strong_edges
    for index, box in enumerate(boxes):
        others = boxes[:index] + boxes[index + 1 :]
        boxes[index] = include_margins(image, box, others)
        is_confident &= is_outlined(image, box, others) or is_outlined(image, boxes[index], others)
    typical_area = statistics.median_low(box.area for box in boxes)
    boxes = [part for box in boxes for part in split_at_seams(image, box, typical_area)]
    if len(boxes) == 1 and is_framed_photo(boxes[0].corners, image.shape[:2]):
        return Verdict.SINGLE_PHOTO, []
    if _measure_clutter(image, boxes) > _MAX_CLUTTER:
        return Verdict.SINGLE_PHOTO, []
    if not is_confident or max(box.aspect for box in boxes) > 2 + strength:
        return Verdict.UNSURE, []
    for region in _find_uncovered_regions(image, best.content, boxes):
        if region.area < 0.1 * strength * min(box.area for box in boxes):
            continue
        box = include_margins(image, snap_to_edges(image, region), boxes)
        is_separate = all(box.measure_overlap(other) < 0.1 * box.area for other in boxes)
        if not (is_separate and box.area > 0.3 * min(other.area for other in boxes) and is_outlined(image, box, boxes)):
            return Verdict.UNSURE, []
        boxes += split_at_seams(image, box, typical_area)
    return (Verdict.UNSURE, []) if _are_parts_of_one(boxes) else (Verdict.SPLIT, [box.corners for box in boxes])
