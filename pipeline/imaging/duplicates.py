"""Find scans of the same print, whatever their resolution, exposure, margin and quarter turn."""

import base64
import math
from collections.abc import Sequence

import cv2
import numpy as np

_SIDE = 24
_DESCRIPTOR_SIDE = 6
_NEIGHBOR_COUNT = 4
_MIN_COARSE_CORRELATION = 0.7
_MIN_DETAIL_CORRELATION = 0.86
"""After alignment, with the coarse layout that different photos often share removed."""
_BATCH_SIZE = 2000
_QUALITY_SIDE = 1024


def compute_fingerprint(gray: np.ndarray) -> str:
    """A 4-bit, histogram-equalized thumbnail of the picture inside any margin. Empty for a featureless image."""
    small = cv2.resize(gray, (160, 160), interpolation=cv2.INTER_AREA)
    thumbnail = cv2.resize(_trim_margins(small).astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    if thumbnail.std() < 3:
        return ""
    # Blurring the histogram keeps the noise of a flat sky from being stretched.
    ranks = np.tanh((thumbnail.reshape(-1, 1) - thumbnail.ravel()[::5]) / (0.4 * thumbnail.std())).mean(axis=1)
    levels = np.rint(15 * (ranks - ranks.min()) / np.ptp(ranks)).astype(np.uint8)
    return base64.b64encode((levels[::2] << 4 | levels[1::2]).tobytes()).decode()


def measure_quality(gray: np.ndarray, pixels: np.ndarray) -> float:
    """Ranks scans of one print by their edge sharpness at a common size, then by resolution and bit depth."""
    height, width = gray.shape
    center = gray[height // 4 : height - height // 4, width // 4 : width - width // 4]
    scale = _QUALITY_SIDE / max(height, width)
    size = max(8, round(center.shape[1] * scale)), max(8, round(center.shape[0] * scale))
    fine = cv2.GaussianBlur(cv2.resize(center, size, interpolation=cv2.INTER_LINEAR).astype(np.float32), (5, 5), 0.8)
    fine_energy, coarse_energy = (
        np.mean(
            np.square(
                np.square(plane[2::2, 1:-1:2] - plane[:-2:2, 1:-1:2])
                + np.square(plane[1:-1:2, 2::2] - plane[1:-1:2, :-2:2])
            )
        )
        for plane in (fine, cv2.blur(fine, (7, 7)))
    )
    sharpness = math.log2((fine_energy + 1) / (coarse_energy + 1)) / 4
    return round(sharpness + 0.1 * math.log2(pixels.shape[0] * pixels.shape[1]) + 0.03 * pixels.itemsize, 3)


def find_duplicates(fingerprints: Sequence[str]) -> list[list[int]]:
    """Groups of two or more indexes into `fingerprints`. Empty fingerprints match nothing."""
    indexes = [index for index, fingerprint in enumerate(fingerprints) if fingerprint]
    if len(indexes) < 2:
        return []
    packed = np.frombuffer(b"".join(base64.b64decode(fingerprints[index]) for index in indexes), np.uint8)
    thumbnails = np.column_stack([packed >> 4, packed & 15]).reshape(-1, _SIDE, _SIDE)
    batches = [slice(start, start + _BATCH_SIZE) for start in range(0, len(indexes), _BATCH_SIZE)]
    descriptors = np.concatenate([_compute_descriptors(thumbnails[batch]) for batch in batches])
    cv2.setRNGSeed(0)
    tree = cv2.flann.Index(descriptors, {"algorithm": 1, "trees": 4})
    groups: dict[int, list[int]] = {}
    for batch in batches:
        for turns in range(4):
            rotated = np.rot90(thumbnails[batch], turns, axes=(1, 2))
            neighbor_count = min(_NEIGHBOR_COUNT, len(indexes))
            neighbors, distances = tree.knnSearch(_compute_descriptors(rotated), neighbor_count, params={"checks": 64})
            queries, ranks = np.nonzero(distances < 2 - 2 * _MIN_COARSE_CORRELATION)
            matches = neighbors[queries, ranks].astype(np.intp)
            queries, matches = (values[matches != queries + batch.start] for values in (queries, matches))
            is_same = _correlate_detail(rotated[queries], thumbnails[matches]) > _MIN_DETAIL_CORRELATION
            for pair in zip(queries[is_same] + batch.start, matches[is_same], strict=True):
                smaller, larger = sorted(
                    (groups.setdefault(indexes[member], [indexes[member]]) for member in pair), key=len
                )
                if smaller is not larger:
                    larger += smaller
                    groups |= dict.fromkeys(smaller, larger)
    return sorted(sorted(group) for index, group in groups.items() if index == group[0])


def _trim_margins(gray: np.ndarray) -> np.ndarray:
    """Remove the scanner lid and the print's border: outer lines that are uniform, up to a long, straight edge."""
    for _ in range(4):
        limit = len(gray) // 4
        lines = gray[: limit + 3, gray.shape[1] // 5 : -gray.shape[1] // 5].astype(np.float32)
        low, high = np.percentile(lines, (8, 92), axis=1)
        count = int(np.argmax(np.append(high - low > 12, True)))
        if 0 < count <= limit and np.mean(np.abs(lines[min(count + 2, limit + 2)] - low[max(count - 2, 0)]) > 12) > 0.6:
            gray = gray[count + 1 :]
        gray = np.rot90(gray)
    return gray


def _create_dct_basis() -> np.ndarray:
    return cv2.dct(np.eye(_SIDE, dtype=np.float32), flags=cv2.DCT_ROWS).T


def _compute_descriptors(thumbnails: np.ndarray) -> np.ndarray:
    """Unit vectors of the lowest DCT frequencies, which a small misalignment barely changes."""
    basis = _create_dct_basis()[:_DESCRIPTOR_SIDE]
    weights = np.sqrt(np.hypot(*np.indices((_DESCRIPTOR_SIDE,) * 2, np.float32)))
    vectors = (basis @ thumbnails.astype(np.float32) @ basis.T * weights).reshape(len(thumbnails), -1)
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6)


def _correlate_detail(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The correlation of each pair's middle frequencies, after one Gauss-Newton step of affine alignment."""
    basis = _create_dct_basis()
    frequencies = np.arange(_SIDE, dtype=np.float32)
    fine, coarse = ((basis.T * np.exp(-((frequencies / cutoff) ** 2))) @ basis for cutoff in (15, 4))
    first, second = (
        fine @ images @ fine - coarse @ images @ coarse for images in (first.astype("f"), second.astype("f"))
    )
    y, x = np.mgrid[-1 : 1 : _SIDE * 1j, -1 : 1 : _SIDE * 1j].astype(np.float32)
    motions = [gradient * weight for gradient in np.gradient(first + second, axis=(1, 2)) for weight in (1, x, y)]
    planes = np.stack([first, second, *motions], axis=1)[..., 2:-2, 2:-2].reshape(len(first), 8, (_SIDE - 4) ** 2)
    gram = (planes @ planes.mT).astype(float) + 1e-6 * np.eye(8)
    difference = gram[:, 2:, :1] - gram[:, 2:, 1:2]
    explained = (difference * np.linalg.solve(gram[:, 2:, 2:], difference)).sum(axis=(1, 2))
    energy = gram[:, 0, 0] + gram[:, 1, 1]
    return (2 * gram[:, 0, 1] + explained) / energy
