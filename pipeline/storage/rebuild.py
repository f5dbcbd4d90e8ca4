"""Fill a new journal from what an output directory already holds: its manifest, and its results' own metadata."""

import contextlib
import os
import posixpath
from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath

from pydantic import ValidationError

from ..errors import PhotoError
from ..filesystem import hash_file
from ..layout import MANIFEST_NAME, RESULT_NAME_PATTERN, STATE_DIRECTORY_NAME, escape_surrogates, parse_part_name
from ..photo import STATE_FLAG_DESCRIPTIONS
from ..processing.corrections import NO_CORRECTIONS
from ..processing.recipe import Recipe
from ..readers.registry import SUFFIXES
from ..records import UNKNOWN_CACHE_KEY, OutputFile, ResultRecord, SourceRecord
from .corrections import CorrectionsByPart
from .journal import Journal
from .manifest import (
    RECOVERED_NOTE_KINDS,
    RECOVERY_COLUMN,
    RecoveryData,
    compute_manifest_hash,
    list_row_files,
    read_manifest,
)
from .migrations.version_1 import load_legacy_corrections


def rebuild_journal(journal: Journal) -> None:
    """The records belong to no source root until a job finds their sources."""
    rebuilder = _Rebuilder(journal)
    with contextlib.suppress(OSError, ValueError):
        for row in read_manifest(journal.output_directory / MANIFEST_NAME):
            rebuilder.add_row(row)
    rebuilder.add_unlisted_results()
    rebuilder.save_records()
    if journal.get_highest_row_id():
        # The manifest may be replaced without notice only if the journal now reproduces it.
        journal.add_notes("manifest_hash", [compute_manifest_hash(journal)])


def _is_contained(path: str) -> bool:
    parsed = PureWindowsPath(path)
    return not path.startswith("/") and ".." not in parsed.parts and not (os.name == "nt" and parsed.anchor)


