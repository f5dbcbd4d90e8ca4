"""The color join keeps lightness, at any depth and through any profile."""

import cv2
import imagecodecs
import numpy as np
import pytest

from albumen.pipeline.imaging import profiles
from albumen.pipeline.imaging.colorization import apply_chroma, upsample_chroma
from albumen.pipeline.imaging.image import DecodedImage
from albumen.pipeline.imaging.resampling import create_working_copy


def convert_to_lab(image):
    rgb = profiles.convert_to_srgb(image.pixels, image.profile)
    return cv2.cvtColor(rgb / np.float32(np.iinfo(rgb.dtype).max), cv2.COLOR_RGB2Lab)


def create_ramp(dtype=np.uint8, channel_count=1, width=2100, profile=None):
    values = np.linspace(0, np.iinfo(dtype).max, width).round().astype(dtype)
    return DecodedImage(np.tile(values[None, :, None], (500, 1, channel_count)), profile=profile)


def apply_uniform_chroma(image, a, b):
    working_copy = create_working_copy(image)
    apply_chroma(image, working_copy, *(np.full(working_copy.proxy.gray.shape, value, np.float32) for value in (a, b)))
    return convert_to_lab(image)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(("channel_count", "profile"), [(1, None), (3, None), (3, "adobergb"), (1, "gray")])
def test_lightness_is_unchanged(dtype, channel_count, profile):
    image = create_ramp(
        dtype,
        channel_count,
        profile=profile and imagecodecs.cms_profile(profile, gamma=1.8 if profile == "gray" else None),
    )
    before, after = convert_to_lab(image), apply_uniform_chroma(image, 25, -30)
    assert np.abs(after - before)[..., 0].mean() < 0.25
    assert (image.pixels.dtype, image.profile) == (dtype, profiles.SRGB)
    assert after[0, np.argmin(np.abs(before[0, :, 0] - 55)), 1:] == pytest.approx((25, -30), abs=1.5)
    assert len(np.unique(image.pixels[..., 1])) > (1500 if dtype == np.uint16 else 200)


@pytest.mark.parametrize("chroma", [(70, 50), (-60, 50), (10, -70)])
def test_chroma_is_reduced_at_constant_hue_near_black_and_white(chroma):
    image = create_ramp(np.uint16)
    before, after = convert_to_lab(image)[0], apply_uniform_chroma(image, *chroma)[0]
    assert np.abs(after - before)[:, 0].max() < 0.6
    magnitude, hue_error = (
        np.hypot(*after[:, 1:].T),
        np.angle((after[:, 1] + 1j * after[:, 2]) / complex(*chroma), deg=True),
    )
    assert np.abs(hue_error[(magnitude > 6) & (after[:, 0] > 14)]).max() < 4
    assert magnitude[0] < 1 and magnitude[-1] < 1


def test_chroma_edges_follow_the_image_edges():
    gray = np.full((400, 400), 70, np.uint8)
    gray[:, 204:] = 190
    coarse = cv2.resize(np.dstack([(gray > 100) * np.float32(40)] * 2), (50, 50), interpolation=cv2.INTER_AREA)
    row, bilinear = upsample_chroma(coarse, gray)[0][200], cv2.resize(coarse, (400, 400))[200, :, 0]
    assert row[206] - row[201] > 1.8 * (bilinear[206] - bilinear[201])


def test_the_image_keeps_its_own_color_where_the_mask_is_zero():
    image = DecodedImage(np.full((300, 400, 3), (40, 120, 60), np.uint8))
    working_copy, mask = create_working_copy(image), np.array([[0, 0, 1, 1]], np.float32)
    apply_chroma(image, working_copy, *np.full((2, 300, 400), 25, np.float32), mask)
    assert (image.pixels[:, :100] == (40, 120, 60)).all()
    assert convert_to_lab(image)[0, -1, 1:] == pytest.approx((25, 25), abs=1.5)
