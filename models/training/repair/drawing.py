"""Drawing primitives of the damage generators. Points are complex numbers, x + iy, in pixels."""

import cv2
import numpy as np
from numpy.random import Generator

SUPERSAMPLING = 3


def sample_log_uniform(random: Generator, low: float, high: float) -> float:
    return low * (high / low) ** random.random()


def sample_direction(random: Generator) -> complex:
    return np.exp(2j * np.pi * random.random())


def generate_noise_1d(random: Generator, count: int, period: float) -> np.ndarray:
    """Return `count` values of about unit variance, interpolated between knots `period` samples apart."""
    knot_count = int(count / period) + 3
    return np.interp(np.arange(count) / period + random.random(), np.arange(knot_count), random.normal(size=knot_count))


def generate_noise_2d(random: Generator, shape: tuple[int, ...], period: float) -> np.ndarray:
    """Return a float32 field of about unit variance, interpolated between knots `period` pixels apart."""
    knots = random.standard_normal((int(shape[0] / period) + 2, int(shape[1] / period) + 2), np.float32)
    return cv2.resize(knots, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def generate_path(
    random: Generator, start: complex, direction: complex, length: float, curvature: float, roughness: float = 0
) -> np.ndarray:
    """Return points one pixel apart. `curvature` bends the path smoothly; `roughness` adds fractal deviation."""
    count = max(3, int(length))
    angles = curvature * generate_noise_1d(random, count, 14).cumsum()
    if roughness:
        for period in (2, 6, 20):
            angles += roughness * random.uniform(0.3, 1) * generate_noise_1d(random, count, period)
    return start + direction * np.exp(1j * angles).cumsum()


def generate_outline(random: Generator, center: complex, radius: float, roughness: float) -> np.ndarray:
    """Return an irregular, elongated polygon."""
    count = int(random.integers(6, 14)) if radius < 2 or random.random() < 0.3 else int(min(6 * radius, 140))
    persistence = random.uniform(0.15, 0.5)
    deviation = sum(
        persistence**octave * generate_noise_1d(random, count, max(1, count / 6 / 3**octave))
        for octave in range(1 if count < 14 else 3)
    )
    points = radius * np.exp(roughness * deviation + 2j * np.pi * np.arange(count) / count)
    return center + (points.real * 2.5 ** random.random() ** 2 + 1j * points.imag) * sample_direction(random)


class Canvas:
    """A supersampled coverage map, on which marks can be thinner than a pixel."""

    def __init__(self, height: int, width: int) -> None:
        self.height, self.width = height, width
        self._pixels = np.zeros((height * SUPERSAMPLING, width * SUPERSAMPLING), np.uint8)

    def sample_point(self, random: Generator) -> complex:
        return complex(random.random() * self.width, random.random() * self.height)

    def fill_polygon(self, points: np.ndarray, opacity: float = 1) -> None:
        vertices = (points * SUPERSAMPLING).view(np.float64).reshape(-1, 2).astype(np.int32)
        cv2.fillPoly(self._pixels, [vertices], 255 * min(opacity, 1))

    def draw_path(self, path: np.ndarray, widths: np.ndarray | float, opacity: float = 1) -> None:
        """Draw a ribbon. `widths` is a scalar, (N,), or (2, N) for the two sides. Widths below zero leave gaps."""
        widths = np.broadcast_to(widths, (2, len(path)))
        indices = np.arange(len(path))
        tangents = path[np.minimum(indices + 2, len(path) - 1)] - path[np.maximum(indices - 2, 0)]
        offsets = 0.5j * tangents / (np.abs(tangents) + 1e-6) * np.maximum(widths - 1 / SUPERSAMPLING, 0)
        left, right = path + offsets[0], path - offsets[1]
        is_drawn = np.concatenate([[False], widths.sum(axis=0) > 0, [False]])
        for start, stop in np.flatnonzero(np.diff(is_drawn)).reshape(-1, 2):
            self.fill_polygon(np.concatenate([left[start:stop], right[start:stop][::-1]]), opacity)

    def draw_disk(self, center: complex, radius: float, opacity: float = 1) -> None:
        self.fill_polygon(center + radius * np.exp(2j * np.pi * np.arange(16) / 16), opacity)

    def draw_text(self, text: str, origin: complex, font: int, size: float, weight: int) -> None:
        position = int(origin.real * SUPERSAMPLING), int(origin.imag * SUPERSAMPLING)
        cv2.putText(self._pixels, text, position, font, size, 255, weight)

    def resolve_coverage(self, sigma: float = 0) -> np.ndarray:
        """Return float32 coverage from 0 to 1, blurred by `sigma` pixels."""
        coverage = cv2.resize(self._pixels, (self.width, self.height), interpolation=cv2.INTER_AREA) / np.float32(255)
        return cv2.GaussianBlur(coverage, (0, 0), sigma) if sigma else coverage


class Overlay:
    """What lies on a photo: a gray `tone` with opacity `alpha`, over a brown `stain`. All run from 0 to 1."""

    def __init__(self, height: int, width: int) -> None:
        self.alpha, self._premultiplied_tone, self.stain = np.zeros((3, height, width), np.float32)

    @property
    def tone(self) -> np.ndarray:
        return np.clip(self._premultiplied_tone / np.maximum(self.alpha, 1e-6), 0, 1)

    def add_layer(self, alpha: np.ndarray, tone: np.ndarray | float) -> None:
        alpha = np.clip(alpha, 0, 1)
        self._premultiplied_tone += alpha * (tone - self._premultiplied_tone)
        self.alpha += alpha * (1 - self.alpha)

    def encode_planes(self) -> np.ndarray:
        """Return alpha, tone and stain as (3, H, W) uint8."""
        return (255 * np.clip([self.alpha, self.tone, self.stain], 0, 1) + 0.5).astype(np.uint8)
