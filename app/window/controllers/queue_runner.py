"""Run the queued batches in order. Between batches, rewrite the results whose corrections have changed."""

import functools
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from ....models.network import Progress
from ....pipeline import Collection, Job, Resources, Workers
from ....pipeline.events import Activity, ClusterStatus, Counts, Event, Finished, Notice, Started, Summary, WorkerStatus
from ....pipeline.jobs.job import update_outdated_results
from ..desktop import SleepInhibitor
from ..dispatcher import Dispatcher, format_error
from ..state.batches import Batch, BatchQueue
from ..state.listing import count_restored_photos
from ..text import tr

MAX_ACTIVITY_SAMPLE_COUNT = 600


class QueueRunner(QObject):
    state_changed = Signal()
    progressed = Signal()
    source_finished = Signal(object, object)
    """The output directory, and the photos of one source."""
    batch_finished = Signal(object)
    queue_finished = Signal(object)
    """The batches that ran since the runner was last idle."""
    notice_received = Signal(str)

    def __init__(self, dispatcher: Dispatcher, workers: Workers, queue: BatchQueue, resources: Resources) -> None:
        super().__init__(dispatcher)
        self._dispatcher, self._workers, self._queue, self.resources = dispatcher, workers, queue, resources
        self.active_batches: list[Batch] = []
        """The batches started since the runner was last idle."""
        self.running_batch: Batch | None = None
        self.is_paused = self.is_stopping = self.is_updating = False
        self.startup_progress: Progress | None = None
        self.start_time = 0.0
        """`time.monotonic()` when the running batch began to process photos."""
        self.device = ""
        self.activity_samples: deque[Activity] = deque(maxlen=MAX_ACTIVITY_SAMPLE_COUNT)
        self.cluster_workers: Sequence[WorkerStatus] = ()
        self.pending_updates: dict[Path, list[Callable[[], object]]] = {}
        """The output directories with outdated results, and the callbacks that wait for each."""
        self._job: Job | None = None
        self._sleep_inhibitor, self._close_event = SleepInhibitor(), threading.Event()

    def create_job(self, batch: Batch, on_event: Callable[[Event], None] = lambda event: None) -> Job:
        return Job(
            batch.sources,
            batch.output_directory,
            batch.recipe,
            self.resources,
            on_event=on_event,
            workers=self._workers,
            **dict(batch.job_options),
        )

    def start_batches(self, batches: Sequence[Batch]) -> None:
        for batch in batches:
            if batch.state != "running":
                batch.state, batch.message, batch.counts = "queued", "", Counts()
            if batch not in self.active_batches:
                self.active_batches.append(batch)
        self._start_next_task()

    def set_paused(self, paused: bool) -> None:
        self.is_paused = paused
        if self._job:
            self._job.pause() if paused else self._job.resume()
        self._emit_state_change()

    def stop_queue(self) -> None:
        for batch in self._queue.list_batches("queued"):
            batch.state = "ready"
        self.is_stopping = bool(self.running_batch)
        self._cancel_job()
        self._start_next_task()

    def remove_batch(self, batch: Batch) -> None:
        self.active_batches = [other for other in self.active_batches if other is not batch]
        if batch is self.running_batch:
            self._cancel_job()

    def set_resources(self, resources: Resources) -> None:
        if not self.running_batch and resources.device != self.resources.device:
            self.device = ""
        self.resources = resources
        if self._job:
            self._job.adjust(resources)
        self.state_changed.emit()

    def request_update(self, output_directory: Path, on_done: Callable[[], object] | None = None) -> None:
        """Rewrite outdated results after the running batch. With `on_done`, preempt that batch and resume it later."""
        callbacks = self.pending_updates.setdefault(output_directory, [])
        if on_done:
            callbacks.append(on_done)
        # A batch that watches its sources never finishes.
        if on_done or (self.running_batch and self.running_batch.job_options.watch):
            self._cancel_job()
        self._start_next_task()

    def close(self) -> None:
        self._close_event.set()
        self._cancel_job()
        self._sleep_inhibitor.set_enabled(False)

    def _cancel_job(self) -> None:
        if self._job:
            self._job.cancel()

    def _emit_state_change(self) -> None:
        self._sleep_inhibitor.set_enabled(bool(self.active_batches) and not self.is_paused)
        self.state_changed.emit()

    def _start_next_task(self) -> None:
        if self.running_batch or self.is_updating:
            pass
        elif self.pending_updates:
            self._update_results(next(iter(self.pending_updates)))
        elif queued_batches := self._queue.list_batches("queued"):
            self._run_batch(min(queued_batches, key=lambda batch: batch.job_options.watch))
        else:
            batches, self.active_batches, self.is_paused = self.active_batches, [], False
            if batches:
                self.queue_finished.emit(batches)
        self._emit_state_change()

    def _create_event_handler(self, output_directory: Path) -> Callable[[Event], None]:
        return functools.partial(self._dispatcher.post_call, self._handle_event, output_directory)

    def _run_batch(self, batch: Batch) -> None:
        self.running_batch, batch.state, self.startup_progress = batch, "running", Progress(tr("Getting ready…"))
        self.start_time, self.cluster_workers = time.monotonic(), ()
        self._job = job = self.create_job(batch, self._create_event_handler(batch.output_directory))
        if self.is_paused:
            job.pause()

        def run_job() -> Summary:
            if (summary := job.run()).outcome == "finished":
                batch.photo_count = count_restored_photos(batch.sources, batch.output_directory)
            return summary

        finish = functools.partial(self._finish_batch, batch)
        self._dispatcher.submit_task("jobs", run_job, finish, finish)

    def _finish_batch(self, batch: Batch, result: Summary | BaseException) -> None:
        if isinstance(result, BaseException):
            batch.state, batch.message = "blocked", format_error(result)
        else:
            batch.summary, batch.counts, batch.message = result, result.counts, result.message
            if result.outcome == "cancelled":
                batch.state = "stopped" if self.is_stopping else "queued"
            else:
                batch.state = "done" if result.outcome == "finished" else "blocked"
        self.running_batch, self.is_stopping, self.startup_progress, self._job = None, False, None, None
        self.batch_finished.emit(batch)
        self._start_next_task()

    def _update_results(self, output_directory: Path) -> None:
        callbacks, self.is_updating = self.pending_updates.pop(output_directory), True
        resources = self.resources.model_copy(update={"pace": None, "offline": True, "cluster": None})
        on_event = self._create_event_handler(output_directory)

        def write_results() -> str:
            summaries = update_outdated_results(
                output_directory,
                workers=self._workers,
                resources=resources,
                on_event=on_event,
                cancel=self._close_event,
            )
            return (
                next((s.message for s in summaries if s.message), "") or Collection(output_directory).update_manifest()
            )

        def finish_update(result: str | BaseException) -> None:
            self.is_updating, self.startup_progress = False, None
            if result:
                self._dispatcher.error_reported.emit(result if isinstance(result, str) else format_error(result))
            self._start_next_task()
            for callback in callbacks:
                callback()

        self._dispatcher.submit_task("jobs", write_results, finish_update, finish_update)

    def _handle_event(self, output_directory: Path, event: Event) -> None:
        match event:
            case Progress():
                self.startup_progress = event
            case Started(device):
                self.device, self.startup_progress, self.start_time = device, None, time.monotonic()
            case Counts() if self.running_batch:
                self.running_batch.counts = event
                if event.finished or not (event.searching or event.to_do):
                    self.startup_progress = None
            case Finished(photos):
                self.source_finished.emit(output_directory, photos)
            case Activity() if self.running_batch:
                self.activity_samples.append(event)
            case ClusterStatus(workers):
                self.cluster_workers = workers
            case Notice(message) if self.running_batch:
                self.notice_received.emit(message)
        self.progressed.emit()
