"""The unit of work that an executor runs: one source file."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from ...models.catalog.resolution import ModelReference
from ...models.network import ModelOutput
from ..fixity import Checksum
from ..metadata.description import Description
from ..records import ResultRecord
from .corrections import Corrections
from .settings import Settings


@dataclass(frozen=True, slots=True)
class Task:
    task_id: int
    source_path: Path
    source_name: str
    """The path relative to the source tree, which results record as their lineage."""
    size: int
    settings: Settings
    corrections: Mapping[str, Corrections] = field(default_factory=dict)
    current_outputs: frozenset[tuple[str, str]] = frozenset()
    """The (part, role) pairs that are up to date, and so are not written."""
    checksums: tuple[Checksum, ...] = ()
    """The digests that the source is expected to have."""
    description: Description | None = None
    """The catalogue's values, which override the source's own."""
    requires_isolation: bool = False
    """Run with no other task in the process, because an earlier attempt ended in a crash or exhausted the memory."""


@dataclass(slots=True)
class TaskResult:
    task_id: int
    source_sha256: str = ""
    results: list[ResultRecord] = field(default_factory=list)
    """Excludes those reported in a `PageCompleted`. Each file's `path` is a name in the temporary directory."""
    failure: str = ""
    storage_lost: bool = False
    size: int = 0
    modified_ns: int = 0
    step_seconds: dict[str, float] = field(default_factory=dict)
    admission_time: float = 0
    """By the coordinator's `time.time`, or 0 if the task was never admitted."""


@dataclass(frozen=True, slots=True)
class PageCompleted:
    task_id: int
    source_sha256: str
    results: list[ResultRecord]


class TaskCancelled(BaseException):
    """The job has stopped. Not an `Exception`, so that no decoder's handler reports it as a damaged file."""


class PreviewContext(Protocol):
    """The worker's services for one preview. Used from one thread."""

    def reserve_memory(self, byte_count: int, pixel_count: int = 0) -> AbstractContextManager[None]:
        """Block until `byte_count` fits under the memory limit. `pixel_count` extends the timeout of each step."""
        ...

    def run_model(
        self,
        reference: ModelReference,
        source: Any,
        size: int | None = None,
        outputs: frozenset[ModelOutput] = frozenset(),
    ) -> Any:
        """Run one input, batched with other tasks' inputs. Loads the model on first use."""
        ...


class TaskContext(PreviewContext, Protocol):
    """The worker's services for one task."""

    output_directory: Path
    temporary_directory: Path

    def measure_step(self, step: str) -> AbstractContextManager[None]:
        """Attribute the elapsed time to `step`, excluding nested steps. Raises `TaskCancelled` after a stop."""
        ...

    def report_page(self, source_sha256: str, results: list[ResultRecord]) -> None:
        """Pass a page's synced results to the coordinator before the task ends."""
        ...
