"""The composite image of a Photoshop file (PSD, PSB). Pillow reads only 8 bits, and psd-tools loads every layer."""

import struct
from dataclasses import replace
from typing import NamedTuple

import imagecodecs
import numpy as np

from ..errors import PhotoError
from ..imaging import profiles
from ..imaging.image import DecodedImage
from ..imaging.pixels import get_max_value, has_values_above_white, normalize_depth, scale_by_alpha
from ..metadata.extraction import compute_dpi, extract_metadata
from ..metadata.metadata import Metadata
from .color_encoding import encode_with_srgb_curve
from .header import ImageHeader, PageHeader
from .source_file import SourceFile

_BITMAP, _GRAY, _INDEXED, _RGB, _CMYK, _DUOTONE, _LAB = 0, 1, 2, 3, 4, 8, 9
_COLOR_COUNTS = {_BITMAP: 1, _GRAY: 1, _INDEXED: 1, _RGB: 3, _CMYK: 4, _DUOTONE: 1, _LAB: 3}
_RESOLUTION, _IPTC, _ICC_PROFILE, _VERSION_INFO, _EXIF, _XMP = 1005, 1028, 1039, 1057, 1058, 1060
_RAW, _RLE, _ZIP = 0, 1, 2


class _Layout(NamedTuple):
    is_large_format: bool
    channel_count: int
    height: int
    width: int
    bit_depth: int
    mode: int
    palette: bytes
    resources: dict[int, bytes]
    has_transparency: bool
    data_offset: int


def _parse_layout(source: SourceFile) -> _Layout:
    stream = source.stream
    version, channel_count, height, width, bit_depth, mode = struct.unpack(">4xH6xHIIHH", stream.read(26))
    if mode not in _COLOR_COUNTS or channel_count < _COLOR_COUNTS[mode] or bit_depth not in (1, 8, 16, 32):
        raise PhotoError("Its colour mode is not read. Save it as RGB or greyscale first.")

    def read_number(byte_count: int) -> int:
        return int.from_bytes(stream.read(byte_count))

    palette, resources = stream.read(min(read_number(4), source.size)), {}
    resources_end = min(read_number(4) + stream.tell(), source.size)
    while stream.tell() + 12 <= resources_end:
        resource_id = read_number(6) & 0xFFFF
        stream.seek(read_number(1) | 1, 1)  # The name, padded to an even length.
        size, start = read_number(4), stream.tell()
        if resource_id in (_RESOLUTION, _IPTC, _ICC_PROFILE, _VERSION_INFO, _EXIF, _XMP):
            resources[resource_id] = stream.read(min(size, source.size))
        stream.seek(start + size + size % 2)
    stream.seek(resources_end)
    layers_size, layers_start = read_number(4 * version), stream.tell()
    # A negative layer count marks the first extra channel as transparency. Otherwise it is a saved selection.
    layers = stream.read(min(layers_size, 4096))
    if any(layers[: 4 * version]):
        has_transparency = layers[4 * version : 4 * version + 1] >= b"\x80"
    else:  # Deeper files keep their layers in a tagged block, or flag transparency with one.
        count_offset = max(layers.find(b"8BIMLr"), layers.find(b"8B64Lr")) + 8 + 4 * version
        has_transparency = b"8BIMMt" in layers[:64] or (b"Lr" in layers[:64] and layers[count_offset:][:1] >= b"\x80")
    has_transparency &= channel_count > _COLOR_COUNTS[mode]
    dimensions = channel_count, height, width, bit_depth, mode
    return _Layout(version == 2, *dimensions, palette, resources, has_transparency, layers_start + layers_size)


