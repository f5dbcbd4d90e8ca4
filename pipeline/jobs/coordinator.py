"""Feed an executor from the planner, and commit what comes back. Nothing else gives a file its final name."""

import contextlib
import functools
import itertools
import queue
import sys
import threading
import time
from array import array
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field
from pathlib import Path

from ...models.network import Progress
from ..errors import CannotStart, StorageLost
from ..events import Activity, ClusterStatus, Finished, Notice, Started
from ..executors.protocol import Executor, ExecutorFailed, JobSpecification
from ..layout import escape_surrogates, parse_part_name
from ..photo import Photo
from ..processing.task import PageCompleted, Task, TaskResult
from ..records import FileSignature, ResultRecord, SourceRecord
from ..sources.copies import CopyMatcher
from ..sources.roots import Source, validate_sources
from ..storage.activity_log import ActivityLog
from ..storage.commit import Committer, Update, reconcile_pending_commits
from ..storage.journal import Journal
from ..storage.manifest import write_manifest
from .control import JobControl
from .linking import update_links
from .planner import PlannedBatch, PlanningOptions, TaskPlanner

SCAN_LEAD_SECONDS = 0.5
"""Tasks wait this long for the scan. Most scans end within it, and can be checked for disk space first."""
MANIFEST_INTERVAL_SECONDS = 60
MAX_MANIFEST_TIME_SHARE = 0.02
"""Writing the manifest takes time in proportion to the collection, so a large one's is written less often."""
PAGE_COMMIT_SECONDS = 0.003
"""A commit rewrites the record of every earlier page. Waiting this long per page keeps the total time linear."""
MAX_ATTEMPT_COUNT = 3
"""Scans for a source whose content keeps changing between its scan and its task."""
_MAX_UNREAD_BATCHES = 4


@dataclass
class _ActiveTask:
    task: Task
    row_id: int
    pages: list[ResultRecord] = field(default_factory=list)
    """Delivered, and not yet committed."""
    sha256: str = ""
    result: TaskResult | None = None
    next_commit_time: float = 0


@dataclass
class _Scan:
    """One pass over some sources. Queued sources are held as row ids, so that memory stays flat."""

    planner: TaskPlanner
    copy_matcher: CopyMatcher
    start_time: float = field(default_factory=time.monotonic)
    row_ids: array[int] = field(default_factory=lambda: array("q"))
    deferred_row_ids: array[int] = field(default_factory=lambda: array("q"))
    next_index: int = 0
    thread: threading.Thread = field(init=False)
    is_complete: bool = False
    is_abandoned: bool = False
    unread_batches: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(_MAX_UNREAD_BATCHES))
    retry_paths: list[Path] = field(default_factory=list)


