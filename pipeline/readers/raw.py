"""Camera and scanner raw files, developed by LibRaw to 16-bit sRGB with the file's white balance."""

import io
from dataclasses import replace

import rawpy

from ..errors import PhotoError
from ..imaging import profiles
from ..imaging.image import DecodedImage
from ..metadata.extraction import extract_metadata
from ..metadata.metadata import Metadata
from . import tiff
from .header import ImageHeader, PageHeader, select_reduction
from .source_file import SourceFile

# rawpy's compiled module has no type information.
# pyright: reportAttributeAccessIssue=false, reportPrivateImportUsage=false

_FLIP_ORIENTATIONS = 1, 2, 4, 3, 5, 8, 6, 7
"""The EXIF orientation for each of LibRaw's flip codes."""
_SRGB_CURVE = 2.4, 12.92


def _parse_header(source: SourceFile) -> tuple[PageHeader, int] | None:
    """Return the page and its orientation, or `None` for an ordinary TIFF, as some scanners' NEF and FFF files are."""
    with rawpy.RawPy() as raw:
        try:
            raw.open_buffer(io.BytesIO(source.read_bytes()))
        except rawpy.LibRawError as error:
            if source.read_bytes()[:4] in (b"II*\0", b"MM\0*") and not tiff.has_raw_data(source):
                return None
            raise PhotoError("This raw file is damaged or cut off, or its camera is not supported.") from error
        sizes = raw.sizes
    return PageHeader(sizes.width, sizes.height, 3, 2, 5), _FLIP_ORIENTATIONS[sizes.flip % 8]


def read_header(source: SourceFile) -> ImageHeader:
    parsed = source.parse_once(_parse_header)
    return ImageHeader("raw", [parsed[0]]) if parsed else tiff.read_header(source)


def read_metadata(source: SourceFile, page_index: int) -> Metadata:
    _, orientation = source.parse_once(_parse_header) or (None, 1)
    return replace(extract_metadata(source.read_bytes()), orientation=orientation)


def decode_page(source: SourceFile, page_index: int, max_side: int | None) -> DecodedImage:
    page = read_header(source).pages[0]
    with rawpy.RawPy() as raw:
        try:
            raw.open_buffer(io.BytesIO(source.read_bytes()))
            samples = raw.postprocess(
                half_size=select_reduction(page, max_side, 2) == 2,
                use_camera_wb=True,
                no_auto_bright=True,
                gamma=_SRGB_CURVE,
                output_bps=16,
                user_flip=0,
            )
        except rawpy.LibRawError as error:
            raise PhotoError("This raw file is damaged or cut off, or its compression is not supported.") from error
    image = DecodedImage.from_samples(samples)
    image.metadata, scale = read_metadata(source, 0), samples.shape[1] / page.width
    image.profile = profiles.validate_profile(profiles.SRGB, image.pixels.shape[2])
    image.dpi = image.metadata.dpi and (image.metadata.dpi[0] * scale, image.metadata.dpi[1] * scale)
    return image
