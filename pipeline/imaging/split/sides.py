"""Refine each print's sides. Averaging along a whole side reveals edges too faint for the segment detector."""

import itertools
from dataclasses import dataclass, replace

import cv2
import numpy as np

_CHANNEL_WEIGHTS = np.array([1, 0.6, 0.6], np.float32)
"""Color counts for less, since JPEG smears it well past an edge."""
_ANGLES = np.radians(np.linspace(-1.2, 1.2, 49))
_SHIFTS = np.linspace(-3, 3, 25)
_MIN_EDGE_STEP = 0.9
"""In 8-bit levels."""
_MAX_BORDER_SHARE = 0.17
"""As a share of the picture's shorter side."""
_MIN_PAPER_LEVEL = 170
_MAX_PRINT_ASPECT = 1.85


@dataclass(frozen=True)
class Box:
    """A rectangle in pixels, as complex numbers. Its sides are numbered top, right, bottom, left."""

    center: complex
    direction: complex
    width: float
    height: float

    @classmethod
    def fit_corners(cls, corners: np.ndarray) -> Box:
        """A scanner has no perspective, so a print is a true rectangle."""
        points = corners @ (1, 1j)
        sides = (np.roll(points, -1) - points) * (1, -1j, -1, 1j)
        direction = (sides * np.abs(sides)).sum()
        return cls(points.mean(), direction / abs(direction), np.abs(sides[::2]).mean(), np.abs(sides[1::2]).mean())

    @property
    def corners(self) -> np.ndarray:
        offsets = np.array([-1, 1, 1, -1]) * self.width + 1j * np.array([-1, -1, 1, 1]) * self.height
        points = self.center + self.direction * offsets / 2
        return np.column_stack([points.real, points.imag])

    @property
    def aspect(self) -> float:
        return max(self.width, self.height) / min(self.width, self.height)

    @property
    def area(self) -> float:
        return self.width * self.height

    def rotate_upright(self) -> Box:
        return max(map(self.rotate, range(4)), key=lambda box: box.direction.real)

    def rotate(self, side: int) -> Box:
        """The same rectangle, with the given side as its top."""
        size = (self.height, self.width) if side % 2 else (self.width, self.height)
        return Box(self.center, self.direction * 1j**side, *size)

    def expand(self, top: float, right: float, bottom: float, left: float) -> Box:
        center = self.center + self.direction * complex(right - left, bottom - top) / 2
        return Box(center, self.direction, self.width + left + right, self.height + top + bottom)

    def measure_overlap(self, other: Box) -> float:
        return cv2.intersectConvexConvex(self.corners.astype(np.float32), other.corners.astype(np.float32))[0]


