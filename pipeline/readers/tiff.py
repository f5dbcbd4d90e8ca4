"""TIFF and BigTIFF, through tifffile."""

import io
import logging
import re
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile
from PIL import Image, TiffImagePlugin
from tifffile import COMPRESSION, EXTRASAMPLE, FILETYPE, PHOTOMETRIC

from ..errors import PhotoError
from ..imaging import profiles
from ..imaging.image import DecodedImage
from ..imaging.pixels import has_values_above_white, normalize_depth, scale_by_alpha
from ..metadata.extraction import MAX_METADATA_BYTES, extract_metadata
from ..metadata.metadata import Metadata
from ..metadata.tiff_tags import EXCLUDED_TAGS, PHOTOSHOP_LAYERS_TAG, copy_page_tags
from . import pillow_support  # noqa: F401  It lifts Pillow's pixel limit.
from .header import ImageHeader, PageHeader, check_page_count
from .registry import load_reader
from .source_file import SourceFile

logging.getLogger("tifffile").setLevel(logging.CRITICAL)
TiffImagePlugin.READ_LIBTIFF = True  # Pillow's own decoder misreads YCbCr.

_COLOR_COUNTS = {
    **dict.fromkeys((PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.PALETTE), 1),
    **dict.fromkeys((PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB), 3),
    PHOTOMETRIC.SEPARATED: 4,
}
_ICC_PROFILE_TAG = 34675
_BUFFER_BYTES = 1 << 23
_INFRARED_SOFTWARE = re.compile("vuescan|silverfast", re.IGNORECASE)


class TiffIndex:
    """The real pages of a file, parsed once. Thumbnails, pyramid levels, masks and infrared images are not pages."""

    def __init__(self, source: SourceFile) -> None:
        self.tiff = tifffile.TiffFile(
            source.open_reader(), name="scan", is_lsm=False, is_ndpi=False, is_scanimage=False
        )
        self.directories: list[Any] = []
        for directory in self.tiff.pages:
            self.directories.append(directory.aspage())
            check_page_count(len(self.directories) // 4)  # A page may have a thumbnail, a mask and infrared.
        if not self.directories:
            raise PhotoError("The file is damaged or cut off: it has no pages.")
        self.tiff.filehandle.seek(self.tiff.pages.next_page_offset or 0)
        next_offset = self.tiff.filehandle.read(self.tiff.tiff.offsetsize)
        if int.from_bytes(next_offset, "little" if self.tiff.byteorder == "<" else "big") >= source.size:
            raise PhotoError(f"The file is cut off after page {len(self.directories)}.")
        self.pages: list[Any] = []
        self.infrared_pages: dict[int, Any] = {}
        # Where the first directory is only a thumbnail, the image is in its subdirectory.
        for directories in (self.directories, self.directories[0].pages or ()):
            for directory in () if self.pages else (directory.aspage() for directory in directories):
                if self.pages and _is_infrared(directory, self.pages[-1]):
                    self.infrared_pages[len(self.pages) - 1] = directory
                elif not directory.subfiletype & (FILETYPE.REDUCEDIMAGE | FILETYPE.MASK):
                    self.pages.append(directory)
        self.pages = self.pages or self.directories[:1]


def _is_infrared(directory: Any, page: Any) -> bool:
    """SilverFast and VueScan store infrared as a further gray image of the same size and depth."""
    is_same_layout = directory.shape == (page.imagelength, page.imagewidth) and directory.dtype == page.dtype
    if not is_same_layout or directory.bitspersample < 8 or directory.subfiletype & FILETYPE.REDUCEDIMAGE:
        return False
    is_scanner_pair = (
        page.samplesperpixel == 3 and page.bitspersample == 16 and _INFRARED_SOFTWARE.search(page.software)
    )
    return bool(directory.subfiletype & FILETYPE.MASK or (is_scanner_pair and "PageNumber" not in directory.tags))


def has_raw_data(source: SourceFile) -> bool:
    index = source.parse_once(TiffIndex)
    return index.pages[0].photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW) or index.directories[0].is_dng


def read_header(source: SourceFile) -> ImageHeader:
    if has_raw_data(source):  # A DNG under another name.
        return load_reader("raw").read_header(source)
    index = source.parse_once(TiffIndex)
    pages = [_describe_page(page, page_index in index.infrared_pages) for page_index, page in enumerate(index.pages)]
    first_bytes, *later_bytes = map(_measure_metadata, index.directories)
    return ImageHeader("tiff", pages, first_bytes + max(later_bytes, default=0))


