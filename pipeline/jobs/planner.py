"""Compare scanned sources with the journal and the output directory, and create the tasks that remain."""

import functools
import hashlib
import itertools
import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from pathlib import Path

from ..filesystem import hash_file, is_reachable, map_concurrently
from ..metadata.sidecars import compute_sidecar_digest
from ..photo import Photo, create_photos
from ..presets import resolve_recipe
from ..processing.recipe import Recipe
from ..processing.settings import Settings, resolve_settings
from ..processing.task import Task
from ..records import CatalogValues, SourceRecord
from ..sources.cataloging import Cataloger, ListedSource
from ..sources.checksums import ChecksumIndex
from ..sources.completeness import CompletenessTracker
from ..sources.discovery import MAX_BATCH_SIZE, DiscoveredFile, FileBatch
from ..sources.identity import IdentityResolver, LocatedFile
from ..sources.roots import RootRegistry, Source
from ..storage.corrections import get_provisional_id
from ..storage.journal import Journal
from ..storage.outputs import refresh_file_state
from .estimates import CostEstimator
from .staleness import REASON_DESCRIPTIONS, Assessment, UpgradePolicy, assess_record, describe_recipe_change


@dataclass
class PlannedBatch:
    queued: list[SourceRecord] = field(default_factory=list)
    """Sources whose tasks replace no intact result, and so may start at once."""
    deferred: list[SourceRecord] = field(default_factory=list)
    """Sources whose tasks wait until the scan has ended and the user has been told of them."""
    up_to_date_count: int = 0
    settled: list[tuple[Photo, ...]] = field(default_factory=list)
    """Sources that need no task but are reported: skipped, unreadable, or with an edited result."""
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PlanningOptions:
    settings: Settings
    upgrade: UpgradePolicy
    cataloger: Cataloger
    cancel: threading.Event
    checks_checksums: bool = True
    tracker: CompletenessTracker | None = None
    """In a hot folder, holds back the files that are still being written."""


@functools.lru_cache(256)
def _override_settings(recipe: Recipe, overrides: tuple[tuple[str, str], ...]) -> Settings:
    return resolve_settings(resolve_recipe(dict(overrides), base=recipe))


