"""Measure the error that color clicks remove, and the error on faces.

    python tests/benchmarks/color_quality.py clicks DIRECTORY_OF_COLOR_PHOTOS
    python tests/benchmarks/color_quality.py faces DIRECTORY_OF_TIGHT_FACE_CROPS

`albumen evaluate` gives the main figures.
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from albumen.pipeline import ColourHint, Corrections, Recipe, Resources, Workers
from albumen.pipeline.evaluation import runs
from albumen.pipeline.imaging.color_adjustment import compute_chroma

CLICK_COUNTS = (1, 5, 10)


def find_worst_pixel(difference, hints):
    """Return the row and column where a region is most wrong, and the pixel is wrong in the same way."""
    height, width = difference.shape[:2]
    side = max(height, width)
    regional, local = (cv2.blur(difference, (side // divisor,) * 2) for divisor in (12, 80))
    score = np.linalg.norm(regional, axis=2) - 0.5 * np.linalg.norm(regional - local, axis=2)
    for hint in hints:
        cv2.circle(score, (int(hint.point[0] * width), int(hint.point[1] * height)), side // 25, -99, -1)
    return np.unravel_index(score.argmax(), score.shape)


def simulate_clicks(workers, photo_path, gray_path):
    """Yield the error before each click. A click gives the true color where the result is most wrong."""
    runs.write_old_copy(photo_path, gray_path, is_aged=False)
    expected, hints = runs.read_srgb(photo_path), []
    for _ in range(max(CLICK_COUNTS) + 1):
        actual = workers.preview(gray_path, Recipe(), {"": Corrections(hints=tuple(hints))}).result().after
        expected = cv2.resize(expected, actual.shape[1::-1], interpolation=cv2.INTER_AREA)
        difference = compute_chroma(expected) - compute_chroma(actual)
        yield np.linalg.norm(difference, axis=2).mean()
        y, x = find_worst_pixel(difference, hints)
        color = np.median(expected[max(y - 3, 0) : y + 4, max(x - 3, 0) : x + 4], axis=(0, 1)).round()
        point = (x + 0.5) / actual.shape[1], (y + 0.5) / actual.shape[0]
        hints.append(ColourHint(point=point, colour=tuple(map(int, color))))


def measure_clicks(paths):
    with Workers() as workers, tempfile.TemporaryDirectory() as directory:
        errors = [list(simulate_clicks(workers, path, Path(directory, f"{n}.png"))) for n, path in enumerate(paths)]
    means = np.mean(errors, axis=0)
    print(f"{len(paths)} photos:", ", ".join(f"{n} clicks remove {1 - means[n] / means[0]:.1%}" for n in CLICK_COUNTS))


def measure_faces(paths):
    """The face is the central 60% of each crop. Sitters are grouped by its median L*."""
    rows = []
    for path, image in runs.restore_old_copies(paths, Recipe(), Resources(), False, lambda event: None):
        height, width = image.pixels.shape[:2]
        face = np.s_[height // 5 : -height // 5, width // 5 : -width // 5]
        expected = cv2.cvtColor(runs.read_srgb(path)[face] / np.float32(255), cv2.COLOR_RGB2Lab)
        actual = compute_chroma(np.broadcast_to(image.pixels, (height, width, 3))[face])
        error = np.linalg.norm(actual - expected[..., 1:], axis=2).mean()
        correlation = np.corrcoef(actual[..., 0].ravel(), expected[..., 1].ravel())[0, 1]
        rows.append((np.median(expected[..., 0]), error, np.nan_to_num(correlation)))
    for name, third in zip(("darkest", "middle", "lightest"), np.array_split(np.array(sorted(rows)), 3), strict=True):
        _, error, correlation = third.mean(axis=0)
        print(f"{name} {len(third)} faces: a/b error {error:.1f}, correlation of a* {correlation:.2f}")


if __name__ == "__main__":
    {"clicks": measure_clicks, "faces": measure_faces}[sys.argv[1]](runs.list_photos(Path(sys.argv[2])))
