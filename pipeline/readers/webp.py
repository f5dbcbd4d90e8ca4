"""WebP, through libwebp."""

import imagecodecs

from ..imaging.image import DecodedImage
from ..metadata.extraction import extract_metadata
from ..metadata.metadata import Metadata
from .header import ImageHeader
from .pillow_support import create_image, describe_header, open_header
from .source_file import SourceFile


def read_header(source: SourceFile) -> ImageHeader:
    return describe_header("webp", open_header(source, "WEBP"))


def read_metadata(source: SourceFile, page_index: int) -> Metadata:
    return extract_metadata(source.read_bytes(), xmp_packets=[open_header(source, "WEBP").info.get("xmp", b"")])


def decode_page(source: SourceFile, page_index: int, max_side: int | None) -> DecodedImage:
    data = source.read_bytes()
    image = create_image(open_header(source, "WEBP"), imagecodecs.webp_decode(data, 0), read_metadata(source, 0))
    image.lossless = _is_lossless(data)
    image.original_bytes = None if "frames-dropped" in image.flags else data
    return image


def _is_lossless(data: bytes) -> bool:
    offset = 12
    while offset < len(data) and data[offset : offset + 4] not in (b"VP8 ", b"VP8L"):
        size = int.from_bytes(data[offset + 4 : offset + 8], "little")
        offset += 8 + size + size % 2
    return data.startswith(b"VP8L", offset)
