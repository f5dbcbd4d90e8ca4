"""The events that a job emits, and its summary."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from ..control.sensors import Sample
from ..control.throttle import Decision
from ..models.network import Progress
from .photo import Photo


@dataclass(frozen=True)
class Started:
    """The models are loaded."""

    device: str


@dataclass(frozen=True)
class Counts:
    """Counts of source files. A sheet or a multi-page file counts once."""

    to_do: int = 0
    """Sources queued so far, including those that have finished."""
    done: int = 0
    failed: int = 0
    skipped: int = 0
    up_to_date: int = 0
    searching: bool = True
    paused: bool = False
    per_minute: float = 0
    seconds_left: float | None = None
    finished: int = 0
    """How many of `to_do` have succeeded or failed."""
    pages: int = 0
    """Pages of multi-page files that were committed before their file was finished."""


@dataclass(frozen=True)
class Finished:
    """One source was restored, failed or was skipped. It has a photo for each page or print."""

    photos: tuple[Photo, ...]
    latency: float = 0
    """Seconds from its admission to its commit."""


@dataclass(frozen=True)
class Activity:
    """Sent twice a second, with the sensor sample and the throttle's decision."""

    sample: Sample
    decision: Decision
    running: int


@dataclass(frozen=True)
class Notice:
    """A message for the user that does not stop the job."""

    message: str


@dataclass(frozen=True)
class WorkerStatus:
    name: str
    device: str
    photos_per_minute: float
    running_count: int
    completed_count: int
    resident_bytes: int


@dataclass(frozen=True)
class ClusterStatus:
    """Sent twice a second while a job runs on a cluster."""

    workers: tuple[WorkerStatus, ...]


Event = Progress | Started | Counts | Finished | Activity | Notice | ClusterStatus
type EventHandler = Callable[[Event], None]


@dataclass(frozen=True)
class Timing:
    """Statistics of a duration per source, in seconds."""

    total: float
    median: float
    slowest_twentieth: float
    """The 95th percentile."""


@dataclass(frozen=True)
class Summary:
    outcome: Literal["finished", "cancelled", "stopped"]
    """`stopped` is for a cause that would fail every photo, such as a full disk. `message` names it."""
    counts: Counts
    message: str = ""
    flagged: int = 0
    failures: tuple[Photo, ...] = ()
    notices: tuple[str, ...] = ()
    seconds: float = 0
    device: str = ""
    steps: dict[str, Timing] = field(default_factory=dict)
    latency: Timing | None = None
    bottleneck: str = ""
    peak_memory: int = 0
    manifest_written: bool = False
    """Whether `manifest.csv` describes the output directory as the job left it."""

    @property
    def succeeded(self) -> bool:
        return self.outcome == "finished" and not self.counts.failed
