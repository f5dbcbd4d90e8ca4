"""`manifest.csv`: the whole output directory, for people and spreadsheets, and for rebuilding a lost journal."""

import codecs
import csv
import functools
import hashlib
import itertools
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from ...control.durability import replace_file, sync_directory, write_file_atomically
from ..errors import StorageLost
from ..filesystem import classify_write_error, hash_file
from ..layout import MANIFEST_NAME, generate_numbered_names, get_state_directory
from ..photo import Photo, create_photo
from ..processing.corrections import NO_CORRECTIONS, Corrections
from ..records import ResultRecord, SourceRecord
from .corrections import CorrectionsByPart
from .journal import Journal

COLUMNS = (
    *("source", "output", "cutout", "status", "message", "flags", "source_sha256", "output_sha256", "colorizer"),
    *("matte", "cutout_sha256", "part", "review", "processed", "fixity", "copies", "copies_sha256"),
)
RECOVERY_COLUMN = "recovery"
RECOVERED_NOTE_KINDS = ("last_recipe", "sequence", "decision")
_REQUIRED_COLUMNS = frozenset(COLUMNS[:8])
_FORMULA_PREFIXES = tuple("=+-@\t\r\n ")
_FILE_EXCLUSIONS = {"__all__": {"signature"}}
_RECORD_EXCLUSIONS: Any = {"signature": True, "results": True, "recipe_id": True, "superseded": _FILE_EXCLUSIONS}
_MAX_CELL_LENGTH = 2**31 - 1


class RecoveryData(BaseModel):
    """The JSON in the `recovery` column. Everything but `result` is only in the first row that it applies to."""

    result: ResultRecord | None = None
    record: SourceRecord | None = None
    size: int = 0
    recipe_id: int = 0
    recipe: dict[str, Any] | None = None
    corrections: dict[str, Corrections] = Field(default_factory=dict)
    notes: dict[str, list[str]] = Field(default_factory=dict)


def _create_row(photo: Photo, parts: CorrectionsByPart, decision_names: Sequence[str]) -> list[str]:
    restored, cutout, copies = photo.restored, photo.cutout, photo.copies.values()
    cells = (
        *(photo.source, restored.path if restored else "", cutout.path if cutout else "", photo.status, photo.message),
        *(";".join(photo.flags), photo.source_sha256, restored.sha256 if restored else "", photo.colorizer),
        *(photo.matte, cutout.sha256 if cutout else "", photo.part, parts.get(photo.part, NO_CORRECTIONS).review),
        restored.written if restored else "",
        photo.fixity,
        "|".join(file.path for file in copies),
        "|".join(file.sha256 for file in copies),
        *(photo.decisions.get(name, "") for name in decision_names),
    )
    return [f"./{cell}" if cell.startswith(_FORMULA_PREFIXES) else cell for cell in cells]


class _LineEncoder:
    """A file for `csv.writer`, whose `writerow` then returns the encoded line."""

    def write(self, line: str) -> bytes:
        return line.encode()


