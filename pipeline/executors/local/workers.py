"""The local executor, as seen by its caller: it starts the worker process and restarts it after a crash."""

import itertools
import logging
import os
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from ....control import limits
from ...errors import CannotStart, PhotoError
from ...processing.corrections import Corrections
from ...processing.preview_types import Preview, PreviewRequest
from ...processing.recipe import Recipe, Resources
from ...processing.settings import resolve_settings
from ...processing.task import PageCompleted, Task, TaskResult
from ..pending import PendingTask
from ..protocol import STOP_TIMEOUT_SECONDS, EventHandler, Executor, ExecutorEvent, ExecutorFailed, JobSpecification
from .messages import DISK_STEPS, Configure, PreviewResponse, StepTimedOut, StopJob, TaskStarted, UpdateLimits
from .process import BUSY_TIMEOUT_FACTOR, WorkerProcess

MAX_IDLE_CRASH_COUNT = 3
"""Consecutive crashes with no task running, after which the job fails."""


@dataclass
class _Job:
    specification: JobSpecification
    on_event: EventHandler
    pending: dict[int, PendingTask] = field(default_factory=dict)
    running_ids: set[int] = field(default_factory=set)
    idle_crash_count: int = 0
    is_stopping: bool = False
    stopped: threading.Event = field(default_factory=threading.Event)

    def complete_task(self, result: TaskResult) -> None:
        if pending := self.pending.pop(result.task_id, None):
            self.running_ids.discard(result.task_id)
            self.idle_crash_count = 0
            pending.deliver_result(result)


