import csv

import cv2
import numpy as np
import pytest
from synthetic_sheets import generate_sheet, measure_outline_errors

from albumen.pipeline.imaging.split.detection import Layout, find_prints
from albumen.pipeline.imaging.warping import extract_quadrilateral
from albumen.pipeline.readers.reading import read_image

SHAPE = (800, 640, 3)


def render_sheet(*prints, lid=243):
    """A sheet and the true outlines, from (picture, centre, degrees). Each print casts a faint shadow."""
    sheet, outlines = np.full(SHAPE, lid, np.float32), []
    for image, center, degrees in prints:
        height, width = image.shape[:2]
        matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
        matrix[:, 2] += np.subtract(center, (width / 2, height / 2))
        cover = cv2.warpAffine(np.ones((height, width), np.float32), matrix, SHAPE[1::-1])
        sheet *= 1 - 0.12 * cv2.GaussianBlur(cover, (0, 0), 1.3)[..., None]
        sheet += cover[..., None] * (
            cv2.warpAffine(image, matrix, SHAPE[1::-1], borderMode=cv2.BORDER_REPLICATE) - sheet
        )
        frame = np.array([(0, 0), (width, 0), (width, height), (0, height)]) - 0.5
        outlines.append((frame @ matrix[:, :2].T + matrix[:, 2] + 0.5) / SHAPE[1::-1])
    return np.clip(sheet + np.random.default_rng(0).normal(0, 1, (*SHAPE[:2], 1)), 0, 255).astype(np.uint8), outlines


def assert_found(sheet, outlines):
    layout = find_prints(sheet, 1)
    assert len(layout.outlines) == len(outlines)
    for actual, expected in zip(layout.outlines, outlines, strict=True):
        corner, angle = measure_outline_errors(np.array(actual), expected, sheet.shape)
        assert corner < 0.01
        assert angle < 0.3


@pytest.fixture(scope="module")
def prints(photos):
    return [cv2.resize(photo, (270, 190), interpolation=cv2.INTER_AREA) for photo in photos.values()]


def test_prints_are_found_in_reading_order_at_any_depth(prints, stored):
    sheet, outlines = render_sheet((prints[0], (160, 170), 4), (prints[1], (470, 150), -2), (prints[2], (300, 560), 38))
    assert_found(stored(sheet), outlines)


def test_prints_are_found_on_a_black_lid(prints):
    assert_found(*render_sheet((prints[1], (200, 170), 9), (prints[2], (400, 560), 90), lid=12))


def test_a_white_border_on_a_white_lid_is_kept(prints):
    bordered = np.pad(prints[1], ((16, 16), (16, 16), (0, 0)), constant_values=246)
    assert_found(*render_sheet((bordered, (250, 200), -6), (bordered, (380, 580), 3)))


def test_a_sky_as_pale_as_the_lid_is_kept(prints):
    image = prints[2].copy()
    image[np.arange(190)[:, None] < 60 + 8 * np.sin(np.arange(270) / 15)] = 246
    assert_found(*render_sheet((image, (250, 200), 5), (prints[1], (380, 580), 0)))


@pytest.mark.parametrize("shift", [0, 70])
def test_touching_prints_are_separated(prints, shift):
    assert_found(*render_sheet((prints[1], (250, 300), 0), (prints[0], (250 + shift, 490), 0)))


def test_a_horizon_is_no_seam(prints):
    seascape = np.vstack([cv2.resize(prints[1], (220, 130)) // 4 + 150, cv2.resize(prints[2], (220, 190)) // 3])
    assert_found(*render_sheet((seascape, (300, 400), 7)))


def test_a_print_lying_face_down_is_not_counted(prints):
    back = cv2.putText(np.full_like(prints[0], (244, 238, 215)), "1964", (90, 100), 0, 0.6, (90, 90, 200))
    sheet, outlines = render_sheet((prints[1], (250, 200), 2), (back, (350, 560), -3))
    assert_found(sheet, outlines[:1])


def test_sheet_with_an_uncovered_region_is_flagged_and_not_split(prints):
    sheet, _ = render_sheet((prints[0], (160, 150), 2), (prints[1], (470, 150), -2))
    oval = cv2.ellipse(np.zeros(SHAPE[:2], np.uint8), (320, 560), (130, 90), 20, 0, 360, 1, -1) > 0
    sheet[oval] = cv2.resize(prints[2], SHAPE[1::-1])[oval] // 2
    assert find_prints(sheet, 1) == Layout((), is_uncertain=True)


def test_single_photos_blank_sheets_and_slivers_are_not_split(photos):
    framed = np.pad(photos["cat"], ((20, 20), (20, 20), (0, 0)), constant_values=250)
    for pixels in (
        *photos.values(),
        framed,
        render_sheet()[0],
        np.zeros((1, 1, 3), np.uint8),
        np.zeros((70, 9000, 1), np.uint8),
    ):
        assert find_prints(pixels, 1).outlines == ()


def test_strength_zero_never_splits(prints):
    assert find_prints(render_sheet((prints[0], (300, 300), 5))[0], 0) == Layout((), is_uncertain=False)


def test_generated_sheets_give_the_expected_count(photos):
    sheets = [generate_sheet(list(photos.values()), np.random.default_rng(seed)) for seed in range(8)]
    assert sum(len(find_prints(sheet, 1).outlines) == len(prints) for sheet, prints in sheets) >= 7


def test_real_sheets_give_the_expected_count(shared):
    with (shared / "data/sheets/expected.csv").open() as file:
        counts = {row["file"]: int(row["prints"]) for row in csv.DictReader(file)}
    layouts = {name: find_prints(read_image(shared / "data/sheets" / name).pixels, 1) for name in counts}
    wrong = [layout for name, layout in layouts.items() if len(layout.outlines) != counts[name]]
    assert not wrong


@pytest.mark.parametrize("name", ["cliff-house", "fsa-dark-doorway", "fsa-woman-on-boat", "musician-1867"])
def test_old_photos_with_frames_and_blank_areas_are_not_split(shared, name):
    assert find_prints(read_image(shared / f"data/old/{name}.jpg").pixels, 1).outlines == ()


def test_a_tilted_print_comes_out_straight_at_its_own_size(prints, stored):
    sheet, (outline,) = render_sheet((prints[1], (300, 400), 23))
    cut, expected = extract_quadrilateral(stored(sheet), tuple(map(tuple, outline))), stored(prints[1])
    assert (cut.shape, cut.dtype) == (expected.shape, expected.dtype)
    assert np.abs(cut.astype(float) - expected)[2:-2, 2:-2].mean() < 0.012 * np.iinfo(cut.dtype).max


def test_a_square_outline_is_cut_without_resampling_whichever_way_it_runs(photos):
    pixels = photos["cat"][:200, :300]
    corners = (0.1, 0.2), (0.6, 0.2), (0.6, 0.7), (0.1, 0.7)
    for order in ((0, 1, 2, 3), (0, 3, 2, 1), (0, 2, 1, 3)):
        assert np.array_equal(
            extract_quadrilateral(pixels, tuple(corners[index] for index in order)), pixels[40:140, 30:180]
        )


def test_any_four_corners_give_an_image():
    rng = np.random.default_rng(0)
    for outline in [np.full((4, 2), 0.5), np.linspace((0, 0), (1, 1), 4), *rng.uniform(-1, 2, (20, 4, 2))]:
        assert extract_quadrilateral(np.full((60, 80, 1), 77, np.uint8), tuple(map(tuple, outline))).mean() == 77
