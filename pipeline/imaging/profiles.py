"""Color management, through Little CMS."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import imagecodecs
import numpy as np

from ..errors import PhotoError
from .pixels import STRIP_PIXELS, convert_to_rgb, convert_to_uint8, get_max_value, iterate_strips

LUMINANCE = np.array([[0.2126, 0.7152, 0.0722]], np.float32)
D65, SRGB_PRIMARIES = [0.3127, 0.3290], [0.64, 0.33, 0.30, 0.60, 0.15, 0.06]
_D50_XYZ = np.array([0.9642, 1, 0.8249], np.float32)
_XYZ_TO_SRGB = np.array([[3.1339, -1.6169, -0.4906], [-0.9788, 1.9161, 0.0335], [0.0719, -0.2290, 1.4052]], np.float32)
_SPACE_BY_SIGNATURE = {b"GRAY": "gray", b"RGB ": "rgb", b"CMYK": "cmyk"}
_SPACE_BY_CHANNEL_COUNT = {1: "gray", 3: "rgb", 4: "cmyk"}
# Building a transform takes milliseconds, so these strips are larger than usual.
_TRANSFORM_PIXELS = 1 << 21


def _create_profile(color_space: Any, **options: Any) -> bytes:
    """Replace the creation time that Little CMS writes, so that results are reproducible."""
    profile = imagecodecs.cms_profile(color_space, **options)
    return profile[:24] + b"\x07\xd0\0\1\0\1" + bytes(6) + profile[36:]


SRGB = _create_profile("srgb")


def decode_srgb(values: np.ndarray) -> np.ndarray:
    """Convert sRGB values to linear light, both in 0..1."""
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4).astype(np.float32)


def encode_srgb(linear: np.ndarray) -> np.ndarray:
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * np.maximum(linear, 0) ** (1 / 2.4) - 0.055)


def create_rgb_profile(primaries: Sequence[float], white: Sequence[float] = D65, gamma: float | None = None) -> bytes:
    """`primaries` are x and y of red, green and blue. Without an encoding `gamma`, the tone curve is sRGB's."""
    ramp = np.linspace(0, 1, 1024, dtype=np.float32)
    curve = {"gamma": 1 / gamma} if gamma else {"transferfunction": decode_srgb(ramp)}
    return _create_profile("rgb", whitepoint=white, primaries=primaries, **curve)


@functools.lru_cache(16)
def create_gamma_profile(gamma: float, channel_count: int) -> bytes:
    """For gray or RGB samples that are linear light to the power of `gamma`, as PNG states it."""
    if channel_count < 3:
        return _create_profile("gray", whitepoint=D65, gamma=1 / gamma)
    return create_rgb_profile(SRGB_PRIMARIES, D65, gamma)


@functools.lru_cache(16)
def validate_profile(profile: bytes | None, channel_count: int) -> bytes | None:
    """Return `profile` if it is valid for `channel_count` channels. Viewers ignore any other."""
    if not profile or _SPACE_BY_SIGNATURE.get(profile[16:20], "") != _SPACE_BY_CHANNEL_COUNT.get(channel_count):
        return None
    try:
        _transform_pixels(np.zeros((1, 1, channel_count), np.uint8), profile, SRGB)
    except imagecodecs.CmsError:
        return None
    return profile


def _transform_pixels(pixels: np.ndarray, source: bytes, target: bytes, dtype: type | None = None) -> np.ndarray:
    space, intents = _SPACE_BY_SIGNATURE[source[16:20]], imagecodecs.CMS.INTENT
    return imagecodecs.cms_transform(
        np.ascontiguousarray(pixels[..., 0] if space == "gray" else pixels),
        source,
        target,
        colorspace=space,
        outcolorspace=_SPACE_BY_SIGNATURE.get(target[16:20], "xyz"),
        outplanar=False,
        outdtype=dtype or pixels.dtype,
        intent=intents.PERCEPTUAL if space == "cmyk" else intents.RELATIVE_COLORIMETRIC,
    )


def convert_to_srgb(pixels: np.ndarray, profile: bytes | None) -> np.ndarray:
    """Convert gray, RGB or CMYK `pixels` to sRGB of the same depth. May return `pixels` itself."""
    if pixels.shape[2] != 4 and is_srgb(profile):
        return convert_to_rgb(pixels)
    result = np.empty((*pixels.shape[:2], 3), pixels.dtype)
    for rows in iterate_strips(*pixels.shape[:2], pixel_count=_TRANSFORM_PIXELS if profile else STRIP_PIXELS):
        if profile:
            result[rows] = _transform_pixels(pixels[rows], profile, SRGB)
        else:
            inverse = ~pixels[rows]
            result[rows] = inverse[..., :3] * (inverse[..., 3:] / np.float32(get_max_value(pixels))) + 0.5
    return result


