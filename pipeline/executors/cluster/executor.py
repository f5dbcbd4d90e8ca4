"""The thread-safe front of the cluster executor. `ClusterJob` does the work, on an event loop of its own."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future

from ...errors import CannotStart
from ...processing.recipe import Resources
from ...processing.task import Task, TaskResult
from ..pending import PendingTask
from ..protocol import STOP_TIMEOUT_SECONDS, EventHandler, Executor, JobSpecification
from .job import ClusterJob

TIMEOUT_SECONDS = 60
"""Bounds the silence of a worker, the scheduler or the coordinator, and the wait for a usable worker."""
DISCONNECT_SECONDS = 1.0


class ClusterExecutor(Executor):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._active: tuple[ClusterJob, asyncio.AbstractEventLoop, threading.Thread] | None = None

    @property
    def window_size(self) -> int:
        # The margin keeps the workers busy during a slow commit.
        return 256 + (2 * active[0].capacity if (active := self._active) else 0)

    def start_job(self, job: JobSpecification, on_event: EventHandler) -> None:
        with self._lock:
            if self._active:
                raise CannotStart("This executor is busy with another job.")
            cluster_job, loop = ClusterJob(job, on_event, TIMEOUT_SECONDS), asyncio.new_event_loop()
            coroutine = cluster_job.run_until_stopped()
            thread = threading.Thread(target=lambda: asyncio.run(coroutine, loop_factory=lambda: loop), daemon=True)
            thread.start()
            self._active = cluster_job, loop, thread

    def submit_task(self, task: Task) -> Future[TaskResult]:
        pending = PendingTask(task)
        if not self._call_on_loop(lambda job: job.enqueue_task(pending)):
            pending.future.cancel()
        return pending.future

    def update_limits(self, resources: Resources, paused: bool) -> None:
        self._call_on_loop(lambda job: job.update_limits(resources, paused))

    def stop_job(self, timeout_seconds: float = STOP_TIMEOUT_SECONDS) -> None:
        with self._lock:
            active, self._active = self._active, None
        if active:
            job, loop, thread = active
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(job.request_stop, timeout_seconds)
            thread.join(timeout_seconds + DISCONNECT_SECONDS)

    def close(self) -> None:
        self.stop_job()

    def _call_on_loop(self, callback: Callable[[ClusterJob], None]) -> bool:
        with self._lock:
            if self._active:
                self._active[1].call_soon_threadsafe(callback, self._active[0])
            return bool(self._active)
