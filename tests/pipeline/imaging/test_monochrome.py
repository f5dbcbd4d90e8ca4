import csv

import cv2
import numpy as np
import pytest
from PIL import Image

from albumen import assets
from albumen.models.training import aging
from albumen.pipeline import Collection, restore
from albumen.pipeline.imaging import profiles
from albumen.pipeline.imaging.monochrome import analyze_toning
from albumen.pipeline.readers.reading import read_image

GRAY = np.array(Image.open(assets.SAMPLES / "astronaut.jpg").convert("L"))


def add_foxing(rgb):
    """Brown spots, and yellowing that deepens towards one corner."""
    rng, stain = np.random.default_rng(0), np.zeros(rgb.shape[:2], np.float32)
    for x, y in rng.integers(0, len(rgb), (40, 2)).tolist():
        cv2.circle(stain, (x, y), int(rng.integers(2, 7)), 1, -1)
    stain = cv2.GaussianBlur(stain, (0, 0), 2) + np.linspace(0, 0.6, rgb.shape[1])
    return (rgb * (1 - stain[..., None] * (0.03, 0.1, 0.22))).astype(np.uint8)


def add_green_mount(rgb):
    return cv2.copyMakeBorder(rgb, 40, 40, 40, 40, cv2.BORDER_CONSTANT, value=(60, 130, 70))


@pytest.mark.parametrize("tone", [(0, 0), (7, 19), (1, 12), (-6, -30), (14, 2)], ids=str)
@pytest.mark.parametrize("degrade", [lambda rgb: aging.compress_jpeg(rgb, 60), add_green_mount])
def test_a_toned_print_is_monochrome(tone, degrade):
    assert analyze_toning(degrade(aging.tone_gray(GRAY, *tone))).variety < 1


def test_a_foxed_print_is_monochrome():
    assert analyze_toning(add_foxing(aging.tone_gray(GRAY))).variety < 1


@pytest.mark.parametrize("cast", [(0, 0), (18, 4), (3, 20), (-8, -15)], ids=str)
def test_faint_color_under_a_cast_is_color(cast):
    lab = cv2.cvtColor(np.dstack([GRAY] * 3) / np.float32(255), cv2.COLOR_RGB2Lab)
    lab[..., 1:] = cast
    lab[80:250, 60:200, 1:] += (-9, -7)
    lab[300:420, 250:440, 1:] += (10, 3)
    assert analyze_toning((cv2.cvtColor(lab, cv2.COLOR_Lab2RGB) * 255).astype(np.uint8)).variety > 1


@pytest.mark.parametrize("color", [(0, 60, 255), (255, 190, 20), (250, 90, 10)], ids=["sea", "wall", "sunset"])
def test_scene_of_one_deep_color_is_color(color):
    assert analyze_toning((color * (0.5 + GRAY[..., None] / 510)).astype(np.uint8)).variety > 1


def test_a_deep_cyanotype_is_monochrome():
    inks = (10, 30, 80), (25, 80, 160), (235, 240, 245)
    planes = [np.interp(GRAY, (0, 100, 255), channel) for channel in zip(*inks, strict=True)]
    assert analyze_toning(np.dstack(planes).astype(np.uint8)).variety < 1


def test_real_old_photos_are_classified_and_keep_their_lightness(shared, tmp_path):
    def read_lab(path):
        image = read_image(path)
        return cv2.cvtColor(profiles.convert_to_srgb8(image.pixels, image.profile) / np.float32(255), cv2.COLOR_RGB2Lab)

    with (shared / "data/old/expected.csv").open() as file:
        expected = {row["file"]: row["kind"] == "monochrome" for row in csv.DictReader(file)}
    assert restore(shared / "data/old", tmp_path).succeeded
    photos = list(Collection(tmp_path).photos())
    assert {photo.source: bool(photo.colorizer) for photo in photos} == expected
    for photo in photos:
        assert np.abs(read_lab(photo.source_path) - read_lab(photo.output_path))[..., 0].mean() < 1, photo.source