def convert_to_srgb8(pixels: np.ndarray, profile: bytes | None) -> np.ndarray:
    return convert_to_uint8(convert_to_srgb(pixels, profile))


def convert_srgb_color(color: tuple[int, ...], profile: bytes | None, dtype: np.dtype) -> np.ndarray:
    """Convert one 8-bit sRGB `color` to the values of the RGB `profile`."""
    pixel = np.array([[color]], dtype) * (np.iinfo(dtype).max // 255)
    return (_transform_pixels(pixel, SRGB, profile) if profile and not is_srgb(profile) else pixel)[0, 0]


def convert_lab_to_srgb(samples: np.ndarray, signed: bool) -> np.ndarray:
    """Convert CIELab (`signed` a and b) or ICCLab, both under D50, to sRGB of the same depth."""
    max_value, result = get_max_value(samples), np.empty((*samples.shape[:2], 3), samples.dtype)
    midpoint = (max_value + 1) // 2
    # Many float copies of a strip exist at once.
    for rows in iterate_strips(*samples.shape[:2], pixel_count=STRIP_PIXELS // 4):
        chroma = ((samples[rows, :, 1:3] ^ (midpoint if signed else 0)).astype(np.float32) - midpoint) * (
            128 / midpoint
        )
        y = (samples[rows, :, 0] * np.float32(100 / max_value) + 16) / 116
        roots = np.dstack([y + chroma[..., 0] / 500, y, y - chroma[..., 1] / 200])
        xyz = np.where(roots > 6 / 29, roots**3, (roots - 4 / 29) * 108 / 841) * _D50_XYZ
        result[rows] = encode_srgb(cv2.transform(xyz, _XYZ_TO_SRGB).clip(0, 1)) * max_value + 0.5
    return result


def _compute_luminance(pixels: np.ndarray, profile: bytes) -> np.ndarray:
    xyz = _transform_pixels(pixels, profile, imagecodecs.cms_profile("xyz"), np.float32)
    return cv2.transform(xyz, LUMINANCE @ _XYZ_TO_SRGB)


def _create_test_pixels() -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (1, 256, 3), np.uint8)


@functools.lru_cache(16)
def is_srgb(profile: bytes | None) -> bool:
    if profile is None:
        return True
    pixels = _create_test_pixels()
    return profile[16:20] == b"RGB " and bool(cv2.absdiff(_transform_pixels(pixels, profile, SRGB), pixels).max() <= 1)


@functools.lru_cache(16)
def create_luminance_function(
    profile: bytes | None, channel_count: int, max_value: int
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from a strip of pixels to its luminance: (H, W), float32, 0..1."""
    ramp = np.arange(max_value + 1, dtype=np.uint8 if max_value == 255 else np.uint16)
    if profile is None or is_srgb(profile):
        curve = decode_srgb(ramp / max_value)
        if channel_count == 1:
            return lambda pixels: cv2.LUT(pixels, curve)
        return lambda pixels: cv2.transform(cv2.LUT(pixels, curve), LUMINANCE)
    if channel_count == 1:
        curve = _compute_luminance(ramp[None, :, None], profile).clip(0, 1)
        return lambda pixels: cv2.LUT(pixels, curve)

    # In a matrix profile the channels' luminances add up, so three lookup tables replace the transform.
    tables = np.dstack(
        [_compute_luminance(ramp[None, :, None] * unit, profile) for unit in np.eye(3, dtype=ramp.dtype)]
    )

    def sum_channels(pixels: np.ndarray) -> np.ndarray:
        return cv2.transform(cv2.LUT(pixels, tables), np.ones((1, 3), np.float32)).clip(0, 1)

    test_pixels = _create_test_pixels().astype(ramp.dtype) * (max_value // 255)
    if not np.isfinite(tables).all():
        raise PhotoError("Its colour profile is damaged.")
    if np.abs(sum_channels(test_pixels) - _compute_luminance(test_pixels, profile)).max() < 5e-4:
        return sum_channels
    return lambda pixels: _compute_luminance(pixels, profile).clip(0, 1)
