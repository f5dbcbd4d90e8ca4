"""PBM, PGM and PPM, binary or plain. Pillow would reduce 16-bit color to 8 bits."""

import re
from typing import NamedTuple

import numpy as np

from ..imaging.image import DecodedImage
from ..imaging.pixels import scale_samples
from ..metadata.metadata import Metadata
from .header import ImageHeader, PageHeader
from .pillow_support import create_image, decode_samples, open_header
from .source_file import SourceFile

_NUMBER = rb"(?:\s|#[^\r\n]*+)++(\d{1,10})"
_HEADER = re.compile(rb"P[14]%b%b\s|P[2356]%b%b%b\s" % ((_NUMBER,) * 5))


class _Layout(NamedTuple):
    page: PageHeader
    magic_number: int
    max_value: int
    data_offset: int


def _parse_layout(source: SourceFile) -> _Layout:
    if not (match := _HEADER.match(source.stream.read(1 << 16))):
        raise ValueError("its header cannot be read")
    width, height, max_value = [*(int(number) for number in match.groups() if number), 1][:3]
    if not 0 < max_value < 1 << 16:
        raise ValueError(f"its maximum value is {max_value}")
    magic_number = int(match[0][1:2])
    memory_factor = 2 if magic_number > 4 else 8
    page = PageHeader(width, height, 3 if magic_number in (3, 6) else 1, 1 + (max_value > 255), memory_factor)
    return _Layout(page, magic_number, max_value, match.end())


def read_header(source: SourceFile) -> ImageHeader:
    return ImageHeader("pnm", [_parse_layout(source).page])


def read_metadata(source: SourceFile, page_index: int) -> Metadata:
    return Metadata()


def decode_page(source: SourceFile, page_index: int, max_side: int | None) -> DecodedImage:
    data, (page, magic_number, max_value, offset) = source.read_bytes(), _parse_layout(source)
    if magic_number in (1, 4):
        with open_header(source, "PPM") as header:
            return create_image(header, decode_samples(header), Metadata())
    dtype = np.uint8 if page.sample_bytes == 1 else np.uint16
    sample_count = page.pixel_count * page.channel_count
    if magic_number > 4:
        samples = np.frombuffer(data, f">u{page.sample_bytes}", sample_count, offset).astype(dtype)
    else:
        samples = np.fromstring(re.sub(rb"#[^\r\n]*", b"", data[offset:]), dtype, sep=" ")[:sample_count]
    samples = samples.reshape(page.height, page.width, page.channel_count)
    image = DecodedImage(samples if max_value in (255, 65535) else scale_samples(samples, max_value, dtype))
    if magic_number > 4 and re.match(rb"\s?P[1-6]\s", data[offset + page.byte_count :][:4]):
        image.flags.append("frames-dropped")
    return image
