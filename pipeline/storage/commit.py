"""Give temporary files their final names, so that a kill at any moment loses and corrupts nothing.

The new records are journaled as pending, the files are renamed, and only then do the records replace the old ones.
"""

import contextlib
import os
import posixpath
import secrets
import shutil
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...control.durability import replace_file, sync_directory
from ..errors import PhotoError, StorageLost
from ..filesystem import classify_write_error, hash_file, map_concurrently
from ..layout import fold_name, generate_numbered_names, generate_result_names, get_state_directory, parse_part_name
from ..records import FileSignature, OutputFile, ResultRecord, SourceRecord
from .journal import Journal
from .outputs import refresh_file_state


@dataclass
class Update:
    """What a task delivered for one source: some of its pages, the last of them, or a failure."""

    record: SourceRecord
    results: list[ResultRecord]
    source_path: Path
    recipe_id: int
    sha256: str = ""
    failure: str = ""
    is_final: bool = True


class _Move(NamedTuple):
    temporary_name: str
    file: OutputFile
    previous: OutputFile | None
    """The record of the file that is at `file.path` now."""


@dataclass
class _Commit:
    update: Update
    record: SourceRecord
    moves: list[_Move] = field(default_factory=list)
    withdrawn: list[OutputFile] = field(default_factory=list)
    """Files of prints whose outlines the user has removed."""
    notices: list[str] = field(default_factory=list)
    storage_error: StorageLost | None = None


