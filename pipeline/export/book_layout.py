"""The pages of a photo book. Lengths are in millimeters."""

import io
import logging
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, cast

import pypdfium2
from fpdf import FPDF

from ..readers.pdf import LOCK
from .fonts import BOOK_FONT_PATH, find_fallback_font, list_characters
from .options import ExportOptions, PageSize

PAGE_SIZES: dict[PageSize, tuple[float, float]] = {
    "a4": (210, 297),
    "a4-landscape": (297, 210),
    "letter": (215.9, 279.4),
    "square": (210, 210),
}
MARGIN = 18
"""Wide enough for a binding on either side."""
GAP = 9
CAPTION_GAP = 3
MAX_CAPTION_FRACTION = 0.4
"""Of a cell's height."""
POINTS_PER_MILLIMETER = 72 / 25.4

logging.getLogger("fpdf").setLevel(logging.ERROR)  # Missing glyphs are reported in `BookDocument.notes`.
logging.getLogger("fontTools").setLevel(logging.ERROR)


class TextStyle(NamedTuple):
    points: float
    gray: int

    @property
    def line_height(self) -> float:
        return 1.4 * self.points / POINTS_PER_MILLIMETER


TITLE, CAPTION, DETAILS = TextStyle(28, 0), TextStyle(10, 0), TextStyle(8, 100)


class Figure(NamedTuple):
    path: str
    """The result's, for notes."""
    jpeg: bytes
    size: tuple[int, int]
    caption: str
    details: str


class _Placement(NamedTuple):
    figure: Figure
    width: float
    height: float
    lines: list[tuple[str, TextStyle]]
    is_truncated: bool

    @property
    def caption_height(self) -> float:
        return _measure_caption(self.lines)


def _measure_caption(lines: Sequence[tuple[str, TextStyle]]) -> float:
    return CAPTION_GAP + sum(style.line_height for _, style in lines) if lines else 0


def get_max_photo_side(options: ExportOptions) -> float:
    return max(PAGE_SIZES[options.page_size]) - 2 * MARGIN


