"""JPEG's segment structure, and the metadata segments that Exiv2 does not handle."""

import hashlib
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

MAX_XMP_BYTES = 65_000
"""The capacity of one segment."""
APP0, APP1, APP14, COM, SOS, DNL, EOI = 0xE0, 0xE1, 0xEE, 0xFE, 0xDA, 0xDC, 0xD9
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_EXIF_PREFIX, _XMP_PREFIX = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0"
_EXTENSION_PREFIX = b"http://ns.adobe.com/xmp/extension/\0"


class Segment(NamedTuple):
    marker: int
    start: int
    """The offset of the marker. The payload starts 4 bytes later."""
    end: int


def iterate_segments(data: bytes) -> Iterator[Segment]:
    """Yield the segments of the first image. A scan's entropy-coded data lies between its segment and the next."""
    end = 2
    while match := _MARKER.search(data, end):
        marker, start = match[0][1], match.start()
        end = start + 2 + (0 if marker == EOI else int.from_bytes(data[start + 2 : start + 4]))
        yield Segment(marker, start, end)
        if marker == EOI:
            return


def encode_segment(marker: int, payload: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def _list_app1_payloads(data: bytes, prefix: bytes) -> list[bytes]:
    payloads = []
    for marker, start, end in iterate_segments(data):
        if marker == SOS:
            break
        if marker == APP1 and data.startswith(prefix, start + 4):
            payloads.append(data[start + 4 + len(prefix) : end])
    return payloads


def list_exif_blocks(data: bytes) -> list[bytes]:
    return _list_app1_payloads(data, _EXIF_PREFIX)


def list_xmp_packets(data: bytes) -> list[bytes]:
    """Return the main packets, then the extensions that they name by GUID. Other extensions are stale."""
    packets = _list_app1_payloads(data, _XMP_PREFIX)
    guids = re.findall(rb"HasExtendedXMP\W{1,8}([0-9A-Fa-f]{32})", b"".join(packets))
    # Each chunk starts with the GUID, the extension's length and the chunk's offset.
    chunks = sorted(set(_list_app1_payloads(data, _EXTENSION_PREFIX))) if guids else []
    return packets + [b"".join(chunk[40:] for chunk in chunks if chunk[:32] == guid) for guid in guids[:1]]


def compute_guid(extension: bytes) -> bytes:
    return hashlib.md5(extension, usedforsecurity=False).hexdigest().upper().encode()


def insert_extended_xmp(data: bytes, extension: bytes) -> bytes:
    byte_offset = next(start for marker, start, _ in iterate_segments(data) if marker not in (APP0, APP1))
    prefix = _EXTENSION_PREFIX + compute_guid(extension) + struct.pack(">I", len(extension))
    segments = [
        encode_segment(APP1, prefix + struct.pack(">I", offset) + extension[offset : offset + MAX_XMP_BYTES])
        for offset in range(0, len(extension), MAX_XMP_BYTES)
    ]
    return b"".join([data[:byte_offset], *segments, data[byte_offset:]])