def _sample_rows(plane: np.ndarray, box: Box, rows: range, span: tuple[float, float], segment_count: int) -> np.ndarray:
    """(rows, pieces, channels) means along lines parallel to the top side, counted outwards from it.

    `span` is measured along that side from its left end.
    """
    length = max(segment_count, round(span[1] - span[0]))
    origin = box.center + box.direction * complex(span[0] + 0.5 - box.width / 2, -box.height / 2 - rows.start)
    axes = np.array([box.direction, -1j * box.direction, origin])
    flags, matrix = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, np.array([np.real(axes), np.imag(axes)])
    band = cv2.warpAffine(plane, matrix, (length, len(rows)), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(band, (segment_count, len(rows)), interpolation=cv2.INTER_AREA).reshape(
        len(rows), segment_count, -1
    )


def _measure_edges(
    image: np.ndarray, box: Box, rows: range, span: tuple[float, float], segment_count: int
) -> np.ndarray:
    """(rows, pieces): the gradient divided by the local edge threshold, so above 1 on an edge."""
    means = _sample_rows(image, box, range(rows.start - 8, rows.stop + 8), span, segment_count)
    steps = np.abs(means[2:] - means[:-2]) @ _CHANNEL_WEIGHTS
    background = cv2.blur(steps, (1, 5))
    return cv2.dilate(steps, np.ones((3, 1)))[7:-7] / (
        _MIN_EDGE_STEP + 2.4 * np.minimum(background[2:-12], background[12:-2])
    )


def snap_to_edges(image: np.ndarray, box: Box, angles: np.ndarray = _ANGLES) -> Box:
    """Rotate the box and shift each side slightly, onto the strongest straight edges."""
    scores = []
    for side in map(box.rotate, range(4)):
        means = _sample_rows(image, side, range(-9, 10), (3, side.width - 3), 12)
        steps = np.sqrt(1 + np.abs(means[2:] - means[:-2]) @ _CHANNEL_WEIGHTS)
        steps = cv2.resize(steps, None, fx=1, fy=9, interpolation=cv2.INTER_CUBIC)
        along = (np.arange(12) - 5.5) / 12 * (side.width - 6)
        rows = 9 * (_SHIFTS[:, None] - angles[:, None, None] * along) + len(steps) // 2
        detected = steps[np.clip(np.rint(rows).astype(int), 0, len(steps) - 1), np.arange(12)].mean(axis=2)
        # A side with no edge, such as one at the rim of the scan, stays where it is.
        scores.append(detected - 0.06 * np.abs(_SHIFTS))
    best = int((np.max(scores, axis=2).sum(axis=0) - np.abs(angles)).argmax())
    rotated = replace(box, direction=box.direction * np.exp(1j * angles[best]))
    return rotated.expand(*(float(_SHIFTS[score[best].argmax()]) for score in scores))


def split_at_seams(image: np.ndarray, box: Box, typical_area: float) -> list[Box]:
    """The prints that were laid edge to edge to make up the box, or else just the box.

    A horizon or a door frame can look like a seam, so a box with the shape of a print, and not much more than the
    `typical_area`, is split only into equal halves.
    """
    for turn in (0, 1) if box.height > box.width else (1, 0):
        side = box.rotate(turn)
        min_depth, length = side.width / _MAX_PRINT_ASPECT, round(side.height)
        if length < 2 * min_depth:
            continue
        seams = _measure_seams(image, side, length)
        depths = np.arange(length)
        halving, aspect = np.abs(depths / length - 0.5) < 0.012, side.height / side.width
        possible = (
            (depths > min_depth) & (depths < length - min_depth) & (seams > np.interp(aspect, (1.6, 1.9), (0.8, 0.67)))
        )
        possible &= halving | (aspect > 1.6) | (box.area > 1.5 * typical_area)
        for depth in sorted(np.flatnonzero(possible), key=lambda depth: -seams[depth] - 0.1 * halving[depth])[:1]:
            halves = side.expand(0, 0, depth - side.height, 0), side.expand(-float(depth), 0, 0, 0)
            parts = [
                part
                for half in halves
                for part in split_at_seams(image, snap_to_edges(image, half.rotate(-turn % 4)), typical_area)
            ]
            if all(part.aspect < _MAX_PRINT_ASPECT for part in parts):
                return parts
    return [box]


def _measure_seams(image: np.ndarray, box: Box, length: int) -> np.ndarray:
    """For each depth below the top side, the share of the width along which two unrelated pictures meet."""
    rows, span, segment_count = range(1 - length, 1), (2, box.width - 2), int(np.clip(box.width / 9, 8, 24))
    edges = _measure_edges(image, box, rows, span, segment_count)[::-1]
    means = _sample_rows(image, box, rows, span, segment_count)[::-1]
    # A pole or a wire has the same scene on either side.
    dissimilar = (np.abs(np.roll(means, 5, axis=0) - np.roll(means, -5, axis=0)) @ _CHANNEL_WEIGHTS > 10).mean(axis=1)
    sharp = (edges > 1).mean(axis=1)
    # In a textured image every line follows some edges by chance.
    chance = np.minimum(np.convolve(sharp, np.full(41, 1 / 41))[20:-20], 0.6)
    seams = (sharp - chance) / (1 - chance) * (dissimilar > 0.6) + 0.01 * np.tanh(
        cv2.blur(edges, (1, 3)).mean(axis=1) / 9
    )
    # Prints with borders meet in the middle of a blank gutter.
    paper = (np.ptp(means[..., 0], axis=1) < 14) & (means[..., 0].min(axis=1) > _MIN_PAPER_LEVEL)
    bounds = np.flatnonzero(np.diff(np.convolve(paper, np.ones(5), "same") > 1)) + 1
    for start, stop in itertools.pairwise(bounds):
        if paper[start:stop].mean() > 0.5 and 5 < stop - start < 2 * _MAX_BORDER_SHARE * box.width:
            ends = [sharp[max(0, end - 3) : end + 3].max() for end in (start, stop)]
            seams[start - 2 : stop + 2] = 0
            seams[(start + stop) // 2] = 0.15 + min(ends)
    return seams


class _Surroundings:
    """The edges around one print. Where a neighbor or the rim of the scan lies, its own edge cannot be seen."""

    def __init__(self, image: np.ndarray, others: list[Box]) -> None:
        self._image, self._others = image, others
        hidden = np.pad(np.zeros(np.subtract(image.shape[:2], 6), np.uint8), 3, constant_values=255)
        for other in others:
            cv2.fillConvexPoly(hidden, np.rint(other.expand(4, 4, 4, 4).corners).astype(np.int32), 255)
        self._hidden = hidden

    def measure_side(self, side: Box, start: float, stop: float, threshold: float = 1) -> tuple[float, float]:
        """The shares of part of a side's line that are a visible edge, and that are hidden."""
        segment_count = int(np.clip((stop - start) / 25, 1, 8))
        hidden = _sample_rows(self._hidden, side, range(1), (start, stop), segment_count)[0, :, 0] > 100
        edge = _measure_edges(self._image, side, range(1), (start, stop), segment_count)[0] > threshold
        return float((edge & ~hidden).mean()), float(hidden.mean())

    def find_margins(self, side: Box) -> list[float]:
        """The distances to the first few lines outside a side."""
        rows, span = range(4, max(6, round(1.1 * side.height))), (2, side.width - 2)
        edges = _measure_edges(self._image, side, rows, span, 6)
        straight = np.sort(edges, axis=1)[:, 1:2] > 1
        score = cv2.blur(straight * np.log1p(edges).mean(axis=1, keepdims=True), (1, 3))
        peaks = (score > 0.3) & (score == cv2.dilate(score, np.ones((7, 1))))
        detected = [float(rows[index]) for index in np.flatnonzero(peaks) if index][:3]
        hidden = _sample_rows(self._hidden, side, rows, span, 1).ravel() > 150
        return detected + [float(rows[hidden.argmax()] + 3)] * bool(hidden.any() and not hidden[0])

    def is_paper(self, box: Box, margins: tuple[float, ...]) -> bool:
        """Whether the box, grown by the margins, is one piece of paper."""
        whole = box.expand(*margins)
        if any(
            whole.measure_overlap(other) > box.measure_overlap(other) + 4.5 * max(box.width, box.height)
            for other in self._others
        ):
            return False
        sides, border = [whole.rotate(index) for index in range(4)], sorted(margins)[1] * all(margins)
        moved = [index for index in range(4) if margins[index]]
        uneven = [index for index in moved if abs(margins[index] - border) > 3 + 0.2 * border]
        if border and sum(self._is_pale(side, border) for side in sides) < 3:
            return False
        # JPEG blocks and a scanner's streaks make short, faint edges everywhere, and most of all beside strong ones.
        shares = [
            self.measure_side(side, 2, side.width - 2, 1 + 4 / max(margin, 8))
            for side, margin in zip(sides, margins, strict=True)
        ]
        for index in uneven:
            before, after, length = sides[index - 1], sides[(index + 1) % 4], margins[index] - border
            # A side that is no true edge, such as a skyline, needs only a true one beyond it.
            is_irregular = (
                self.measure_side(box.rotate(index), 2, box.rotate(index).width - 2)[0] < 0.7 < shares[index][0]
            )
            if length < 0 or is_irregular:
                continue
            threshold = 0.9 + 25 / length + (shares[index][0] < 0.5)
            spans = (before, before.width - length + 3, before.width - 1), (after, 1, length - 3)
            flanks = [self.measure_side(*span, threshold) for span in spans]
            if min(map(sum, flanks)) < 0.6 or sum(edge for edge, _ in flanks) < 0.6 + 0.6 * (shares[index][0] < 0.5):
                return False
        # The edge of a page, unlike a print's, runs on past the corners.
        own = [index for index in moved if shares[index][0] > 0.5 and not self._extends_past_corners(sides[index])]
        if not all(index in own or shares[index][1] > 0.5 for index in uneven):
            return False
        visible = [edge > 0.5 for edge, _ in shares]
        return not border or len(own) >= 2 or all(visible[::2]) or all(visible[1::2])

    def has_border(self, side: Box) -> bool:
        """Whether a narrow, blank, pale strip lies inside the side."""
        rows = range(-round(1.2 * _MAX_BORDER_SHARE * side.height) - 4, -2)
        strip = _sample_rows(self._image, side, rows, (6, side.width - 6), 12)[::-1, :, 0]
        blank = (strip.min(axis=1) > _MIN_PAPER_LEVEL) & (np.abs(strip - np.median(strip[:2])).max(axis=1) < 10)
        return bool(blank[0] and not blank.all())

    def _is_pale(self, side: Box, depth: float) -> bool:
        strip = _sample_rows(self._image, side, range(min(-3, 3 - round(depth)), -1), (2, side.width - 2), 12)[..., 0]
        return bool(np.quantile(strip, 0.25) > _MIN_PAPER_LEVEL)

    def _extends_past_corners(self, side: Box) -> bool:
        reach = max(50, 0.2 * side.width)
        ends = self.measure_side(side, -5 - reach, -5), self.measure_side(side, side.width + 5, side.width + 5 + reach)
        return max(edge for edge, _ in ends) > 0.9


def is_outlined(image: np.ndarray, box: Box, others: list[Box]) -> bool:
    """Whether every side of the box follows an edge, as far as can be seen."""
    surroundings = _Surroundings(image, others)
    shares = [surroundings.measure_side(side, 2, side.width - 2) for side in map(box.rotate, range(4))]
    return min(map(sum, shares)) > 0.45 and sum(edge for edge, _ in shares) > 1


def is_blank(image: np.ndarray, box: Box) -> bool:
    """True of the back of a print and of a bare piece of page, even with a stamp or some glare on it."""
    rows = range(-round(0.92 * box.height), -round(0.08 * box.height))
    inside = _sample_rows(image, box, rows, (0.08 * box.width, 0.92 * box.width), 48)[..., 0]
    darkest, paper = np.quantile(inside, (0.03, 0.5))
    return bool(darkest > _MIN_PAPER_LEVEL and paper - darkest < 25)


def is_glare(image: np.ndarray, content: np.ndarray, box: Box) -> bool:
    """True where the box holds only light streaks, with the backdrop around it showing between them."""
    surroundings = box.expand(20, 20, 20, 20)
    rows, width = range(-round(surroundings.height), 0), round(surroundings.width)
    tones, content_samples = (
        _sample_rows(plane, surroundings, rows, (0, width), width)[..., 0] for plane in (image, content.view(np.uint8))
    )
    if content_samples.all():
        return False
    backdrop, inside = np.median(tones[content_samples == 0]), np.s_[21:-21, 21:-21]
    between = cv2.erode(tones, np.ones((15, 15)))[inside]
    darkest, lightest = np.quantile(tones[inside], (0.05, 0.95))
    return bool(darkest > backdrop - 20 and lightest > 120 and np.quantile(between, 0.7) < backdrop + 25)


def include_margins(image: np.ndarray, box: Box, others: list[Box]) -> Box:
    """Expand the box over a paper border and a pale sky, which both resemble backdrop."""
    surroundings = _Surroundings(image, others)
    for _ in range(3):
        detected = [surroundings.find_margins(box.rotate(side)) for side in range(4)]
        options = _list_margin_candidates(box, detected)
        bordered = [surroundings.has_border(box.rotate(side)) for side in range(4)]
        if sum(bordered) >= 3:
            options = [margins for margins in options if not all(margins)]
        margins = next((margins for margins in options if surroundings.is_paper(box, margins)), None)
        if margins is None:
            break
        # The picture's strong edges gave a better angle than these faint ones would.
        box = snap_to_edges(image, box.expand(*margins), np.zeros(1))
    return box


def _list_margin_candidates(box: Box, detected: list[list[float]]) -> list[tuple[float, ...]]:
    """Margins that are even, but for one side, which may hold a sky or an instant print's foot. Likeliest first."""
    max_border = _MAX_BORDER_SHARE * min(box.width, box.height) + 0.03 * max(box.width, box.height)
    options: set[tuple[float, ...]] = set()
    for border in {0.0, *(margin for margins in detected for margin in margins if margin < max_border)}:
        near = [[margin for margin in margins if abs(margin - border) < 1.5 + 0.1 * border] for margins in detected]
        # A border's edge may be invisible on some sides, and the box may already include it on others.
        even_margins = [tuple(margins[0] if margins else border for margins in near)]
        even_margins += itertools.product(*([0.0, *margins[:1]] for margins in near))
        options.update(even_margins)
        for even, side in itertools.product(even_margins, range(4)):
            uneven = [(*even[:side], margin, *even[side + 1 :]) for margin in detected[side]]
            options.update(margins for margins in uneven if box.expand(*margins).aspect < _MAX_PRINT_ASPECT)

    def score_margins(margins: tuple[float, ...]) -> tuple[int, float]:
        return sum(margin in lines for margin, lines in zip(margins, detected, strict=True)), sum(margins)

    return sorted(options - {(0.0,) * 4}, key=score_margins, reverse=True)
