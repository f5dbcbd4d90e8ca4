import cv2
import numpy as np
import pytest

from albumen.pipeline.geometry import Stroke
from albumen.pipeline.imaging.heal import heal_strokes


def create_grainy_ramp(height, width):
    tone = np.linspace(80, 160, width)[:, None] + np.random.default_rng(0).normal(0, 5, (height, width, 1))
    return np.repeat(tone, 3, axis=2).astype(np.uint8)


def test_tear_is_filled_and_nothing_else_changes(photos, stored):
    expected = photos["cat"][:200, :300]
    torn = stored(cv2.line(expected.copy(), (30, 40), (270, 160), (255, 255, 255), 4))
    changed = heal_strokes(healed := torn.copy(), [Stroke(points=[(0.1, 0.2), (0.9, 0.8)], radius=4.5 / 300)])
    before, after = (np.square(version.astype(float) - stored(expected)).sum() for version in (torn, healed))
    assert after < 0.05 * before
    assert np.array_equal(changed == 255, (healed != torn).any(axis=2))
    assert not cv2.line(changed, (30, 40), (270, 160), 0, 12).any()


@pytest.mark.parametrize("radius", [8, 90])
def test_hole_gets_the_surrounding_tone_and_grain(radius):
    expected = create_grainy_ramp(800, 1000)
    pixels = cv2.circle(expected.copy(), (512, 512), radius - 2, (255, 0, 0), -1)
    heal_strokes(pixels, [Stroke(points=[(0.512, 0.64)], radius=radius / 1000)])
    inside = (slice(512 - radius * 2 // 3, 512 + radius * 2 // 3),) * 2
    assert np.abs(pixels[inside].mean(axis=(0, 1)) - expected[inside].mean()).max() < 3
    assert np.diff(pixels[inside].astype(float), axis=0).std() == pytest.approx(5 * 2**0.5, rel=0.35)


def test_edge_is_continued_across_a_stroke():
    expected = np.full((100, 100, 1), 200, np.uint8)
    expected[:, 50:] = 40
    pixels = expected.copy()
    pixels[47:53] = 255
    heal_strokes(pixels, [Stroke(points=[(0, 0.5), (1, 0.5)], radius=0.04)])
    assert np.abs(pixels.astype(int) - expected)[:, np.r_[:46, 54:100]].max() < 12


@pytest.mark.parametrize(("point", "radius"), [((0.5, 0.5), 0), ((0.5, 0.5), 1)])
def test_stroke_that_covers_nothing_or_everything_changes_nothing(point, radius):
    assert not heal_strokes(pixels := create_grainy_ramp(60, 80), [Stroke(points=[point], radius=radius)]).any()
    assert np.array_equal(pixels, create_grainy_ramp(60, 80))


def test_random_strokes_on_random_shapes_never_use_the_covered_pixels():
    random = np.random.default_rng(0)
    for _ in range(40):
        pixels = np.full((*np.exp(random.uniform(0, 5.5, 2)).astype(int), random.choice((1, 3))), 90, np.uint8)
        points = random.random((random.integers(1, 4), 2))
        pixels[int(points[0, 1] * len(pixels)), int(points[0, 0] * pixels.shape[1])] = 255
        changed = heal_strokes(pixels, [Stroke(points=points.tolist(), radius=random.random() ** 3 + 1e-3)])
        assert (pixels == 90).all() if changed.any() else np.count_nonzero(pixels[..., 0] != 90) == 1
