"""Hard negatives: generated picture content that resembles damage and must be kept."""

import cv2
import numpy as np
from numpy.random import Generator

from .drawing import Canvas, Overlay, generate_noise_1d, generate_path, sample_direction, sample_log_uniform

_CHARACTERS = list("ABCDEFGHIJKLMNOPRSTUWabcdefghiiijklmnoprstuy0123456789..,,:-'!   ")


def _draw_text(random: Generator, canvas: Canvas) -> None:
    size, font = sample_log_uniform(random, 0.6, 4), int(random.integers(8))
    origin, weight = canvas.sample_point(random) - 0.4 * canvas.width, int(random.integers(1, 3 + int(size)))
    for line in range(random.integers(1, 6)):
        text = "".join(random.choice(_CHARACTERS, random.integers(4, 30)))
        canvas.draw_text(text, origin + 12j * size * line, font, size, weight)


def _draw_handwriting(random: Generator, canvas: Canvas) -> None:
    size, width = sample_log_uniform(random, 3, 14), random.uniform(0.8, 2.4)
    origin = canvas.sample_point(random) - 0.5 * canvas.width
    while origin.real < canvas.width:
        letter_count = int(random.integers(4, 10))
        phase = np.linspace(0, letter_count, 20 * letter_count)
        heights, loops = (
            np.interp(phase, range(letter_count), random.choice((0.4, 0.5, 0.6, 1.4), letter_count)) for _ in range(2)
        )
        rise = heights * (1 - np.cos(2 * np.pi * phase))
        path = origin + size * (0.9 * phase + 0.4 * loops * np.sin(2 * np.pi * phase) + (0.3 - 1j) * rise)
        canvas.draw_path(path, width)
        origin = path[-1] + size


def _draw_dot_pattern(random: Generator, canvas: Canvas) -> None:
    """Lace, polka dots, rivets, beads and buttons."""
    pitch = sample_log_uniform(random, 4, 22)
    radius, is_ring = max(0.6, pitch * random.uniform(0.08, 0.4)), random.random() < 0.35
    step, origin = pitch * sample_direction(random), canvas.sample_point(random)
    for row in range(random.choice((1, 2, 5, 10))):
        for column in range(-8, 8):
            center = origin + step * (column + row % 2 / 2 + 0.9j * row + 0.008j * column**2 + random.normal(0, 0.04))
            canvas.draw_disk(center, radius)
            if is_ring and radius > 2:
                canvas.draw_disk(center, radius - 1, 0)


def _draw_wires(random: Generator, canvas: Canvas) -> None:
    """Wires sag smoothly, and hang from masts with crossbars."""
    direction, anchor = sample_direction(random), canvas.sample_point(random)
    distances, has_mast = np.linspace(-400, 400, 81), random.random() < 0.5
    if has_mast:
        canvas.draw_path(anchor + np.linspace(-15j, 400j + random.normal(0, 10), 9), random.uniform(1.5, 6))
        for depth in random.uniform(0, 70, random.integers(4)):
            canvas.draw_path(anchor + 1j * depth + np.linspace(-1, 1, 5) * random.uniform(8, 40), random.uniform(1, 3))
        distances = distances[40:]
    width, spread = sample_log_uniform(random, 0.5, 2.4), random.choice((0.02, 0.15, 0.7))
    for _ in range(random.integers(1, 7)):
        direction *= np.exp(1j * random.normal(0, spread))
        anchor += 1j * random.uniform(2, 16)
        path = anchor + direction * distances - 1j * distances**2 * random.uniform(0, 0.0007)
        canvas.draw_path(path, width, random.uniform(0.5, 1.2))


def _draw_seams(random: Generator, canvas: Canvas) -> None:
    """Parallel rows of stitches, pinstripes or mortar."""
    direction = sample_direction(random)
    path = generate_path(random, canvas.sample_point(random) - 150 * direction, direction, 300, 0.001)
    period, pitch = random.integers(4, 10), sample_log_uniform(random, 3, 25)
    is_stitch = (np.arange(len(path)) % period < 0.7 * period) | (random.random() < 0.5)
    widths = np.where(is_stitch, random.uniform(0.7, 2), -1)
    for row in range(random.choice((2, 2, 4, 9))):
        canvas.draw_path(path + 1j * direction * pitch * row, widths, random.uniform(0.5, 0.8))


def _draw_hair_strands(random: Generator, canvas: Canvas) -> None:
    """A lock of hair or a set of whiskers: many smooth strands with a common origin and flow."""
    origin, direction, bend = canvas.sample_point(random), sample_direction(random), random.normal(0, 0.012)
    spread = random.uniform(0.1, 0.5)
    for _ in range(random.integers(15, 70)):
        length = int(random.uniform(25, 110))
        angles = random.normal(0, spread) + (bend + random.normal(0, 0.004)) * np.arange(length)
        path = origin + complex(*random.normal(0, 7, 2)) + direction * np.exp(1j * angles).cumsum()
        canvas.draw_path(path, np.linspace(random.uniform(0.7, 1.8), 0.3, length), random.uniform(0.3, 0.9))


