"""The code that runs in a Dask worker.

Photos run in the local executor's process, which provides admission, the throttle, the watchdog and crash isolation.
Everything for the coordinator is published on one Dask topic, so pages and results arrive in order, and the
coordinator never blocks fetching a result from a worker that has hung.
"""

import contextlib
import pickle
import threading
import time
from collections import deque
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace

import psutil
from distributed import Worker, get_worker, secede

from ....control import limits
from ....control.throttle import STEP_SECONDS
from ....models.errors import ModelError
from ....models.loading import ensure_model_installed
from ...errors import CannotStart
from ...events import Activity
from ...processing.recipe import Resources
from ..local.messages import TaskStarted, UpdateLimits
from ..local.workers import Workers
from ..protocol import ExecutorEvent, ExecutorFailed, JobSpecification
from .paths import PathMap, decode_message, select_mappings
from .verification import check_model, check_storage

TOPIC = "albumen"


@dataclass(frozen=True)
class SessionRequest:
    job_id: str
    payload: bytes
    """The encoded `JobSpecification` and `StorageProbe`."""
    path_map: PathMap
    lease_seconds: float
    """The session ends if it is not renewed for this long, since the coordinator has then died."""


@dataclass(frozen=True)
class Heartbeat:
    activity: Activity | None


@dataclass(frozen=True)
class SessionEnded:
    """The worker does not have the job: its lease expired, or it was restarted at the same address."""


@dataclass(frozen=True)
class WorkerBusy:
    """The worker has another coordinator's job."""


def publish_message(dask_worker: Worker, job_id: str, message: object) -> None:
    event = {"job_id": job_id, "address": dask_worker.address, "time": time.time(), "message": pickle.dumps(message)}
    dask_worker.log_event(TOPIC, event)


class _Host:
    """A Dask worker extension. It outlives jobs, so that the models are loaded once."""

    def __init__(self, dask_worker: Worker) -> None:
        self.workers = Workers(core_count=min(dask_worker.state.nthreads, limits.get_core_count()))
        self.session: _Session | None = None
        self.stopped_job_ids: deque[str] = deque(maxlen=100)
        """A short job's request to stop can overtake its request to start."""
        self.job_lock = threading.Lock()
        """Held by the session that uses `workers`."""

    def close(self) -> None:
        if self.session:
            self.session.stopping.set()
        self.workers.close()


class _Session:
    """One job on one worker."""

    def __init__(self, dask_worker: Worker, host: _Host, request: SessionRequest) -> None:
        self._dask_worker, self._host, self._request = dask_worker, host, request
        self.job_id, self.stopping, self.is_started = request.job_id, threading.Event(), False
        self.mappings = select_mappings(request.path_map)
        self.job, self._probe = decode_message(request.payload, self.mappings)
        self._limits, self._limits_lock = UpdateLimits(self.job.resources, self.job.paused), threading.RLock()
        self._renewal_time, self._activity = time.monotonic(), None

    def start_threads(self) -> None:
        for target in (self._run_job, self._send_heartbeats):
            threading.Thread(target=target, daemon=True).start()

    def renew_lease(self, new_limits: UpdateLimits) -> None:
        with self._limits_lock:
            self._limits, self._renewal_time = new_limits, time.monotonic()
            if self.is_started:
                self._host.workers.update_limits(self._apply_memory_limit(new_limits.resources), new_limits.paused)

    def _apply_memory_limit(self, resources: Resources) -> Resources:
        """Dask divides a computer's memory between the workers on it, but does not count their child processes."""
        limit = self._dask_worker.memory_manager.memory_limit
        if resources.memory or not limit or limit >= psutil.virtual_memory().total:
            return resources
        return resources.model_copy(update={"memory": limit})

    def _run_job(self) -> None:
        job: JobSpecification = self.job
        with self._host.job_lock:
            try:
                check_storage(job, self._probe)
                for reference in job.models:
                    check_model(reference)
                    offline = job.resources.offline
                    ensure_model_installed(reference, offline=offline, report=self._handle_event, cancel=self.stopping)
                with self._limits_lock:
                    resources = self._apply_memory_limit(self._limits.resources)
                    job = replace(job, resources=resources, paused=self._limits.paused)
                    self.is_started = True
                    self._host.workers.start_job(job, self._handle_event)
            except (CannotStart, ModelError, OSError) as error:
                self._handle_event(ExecutorFailed(str(error)))
            self.stopping.wait()
            with self._limits_lock:
                self.is_started = False
            self._host.workers.stop_job()

    def _handle_event(self, event: ExecutorEvent) -> None:
        if isinstance(event, Activity):
            self._activity = event
        elif not self.stopping.is_set():
            publish_message(self._dask_worker, self.job_id, event)
            if isinstance(event, ExecutorFailed):
                self.stopping.set()

    def _send_heartbeats(self) -> None:
        while not self.stopping.wait(STEP_SECONDS):
            if time.monotonic() - self._renewal_time > self._request.lease_seconds:
                self.stopping.set()
            message = SessionEnded() if self.stopping.is_set() else Heartbeat(self._activity)
            publish_message(self._dask_worker, self.job_id, message)


def _get_host(dask_worker: Worker) -> _Host:
    if TOPIC not in dask_worker.extensions:
        dask_worker.extensions[TOPIC] = _Host(dask_worker)
    return dask_worker.extensions[TOPIC]


def _find_session(dask_worker: Worker, job_id: str) -> _Session | None:
    session = _get_host(dask_worker).session
    return session if session and session.job_id == job_id and not session.stopping.is_set() else None


def start_session(request: SessionRequest, dask_worker: Worker) -> None:
    if request.job_id in (host := _get_host(dask_worker)).stopped_job_ids:
        return
    session = _Session(dask_worker, host, request)
    if (previous := host.session) and not previous.stopping.is_set():
        # One coordinator at a time holds an output directory's lock, so an earlier one for the same directory is dead.
        if previous.job.output_directory != session.job.output_directory:
            publish_message(dask_worker, request.job_id, WorkerBusy())
            return
        previous.stopping.set()
    host.session = session
    session.start_threads()


def renew_session(job_id: str, payload: bytes, dask_worker: Worker) -> None:
    """`payload` is the encoded `UpdateLimits`."""
    if session := _find_session(dask_worker, job_id):
        session.renew_lease(decode_message(payload, session.mappings))


def stop_session(job_id: str, dask_worker: Worker) -> None:
    _get_host(dask_worker).stopped_job_ids.append(job_id)
    if session := _find_session(dask_worker, job_id):
        session.stopping.set()


def restore_photo(job_id: str, payload: bytes) -> None:
    """The Dask task. `payload` is the encoded `Task`."""
    dask_worker = get_worker()
    session, workers = _find_session(dask_worker, job_id), _get_host(dask_worker).workers
    if not (session and session.is_started):
        publish_message(dask_worker, job_id, SessionEnded())
        return
    task = decode_message(payload, session.mappings)
    future = workers.submit_task(task)
    if workers.wait_until_started(task.task_id):
        publish_message(dask_worker, job_id, TaskStarted(task.task_id))
        # Free this thread's slot, so that the throttle and not Dask's thread count limits the photos in flight.
        secede()
    with contextlib.suppress(CancelledError):
        publish_message(dask_worker, job_id, future.result())
