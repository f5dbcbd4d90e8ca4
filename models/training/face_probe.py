"""Fit the logistic regression that scores the encoder's patches as faces, for separating the people in a group."""

from pathlib import Path

import cv2
import numpy as np

from ..loading import load_cpu_network
from ..network import Proxy
from .photo_sets import Photo, load_photos

PHOTOS_PER_SET = 30
FACES_PER_PHOTO = 6
REGULARIZATION = 300
FEATURE_COUNT = 384
"""The probe reads the last of the encoder's taps."""


def _paste_faces(photo: Photo, faces: list[Photo], generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the photo with pasted faces, and a map of each pixel's label and weight."""
    scale = 560 / max(photo.rgb.shape)
    rgb = cv2.resize(photo.rgb, None, fx=scale, fy=scale)
    labels = np.dstack([np.zeros(rgb.shape[:2], np.float32), np.ones(rgb.shape[:2], np.float32)])
    if photo.mask is not None:
        # A person's hands and clothes are the hard negatives. The position of the face is only roughly known.
        _, top, _, height = cv2.boundingRect(photo.mask)
        labels[: round((top + 0.2 * height) * scale), :, 1] = 0
    for index in generator.integers(len(faces), size=FACES_PER_PHOTO):
        side = min(int(generator.uniform(24, 100)), min(rgb.shape[:2]) - 1)
        top, left = (int(generator.integers(length - side)) for length in rgb.shape[:2])
        window = slice(top, top + side), slice(left, left + side)
        rgb[window], labels[window] = cv2.resize(faces[index].rgb, (side, side), interpolation=cv2.INTER_AREA), (0, 1)
        cv2.circle(labels, (left + side // 2, top + side // 2), int(0.45 * side), (1, 1), -1)
    return rgb, labels


def train_model(data_directory: Path, work_directory: Path, seconds: float) -> None:
    """The fit converges in a few steps, so `seconds` is unused."""
    network, generator, rows = load_cpu_network("builtin"), np.random.default_rng(0), []
    faces = load_photos(data_directory, ["faces"], limit=10 * PHOTOS_PER_SET)
    for photo in load_photos(data_directory, ["ccp", "mixed"], limit=PHOTOS_PER_SET):
        rgb, labels = _paste_faces(photo, faces, generator)
        proxy = Proxy(rgb, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
        features = network.run_batch([network.prepare_input(proxy)], frozenset({"features"}))[0].features
        labels = cv2.resize(labels, features.shape[1::-1], interpolation=cv2.INTER_AREA)
        rows.append(np.dstack([features[..., -FEATURE_COUNT:], np.ones_like(labels[..., 0]), labels]).reshape(-1, FEATURE_COUNT + 3))
    table, coefficients = np.vstack(rows), np.zeros(FEATURE_COUNT + 1, np.float32)
    inputs, targets, weights = table[:, :-2], table[:, -2], table[:, -1]
    for _ in range(8):  # Newton's method
        probabilities = 1 / (1 + np.exp(-inputs @ coefficients))
        hessian = inputs.T * (weights * probabilities * (1 - probabilities)) @ inputs + REGULARIZATION * np.eye(len(coefficients))
        coefficients -= np.linalg.solve(hessian, inputs.T @ (weights * (probabilities - targets)) + REGULARIZATION * coefficients)
    work_directory.mkdir(parents=True, exist_ok=True)
    np.save(work_directory / "face-probe.npy", coefficients)


def export_model(work_directory: Path) -> None:
    """`train_model` writes the file that ships."""
