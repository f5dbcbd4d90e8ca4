"""PNG, through libpng."""

import contextlib
import io
import logging
import struct
from typing import Any

import imagecodecs
import numpy as np
from PIL import PngImagePlugin

from ..imaging import profiles
from ..imaging.image import DecodedImage
from ..metadata.extraction import check_metadata_size, extract_metadata
from ..metadata.metadata import Metadata
from .color_encoding import apply_cicp
from .header import ImageHeader
from .pillow_support import create_image, describe_header, open_header
from .source_file import SourceFile

PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # Editors' XMP and printers' profiles exceed 1 MB.
logging.getLogger("imagecodecs").setLevel(logging.ERROR)


def read_header(source: SourceFile) -> ImageHeader:
    bit_depth, header = source.stream.read(25)[-1], open_header(source, "PNG")
    return describe_header("png", header, bit_depth, 4 if header.has_transparency_data else 2)


def _read_ancillary_chunks(source: SourceFile) -> dict[Any, Any]:
    """Text may follow the pixels, where Pillow reads it only while decoding them."""
    stream = io.BytesIO(source.read_bytes())
    stream.seek(8)
    chunks, color_chunks = PngImagePlugin.PngStream(stream), {}
    with contextlib.suppress(SyntaxError, struct.error, OSError):
        while (chunk := chunks.read())[0] != b"IEND":
            if chunk[0] in (b"tEXt", b"zTXt", b"iTXt"):
                chunks.call(*chunk)
            elif chunk[0] == b"cICP":
                color_chunks[b"cICP"] = stream.read(2)
            stream.seek(chunk[1] + chunk[2] + 4)
    check_metadata_size(chunks.text_memory)
    return chunks.im_info | color_chunks


def read_metadata(source: SourceFile, page_index: int) -> Metadata:
    text = source.parse_once(_read_ancillary_chunks)
    return extract_metadata(source.read_bytes(), xmp_packets=[text.get("xmp", b"")], png_text=text)


def decode_page(source: SourceFile, page_index: int, max_side: int | None) -> DecodedImage:
    header, metadata = open_header(source, "PNG"), read_metadata(source, 0)
    image = create_image(header, imagecodecs.png_decode(source.read_bytes()), metadata)
    if code_points := source.parse_once(_read_ancillary_chunks).get(b"cICP"):
        apply_cicp(image, *code_points)
    elif not image.profile and "srgb" not in header.info:
        _apply_legacy_color_chunks(image, list(header.info.get("chromaticity", ())), header.info.get("gamma", 0))
    return image


def _apply_legacy_color_chunks(image: DecodedImage, chromaticities: list[float], gamma: float) -> None:
    has_primaries = len(chromaticities) == 8 and min(chromaticities) > 0 and image.pixels.shape[2] == 3
    if has_primaries and not np.allclose(chromaticities, profiles.D65 + profiles.SRGB_PRIMARIES, atol=0.01):
        profile = profiles.create_rgb_profile(chromaticities[2:], chromaticities[:2], gamma)
        image.profile = profiles.validate_profile(profile, 3)
    elif 0.1 <= gamma <= 10 and abs(gamma - 1 / 2.2) > 0.01:
        image.png_gamma = gamma
