"""Exiv2 reads neither BigTIFF nor later pages, so their tags are copied into a classic TIFF without pixels."""

import struct

import tifffile

PHOTOSHOP_LAYERS_TAG = 37724
EXCLUDED_TAGS = (273, 279, 288, 289, 324, 325, 330, 347, 513, 514, 37500, PHOTOSHOP_LAYERS_TAG, 50740, 50828)
"""Strips, tiles, JPEG tables, further images and maker notes point into the file; layers and raw data are pixels."""
_SUBDIRECTORY_TAGS = (34665, 34853, 40965)
_TYPE_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8}

type Tags = dict[int, tuple[int, int, bytes] | Tags]
"""By code: the type, count and stored bytes, or a subdirectory."""


class _DirectoryReader:
    """Reads at most `max_bytes` in all, and skips whatever lies beyond the end of the file."""

    def __init__(self, tiff: tifffile.TiffFile, max_bytes: int) -> None:
        self._tiff, self._remaining_bytes = tiff, max_bytes

    def read_directory(self, offset: int, depth: int = 0) -> Tags:
        layout, tags = self._tiff.tiff, {}
        entry_count = self._parse_number(self._read_bytes(offset, layout.tagnosize))
        entries = self._read_bytes(offset + layout.tagnosize, entry_count * layout.tagsize)
        for code, tag_type, count, value in struct.iter_unpack(layout.tagheaderformat, entries):
            size = count * _TYPE_SIZES.get(tag_type, 0)
            if code in _SUBDIRECTORY_TAGS:
                if depth < 2 and code not in tags:
                    tags[code] = self.read_directory(self._parse_number(value[: 8 if tag_type >= 16 else 4]), depth + 1)
            elif size and code not in EXCLUDED_TAGS:
                stored = value[:size] if size <= len(value) else self._read_bytes(self._parse_number(value), size)
                if stored:
                    tags[code] = tag_type, count, stored
        return tags

    def _parse_number(self, stored: bytes) -> int:
        return int.from_bytes(stored, "little" if self._tiff.byteorder == "<" else "big")

    def _read_bytes(self, offset: int, size: int) -> bytes:
        file = self._tiff.filehandle
        if size > self._remaining_bytes or offset + size > file.size:
            return b""
        self._remaining_bytes -= size
        file.seek(offset)
        return file.read(size)


def copy_page_tags(tiff: tifffile.TiffFile, offset: int, max_bytes: int) -> bytes:
    """A later page inherits the tags that it lacks from the first, which often has the caption and rights."""
    reader = _DirectoryReader(tiff, max_bytes)
    tags = reader.read_directory(tiff.pages.first.offset)
    if offset != tiff.pages.first.offset:
        tags |= reader.read_directory(offset)
    result = bytearray(b"II*\0\0\0\0\0" if tiff.byteorder == "<" else b"MM\0*\0\0\0\0")
    struct.pack_into(f"{tiff.byteorder}I", result, 4, _append_directory(result, tags, tiff.byteorder))
    return bytes(result)


def _append_directory(result: bytearray, tags: Tags, byte_order: str) -> int:
    """Append the values, then their directory. Return the directory's offset."""
    entries = []
    for code, tag in sorted(tags.items()):
        if isinstance(tag, dict):
            tag = 4, 1, struct.pack(f"{byte_order}I", _append_directory(result, tag, byte_order))
        tag_type, count, stored = tag
        entries.append(struct.pack(f"{byte_order}HHI4s", code, tag_type, count, stored))
        if len(stored) > 4:
            entries[-1] = struct.pack(f"{byte_order}HHII", code, tag_type, count, len(result))
            result += stored + bytes(len(stored) % 2)
    offset = len(result)
    result += struct.pack(f"{byte_order}H", len(entries)) + b"".join(entries) + bytes(4)
    return offset
