"""Rewrite an irregular but complete JPEG as a regular one, without decoding it."""

from typing import NamedTuple

from ..metadata.jpeg_segments import APP0, APP14, COM, DNL, EOI, SOS, encode_segment, iterate_segments

_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL_MARKERS, _ARITHMETIC_MARKERS = (0xC0, 0xC1, 0xC9), range(0xC9, 0xD0)
_ALL_COEFFICIENTS = (1 << 64) - 1
END_MARKER = b"\xff\xd9"


class RegularJpeg(NamedTuple):
    data: bytes
    """The same coded image without metadata, stray bytes, further frames or a trailing video."""
    is_arithmetic: bool
    has_all_scans: bool
    had_end_marker: bool


def regularize_jpeg(data: bytes) -> RegularJpeg:
    """Also take the height from a DNL marker, and correct the spectral selection of sequential scans."""
    view, pieces = memoryview(data), list[bytes | bytearray | memoryview]([data[:2]])
    frame, marker, scan_start = bytearray(), None, None
    final_coefficients: dict[int, int] = {}  # By component ID, a bit for each coefficient at full precision.
    for marker, start, end in iterate_segments(data):
        if scan_start is not None:
            pieces.append(view[scan_start:start])
        scan_start, segment = end if marker == SOS else None, bytearray(view[start:end])
        if marker in _FRAME_MARKERS and not frame:
            pieces.append(frame := segment)
            final_coefficients = dict.fromkeys(frame[10::3], 0)
        elif marker == DNL:
            if len(segment) == 6 and len(frame) > 7 and any(segment[4:]):
                frame[5:7] = segment[4:]
        elif marker == SOS and frame and len(segment) >= 10:
            if frame[1] in _SEQUENTIAL_MARKERS:
                segment[-3:] = 0, 63, 0
            first, last, approximation = segment[-3:]
            for component in set(segment[5:-3:2]) & final_coefficients.keys() if not approximation & 0xF else ():
                final_coefficients[component] |= (2 << last) - (1 << first)
            pieces.append(segment)
        elif marker == APP0 and segment[4:9] == b"JFIF\0":  # JFIF's and Adobe's segments define the channels.
            pieces.append(encode_segment(APP0, b"JFIF\0\1\1" + segment[11:16].ljust(5, b"\1") + bytes(2)))
        elif (marker, segment[4:9]) == (APP14, b"Adobe") or not (APP0 <= marker <= COM or marker == EOI):
            pieces.append(segment)
    if scan_start is not None:
        pieces.append(view[scan_start:])
    return RegularJpeg(
        b"".join([*pieces, END_MARKER]),
        is_arithmetic=bool(frame) and frame[1] in _ARITHMETIC_MARKERS,
        has_all_scans=all(bits == _ALL_COEFFICIENTS for bits in final_coefficients.values()),
        had_end_marker=marker == EOI,
    )
