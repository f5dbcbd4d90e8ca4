"""Read a table of text cells from a CSV or XLSX file, as people save them."""

import csv
import datetime
import io
import itertools
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

MAX_FILE_BYTES = 200_000_000
"""For XLSX, of the uncompressed content."""
MAX_TITLE_ROWS = 100
MAX_COLUMN_COUNT = 500
SEPARATORS = ",;\t|"
_END_MARKER = "\uffff"
_INVISIBLE_PATTERN = re.compile("[\0-\x08\x0e-\x1f\x7f\u200b\ufeff]|\r(?=\n)")


class Row(NamedTuple):
    number: int
    """As a spreadsheet shows it."""
    cells: list[str]


def read_table(path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[Row]:
    """Yield the first row for which `is_header` holds, then the non-empty rows below it. Yield nothing if none does.

    Raises `OSError`, or `ValueError` with the cause.
    """
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than {MAX_FILE_BYTES // 10**6} MB")
    data = path.read_bytes()
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError("it is an old .xls workbook or has a password. Save it as .xlsx or CSV UTF-8")
    if data.startswith(b"PK\3\4"):
        return _read_workbook(data, is_header)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line_number} is not UTF-8 text. Save it as CSV UTF-8 or .xlsx") from error
    headers = {separator: _find_header(_read_csv(text, separator), is_header) for separator in SEPARATORS}
    separator, header = max(headers.items(), key=lambda item: len(item[1].cells) if item[1] else 0)
    if not header:
        return iter(())
    return (row for row in _read_csv(text, separator, header.number) if row.number >= header.number)


def _find_header(rows: Iterable[Row], is_header: Callable[[list[str]], bool]) -> Row | None:
    try:
        return next((row for row in itertools.islice(rows, MAX_TITLE_ROWS) if is_header(row.cells)), None)
    except ValueError:
        return None


def _create_row(number: int, cells: Iterable[str]) -> Row | None:
    stripped = [_INVISIBLE_PATTERN.sub("", cell).replace("\xa0", " ").strip() for cell in cells]
    while stripped and not stripped[-1]:
        stripped.pop()
    return Row(number, stripped) if stripped else None


def _read_csv(text: str, separator: str, header_number: int | None = None) -> Iterator[Row]:
    """Below `header_number`, a quote that is never closed is an error: it would swallow the rows after it."""
    # The reader returns this last line as a row of its own only if every quote before it is closed.
    lines = itertools.chain(io.StringIO(text, newline=""), [_END_MARKER])
    number, cells = 0, []
    try:
        for number, cells in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1):
            if cells and not cells[-1].endswith(_END_MARKER) and (row := _create_row(number, cells)):
                yield row
    except csv.Error as error:
        raise ValueError(f"row {number + 1} has a quote that is never closed, or a cell that is too long") from error
    if header_number and cells != [_END_MARKER]:
        raise ValueError(f"row {number} has a quote that is never closed")


def _read_workbook(data: bytes, is_header: Callable[[list[str]], bool]) -> Iterator[Row]:
    """Read the first visible sheet that has a header."""
    import openpyxl

    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_FILE_BYTES:
            raise ValueError(f"it holds more than {MAX_FILE_BYTES // 10**6} MB")
        with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions.
            workbook: Any = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for sheet in sorted(workbook.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
            sheet.reset_dimensions()  # Some writers declare a wrong range.
            numbered_cells = enumerate(sheet.iter_rows(), 1)
            rows = filter(None, (_create_row(n, map(_format_cell, c[:MAX_COLUMN_COUNT])) for n, c in numbered_cells))
            if header := _find_header(rows, is_header):
                yield header
                yield from rows
                return
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError, EOFError, zlib.error) as error:
        raise ValueError("it is not a readable .xlsx workbook. Save it as .xlsx or CSV UTF-8") from error


def _format_cell(cell: Any) -> str:
    """Return what the spreadsheet shows, except that dates are ISO 8601 at the precision shown."""
    match value := cell.value:
        case None:
            return ""
        case str():
            return value
        case bool():
            return "yes" if value else "no"
        case datetime.date():
            codes = re.sub(r'\[.*?\]|".*?"', "", cell.number_format.lower())
            length = 19 if "h" in codes else 10 if "d" in codes else 7 if "m" in codes else 4
            return value.isoformat()[:length].removesuffix("T00:00:00")
        case int() | float() if value == int(value):
            width = len(cell.number_format) if set(cell.number_format) == {"0"} else 1
            return f"{int(value):0{width}}"
    return str(value)
