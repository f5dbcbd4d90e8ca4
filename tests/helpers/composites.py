"""Subjects with a known alpha. The strands are drawn independently of the generator that trains the edge networks."""

import cv2
import numpy as np

SUPERSAMPLING = 3


def add_strands(mask, count, length, generator, *, lean=0.0):
    """Return the alpha of the uint8 `mask` with `count` curved strands, which leave its outline at the angle `lean`."""
    large = cv2.GaussianBlur(cv2.resize(mask, None, fx=SUPERSAMPLING, fy=SUPERSAMPLING), (0, 0), SUPERSAMPLING)
    alpha = (large > 127).astype(np.uint8) * 255
    smooth = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 6)
    roots = np.argwhere(abs(smooth - 170) < 25)
    gradients = np.gradient(smooth)
    for row, column in roots[generator.integers(len(roots), size=count)]:
        angle = np.arctan2(-gradients[0][row, column], -gradients[1][row, column]) + generator.normal(lean, 0.3)
        angles = angle + generator.normal(generator.normal(0, 0.06), 0.08, 12).cumsum()
        steps = np.stack([np.cos(angles), np.sin(angles)], 1) * length * generator.uniform(0.3, 1) / 12
        points = (np.array([column, row]) + steps.cumsum(0)) * SUPERSAMPLING
        cv2.polylines(alpha, [points.round().astype(np.int32)], False, 255, int(generator.integers(1, 4)), cv2.LINE_AA)
    return cv2.resize(alpha / np.float32(255), mask.shape[::-1], interpolation=cv2.INTER_AREA)


def compose_photo(foreground, background, alpha, grain, generator):
    """Return uint8 RGB, with gray grain of deviation `grain` added after compositing."""
    clean = background + alpha[..., None] * (np.float32(foreground) - background)
    return (clean + generator.normal(0, grain, (*alpha.shape, 1))).round().clip(0, 255).astype(np.uint8)


def measure_edge_error(actual, expected, distance=12):
    """Return the mean absolute alpha error within `distance` pixels of the true edge."""
    is_inside, kernel = (
        (expected > 0.5).astype(np.uint8),
        cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * distance + 1,) * 2),
    )
    return float(abs(actual - expected)[cv2.morphologyEx(is_inside, cv2.MORPH_GRADIENT, kernel) > 0].mean())
