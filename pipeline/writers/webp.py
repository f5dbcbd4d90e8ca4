"""WebP, through Pillow."""

import io
from dataclasses import replace
from typing import IO

import numpy as np
from PIL import Image

from ..imaging.profiles import SRGB, convert_to_srgb8
from .row_source import RowSource


def write_file(file: IO[bytes], source: RowSource) -> None:
    image = source.image
    if image.original_bytes and image.format == "webp":
        file.write(source.embed_metadata(image.original_bytes, source.profile))
        return
    pixels = source.read_all_rows()
    if source.channel_count < 3:  # WebP has no gray.
        pixels = np.dstack([convert_to_srgb8(pixels[..., :1], source.profile), pixels[..., 1:]])
        source = replace(source, profile=SRGB)
    lossless, buffer = image.format == "webp" and image.lossless, io.BytesIO()
    quality = 20 if lossless else source.quality  # In lossless mode it sets the effort.
    Image.fromarray(pixels).save(
        buffer, "WEBP", lossless=lossless, quality=quality, method=1, icc_profile=source.profile
    )
    file.write(source.embed_metadata(buffer.getvalue()))