def _encode_rows(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8  # Without it, Excel assumes a legacy code page.
    yield from map(csv.writer(_LineEncoder()).writerow, itertools.chain([header], rows))


def generate_manifest_lines(photos: Iterable[Photo], corrections: Mapping[str, CorrectionsByPart]) -> Iterator[bytes]:
    """Yield a manifest of `photos` without the `recovery` column, which holds the user's corrections and settings."""
    photos = list(photos)
    names = sorted({name for photo in photos for name in photo.decisions} - set(COLUMNS))
    rows = (_create_row(photo, corrections.get(photo.photo_id, {}), names) for photo in photos)
    return _encode_rows((*COLUMNS, *names), rows)


def _generate_journal_rows(journal: Journal, decision_names: Sequence[str]) -> Iterator[list[str]]:
    corrections, written_recipe_ids = journal.corrections.load_all(), set[int]()
    notes = {kind: sorted(journal.get_notes(kind)) for kind in RECOVERED_NOTE_KINDS}
    exclusions = {"record": _RECORD_EXCLUSIONS, "result": {"files": _FILE_EXCLUSIONS, "fingerprint": True}}
    serialize = functools.partial(RecoveryData.model_dump_json, exclude=exclusions, exclude_defaults=True)
    for record, root_path in journal.iterate_located_records(excluded_status="waiting"):
        parts = corrections.get(record.photo_id, {})
        data = RecoveryData(
            record=record, size=record.signature.size, recipe_id=record.recipe_id, corrections=dict(parts), notes=notes
        )
        if record.recipe_id not in written_recipe_ids and (recipe := journal.get_recipe(record.recipe_id)):
            data.recipe = json.loads(recipe.model_dump_json())
            written_recipe_ids.add(record.recipe_id)
        for result in record.results or [None]:
            photo = create_photo(record, result or ResultRecord(), journal.output_directory, root_path)
            data.result = result
            yield [*_create_row(photo, parts, decision_names), serialize(data)]
            data, notes = RecoveryData(), {}


def _generate_journal_lines(journal: Journal) -> Iterator[bytes]:
    names = sorted(journal.get_notes("decision") - {*COLUMNS, RECOVERY_COLUMN})
    return _encode_rows((*COLUMNS, *names, RECOVERY_COLUMN), _generate_journal_rows(journal, names))


def compute_manifest_hash(journal: Journal) -> str:
    digest = hashlib.sha256()
    for line in _generate_journal_lines(journal):
        digest.update(line)
    return digest.hexdigest()


def write_manifest(journal: Journal) -> tuple[bool, str]:
    """Return whether the manifest is now current, and a notice for the user. A current manifest is not rewritten."""
    path = journal.output_directory / MANIFEST_NAME
    try:
        notes = [sorted(journal.get_notes(kind)) for kind in RECOVERED_NOTE_KINDS]
        inputs = json.dumps([COLUMNS, journal.get_revision(), journal.corrections.compute_signature(), notes])
        existing_hash, notice = hash_file(path) if path.is_file() else "", ""
        if existing_hash + inputs not in journal.get_notes("manifest_inputs"):
            notice = _replace_manifest(journal, path, existing_hash, inputs)
    except OSError as error:
        if isinstance(classified := classify_write_error(error, journal.output_directory), StorageLost):
            raise classified from error
        remedy = "Close any program that has it open and run again."
        return False, f"{MANIFEST_NAME} could not be updated ({error.strerror}). {remedy}"
    return True, notice


def _replace_manifest(journal: Journal, path: Path, existing_hash: str, inputs: str) -> str:
    digest, known_hashes = hashlib.sha256(), journal.get_notes("manifest_hash")
    with tempfile.SpooledTemporaryFile(1 << 22) as buffer:
        for line in _generate_journal_lines(journal):
            digest.update(line)
            buffer.write(line)
        is_current = existing_hash == digest.hexdigest()
        is_unknown = not is_current and existing_hash not in known_hashes and os.path.lexists(path)
        notice = _set_manifest_aside(path) if is_unknown else ""
        with journal.transaction():
            # Both hashes are valid until the rename, which a kill may prevent.
            journal.set_notes("manifest_hash", {digest.hexdigest(), *({existing_hash} & known_hashes)})
            journal.set_notes("manifest_inputs", {digest.hexdigest() + inputs})
        if not is_current:
            buffer.seek(0)
            # Staged in the state directory, so that a kill leaves no temporary file among the results.
            staged_path = get_state_directory(journal.output_directory) / MANIFEST_NAME
            write_file_atomically(staged_path, iter(functools.partial(buffer.read, 1 << 20), b""))
            replace_file(staged_path, path)
            sync_directory(path.parent)
    return notice


def _set_manifest_aside(path: Path) -> str:
    cause = "was changed after Albumen wrote it" if is_manifest(path) else "was not written by Albumen"
    candidates = (path.with_name(f"{name}.csv") for name in generate_numbered_names("manifest_edited"))
    replace_file(path, new_path := next(candidate for candidate in candidates if not os.path.lexists(candidate)))
    return f"The {MANIFEST_NAME} in the output folder {cause}. It is unchanged, and has been renamed {new_path.name}."


def read_manifest(path: Path) -> Iterator[dict[str, str]]:
    """Yield the rows with their cells unescaped. Raise `OSError`, or `ValueError` if Albumen did not write the file."""
    csv.field_size_limit(_MAX_CELL_LENGTH)
    with path.open(encoding="utf-8-sig", newline="") as file:
        try:
            reader = csv.DictReader(file, restval="")
            if not _REQUIRED_COLUMNS.issubset(reader.fieldnames or ()):
                raise ValueError(f"{path} lacks the columns of a manifest")
            for row in reader:
                yield {name: cell.removeprefix("./") for name, cell in row.items() if name is not None}
        except csv.Error as error:
            raise ValueError(error) from error


def is_manifest(path: Path) -> bool:
    try:
        next(read_manifest(path), None)
    except OSError, ValueError:
        return False
    return True


def list_row_files(row: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """Yield `(column, path, sha256)` for each output file of a manifest row."""
    for column in ("output", "cutout"):
        if row[column]:
            yield column, row[column], row.get(f"{column}_sha256", "")
    if row.get("copies"):
        hashes = row.get("copies_sha256", "").split("|")
        pieces = row["copies"].split("|")
        # The paths share one stem, so each holds the same number of `|`.
        paths = map("|".join, itertools.batched(pieces, len(pieces) // len(hashes) or 1, strict=False))
        yield from (("copies", path, sha256) for path, sha256 in zip(paths, hashes, strict=False))
