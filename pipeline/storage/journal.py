"""The SQLite database of an output directory. It uses a rollback journal, since a network share cannot hold a WAL."""

import contextlib
import errno
import functools
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..filesystem import classify_write_error, get_relative_path, is_reachable
from ..layout import fold_name
from ..photo import Photo, create_photos
from ..processing.recipe import Recipe
from ..records import SourceRecord
from .corrections import CorrectionStore

SCHEMA_VERSION = 2
SCHEMA = (
    "CREATE TABLE roots (id INTEGER PRIMARY KEY, path BLOB NOT NULL, from_output BLOB NOT NULL, prefix TEXT NOT NULL)",
    "CREATE TABLE recipes (id INTEGER PRIMARY KEY, settings TEXT NOT NULL UNIQUE)",
    """CREATE TABLE photos (
        id INTEGER PRIMARY KEY AUTOINCREMENT, folded_id TEXT NOT NULL UNIQUE, root_id INTEGER NOT NULL,
        path BLOB NOT NULL, source TEXT NOT NULL, is_replaced INTEGER NOT NULL, status TEXT NOT NULL,
        size INTEGER NOT NULL, sha256 TEXT NOT NULL, record TEXT NOT NULL)""",
    "CREATE UNIQUE INDEX photos_by_path ON photos (root_id, path) WHERE NOT is_replaced",
    "CREATE INDEX photos_by_source ON photos (source)",
    "CREATE TABLE output_paths (folded_path TEXT PRIMARY KEY, row_id INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE TABLE pending (id INTEGER PRIMARY KEY, record TEXT NOT NULL)",
    "CREATE TABLE notes (kind TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, value))",
    "CREATE TABLE revision AS SELECT 0 AS value",
    *(
        f"CREATE TRIGGER count_{event.lower()} AFTER {event} ON photos BEGIN UPDATE revision SET value = value + 1; END"
        for event in ("INSERT", "UPDATE", "DELETE")
    ),
)
UNLOCATED_ROOT_ID = 0
"""The root of records that were rebuilt, until a job finds their sources."""
SAMPLE_SIZE = 9
_PAGE_SIZE = 1000

type NoteKind = Literal[
    "manifest_hash",
    "manifest_inputs",
    "decision",
    "unfinished_scan",
    "last_recipe",
    "catalog",
    "sequence",
    "stale_links",
]


@dataclass(frozen=True)
class SourceRoot:
    id: int
    path: Path
    prefix: str
    """Where its results go within the output directory: empty, or a name and a slash."""
    has_output_moved: bool = False
    """The output directory was moved or copied, and `path` is still the former location's."""