class Committer:
    def __init__(self, journal: Journal, temporary_directory: Path) -> None:
        self._journal, self._output_directory = journal, journal.output_directory
        self._temporary_directory = temporary_directory

    def commit_updates(self, updates: Sequence[Update]) -> list[tuple[SourceRecord, list[str]]]:
        """Return each new record with its notices. A batch shares its transactions and directory syncs."""
        journal = self._journal
        map_concurrently(self._refresh_states, [update.record for update in updates if update.results])
        with journal.transaction():
            commits = [self._prepare_commit(update) for update in updates]
            moving = [commit for commit in commits if commit.moves]
            journal.set_pending(commit.record for commit in moving)
            results = (result for commit in commits for result in commit.record.results)
            journal.add_notes("decision", (name for result in results for name in result.decisions))
            if any(_list_link_inputs(commit.record) != _list_link_inputs(commit.update.record) for commit in commits):
                journal.add_notes("stale_links", ["commit"])
        map_concurrently(self._move_files, moving)
        directories = {posixpath.dirname(commit.record.photo_id) for commit in moving if not commit.record.message}
        try:
            map_concurrently(sync_directory, [self._output_directory / directory for directory in directories])
        except OSError as error:
            raise StorageLost(str(classify_write_error(error, self._output_directory))) from error
        if storage_error := next((commit.storage_error for commit in commits if commit.storage_error), None):
            raise storage_error
        with journal.transaction():
            for commit in commits:
                journal.save_record(commit.record)
            journal.set_pending([])
        return [(commit.record, commit.notices) for commit in commits]

    def _refresh_states(self, record: SourceRecord) -> None:
        for file in (*record.iterate_files(), *record.superseded):
            refresh_file_state(self._output_directory, file)

    def _prepare_commit(self, update: Update) -> _Commit:
        commit = _Commit(update, record := update.record.model_copy(deep=bool(update.record.results)))
        if update.results:
            self._merge_results(commit)
            record.sha256 = update.sha256
            if update.is_final or not record.recipe_id:
                record.recipe_id = update.recipe_id
        if update.is_final:
            record.status, record.message = "failed" if update.failure else "done", update.failure
            record.verified_checksums = () if update.failure else record.checksums
        return commit

    def _merge_results(self, commit: _Commit) -> None:
        """Replace the results of the pages in the update, keeping each file that was not written again."""
        record, update = commit.record, commit.update
        own_files = {file.path: file for file in (*record.superseded, *record.iterate_files())}
        previous_files = {result.part: result.files for result in record.results}
        previous_links = {result.part: result.links for result in record.results}
        for result in update.results:
            result.links = previous_links.get(result.part, {})
            written, previous = result.files, previous_files.pop(result.part, {})
            result.files = {
                role: file
                for role, file in previous.items()
                if role != "cutout" or (result.kind == "photo" and not result.outlines)
            }
            for role, file in written.items():
                if role in previous and previous[role].is_edited:
                    previous[role].state = "blocking"
                else:
                    commit.moves.append(
                        self._assign_path(record, result.part, role, file, previous.get(role), own_files)
                    )
                    result.files[role] = file
            if "restored" in written:
                for role in result.files.keys() - written.keys():
                    result.files[role].state = result.files[role].state or "old"
        page_indexes = {parse_part_name(result.part)[0] for result in update.results}
        results = [result for result in record.results if parse_part_name(result.part)[0] not in page_indexes]
        record.results = sorted([*results, *update.results], key=lambda result: parse_part_name(result.part))
        listed_paths = {file.path for file in record.iterate_files()}
        record.superseded = [f for path, f in own_files.items() if path not in listed_paths and f.state != "missing"]
        if self._journal.get_recipe(update.recipe_id) == self._journal.get_recipe(record.recipe_id):
            removed = (file for files in previous_files.values() for file in files.values())
            commit.withdrawn = [f for f in removed if f.path not in listed_paths and f.state in ("", "old")]

    def _assign_path(
        self,
        record: SourceRecord,
        part: str,
        role: str,
        file: OutputFile,
        previous: OutputFile | None,
        own_files: dict[str, OutputFile],
    ) -> _Move:
        """Keep the journaled path if the suffix is the same. Otherwise take the first that is free or ours."""
        temporary_name, suffix = file.path, posixpath.splitext(file.path)[1]
        file.metadata_key = record.metadata_key
        if previous and previous.path.endswith(suffix):
            file.path, file.preferred_path = previous.path, previous.preferred_path
            return _Move(temporary_name, file, previous)
        taken_paths = {fold_name(own.path) for own in record.iterate_files()}
        for path in generate_result_names(record.photo_id, role, part, suffix, has_template=bool(record.template)):
            if fold_name(path) in taken_paths or self._journal.get_path_owner(path) not in (None, record.row_id):
                continue
            own_file = own_files.get(path)
            if not (own_file.is_edited if own_file else os.path.lexists(f"{self._output_directory}/{path}")):
                file.path = path
                self._journal.claim_paths(record, [path])
                return _Move(temporary_name, file, own_file)
            file.preferred_path = file.preferred_path or path
        raise AssertionError("generate_result_names is infinite.")

    def _move_files(self, commit: _Commit) -> None:
        try:
            try:
                for move in commit.moves:
                    self._move_file(commit, move)
                for file in commit.withdrawn:
                    (self._output_directory / file.path).unlink(missing_ok=True)
                    commit.record.superseded.remove(file)
            except OSError as error:
                raise classify_write_error(error, self._output_directory) from error
        except StorageLost as error:
            commit.storage_error = error
        except PhotoError as error:
            commit.record = _reconcile_partial_commit(self._output_directory, commit.update.record, commit.record)
            commit.record.status, commit.record.message = "failed", str(error)

    def _move_file(self, commit: _Commit, move: _Move) -> None:
        temporary_path, path = self._temporary_directory / move.temporary_name, self._output_directory / move.file.path
        restrict_permissions(temporary_path, commit.update.source_path)
        # Checked again, since the journal's sync can take long enough for another program to save a file.
        if move.previous:
            refresh_file_state(self._output_directory, move.previous)
        if move.previous.is_edited if move.previous else os.path.lexists(path):
            raise PhotoError(f"{move.file.path} was changed while its new version was being saved. Run again.")
        if move.previous and (move.previous.state == "damaged" or move.previous.is_unverified):
            self._set_aside(commit, move.previous)
        try:
            replace_file(temporary_path, path)
        except FileNotFoundError:
            # If the share has gone, mkdir would create the directories on the local disk beneath its mount point.
            temporary_path.stat()
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(temporary_path, path)
        move.file.signature = FileSignature.from_stat(path.lstat())

    def _set_aside(self, commit: _Commit, file: OutputFile) -> None:
        if file.state == "missing":
            return
        stem, suffix = posixpath.splitext(file.path)
        label, cause = ("damaged", "was damaged") if file.state == "damaged" else ("earlier", "may hold an edit")
        paths = (name + suffix for name in generate_numbered_names(f"{stem}_{label}"))
        new_path = next(path for path in paths if not os.path.lexists(self._output_directory / path))
        with self._journal.transaction():
            self._journal.claim_paths(commit.record, [new_path])
        replace_file(self._output_directory / file.path, self._output_directory / new_path)
        commit.notices.append(f"{file.path} {cause}. It was written again, and the old file is kept as {new_path}.")


