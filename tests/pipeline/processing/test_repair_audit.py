import cv2
import numpy as np
import pytest
from generated_damage import add_dust

from albumen.pipeline import Corrections, Stroke
from albumen.pipeline.readers.reading import read_image

LEFT_HALF = Stroke(points=[(0, 0), (0, 1)], radius=0.5)


@pytest.fixture
def dusty():
    return add_dust(np.random.default_rng(0).normal(110, 2, (240, 320, 1)).astype(np.uint8), 250)[0][..., 0]


def test_manifest_metadata_and_overlay_account_for_every_filled_pixel(
    dusty, save_image, run_task, read_output, render_preview, context
):
    path, corrections = save_image(dusty), {"": Corrections(heals=[Stroke(points=[(0.5, 0.5)], radius=0.05)])}
    record = run_task(path, corrections, dust=True, colorize=False, scan_type="photo")[""]
    is_changed = read_output(record) != dusty
    assert float(record.decisions["filled"]) == pytest.approx(is_changed.mean(), rel=0.01)
    lineage = read_image(context.temporary_directory / record.files["restored"].path).metadata.lineage
    assert [step.count("% of the pixels") for step in lineage.steps] == [1, 1]
    assert (
        render_preview(path, corrections, dust=True, colorize=False, scan_type="photo")
        .overlays["filled"][is_changed]
        .all()
    )


def test_clean_photo_reports_no_fill(save_image, run_task):
    record = run_task(save_image(np.full((64, 64), 128, np.uint8)), dust=True, colorize=False, scan_type="photo")[""]
    assert "filled" not in record.decisions


@pytest.mark.parametrize("turns", [0, 1])
def test_revert_stroke_keeps_the_scanned_pixels(dusty, save_image, run_task, read_output, turns):
    corrections = {"": Corrections(reverts=[LEFT_HALF], turns=turns)}
    result = read_output(run_task(save_image(dusty), corrections, dust=True, colorize=False, scan_type="photo")[""])
    is_changed = result != (cv2.rotate(dusty, cv2.ROTATE_90_CLOCKWISE) if turns else dusty)
    assert not is_changed[:, :160].any()
    assert is_changed[:, 160:].any()
