"""The interface between the coordinator and an executor."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from ...models.catalog.resolution import ModelReference
from ...models.network import Progress
from ..events import Activity, ClusterStatus, Notice, Started
from ..processing.recipe import Resources
from ..processing.task import PageCompleted, Task, TaskResult

STOP_TIMEOUT_SECONDS = 0.8


@dataclass(frozen=True)
class JobSpecification:
    models: tuple[ModelReference, ...]
    """Loaded before the first task starts."""
    output_directory: Path
    temporary_directory: Path
    """The only directory that tasks write to. It is unique to the run, so a late write damages nothing."""
    source_directories: tuple[Path, ...]
    resources: Resources
    paused: bool = False


@dataclass(frozen=True)
class ExecutorFailed:
    """No further task will complete."""

    message: str


type ExecutorEvent = Progress | Started | Activity | Notice | ClusterStatus | PageCompleted | ExecutorFailed
type EventHandler = Callable[[ExecutorEvent], None]


class Executor(Protocol):
    """Runs one job at a time. All methods are thread-safe. Callbacks run on its threads and must not block."""

    @property
    def window_size(self) -> int:
        """The number of unfinished tasks that the coordinator should keep submitted."""
        ...

    def start_job(self, job: JobSpecification, on_event: EventHandler) -> None:
        """Return without waiting. `on_event` later receives `Started` or `ExecutorFailed`."""
        ...

    def submit_task(self, task: Task) -> Future[TaskResult]:
        """The future never holds an exception: a failure is a `TaskResult`."""
        ...

    def update_limits(self, resources: Resources, paused: bool) -> None: ...

    def stop_job(self, timeout_seconds: float = STOP_TIMEOUT_SECONDS) -> None:
        """Give running tasks `timeout_seconds` to stop, and cancel every unfinished future."""
        ...

    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
