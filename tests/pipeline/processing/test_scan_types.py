"""The decisions about a scan, through the real classifier, and their overrides."""

import cv2
import numpy as np
import pytest
from synthetic_film import generate_halftone, generate_mounted_print, generate_negative

from albumen.models.training.aging import convert_to_gray
from albumen.pipeline import Corrections
from albumen.pipeline.readers.reading import read_image


@pytest.fixture(scope="module")
def gray(photos):
    return convert_to_gray(photos["astronaut"])


def measure_correlation(rgb, gray):
    return np.corrcoef(convert_to_gray(rgb).ravel(), gray.ravel())[0, 1]


def render_back():
    back = np.full((400, 600, 3), (238, 230, 208), np.uint8)
    for index, line in enumerate(("Anna and Karl", "at the lake,", "summer 1935")):
        cv2.putText(back, line, (70, 120 + 70 * index), cv2.FONT_HERSHEY_SCRIPT_SIMPLEX, 1.6, (50, 60, 150), 2)
    return back


@pytest.mark.parametrize(("is_color", "kind"), [(False, "negative"), (True, "colour-negative")])
def test_negative_is_inverted_unless_overridden(is_color, kind, photos, gray, save_image, run_task, read_output):
    scan, _ = generate_negative(photos["astronaut"], np.random.default_rng(0), is_color=is_color, rebate=False)
    record = run_task(path := save_image(scan.squeeze()))[""]
    assert (record.decisions["kind"], record.monochrome) == (kind, not is_color)
    assert measure_correlation(read_output(record), gray) > 0.95
    assert measure_correlation(read_output(run_task(path, {"": Corrections(scan_type="photo")})[""]), gray) < -0.8


def test_back_of_a_print_is_left_unchanged(save_image, run_task, read_output):
    record = run_task(save_image(back := render_back()), fade=True, dust=True, cutout=True, upright=True)[""]
    assert (record.kind, record.decisions["kind"], list(record.files)) == ("document", "back", ["restored"])
    assert np.array_equal(read_output(record), back)


def test_recipe_can_declare_every_scan_a_document(gray, save_image, run_task, read_output):
    assert np.array_equal(read_output(run_task(save_image(gray), scan_type="document", fade=True)[""]), gray)


@pytest.mark.parametrize("turns", range(4))
def test_upright_turns_a_scan_and_the_user_can_turn_it_back(
    turns, gray, save_image, run_task, read_output, render_preview
):
    path = save_image(scan := np.ascontiguousarray(np.rot90(gray, turns)))
    record = run_task(path, upright=True, colorize=False)[""]
    assert np.array_equal(read_output(record), gray) and record.geometry.automatic_turns == turns
    if turns == 1:
        assert np.array_equal(render_preview(path, {}, upright=True, colorize=False).before[..., 0], gray)
        undone = {"": Corrections().rotate(record.geometry, -1)}
        assert np.array_equal(read_output(run_task(path, undone, upright=True, colorize=False)[""]), scan)


@pytest.mark.parametrize("seed", [0, 1])
def test_print_is_colorized_and_its_surround_is_not(seed, photos, save_image, run_task, read_output):
    scan, (rows, columns) = generate_mounted_print(photos["astronaut"], np.random.default_rng(seed))
    change = cv2.absdiff(read_output(run_task(save_image(scan))[""]), scan).max(axis=2)
    assert change[rows, columns].mean() > 4
    change[rows.start - 6 : rows.stop + 6, columns.start - 6 : columns.stop + 6] = 0
    assert (change > 2).mean() < 0.01


def test_halftone_is_smoothed_and_takes_color(gray, save_image, run_task, read_output):
    path = save_image(generate_halftone(cv2.resize(gray, None, fx=2, fy=2), np.random.default_rng(1)))
    record = run_task(path)[""]
    assert record.decisions["screen"] == "halftone" and np.ptp(read_output(record), axis=2).mean() > 10
    assert "screen" not in run_task(path, descreen=False, colorize=False)[""].decisions


def test_obvious_color_photo_needs_no_encoder_pass(photos, save_image, run_task, context):
    record = run_task(save_image(photos["astronaut"]))[""]
    assert (record.decisions, context.model_calls) == ({"kind": "photo", "colour": "colour"}, [])
    assert np.array_equal(
        read_image(context.temporary_directory / record.files["restored"].path).pixels, photos["astronaut"]
    )
