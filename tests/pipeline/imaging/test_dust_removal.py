import cv2
import numpy as np
import pytest
from generated_damage import add_dust, generate_random_walk, measure_squared_error

from albumen.models.loading import load_cpu_network
from albumen.pipeline.geometry import Stroke
from albumen.pipeline.imaging.dust import remove_dust
from albumen.pipeline.readers.reading import read_image


def simulate_scan(photo, zoom=2):
    """Return `photo` with detail that is softer than its grain."""
    large = cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    grain = 3 * np.random.default_rng(0).standard_normal((*large.shape[:2], 1), np.float32)
    return np.clip(0.7 * large + 40 + grain, 0, 255).astype(np.uint8)


def clean_copy(pixels, strength=1, **options):
    changed = remove_dust(result := pixels.copy(), strength, load_cpu_network("dust").run_tiles, **options)
    assert np.array_equal(changed == 255, (result != pixels).any(axis=2))
    return result


def find_undamaged(coverage):
    return cv2.dilate(coverage, np.ones((7, 7))) == 0


@pytest.mark.parametrize("tone", [10, 250])
def test_specks_and_hairs_are_removed_and_little_else_changes(photos, stored, tone):
    clean = simulate_scan(photos["astronaut"][:300, :350])
    dirty, coverage = add_dust(clean, tone)
    clean, dirty = stored(clean), stored(dirty)
    result = clean_copy(dirty)
    assert measure_squared_error(result, clean) < 0.15 * measure_squared_error(dirty, clean)
    assert (result != dirty)[find_undamaged(coverage)].mean() < 5e-4


def test_dirty_scan_keeps_most_of_its_own_crumbs_and_highlights(photos):
    dirty, coverage = add_dust(simulate_scan(photos["coffee"][:300, :350]), 250)
    assert (clean_copy(dirty) != dirty)[find_undamaged(coverage)].mean() < 4e-3


def test_large_scan_is_cleaned_from_a_downsampled_copy_except_under_exclusions():
    clean = simulate_scan(np.full((700, 650, 3), 120, np.uint8), 4)[:-1, :-1]
    dirty, random = clean.copy(), np.random.default_rng(0)
    hairs = [generate_random_walk(random, start, 15, 4, 0.15) for start in random.integers(200, 2400, (25, 2))]
    cv2.polylines(dirty, hairs, False, (250,) * 3, 2, cv2.LINE_AA)
    result = clean_copy(dirty, exclusions=[Stroke(points=[hairs[0][7] / (2599, 2799)], radius=20 / 2799)])
    assert measure_squared_error(result, clean) < 0.15 * measure_squared_error(dirty, clean)
    is_excluded = cv2.circle(np.zeros(dirty.shape[:2], np.uint8), hairs[0][7].tolist(), 19, 1, -1) > 0
    assert np.array_equal(result[is_excluded], dirty[is_excluded])


def test_fill_has_the_grain_of_its_surroundings():
    clean = simulate_scan(np.full((200, 200, 3), 120, np.uint8))[..., :1]
    dirty, coverage = add_dust(clean, 250)
    assert clean_copy(dirty)[coverage == 255].std() == pytest.approx(clean.std(), rel=0.4)


# A whisker and a saucer's thin highlight are mistaken for hairs. The portrait has neither.
@pytest.mark.parametrize(("name", "max_share"), [("astronaut", 5e-4), ("cat", 2e-3), ("coffee", 2e-3)])
def test_clean_photos_hardly_change(photos, name, max_share):
    assert (clean_copy(photos[name]) != photos[name]).any(axis=2).mean() < max_share


@pytest.mark.parametrize(("paper", "ink"), [(200, 30), (60, 230)])
def test_writing_is_kept(paper, ink):
    page = np.full((160, 400), paper, np.uint8)
    for line in range(4):
        cv2.putText(
            page, "Visit to Paris, 12.vi.1935; it's fine!", (10, 35 + 32 * line), line, 0.6, ink, 1, cv2.LINE_AA
        )
    assert np.array_equal(clean_copy(page[..., None])[..., 0], page)


def test_night_sky_keeps_even_its_elongated_stars():
    random, sky = np.random.default_rng(0), np.zeros((400, 400), np.uint8)
    for center in random.integers(400, size=(500, 2)).tolist():
        axes = (2, 1) if random.random() < 0.3 else (0, 0)
        cv2.ellipse(sky, center, axes, random.uniform(0, 180), 0, 360, random.uniform(80, 230), -1, cv2.LINE_AA)
    sky = np.clip(cv2.GaussianBlur(sky, (0, 0), 0.6) + random.normal(15, 3, sky.shape), 0, 255).astype(np.uint8)
    assert (clean_copy(sky[..., None]) != sky[..., None]).mean() < 5e-4


def test_greater_strength_removes_more(photos):
    dirty, _ = add_dust(photos["cat"], 200)
    counts = [np.count_nonzero(clean_copy(dirty, strength) != dirty) for strength in (0, 0.5, 1, 2)]
    assert counts[0] == 0
    assert (np.diff(counts) > 0).all()


@pytest.mark.parametrize("shape", [(1, 1, 3), (24, 24, 1), (25, 3000, 3)])
def test_blank_and_tiny_images_are_unchanged(shape):
    assert (clean_copy(np.full(shape, 128, np.uint8), 2) == 128).all()


def test_infrared_separates_dust_from_identical_marks_in_the_picture(photos, stored):
    clean, _ = add_dust(photos["coffee"], 10, seed=2)
    dirty, coverage = add_dust(clean, 10)
    clean, dirty = stored(clean), stored(dirty)
    max_value = np.iinfo(clean.dtype).max
    transmittance = (0.75 + 0.15 * clean[..., 0] / max_value) * (
        1 - 0.8 * cv2.GaussianBlur(coverage, (0, 0), 0.6) / 255
    )
    infrared = (max_value * (transmittance + np.random.default_rng(0).normal(0, 0.004, coverage.shape))).astype(
        clean.dtype
    )
    result = clean_copy(dirty, infrared=infrared)
    assert measure_squared_error(result, clean) < 0.15 * measure_squared_error(dirty, clean)
    assert np.array_equal(result[find_undamaged(coverage)], dirty[find_undamaged(coverage)])


@pytest.mark.parametrize("channel", ["silver", "blank"])
def test_useless_infrared_falls_back_to_the_detector(photos, channel):
    dirty, _ = add_dust(photos["astronaut"][:256, :256, :1], 10)
    infrared = dirty[..., 0] if channel == "silver" else np.full(dirty.shape[:2], 255, np.uint8)
    assert np.array_equal(clean_copy(dirty, infrared=infrared), clean_copy(dirty))


def test_real_scan_comes_closer_to_its_retouch(shared):
    damaged, retouched = (
        read_image(shared / f"data/damage/mountains-{kind}.jpg").pixels for kind in ("damaged", "retouched")
    )
    assert measure_squared_error(clean_copy(damaged), retouched) < 0.7 * measure_squared_error(damaged, retouched)


def test_real_speckled_plate_loses_most_of_its_specks(shared):
    plate = read_image(shared / "data/old/couple-1855.jpg").pixels
    backdrops = (np.ascontiguousarray(pixels[220:460, 700:950, 0]) for pixels in (plate, clean_copy(plate)))
    before, after = (np.count_nonzero(cv2.subtract(gray, cv2.medianBlur(gray, 9)) > 30) for gray in backdrops)
    assert after < 0.3 * before
