"""Write an image in any output format. The same input gives the same bytes."""

import importlib
from dataclasses import replace
from typing import IO

from ..imaging.image import DecodedImage
from ..imaging.profiles import create_gamma_profile
from ..metadata.embedding import MetadataOverflowError
from .registry import OUTPUT_FORMATS
from .row_source import RowSource

_MASTER_FORMATS = "raw", "psd"
"""Source formats that are not written and whose results are TIFF. Those of the others are PNG."""


def select_format(image: DecodedImage, requested_format: str) -> str:
    """Return `requested_format`, or the source's for "same", unless it is not written or cannot hold `image`."""
    format_name = image.format if requested_format == "same" else requested_format
    if format_name not in OUTPUT_FORMATS:
        return "tiff" if format_name in _MASTER_FORMATS else "png"
    is_too_large = max(image.pixels.shape[:2]) > OUTPUT_FORMATS[format_name].max_side
    return "png" if is_too_large or (format_name == "jpeg" and image.alpha is not None) else format_name


def write_image(file: IO[bytes], source: RowSource, format_name: str) -> str:
    """Write to an empty, readable and seekable `file`. Return the format used: PNG if the metadata needs the room."""
    if format_name != "png" and (gamma := source.image.png_gamma):
        source = replace(source, profile=create_gamma_profile(gamma, source.channel_count))
    try:
        importlib.import_module(f".{format_name}", __package__).write_file(file, source)
    except MetadataOverflowError:
        if format_name not in ("jpeg", "webp"):
            raise
        return write_image(file, source, "png")
    return format_name
