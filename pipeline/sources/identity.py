"""Match discovered files to the journal's photos by content, so that a photo survives a rename, a move or a rescan."""

import contextlib
import functools
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import NamedTuple

from ..errors import PhotoError
from ..filesystem import hash_file, map_concurrently
from ..layout import escape_surrogates, generate_numbered_names, generate_stems
from ..records import FileSignature, SourceRecord
from ..storage.journal import Journal, SourceRoot
from .cataloging import Cataloger
from .discovery import DiscoveredFile, FileBatch, create_failed_file
from .roots import RootRegistry, has_content

_UNKNOWN_SIZE = 0


class LocatedFile(NamedTuple):
    root: SourceRoot
    path: str
    """Relative to `root`."""
    file: DiscoveredFile
    record: SourceRecord | None
    """The photo that was at this path before the scan."""

    @property
    def absolute_path(self) -> Path:
        return self.root.path / self.path

    @property
    def source_name(self) -> str:
        return self.root.prefix + escape_surrogates(self.path)


class IdentityResolver:
    """Serves one scan. A file is hashed only if its signature changed, or a photo of its size has left its path."""

    def __init__(self, journal: Journal, roots: RootRegistry, cataloger: Cataloger, cancel: threading.Event) -> None:
        self._journal, self._roots, self._cataloger, self._cancel = journal, roots, cataloger, cancel
        self._index_sizes = functools.cache(journal.index_sizes)
        self._get_displaced = functools.lru_cache(4096)(self._find_displaced)
        self.replaced_ids: set[int] = set()
        """Rows whose path received other content in this scan, and whose own content has not been found."""

    def locate_files(self, batch: FileBatch) -> list[LocatedFile]:
        """Look each file up by its path. Results in the output directory are left out."""
        root = self._roots.get_containing_root(batch.directory)
        prefix = "".join(f"{name}/" for name in batch.directory.relative_to(root.path).parts)
        known = self._journal.find_by_paths(root.id, [prefix + file.name for file in batch.files])
        located = [LocatedFile(root, prefix + file.name, file, known.get(prefix + file.name)) for file in batch.files]
        if batch.directory.is_relative_to(self._journal.output_directory):
            return [each for each in located if each.record or not self._is_result(each.absolute_path)]
        return located

    def resolve_files(self, files: Sequence[LocatedFile]) -> list[tuple[LocatedFile, SourceRecord]]:
        """Return each file with its saved record. A file that cannot be read comes back as `failed`."""
        uncertain = [located for located in files if self._needs_hash(located.file, located.record)]
        hashes = {located.path: (located, sha256) for located, sha256 in map_concurrently(self._hash_source, uncertain)}
        resolved = []
        with self._journal.transaction():
            for listed in files:
                located, sha256 = hashes.get(listed.path, (listed, ""))
                record = located.record
                if hashes:  # An earlier file of this batch may have changed the record.
                    record = self._journal.find_by_paths(located.root.id, [located.path]).get(located.path)
                resolved.append((located, self._resolve_file(located, sha256, record)))
        return resolved

    def _is_result(self, path: Path) -> bool:
        from ..readers.reading import read_lineage

        name = path.relative_to(self._journal.output_directory).as_posix()
        if self._journal.get_path_owner(escape_surrogates(name)) is not None:
            return True
        with contextlib.suppress(OSError, PhotoError):
            return read_lineage(path) is not None
        return False

    def _needs_hash(self, file: DiscoveredFile, record: SourceRecord | None) -> bool:
        if file.status != "waiting":
            return False
        if record and record.sha256 and record.signature.matches(file.signature):
            return False
        # This also fills the cache, whose many `stat` calls must not happen inside a transaction.
        sizes = {file.signature.size, record.signature.size if record else _UNKNOWN_SIZE, _UNKNOWN_SIZE}
        displaced = [self._get_displaced(size) for size in sizes]
        return bool(record and record.sha256) or any(displaced)

    def _hash_source(self, located: LocatedFile) -> tuple[LocatedFile, str]:
        if self._cancel.is_set():
            raise CancelledError
        try:
            return located, hash_file(located.absolute_path)
        except OSError as error:
            return located._replace(file=create_failed_file(located.absolute_path, error)), ""

    def _find_displaced(self, size: int) -> dict[str, set[int]]:
        """Return the rows of this size, by hash, whose content may no longer be at their path."""
        self._index_sizes()
        displaced = defaultdict(set)
        for records in self._journal.iterate_pages_by_size(size):
            if self._cancel.is_set():
                raise CancelledError
            for record, is_unchanged in zip(records, map_concurrently(self._has_signature, records), strict=True):
                if record.is_replaced or not is_unchanged:
                    displaced[record.sha256].add(record.row_id)
        return displaced

    def _has_signature(self, record: SourceRecord) -> bool:
        try:
            return record.signature.matches(FileSignature.from_stat(self._roots.get_source_path(record).stat()))
        except OSError:
            return False

    def _iterate_moved(self, size: int, sha256: str) -> Iterator[SourceRecord]:
        for candidates in (self._get_displaced(size), self._get_displaced(_UNKNOWN_SIZE)):
            for row_id in sorted(candidates.get(sha256, ())):
                record = self._journal.get_records([row_id])[0]
                path = self._roots.get_source_path(record)
                if record.is_replaced or not (self._has_signature(record) or has_content(path, record)):
                    yield record

    def _resolve_file(self, located: LocatedFile, sha256: str, record: SourceRecord | None) -> SourceRecord:
        file, predecessor, moved = located.file, record.predecessor if record else "", None
        if sha256 and not (record and record.sha256 == sha256):
            moved = next(self._iterate_moved(file.signature.size, sha256), None)
            if record and record.sha256:
                predecessor, record = self._mark_replaced(record), None
        # Until a photo has a result, its name may still change.
        needs_new_stem = record and file.status == "waiting" and record.template != self._cataloger.template
        if record and not record.sha256 and (moved or needs_new_stem):
            self._journal.delete_record(record)
            record = None
        if moved:
            return self._move_record(moved, located)
        if not record:
            return self._create_record(located, predecessor)
        if file.status == "waiting" and record.signature != file.signature:
            record.signature, record.status = file.signature, record.status if record.sha256 else "waiting"
            self._journal.save_record(record)
        return record

    def _mark_replaced(self, record: SourceRecord) -> str:
        record.is_replaced = True
        self._journal.save_record(record)
        self._get_displaced(record.signature.size).setdefault(record.sha256, set()).add(record.row_id)
        self.replaced_ids.add(record.row_id)
        return next((file.path for file in record.iterate_files()), "")

    def _move_record(self, record: SourceRecord, located: LocatedFile) -> SourceRecord:
        successor = self._journal.find_by_paths(record.root_id, [record.path]).get(record.path)
        if successor and successor.predecessor in (file.path for file in record.iterate_files()):
            successor.predecessor = ""
            self._journal.save_record(successor)
        self.replaced_ids.discard(record.row_id)
        self._journal.add_notes("stale_links", ["rename"])
        record.source = self._allocate_source_name(located, record.row_id)
        record.root_id, record.path, record.signature = located.root.id, located.path, located.file.signature
        record.is_replaced, record.predecessor = False, ""
        self._journal.save_record(record)
        return record

    def _allocate_source_name(self, located: LocatedFile, row_id: int | None = None) -> str:
        owners = ((name, self._journal.find_by_source(name)) for name in generate_numbered_names(located.source_name))
        return next(name for name, owner in owners if not owner or owner.row_id == row_id)

    def _create_record(self, located: LocatedFile, predecessor: str) -> SourceRecord:
        """Stems are assigned here, in scan order, so that they do not depend on which task finishes first."""
        name = located.source_name
        if located.file.status != "waiting":
            # A file that will give no result must not take the plain stem from one that will.
            template, stems = None, generate_numbered_names(name)
        elif stem := self._cataloger.format_stem(name, located.absolute_path):
            template, stems = self._cataloger.template, generate_numbered_names(stem)
        else:
            template, stems = "", generate_stems(name)
        record = SourceRecord(
            photo_id=next(stem for stem in stems if not self._journal.find_by_id(stem)),
            source=self._allocate_source_name(located),
            root_id=located.root.id,
            path=located.path,
            signature=located.file.signature,
            template=template,
            predecessor=predecessor,
        )
        self._journal.add_record(record)
        return record