def _add_night_sky(random: Generator, overlay: Overlay) -> None:
    """Stars share one point spread function, and have power-law brightness."""
    height, width = overlay.alpha.shape
    stars, count = np.zeros((2 * height, 2 * width), np.float32), int(sample_log_uniform(random, 20, 2500))
    brightness = sample_log_uniform(random, 0.04, 0.4) * (1 + random.pareto(random.uniform(0.9, 2.5), count))
    stars[random.integers(2 * height, size=count), random.integers(2 * width, size=count)] = np.minimum(brightness, 8)
    sigma = sample_log_uniform(random, 0.7, 2.6)
    stars = cv2.GaussianBlur(stars, (0, 0), sigma) * (6.3 * sigma**2)
    if random.random() < 0.15:
        stars = 1.5 * cv2.blur(stars, (int(random.integers(3, 9)), 1))
    rows = np.arange(height, dtype=np.float32)[:, None] / height
    glow = 0.25 * random.random() ** 2 + 0.2 * random.random() ** 2 * rows
    horizon = random.uniform(0.6, 1.8) + 0.04 * generate_noise_1d(random, width, random.uniform(5, 60))
    sky = np.clip((horizon - rows) * height, 0, 1)
    overlay.add_layer(np.full((height, width), random.uniform(0.5, 0.95)), 0)
    overlay.add_layer(sky * random.uniform(0.6, 1.4), np.minimum(glow + cv2.resize(stars, (width, height)), 1))


def _add_eyes(random: Generator, overlay: Overlay) -> None:
    """A pair of eyes with catchlights, on a patch of skin."""
    skin, lids, whites, irises, catchlights = (Canvas(*overlay.alpha.shape) for _ in range(5))
    radius, center = sample_log_uniform(random, 2.2, 16), skin.sample_point(random)
    circle, opening = np.exp(2j * np.pi * np.arange(24) / 24), random.uniform(0.55, 1)
    almond = radius * (2.3 * np.real(circle) + 1j * opening * np.imag(circle))
    gaze, light = radius * random.normal(0, 0.3), 0.4 * radius * random.random() * sample_direction(random)
    catchlight_radius, skin_tone = max(0.4, radius * random.uniform(0.08, 0.28)), random.uniform(0.25, 0.85)
    for eye in (center - 5 * radius, center + 5 * radius):
        skin.draw_disk(eye, 6 * radius)
        lids.fill_polygon(eye + 1.15 * almond - 0.25j * radius)
        lids.draw_path(eye + radius * (4 * np.real(circle) + 3.3j * np.imag(circle))[14:23], radius, 0.7)
        whites.fill_polygon(eye + almond)
        irises.draw_disk(eye + gaze, radius, 0.8)
        irises.draw_disk(eye + gaze, 0.45 * radius)
        catchlights.draw_disk(eye + gaze + light, catchlight_radius)
    eyeballs = whites.resolve_coverage(0.1 * radius)
    overlay.add_layer(0.9 * skin.resolve_coverage(radius), skin_tone)
    overlay.add_layer(lids.resolve_coverage(0.25 * radius), 0.25 * skin_tone)
    overlay.add_layer(eyeballs, skin_tone * random.uniform(0.6, 1.15))
    overlay.add_layer(eyeballs * irises.resolve_coverage(0.1 * radius), random.uniform(0.02, 0.15))
    overlay.add_layer(catchlights.resolve_coverage(0.4), random.uniform(0.7, 1))


def _add_border(random: Generator, overlay: Overlay) -> None:
    """A plain, deckled, rounded or oval border or mount, of which a crop may show only some sides."""
    height, width = overlay.alpha.shape
    margin = sample_log_uniform(random, 2, 36)
    left, top, right, bottom = np.where(random.random(4) < 0.65, margin * random.uniform(0.8, 1.3, 4), -150)
    circle = np.exp(2j * np.pi * np.arange(720) / 720)
    exponent = random.choice((0.005, 0.005, 0.005, 0.15, 1))
    x, y = (np.sign(part) * np.abs(part) ** exponent for part in (np.real(circle), np.imag(circle)))
    outline = (x * (width - left - right) + 1j * y * (height - top - bottom)) / 2
    outline *= np.exp(0.012j * random.normal())
    center, tone = complex(width + left - right, height + top - bottom) / 2, random.choice((0.97, 0.85, 0.7, 0.05))
    for growth in (0, margin * random.uniform(0.3, 1.2))[: random.integers(1, 3)]:
        canvas = Canvas(height, width)
        canvas.fill_polygon(center + outline + growth * (x + 1j * y))
        overlay.add_layer(1 - canvas.resolve_coverage(random.uniform(0.3, 1.5)), tone + random.uniform(-0.04, 0.03))
        tone = random.choice((0.97, 0.5, 0.05))


def _render_marks(random: Generator, overlay: Overlay) -> None:
    painters = (_draw_text, _draw_handwriting, _draw_dot_pattern, _draw_wires, _draw_seams, _draw_hair_strands)
    painter = painters[random.choice(len(painters), p=(0.18, 0.12, 0.15, 0.3, 0.1, 0.15))]
    canvas = Canvas(*overlay.alpha.shape)
    painter(random, canvas)
    is_bright = random.random() < (0.25 if painter is _draw_wires else 0.65)
    overlay.add_layer(canvas.resolve_coverage(0.4), random.uniform(0.7, 1) if is_bright else random.uniform(0, 0.25))


def render_distractor(random: Generator, height: int, width: int) -> Overlay:
    overlay = Overlay(height, width)
    if random.random() < 0.1:
        _add_border(random, overlay)
    else:
        (_render_marks, _add_night_sky, _add_eyes)[random.choice(3, p=(0.68, 0.2, 0.12))](random, overlay)
    return overlay