def _measure_metadata(page: Any) -> int:
    return sum(tag.valuebytecount for tag in page.tags if tag.code not in (*EXCLUDED_TAGS, _ICC_PROFILE_TAG))


def _describe_page(page: Any, has_infrared_page: bool) -> PageHeader:
    bit_depth = int(np.max(page.bitspersample))
    is_plain = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) and page.samplesperpixel in (1, 3)
    is_converted = not is_plain or bit_depth not in (8, 16) or page.axes.startswith("S")
    is_transposed = page.tags.valueof("Orientation", 1) > 4
    channel_count = (3 if page.photometric == PHOTOMETRIC.PALETTE else page.samplesperpixel) + has_infrared_page
    header = PageHeader(page.imagewidth, page.imagelength, channel_count, -(-bit_depth // 8), 6)
    if _needs_libtiff(page) or not header.byte_count:
        return header
    # A strip is copied and unpacked beside the image, and there may be only one. Its codec may copy it again.
    strip_factor = 2 / max(len(page.dataoffsets), 1) + max(page.databytecounts, default=0) / header.byte_count
    return replace(
        header, memory_factor=1 + max(is_converted + is_transposed, 0 if page.is_contiguous else strip_factor)
    )


def read_metadata(source: SourceFile, page_index: int) -> Metadata:
    """Exiv2 gets the whole file if it has a maker note, whose offsets point anywhere in it."""
    index = source.parse_once(TiffIndex)
    page, tiff = index.pages[page_index], index.tiff
    xmp = page.tags.valueof("XMP", b"")
    packets = [xmp] if isinstance(xmp, bytes | str) else []
    is_supported = page is index.directories[0] and not tiff.is_bigtiff and PHOTOSHOP_LAYERS_TAG not in page.tags
    exif = page.tags.valueof("ExifTag") if is_supported else None
    if isinstance(exif, dict) and "MakerNote" in exif:
        metadata = extract_metadata(source.read_bytes(), xmp_packets=packets)
        if "metadata-lost" not in metadata.flags:
            return metadata
    metadata = extract_metadata(copy_page_tags(tiff, page.offset, 2 * MAX_METADATA_BYTES), xmp_packets=packets)
    # A page does not inherit the first page's orientation.
    orientation = page.tags.valueof("Orientation", 1)
    return replace(metadata, orientation=int(orientation) if orientation in range(1, 9) else 1)


def decode_page(source: SourceFile, page_index: int, max_side: int | None) -> DecodedImage:
    source.read_buffer()
    index = source.parse_once(TiffIndex)
    page = index.pages[page_index]
    if page.photometric not in _COLOR_COUNTS:
        raise PhotoError("It holds a kind of TIFF data that is not a finished picture.")
    check_byte_counts(page, source.size)
    metadata = read_metadata(source, page_index)
    image = (
        _decode_with_libtiff(source, page)
        if _needs_libtiff(page)
        else _convert_samples(page, _read_samples(source, page))
    )
    image.metadata, image.dpi, image.compressed = metadata, metadata.dpi, page.compression != COMPRESSION.NONE
    if _needs_libtiff(page):  # Pillow has applied the orientation.
        image.applied_orientation = image.metadata.orientation
        image.dpi = (image.dpi[1], image.dpi[0]) if image.dpi and image.applied_orientation > 4 else image.dpi
    if infrared_page := index.infrared_pages.get(page_index):
        image.infrared = normalize_depth(infrared_page.asarray(maxworkers=1), infrared_page.bitspersample)
    if image.infrared is not None:
        image.flags.append("infrared-dropped")
    return image


def check_byte_counts(page: Any, file_size: int) -> None:
    """Refuse a truncated page. Some scanners write 0 for uncompressed strips, whose sizes follow from the page's."""
    if page.compression == COMPRESSION.NONE and not page.is_tiled and not any(page.databytecounts):
        plane_count = page.samplesperpixel if page.axes.startswith("S") else 1
        row_bytes = -(-page.imagewidth * page.samplesperpixel // plane_count * int(np.max(page.bitspersample)) // 8)
        tops = range(0, page.imagelength, page.rowsperstrip)
        page.databytecounts = (
            tuple(row_bytes * min(page.rowsperstrip, page.imagelength - top) for top in tops) * plane_count
        )
        vars(page).pop("is_contiguous", None)
    ends = (start + length for start, length in zip(page.dataoffsets, page.databytecounts, strict=True))
    if max(ends) > file_size or not (page.is_tiled or (all(page.databytecounts) and all(page.dataoffsets))):
        raise PhotoError("The file is cut off: part of the picture is missing.")


def _needs_libtiff(page: Any) -> bool:
    """tifffile reads neither subsampled YCbCr nor most of the old-style JPEG that early scanners wrote."""
    is_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and page.compression != COMPRESSION.JPEG
    return is_ycbcr or page.compression == COMPRESSION.OJPEG


def _open_with_pillow(source: SourceFile) -> Image.Image:
    return Image.open(io.BytesIO(source.read_bytes()), formats=["TIFF"])


def _decode_with_libtiff(source: SourceFile, page: Any) -> DecodedImage:
    pages = source.parse_once(_open_with_pillow)
    pages.seek(page.treeindex[0])
    image = DecodedImage.from_samples(np.array(pages.convert("L" if page.samplesperpixel == 1 else "RGB")))
    image.profile = profiles.validate_profile(page.iccprofile, image.pixels.shape[2])
    return image


def _read_samples(source: SourceFile, page: Any) -> np.ndarray:
    """The only image of an uncompressed file is used where it lies in the file's buffer, which saves a copy."""
    index, offset = source.parse_once(TiffIndex), page.dataoffsets[0]
    is_whole_file = len(index.pages) == 1 and not index.infrared_pages and page.nbytes > 0.9 * source.size
    if is_whole_file and page.is_final and offset % page.dtype.itemsize == 0 and (buffer := source.take_buffer()):
        samples = np.ndarray(page.shape, page.dtype, buffer, offset)
        return samples if np.dtype(index.tiff.byteorder + page.dtype.char).isnative else samples.byteswap(inplace=True)
    return page.asarray(maxworkers=1, buffersize=_BUFFER_BYTES)


def _convert_samples(page: Any, samples: np.ndarray) -> DecodedImage:
    samples = np.atleast_3d(np.moveaxis(samples, 0, -1) if page.axes.startswith("S") else samples)
    photometric, color_count = page.photometric, _COLOR_COUNTS[page.photometric]
    profile = profiles.validate_profile(page.iccprofile, 3 if photometric == PHOTOMETRIC.PALETTE else color_count)
    if photometric == PHOTOMETRIC.PALETTE:
        palette = page.colormap.T
        pixels = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)[samples[..., 0].astype(np.uint16)]
        return DecodedImage(pixels, profile=profile, bilevel=page.bitspersample == 1)

    flags = ["highlights-clipped"] if has_values_above_white(samples) else []
    samples = normalize_depth(
        samples, 8 * samples.itemsize if isinstance(page.bitspersample, tuple) else page.bitspersample
    )
    pixels, extra_types = (
        samples[..., :color_count],
        [*page.extrasamples, *[EXTRASAMPLE.UNSPECIFIED] * samples.shape[2]],
    )
    extra_channels = {
        extra_types[index - color_count]: samples[..., index]
        for index in range(samples.shape[2] - 1, color_count - 1, -1)
    }
    if EXTRASAMPLE.ASSOCALPHA in extra_channels:
        scale_by_alpha(pixels, extra_channels[EXTRASAMPLE.ASSOCALPHA], -1)
    if photometric == PHOTOMETRIC.MINISWHITE:
        np.invert(pixels, out=pixels)
    elif photometric == PHOTOMETRIC.SEPARATED:
        pixels, profile = profiles.convert_to_srgb(pixels, profile), profiles.SRGB
    elif photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB):
        pixels, profile = profiles.convert_lab_to_srgb(pixels, photometric == PHOTOMETRIC.CIELAB), profiles.SRGB
    image = replace(DecodedImage.from_samples(pixels), profile=profile, bilevel=page.bitspersample == 1, flags=flags)
    for extra_type, channel in extra_channels.items():
        if extra_type != EXTRASAMPLE.UNSPECIFIED:
            image.set_alpha(channel)
        elif "ImageResources" not in page.tags:  # In Photoshop's files it is a saved selection.
            image.infrared = np.array(channel)
        else:
            image.flags.append("infrared-dropped")
    return image
