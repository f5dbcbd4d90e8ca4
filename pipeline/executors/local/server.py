"""The worker process's dispatcher: it starts tasks as the throttle allows, and serves previews."""

import functools
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from ....control.sensors import GpuSensor, Sensors
from ....control.throttle import MAX_IN_FLIGHT, STEP_SECONDS, Throttle
from ....models.errors import ModelError
from ....models.runtimes import cuda
from ...errors import PhotoError, StorageLost
from ...events import Activity, Started
from ...processing.preview import Previewer
from ...processing.preview_types import Preview, PreviewRequest
from ...processing.source import process_source
from ...processing.task import Task, TaskCancelled, TaskResult
from ..protocol import ExecutorFailed, JobSpecification
from .admission import Admission
from .context import WorkerContext, WorkerTaskContext
from .messages import Configure, PreviewResponse, StepTimedOut, StopJob, TaskStarted, UpdateLimits
from .networks import NetworkCache

MIN_PIXELS_PER_SECOND = 500_000
"""A step's timeout is extended by the time that its photo would take at this rate."""
_logger = logging.getLogger(__name__)


@dataclass
class _Job:
    specification: JobSpecification
    limits: UpdateLimits
    queued: deque[Task] = field(default_factory=deque)
    running: dict[int, Task] = field(default_factory=dict)
    contexts: dict[int, WorkerContext] = field(default_factory=dict)
    stopping: threading.Event = field(default_factory=threading.Event)
    last_start_time: float = float("-inf")