class _Rebuilder:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._output_directory = journal, journal.output_directory
        self._records: dict[tuple[str, str], SourceRecord] = {}
        """By source name and hash."""
        self._corrections: dict[str, CorrectionsByPart] = {}

    def add_row(self, row: Mapping[str, str]) -> None:
        try:
            data = RecoveryData.model_validate_json(row.get(RECOVERY_COLUMN) or "{}")
            if data.recipe:
                settings = Recipe.model_validate(data.recipe).model_dump_json()
                self._journal.execute("INSERT OR IGNORE INTO recipes VALUES (?, ?)", data.recipe_id, settings)
        except ValidationError:
            data = RecoveryData()
        for kind in RECOVERED_NOTE_KINDS:
            self._journal.add_notes(kind, data.notes.get(kind, ()))
        key, result = (row["source"], row["source_sha256"]), data.result or self._convert_row(row)
        if data.record:
            record = self._records[key] = data.record
            record.signature, record.recipe_id = record.signature._replace(size=data.size), data.recipe_id
            self._corrections[record.photo_id] = data.corrections
        if not result:
            return
        record = self._get_record(*key, result.files["restored"].path)
        record.results.append(result)
        parts = self._corrections.get(record.photo_id, {})
        if (review := row.get("review")) in ("keep", "reject"):
            corrections = parts.get(result.part, NO_CORRECTIONS).model_copy(update={"review": review})
            self._corrections[record.photo_id] = {**parts, result.part: corrections}

    def _convert_row(self, row: Mapping[str, str]) -> ResultRecord | None:
        """Convert a row that has no recovery data, such as one of version 1."""
        files = {}
        for column, path, sha256 in list_row_files(row):
            if column != "copies":
                role, model = ("restored", row.get("colorizer")) if column == "output" else ("cutout", row.get("matte"))
                files[role] = self._create_file(path, sha256, model=model or "")
        if "restored" not in files:
            return None
        flags = tuple(flag for flag in row["flags"].split(";") if flag and flag not in STATE_FLAG_DESCRIPTIONS)
        files["restored"].flags = flags
        return ResultRecord(part=row.get("part", ""), kind="sheet" if "sheet" in flags else "photo", files=files)

    def _create_file(self, path: str, sha256: str, **fields: object) -> OutputFile:
        size = (self._output_directory / path).stat().st_size if (self._output_directory / path).is_file() else 0
        defaults = {"path": path, "sha256": sha256, "size": size, "cache_key": UNKNOWN_CACHE_KEY, "metadata_key": None}
        return OutputFile.model_validate(defaults | fields)

    def _get_record(self, source: str, sha256: str, result_path: str) -> SourceRecord:
        if (source, sha256) not in self._records:
            match = RESULT_NAME_PATTERN.search(result_path)
            photo_id = result_path[: match.start()] if match else posixpath.splitext(result_path)[0]
            self._records[source, sha256] = SourceRecord(
                photo_id=photo_id, source=source, sha256=sha256, status="done", template="" if match else "{stem}"
            )
        return self._records[source, sha256]

    def _list_candidate_paths(self) -> Iterator[str]:
        """With no manifest, only default result names are opened: the directory may be full of other pictures."""
        listed_paths = {
            f.path for record in self._records.values() for f in (*record.iterate_files(), *record.superseded)
        }
        has_template = any(record.template for record in self._records.values())
        for directory, subdirectories, names in self._output_directory.walk():
            if directory != self._output_directory and STATE_DIRECTORY_NAME in subdirectories:
                subdirectories.clear()
                continue
            subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
            for name in sorted(names, key=lambda name: (len(name), name)):
                if RESULT_NAME_PATTERN.search(name) or (has_template and Path(name).suffix in SUFFIXES):
                    path = (directory / name).relative_to(self._output_directory).as_posix()
                    if path not in listed_paths and path == escape_surrogates(path):
                        yield path

    def add_unlisted_results(self) -> None:
        """Add the results that were committed after the manifest was last written, or all if it is lost too."""
        found = []
        for path in self._list_candidate_paths():
            from ..readers.reading import read_lineage

            with contextlib.suppress(OSError, PhotoError):
                lineage = read_lineage(self._output_directory / path)
                is_result = lineage and not lineage.conversion
                if lineage and is_result and (self._records or _share_directory(path, lineage.source_name)):
                    found.append((path, lineage, hash_file(self._output_directory / path)))
        for path, lineage, sha256 in sorted(found, key=lambda item: "_cutout" in item[0] or ":" in item[1].role):
            match = RESULT_NAME_PATTERN.search(path)
            role = lineage.role or (match["role"].lower() if match else "restored")
            part = lineage.part or (match and match["part"]) or ""
            record = self._get_record(lineage.source_name, lineage.source_sha256, path)
            if not (result := next((result for result in record.results if result.part == part), None)):
                record.results.append(result := ResultRecord(part=part))
            key, model = lineage.cache_key or UNKNOWN_CACHE_KEY, ""
            if lineage.models and (role == "cutout" or lineage.color_estimated):
                model = lineage.models[-1 if role == "cutout" else 0]
            file = self._create_file(path, sha256, cache_key=key, model=model, steps=lineage.steps, is_unverified=True)
            is_listed = any(not each.is_unverified for each in result.files.values())
            if is_listed or result.files.setdefault(role, file) is not file:
                record.superseded.append(file)
            elif role == "restored":
                result.monochrome = lineage.color_estimated
                self._recover_recipe(record, lineage.recipe)

    def _recover_recipe(self, record: SourceRecord, recipe_json: str) -> None:
        with contextlib.suppress(ValidationError):
            recipe = Recipe.model_validate_json(recipe_json)
            record.recipe_id = self._journal.register_recipe(recipe)
            if not self._journal.get_notes("last_recipe"):
                self._journal.add_notes("last_recipe", [recipe.model_dump_json()])

    def save_records(self) -> None:
        journal, store = self._journal, self._journal.corrections
        stored_ids = store.load_all().keys()
        legacy_corrections = {} if store.directory.is_dir() else load_legacy_corrections(journal)
        for record in self._records.values():
            paths = [record.photo_id, *(file.path for file in (*record.iterate_files(), *record.superseded))]
            # A cut-out or a copy whose photo is missing is not a result on its own.
            record.superseded += [f for r in record.results if "restored" not in r.files for f in r.files.values()]
            record.results = [result for result in record.results if "restored" in result.files]
            if record.sha256 and not record.results:
                record.status = "waiting"
            if not all(map(_is_contained, paths)) or journal.find_by_id(record.photo_id):
                continue
            record.path = record.source
            record.is_replaced = record.is_replaced or journal.find_by_source(record.source) is not None
            record.results.sort(key=lambda result: parse_part_name(result.part))
            journal.add_record(record)
            journal.add_notes(
                "decision", (name for result in record.results for name in result.decisions | result.links)
            )
            parts = legacy_corrections.get(record.source) or self._corrections.get(record.photo_id)
            if parts and record.photo_id not in stored_ids:
                store.replace(record.photo_id, parts)


def _share_directory(result_path: str, source_name: str) -> bool:
    """Distinguish a result from a copy of another output directory's result, which keeps its metadata."""
    return posixpath.dirname(result_path) == posixpath.dirname(source_name)
