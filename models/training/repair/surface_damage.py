"""Generated dust, hairs, scratches, mold and foxing. `scale` is the size of the finest marks, in pixels."""

import numpy as np
from numpy.random import Generator

from .drawing import (
    Canvas,
    Overlay,
    generate_noise_1d,
    generate_noise_2d,
    generate_outline,
    generate_path,
    sample_direction,
    sample_log_uniform,
)


def _draw_specks(random: Generator, canvas: Canvas, scale: float) -> None:
    for _ in range(int(sample_log_uniform(random, 2, 60))):
        radius = scale * (sample_log_uniform(random, 0.35, 1.5) if random.random() < 0.88 else random.uniform(1.3, 3.5))
        center, opacity = canvas.sample_point(random), random.uniform(0.18, 1.4)
        for _ in range(1 if random.random() < 0.85 else random.integers(2, 6)):
            canvas.fill_polygon(generate_outline(random, center, radius, 0.45 * random.random()), opacity)
            center += 1.7 * radius * sample_direction(random)


def _draw_pitting(random: Generator, canvas: Canvas, scale: float) -> None:
    for _ in range(int(sample_log_uniform(random, 50, 250) / scale)):
        radius = scale * (0.4 + 1.4 * random.random() ** 4)
        outline = generate_outline(random, canvas.sample_point(random), radius, 0.3)
        canvas.fill_polygon(outline, 0.12 + 0.88 * random.random() ** 2)


def _draw_fiber(random: Generator, canvas: Canvas, path: np.ndarray, width: float, opacity: float) -> None:
    deviation = random.uniform(0, 0.4) * generate_noise_1d(random, len(path), random.uniform(3, 15))
    taper = np.sin(np.linspace(0.2, 2.94, len(path))) ** random.uniform(0, 0.7)
    canvas.draw_path(path, width * taper * np.exp(deviation), opacity)


def _draw_hairs(random: Generator, canvas: Canvas, scale: float) -> None:
    for _ in range(int(sample_log_uniform(random, 1, 10))):
        start, width = canvas.sample_point(random), scale * sample_log_uniform(random, 0.45, 1.7)
        opacity = random.uniform(0.25, 1.4)
        # Lint is a tangle of several fibers.
        for _ in range(1 if random.random() < 0.7 else random.integers(2, 5)):
            length = scale * sample_log_uniform(random, 5, 140)
            curvature = sample_log_uniform(random, 0.015, 0.25) / scale
            path = generate_path(random, start, sample_direction(random), length, curvature, 0.4 * random.random() ** 2)
            _draw_fiber(random, canvas, path, width, opacity)
            start = random.choice(path)


def _draw_transport_scratches(random: Generator, canvas: Canvas, scale: float) -> None:
    """Film is scratched along its length, often more faintly than its grain."""
    film_direction = 1j ** random.integers(2) * np.exp(0.012j * random.normal())
    for _ in range(int(sample_log_uniform(random, 1, 8))):
        direction, length = film_direction * np.exp(0.005j * random.normal()), sample_log_uniform(random, 25, 700)
        path = generate_path(random, canvas.sample_point(random) - direction * length / 2, direction, length, 0.0001)
        width = scale * sample_log_uniform(random, 0.5, 1.5)
        _draw_fiber(random, canvas, path, width, sample_log_uniform(random, 0.1, 0.9))


def _draw_handling_scratches(random: Generator, canvas: Canvas, scale: float) -> None:
    direction = sample_direction(random)
    for _ in range(int(sample_log_uniform(random, 1, 8))):
        direction *= np.exp(1j * random.normal(0, random.choice((0.05, 1.5))))
        length, roughness = sample_log_uniform(random, 12, 260), 0.4 * random.random() ** 2
        start = canvas.sample_point(random) - direction * length / 2
        path = generate_path(random, start, direction, length, sample_log_uniform(random, 0.001, 0.015), roughness)
        deviation = random.uniform(0.1, 0.8) * generate_noise_1d(random, len(path), random.uniform(2, 12))
        widths = scale * sample_log_uniform(random, 0.45, 1.6) * (1 + deviation)
        canvas.draw_path(path, widths, sample_log_uniform(random, 0.18, 1.1))


def _draw_mold(random: Generator, canvas: Canvas, scale: float) -> None:
    """Each colony is a spot from which hyphae branch."""
    for _ in range(random.integers(1, 5)):
        center, opacity = canvas.sample_point(random), random.uniform(0.25, 0.9)
        canvas.fill_polygon(generate_outline(random, center, scale * random.uniform(0.7, 3), 0.4), opacity)
        path, length = np.array([center]), scale * sample_log_uniform(random, 5, 28)
        for _ in range(random.integers(4, 16)):
            start = center if random.random() < 0.5 else random.choice(path)
            path = generate_path(random, start, sample_direction(random), length * random.uniform(0.4, 1), 0.05, 0.5)
            canvas.draw_path(path, scale * random.uniform(0.35, 0.9), opacity)


def _render_foxing(random: Generator, height: int, width: int, scale: float) -> np.ndarray:
    canvas, radius = Canvas(height, width), scale * sample_log_uniform(random, 1.2, 5)
    for _ in range(int(sample_log_uniform(random, 2, 25))):
        center, size = canvas.sample_point(random), radius * sample_log_uniform(random, 0.4, 1.4)
        opacity = random.uniform(0.25, 0.7)
        canvas.fill_polygon(generate_outline(random, center, size, 0.2), opacity)
        canvas.fill_polygon(generate_outline(random, center, size / 3, 0.3), opacity * random.uniform(1, 1.8))
    return canvas.resolve_coverage(radius * random.uniform(0.15, 0.5))


_PAINTERS = {
    _draw_specks: 0.7,
    _draw_hairs: 0.5,
    _draw_transport_scratches: 0.3,
    _draw_handling_scratches: 0.22,
    _draw_pitting: 0.06,
    _draw_mold: 0.08,
}
"""The probability of each kind. They are independent, so that one kind is not evidence for another."""


def render_surface_damage(random: Generator, height: int, width: int, scale: float = 1) -> Overlay:
    overlay = Overlay(height, width)
    for is_bright in ((True,), (False,), (True, False))[random.choice(3, p=(0.47, 0.38, 0.15))]:
        canvas = Canvas(height, width)
        for painter, probability in _PAINTERS.items():
            # A dark, straight line is usually a wire.
            is_rare = not is_bright and painter in (_draw_transport_scratches, _draw_handling_scratches)
            if random.random() < probability * (0.3 if is_rare else 1):
                painter(random, canvas, scale)
        coverage = canvas.resolve_coverage(sample_log_uniform(random, 0.25, 0.75) * scale**0.7)
        coverage *= 1 + 0.3 * random.random() * generate_noise_2d(random, coverage.shape, random.uniform(3, 30))
        if is_bright and random.random() < 0.15:
            offset = np.rint(random.normal(0, scale, 2)).astype(int)
            overlay.add_layer(np.roll(coverage, offset, (0, 1)) * random.uniform(0.2, 0.7), 0)
        overlay.add_layer(coverage, 1 - 0.22 * random.random() ** 2 if is_bright else 0.2 * random.random() ** 2)
    if random.random() < 0.12:
        overlay.stain += _render_foxing(random, height, width, scale)
    return overlay
