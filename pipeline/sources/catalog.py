"""A spreadsheet of descriptions and per-photo settings, matched to the sources by its `File` column."""

import difflib
import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from ..errors import CannotStart
from ..layout import fold_name
from ..metadata.dates import parse_date
from ..metadata.description import Description
from ..naming import fold_field_name
from ..presets import resolve_recipe
from ..processing.recipe import Recipe
from .spreadsheets import Row, read_table

MAX_NAMED_COUNT = 10
"""How many rows or columns one message names."""
_SYNONYMS = {
    **dict.fromkeys(("filename", "file_name", "files"), "file"),
    **dict.fromkeys(("colourise", "colourize", "colorise"), "colorize"),
    **{"caption": "description", "copyright": "rights", "keyword": "keywords", "cut_out": "cutout"},
}
_DESCRIPTION_FIELDS = {"description" if name == "caption" else name: name for name in Description.model_fields}
_SETTING_COLUMNS = Recipe.model_fields.keys() - {"name"}
_UNSTATED_PATTERN = re.compile(r"n\.? ?d\.?|s\.? ?d\.?|n/a|undated|no date|unknown|[-–—?]+", re.IGNORECASE)
_FORMULA_ERROR_PATTERN = re.compile(r"#(N/A|(DIV/0|NULL|NUM|REF|VALUE)!|NAME\?)")


@dataclass(frozen=True, slots=True, eq=False)
class CatalogRow:
    number: int
    fields: dict[str, str]
    """The non-empty cells, by column name as `fold_field_name` gives it."""
    description: Description
    settings: tuple[tuple[str, str], ...]

    def apply_overrides(self, recipe: Recipe) -> Recipe:
        return _resolve_settings(self.settings, recipe) if self.settings else recipe


@functools.lru_cache(1024)
def _resolve_settings(settings: tuple[tuple[str, str], ...], recipe: Recipe) -> Recipe:
    return resolve_recipe(dict(settings), base=recipe)


def _summarize(items: list[str]) -> str:
    excess = f"; and {len(items) - MAX_NAMED_COUNT:,} more" if len(items) > MAX_NAMED_COUNT else ""
    return "; ".join(item[:300] for item in items[:MAX_NAMED_COUNT]) + excess


def _normalize_path(path: str) -> str:
    return "/".join(part for part in fold_name(path).replace("\\", "/").split("/") if part not in ("", "."))


def _iterate_suffixes(path: str) -> Iterator[str]:
    """Yield `a/b/c`, `b/c` and `c`."""
    while path:
        yield path
        path = path.partition("/")[2]


def _strip_extension(path: str) -> str:
    return re.sub(r"\.[^./]*\Z", "", path)


class Catalog:
    def __init__(self, path: Path, rows: dict[str, CatalogRow], notices: list[str]) -> None:
        """`rows` is keyed by normalized path."""
        self.path, self.notices, self._rows = path, notices, rows
        self._matches: dict[str, CatalogRow] = {}
        self._sources: dict[CatalogRow, str] = {}
        self._absolute_rows: dict[str, list[CatalogRow]] = {}
        for key, row in rows.items():
            if ":" in (name := row.fields["file"]) or name.startswith(("/", "\\")):
                for suffix in _iterate_suffixes(key) if PureWindowsPath(name).root else ():
                    self._absolute_rows.setdefault(suffix, []).append(row)

    def get_row(self, source_name: str) -> CatalogRow | None:
        """Return the row that `match_sources` assigned to this source."""
        return self._matches.get(source_name)

    def match_sources(self, sources: Iterable[tuple[str, Path | str]]) -> None:
        """Assign rows to sources, given as manifest name and absolute path. It may be called again for new arrivals.

        A row names a source by its manifest name or by the end of its path, with or without the extension.
        """
        remaining, conflicts = [], []
        for name, path in sources:
            key = _normalize_path(name)
            if row := self._rows.get(key) or self._rows.get(_strip_extension(key)):
                self._matches[name], self._sources[row] = row, name
            elif name not in self._matches:
                remaining.append((name, key, _normalize_path(str(path))))
        exactly_matched = set(self._sources)
        for name, key, path in remaining:
            rows = [self._rows.get(end) or self._rows.get(_strip_extension(end)) for end in _iterate_suffixes(path)]
            rows = [row for row in rows if row and row not in exactly_matched][:1] or self._absolute_rows.get(key, [])
            if len(rows) > 1:
                conflicts.append(f"{name} matches rows {rows[0].number} and {rows[1].number}")
            elif rows:
                self._matches[name], other_name = rows[0], self._sources.setdefault(rows[0], name)
                if _strip_extension(other_name) != _strip_extension(name):
                    conflicts.append(f"row {rows[0].number} matches both {other_name} and {name}")
        if conflicts:
            raise CannotStart(
                f"The catalogue {self.path} is ambiguous: {_summarize(conflicts)}. Add the folder to the File cell."
            )

    def list_unmatched_rows(self) -> list[str]:
        """Return a notice that names the rows with no source so far, or no notice."""
        rows = [f"row {row.number} ({row.fields['file']})" for row in self._rows.values() if row not in self._sources]
        return [f"In the catalogue, no source matches {_summarize(rows)}."] if rows else []


