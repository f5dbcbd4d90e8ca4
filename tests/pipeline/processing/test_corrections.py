import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from albumen.pipeline import ColourHint, Corrections, Stroke
from albumen.pipeline.geometry import Geometry
from albumen.pipeline.metadata.description import Description
from albumen.pipeline.readers.reading import read_metadata

PRINT = Geometry(source_size=(3000, 2000), outline=((0.2, 0.1), (0.7, 0.2), (0.66, 0.8), (0.15, 0.65)))
CROP = (0.1, 0.25), (0.85, 0.25), (0.85, 0.9), (0.1, 0.9)
POINTS = st.tuples(*[st.integers(0, 100).map(lambda value: value / 100)] * 2)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(POINTS, st.integers(0, 3), st.integers(0, 3))
def test_marks_round_trip_and_keep_their_source_position(point, turns, further_turns):
    marks = {"hints": (ColourHint(point=point, colour=(1, 2, 3)),), "heals": (Stroke(points=(point,), radius=0.02),)}
    original = Corrections(turns=turns, **marks)
    stored = original.to_source(PRINT)
    assert (
        stored
        == Corrections(turns=turns).add_marks(PRINT, **marks)
        == Corrections.model_validate_json(stored.model_dump_json())
    )
    assert stored.to_result(PRINT) == original
    edited = original.rotate(PRINT, further_turns).set_crop(PRINT, CROP)
    assert (edited.hints, edited.heals) == (stored.hints, stored.heals)
    assert np.allclose(edited.get_crop(PRINT), CROP)


@pytest.mark.parametrize("part", ["", "print1"])
def test_crop_and_rotation_keep_a_healed_spot_healed(part, save_image, run_task, read_output):
    pixels = np.full((200, 300, 3), (90, 140, 60), np.uint8)
    pixels[96:104, 146:154] = 255
    path = save_image(pixels)
    parts = {"": Corrections(outlines=(((0.2, 0.2), (0.9, 0.1), (0.95, 0.85), (0.25, 0.95)),))} if part else {}
    record = run_task(path, parts, colorize=False)[part]
    spot = tuple(np.argwhere(read_output(record)[..., 2] > 200).mean(axis=0)[::-1] / (record.width, record.height))
    healed = Corrections(heals=(Stroke(points=(spot,), radius=0.05),))
    edited = healed.rotate(record.geometry, 1).set_crop(record.geometry, CROP)
    result = run_task(path, parts | {part: edited}, colorize=False)[part]
    assert (result.width, result.height) == pytest.approx((0.75 * record.height, 0.65 * record.width), abs=1.5)
    assert read_output(result)[..., 2].max() < 100
    assert read_output(run_task(path, parts | {part: edited.replace(heals=())}, colorize=False)[part]).max() > 200


def test_brightness_and_contrast_are_monotonic_and_keep_black_and_white(save_image, run_task, read_output):
    path = save_image(np.tile(np.arange(256, dtype=np.uint16) * 257, (8, 1)))
    brighter, harder = (
        read_output(run_task(path, {"": corrections}, colorize=False)[""])[0].astype(int)
        for corrections in (Corrections(brightness=0.5), Corrections(contrast=0.5))
    )
    assert brighter[128] > 40_000 and harder[64] < 13_000 and harder[192] > 52_000
    for ramp in (brighter, harder):
        assert (ramp[0], ramp[-1]) == (0, 65535) and (np.diff(ramp) > 0).all()


def test_tint_shifts_between_green_and_magenta(save_image, run_task, read_output, photos):
    path = save_image(photos["cat"])
    green, magenta = (
        read_output(run_task(path, {"": Corrections(tint=tint)})[""]).mean(axis=(0, 1)) for tint in (-1, 1)
    )
    assert magenta[0] - green[0] > 15 and green[1] - magenta[1] > 5


def test_strength_override_enables_its_stage_for_one_photo(save_image, run_task, photos):
    path = save_image(photos["cat"][..., 1] // 3 + 100)

    def list_steps(corrections, **options):
        return run_task(path, {"": corrections}, colorize=False, **options)[""].files["restored"].steps

    assert list_steps(Corrections(fade_strength=0.5)) == ("fading lifted (strength 0.5)",)
    assert list_steps(Corrections(fade=False), fade=True) == ()


def test_description_is_written_to_the_result_and_its_copies(save_image, run_task, context, photos):
    description = Description(caption="Oma <1935>", date="1935~", place="Köln", people=("Anna",))
    record = run_task(save_image(photos["cat"]), {"": Corrections(description=description)}, also="jpeg:100")[""]
    assert set(record.files) == {"restored", "jpeg:100"}
    for file in record.files.values():
        written = read_metadata(context.temporary_directory / file.path, ()).description
        assert written.merge(description) == written
