"""Copies for sharing: 8-bit sRGB, labelled, with only allow-listed metadata."""

import contextlib
import io
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...control import limits
from ..errors import PhotoError
from ..imaging.image import DecodedImage
from ..imaging.profiles import SRGB, is_srgb
from ..metadata.description import Description
from ..metadata.lineage import Lineage
from ..metadata.metadata import Metadata
from ..photo import Photo
from ..readers import jpeg, reading
from ..readers.jpeg_repair import regularize_jpeg
from ..readers.pillow_support import create_image, open_header
from ..readers.source_file import SourceFile
from ..records import OutputFile
from ..writers import writing
from ..writers.access_copies import compute_fitted_size, create_srgb_copy
from ..writers.registry import OUTPUT_FORMATS
from ..writers.row_source import RowSource
from .context import CHANGED_MESSAGE, translate_read_errors
from .options import ExportOptions

QUALITY = 90
THUMBNAIL_QUALITY = 80
MARK_TEXT = "colourised"
WORKING_BYTES_PER_PIXEL = 16
"""At the size of the copy."""
MAX_SHARED_BYTES = 1 << 30
"""For all the images in progress. One that needs more is processed alone."""


@dataclass(frozen=True)
class EncodedImage:
    name: str
    """The result's path, with the copy's suffix."""
    data: bytes
    size: tuple[int, int]
    description: Description
    is_colorized: bool
    modified_ns: int = 0
    """The result's modification time, if that is the only date that the photo has."""