def read_header(source: SourceFile) -> ImageHeader:
    layout = source.parse_once(_parse_layout)
    channel_count = max(layout.channel_count, 3 if layout.mode == _INDEXED else 1)
    page = PageHeader(layout.width, layout.height, channel_count, -(-layout.bit_depth // 8), 4)
    return ImageHeader("psd", [page], sum(len(layout.resources.get(key, b"")) for key in (_IPTC, _EXIF, _XMP)))


def read_metadata(source: SourceFile, page_index: int) -> Metadata:
    resources = source.parse_once(_parse_layout).resources
    # Exiv2 does not read PSB, so it gets a PSD that has only the metadata resources.
    values = {key: resources[key] for key in (_IPTC, _EXIF) if key in resources}
    blocks = b"".join(
        struct.pack(">4sHHI", b"8BIM", key, 0, len(value)) + value + bytes(len(value) % 2)
        for key, value in values.items()
    )
    data = struct.pack(">4sH24xI", b"8BPS", 1, len(blocks)) + blocks + bytes(128)  # Exiv2 probes past the end.
    metadata = extract_metadata(data, xmp_packets=[resources.get(_XMP, b"")])
    x, y = struct.unpack(">I4xI4x", resources.get(_RESOLUTION, b"")[:16].ljust(16, b"\0"))
    # Photoshop stores its pixels upright.
    return replace(metadata, orientation=1, dpi=compute_dpi(x / 65536, y / 65536, 2) or metadata.dpi)


def decode_page(source: SourceFile, page_index: int, max_side: int | None) -> DecodedImage:
    layout = source.parse_once(_parse_layout)
    if layout.resources.get(_VERSION_INFO, b"")[4:5] == b"\0":
        raise PhotoError('It has layers but no composite picture. Save it with "Maximize compatibility" on.')
    color_count = _COLOR_COUNTS[layout.mode]
    planes = _decode_planes(source.read_bytes(), layout, color_count + layout.has_transparency)
    flags = ["highlights-clipped"] if has_values_above_white(planes[0]) else []
    samples = normalize_depth(np.stack(list(planes), -1, dtype=planes.dtype.newbyteorder("=")), layout.bit_depth)
    del planes
    pixels, profile = samples[..., :color_count], layout.resources.get(_ICC_PROFILE)
    if layout.mode == _INDEXED:
        pixels = np.frombuffer(layout.palette, np.uint8).reshape(3, 256).T[pixels[..., 0]]
    elif layout.mode == _CMYK:
        pixels, profile = profiles.convert_to_srgb(~pixels, profiles.validate_profile(profile, 4)), profiles.SRGB
    elif layout.mode == _LAB:
        pixels, profile = profiles.convert_lab_to_srgb(pixels, signed=False), profiles.SRGB
    image = replace(DecodedImage.from_samples(pixels), bilevel=layout.bit_depth == 1, flags=flags)
    if layout.has_transparency:
        image.set_alpha(samples[..., color_count])
    if image.alpha is not None:  # The composite is blended with white.
        scale_by_alpha(inverse := ~image.pixels, image.alpha, -1)
        image.pixels = get_max_value(inverse) - inverse
    if layout.bit_depth == 32:  # Linear light, whatever the profile says.
        encode_with_srgb_curve(image)
    else:
        image.profile = profiles.validate_profile(profile, image.pixels.shape[2])
    image.metadata = read_metadata(source, 0)
    image.dpi = image.metadata.dpi
    return image


def _decode_planes(data: bytes, layout: _Layout, plane_count: int) -> np.ndarray:
    """Return the first `plane_count` channels as (planes, H, W), big-endian."""
    compression, offset = int.from_bytes(data[layout.data_offset : layout.data_offset + 2]), layout.data_offset + 2
    stored: bytes | bytearray | memoryview = memoryview(data)[offset:]
    row_count, row_bytes = plane_count * layout.height, -(-layout.width * layout.bit_depth // 8)
    if compression == _RLE:
        sizes = np.frombuffer(stored, ">u4" if layout.is_large_format else ">u2", layout.channel_count * layout.height)
        packed = stored[sizes.nbytes : sizes.nbytes + int(sizes[:row_count].sum(dtype=np.int64))]
        stored = imagecodecs.packbits_decode(packed, out=row_count * row_bytes)
    elif compression != _RAW:
        stored = imagecodecs.zlib_decode(stored, out=layout.channel_count * layout.height * row_bytes)
    rows = np.frombuffer(stored, np.uint8, row_count * row_bytes).reshape(plane_count, layout.height, row_bytes)
    if layout.bit_depth == 1:
        return np.unpackbits(~rows, -1, layout.width)
    planes = rows.view({8: "u1", 16: ">u2", 32: ">f4"}[layout.bit_depth])
    if compression <= _ZIP:
        return planes
    if layout.bit_depth == 32:  # Prediction applies to the bytes, which each row groups by significance.
        return np.ascontiguousarray(rows.cumsum(-1, np.uint8).reshape(*planes.shape[:2], 4, -1).swapaxes(2, 3)).view(
            ">f4"
        )[..., 0]
    return planes.cumsum(-1, planes.dtype.newbyteorder("="))
