"""JPEG, through libjpeg-turbo."""

import struct
from typing import IO

import imagecodecs

from .row_source import RowSource


def write_file(file: IO[bytes], source: RowSource) -> None:
    image = source.image
    # An unchanged lossy image is not compressed a second time.
    data = image.original_bytes if image.original_bytes and image.format == "jpeg" else _encode_pixels(source)
    if data[6:11] == b"JFIF\0":
        has_density = image.dpi and 1 <= min(image.dpi) <= max(image.dpi) < 65_535
        density = (1, *map(round, image.dpi)) if image.dpi and has_density else (0, 1, 1)
        data = b"".join([data[:13], struct.pack(">BHH", *density), memoryview(data)[18:]])
    file.write(source.embed_metadata(data, source.profile))


def _encode_pixels(source: RowSource) -> bytes:
    if source.channel_count == 1:
        return bytes(imagecodecs.jpeg8_encode(source.read_all_rows()[..., 0], source.quality))
    # Estimated color is smooth and loses nothing at half resolution. Real color might.
    is_subsampled = source.quality < 95 or (source.lineage and source.lineage.color_estimated)
    subsampling = "420" if is_subsampled else "444"
    return bytes(imagecodecs.jpeg8_encode(source.read_all_rows(), source.quality, subsampling=subsampling))