class _MemoryBudget:
    def __init__(self) -> None:
        self._limit = min(MAX_SHARED_BYTES, limits.get_free_memory() // 2)
        self._reserved_bytes, self._condition = 0, threading.Condition()

    @contextlib.contextmanager
    def reserve_bytes(self, byte_count: int) -> Iterator[None]:
        """Wait until `byte_count` bytes are available. Reservations must not be nested."""
        with self._condition:
            self._condition.wait_for(
                lambda: not self._reserved_bytes or self._reserved_bytes + byte_count <= self._limit
            )
            if byte_count > self._limit and byte_count > (free := limits.get_free_memory()):
                raise PhotoError(
                    f"It needs about {byte_count / 1e9:.2f} GB of memory, and {free / 1e9:.2f} GB is free."
                )
            self._reserved_bytes += byte_count
        try:
            yield
        finally:
            with self._condition:
                self._reserved_bytes -= byte_count
                self._condition.notify_all()


_MEMORY_BUDGET = _MemoryBudget()


@contextlib.contextmanager
def open_verified_file(path: Path, sha256: str, max_side: int, mismatch_message: str) -> Iterator[SourceFile]:
    """Read a file whose hash must be `sha256`, with memory reserved to decode one page and make a copy of it."""
    with contextlib.ExitStack() as stack:
        with translate_read_errors():
            source = stack.enter_context(SourceFile(path, ()))
            header = reading.read_header(source)
            byte_count = max(
                page.byte_count * max(page.memory_factor, 2)
                + WORKING_BYTES_PER_PIXEL * min(page.pixel_count, max_side**2)
                for page in header.pages
            )
            stack.enter_context(_MEMORY_BUDGET.reserve_bytes(round(byte_count) + source.size + header.metadata_bytes))
            source.read_bytes()
        if source.sha256 != sha256:
            raise PhotoError(mismatch_message)
        yield source


def encode_image(
    image: DecodedImage, path: str, lineage: Lineage | None = None, quality: int = QUALITY
) -> EncodedImage:
    """Encode as JPEG, or as PNG to keep transparency."""
    rows = RowSource.from_image(image, lineage=lineage, quality=quality)
    format_name = writing.write_image(buffer := io.BytesIO(), rows, writing.select_format(image, "jpeg"))
    name = str(PurePosixPath(path).with_suffix(OUTPUT_FORMATS[format_name].suffixes[0]))
    size, is_colorized = (image.pixels.shape[1], image.pixels.shape[0]), bool(lineage and lineage.color_estimated)
    return EncodedImage(name, buffer.getvalue(), size, image.metadata.description, is_colorized)


def _create_lineage(photo: Photo, file: OutputFile, image: DecodedImage) -> Lineage:
    """Use the journal as well as the file's own label, which an editor may have dropped."""
    models = tuple(dict.fromkeys(filter(None, (photo.colorizer, file.model))))
    is_colorized = bool(photo.colorizer) or image.metadata.is_color_estimated
    lineage = Lineage(photo.source, photo.source_sha256, file.steps, models, is_colorized, "copied for sharing")
    return replace(lineage, filled_share=float(photo.decisions.get("filled", 0)))


def _wrap_shareable_jpeg(source: SourceFile, max_side: int) -> DecodedImage | None:
    """Return an upright sRGB JPEG that needs no resizing, without decoding it. Its `pixels` only give its shape."""
    header = reading.read_header(source)
    width, height = header.pages[0].width, header.pages[0].height
    if header.format != "jpeg" or max(width, height) > max_side:
        return None
    with reading.translate_decoder_errors():
        jpeg_header, metadata = open_header(source, "JPEG"), jpeg.read_metadata(source, 0)
        if jpeg_header.mode != "RGB" or metadata.orientation != 1:
            return None
        image = reading.apply_metadata(create_image(jpeg_header, np.zeros((1, width, 3), np.uint8), metadata), source)
        image.pixels = np.broadcast_to(image.pixels, (height, width, 3))
        if not is_srgb(image.profile) or compute_fitted_size(image) != (width, height):
            return None
        # This drops every metadata segment, and anything after the image.
        return replace(image, profile=SRGB, format="jpeg", original_bytes=regularize_jpeg(source.read_bytes()).data)


@contextlib.contextmanager
def load_shared_image(
    photo: Photo, file: OutputFile, sha256: str, options: ExportOptions, *, needs_pixels: bool = True
) -> Iterator[tuple[DecodedImage, Lineage]]:
    """Yield a result as it is to be shared. Its memory stays reserved until the context exits."""
    max_side = min(options.size or 1 << 31, OUTPUT_FORMATS["jpeg"].max_side)
    with open_verified_file(photo.output_directory / file.path, sha256, max_side, CHANGED_MESSAGE) as source:
        # Only a file that Albumen wrote is known to decode without errors.
        image = None if needs_pixels or sha256 != file.sha256 else _wrap_shareable_jpeg(source, max_side)
        if not image or (options.mark and _create_lineage(photo, file, image).color_estimated):
            image = reading.decode_page(source, max_side=max_side)
            source.close()
            image = create_srgb_copy(image, max_side, transparent=file is photo.cutout)
        lineage = _create_lineage(photo, file, image)
        image.metadata = image.metadata.filter_for_sharing(people=options.keep_people, places=options.keep_location)
        if options.mark and lineage.color_estimated:
            draw_label(image, MARK_TEXT)
        yield image, lineage


def create_copy(photo: Photo, file: OutputFile, sha256: str, options: ExportOptions) -> EncodedImage:
    with load_shared_image(photo, file, sha256, options, needs_pixels=False) as (image, lineage):
        copy = encode_image(image, file.path, lineage)
    return copy if copy.description.date else replace(copy, modified_ns=file.signature.modified_ns)


def create_copy_and_thumbnail(
    photo: Photo, file: OutputFile, sha256: str, options: ExportOptions, thumbnail_side: int
) -> tuple[EncodedImage, EncodedImage]:
    with load_shared_image(photo, file, sha256, options, needs_pixels=False) as (image, lineage):
        copy = encode_image(image, file.path, lineage)
        if image.original_bytes:
            image = reading.decode_page(SourceFile.from_bytes(image.original_bytes), max_side=thumbnail_side)
        thumbnail = create_srgb_copy(replace(image, metadata=Metadata()), thumbnail_side)
        return copy, encode_image(thumbnail, file.path, lineage, THUMBNAIL_QUALITY)


def draw_label(image: DecodedImage, text: str) -> None:
    """Draw white `text` on a dark plate in the bottom right corner, where it is legible on any background."""
    height, width = image.pixels.shape[:2]
    em = max(1, min(max(11, round((height * width) ** 0.5 / 42)), width // 7, height // 2))
    font = ImageFont.load_default(em)
    plate = Image.new("RGBA", (round(font.getlength(text) + em), round(1.6 * em)))
    draw = ImageDraw.Draw(plate)
    draw.rounded_rectangle((0, 0, plate.width - 1, plate.height - 1), em // 3, (0, 0, 0, 150))
    draw.text((plate.width / 2, plate.height / 2), text, "white", font, "mm")
    top, left = max(0, height - plate.height - em // 2), max(0, width - plate.width - em // 2)
    region = np.s_[top : top + plate.height, left : left + plate.width]
    corner = Image.fromarray(image.pixels[region]).convert("RGBA")
    if image.alpha is not None:
        corner.putalpha(Image.fromarray(image.alpha[region]))
    corner.alpha_composite(plate)
    samples = np.asarray(corner)
    image.pixels[region], image.original_bytes = samples[..., :3], None
    if image.alpha is not None:
        image.alpha[region] = samples[..., 3]