def _fold_header(cell: str) -> str:
    name = fold_field_name(cell)
    return _SYNONYMS.get(name, name)


def load_catalog(path: Path | str) -> Catalog:
    """Raises `CannotStart`, naming the cells that cannot be used."""
    path = Path(path)
    try:
        rows = read_table(path, lambda cells: "file" in map(_fold_header, cells))
        if not (header := next(rows, None)):
            raise ValueError("it has no column headed File")
        return _parse_rows(path, header, rows)
    except OSError as error:
        raise CannotStart(f"The catalogue {path} cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise CannotStart(f"The catalogue {path} cannot be used: {str(error).rstrip('.')}.") from error


def _parse_rows(path: Path, header: Row, rows: Iterable[Row]) -> Catalog:
    columns = list(map(_fold_header, header.cells))
    known_columns = {"file", *_DESCRIPTION_FIELDS, *_SETTING_COLUMNS}
    for column in known_columns.intersection(columns):
        if columns.count(column) > 1:
            raise ValueError(f"it has more than one {column.capitalize()} column")
    unknown_columns = [
        repr(cell)
        + "".join(f" (did you mean {name}?)" for name in difflib.get_close_matches(column, known_columns, 1, 0.8))
        for cell, column in zip(header.cells, columns, strict=True)
        if cell and column not in known_columns
    ]
    parsed, errors, unnamed_rows = dict[str, CatalogRow](), [], []
    for number, cells in rows:
        fields = {column: cell for column, cell in zip(columns, cells, strict=False) if column and cell}
        if (key := _normalize_path(fields.get("file", ""))) in ("", "total", "totals"):
            unnamed_rows.append(f"row {number}")
        elif len(cells) > len(columns):
            errors.append(
                f"row {number} has more cells than the header. Put quotes round a cell that holds a separator"
            )
        elif key in parsed:
            if parsed[key].fields | {"file": ""} != fields | {"file": ""}:
                errors.append(f"rows {parsed[key].number} and {number} both describe {fields['file']}")
        elif cells != header.cells:
            try:
                parsed[key] = _parse_row(number, fields)
            except (ValueError, CannotStart) as error:
                errors.append(f"row {number} ({fields['file']}): {str(error).rstrip('.')}")
    if errors:
        raise ValueError(_summarize(errors))
    notices = []
    if unknown_columns:
        notices.append(f"Unknown catalogue columns, which only --name can use: {_summarize(unknown_columns)}.")
    if unnamed_rows:
        notices.append(f"Catalogue rows that name no file, which are ignored: {_summarize(unnamed_rows)}.")
    return Catalog(path, parsed, notices)


@functools.lru_cache(4096)
def _parse_date_cell(text: str) -> str | None:
    return None if _UNSTATED_PATTERN.fullmatch(text.strip("[]")) else parse_date(text)


def _split_list(text: str) -> tuple[str, ...]:
    """Commas separate items only where no other separator does, so `Smith, John; Leeds` is two items."""
    items = re.split("[;|\n]" if re.search("[;|\n]", text) else ",", text)
    return tuple(dict.fromkeys(filter(None, map(str.strip, items))))


_DEFAULT_RECIPE = Recipe()
_CELL_PARSERS = {"date": _parse_date_cell, "keywords": _split_list, "people": _split_list}


def _parse_row(number: int, fields: dict[str, str]) -> CatalogRow:
    for column in _DESCRIPTION_FIELDS.keys() & fields.keys():
        if _FORMULA_ERROR_PATTERN.fullmatch(fields[column]):
            raise ValueError(f"its {column} is the formula error {fields[column]}")
    values = {
        name: _CELL_PARSERS.get(name, str)(fields[column])
        for column, name in _DESCRIPTION_FIELDS.items()
        if column in fields
    }
    settings = tuple(
        (column, re.sub(r"\A(\d),(\d\d?)\Z", r"\1.\2", unicodedata.normalize("NFKC", cell)))
        for column, cell in fields.items()
        if column in _SETTING_COLUMNS and not _UNSTATED_PATTERN.fullmatch(cell)
    )
    row = CatalogRow(number, fields, Description.model_validate(values), settings)
    row.apply_overrides(_DEFAULT_RECIPE)
    return row
