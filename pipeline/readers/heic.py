"""HEIC, through libheif."""

import numpy as np
import pillow_heif

from ..imaging.image import DecodedImage
from ..metadata.extraction import extract_metadata
from ..metadata.metadata import Metadata
from .color_encoding import apply_cicp
from .header import ImageHeader
from .pillow_support import create_image, describe_header, open_header
from .source_file import SourceFile

pillow_heif.register_heif_opener()


def read_header(source: SourceFile) -> ImageHeader:
    header = open_header(source, "HEIF")
    return describe_header("heic", header, header.info.get("bit_depth", 8))


def read_metadata(source: SourceFile, page_index: int) -> Metadata:
    return extract_metadata(source.read_bytes(), xmp_packets=[open_header(source, "HEIF").info.get("xmp") or b""])


def decode_page(source: SourceFile, page_index: int, max_side: int | None) -> DecodedImage:
    header, metadata = open_header(source, "HEIF"), read_metadata(source, 0)
    image = create_image(
        header, np.array(pillow_heif.open_heif(source.read_bytes(), convert_hdr_to_8bit=False)), metadata
    )
    # libheif applies the container's rotation, which EXIF only repeats.
    image.applied_orientation = metadata.orientation
    if nclx := header.info.get("nclx_profile"):
        apply_cicp(image, nclx["color_primaries"], nclx["transfer_characteristics"])
    return image
