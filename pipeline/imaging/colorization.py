"""Join estimated chroma to a photo's own lightness.

In linear light, each channel is the pixel's luminance times a tint, and tints are built to leave luminance unchanged.
So does any blend of them, so upsampling the tints cannot change a pixel's lightness.
"""

import functools

import cv2
import numpy as np

from . import profiles
from .image import DecodedImage
from .pixels import get_max_value
from .resampling import UpsampledMap, WorkingCopy, fit_guided_filter, quantize_samples, resize_like, split_range

TILE_SIZE = 256
SHADOW_LIGHTNESS = 14.0
"""Below this L*, chroma falls with luminance, so that dark grain gets none."""
HUE_COUNT = 180
_RGB_FROM_XYZ = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]], np.float32)
_RGB_FROM_RELATIVE_XYZ = _RGB_FROM_XYZ * np.array([0.9505, 1, 1.0890], np.float32)
_LIGHTNESS = cv2.cvtColor(np.linspace(0, 1, 256, dtype="f").repeat(3).reshape(1, -1, 3), cv2.COLOR_RGB2Lab)[..., 0]


def _convert_to_linear(lightness: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Convert Lab planes to unclipped linear sRGB."""
    y = (lightness + 16) * np.float32(1 / 116)
    roots = cv2.merge([cv2.scaleAdd(a, 1 / 500, y), y, cv2.scaleAdd(b, -1 / 200, y)])
    cubes = np.maximum(roots, np.float32(6 / 29))
    toe = cv2.subtract(roots, cubes)
    return cv2.transform(cv2.scaleAdd(toe, 108 / 841, cubes * cubes * cubes), _RGB_FROM_RELATIVE_XYZ)


@functools.cache
def _compute_gamut_boundary() -> np.ndarray:
    """Return the greatest chroma in sRGB, by L* (rows) and hue (columns)."""
    lightness, hue = np.meshgrid(np.arange(101, dtype="f"), np.linspace(0, 2 * np.pi, HUE_COUNT + 1, dtype="f"))
    boundary = np.zeros_like(hue)
    for step in 64 / 2 ** np.arange(9, dtype="f"):
        chroma = boundary + step
        light = _convert_to_linear(lightness, chroma * np.cos(hue), chroma * np.sin(hue))
        np.copyto(boundary, chroma, where=(np.abs(light - 0.5) <= 0.5).all(axis=2))
    return np.ascontiguousarray(boundary.T)


def upsample_chroma(chroma: np.ndarray, gray: np.ndarray) -> list[np.ndarray]:
    """Return the a and b planes of `chroma` at the size of `gray`, with their edges fitted to those of `gray`."""
    zoom = min(3.0, max(1.0, gray.shape[0] / chroma.shape[0]))
    size = round(chroma.shape[1] * zoom), round(chroma.shape[0] * zoom)
    guide = cv2.GaussianBlur(gray, (3, 3), 0) * np.float32(1 / 255)
    reduced_guide = cv2.resize(guide, size, interpolation=cv2.INTER_LINEAR)
    planes = []
    for coarse in cv2.split(chroma):
        slope, offset = fit_guided_filter(
            reduced_guide, cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC), 3, 0.035
        )
        plane = resize_like(slope, gray) * guide + resize_like(offset, gray)
        # The local fit extrapolates for a bright speck, so it is clamped to the neighboring chroma.
        low, high = (resize_like(extreme(coarse, np.ones((3, 3))), gray) for extreme in (cv2.erode, cv2.dilate))
        planes.append(cv2.min(cv2.max(plane, low), high))
    return planes


def _compute_tints(a: np.ndarray, b: np.ndarray, gray: np.ndarray) -> list[np.ndarray]:
    """Return red, green and blue over luminance, minus 1. Chroma outside sRGB is reduced at constant hue."""
    lightness = np.maximum(cv2.LUT(gray, _LIGHTNESS), np.float32(SHADOW_LIGHTNESS))
    chroma, hue = cv2.cartToPolar(a, b)
    max_chroma = cv2.remap(
        _compute_gamut_boundary(), hue * np.float32(HUE_COUNT / 2 / np.pi), lightness, cv2.INTER_LINEAR, None, 1
    )
    gain = np.minimum(max_chroma / (chroma + np.float32(1e-3)), 1)
    light = cv2.max(_convert_to_linear(lightness, a * gain, b * gain), (0.0, 0.0, 0.0, 0.0))
    inverse_luminance = 1 / cv2.transform(light, profiles.LUMINANCE)
    return [plane * inverse_luminance - 1 for plane in cv2.split(light)]


@functools.cache
def _create_encoding_table(max_value: int) -> np.ndarray:
    """Map light to sRGB samples. At 16 bits the index is the square root of light, for precision in the shadows."""
    values = profiles.encode_srgb(np.linspace(0, 1, 65536) ** (1 if max_value == 255 else 2)) * max_value
    return values.round().astype(np.uint8 if max_value == 255 else np.uint16)


def _compute_table_indices(tint: np.ndarray, amount: np.ndarray, light: np.ndarray, is_16_bit: bool) -> np.ndarray:
    if is_16_bit:
        return quantize_samples(cv2.sqrt(np.abs(tint * amount + light)), np.uint16, 65535)
    return cv2.addWeighted(tint * amount, 65535, light, 65535, 0, dtype=cv2.CV_16U)


def apply_chroma(
    image: DecodedImage, working_copy: WorkingCopy, a: np.ndarray, b: np.ndarray, mask: np.ndarray | None = None
) -> None:
    """Replace the image's chroma with working-size `a` and `b`. It becomes sRGB of the same depth.

    Where `mask`, a map of any size, is 0, the image keeps its own color.
    """
    pixels, factor = image.pixels, working_copy.factor
    if mask is not None:
        mask = resize_like(mask, a)
        a, b = cv2.multiply(a, mask), cv2.multiply(b, mask)
    height, width, channel_count = pixels.shape
    planes = _compute_tints(a, b, working_copy.proxy.gray)
    tints = [UpsampledMap(plane, factor) for plane in planes]
    max_tint = UpsampledMap(np.maximum(functools.reduce(cv2.max, planes), np.float32(1e-6)), factor)
    luminance = profiles.create_luminance_function(image.profile, channel_count, get_max_value(pixels))
    encoding, is_16_bit = _create_encoding_table(get_max_value(pixels)), pixels.dtype == np.uint16
    result = pixels if channel_count == 3 else np.empty((height, width, 3), pixels.dtype)
    coverage = None if mask is None or channel_count == 1 else UpsampledMap(mask, factor)
    side = max(1, TILE_SIZE // factor) * factor
    for rows in split_range(height, side):
        for columns in split_range(width, side):
            light = amount = luminance(pixels[rows, columns])
            if light.max() * (1 + max_tint.get_source_tile(rows, columns).max()) > 1:
                # Near white, the tint is weakened until its strongest channel fits.
                amount = cv2.min(light, (1 - light) / max_tint.get_tile(rows, columns))
            indices = [_compute_table_indices(tint.get_tile(rows, columns), amount, light, is_16_bit) for tint in tints]
            samples = cv2.merge(indices)
            if coverage and coverage.get_source_tile(rows, columns).min() < 1:
                original = profiles.convert_to_srgb(pixels[rows, columns], image.profile)
                tile = _blend_tiles(original, cv2.LUT(samples, encoding), coverage.get_tile(rows, columns))
                np.copyto(result[rows, columns], tile)
            else:
                cv2.LUT(samples, encoding, result[rows, columns])
    image.pixels, image.profile, image.original_bytes = result, profiles.SRGB, None


def _blend_tiles(original: np.ndarray, colorized: np.ndarray, weight: np.ndarray) -> np.ndarray:
    blended = cv2.blendLinear(colorized.astype(np.float32), original.astype(np.float32), weight, 1 - weight)
    return quantize_samples(blended, original.dtype)
