"""JPEG 2000 in a JP2 container: lossless at full depth, or lossy below the default quality."""

import math
import struct
from typing import IO

import imagecodecs

from ..imaging.profiles import SRGB
from .row_source import RowSource

_SRGB, _GRAYSCALE = 16, 17


def write_file(file: IO[bytes], source: RowSource) -> None:
    pixels = source.get_rows(slice(0, source.shape[0]))
    is_lossless = source.quality >= 95
    codestream = imagecodecs.jpeg2k_encode(
        pixels,
        0 if is_lossless else source.quality // 2,  # The target PSNR in decibels.
        codecformat="j2k",
        planar=False,
        reversible=is_lossless,
        numthreads=1,
    )
    # Exiv2 copies the file in memory and rewrites its header box, so it gets a template and gives only the metadata.
    start = _encode_box(b"jP  ", b"\r\n\x87\n") + _encode_box(b"ftyp", b"jp2 \0\0\0\0jp2 ")
    end = _encode_box(b"jp2c", b"")
    template = source.embed_metadata(start + _encode_header(source, None) + end)
    metadata_start = len(start) + int.from_bytes(template[len(start) : len(start) + 4])
    file.writelines([start, _encode_header(source, source.profile), template[metadata_start : -len(end)]])
    # A length of 0 means that the box runs to the end of the file.
    file.writelines(
        [struct.pack(">I4s", len(codestream) + 8 if len(codestream) < 2**32 - 8 else 0, b"jp2c"), codestream]
    )


def _encode_box(box_type: bytes, body: bytes) -> bytes:
    return struct.pack(">I4s", len(body) + 8, box_type) + body


def _encode_header(source: RowSource, profile: bytes | None) -> bytes:
    image, channel_count = source.image, source.channel_count
    boxes = _encode_box(
        b"ihdr", struct.pack(">IIHBBBB", *source.shape, channel_count, 8 * image.pixels.itemsize - 1, 7, 0, 0)
    )
    enumerated = struct.pack(">BxxI", 1, _SRGB if channel_count > 2 else _GRAYSCALE)
    boxes += _encode_box(b"colr", b"\2\0\0" + profile if profile and profile != SRGB else enumerated)
    if channel_count in (2, 4):
        channels = [*((index, 0, index + 1) for index in range(channel_count - 1)), (channel_count - 1, 1, 0)]
        boxes += _encode_box(
            b"cdef", struct.pack(">H", channel_count) + b"".join(struct.pack(">3H", *c) for c in channels)
        )
    if image.dpi:
        # Pixels per meter, vertical first, as numerator / 254 * 10 ** exponent.
        exponents = [math.ceil(math.log10(dpi * 10_000 / 65_535)) for dpi in reversed(image.dpi)]
        y, x = (
            round(dpi * 10_000 / 10**exponent) for dpi, exponent in zip(reversed(image.dpi), exponents, strict=True)
        )
        boxes += _encode_box(b"res ", _encode_box(b"resc", struct.pack(">4H2b", y, 254, x, 254, *exponents)))
    return _encode_box(b"jp2h", boxes)