class Workers(Executor):
    """Runs one job at a time, and previews at any time. Share one between jobs to keep the models loaded."""

    def __init__(self, timeout_seconds: float = 30, core_count: int | None = None) -> None:
        """Restart the process after `timeout_seconds` without messages or CPU activity, or 20 times that if busy."""
        self._timeout_seconds, self._core_count, self._condition = timeout_seconds, core_count, threading.Condition()
        self._process: WorkerProcess | None = None
        self._job: _Job | None = None
        self._previews: dict[int, Future[Preview]] = {}
        self._request_ids = itertools.count(1)

    @property
    def window_size(self) -> int:
        return 256

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def start_process(self) -> WorkerProcess:
        """Optional: the first job or preview starts it."""
        with self._condition:
            if not self._process:
                self._process = WorkerProcess(self._handle_message, self._handle_exit, self._timeout_seconds)
                core_count = self._core_count or limits.get_core_count()
                step_timeout_seconds = BUSY_TIMEOUT_FACTOR * self._timeout_seconds
                self._process.send_message(Configure(os.getpid(), core_count, step_timeout_seconds))
            return self._process

    def close(self) -> None:
        with self._condition:
            process, self._process = self._process, None
            self._fail_previews("The preview was interrupted.")
            if self._job and not self._job.is_stopping:
                self._job.on_event(ExecutorFailed("The worker was closed during the job."))
        if process:
            process.kill()
            process.wait(1)

    def preview(
        self,
        path: Path,
        recipe: Recipe,
        corrections: Mapping[str, Corrections] | None = None,
        part: str = "",
        *,
        resources: Resources | None = None,
        full_size: bool = False,
    ) -> Future[Preview]:
        """Render one photo with a job's stages. `corrections` is keyed by part. The models must be installed.

        A request that a later one supersedes is cancelled. One that fails holds a `PhotoError`.
        """
        settings, future = resolve_settings(recipe), Future[Preview]()
        with self._condition:
            self._previews[request_id := next(self._request_ids)] = future
            path, resources, corrections = Path(path).absolute(), resources or Resources(), dict(corrections or {})
            request = PreviewRequest(request_id, path, part, settings, resources, corrections, full_size)
            self.start_process().send_message(request)
        return future

    def start_job(self, job: JobSpecification, on_event: EventHandler) -> None:
        with self._condition:
            if self._job:
                raise CannotStart("These workers are busy with another job.")
            self._job = _Job(job, on_event)
            self.start_process().send_message(job)

    def submit_task(self, task: Task) -> Future[TaskResult]:
        """Resubmitting an unfinished task returns its existing future."""
        pending = PendingTask(task)
        with self._condition:
            if not self._job or self._job.is_stopping:
                pending.future.cancel()
            elif self._job.pending.setdefault(task.task_id, pending) is pending:
                self._send_to_process(task)
            else:
                return self._job.pending[task.task_id].future
        return pending.future

    def wait_until_started(self, task_id: int) -> bool:
        """Block while the task is queued. Returns whether it is now running, as opposed to finished or cancelled."""
        with self._condition:
            while (job := self._job) and task_id in job.pending:
                if task_id in job.running_ids:
                    return True
                self._condition.wait()
            return False

    def update_limits(self, resources: Resources, paused: bool) -> None:
        with self._condition:
            if self._job:
                self._job.specification = replace(self._job.specification, resources=resources, paused=paused)
                self._send_to_process(UpdateLimits(resources, paused))

    def stop_job(self, timeout_seconds: float = STOP_TIMEOUT_SECONDS) -> None:
        """Kill the process, and so unload the models, if a task is still running after `timeout_seconds`."""
        with self._condition:
            if not (job := self._job):
                return
            job.is_stopping, has_process = True, bool(self._process)
            self._send_to_process(StopJob())
        if has_process and not job.stopped.wait(timeout_seconds):
            self.close()
        with self._condition:
            self._job = None
            self._condition.notify_all()
        for pending in job.pending.values():
            pending.future.cancel()

    def _send_to_process(self, message: object) -> None:
        if self._process:
            self._process.send_message(message)

    def _handle_message(self, process: WorkerProcess, message: object) -> None:
        with self._condition:
            job = self._job if process is self._process else None
            match message:
                case logging.LogRecord():
                    logging.getLogger(message.name).handle(message)
                case PreviewResponse(request_id, result):
                    self._resolve_preview(request_id, result)
                case _ if not job:
                    pass
                case TaskStarted(task_id):
                    job.running_ids.add(task_id)
                case StopJob():
                    job.stopped.set()
                case StepTimedOut(task_id, step):
                    if step in DISK_STEPS and (pending := job.pending.get(task_id)):
                        failure = f"The disk stopped responding while {step} {pending.task.source_name}."
                        job.complete_task(TaskResult(task_id, failure=failure, storage_lost=True))
                    process.kill("stopped responding")
                case PageCompleted(task_id):
                    if pending := job.pending.get(task_id):
                        pending.deliver_page(message, job.on_event)
                case TaskResult():
                    job.complete_task(message)
                case _:
                    job.on_event(cast(ExecutorEvent, message))
            self._condition.notify_all()

    def _resolve_preview(self, request_id: int, result: Preview | Exception) -> None:
        for superseded_id in [other_id for other_id in self._previews if other_id < request_id]:
            self._previews.pop(superseded_id).cancel()
        future = self._previews.pop(request_id, None)
        if future and future.set_running_or_notify_cancel():
            future.set_exception(result) if isinstance(result, Exception) else future.set_result(result)

    def _fail_previews(self, message: str) -> None:
        if self._previews:
            self._resolve_preview(max(self._previews), PhotoError(message))

    def _handle_exit(self, process: WorkerProcess, reason: str) -> None:
        with self._condition:
            if process is not self._process:
                return
            self._process, had_preview = None, bool(self._previews)
            self._fail_previews(f"The worker {reason} during this preview.")
            if self._job and self._job.is_stopping:
                self._job.stopped.set()
            elif self._job:
                self._restart_job(self._job, reason, had_preview)
            self._condition.notify_all()

    def _restart_job(self, job: _Job, reason: str, had_preview: bool) -> None:
        """Resubmit running tasks with `requires_isolation=True`. Fail any task that crashed in isolation."""
        job.idle_crash_count += not job.running_ids
        for task_id in job.running_ids & job.pending.keys():
            pending = job.pending[task_id]
            if pending.task.requires_isolation and not had_preview:
                job.complete_task(TaskResult(task_id, failure=f"The worker {reason} on this photo, twice."))
            else:
                pending.task = replace(pending.task, requires_isolation=True)
        job.running_ids.clear()
        if job.idle_crash_count >= MAX_IDLE_CRASH_COUNT:
            job.on_event(ExecutorFailed(f"The worker {reason} before it reached a photo. Run `albumen doctor`."))
            return
        tasks = sorted((pending.task for pending in job.pending.values()), key=lambda task: not task.requires_isolation)
        for message in (job.specification, *tasks):
            self.start_process().send_message(message)