class Journal:
    """Thread-safe. `storage.access` opens it."""

    def __init__(self, output_directory: Path, connection: sqlite3.Connection, corrections: CorrectionStore) -> None:
        self.output_directory, self.corrections = output_directory, corrections
        self._connection, self._lock = connection, threading.RLock()
        self.get_recipe = functools.cache(self._load_recipe)

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the enclosed statements atomically. They also share one round of file locking."""
        with self._lock, self._translate_errors(), self._connection:
            self._connection.execute("BEGIN")
            yield

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.IntegrityError, sqlite3.ProgrammingError:
            raise
        except sqlite3.DatabaseError as error:
            code = errno.ENOSPC if error.sqlite_errorcode == sqlite3.SQLITE_FULL else errno.EIO
            raise classify_write_error(OSError(code, f"its journal says: {error}"), self.output_directory) from error

    def execute(self, query: str, *values: object) -> list[Any]:
        with self._lock, self._translate_errors():
            return self._connection.execute(query, values).fetchall()

    def list_roots(self) -> dict[int, SourceRoot]:
        """A root that was moved or copied along with the output directory resolves to its new location."""
        roots = {}
        for root_id, stored_path, from_output, prefix in self.execute("SELECT * FROM roots"):
            path, neighbor = (
                Path(os.fsdecode(stored_path)),
                (self.output_directory / os.fsdecode(from_output)).resolve(),
            )
            if neighbor != path and self._is_relocated_root(root_id, path, neighbor):
                path = neighbor
            roots[root_id] = SourceRoot(root_id, path, prefix, has_output_moved=neighbor != path)
        return roots

    def _is_relocated_root(self, root_id: int, stored_path: Path, neighbor: Path) -> bool:
        if not is_reachable(neighbor):
            return os.path.isdir(neighbor)  # noqa: PTH112 (it never raises)
        sample = self.sample_records(root_id)
        return any(os.path.lexists(neighbor / record.path) for record in sample) or not is_reachable(stored_path)

    def save_root(self, root: SourceRoot) -> None:
        from_output = get_relative_path(root.path, self.output_directory)
        row = root.id, os.fsencode(root.path), os.fsencode(from_output), root.prefix
        if row not in self.execute("SELECT * FROM roots"):
            self.execute("INSERT OR REPLACE INTO roots VALUES (?, ?, ?, ?)", *row)

    def register_recipe(self, recipe: Recipe) -> int:
        query, settings = "SELECT id FROM recipes WHERE settings = ?", recipe.model_dump_json()
        rows = self.execute(query, settings)
        return (rows or self.execute("INSERT INTO recipes (settings) VALUES (?) RETURNING id", settings))[0][0]

    def _load_recipe(self, recipe_id: int) -> Recipe | None:
        rows = self.execute("SELECT settings FROM recipes WHERE id = ?", recipe_id)
        return Recipe.model_validate_json(rows[0][0]) if rows else None

    def get_last_recipe(self) -> Recipe | None:
        return next(map(Recipe.model_validate_json, self.get_notes("last_recipe")), None)

    def _select_records(self, condition: str, *values: object) -> list[SourceRecord]:
        rows = self.execute(f"SELECT id, root_id, path, record FROM photos WHERE {condition}", *values)
        return [_parse_record(*row) for row in rows]

    def get_records(self, row_ids: Sequence[int]) -> list[SourceRecord]:
        return self._select_records(f"id IN ({','.join('?' * len(row_ids))}) ORDER BY id", *row_ids)

    def find_by_paths(self, root_id: int, paths: Sequence[str]) -> dict[str, SourceRecord]:
        condition = f"root_id = ? AND NOT is_replaced AND path IN ({','.join('?' * len(paths))})"
        return {record.path: record for record in self._select_records(condition, root_id, *map(os.fsencode, paths))}

    def find_by_id(self, photo_id: str) -> SourceRecord | None:
        return next(iter(self._select_records("folded_id = ?", fold_name(photo_id))), None)

    def find_by_source(self, source: str) -> SourceRecord | None:
        return next(iter(self._select_records("source = ? AND NOT is_replaced", source)), None)

    def index_sizes(self) -> None:
        """Snapshot the photos that have results. A permanent index on their size would slow every insert."""
        self.execute("DROP TABLE IF EXISTS temp.sizes")
        self.execute("CREATE TEMP TABLE sizes AS SELECT size, id FROM photos WHERE sha256 != ''")
        self.execute("CREATE INDEX temp.sizes_by_size ON sizes (size, id)")

    def iterate_pages_by_size(self, size: int) -> Iterator[list[SourceRecord]]:
        query, last_id = "SELECT id FROM sizes WHERE size = ? AND id > ? ORDER BY id LIMIT ?", 0
        while row_ids := [row_id for (row_id,) in self.execute(query, size, last_id, _PAGE_SIZE)]:
            yield self.get_records(row_ids)
            last_id = row_ids[-1]

    def iterate_records(self, *, excluded_status: str = "") -> Iterator[SourceRecord]:
        """Yield by source name. Each page is its own query, so a slow consumer never blocks the writer."""
        condition, cursor = "(source, id) > (?, ?) AND status != ? ORDER BY source, id LIMIT ?", ("", 0)
        while records := self._select_records(condition, *cursor, excluded_status, _PAGE_SIZE):
            cursor = records[-1].source, records[-1].row_id
            yield from records

    def iterate_located_records(self, *, excluded_status: str = "") -> Iterator[tuple[SourceRecord, Path]]:
        """Yield each record with the path of its root."""
        get_root_path = functools.cache(self.get_root_path)
        for record in self.iterate_records(excluded_status=excluded_status):
            yield record, get_root_path(record.root_id)

    def get_root_path(self, root_id: int) -> Path:
        root = self.list_roots().get(root_id)
        return root.path if root else self.output_directory / "(unknown source folder)"

    def iterate_photos(self, *, include_waiting: bool = False) -> Iterator[Photo]:
        for record, root_path in self.iterate_located_records(excluded_status="" if include_waiting else "waiting"):
            yield from create_photos(record, self.output_directory, root_path)

    def sample_records(self, root_id: int, prefix: str = "") -> list[SourceRecord]:
        """Return a deterministic sample of the photos with results whose source name starts with `prefix`."""
        condition = "root_id = ?1 AND sha256 != '' AND NOT is_replaced AND substr(source, 1, length(?2)) = ?2"
        return self._select_records(f"{condition} ORDER BY id * 40503 % 65521 LIMIT ?3", root_id, prefix, SAMPLE_SIZE)

    def get_revision(self) -> int:
        """Return a number that increases with every change to a record."""
        return self.execute("SELECT value FROM revision")[0][0]

    def get_highest_row_id(self) -> int:
        return self.execute("SELECT max(id) FROM photos")[0][0] or 0

    def has_status(self, status: str) -> bool:
        return bool(self.execute("SELECT 1 FROM photos WHERE status = ? LIMIT 1", status))

    def has_subdirectory(self, name: str) -> bool:
        query = "SELECT 1 FROM photos WHERE folded_id > ?1 || '/' AND folded_id < ?1 || '0' LIMIT 1"
        return bool(self.execute(query, fold_name(name)))

    def add_record(self, record: SourceRecord) -> None:
        query = "INSERT INTO photos VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id"
        record.row_id = self.execute(query, fold_name(record.photo_id), *_get_columns(record))[0][0]
        self.claim_paths(record, [file.path for file in (*record.iterate_files(), *record.superseded)])

    def save_record(self, record: SourceRecord) -> None:
        query = """UPDATE photos SET (root_id, path, source, is_replaced, status, size, sha256, record)
            = (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) WHERE id = ?9 AND (root_id, path, record) != (?1, ?2, ?8)"""
        self.execute(query, *_get_columns(record), record.row_id)

    def delete_record(self, record: SourceRecord) -> None:
        self.execute("DELETE FROM photos WHERE id = ?", record.row_id)

    def claim_paths(self, record: SourceRecord, paths: Iterable[str]) -> None:
        """Reserve output paths for `record`, also while their files are missing."""
        for path in paths:
            self.execute("INSERT OR IGNORE INTO output_paths VALUES (?, ?)", fold_name(path), record.row_id)

    def get_path_owner(self, path: str) -> int | None:
        rows = self.execute("SELECT row_id FROM output_paths WHERE folded_path = ?", fold_name(path))
        return rows[0][0] if rows else None

    def list_pending(self) -> list[SourceRecord]:
        """Return records as they will be once their files have been renamed."""
        query = "SELECT id, root_id, path, pending.record FROM pending JOIN photos USING (id)"
        return [_parse_record(*row) for row in self.execute(query)]

    def set_pending(self, records: Iterable[SourceRecord]) -> None:
        self.execute("DELETE FROM pending WHERE true")
        for record in records:
            self.execute("INSERT INTO pending VALUES (?, ?)", record.row_id, _serialize_record(record))

    def get_notes(self, kind: NoteKind) -> set[str]:
        return {value for (value,) in self.execute("SELECT value FROM notes WHERE kind = ?", kind)}

    def add_notes(self, kind: NoteKind, values: Iterable[str]) -> None:
        for value in set(values) - self.get_notes(kind):
            self.execute("INSERT INTO notes VALUES (?, ?)", kind, value)

    def set_notes(self, kind: NoteKind, values: set[str]) -> None:
        for value in self.get_notes(kind) - values:
            self.execute("DELETE FROM notes WHERE kind = ? AND value = ?", kind, value)
        self.add_notes(kind, values)


def _parse_record(row_id: int, root_id: int, path: bytes, text: str) -> SourceRecord:
    record = SourceRecord.model_validate_json(text)
    # Bypasses pydantic's slow `__setattr__`.
    vars(record).update(row_id=row_id, root_id=root_id, path=os.fsdecode(path))
    return record


def _serialize_record(record: SourceRecord) -> str:
    return record.model_dump_json(exclude_defaults=True)


def _get_columns(record: SourceRecord) -> tuple[object, ...]:
    location = record.root_id, os.fsencode(record.path), record.source, record.is_replaced
    return *location, record.status, record.signature.size, record.sha256, _serialize_record(record)
