"""AVIF, through libavif."""

import re
from dataclasses import replace

import imagecodecs

from ..imaging.image import DecodedImage
from ..metadata.extraction import extract_metadata
from ..metadata.metadata import Metadata
from .color_encoding import apply_cicp
from .header import ImageHeader
from .pillow_support import create_image, describe_header, open_header
from .source_file import SourceFile

_PROPERTY_BYTES = 4096
"""The image properties are within this many bytes of the start."""


def _read_bit_depth(source: SourceFile) -> int:
    start = source.stream.read(_PROPERTY_BYTES)
    return {0x40: 10, 0x60: 12}.get(start[start.find(b"av1C") + 6] & 0x60, 8)


def read_header(source: SourceFile) -> ImageHeader:
    return describe_header("avif", open_header(source, "AVIF"), _read_bit_depth(source))


def read_metadata(source: SourceFile, page_index: int) -> Metadata:
    header = open_header(source, "AVIF")
    metadata = extract_metadata(source.read_bytes(), xmp_packets=[header.info.get("xmp", b"")])
    # The container's rotation overrides EXIF's. Pillow reports it as an EXIF orientation.
    return replace(metadata, orientation=header.getexif().get(274, 1))


def decode_page(source: SourceFile, page_index: int, max_side: int | None) -> DecodedImage:
    data, header, metadata = source.read_bytes(), open_header(source, "AVIF"), read_metadata(source, 0)
    image = create_image(header, imagecodecs.avif_decode(data, 0, numthreads=1), metadata, _read_bit_depth(source))
    if code_points := re.search(rb"colrnclx\0(.)\0(.)", data[:_PROPERTY_BYTES], re.DOTALL):
        apply_cicp(image, code_points[1][0], code_points[2][0])
    return image
