"""Read any supported file: the header first, then the pixels of each page."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ..errors import PhotoError
from ..imaging.image import DecodedImage, apply_orientation
from ..metadata.extraction import check_metadata_size
from ..metadata.lineage import Lineage
from ..metadata.metadata import Metadata
from ..metadata.regions import ORIENTATION_MATRICES, compose_orientations, invert_orientation
from ..metadata.sidecar_merging import merge_sidecars
from .color_encoding import apply_exif_color_space
from .header import ImageHeader, check_page_count
from .registry import SIGNATURE_BYTES, detect_format, load_reader
from .source_file import SourceFile

MAX_PIXELS = 1_000_000_000


@contextlib.contextmanager
def translate_decoder_errors() -> Iterator[None]:
    """Raise any exception from a decoder as `PhotoError`, except I/O errors and `MemoryError`."""
    try:
        yield
    except PhotoError, MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise
        detail = "its header cannot be read" if "cannot identify" in str(error) else str(error) or type(error).__name__
        raise PhotoError(f"The file is damaged or cut off ({detail}).") from error


def read_header(source: SourceFile) -> ImageHeader:
    """Read the page sizes, and refuse a file that exceeds a limit."""
    return source.parse_once(_read_checked_header)


def _read_checked_header(source: SourceFile) -> ImageHeader:
    if not (signature := source.stream.read(SIGNATURE_BYTES)):
        raise PhotoError("The file is empty.")
    if not (format_name := detect_format(signature, source.path.suffix)):
        raise PhotoError("The file is not a picture in any format that Albumen reads.")
    reader = load_reader(format_name)
    with translate_decoder_errors():
        header = reader.read_header(source)
    check_page_count(len(header.pages))
    check_metadata_size(header.stored_metadata_bytes)
    for page in header.pages:
        if page.pixel_count > MAX_PIXELS:
            raise PhotoError(f"At {page.width} × {page.height} pixels it is over the limit of 1 gigapixel.")
        if min(page.width, page.height) <= 0:
            raise PhotoError("The file is damaged: its header gives no size.")
    sidecar_bytes = sum(len(sidecar.content or b"") for sidecar in source.sidecars)
    return ImageHeader(header.format, header.pages, header.stored_metadata_bytes + sidecar_bytes)


def decode_page(source: SourceFile, page_index: int = 0, max_side: int | None = None) -> DecodedImage:
    """Return one page upright, at full depth. Its longer side may be reduced, but never below `max_side`."""
    format_name = read_header(source).format
    with translate_decoder_errors():
        image = load_reader(format_name).decode_page(source, page_index, max_side)
        image.format = image.format or format_name
        return apply_metadata(image, source)


def apply_metadata(image: DecodedImage, source: SourceFile) -> DecodedImage:
    """Merge the sidecars, then apply the orientation and color space that the metadata declares."""
    metadata = merge_sidecars(image.metadata, source.sidecars, source.path.suffix)
    apply_orientation(image, compose_orientations(invert_orientation(image.applied_orientation), metadata.orientation))
    image.applied_orientation = metadata.orientation
    image.metadata = metadata.transform_regions(ORIENTATION_MATRICES[metadata.orientation])
    apply_exif_color_space(image)
    image.flags = list(dict.fromkeys([*image.flags, *metadata.flags]))
    return image


def read_image(path: Path, page_index: int = 0) -> DecodedImage:
    with SourceFile(path) as source:
        return decode_page(source, page_index)


def read_metadata(path: Path, sidecar_names: tuple[str, ...] | None = None) -> Metadata:
    """Return the first page's metadata without decoding pixels."""
    with SourceFile(path, sidecar_names) as source, translate_decoder_errors():
        metadata = load_reader(read_header(source).format).read_metadata(source, 0)
        return merge_sidecars(metadata, source.sidecars, path.suffix)


def read_lineage(path: Path) -> Lineage | None:
    """Return `None` unless `path` is an image that Albumen wrote."""
    try:
        return read_metadata(path, ()).lineage
    except PhotoError:
        return None