class BookDocument:
    def __init__(self, options: ExportOptions, title: str, creator: str, creation_time: datetime) -> None:
        self._title, self._bleed = title, options.bleed
        self._width, self._height = PAGE_SIZES[options.page_size]
        self.notes: dict[str, str] = {}
        self._pdf = pdf = FPDF(format=(self._width + 2 * self._bleed, self._height + 2 * self._bleed))
        pdf.set_auto_page_break(False)
        pdf.alias_nb_pages("")  # Otherwise `{nb}` in a caption is replaced.
        pdf.c_margin = 0
        pdf.set_title(title)
        pdf.set_creator(creator)
        pdf.set_creation_date(creation_time)
        pdf.add_font("book", fname=BOOK_FONT_PATH)
        pdf.set_font("book")
        pdf.set_text_shaping(True)
        self._characters, self._missing_characters = set(list_characters(BOOK_FONT_PATH)), set[str]()
        self._fallback_names: list[str] = []

    @property
    def page_count(self) -> int:
        return self._pdf.pages_count

    def add_blank_page(self) -> None:
        self._pdf.add_page()

    def add_title_page(self) -> None:
        self._pdf.add_page()
        lines = self._wrap_text(self._prepare_text(self._title, "title"), TITLE, self._width - 2 * MARGIN)[:6]
        bottom = self._draw_lines(lines, self._width / 2, 0.4 * self._height - _measure_caption(lines) / 2)
        self._pdf.set_draw_color(DETAILS.gray)
        center, y = self._bleed + self._width / 2, self._bleed + bottom + GAP
        self._pdf.line(center - 15, y, center + 15, y)

    def add_photo_page(self, figures: Sequence[Figure], page_number: int, min_dpi: float) -> None:
        """Use the grid that gives the photos the most area. A photo below `min_dpi` gets a note."""
        self._pdf.add_page()
        figures = [
            figure._replace(
                caption=self._prepare_text(figure.caption, figure.path),
                details=self._prepare_text(figure.details, figure.path),
            )
            for figure in figures
        ]
        grids = (self._arrange_grid(figures, column_count) for column_count in range(1, len(figures) + 1))
        rows = max(grids, key=lambda rows: sum(item.width * item.height for row in rows for item in row))
        heights = [max(item.height for item in row) + max(item.caption_height for item in row) for row in rows]
        cell_width = (self._width - 2 * MARGIN + GAP) / len(rows[0])
        top = (self._height - sum(heights) - GAP * (len(rows) - 1)) / 2
        for row, height in zip(rows, heights, strict=True):
            baseline = top + max(item.height for item in row)
            for index, item in enumerate(row):
                self._draw_figure(item, self._width / 2 + (index - (len(row) - 1) / 2) * cell_width, baseline, min_dpi)
            top += height + GAP
        self._draw_lines([(str(page_number), DETAILS)], self._width / 2, self._height - 0.7 * MARGIN)

    def _arrange_grid(self, figures: Sequence[Figure], column_count: int) -> list[list[_Placement]]:
        row_count = -(-len(figures) // column_count)
        cell_width = (self._width - 2 * MARGIN + GAP) / column_count - GAP
        cell_height = (self._height - 2 * MARGIN + GAP) / row_count - GAP
        max_line_count = max(1, int((MAX_CAPTION_FRACTION * cell_height - CAPTION_GAP) / CAPTION.line_height) - 1)
        rows = []
        for start in range(0, len(figures), column_count):
            row, captions = figures[start : start + column_count], []
            for figure in row:
                lines = self._wrap_text(figure.caption, CAPTION, cell_width)
                if is_truncated := len(lines) > max_line_count:
                    lines[max_line_count - 1 :] = [(f"{lines[max_line_count - 1][0][:-2]}…", CAPTION)]
                captions.append((lines + self._wrap_text(figure.details, DETAILS, cell_width)[:3], is_truncated))
            photo_height = max(1, cell_height - max(_measure_caption(lines) for lines, _ in captions))
            scales = (min(cell_width / figure.size[0], photo_height / figure.size[1]) for figure in row)
            rows.append(
                [
                    _Placement(figure, scale * figure.size[0], scale * figure.size[1], *caption)
                    for figure, scale, caption in zip(row, scales, captions, strict=True)
                ]
            )
        return rows

    def _draw_figure(self, item: _Placement, center: float, baseline: float, min_dpi: float) -> None:
        left, top = self._bleed + center - item.width / 2, self._bleed + baseline - item.height
        self._pdf.image(io.BytesIO(item.figure.jpeg), left, top, item.width, item.height)
        self._draw_lines(item.lines, center, baseline + CAPTION_GAP)
        if item.is_truncated:
            self._add_note(item.figure.path, "Its caption is cut short. Put fewer photos on a page.")
        if (dpi := item.figure.size[0] / item.width * 25.4) < min_dpi:
            self._add_note(item.figure.path, f"It has only {dpi:.0f} pixels an inch at this size, and may look soft.")

    def _add_note(self, path: str, note: str) -> None:
        if note not in self.notes.get(path, ""):
            self.notes[path] = f"{self.notes.get(path, '')} {note}".strip()

    def _prepare_text(self, text: str, path: str) -> str:
        """Load the fonts that `text` needs, and replace the characters that no installed font has."""
        text = "\n".join(" ".join(line.split()) for line in text[:3000].splitlines() if line.strip())
        while needed := set(text) - self._characters - self._missing_characters - {"\n"}:
            if font_path := find_fallback_font(character := min(needed)):
                self._fallback_names.append(name := f"fallback{len(self._fallback_names)}")
                self._pdf.add_font(name, fname=font_path)
                self._pdf.set_fallback_fonts(self._fallback_names)
                self._characters |= list_characters(font_path)
            else:
                self._missing_characters.add(character)
        if missing := self._missing_characters.intersection(text) - self._characters:
            self._add_note(path, f"No installed font has {''.join(sorted(missing))[:20]!r}, which is printed as �.")
        return text.translate(dict.fromkeys(map(ord, missing), "\ufffd"))

    def _wrap_text(self, text: str, style: TextStyle, width: float) -> list[tuple[str, TextStyle]]:
        self._pdf.set_font_size(style.points)
        lines = (
            self._pdf.multi_cell(width, style.line_height, text, align="C", dry_run=True, output="LINES")
            if text
            else []
        )
        return [(line, style) for line in cast("list[str]", lines)]

    def _draw_lines(self, lines: Sequence[tuple[str, TextStyle]], center: float, top: float) -> float:
        """Return the bottom of the last line."""
        for text, style in lines:
            self._pdf.set_font_size(style.points)
            self._pdf.set_text_color(style.gray)
            self._pdf.set_xy(self._bleed + center, self._bleed + top)
            self._pdf.cell(h=style.line_height, text=text, align="X")
            top += style.line_height
        return top

    def serialize(self) -> bytes:
        data = bytes(self._pdf.output())
        if not self._bleed:
            return data
        # fpdf2 writes no trim box.
        with LOCK, pypdfium2.PdfDocument(data) as pdf:
            inset = self._bleed * POINTS_PER_MILLIMETER
            for page in pdf:
                width, height = page.get_size()
                page.set_bleedbox(0, 0, width, height)
                page.set_trimbox(inset, inset, width - inset, height - inset)
            pdf.save(buffer := io.BytesIO())
        return buffer.getvalue()