class Server:
    def __init__(self, send_message: Callable[[object], None], configuration: Configure) -> None:
        self._send_message, self._step_timeout_seconds = send_message, configuration.step_timeout_seconds
        self._condition = threading.Condition()
        self._sensors = Sensors((configuration.parent_pid,), configuration.core_count)
        self._throttle = Throttle(configuration.core_count)
        self._networks = NetworkCache(self._throttle, self._condition, send_message)
        self._admission = Admission(
            self._sensors, self._throttle, self._condition, self._networks.estimate_working_bytes
        )
        self._job: _Job | None = None
        # Each task runs from reading to writing on one thread. The libraries release the GIL.
        self._task_pool = ThreadPoolExecutor(MAX_IN_FLIGHT + 2)
        # Previews have a dedicated thread, so that they never queue behind tasks.
        self._preview_pool, self._previewer = ThreadPoolExecutor(1), Previewer()
        self._latest_request_id, self._preview_models = 0, None
        threading.Thread(target=self._run_control_loop, daemon=True).start()

    def handle_message(self, message: JobSpecification | UpdateLimits | Task | StopJob | PreviewRequest) -> None:
        with self._condition:
            match message:
                case JobSpecification():
                    self._job = _Job(message, UpdateLimits(message.resources, message.paused))
                    self.handle_message(self._job.limits)
                    self._task_pool.submit(self._run_job, self._job)
                case UpdateLimits(resources) if self._job:
                    self._job.limits = message
                    self._throttle.fixed_memory_limit = resources.memory
                    self._throttle.fixed_batch_size = resources.batch_size
                    self._throttle.update_decision(self._sensors.take_sample())
                case Task() if self._job:
                    self._job.queued.append(message)
                case StopJob() if self._job:
                    self._job.stopping.set()
                case PreviewRequest():
                    self._latest_request_id = message.request_id
                    if not self._job:
                        self._throttle.fixed_memory_limit = message.resources.memory
                    self._preview_pool.submit(self._serve_preview, message)
            self._condition.notify_all()

    def _run_job(self, job: _Job) -> None:
        try:
            self._send_message(Started(self._load_models(job.specification)))
        except Exception as error:
            message = str(error) if isinstance(error, ModelError) else f"The models did not load: {error!r}."
            self._send_message(ExecutorFailed(message))
            job.stopping.wait()
        with self._condition:
            while not job.stopping.is_set():
                self._condition.wait(self._start_queued_tasks(job))
            self._condition.wait_for(lambda: not job.running)
            self._job = None
        self._send_message(StopJob())

    def _load_models(self, job: JobSpecification) -> str:
        """Returns the names of the devices in use."""
        networks = [
            batcher.network for batcher in self._networks.replace_models("job", job.models, job.resources.device)
        ]
        required_bytes = self._admission.measure_baseline()
        if (limit := job.resources.memory) and required_bytes > limit:
            raise ModelError(
                f"The memory limit of {limit / 1e6:.0f} MB is too low: it takes {required_bytes / 1e6:.0f} MB to start."
            )
        if any(network.device.startswith("cuda") for network in networks):
            self._sensors.gpu = self._sensors.gpu or GpuSensor(cuda.get_driver().uuid)
        gpu_concurrency = max((network.max_concurrency for network in networks if network.device != "cpu"), default=0)
        with self._condition:
            self._throttle.reset_measurements(gpu_concurrency)
        return ", ".join(dict.fromkeys(network.device for network in networks)) or "cpu"

    def _start_queued_tasks(self, job: _Job) -> float | None:
        """Returns the delay until the next start, if `pace` imposes one."""
        while job.queued and not job.limits.paused and len(job.running) < self._throttle.decision.max_in_flight:
            if job.running and any(task.requires_isolation for task in (job.queued[0], *job.running.values())):
                break
            interval = 60 / pace if (pace := job.limits.resources.pace) else 0
            if (delay := job.last_start_time + interval - time.monotonic()) > 0:
                return delay
            # A slightly late start does not delay the following ones, so the average rate equals the pace.
            job.last_start_time = max(job.last_start_time + interval, time.monotonic() - 0.1 * interval)
            task = job.queued.popleft()
            job.running[task.task_id] = task
            self._task_pool.submit(self._run_task, job, task)
        return None

    def _run_task(self, job: _Job, task: Task) -> None:
        get_batcher = functools.partial(self._networks.get_batcher, "job", device=job.specification.resources.device)
        context = WorkerTaskContext(
            task, job.specification, self._send_message, self._admission, get_batcher, job.stopping
        )
        with self._condition:
            job.contexts[task.task_id] = context
        self._send_message(TaskStarted(task.task_id))
        if result := _process_task(task, context):
            result.step_seconds, result.admission_time = dict(context.step_seconds), context.admission_time
            self._sensors.record_photo(sum(context.step_seconds.values()), bool(result.failure))
        with self._condition:
            del job.running[task.task_id], job.contexts[task.task_id]
            if not result:
                job.queued.appendleft(replace(task, requires_isolation=True))
            else:
                self._send_message(result)
                if not result.failure:
                    self._throttle.record_photo(*context.get_time_breakdown())
            self._condition.notify_all()

    def _serve_preview(self, request: PreviewRequest) -> None:
        if request.request_id != self._latest_request_id:
            return
        try:
            result = self._render_preview(request)
        except (PhotoError, ModelError) as error:
            result = PhotoError(str(error))
        except OSError as error:
            result = PhotoError(f"It cannot be read: {error.strerror}.")
        except Exception as error:
            _logger.exception("The preview of %r failed", request.source_path)
            result = PhotoError(f"It cannot be shown ({error!r}).")
        self._send_message(PreviewResponse(request.request_id, result))

    def _render_preview(self, request: PreviewRequest) -> Preview:
        references, device = request.settings.list_models(), request.resources.device
        # Models that were loaded on demand, for corrections, are retained until the recipe's models change.
        if (references, device) != self._preview_models:
            self._networks.replace_models("preview", references, device)
            self._preview_models = references, device
        get_batcher = functools.partial(self._networks.get_batcher, "preview", device=device)
        return self._previewer.render_preview(request, WorkerContext(self._admission, get_batcher, threading.Event()))

    def _run_control_loop(self) -> None:
        """Update the throttle and detect hung steps. The `Activity` message is also the process's heartbeat."""
        while True:
            time.sleep(STEP_SECONDS)
            with self._condition:
                sample = self._sensors.take_sample()
                decision = self._throttle.update_decision(sample)
                contexts = dict(self._job.contexts) if self._job else {}
                self._condition.notify_all()
            self._send_message(Activity(sample, decision, len(contexts)))
            # Counting ticks instead of elapsed time excludes system sleep.
            for task_id, context in contexts.items():
                context.tick_count += context.step != "waiting"
                timeout_seconds = self._step_timeout_seconds + context.pixel_count / MIN_PIXELS_PER_SECOND
                if context.tick_count * STEP_SECONDS > timeout_seconds:
                    self._send_message(StepTimedOut(task_id, context.step))


def _process_task(task: Task, context: WorkerTaskContext) -> TaskResult | None:
    """`None` if the task was cancelled, or should be retried in isolation."""
    try:
        return process_source(task, context)
    except TaskCancelled:
        return None
    except (PhotoError, ModelError, StorageLost) as error:
        return TaskResult(task.task_id, failure=str(error), storage_lost=isinstance(error, StorageLost))
    except Exception as error:
        # OpenCV reports a failed allocation with its own exception type.
        if isinstance(error, MemoryError) or "Insufficient memory" in str(error):
            failure = "There is not enough memory for it, even on its own."
            return TaskResult(task.task_id, failure=failure) if task.requires_isolation else None
        _logger.exception("Processing %r failed", task.source_name)
        return TaskResult(task.task_id, failure=f"Albumen had an internal error ({error!r}).")
