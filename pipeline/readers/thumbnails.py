"""Read reduced images for display, without holding a large scan in memory where its format allows."""

import contextlib
import threading
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from ..errors import PhotoError
from ..imaging import profiles
from ..imaging.image import DecodedImage, downscale_image
from . import reading, tiff
from .header import select_reduction
from .source_file import SourceFile

MAX_DECODE_BYTES = 700_000_000
"""The memory limit for a file that can only be decoded whole."""
_LARGE_DECODE_BYTES = 40_000_000
_large_decode_lock = threading.Lock()


def read_thumbnail(
    path: Path, max_side: int, page_index: int = 0, sidecar_names: tuple[str, ...] | None = None
) -> DecodedImage:
    """Return the page upright and at most `max_side` long. Raise `PhotoError`."""
    try:
        with SourceFile(path, sidecar_names) as source, reading.translate_decoder_errors():
            header = reading.read_header(source)
            if header.format == "tiff" and (image := _sample_tiff(source, page_index, max_side)):
                return downscale_image(reading.apply_metadata(image, source), max_side)
            page = header.pages[page_index]
            memory_bytes = page.byte_count * page.memory_factor
            if header.format == "jpeg" and page.memory_factor <= 2:  # A sequential JPEG is decoded at the reduced size.
                memory_bytes /= select_reduction(page, max_side, 8) ** 2
            if memory_bytes + source.size > MAX_DECODE_BYTES:
                raise PhotoError("It is too large to show here.")
            with _large_decode_lock if memory_bytes + source.size > _LARGE_DECODE_BYTES else contextlib.nullcontext():
                return downscale_image(reading.decode_page(source, page_index, max_side), max_side)
    except OSError as error:
        raise PhotoError(f"{path.name} cannot be read: {error.strerror}.") from error


def _sample_tiff(source: SourceFile, page_index: int, max_side: int) -> DecodedImage | None:
    """Take every nth row and column, reading only the strips or tiles that hold them. `None` for other layouts."""
    page = source.parse_once(tiff.TiffIndex).pages[page_index]
    color_count = {PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3}.get(page.photometric, 0)
    has_alpha = tuple(page.extrasamples) == (EXTRASAMPLE.UNASSALPHA,)
    is_plain = page.bitspersample in (8, 16) and page.dtype.kind == "u" and page.axes in ("YX", "YXS")
    if (
        not (color_count and is_plain and page.samplesperpixel >= color_count)
        or EXTRASAMPLE.ASSOCALPHA in page.extrasamples
    ):
        return None
    is_uncompressed = page.compression == COMPRESSION.NONE and page.predictor == 1 and not page.is_tiled
    if not is_uncompressed and np.prod(page.chunks) * page.dtype.itemsize > _LARGE_DECODE_BYTES:
        return None
    tiff.check_byte_counts(page, source.size)
    step = -(-max(page.imagelength, page.imagewidth) // min(2 * max_side, max(max_side, 8192)))
    samples = np.zeros((-(-page.imagelength // step), -(-page.imagewidth // step), page.samplesperpixel), page.dtype)
    (_sample_rows if is_uncompressed else _sample_segments)(page, step, samples)
    image = DecodedImage(
        np.ascontiguousarray(samples[..., :color_count]), metadata=tiff.read_metadata(source, page_index)
    )
    image.alpha = np.ascontiguousarray(samples[..., color_count]) if has_alpha else None
    image.profile = profiles.validate_profile(page.iccprofile, color_count)
    image.dpi = image.metadata.dpi and (image.metadata.dpi[0] / step, image.metadata.dpi[1] / step)
    return image


def _sample_rows(page: Any, step: int, samples: np.ndarray) -> None:
    file, row_bytes = page.parent.filehandle, page.imagewidth * page.samplesperpixel * page.dtype.itemsize
    for index, row in enumerate(range(0, page.imagelength, step)):
        strip_index, row_in_strip = divmod(row, page.rowsperstrip)
        file.seek(page.dataoffsets[strip_index] + row_in_strip * row_bytes)
        values = np.frombuffer(file.read(row_bytes), page.parent.byteorder + page.dtype.char)
        samples[index] = values.reshape(page.imagewidth, -1)[::step]


def _sample_segments(page: Any, step: int, samples: np.ndarray) -> None:
    file, (height, width) = page.parent.filehandle, page.chunks[:2]
    column_count = -(-page.imagewidth // width)
    for index, (offset, byte_count) in enumerate(zip(page.dataoffsets, page.databytecounts, strict=True)):
        top, left = index // column_count * height, index % column_count * width
        if -top % step >= height or not byte_count:
            continue
        file.seek(offset)
        segment = page.decode(file.read(byte_count), index, jpegtables=page.jpegtables)[0][0]
        sampled = segment[-top % step : page.imagelength - top : step, -left % step : page.imagewidth - left : step]
        row, column = -(-top // step), -(-left // step)
        samples[row : row + len(sampled), column : column + sampled.shape[1]] = sampled
