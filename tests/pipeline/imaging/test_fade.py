import cv2
import numpy as np
import pytest
from generated_damage import convert_to_lab, fade_dyes, measure_delta_e

from albumen.models.loading import load_cpu_network
from albumen.models.training.aging import convert_to_gray, tone_gray
from albumen.pipeline.imaging.fade import correct_fading
from albumen.pipeline.imaging.fade_curves import estimate_color_curves
from albumen.pipeline.readers.reading import read_image


def estimate_fading(colors):
    network = load_cpu_network("fade")
    return network.run_batch([network.prepare_input(colors)])[0]


def correct_copy(pixels, strength=1, monochrome=False):
    has_changed = correct_fading(result := pixels.copy(), strength, monochrome, estimate_fading)
    assert has_changed != np.array_equal(result, pixels)
    return result


def test_most_of_the_color_error_is_removed(photos):
    pairs = [(photo, fade_dyes(photo, seed)) for photo in photos.values() for seed in range(3)]
    before = sum(measure_delta_e(photo, faded) for photo, faded in pairs)
    assert sum(measure_delta_e(photo, correct_copy(faded)) for photo, faded in pairs) < 0.5 * before


def test_unfaded_photo_is_unchanged(photos, stored):
    assert np.array_equal(correct_copy(stored(photos["astronaut"])), stored(photos["astronaut"]))


def test_range_is_restored_without_clipping(photos, stored):
    pixels = correct_copy(stored(photos["astronaut"] // 2 + 80))
    max_value = np.iinfo(pixels.dtype).max
    assert np.ptp(np.quantile(pixels, (0.01, 0.99))) > 0.75 * max_value
    assert np.isin(pixels, (0, max_value)).mean() < 1e-4


@pytest.mark.parametrize("tone", [5, 250])
def test_border_does_not_affect_the_estimate(photos, tone):
    faded = fade_dyes(photos["astronaut"])
    bordered = correct_copy(np.pad(faded, ((40, 70), (40, 40), (0, 0)), constant_values=tone))
    assert measure_delta_e(bordered[40:-70, 40:-40], correct_copy(faded)) < 2


def test_stretching_leaves_no_bands():
    ramp = np.tile(np.linspace(100, 170, 600).astype(np.uint8), (300, 1))[..., None]
    levels = np.unique(correct_copy(ramp, monochrome=True)[:, 40:-40])
    assert np.ptp(levels) > 180
    assert np.diff(levels).max() == 1


def test_toned_print_keeps_its_tint(photos):
    faded = tone_gray(convert_to_gray(photos["astronaut"]) // 2 + 90)
    before, after = convert_to_lab(faded), convert_to_lab(correct_copy(faded, monochrome=True))
    assert after[..., 0].std() > 1.5 * before[..., 0].std()
    hues = [np.degrees(np.arctan2(*lab[..., :0:-1].mean(axis=(0, 1)))) for lab in (before, after)]
    assert hues[1] == pytest.approx(hues[0], abs=5)


@pytest.mark.parametrize("depth_scale", [np.uint8(1), np.uint16(257)])
@pytest.mark.parametrize("damage", ["stain", "mirroring"])
def test_local_discoloration_of_a_toned_print_is_removed(photos, damage, depth_scale):
    clean = tone_gray(convert_to_gray(photos["astronaut"]))
    spot = cv2.circle(np.zeros(clean.shape[:2], np.float32), (130, 330) if damage == "stain" else (440, 380), 90, 1, -1)
    spot, darkness = cv2.GaussianBlur(spot, (0, 0), 15)[..., None], (1 - clean.mean(axis=2, keepdims=True) / 255) ** 3
    change = -clean.astype(float) * (0.04, 0.12, 0.35) if damage == "stain" else darkness * (50, 62, 78)
    clean, damaged = clean * depth_scale, np.rint(clean + spot * change).astype(np.uint8) * depth_scale
    assert np.array_equal(correct_copy(clean, monochrome=True), clean)
    assert measure_delta_e(correct_copy(damaged, monochrome=True), clean) < 0.6 * measure_delta_e(damaged, clean)


@pytest.mark.parametrize("monochrome", [False, True])
def test_dark_slide_is_never_darkened(photos, monochrome):
    for photo in photos.values():
        dark = ((photo / 255) ** 3 * 150 + (45, 30, 42)).astype(np.uint8)
        assert convert_to_gray(correct_copy(dark, monochrome=monochrome)).mean() >= convert_to_gray(dark).mean() - 1


def test_strength_scales_the_change(photos):
    faded = fade_dyes(photos["astronaut"])
    changes = [measure_delta_e(faded, correct_copy(faded, strength)) for strength in (0, 0.5, 1, 2)]
    assert changes[0] == 0
    assert (np.diff(changes) > 1).all()


def test_curves_are_monotonic_and_in_range():
    random, curve_count = np.random.default_rng(0), 0
    for _ in range(100):
        low, high = np.sort(random.random((2, 3)), axis=0)
        colors = low + (high - low) * random.random((500, 1)) ** random.uniform(0.3, 3, 3)
        if (curves := estimate_color_curves(colors, random.uniform(0, 2), estimate_fading)) is not None:
            curve_count += 1
            assert (np.diff(curves) > -1e-9).all()
            assert -1e-9 < curves.min() <= curves.max() < 1 + 1e-9
    assert curve_count > 30


@pytest.mark.parametrize("monochrome", [False, True])
@pytest.mark.parametrize("shape", [(1, 1, 3), (16, 16, 3), (16, 5000, 1), (300, 300, 3)])
def test_blank_paper_is_not_stretched(shape, monochrome):
    paper = np.random.default_rng(0).integers(200, 206, shape, np.uint8)
    assert np.array_equal(correct_copy(paper, 2, monochrome), paper)


@pytest.mark.parametrize("name", ["dockside", "harbour-crane", "island"])
def test_real_slides_lose_their_magenta(shared, name):
    faded = read_image(shared / f"data/old/documerica-{name}.jpg").pixels
    assert np.median(convert_to_lab(correct_copy(faded))[..., 1]) < 0.6 * np.median(convert_to_lab(faded)[..., 1])
