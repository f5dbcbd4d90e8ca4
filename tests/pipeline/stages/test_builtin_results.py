"""The built-in model's results on the sample photos. Points are shares of the width and the height."""

import cv2
import numpy as np
import pytest
from PIL import Image

from albumen import assets
from albumen.pipeline import Collection, ColourHint, Corrections, MatteMark, Recipe, Workers, restore
from albumen.pipeline.imaging.color_adjustment import compute_chroma

ASTRONAUT = assets.SAMPLES / "astronaut.jpg"
GRAY = np.array(Image.open(ASTRONAUT).convert("L"))
CHEEK, SLEEVE, WALL = (0.41, 0.25), (0.16, 0.68), (0.62, 0.12)


def sample_point(pixels, point):
    x, y = round(point[0] * pixels.shape[1]), round(point[1] * pixels.shape[0])
    return pixels[y - 3 : y + 4, x - 3 : x + 4].mean(axis=(0, 1))


def is_skin(chroma):
    return 9 < np.hypot(*chroma) < 42 and 30 < np.degrees(np.arctan2(chroma[1], chroma[0])) < 72


@pytest.fixture(scope="module")
def restored(tmp_path_factory):
    source, output = tmp_path_factory.mktemp("scans"), tmp_path_factory.mktemp("restored")
    grain = np.random.default_rng(0).normal(0, 4, (400, 500))
    for name, pixels in {
        "plain": GRAY,
        "dark": (GRAY / 255) ** 1.9 * 215,
        "faded": GRAY * 0.4 + 130,
        "panorama": np.hstack([GRAY, GRAY[:, ::-1]] * 2),
        "tall": GRAY[:, 140:310],
        "rebate": np.pad(GRAY, 40, constant_values=12),
        "margin": np.pad(GRAY, 40, constant_values=238),
        "dark grain": 18 + grain,
        "blank": 200 + grain / 4,
    }.items():
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(source / f"{name}.png")
    # The blank images would otherwise be left alone, as the backs of prints.
    assert restore(source, output, cutout=True, scan_type="photo").succeeded
    return {photo.source.removesuffix(".png"): photo for photo in Collection(output).photos()}


def read_chroma(photo):
    return compute_chroma(np.array(Image.open(photo.output_path)))


@pytest.mark.parametrize("name", ["plain", "dark", "faded"])
def test_a_face_gets_a_skin_tone(restored, name):
    assert is_skin(sample_point(read_chroma(restored[name]), CHEEK))


def test_faces_get_skin_tones_at_extreme_aspect_ratios(restored):
    assert is_skin(sample_point(read_chroma(restored["tall"]), ((CHEEK[0] * 512 - 140) / 170, CHEEK[1])))
    for copy in np.hsplit(read_chroma(restored["panorama"]), 4)[::2]:
        assert is_skin(sample_point(copy, CHEEK))


@pytest.mark.parametrize("name", ["rebate", "margin"])
def test_borders_stay_neutral(restored, name):
    magnitude = np.linalg.norm(read_chroma(restored[name]), axis=2)
    magnitude[32:-32, 32:-32] = np.nan
    assert np.nanpercentile(magnitude, 95) < 3


def test_dark_grain_gets_no_blotches(restored):
    assert np.percentile(np.linalg.norm(read_chroma(restored["dark grain"]), axis=2), 99) < 5


def test_the_matte_includes_the_person_and_excludes_the_wall(restored):
    alpha = np.array(Image.open(restored["plain"].cutout_path))[..., 3]
    assert min(sample_point(alpha, CHEEK), sample_point(alpha, SLEEVE)) > 250 and sample_point(alpha, WALL) < 5


def test_only_a_blank_image_is_flagged_as_empty(restored):
    assert {"little-colour", "no-subject"} <= set(restored["blank"].flags)
    assert not {"little-colour", "no-subject"} & set(restored["plain"].flags)


@pytest.fixture(scope="module")
def preview():
    with Workers() as workers:
        yield lambda **changes: workers.preview(ASTRONAUT, Recipe(cutout=True), {"": Corrections(**changes)}).result()


def test_a_click_colors_the_garment_and_not_the_face(preview):
    green = (60, 150, 80)
    before = compute_chroma(preview().after)
    after = compute_chroma(preview(hints=(ColourHint(point=SLEEVE, colour=green),)).after)
    assert sample_point(after, SLEEVE)[0] < -25 and sample_point(after, (0.2, 0.8))[0] < -12
    assert max(np.hypot(*sample_point(after - before, point)) for point in (CHEEK, WALL)) < 4


def test_a_click_adds_an_object_and_a_stroke_removes_a_region(preview):
    def render_alpha(*marks):
        return cv2.split(preview(marks=marks).cutout)[3]

    assert sample_point(render_alpha(MatteMark(points=(WALL,), radius=0, keep=True)), WALL) > 250
    brushed = render_alpha(MatteMark(points=(SLEEVE,), radius=0.04, keep=False))
    assert sample_point(brushed, SLEEVE) < 5 and sample_point(brushed, CHEEK) > 250


def test_incremental_marks_equal_batch_marks_and_can_be_undone(preview):
    marks = tuple(MatteMark(points=(point,), radius=0, keep=point == WALL) for point in (WALL, SLEEVE, CHEEK))
    batch_result = preview(marks=marks).cutout
    first, second, third = (preview(marks=marks[:count]).cutout for count in (1, 2, 3))
    assert np.array_equal(third, batch_result) and not np.array_equal(first, second)
    assert np.array_equal(preview(marks=marks[:1]).cutout, first)
