"""Find the person or object under a click, on a grid of cells that follows the photo's edges."""

import cv2
import numpy as np

from .resampling import get_cell_index, get_cell_positions, resize_like

CELL_COUNT = 20_000
FEATURE_DEPTH = 24
MAX_FACE_COUNT = 40
VOTER_COUNT = 200
TEMPERATURE = 25
"""The geodesic distance over which the prior of a face owning a cell falls by a factor of e."""
_UNREACHABLE = 1e4

type Face = tuple[int, int, float]
"""Column, row and radius, in cells."""


class ObjectSelector:
    """Built once for a photo, from the encoder's patch features and its face probabilities."""

    def __init__(self, features: np.ndarray, faces: np.ndarray, gray: np.ndarray) -> None:
        scale = (CELL_COUNT / gray.size) ** 0.5
        size = max(2, round(gray.shape[1] * scale)), max(2, round(gray.shape[0] * scale))
        self._tones = cv2.resize(gray, size, interpolation=cv2.INTER_AREA) / np.float32(255)
        cells = _upsample_along_edges(_reduce_features(features), self._tones)
        cells /= np.linalg.norm(cells, axis=2, keepdims=True) + 1e-6
        self._features, self._positions = cells.reshape(-1, cells.shape[2]), get_cell_positions(self._tones)
        self._faces = _locate_faces(resize_like(faces, self._tones, cv2.INTER_CUBIC), cells)
        # The contrast between each cell and the previous one, down the rows and along the columns.
        self._contrasts = [
            np.linalg.norm(_subtract_previous(cells, axis), axis=2) ** 2 + np.abs(_subtract_previous(self._tones, axis))
            for axis in (0, 1)
        ]

    def select_inside(self, point: tuple[float, float], matte: np.ndarray, *, whole: bool) -> np.ndarray:
        """Return the cell mask of the person or object at `point`, which is in the subject of `matte`.

        Where that is all of the subject, or is not on a person's body, `whole=False` selects just the clicked part.
        """
        index, subject = get_cell_index(point, self._tones), resize_like(matte, self._tones) > 0.5
        component = _get_component(subject, index)
        faces = [face for face in self._faces if component[face[1], face[0]]]
        if len(faces) > 1:
            owners = self._assign_cells(faces, component)
            x, y, radius = faces[owner := owners.flat[index]]
            row, column = divmod(index, subject.shape[1])
            if whole or (abs(column - x) < 2.6 * radius and row > y - 2 * radius):
                return _extend_region(component & (owners == owner), subject)
        elif whole or component.sum() < 0.8 * subject.sum():
            return _extend_region(component, subject)
        return self._grow_region(index, ~subject)

    def select_similar(self, point: tuple[float, float], excluded: np.ndarray) -> np.ndarray:
        """Return the cell mask of the object at `point`. The map `excluded` is 1 on examples of other objects."""
        return self._grow_region(get_cell_index(point, self._tones), resize_like(excluded, self._tones) > 0.9)

    def _measure_distances(self, indices: np.ndarray) -> np.ndarray:
        """Return (len(indices), cell count): 0 for an identical cell, and above 1 for another object."""
        tones = self._tones.ravel()
        offsets = [self._positions[indices, axis, None] - self._positions[:, axis] for axis in (0, 1)]
        distances = (1 - self._features[indices] @ self._features.T) / 0.55 + np.abs(tones[indices, None] - tones) / 0.4
        return distances + cv2.magnitude(*offsets) / 1.2

    def _grow_region(self, index: int, excluded: np.ndarray) -> np.ndarray:
        """Return the connected cells that resemble the cell `index` more than they resemble those in `excluded`."""
        rivals = np.flatnonzero(excluded)
        distances = self._measure_distances(np.append(index, rivals[:: max(1, len(rivals) // 48)]))
        is_similar = (distances[0] < 1.45) & (distances[0] < distances[1:].min(axis=0, initial=2) + 0.45)
        closed = cv2.morphologyEx(is_similar.reshape(excluded.shape).view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3)))
        return cv2.dilate(_get_component(closed > 0, index).view(np.uint8), np.ones((2, 2))) > 0

    def _assign_cells(self, faces: list[Face], subject: np.ndarray) -> np.ndarray:
        """Return the index of the face that is geodesically nearest to each cell.

        A body hangs below its face, so a step is cheapest downwards, and costs more across an edge.
        """
        rows, columns = np.indices(subject.shape)
        distances = np.stack(
            [np.where(np.hypot(columns - x, rows - y) <= radius, 0, _UNREACHABLE) for x, y, radius in faces],
            dtype=np.float32,
        )
        vertical, horizontal = (60 * contrast + np.float32(6) * ~subject for contrast in self._contrasts)
        steps = (1, 1, 0.25 + 0.25 * vertical), (2, 1, 1 + horizontal), (2, -1, 1 + horizontal), (1, -1, 2 + vertical)
        for axis, direction, costs in steps * 3:
            # Along one line, the shortest paths are a running minimum over the cumulative cost.
            offsets = direction * costs.cumsum(axis - 1)
            order = (slice(None),) * axis + (slice(None, None, direction),)
            distances = np.minimum.accumulate((distances - offsets)[order], axis)[order] + offsets
        return self._vote_by_appearance(distances - distances.min(0), subject)

    def _vote_by_appearance(self, excess: np.ndarray, subject: np.ndarray) -> np.ndarray:
        """Let similar cells agree on an owner, so that a garment is not divided. `excess` is (faces, H, W) distance."""
        cells = np.flatnonzero(subject)
        stride = max(1, len(cells) // VOTER_COUNT)
        vectors = np.hstack(
            [2.2 * self._features[cells], 7 * self._tones.reshape(-1, 1)[cells], 6 * self._positions[cells]]
        )
        logits = 2 * vectors[::stride] @ vectors.T - (vectors[::stride] ** 2).sum(1, keepdims=True)
        affinities = cv2.exp(np.maximum(logits - logits.max(0), -30))
        affinities /= affinities.sum(0)
        costs = excess.reshape(len(excess), -1)
        prior = np.exp(-np.minimum(costs[:, cells] / TEMPERATURE, 12))
        beliefs = prior**4
        for _ in range(5):
            beliefs = prior * ((beliefs / beliefs.sum(0))[:, ::stride] @ affinities + 0.02) ** 2
        scores = np.zeros_like(costs)
        scores[:, cells] = beliefs / beliefs.sum(0)
        return np.argmax([cv2.GaussianBlur(plane, (0, 0), 1.5) for plane in scores.reshape(excess.shape)], 0)


def _subtract_previous(values: np.ndarray, axis: int) -> np.ndarray:
    return np.diff(values, axis=axis, prepend=values.take([0], axis))


def _get_component(mask: np.ndarray, index: int) -> np.ndarray:
    mask = mask.astype(np.uint8)
    mask.flat[index] = 1
    labels = cv2.connectedComponents(mask)[1]
    return labels == labels.flat[index]


def _extend_region(region: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """Add the background cells that are nearer to `region` than to the rest of `subject`, to include its soft edge."""
    own, other = (cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) for mask in (region, subject & ~region))
    return (own < other) & (own < 8)


def _locate_faces(probabilities: np.ndarray, cells: np.ndarray) -> list[Face]:
    """Repeatedly take the largest circle that fits the face map, and erase a head's outline round it."""
    remaining, faces = np.pad((probabilities > 0.35).view(np.uint8), 1), []
    for _ in range(MAX_FACE_COUNT):
        depths = cv2.distanceTransform(remaining, cv2.DIST_L2, 5)[1:-1, 1:-1]
        row, column = divmod(int((depths * probabilities).argmax()), depths.shape[1])
        radius = float(depths[row, column])
        if radius < (max(0.4 * faces[0][2], 1.4) if faces else 1):
            break
        cv2.ellipse(remaining, ((column + 1, row + 1), (2.7 * radius + 3, 3.6 * radius + 3), 0), 0, -1)
        # A hand or a brooch can score as a face, but does not resemble the clearest one.
        if not faces or cells[row, column] @ cells[faces[0][1], faces[0][0]] > 0.5:
            faces.append((column, row, max(radius, 2)))
    return faces


def _reduce_features(features: np.ndarray) -> np.ndarray:
    """Project onto the principal axes, found by subspace iteration, which is much faster than a full SVD."""
    flat = features.reshape(-1, features.shape[2])
    flat = flat - flat.mean(axis=0)
    axes = flat[:: max(1, len(flat) // FEATURE_DEPTH)][:FEATURE_DEPTH].T
    for _ in range(3):
        axes = np.linalg.qr(flat.T @ (flat @ axes))[0]
    return (flat @ axes).reshape(*features.shape[:2], -1).astype(np.float32)


def _upsample_along_edges(patches: np.ndarray, tones: np.ndarray) -> np.ndarray:
    """Joint bilateral upsampling, without normalization: a cell mixes the nearby patches of similar tone."""
    row_count, column_count = patches.shape[:2]
    patch_tones = cv2.resize(tones, (column_count, row_count), interpolation=cv2.INTER_AREA)
    y = (np.arange(tones.shape[0], dtype="f")[:, None] + 0.5) * row_count / tones.shape[0] - 0.5
    x = (np.arange(tones.shape[1], dtype="f") + 0.5) * column_count / tones.shape[1] - 0.5
    total = np.zeros((*tones.shape, patches.shape[2]), np.float32)
    for row_offset, column_offset in np.ndindex(3, 3):
        row = (y.round() + row_offset - 1).clip(0, row_count - 1)
        column = (x.round() + column_offset - 1).clip(0, column_count - 1)
        patch = row.astype(int), column.astype(int)
        proximity = np.exp(-((row - y) ** 2 + (column - x) ** 2) / 0.8)
        total += patches[patch] * (proximity / (1 + ((patch_tones[patch] - tones) / 0.08) ** 2) ** 2)[..., None]
    return total
