"""BMP and GIF, through Pillow."""

from ..imaging.image import DecodedImage
from ..metadata.metadata import Metadata
from .header import ImageHeader
from .pillow_support import create_image, decode_samples, describe_header, open_header
from .source_file import SourceFile


def read_header(source: SourceFile) -> ImageHeader:
    return describe_header("bitmap", open_header(source, "BMP", "GIF"))


def read_metadata(source: SourceFile, page_index: int) -> Metadata:
    return Metadata()


def decode_page(source: SourceFile, page_index: int, max_side: int | None) -> DecodedImage:
    with open_header(source, "BMP", "GIF") as header:
        return create_image(header, decode_samples(header), Metadata())
