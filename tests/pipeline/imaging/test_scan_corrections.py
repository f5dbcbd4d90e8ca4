"""The pixel algorithms for negatives, halftones, duplicates, surrounds, film strips and tilted snaps."""

import cv2
import numpy as np
import pytest
from synthetic_film import generate_halftone, generate_mounted_print, generate_negative, generate_rescan, generate_strip
from synthetic_sheets import generate_snap

from albumen.models.training.aging import convert_to_gray
from albumen.pipeline.geometry import Transform
from albumen.pipeline.imaging.descreen import detect_screen, remove_screen
from albumen.pipeline.imaging.duplicates import compute_fingerprint, find_duplicates, measure_quality
from albumen.pipeline.imaging.image import DecodedImage
from albumen.pipeline.imaging.negative import invert_negative
from albumen.pipeline.imaging.split.detection import find_prints
from albumen.pipeline.imaging.split.perspective import estimate_illumination, flatten_illumination
from albumen.pipeline.imaging.surround import find_print_mask
from albumen.pipeline.imaging.warping import extract_quadrilateral


def measure_delta_e(first, second):
    first, second = (
        cv2.cvtColor(rgb / np.float32(np.iinfo(rgb.dtype).max), cv2.COLOR_RGB2Lab) for rgb in (first, second)
    )
    return np.linalg.norm(first - second, axis=2).mean()


@pytest.mark.parametrize("seed", range(3))
def test_color_negative_is_balanced_with_or_without_its_rebate(seed, photos):
    positives = []
    for rebate in (False, True):
        scan, picture = generate_negative(
            photos["astronaut"], np.random.default_rng(seed), is_color=True, rebate=rebate
        )
        invert_negative(image := DecodedImage(scan), is_color=True)
        positives.append(image.pixels[picture])
    assert max(measure_delta_e(positive, photos["astronaut"]) for positive in positives) < 14


def test_gray_negative_keeps_16_bits_and_beats_a_plain_inversion(photos):
    scan, _ = generate_negative(
        photos["astronaut"], np.random.default_rng(0), is_color=False, rebate=False, dtype=np.uint16
    )
    expected, plain = convert_to_gray(photos["astronaut"])[..., None] / 255, 1 - scan / 65535
    invert_negative(image := DecodedImage(scan), is_color=False)
    assert image.pixels.dtype == np.uint16 and len(np.unique(image.pixels)) > 5000
    assert np.abs(image.pixels / 65535 - expected).mean() < 0.5 * np.abs(plain - expected).mean()


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 500, 1), (60, 80, 3)])
def test_featureless_negative_is_inverted_without_error(shape):
    invert_negative(image := DecodedImage(np.full(shape, 90, np.uint8)), is_color=True)
    assert image.pixels.shape == shape and np.ptp(image.pixels) == 0


@pytest.mark.parametrize("seed", [0, 1, 2, 11])
def test_screen_is_found_and_removed(seed, photos):
    gray = cv2.resize(convert_to_gray(photos["cat"]), (900, 600), interpolation=cv2.INTER_CUBIC)
    scan = generate_halftone(gray, np.random.default_rng(seed))[..., None]
    remove_screen(scan, detect_screen(scan))
    assert np.corrcoef(scan.ravel(), gray.ravel())[0, 1] > 0.9 and detect_screen(scan) is None


def test_photos_text_and_partial_patterns_are_not_screens(photos):
    letter, curtain = np.full((600, 800, 1), 255, np.uint8), photos["astronaut"].copy()
    for y in range(30, 600, 24):
        cv2.putText(letter, "Dear Anna, the harvest is in and all are well " * 2, (10, y), 0, 0.6, 0, 2)
    curtain[:, : curtain.shape[1] // 3] //= (
        1 + np.indices(curtain[:, : curtain.shape[1] // 3].shape)[:2].sum(axis=0) // 3 % 2
    ).astype(np.uint8)
    assert [detect_screen(pixels) for pixels in (*photos.values(), (letter > 127) * np.uint8(255), curtain)] == [
        None
    ] * 5


def test_rescans_are_grouped_and_the_better_scan_ranks_higher(photos):
    originals, rng = list(map(convert_to_gray, photos.values())), np.random.default_rng(0)
    blank = np.full((300, 400), 240, np.uint8)
    scans = [
        *originals,
        blank,
        blank,
        *(generate_rescan(gray, rng) for gray in originals),
        originals[0],
        originals[1][::-1],
    ]
    assert find_duplicates(list(map(compute_fingerprint, scans))) == [[0, 5, 8], [1, 6], [2, 7]]
    for gray, rescan in zip(originals, scans[5:], strict=False):
        blurred = cv2.GaussianBlur(gray, (0, 0), 1.5)
        assert measure_quality(gray, gray) > max(measure_quality(rescan, rescan), measure_quality(blurred, blurred))
    assert find_duplicates([]) == find_duplicates(list(map(compute_fingerprint, originals[:2]))) == []


@pytest.mark.parametrize("seed", range(4))
def test_print_mask_follows_the_prints_edge_from_a_coarse_map(seed, photos):
    scan, picture = generate_mounted_print(photos["cat"], np.random.default_rng(seed))
    expected = np.zeros(scan.shape[:2], np.float32)
    expected[picture] = 1
    surround = cv2.resize(1 - expected, (18, 14), interpolation=cv2.INTER_AREA)
    assert np.abs(cv2.resize(find_print_mask(scan, surround), scan.shape[1::-1]) - expected).mean() < 0.02
    assert find_print_mask(np.dstack([convert_to_gray(scan)] * 3), surround) is None


@pytest.mark.parametrize("seed", range(4))
def test_film_strip_gives_one_outline_for_each_frame(seed, photos):
    scan, count = generate_strip(list(photos.values()), np.random.default_rng(seed), is_color=seed % 2)
    sizes = [Transform.from_outline(outline, scan.shape[1::-1]).frame_size for outline in find_prints(scan, 1).outlines]
    assert np.sort(sizes) == pytest.approx(np.tile([180, 270], (count, 1)), rel=0.06)


@pytest.mark.parametrize(("seed", "is_page"), [(0, False), (1, False), (2, True)])
def test_tilted_snap_is_rectified_and_evenly_lit(seed, is_page, photos):
    snap, prints = generate_snap(list(photos.values()), np.random.default_rng(seed), is_page=is_page)
    layout = find_prints(snap, 1)
    assert layout.is_photographed and len(layout.outlines) == len(prints)
    illumination = estimate_illumination(snap, layout.outlines)
    for corners, expected in prints:
        outline = min(layout.outlines, key=lambda outline: np.abs(outline - corners).max())
        width, height = Transform.from_outline(outline, snap.shape[1::-1], is_photographed=True).frame_size
        assert width / height == pytest.approx(expected.shape[1] / expected.shape[0], rel=0.03)
        pixels = extract_quadrilateral(snap, outline, (width, height))
        flatten_illumination(pixels, illumination, outline)
        actual, expected_means = (
            cv2.resize(image.mean(axis=2), (2, 2), interpolation=cv2.INTER_AREA) for image in (pixels, expected)
        )
        assert np.ptp(np.log(actual / expected_means)) < 0.07
