"""Shared by the readers of formats whose headers Pillow parses. Pixels go to a decoder that keeps their depth."""

import numpy as np
from PIL import Image, ImageFile

from ..imaging import profiles
from ..imaging.image import DecodedImage
from ..metadata.extraction import compute_dpi
from ..metadata.metadata import Metadata
from .header import ImageHeader, PageHeader
from .source_file import SourceFile

Image.MAX_IMAGE_PIXELS = None  # `reading.MAX_PIXELS` applies instead.


def open_header(source: SourceFile, *plugins: str) -> ImageFile.ImageFile:
    return Image.open(source.stream, formats=plugins)


def describe_header(format_name: str, header: Image.Image, bit_depth: int = 8, memory_factor: float = 4) -> ImageHeader:
    channel_count = (3 if header.mode == "P" else len(header.getbands())) + ("transparency" in header.info)
    page = PageHeader(header.width, header.height, channel_count, 2 if bit_depth > 8 else 1, memory_factor)
    # The PNG plugin repeats XMP under its keyword, and profiles are not parsed.
    values = (value for key, value in header.info.items() if key not in ("icc_profile", "XML:com.adobe.xmp"))
    return ImageHeader(format_name, [page], sum(len(value) for value in values if isinstance(value, bytes | str)))


def decode_samples(header: Image.Image) -> np.ndarray:
    if header.mode in ("L", "LA", "RGB", "RGBA", "CMYK") and "transparency" not in header.info:
        return np.array(header)
    return np.array(header.convert("RGBA" if header.has_transparency_data else "L" if header.mode == "1" else "RGB"))


def create_image(
    header: Image.Image, samples: np.ndarray, metadata: Metadata, bit_depth: int | None = None
) -> DecodedImage:
    """Combine `samples` with the profile and resolution in `header.info`."""
    profile = header.info.get("icc_profile")
    if header.mode == "CMYK":
        samples, profile = profiles.convert_to_srgb(samples, profiles.validate_profile(profile, 4)), profiles.SRGB
    image = DecodedImage.from_samples(samples, bit_depth)
    image.profile, image.metadata = profiles.validate_profile(profile, image.pixels.shape[2]), metadata
    image.bilevel = header.mode == "1"
    # Pillow invents a resolution for a JPEG whose JFIF segment states none.
    is_stated = header.format not in ("JPEG", "MPO") or header.info.get("jfif_unit") in (1, 2)
    x, y = header.info.get("dpi", (0, 0)) if is_stated else (0, 0)
    dpi = compute_dpi(float(x), float(y), 2)
    # Libraries write 72 or 96 by default, so a scanner's value in EXIF takes precedence over those.
    dpi = metadata.dpi if metadata.dpi and (not dpi or round(dpi[0]) in (1, 72, 96)) else dpi
    scale = image.pixels.shape[1] / header.width
    image.dpi = dpi and (dpi[0] * scale, dpi[1] * scale)
    if header.format != "MPO" and getattr(header, "is_animated", False):
        image.flags.append("frames-dropped")
    return image
