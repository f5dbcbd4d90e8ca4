"""Version 1 keyed photos and corrections by source name, and held corrections in result coordinates."""

import json
import os
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from ...layout import get_state_directory
from ...processing.corrections import Corrections
from ...processing.migration import derive_geometries, migrate_cache_key
from ...processing.recipe import Recipe
from ...records import STALE_CACHE_KEY, FileSignature, OutputFile, ResultRecord, SourceRecord
from ..corrections import CorrectionsByPart, get_provisional_id, parse_corrections_file
from ..journal import SCHEMA, Journal

_TABLES = ("folders", "recipes", "sources", "pending", "notes")


class _CorrectionsFile(BaseModel):
    version: Literal[1]
    source: str
    parts: dict[str, Corrections]


def load_legacy_corrections(journal: Journal) -> dict[str, CorrectionsByPart]:
    """Return them by source name. Their files stay on disk."""
    paths = (get_state_directory(journal.output_directory) / "corrections").glob("*.json")
    return {file.source: file.parts for file in (parse_corrections_file(path, _CorrectionsFile) for path in paths)}


def migrate_journal(journal: Journal) -> None:
    for table in _TABLES:
        journal.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    for statement in SCHEMA:
        journal.execute(statement)
    journal.execute("INSERT INTO roots SELECT * FROM old_folders")
    journal.execute("INSERT INTO recipes SELECT * FROM old_recipes")
    journal.execute("INSERT INTO notes SELECT 'manifest_hash', value FROM old_notes WHERE kind = 'manifest'")
    legacy_corrections, pending_records, latest = load_legacy_corrections(journal), [], ("", 0)
    pending_entries = dict(journal.execute("SELECT source, entry FROM old_pending"))
    for root_id, path, source, entry in journal.execute("SELECT folder, path, source, entry FROM old_sources"):
        parts = legacy_corrections.pop(source, {})
        record, migrated_parts = _convert_entry(journal, json.loads(entry), parts)
        record.root_id, record.path = root_id, os.fsdecode(path)
        journal.add_record(record)
        if parts:
            journal.corrections.replace(record.photo_id, migrated_parts)
        if source in pending_entries:
            pending_records.append(_convert_entry(journal, json.loads(pending_entries[source]), parts)[0])
            pending_records[-1].row_id = record.row_id
        latest = max([latest, *((file.written, record.recipe_id) for file in record.iterate_files())])
    for source, parts in legacy_corrections.items():
        journal.corrections.replace(get_provisional_id(source), parts)
    journal.set_pending(pending_records)
    if last_recipe := journal.get_recipe(latest[1]):
        journal.set_notes("last_recipe", {last_recipe.model_dump_json()})
    for table in _TABLES:
        journal.execute(f"DROP TABLE old_{table}")


def _convert_entry(
    journal: Journal, entry: dict[str, Any], parts: CorrectionsByPart
) -> tuple[SourceRecord, CorrectionsByPart]:
    old_results = entry.get("results", [])
    results = [ResultRecord.model_validate({**result, "files": {}}) for result in old_results]
    geometries = derive_geometries({r.part: (r.width, r.height, r.outlines) for r in results}, parts)
    migrated_parts = {
        part: corrections.to_source(geometries[part]) if part in geometries else corrections
        for part, corrections in parts.items()
    }
    recipe = journal.get_recipe(entry.get("recipe", 0)) or Recipe()
    old_files = [file for result in old_results for file in result.get("files", {}).values()]
    for result, old_result in zip(results, old_results, strict=True):
        result.geometry = geometries.get(result.part)
        for role, old_file in old_result.get("files", {}).items():
            file = result.files[role] = _convert_file(old_file)
            if old_file["source_sha256"] == entry.get("sha256"):
                arguments = role, recipe, result.part, parts, migrated_parts, result.monochrome
                file.cache_key = migrate_cache_key(old_file["key"], *arguments)
    written_ns = max(map(_get_written_ns, old_files), default=0)
    record = SourceRecord(
        photo_id=entry["stem"],
        source=entry["source"],
        signature=FileSignature(entry.get("size", 0), entry.get("modified", 0), written_ns),
        sha256=(entry.get("sha256") or old_files[0]["source_sha256"]) if old_files else "",
        status=entry.get("status", "waiting"),
        message=entry.get("message", ""),
        template=None if entry["stem"] == entry["source"] and not results else "",
        recipe_id=entry.get("recipe", 0),
        results=results,
        superseded=[_convert_file(file) for file in entry.get("retired", [])],
    )
    return record, migrated_parts


def _get_written_ns(old_file: dict[str, Any]) -> int:
    return int(datetime.fromisoformat(old_file["written"]).timestamp()) * 10**9


def _convert_file(old_file: dict[str, Any]) -> OutputFile:
    # The rename that committed the file set its change time, shortly after its modification time.
    signature = FileSignature(old_file["size"], old_file["modified"], old_file["modified"] + 60 * 10**9)
    changes = {"cache_key": STALE_CACHE_KEY, "metadata_key": None, "preferred_path": old_file.get("instead_of", "")}
    return OutputFile.model_validate({**old_file, **changes, "signature": signature})
