"""JPEG 2000, in a JP2 container or as a bare codestream, through OpenJPEG."""

import imagecodecs

from ..imaging.image import DecodedImage
from ..metadata.extraction import extract_metadata, extract_profile
from ..metadata.metadata import Metadata
from .header import ImageHeader, select_reduction
from .pillow_support import create_image, describe_header, open_header
from .source_file import SourceFile


def _read_bit_depth(source: SourceFile) -> int:
    start = source.stream.read(4096)
    offset = start.find(b"ihdr")
    return (start[offset + 14 if offset > 0 else 42] & 0x7F) + 1


def read_header(source: SourceFile) -> ImageHeader:
    return describe_header("jp2", open_header(source, "JPEG2000"), _read_bit_depth(source), 6)


def read_metadata(source: SourceFile, page_index: int) -> Metadata:
    data = source.read_bytes()
    return Metadata() if data.startswith(b"\xff\x4f") else extract_metadata(data)


def decode_page(source: SourceFile, page_index: int, max_side: int | None) -> DecodedImage:
    data, header = source.read_bytes(), open_header(source, "JPEG2000")
    header.info["icc_profile"] = extract_profile(data)
    skipped_level_count = select_reduction(read_header(source).pages[0], max_side, 32).bit_length() - 1
    try:
        samples = imagecodecs.jpeg2k_decode(data, skipres=skipped_level_count)
    except imagecodecs.Jpeg2kError:
        if not skipped_level_count:
            raise
        samples = imagecodecs.jpeg2k_decode(data)  # It has fewer resolution levels.
    return create_image(header, samples, read_metadata(source, 0), _read_bit_depth(source))