class Coordinator:
    """One loop, on the caller's thread, handles every message in turn. Only the scan has a thread of its own.

    `on_accepted` is called once, when nothing can refuse the job any more. `on_task` is called before each submission.
    """

    def __init__(
        self,
        journal: Journal,
        executor: Executor,
        specification: JobSpecification,
        options: PlanningOptions,
        control: JobControl,
        *,
        on_accepted: Callable[[], None] = lambda: None,
        on_task: Callable[[Task], None] = lambda task: None,
    ) -> None:
        self._journal, self._executor, self._specification = journal, executor, specification
        self._options, self._control, self._statistics, self._emit = options, control, control.statistics, control.emit
        self._accept_job, self._on_task = functools.cache(on_accepted), on_task
        self._committer = Committer(journal, specification.temporary_directory)
        self._activity_log = ActivityLog(journal.output_directory)
        self._active: dict[int, _ActiveTask] = {}
        self._deliveries: dict[int, _ActiveTask] = {}
        self._task_ids, self._has_started, self._is_watching = itertools.count(1), False, bool(options.tracker)
        self._limits, self._emitted_counts = (specification.resources, specification.paused), self._statistics.counts
        self._manifest_time, self._manifest_seconds, self._is_manifest_stale = time.monotonic(), 0.0, True
        self._scan: _Scan | None = None

    def execute_job(self, source_groups: Iterable[Sequence[Source]]) -> bool:
        """Process each group in turn, and return whether all were finished. An empty group is an idle tick."""
        reconcile_pending_commits(self._journal)
        try:
            for sources in source_groups:
                if not self._process_sources(sources):
                    return False
                self._run_iteration(timeout_seconds=0)
            return not self._is_watching
        finally:
            self._close(is_refused=isinstance(sys.exception(), CannotStart) and not self._statistics.counts.finished)

    def _process_sources(self, sources: Sequence[Source]) -> bool:
        for _ in range(MAX_ATTEMPT_COUNT):
            if not sources:
                return True
            planner = TaskPlanner(self._journal, self._options, is_repeat=self._is_watching and bool(self._scan))
            scan = self._scan = _Scan(planner, CopyMatcher(self._journal, planner.corrections))
            scan.thread = threading.Thread(target=self._run_scan, args=(scan, sources), name="scan", daemon=True)
            scan.thread.start()
            while not scan.is_complete or scan.next_index < len(scan.row_ids) or self._active:
                if self._control.cancel.is_set():
                    return False
                self._run_iteration(timeout_seconds=SCAN_LEAD_SECONDS / 2)
            paths = [path for path in scan.retry_paths if path.exists()]
            sources = validate_sources(paths, self._journal.output_directory) if paths else ()
        if sources and not self._is_watching:
            names = ", ".join(escape_surrogates(name) for source in sources for name in source.file_names or ())
            raise StorageLost(
                f"{names} gave different content on each read. Wait until nothing writes to it, or check its disk."
            )
        return True

    def _run_scan(self, scan: _Scan, sources: Sequence[Source]) -> None:
        try:
            for batch in scan.planner.plan_sources(sources):
                scan.unread_batches.acquire()
                if scan.is_abandoned:
                    return
                self._control.inbox.put(batch)
            self._control.inbox.put(scan)
        except CancelledError:
            pass
        except Exception as error:
            if not scan.is_abandoned:
                self._control.inbox.put(error)

    def _run_iteration(self, timeout_seconds: float) -> None:
        inbox = self._control.inbox
        with contextlib.suppress(queue.Empty):
            self._handle_message(inbox.get(timeout=timeout_seconds))
            for _ in range(inbox.qsize()):
                self._handle_message(inbox.get())
        self._apply_limits()
        self._commit_deliveries()
        self._submit_tasks()
        if self._emitted_counts != self._statistics.counts:
            self._emitted_counts = self._statistics.counts
            self._emit(self._emitted_counts)
        interval = self._manifest_seconds / MAX_MANIFEST_TIME_SHARE + (
            0 if self._is_watching else MANIFEST_INTERVAL_SECONDS
        )
        if self._is_manifest_stale and time.monotonic() - self._manifest_time > interval:
            self._write_manifest()

    def _handle_message(self, message: object) -> None:
        match message:
            case PlannedBatch():
                self._enqueue_batch(message)
            case _Scan():
                self._complete_scan(message)
            case TaskResult(storage_lost=True):
                raise StorageLost(message.failure)
            case TaskResult() | PageCompleted():
                self._receive_delivery(message)
            case Started(device):
                self._statistics.device = device
                self._statistics.reset_rate()
                self._emit(message)
            case Activity():
                self._statistics.peak_memory = max(self._statistics.peak_memory, message.sample.resident_bytes)
                self._activity_log.add_activity(message)
                self._emit(message)
            case Notice():
                self._control.emit_notice(message.message)
            case Progress() | ClusterStatus():
                self._emit(message)
            case ExecutorFailed():
                raise self._create_stop_error(message.message)
            case Exception():
                raise message

    def _create_stop_error(self, message: str) -> Exception:
        return StorageLost(message) if self._statistics.counts.finished else CannotStart(message)

    def _enqueue_batch(self, batch: PlannedBatch) -> None:
        assert self._scan
        self._scan.unread_batches.release()
        self._scan.row_ids.extend(record.row_id for record in batch.queued)
        self._scan.deferred_row_ids.extend(record.row_id for record in batch.deferred)
        self._statistics.add_queued([record.signature.size for record in (*batch.queued, *batch.deferred)])
        self._statistics.add_counts(up_to_date=batch.up_to_date_count)
        self._is_manifest_stale = True
        for photos in batch.settled:
            self._report_photos(photos, is_written=False)
        for notice in batch.notices:
            self._control.emit_notice(notice)

    def _complete_scan(self, scan: _Scan) -> None:
        counts = self._statistics.counts
        if not (self._is_watching or counts.to_do or counts.up_to_date or counts.skipped or counts.failed):
            raise CannotStart("No photos were found there. Albumen reads TIFF, JPEG, PNG and most other pictures.")
        scan.row_ids.extend(scan.deferred_row_ids)
        remaining_share = (counts.to_do - counts.finished) / max(1, len(scan.row_ids))
        if shortage := scan.planner.estimator.describe_shortage(self._journal.output_directory, remaining_share):
            raise self._create_stop_error(shortage)
        for reason, count in scan.planner.redo_reasons.most_common():
            self._control.emit_notice(f"Redoing {count:,} finished photo{'s' if count > 1 else ''}: {reason}.")
        scan.is_complete = True
        self._accept_job()
        self._statistics.set_counts(searching=False)

    def _apply_limits(self) -> None:
        limits = self._control.resources, self._control.is_paused
        self._statistics.set_counts(paused=limits[1])
        if self._has_started and limits != self._limits:
            self._limits = limits
            self._statistics.reset_rate()
            self._executor.update_limits(*limits)

    def _submit_tasks(self) -> None:
        scan = self._scan
        if not scan or scan.next_index == len(scan.row_ids) or self._control.cancel.is_set():
            return
        if not self._has_started:
            self._executor.start_job(self._specification, self._control.inbox.put)
            self._has_started = True
            self._apply_limits()
        if not scan.is_complete and time.monotonic() - scan.start_time < SCAN_LEAD_SECONDS:
            return
        row_ids = scan.row_ids[
            scan.next_index : scan.next_index + max(0, self._executor.window_size - len(self._active))
        ]
        scan.next_index += len(row_ids)
        for record in self._journal.get_records(row_ids) if row_ids else ():
            task = scan.planner.create_task(next(self._task_ids), record)
            self._accept_job()
            self._on_task(task)
            self._active[task.task_id] = _ActiveTask(task, record.row_id)
            self._executor.submit_task(task).add_done_callback(self._forward_result)

    def _forward_result(self, future: Future[TaskResult]) -> None:
        if not future.cancelled():
            self._control.inbox.put(future.result())

    def _receive_delivery(self, delivery: TaskResult | PageCompleted) -> None:
        """A delivery for a task that has already ended is a duplicate, and is ignored."""
        if (active := self._active.get(delivery.task_id)) and not active.result:
            pages = {result.part: result for result in (*active.pages, *delivery.results)}
            active.pages, active.sha256 = [*pages.values()], delivery.source_sha256 or active.sha256
            active.result = delivery if isinstance(delivery, TaskResult) else None
            self._deliveries[delivery.task_id] = active

    def _commit_deliveries(self, *, is_closing: bool = False) -> None:
        now, scan = time.monotonic(), self._scan
        deliveries = [d for d in self._deliveries.values() if d.result or is_closing or d.next_commit_time <= now]
        if not (deliveries and scan):
            return
        for active in deliveries:
            del self._deliveries[active.task.task_id]
        accepted: list[tuple[_ActiveTask, Update]] = []
        with self._journal.transaction():
            records = {record.row_id: record for record in self._journal.get_records([d.row_id for d in deliveries])}
            recipe_ids = {r: self._journal.register_recipe(r) for r in {d.task.settings.recipe for d in deliveries}}
            for active in deliveries:
                pages, active.pages, result, record = active.pages, [], active.result, records.get(active.row_id)
                if record and self._is_delivery_valid(scan, active, record):
                    path, recipe_id = active.task.source_path, recipe_ids[active.task.settings.recipe]
                    failure = result.failure if result else ""
                    update = Update(record, pages, path, recipe_id, active.sha256, failure, is_final=bool(result))
                    accepted.append((active, update))
                elif result:
                    self._statistics.remove_queued(self._active.pop(result.task_id).task.size)
                    scan.retry_paths.append(active.task.source_path)
        self._is_manifest_stale = True
        committed = self._committer.commit_updates([update for _, update in accepted])
        for (active, update), (record, notices) in zip(accepted, committed, strict=True):
            for notice in notices:
                self._control.emit_notice(notice)
            if result := active.result:
                latency = result.admission_time and time.time() - result.admission_time
                self._statistics.add_finished(self._active.pop(result.task_id).task.size, result, latency)
                self._report_photos(scan.planner.create_photos(record), is_written=True, latency=latency)
            else:
                active.next_commit_time = now + len(record.results) * PAGE_COMMIT_SECONDS
                self._statistics.add_counts(pages=sum(not parse_part_name(page.part)[1] for page in update.results))

    def _is_delivery_valid(self, scan: _Scan, active: _ActiveTask, record: SourceRecord) -> bool:
        """Return whether the task used the record's content and corrections. If not, the source is scanned again."""
        if active.sha256 and record.sha256 and active.sha256 != record.sha256:
            record.signature = FileSignature(record.signature.size)
            self._journal.save_record(record)
            return False
        if active.sha256 and not record.sha256:
            parts = scan.copy_matcher.inherit_corrections(record, active.sha256)
            return bool(active.task.corrections) or not any(each.changes_result for each in parts.values())
        return True

    def _report_photos(self, photos: Sequence[Photo], *, is_written: bool, latency: float = 0) -> None:
        self._statistics.add_settled(photos, is_written=is_written)
        self._emit(Finished(tuple(photos), latency))
        for photo in photos:
            files = filter(None, (photo.restored, photo.cutout, *photo.copies.values()))
            if photo.status != "failed" and any(file.is_edited or file.preferred_path for file in files):
                self._control.emit_notice(photo.message)

    def _write_manifest(self) -> None:
        start_time, self._statistics.is_manifest_written = time.monotonic(), False
        # Linking reads every record, so it waits for the job's end, and it must not delay a stop or race a scan.
        if not (self._active or self._control.cancel.is_set()) and self._scan and self._scan.is_complete:
            update_links(self._journal)
        self._statistics.is_manifest_written, notice = write_manifest(self._journal)
        self._manifest_time, self._is_manifest_stale = time.monotonic(), False
        self._manifest_seconds = self._manifest_time - start_time
        if notice:
            self._control.emit_notice(notice)

    def _close(self, *, is_refused: bool) -> None:
        """Stop the scan and the executor, commit what finished meanwhile, and write the manifest."""
        self._statistics.is_manifest_written = False
        if self._scan:
            self._scan.is_abandoned = True
            self._scan.unread_batches.release(_MAX_UNREAD_BATCHES + 1)
            self._scan.thread.join(0.5)
        if self._has_started:
            self._executor.stop_job()
        for _ in range(self._control.inbox.qsize()):
            message = self._control.inbox.get()
            if isinstance(message, PageCompleted) or (isinstance(message, TaskResult) and not message.storage_lost):
                self._receive_delivery(message)
        reconcile_pending_commits(self._journal)
        self._commit_deliveries(is_closing=True)
        self._activity_log.flush()
        if not is_refused:
            self._write_manifest()
        self._emit(self._statistics.counts)