class TaskPlanner:
    """Plans one scan. `plan_sources` may run on another thread than `create_task`.

    A scan that `is_repeat` reports, and retries, only the files that have changed since the job's earlier scans.
    """

    def __init__(self, journal: Journal, options: PlanningOptions, *, is_repeat: bool = False) -> None:
        self._journal, self._options, self._is_repeat = journal, options, is_repeat
        self.roots, self.corrections = RootRegistry(journal), journal.corrections.load_all()
        self.estimator, self.redo_reasons = CostEstimator(options.settings), Counter[str]()
        self._resolver = IdentityResolver(journal, self.roots, options.cataloger, options.cancel)
        self._checksums = ChecksumIndex()
        self._spared_count, self._has_marked_unfinished = 0, False

    def plan_sources(self, sources: Sequence[Source]) -> Iterator[PlannedBatch]:
        cataloger = self._options.cataloger
        self.roots.register_sources(sources)
        cataloger.load_catalog(sources, self.roots)
        # An empty directory may be a mount point whose share is away, which says nothing about its files.
        directories = [s.directory for s in sources if s.file_names is None and is_reachable(s.directory)]
        self._delete_vanished_records(directories)
        batches = self._scan_sources(sources)
        if cataloger.needs_listing:
            batches = list(batches)
            usable = (each for files, _ in batches for each in files if each.file.status == "waiting")
            listed = [ListedSource(f.source_name, f.absolute_path, bool(f.record and f.record.sha256)) for f in usable]
            cataloger.prepare_sources(listed, self.roots)
        for files, notices in batches:
            planned = self._plan_files(files)
            planned.notices, cataloger.notices = [*cataloger.notices, *(() if self._is_repeat else notices)], []
            if planned.queued:
                self._mark_unfinished(directories)
            yield planned
        self._clear_unfinished(directories)
        yield PlannedBatch(notices=list(self._create_notices()))

    def _scan_sources(self, sources: Sequence[Source]) -> Iterable[tuple[list[LocatedFile], list[str]]]:
        checks_checksums, checksums = self._options.checks_checksums, self._checksums
        for source in sources:
            if checks_checksums:
                checksums.add_ancestors(source.directory)
            for batch in source.scan_files(self._journal.output_directory):
                if self._options.cancel.is_set():
                    raise CancelledError
                if checks_checksums:
                    checksums.add_directory(batch.directory, batch.entry_names)
                files = self._resolver.locate_files(batch) if batch.files else []
                yield list(filter(self._is_complete, files)), [*batch.notices, *checksums.pop_notices()]
        # In a hot folder, a listed file may be yet to arrive.
        directories = [s.directory for s in sources if s.file_names is None and not self._options.tracker]
        for path, message in checksums.find_missing_files(directories).items():
            batch = FileBatch(path.parent, [DiscoveredFile(path.name, status="failed", message=message)])
            yield self._resolver.locate_files(batch), []

    def _is_complete(self, located: LocatedFile) -> bool:
        file, record, tracker = located.file, located.record, self._options.tracker
        if not tracker or file.status != "waiting":
            return True
        is_known = record and record.status != "waiting" and record.signature.matches(file.signature)
        return is_known or tracker.check_file(located.absolute_path, file.signature)

    def create_task(self, task_id: int, record: SourceRecord) -> Task:
        return Task(
            task_id,
            self.roots.get_source_path(record),
            record.source,
            record.signature.size,
            self._get_settings(record),
            self.corrections.get(record.photo_id, {}),
            frozenset(self._assess_record(record).current_outputs),
            checksums=record.checksums,
            description=record.catalog and record.catalog.description,
        )

    def create_photos(self, record: SourceRecord) -> tuple[Photo, ...]:
        return create_photos(record, self._journal.output_directory, self.roots.get_root_path(record.root_id))

    def _get_settings(self, record: SourceRecord) -> Settings:
        settings, overrides = self._options.settings, record.catalog and record.catalog.settings
        return _override_settings(settings.recipe, overrides) if overrides else settings

    def _assess_record(self, record: SourceRecord) -> Assessment:
        parts = self.corrections.get(record.photo_id, {})
        return assess_record(record, self._get_settings(record), parts, self._options.upgrade)

    def _plan_files(self, files: Sequence[LocatedFile]) -> PlannedBatch:
        planned, pairs = PlannedBatch(), self._resolver.resolve_files(files)
        changes = map_concurrently(lambda pair: self._refresh_record(*pair), pairs)
        with self._journal.transaction():
            for (located, record), has_changed in zip(pairs, changes, strict=True):
                if not record.results:
                    self._claim_provisional_corrections(record)
                assessment, file = self._assess_record(record), located.file
                if file.status != "waiting":
                    has_changed |= (record.status, record.message) != (file.status, file.message)
                    record.status, record.message = file.status, file.message
                if has_changed or assessment.has_changed:
                    self._journal.save_record(record)
                is_settled = record.status in ("failed", "skipped") or not assessment.needs_work
                if not (self._is_repeat and is_settled and not has_changed):
                    self._classify_record(planned, record, assessment, is_readable=file.status == "waiting")
        return planned

    def _refresh_record(self, located: LocatedFile, record: SourceRecord) -> bool:
        """Update `record` from its outputs, sidecars, checksum lists and catalogue row. Return whether it changed."""
        if self._options.cancel.is_set():
            raise CancelledError
        previous = record.metadata_key, record.catalog, record.checksums, record.verified_checksums
        if located.file.status == "waiting":
            path = os.path.join(located.root.path, os.path.normpath(located.path))  # noqa: PTH118 (faster)
            catalog, checksums = self._options.cataloger.get_values(record), self._checksums.get_checksums(path)
            inputs = _compute_metadata_key(path, located.file.sidecar_names, catalog), catalog, checksums
            if inputs != previous[:3]:
                record.metadata_key, record.catalog, record.checksums = inputs
            if record.status == "done" and record.checksums and _matches_checksums(path, record):
                record.verified_checksums = record.checksums
        files = (*record.iterate_files(), *record.superseded)
        changes = [refresh_file_state(self._journal.output_directory, file) for file in files]
        if record.superseded:
            record.superseded = [file for file in record.superseded if file.state != "missing"]
        return any(changes) or previous != (
            record.metadata_key,
            record.catalog,
            record.checksums,
            record.verified_checksums,
        )

    def _claim_provisional_corrections(self, record: SourceRecord) -> None:
        if parts := self.corrections.pop(provisional_id := get_provisional_id(record.source), None):
            self.corrections[record.photo_id] = parts
            self._journal.corrections.replace(record.photo_id, parts)
            self._journal.corrections.replace(provisional_id, {})

    def _classify_record(
        self, planned: PlannedBatch, record: SourceRecord, assessment: Assessment, *, is_readable: bool
    ) -> None:
        if is_readable and assessment.needs_work:
            self.estimator.add_source(self.roots.get_source_path(record), record, assessment.current_outputs)
            (planned.deferred if assessment.reason else planned.queued).append(record)
            if assessment.reason == "settings":
                old_recipe = self._journal.get_recipe(record.recipe_id)
                self.redo_reasons[describe_recipe_change(old_recipe, self._get_settings(record).recipe)] += 1
            elif assessment.reason:
                self.redo_reasons[REASON_DESCRIPTIONS[assessment.reason]] += 1
        elif not is_readable or any(file.is_edited for file in record.iterate_files()):
            planned.settled.append(self.create_photos(record))
        elif not self._is_repeat:
            planned.up_to_date_count += 1
            self._spared_count += assessment.is_spared

    def _create_notices(self) -> Iterator[str]:
        for row_id in sorted(self._resolver.replaced_ids):
            record = self._journal.get_records([row_id])[0]
            path = next((file.path for file in record.iterate_files()), record.photo_id)
            yield (
                f"The source {record.source} has changed, so it counts as a new photo, and the earlier result "
                f"{path} is kept. If you did not replace it, it may be damaged: compare it with a backup."
            )
        if self._spared_count and self._options.upgrade != "none":
            yield (
                f"Photos left as an earlier version of Albumen made them: {self._spared_count:,}. With the newer "
                "models, `--upgrade unreviewed` redoes those with no review or correction, and `--upgrade all` "
                "the rest."
            )

    def _delete_vanished_records(self, directories: Sequence[Path]) -> None:
        """Forget each file that gave no result and has been removed, and each directory that is readable again."""

        def has_vanished(record: SourceRecord) -> bool:
            path = self.roots.get_source_path(record)
            if record.sha256 or not any(map(path.is_relative_to, directories)):
                return False
            return not os.path.lexists(path) or os.access(f"{path}/", os.R_OK | os.X_OK)

        records = self._journal.iterate_records(excluded_status="done") if directories else ()
        for batch in itertools.batched(records, MAX_BATCH_SIZE, strict=False):
            if self._options.cancel.is_set():
                raise CancelledError
            vanished = list(itertools.compress(batch, map_concurrently(has_vanished, batch)))
            with self._journal.transaction():
                for record in vanished:
                    self._journal.delete_record(record)

    def _mark_unfinished(self, directories: Sequence[Path]) -> None:
        """Record that new photos may remain undiscovered, in case the scan is interrupted."""
        if not self._has_marked_unfinished:
            self._has_marked_unfinished = True
            with self._journal.transaction():
                self._journal.add_notes("unfinished_scan", map(self.roots.encode_location, directories))

    def _clear_unfinished(self, directories: Sequence[Path]) -> None:
        with self._journal.transaction():
            remaining = {
                location
                for location in self._journal.get_notes("unfinished_scan")
                if not any(map(self.roots.decode_location(location).is_relative_to, directories))
            }
            self._journal.set_notes("unfinished_scan", remaining)


def _compute_metadata_key(path: str, sidecar_names: tuple[str, ...], catalog: CatalogValues | None) -> str:
    key = compute_sidecar_digest(Path(path), sidecar_names) if sidecar_names else ""
    if catalog and catalog.description:
        key += f"+{hashlib.sha256(catalog.description.model_dump_json(exclude_none=True).encode()).hexdigest()[:16]}"
    return key


def _matches_checksums(path: str, record: SourceRecord) -> bool:
    """Check a finished photo against lists that are new or changed, without decoding it."""
    try:
        return all(
            checksum.digest
            == (record.sha256 if checksum.algorithm == "sha256" else hash_file(path, checksum.algorithm))
            for checksum in set(record.checksums) - set(record.verified_checksums)
        )
    except OSError:
        return False