def _list_link_inputs(record: SourceRecord) -> list[tuple[object, ...]]:
    return [(r.part, r.fingerprint, r.quality, r.decisions.get("kind")) for r in record.results]


def restrict_permissions(path: Path, source_path: Path) -> None:
    """Remove the group's and others' access to `path` where they cannot read `source_path`."""
    with contextlib.suppress(OSError):  # Some file systems have no permissions, and the source may have gone.
        source_status = source_path.stat()
        if not source_status.st_mode & stat.S_IROTH:
            status = path.stat()
            can_group_read = source_status.st_mode & stat.S_IRGRP and source_status.st_gid == status.st_gid
            path.chmod(status.st_mode & (0o770 if can_group_read else 0o700))


def _reconcile_partial_commit(output_directory: Path, old: SourceRecord, new: SourceRecord) -> SourceRecord:
    """Return `new` if all its files were renamed, or else `old` updated with those that were."""
    old_files = {(file.path, file.sha256, file.cache_key, file.metadata_key) for file in old.iterate_files()}
    new_files = [f for f in new.iterate_files() if (f.path, f.sha256, f.cache_key, f.metadata_key) not in old_files]
    renamed = {file.path: file for file in new_files if _has_content(output_directory, file)}
    if len(renamed) == len(new_files):
        return new
    record = old.model_copy(deep=True)
    if renamed:
        # The status makes the next job decode the source again, whatever the cache keys say.
        record.sha256, record.status, record.message = new.sha256, "failed", "It was interrupted while being saved."
    for result in record.results:
        result.files = {role: renamed.pop(file.path, file) for role, file in result.files.items()}
    record.superseded = [*(file for file in record.superseded if file.path not in renamed), *renamed.values()]
    return record


def _has_content(output_directory: Path, file: OutputFile) -> bool:
    try:
        return hash_file(output_directory / file.path) == file.sha256
    except OSError as error:
        if isinstance(classified := classify_write_error(error, output_directory), StorageLost):
            raise classified from error
        return False


def reconcile_pending_commits(journal: Journal) -> None:
    """Settle the commits that a kill interrupted. A pending file whose hash matches was renamed."""

    def reconcile_record(new: SourceRecord) -> SourceRecord:
        return _reconcile_partial_commit(journal.output_directory, journal.get_records([new.row_id])[0], new)

    if records := map_concurrently(reconcile_record, journal.list_pending()):
        with journal.transaction():
            for record in records:
                journal.save_record(record)
            journal.set_pending([])


@contextlib.contextmanager
def create_temporary_directory(output_directory: Path) -> Iterator[Path]:
    """Yield a directory that is unique to this run, so that a worker of an earlier run can write nothing into it."""
    parent = get_state_directory(output_directory) / "tmp"
    shutil.rmtree(parent, ignore_errors=True)
    try:
        parent.mkdir(exist_ok=True)
        (directory := parent / secrets.token_hex(8)).mkdir()
    except OSError as error:
        raise StorageLost(str(classify_write_error(error, output_directory))) from error
    try:
        yield directory
    finally:
        shutil.rmtree(parent, ignore_errors=True)
