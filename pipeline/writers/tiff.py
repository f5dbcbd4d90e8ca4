"""TIFF, strip by strip. Exiv2 rewrites a whole file in memory, so the strips are appended to a one-pixel template."""

import functools
import io
from typing import IO, Any

import numpy as np
import tifffile
from isal import isal_zlib

from ..imaging.pixels import iterate_strips
from ..metadata.embedding import translate_file_to_xmp
from .row_source import RowSource, compute_horizontal_differences

MAX_CLASSIC_TIFF_BYTES = 4_000_000_000
_STRIP_PIXELS = 1 << 17
_XMP_TAG, _IPTC_TAG = 700, 33723


def write_file(file: IO[bytes], source: RowSource) -> None:
    height, width = source.shape
    is_compressed = source.image.compressed or source.channel_count in (2, 4)
    strips = list(iterate_strips(height, width, source.row_multiple, _STRIP_PIXELS))

    def encode_strip(rows: slice) -> bytes | memoryview:
        strip = np.ascontiguousarray(source.get_rows(rows))
        if source.channel_count in (2, 4) and not (strip[-1].any() or strip.any()):  # Above or below a cut-out.
            return _compress_zeros(strip.nbytes)
        return (
            isal_zlib.compress(compute_horizontal_differences(strip).data, 1) if is_compressed else strip.data.cast("B")
        )

    template_size = file.write(_create_template(source, is_compressed))
    byte_counts = [file.write(encode_strip(rows)) for rows in strips]
    file.seek(0)
    with tifffile.TiffFile(file, name="result", mode="r+") as tiff:
        tags, offset_type = tiff.pages.first.tags, "Q" if tiff.is_bigtiff else "I"
        for name, value in {"ImageWidth": width, "ImageLength": height, "RowsPerStrip": strips[0].stop}.items():
            tags[name].overwrite(value, dtype="I")
        tags["StripOffsets"].overwrite(np.cumsum([template_size, *byte_counts[:-1]]).tolist(), dtype=offset_type)
        tags["StripByteCounts"].overwrite(byte_counts, dtype=offset_type)


@functools.lru_cache(8)
def _compress_zeros(byte_count: int) -> bytes:
    return isal_zlib.compress(bytes(byte_count), 1)


def _create_template(source: RowSource, is_compressed: bool) -> bytes:
    channel_count = source.channel_count
    layout: dict[str, Any] = {
        "photometric": "rgb" if channel_count > 2 else "minisblack",
        "planarconfig": "contig" if channel_count > 1 else None,
        "extrasamples": ["unassalpha"] if channel_count in (2, 4) else None,
        "compression": "adobe_deflate" if is_compressed else None,
        "predictor": is_compressed,
        "resolution": source.image.dpi,
        "iccprofile": source.profile,
        "metadata": None,
        "software": False,
    }
    pixel = np.zeros((1, 1, channel_count) if channel_count > 1 else (1, 1), source.image.pixels.dtype)
    tifffile.imwrite(buffer := io.BytesIO(), pixel, **layout)
    template = source.embed_metadata(buffer.getvalue())
    if source.shape[0] * source.shape[1] * pixel.nbytes <= MAX_CLASSIC_TIFF_BYTES:
        return template
    # Exiv2 cannot write BigTIFF. Text tags, IPTC and XMP are copied, and the EXIF directories are translated to XMP.
    with tifffile.TiffFile(io.BytesIO(translate_file_to_xmp(template))) as tiff:
        tags = [tag.astuple() for tag in tiff.pages.first.tags if tag.dtype == 2 or tag.code in (_XMP_TAG, _IPTC_TAG)]
    tifffile.imwrite(buffer := io.BytesIO(), pixel, bigtiff=True, extratags=tags, **layout)
    return buffer.getvalue()
