"""JPEG and MPO, through libjpeg-turbo."""

import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
import simplejpeg
from PIL import Image, UnidentifiedImageError

from ..imaging.image import DecodedImage
from ..metadata import jpeg_segments
from ..metadata.extraction import extract_metadata
from ..metadata.metadata import Metadata
from .header import ImageHeader, select_reduction
from .jpeg_repair import END_MARKER, regularize_jpeg
from .pillow_support import create_image, decode_samples, describe_header, open_header
from .source_file import SourceFile

_MAX_SIDE = 65_500
_FATAL_WARNING = re.compile("premature end|bad huffman|bad arithmetic|instead of RST", re.IGNORECASE)
_EXTRANEOUS_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(\w\w)")


def _open_header(source: SourceFile) -> Any:
    """A sheet feeder writes the height as 0 or 65,535, and the real one in a DNL marker after the scan."""
    try:
        if (header := open_header(source, "JPEG")).height <= _MAX_SIDE:
            return header
    except UnidentifiedImageError:
        pass
    data = source.read_bytes()
    segments = jpeg_segments.iterate_segments(data)
    metadata_segments = [data[start:end] for marker, start, end in segments if marker >= jpeg_segments.APP0]
    repaired = b"".join([data[:2], *metadata_segments, regularize_jpeg(data).data[2:]])
    return Image.open(io.BytesIO(repaired), formats=["JPEG"])


def read_header(source: SourceFile) -> ImageHeader:
    header = _open_header(source)
    memory_factor = 6 if header.mode == "CMYK" else 4 if header.info.get("progressive") else 2
    metadata_bytes = sum(len(payload) for name, payload in header.applist if name in ("APP1", "APP13", "COM"))
    return replace(describe_header("jpeg", header, 8, memory_factor), stored_metadata_bytes=metadata_bytes)


def read_metadata(source: SourceFile, page_index: int) -> Metadata:
    header = _open_header(source)
    markers = {"COM": jpeg_segments.COM} | {f"APP{index}": jpeg_segments.APP0 + index for index in (1, 13)}
    segments = [jpeg_segments.encode_segment(markers[name], body) for name, body in header.applist if name in markers]
    data = b"".join([b"\xff\xd8", *segments, END_MARKER])
    exif_blocks = jpeg_segments.list_exif_blocks(data)
    metadata = extract_metadata(data, xmp_packets=jpeg_segments.list_xmp_packets(data), exif_blocks=exif_blocks[1:])
    # Pillow still finds the orientation in some EXIF that Exiv2 rejects.
    if "metadata-lost" in metadata.flags and (orientation := header.getexif().get(274)) in range(2, 9):
        return replace(metadata, orientation=int(orientation))
    return metadata


def decode_page(source: SourceFile, page_index: int, max_side: int | None) -> DecodedImage:
    header, jpeg = _open_header(source), regularize_jpeg(source.read_bytes())
    # libjpeg gives no warning for missing scans or truncated arithmetic data.
    if not jpeg.had_end_marker and (jpeg.is_arithmetic or not jpeg.has_all_scans):
        raise ValueError("its last scans are missing")
    factor = select_reduction(describe_header("jpeg", header).pages[0], max_side, 8)
    samples, regular_data, is_damaged = _decode_samples(jpeg.data, header, factor)
    image = create_image(header, samples, read_metadata(source, 0))
    image.format, image.lossless = "jpeg", False
    if factor == 1 and header.mode != "CMYK" and not jpeg.is_arithmetic:
        image.original_bytes = regular_data
    if is_damaged or not jpeg.has_all_scans:
        image.flags.append("damaged-source")
    frames = getattr(header, "mpinfo", {}).get(0xB002, [])
    if any("Thumbnail" not in frame["Attribute"]["MPType"] for frame in frames[1:]):
        image.flags.append("frames-dropped")
    return image


def _decode_samples(data: bytes, header: Image.Image, factor: int) -> tuple[np.ndarray, bytes | None, bool]:
    """Return the samples, the data if libjpeg decodes it without a warning, and whether it is damaged."""
    width, height = (-(-side // factor) for side in header.size)
    options = {
        "colorspace": {"L": "GRAY", "CMYK": "CMYK"}.get(header.mode, "RGB"),
        "min_width": width,
        "min_height": height,
    }
    try:
        samples, warning = simplejpeg.decode_jpeg(data, **options), ""
    except ValueError as error:
        samples, warning = None, str(error)
        if _FATAL_WARNING.search(warning):
            raise
    extraneous = _EXTRANEOUS_BYTES.search(warning)
    byte_count = int(extraneous[1]) if extraneous else 0
    # Some devices pad the last scan. Any other surplus means that the decoder lost synchronization.
    is_padding = extraneous and extraneous[2] == "d9" and len(set(data[-2 - byte_count : -2])) == 1
    if is_padding and byte_count:
        return _decode_samples(data[: -2 - byte_count] + END_MARKER, header, factor)
    if samples is None or header.mode == "CMYK":  # Pillow tolerates warnings, and knows which CMYK is inverted.
        samples = decode_samples(Image.open(io.BytesIO(data), formats=["JPEG"]))
    return samples, None if warning else data, bool(extraneous)
