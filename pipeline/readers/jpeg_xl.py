"""JPEG XL, through libjxl. A repacked JPEG is unpacked and read as that JPEG."""

from dataclasses import replace
from typing import Any

import imagecodecs

from ..imaging import profiles
from ..imaging.image import DecodedImage
from ..metadata.extraction import MAX_METADATA_BYTES, extract_metadata
from ..metadata.metadata import Metadata
from . import jpeg
from .color_encoding import HLG, LINEAR, PQ, apply_cicp
from .header import ImageHeader, PageHeader
from .source_file import SourceFile

_SRGB_TRANSFER = 13
_ALPHA = 0
"""The extra channel type."""


def _parse_info(source: SourceFile) -> dict[str, Any]:
    return imagecodecs.jpegxl_info(source.read_bytes(), keeporientation=True, planar=False)


def _parse_boxes(source: SourceFile) -> dict[bytes, bytes]:
    """Return the container's metadata boxes by type. Exiv2's wheel cannot decompress them."""
    data, offset, boxes = source.read_bytes(), 0, {}
    while data.startswith(b"\0\0\0\x0c") and offset + 8 <= len(data):
        size, box_type, start = int.from_bytes(data[offset : offset + 4]), data[offset + 4 : offset + 8], offset + 8
        if size == 1:
            size, start = int.from_bytes(data[start : start + 8]), start + 8
        offset = offset + size if size >= 8 else len(data)
        if box_type == b"brob" and data[start : start + 4] in (b"Exif", b"xml "):
            boxes[data[start : start + 4]] = imagecodecs.brotli_decode(data[start + 4 : offset], out=MAX_METADATA_BYTES)
        elif box_type in (b"Exif", b"xml ", b"jbrd"):
            boxes[box_type] = data[start:offset]
    return boxes


def read_header(source: SourceFile) -> ImageHeader:
    info = source.parse_once(_parse_info)
    height, width, channel_count = (*info["shape"][info["frames"] > 1 :], 1)[:3]
    sample_bytes = info["dtype"].itemsize
    # libjxl works on float planes.
    page = PageHeader(width, height, channel_count, sample_bytes, 2 + 8 / sample_bytes)
    return ImageHeader("jpeg_xl", [page], sum(map(len, source.parse_once(_parse_boxes).values())))


def read_metadata(source: SourceFile, page_index: int) -> Metadata:
    boxes = source.parse_once(_parse_boxes)
    exif_blocks = [exif[4 + int.from_bytes(exif[:4]) :]] if (exif := boxes.get(b"Exif")) else []
    metadata = extract_metadata(None, xmp_packets=[boxes.get(b"xml ", b"")], exif_blocks=exif_blocks)
    # The codestream's orientation overrides EXIF's.
    return replace(metadata, orientation=int(source.parse_once(_parse_info)["orientation"]))


def decode_page(source: SourceFile, page_index: int, max_side: int | None) -> DecodedImage:
    data, info = source.read_bytes(), source.parse_once(_parse_info)
    if b"jbrd" in source.parse_once(_parse_boxes):
        return jpeg.decode_page(SourceFile.from_bytes(bytes(imagecodecs.jpegxl_decode_jpeg(data))), 0, max_side)
    options: dict[str, Any] = {"keeporientation": True, "planar": False}
    if info["xyb"] and info["transfer"] == LINEAR:  # The default for a lossy file with a profile, which would band.
        options["transfer"] = _SRGB_TRANSFER
        info = imagecodecs.jpegxl_info(data, **options)
    samples = imagecodecs.jpegxl_decode(data, 0, numthreads=1, **options)
    samples = samples.reshape(*samples.shape[:2], -1)
    extra_types = [int(getattr(channel, "type", channel)) for channel in info["extrachannels"]]
    color_count = samples.shape[2] - len(extra_types)
    channels = [*range(color_count), *(color_count + index for index, kind in enumerate(extra_types) if kind == _ALPHA)]
    image = DecodedImage.from_samples(
        samples[..., channels[: color_count + 1]] if extra_types else samples, info["bitspersample"]
    )
    if info["transfer"] in (LINEAR, PQ, HLG):
        apply_cicp(image, 12 if info["primaries"] == 11 else info["primaries"], info["transfer"])
    elif not (info["transfer"] == _SRGB_TRANSFER and info["primaries"] in (None, 1)):
        image.profile = profiles.validate_profile(info["iccprofile"], color_count)
    image.metadata = read_metadata(source, 0)
    image.dpi = image.metadata.dpi
    if info["frames"] > 1:
        image.flags.append("frames-dropped")
    if len(channels) < samples.shape[2]:
        image.flags.append("infrared-dropped")
    return image
