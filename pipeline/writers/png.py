"""PNG, strip by strip. ISA-L deflates three times as fast as zlib."""

import io
import struct
from typing import IO

import cv2
import numpy as np
from isal import isal_zlib
from PIL import Image, PngImagePlugin

from ..imaging.pixels import iterate_strips
from .row_source import RowSource, compute_horizontal_differences

_HEADER_END = 33
_SUB_FILTER = 1


def write_file(file: IO[bytes], source: RowSource) -> None:
    def write_chunk(chunk_type: bytes, body: bytes) -> None:
        crc = isal_zlib.crc32(body, isal_zlib.crc32(chunk_type))
        file.writelines([struct.pack(">I", len(body)), chunk_type, body, struct.pack(">I", crc)])

    (height, width), template = source.shape, _create_template(source)
    file.write(template[:8])
    color_type = (0, 4, 2, 6)[source.channel_count - 1]
    write_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8 * source.image.pixels.itemsize, color_type, 0, 0, 0))
    file.write(template[_HEADER_END : template.rindex(b"IDAT") - 4])
    compressor = isal_zlib.compressobj(1)
    for rows in iterate_strips(height, width, source.row_multiple):
        strip = source.get_rows(rows)
        differences = compute_horizontal_differences(
            np.ascontiguousarray(strip, strip.dtype.newbyteorder(">")).view(np.uint8)
        )
        lines = cv2.copyMakeBorder(differences, 0, 0, 1, 0, cv2.BORDER_CONSTANT, value=(_SUB_FILTER,))
        if body := compressor.compress(lines.data):
            write_chunk(b"IDAT", body)
    write_chunk(b"IDAT", compressor.flush())
    write_chunk(b"IEND", b"")


def _create_template(source: RowSource) -> bytes:
    """Return a one-pixel PNG with the result's ancillary chunks, which Pillow and Exiv2 write."""
    image, buffer, chunks = source.image, io.BytesIO(), PngImagePlugin.PngInfo()
    if image.png_gamma:
        chunks.add(b"gAMA", struct.pack(">I", round(image.png_gamma * 100_000)))
    profile = None if image.png_gamma else source.profile
    Image.new("L", (1, 1)).save(buffer, "PNG", dpi=image.dpi, icc_profile=profile, pnginfo=chunks)
    return source.embed_metadata(buffer.getvalue())
