"""Control messages between `Workers` and its process. Jobs, tasks, results and events are sent as they are."""

from dataclasses import dataclass

from ...processing.preview_types import Preview
from ...processing.recipe import Resources

DISK_STEPS = ("reading", "saving")


@dataclass(frozen=True)
class Configure:
    """The first message to a process."""

    parent_pid: int
    """The process whose memory counts towards the limit, along with the worker's."""
    core_count: int
    step_timeout_seconds: float


@dataclass(frozen=True)
class UpdateLimits:
    resources: Resources
    paused: bool


@dataclass(frozen=True)
class StopJob:
    """The process echoes this once no task is running."""


@dataclass(frozen=True)
class TaskStarted:
    task_id: int


@dataclass(frozen=True)
class StepTimedOut:
    task_id: int
    step: str


@dataclass(frozen=True)
class PreviewResponse:
    request_id: int
    result: Preview | Exception
