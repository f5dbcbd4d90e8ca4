"""Propose every rectangle whose sides follow straight edges of a sheet."""

import itertools
import weakref
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

_MAX_SKEW = np.radians(1.3)
"""The deviation from a right angle between a print's sides."""
_MAX_ANGLE_COUNT = 14
_MAX_LINE_COUNT = 26
_MIN_EDGE_STEP = 1.3
"""In 8-bit levels."""
_BAND_OFFSETS = np.arange(-7, 8, dtype=np.float32)
_END_SHARE = 0.12
"""The share of a side that counts as its end."""


@dataclass(frozen=True)
class Rectangles:
    corners: np.ndarray
    """(N, 4, 2), clockwise from the top left."""
    edge: np.ndarray
    """(N, 4): the share of the top, right, bottom and left side that follows an edge."""
    ends: np.ndarray
    """(N, 4): the same share for the worse of each side's two ends. It is low where a side overshoots its print."""
    rim: np.ndarray
    """(N, 4): true where the side is the rim of the scan itself."""


class Edges:
    """The straight edges of a uint8 YCrCb image."""

    def __init__(self, image: np.ndarray) -> None:
        self.image = image.astype(np.float32)
        self.min_side = 0.07 * float(np.sqrt(image.shape[0] * image.shape[1]))
        self._lines: list[tuple[Line, float]] = []
        self._remaining_lines = _trace_segments(weakref.proxy(self), image)

    def find_lines(self, max_count: int | None = None) -> list[tuple[Line, float]]:
        """Distinct lines with the total length of their segments, longest segment first. Traced on demand."""
        self._lines += itertools.islice(self._remaining_lines, max_count and max(0, max_count - len(self._lines)))
        return self._lines[:max_count]

    def sample_band(self, plane: np.ndarray, point: np.ndarray, direction: np.ndarray, along: np.ndarray) -> np.ndarray:
        """(across, along, ...) samples of a narrow band centered on a line."""
        matrix = np.column_stack(
            [
                direction,
                _get_normal(direction),
                point + along[0] * direction + _BAND_OFFSETS[0] * _get_normal(direction),
            ]
        )
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            plane, matrix, (len(along), len(_BAND_OFFSETS)), flags=flags, borderMode=cv2.BORDER_REPLICATE
        )

    def measure_steps(self, point: np.ndarray, direction: np.ndarray, along: np.ndarray) -> np.ndarray:
        """(across - 2, along): the gradient magnitude across the line, smoothed along it."""
        band = cv2.blur(self.sample_band(self.image, point, direction, along), (7, 1))
        return cv2.transform(cv2.absdiff(band[2:], band[:-2]), np.array([[1, 1.2, 1.2]]))

    def fit_line(self, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A point and a direction for the edge that a segment is part of, followed as far as it runs straight."""
        length = float(np.hypot(*(end - start)))
        point, direction = (start + end) / 2, (end - start) / length
        for reach in (length, 2.5 * length):
            along = np.arange(-int(reach), int(reach) + 1)
            steps = self.measure_steps(point, direction, along)
            near = steps[4:9] ** 3 + 1e-6
            offsets = _BAND_OFFSETS[5:10] @ near / near.sum(axis=0)
            own = np.abs(along) <= length / 2
            usable = _is_edge(steps)
            line = np.array([0.0, np.median(offsets[own])])
            for tolerance in (1.0, 0.6):
                inliers = usable & (np.abs(offsets - line[0] * along - line[1]) < tolerance)
                if inliers.sum() < 0.5 * length:
                    return point, direction
                x, y = along[inliers], offsets[inliers]
                slope = (x - x.mean()) @ y / ((x - x.mean()) @ (x - x.mean()))
                line = np.array([slope, y.mean() - slope * x.mean()])
            point, direction = point + line[1] * _get_normal(direction), direction + line[0] * _get_normal(direction)
            direction /= np.hypot(*direction)
        return point, direction


def _get_normal(direction: np.ndarray) -> np.ndarray:
    return np.array([-direction[1], direction[0]])


def _is_edge(steps: np.ndarray) -> np.ndarray:
    """The gradient must exceed that of the smoother side, which rejects texture."""
    background = np.minimum(steps[:4].mean(axis=0), steps[-4:].mean(axis=0))
    return steps[5:8].max(axis=0) > _MIN_EDGE_STEP + 2.6 * cv2.blur(background[None], (9, 1))[0]


@dataclass(frozen=True)
class Line:
    point: np.ndarray
    direction: np.ndarray
    edge_counts: np.ndarray
    """The cumulative count of edge pixels along the line, centered on `point`."""
    rim: bool

    @property
    def angle(self) -> float:
        return float(np.arctan2(self.direction[1], self.direction[0]))


def _trace_line(edges: Edges, point: np.ndarray, direction: np.ndarray, rim: bool = False) -> Line:
    size = np.array(edges.image.shape[1::-1])
    point = point + direction * ((size / 2 - point) @ direction)
    reach = int(np.hypot(*size) / 2) + 2
    along = np.arange(-reach, reach + 1)
    x, y = point[:, None] + direction[:, None] * along
    on_edge = (x > -2) & (x < size[0] + 1) & (y > -2) & (y < size[1] + 1)
    if not rim:
        on_edge[on_edge] = _is_edge(edges.measure_steps(point, direction, along[on_edge]))
    return Line(point, direction, on_edge.cumsum(), rim)


def _trace_segments(edges: Edges, image: np.ndarray) -> Iterator[tuple[Line, float]]:
    luma, _, blue = cv2.split(image)
    # The low threshold finds the faint shadow of white paper on a white lid.
    detector = cv2.createLineSegmentDetector(cv2.LSD_REFINE_STD, 0.8, 0.6, 0.5)
    planes = [luma, cv2.addWeighted(blue, 2, blue, 0, -128)] if np.ptp(blue) > 8 else [luma]
    detected = [lines.reshape(-1, 2, 2) for plane in planes if (lines := detector.detect(plane)[0]) is not None]
    segments = np.concatenate([*detected, np.empty((0, 2, 2))])
    lengths = np.hypot(*(segments[:, 1] - segments[:, 0]).T)
    order = np.argsort(-lengths, kind="stable")[: min(300, np.count_nonzero(lengths > 0.3 * edges.min_side))]
    segments, lengths, remaining = segments[order], lengths[order], np.ones(len(order), bool)
    for index, (start, end) in enumerate(segments):
        if remaining[index]:
            point, direction = edges.fit_line(start, end)
            on_line = remaining & (np.abs((segments - point) @ _get_normal(direction)).max(axis=1) < 1.3)
            on_line[index] = True
            remaining &= ~on_line
            yield _trace_line(edges, point, direction), float(lengths[on_line].sum())


def _wrap_angle(angles: np.ndarray | float, period: float) -> np.ndarray:
    return (np.asarray(angles) + period / 2) % period - period / 2


def propose_rectangles(edges: Edges) -> Rectangles:
    detected = edges.find_lines()
    angles, weights = np.array([line.angle for line, _ in detected]), np.array([length for _, length in detected])
    height, width = edges.image.shape[:2]
    rims = [
        _trace_line(edges, np.array(point), np.array(direction), rim=True)
        for point in ((-0.5, -0.5), (width - 0.5, height - 0.5))
        for direction in ((1.0, 0.0), (0.0, 1.0))
    ]
    differences = np.abs(_wrap_angle(angles[:, None] - angles, np.pi / 2))
    remaining, parts = weights.copy(), [(np.empty((0, 4, 2)), np.empty((0, 4, 3)))]
    for _ in range(_MAX_ANGLE_COUNT if detected else 0):
        votes = np.maximum(1 - differences / _MAX_SKEW, 0) @ remaining
        if votes[best := votes.argmax()] < 1.5 * edges.min_side:
            break
        remaining[differences[best] < 0.6 * _MAX_SKEW] = 0
        angle = float(_wrap_angle(angles[best], np.pi / 2))
        families = []
        for heading in (angle, angle + np.pi / 2):
            members = np.flatnonzero(np.abs(_wrap_angle(angles - heading, np.pi)) < _MAX_SKEW)
            family = [detected[index][0] for index in members[np.argsort(-weights[members])][:_MAX_LINE_COUNT]]
            families.append(
                family + [rim for rim in rims if abs(_wrap_angle(rim.angle - heading, np.pi)) < 2 * _MAX_SKEW]
            )
        if min(map(len, families)) >= 2:
            right = np.array([np.cos(angle), np.sin(angle)])
            rows, columns = (
                _LineFamily(families[0], right, _get_normal(right)),
                _LineFamily(families[1], _get_normal(right), right),
            )
            parts.append(_intersect_families(rows, columns, edges.min_side))
    corners, shares = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return Rectangles(corners, shares[..., 0], shares[..., 1], shares[..., 2] > 0.5)


class _LineFamily:
    """Nearly parallel lines, all pointing towards `heading` and sorted along `order`."""

    def __init__(self, lines: list[Line], heading: np.ndarray, order: np.ndarray) -> None:
        lines = sorted(lines, key=lambda line: line.point @ order)
        signs = [1 if line.direction @ heading > 0 else -1 for line in lines]
        self.points, self.rims = np.array([line.point for line in lines]), np.array([line.rim for line in lines])
        self.directions = np.array([sign * line.direction for sign, line in zip(signs, lines, strict=True)])
        self.edge_counts = np.array([sign * line.edge_counts[::sign] for sign, line in zip(signs, lines, strict=True)])

    def measure_spans(self, along: np.ndarray, min_side: float) -> tuple[np.ndarray, np.ndarray]:
        """For each (line, from, to) among the crossings: whether it could be a side, and its (edge, ends, rim)."""
        start, stop = along[:, :, None], along[:, None]
        end = _END_SHARE * (stop - start)
        edge = self._measure_edge_share(start, stop)
        ends = np.minimum(self._measure_edge_share(start, start + end), self._measure_edge_share(stop - end, stop))
        rim = np.broadcast_to(self.rims[:, None, None], edge.shape)
        return (edge > 0.35) & (stop - start > min_side), np.stack([edge, ends, rim], axis=-1)

    def _measure_edge_share(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        count, length = self.edge_counts.shape
        first, last = (
            np.clip(np.rint(position).astype(int) + length // 2, 0, length - 1) for position in (start, stop)
        )
        lines = np.arange(count)[:, None, None]
        return (self.edge_counts[lines, last] - self.edge_counts[lines, first]) / np.maximum(stop - start, 1)


def _intersect_families(rows: _LineFamily, columns: _LineFamily, min_side: float) -> tuple[np.ndarray, np.ndarray]:
    """The corners of the plausible rectangles between two families of lines, and (N, side, evidence) shares."""
    normals = columns.directions[:, ::-1] * (-1, 1)
    along_row = ((columns.points - rows.points[:, None]) * normals).sum(axis=2) / (rows.directions @ normals.T)
    crossings = rows.points[:, None] + along_row[..., None] * rows.directions[:, None]
    row_ok, row_evidence = rows.measure_spans(along_row, min_side)
    column_ok, column_evidence = columns.measure_spans(
        ((crossings - columns.points) * columns.directions).sum(axis=2).T, min_side
    )
    column_ok = column_ok.transpose(1, 2, 0)
    top, bottom, left, right = np.nonzero(row_ok[:, None] & row_ok & column_ok[..., None] & column_ok[:, :, None])
    corners = crossings[top, left], crossings[top, right], crossings[bottom, right], crossings[bottom, left]
    sides = (
        row_evidence[top, left, right],
        column_evidence[right, top, bottom],
        row_evidence[bottom, left, right],
        column_evidence[left, top, bottom],
    )
    return np.stack(corners, axis=1), np.stack(sides, axis=1)
