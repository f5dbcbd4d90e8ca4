"""A captioned photo book as one PDF file, for a print shop."""

import contextlib
import itertools
import re
from typing import TYPE_CHECKING

import numpy as np
import pypdfium2

from ..errors import CannotStart, PhotoError
from ..metadata.dates import format_date
from ..photo import Photo
from ..readers.pdf import LOCK
from .book_layout import BookDocument, Figure, get_max_photo_side
from .context import ExportContext, get_current_hash, get_export_time, get_version
from .copies import create_copy
from .destination import FileDestination
from .directory import JPEG_BYTES_PER_PIXEL, count_copy_pixels
from .options import ExportOptions
from .selection import Selection

if TYPE_CHECKING:
    from . import ExportPlan

PRINT_DPI = 300
MIN_DPI = 120
MAX_PHOTO_COUNT = 1000
"""The document is built in memory."""
_SCANNER_WORDS = re.compile(
    r"\b(scan(ned)?|img|image|dsc[nf]?|pict?|photo|fastfoto|file|untitled|copy|album|page|roll|frame|box)s?\b", re.I
)


def _list_book_photos(selection: Selection) -> list[Photo]:
    """The backs of prints are left out."""
    return [photo for photo in selection.photos if not selection.get_front(photo)]


def _get_copy_options(options: ExportOptions) -> ExportOptions:
    return options.model_copy(update={"size": round(get_max_photo_side(options) / 25.4 * PRINT_DPI)})


def count_pages(selection: Selection) -> int:
    """Count the title page, and the blank page that makes the total even."""
    page_count = 1 - (-len(_list_book_photos(selection)) // selection.options.photos_per_page)
    return page_count + page_count % 2


def estimate_files(selection: Selection) -> tuple[int, int]:
    max_side = _get_copy_options(selection.options).size
    pixel_count = sum(count_copy_pixels(photo, max_side) for photo in _list_book_photos(selection))
    return 1, round(pixel_count * JPEG_BYTES_PER_PIXEL)


def _create_figure(photo: Photo, sha256: str, options: ExportOptions) -> Figure:
    assert photo.restored
    copy = create_copy(photo, photo.restored, sha256, options)
    description = copy.description
    lines = dict.fromkeys(filter(None, (description.title, description.caption))) or [_get_descriptive_name(photo)]
    date, people = description.date and format_date(description.date), ", ".join(description.people or ())
    details = filter(None, (date, description.place, people, "colourised" if copy.is_colorized else ""))
    return Figure(photo.restored.path, copy.data, copy.size, "\n".join(lines), " · ".join(details))


def _get_descriptive_name(photo: Photo) -> str:
    """Return a file name such as `Blackpool 1952` as a caption, but not one such as `Scan_0012`."""
    name = photo.source.rpartition("/")[2].rsplit(".", 1)[0].replace("_", " ")
    return name if re.search(r"[^\W\d]{3}", _SCANNER_WORDS.sub("", re.sub(r"\d+", " ", name))) else ""


def write_export(context: ExportContext, destination: FileDestination) -> None:
    photos, options = _list_book_photos(context.selection), _get_copy_options(context.options)
    if len(photos) > MAX_PHOTO_COUNT:
        raise CannotStart(
            f"A book holds at most {MAX_PHOTO_COUNT:,} photos, and {len(photos):,} are selected. "
            "Choose some with --only, --kept or --favorites."
        )
    hashes, key = context.approve_all_files(context.title, options.page_size, options.photos_per_page, options.bleed)
    photos = [photo for photo in photos if photo.restored and photo.restored.path in hashes]
    if destination.previous and destination.previous.key == key:
        context.result.exported = context.result.unchanged = len(photos)
        return

    def create_figure(photo: Photo) -> Figure | None:
        assert photo.restored
        with context.record_problem(photo.restored.path):
            return _create_figure(photo, hashes[photo.restored.path], options)
        return None

    document = BookDocument(options, context.title, f"Albumen {get_version()}", get_export_time())
    document.add_title_page()
    with contextlib.closing(context.map_photos(create_figure, photos)) as figures:
        for page_figures in itertools.batched(filter(None, figures), options.photos_per_page, strict=False):
            document.add_photo_page(page_figures, document.page_count, MIN_DPI)
            context.result.exported += len(page_figures)
    if document.page_count % 2:
        document.add_blank_page()
    context.result.notes |= document.notes
    # A comment may stand between the trailer dictionary and `startxref`, where it moves no object.
    body, keyword, tail = document.serialize().rpartition(b"startxref")
    with destination.open_file() as file:
        file.writelines(
            [body, destination.format_trailer("" if context.result.problems else key, len(body)), keyword, tail]
        )


def render_book_preview(plan: ExportPlan, page_index: int, max_side: int) -> np.ndarray:
    """Return one page as uint8 RGB, from the results as they are on disk. Page 0 is the title page."""
    options = plan.selection.options.model_copy(update={"size": max_side, "bleed": 0})
    document, figures = BookDocument(options, plan.title, "", get_export_time()), []
    start = (page_index - 1) * options.photos_per_page
    for photo in _list_book_photos(plan.selection)[start : start + options.photos_per_page] if page_index else ():
        assert photo.restored
        with contextlib.suppress(PhotoError):
            figures.append(_create_figure(photo, get_current_hash(photo, photo.restored), options))
    if figures:
        document.add_photo_page(figures, page_index, 0)
    elif page_index:
        document.add_blank_page()
    else:
        document.add_title_page()
    with LOCK, pypdfium2.PdfDocument(document.serialize()) as pdf:
        return np.array(pdf[0].render(max_side / max(pdf[0].get_size())).to_pil().convert("RGB"))
