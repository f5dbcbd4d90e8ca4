"""Interpret color encodings that files declare without an ICC profile: EXIF tags and CICP code points (ITU-T H.273)."""

import re

import cv2
import numpy as np

from ..imaging import profiles
from ..imaging.image import DecodedImage
from ..imaging.pixels import get_max_value, subsample_pixels

_ADOBE_RGB_PRIMARIES = 0.64, 0.33, 0.21, 0.71, 0.15, 0.06
_CICP_PRIMARIES = {9: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046), 12: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)}
LINEAR, PQ, HLG = 8, 16, 18
"""CICP transfer characteristics."""
_REFERENCE_WHITE_NITS = 203
_TONE_MAP_KNEE = 0.6
_SCANNING_SOFTWARE = re.compile(r"scan|silverfast|flexcolor|cyberview|\bsane\b|dcraw|maketiff", re.IGNORECASE)


def apply_exif_color_space(image: DecodedImage) -> None:
    """Without a profile, apply Adobe RGB or a gamma that EXIF declares, and flag a scan that looks linear."""
    metadata = image.metadata
    if image.profile or image.png_gamma:
        return
    if metadata.is_adobe_rgb and image.pixels.shape[2] == 3:
        image.profile = profiles.create_rgb_profile(_ADOBE_RGB_PRIMARIES, gamma=256 / 563)
    elif metadata.gamma and 0.9 < metadata.gamma < 2:
        encode_with_srgb_curve(image, metadata.gamma)
    elif not metadata.gamma and _SCANNING_SOFTWARE.search(metadata.software) and _has_linear_histogram(image.pixels):
        image.flags.append("looks-linear")


def _has_linear_histogram(pixels: np.ndarray) -> bool:
    """Scanning software exposes for the full range, which leaves a linear scan's midtones near 0.18."""
    return pixels.dtype == np.uint16 and bool(np.median(subsample_pixels(pixels)) < 0.35 * 65535)


def encode_with_srgb_curve(image: DecodedImage, gamma: float = 1) -> None:
    """Re-encode samples whose power of `gamma` is linear light. Stages and unmanaged viewers expect sRGB's curve."""
    max_value = get_max_value(image.pixels)
    table = (profiles.encode_srgb(np.linspace(0, 1, max_value + 1) ** gamma) * max_value + 0.5).astype(
        image.pixels.dtype
    )
    cv2.LUT(image.pixels, table, image.pixels)
    image.original_bytes = None


def apply_cicp(image: DecodedImage, primaries: int, transfer: int) -> None:
    """Tone-map HDR, and describe the primaries by a profile. For SDR, an existing profile takes precedence."""
    if transfer in (PQ, HLG):
        _tone_map(image, transfer)
    elif image.profile:
        return
    elif transfer == LINEAR:
        encode_with_srgb_curve(image)
    is_wide_gamut = primaries in _CICP_PRIMARIES and image.pixels.shape[2] == 3
    image.profile = profiles.create_rgb_profile(_CICP_PRIMARIES[primaries]) if is_wide_gamut else None
    image.png_gamma = None


def _tone_map(image: DecodedImage, transfer: int) -> None:
    """Map reference white (ITU-R BT.2408) to 1, and compress highlights above the knee so that the peak fits."""
    pixels, max_value = image.pixels, get_max_value(image.pixels)
    signal = np.linspace(0, 1, max_value + 1)
    if transfer == PQ:
        power = signal ** (32 / 2523)
        nits = 10_000 * (np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)) ** (8192 / 1305)
    else:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        nits = 1000 * scene**1.2
    linear = nits / _REFERENCE_WHITE_NITS
    peak = linear[int(np.percentile(subsample_pixels(pixels).max(2), 99.9))]
    if peak > 1:
        # Extended Reinhard: continuous in value and slope at the knee, and 1 at the peak.
        excess, limit = (
            (value - _TONE_MAP_KNEE) / (1 - _TONE_MAP_KNEE) for value in (np.maximum(linear, _TONE_MAP_KNEE), peak)
        )
        compressed = excess * (1 + excess / limit**2) / (1 + excess)
        linear = np.minimum(linear, _TONE_MAP_KNEE) + (1 - _TONE_MAP_KNEE) * compressed
    table = (profiles.encode_srgb(linear.clip(0, 1)) * max_value + 0.5).astype(pixels.dtype)
    cv2.LUT(pixels, table, pixels)
    image.original_bytes = None
