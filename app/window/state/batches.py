"""The queue of batches. Each batch has its own sources, recipe and output directory."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import platformdirs

from ....assets import SAMPLES
from ....pipeline import Recipe
from ....pipeline.events import Counts, Summary
from ....pipeline.jobs.options import JobOptions
from ....pipeline.layout import escape_surrogates

type BatchState = Literal["ready", "queued", "running", "stopped", "blocked", "done", "review"]
"""`ready` has not been started. `blocked` has a `message`. `review` is an output directory without sources."""

_STATES_AFTER_RESTART: dict[str, BatchState] = {
    **dict.fromkeys(("queued", "running", "stopped", "blocked"), "stopped"),
    **{state: state for state in ("ready", "done", "review")},
}


@dataclass(eq=False)
class Batch:
    sources: tuple[Path, ...]
    output_directory: Path
    recipe: Recipe
    state: BatchState = "ready"
    file_count: int | None = None
    """`None` until the sources have been listed."""
    counts: Counts = field(default_factory=Counts)
    job_options: JobOptions = field(default_factory=JobOptions)
    photo_count: int | None = None
    """The photos with a result, which excludes sheets and backs. `None` until the batch has finished."""
    has_stored_recipe: bool = False
    """`recipe` is the one that the output directory stores, so existing results will not be redone."""
    message: str = ""
    summary: Summary | None = None

    @property
    def name(self) -> str:
        paths = self.sources[:4] or [self.output_directory]
        return escape_surrogates(", ".join(path.name or str(path) for path in paths))

    @property
    def restored_count(self) -> int:
        return self.counts.done + self.counts.up_to_date

    @property
    def restored_photo_count(self) -> int:
        return self.restored_count if self.photo_count is None else self.photo_count

    @property
    def failed_count(self) -> int:
        return self.counts.failed + self.counts.skipped

    @property
    def processed_count(self) -> int:
        return self.restored_count + self.failed_count

    @property
    def total_count(self) -> int:
        discovered_count = self.processed_count + self.counts.to_do - self.counts.finished
        return max(discovered_count, self.file_count or 0) if self.counts.searching else discovered_count

    @property
    def is_startable(self) -> bool:
        return self.state in ("ready", "stopped", "blocked")

    @property
    def is_editable(self) -> bool:
        return self.state not in ("running", "review")

    def reset_progress(self) -> None:
        self.has_stored_recipe = False
        if self.state != "queued":
            self.state, self.counts, self.message = "ready", Counts(), ""


def propose_output_directory(sources: Sequence[Path], suffix: str) -> Path:
    """Return a sibling of the source directory, or a directory under Pictures if its parent is not writable."""
    directory = sources[0] if sources[0].is_dir() else sources[0].parent
    name = f"{directory.name} {suffix}".strip()
    if directory not in (SAMPLES, directory.parent) and os.access(directory.parent, os.W_OK):
        return directory.parent / name
    return Path(platformdirs.user_pictures_dir()) / "Albumen" / name


class BatchQueue:
    def __init__(self, batches: Iterable[Batch] = ()) -> None:
        self.batches = list(batches)

    def add_batch(self, batch: Batch) -> Batch:
        """Return the queued batch. An idle one with the same sources and output is reused, with the new recipe."""
        for existing in self.batches:
            if existing.output_directory == batch.output_directory and batch.sources in (existing.sources, ()):
                if batch.sources and existing.state not in ("queued", "running"):
                    if existing.recipe != batch.recipe:
                        existing.reset_progress()
                    existing.recipe, existing.job_options, existing.state = batch.recipe, batch.job_options, "ready"
                return existing
        self.batches.append(batch)
        return batch

    def move_batch(self, batch: Batch, index: int) -> None:
        self.batches.remove(batch)
        self.batches.insert(max(index, 0), batch)

    def list_batches(self, *states: BatchState) -> list[Batch]:
        return [batch for batch in self.batches if batch.state in states]

    def to_dict(self) -> dict[str, Any]:
        return {
            "batches": [
                {
                    "sources": list(map(str, batch.sources)),
                    "output": str(batch.output_directory),
                    "recipe": batch.recipe.model_dump(),
                    "state": batch.state,
                    "total": batch.file_count,
                    "done": batch.restored_count,
                    "failed": batch.failed_count,
                    "job_options": batch.job_options.model_dump(),
                }
                for batch in self.batches
            ]
        }

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Self:
        return cls(
            Batch(
                tuple(map(Path, item["sources"])),
                Path(item["output"]),
                Recipe.model_validate(item["recipe"]),
                _STATES_AFTER_RESTART[item["state"]],
                item["total"] and int(item["total"]),
                Counts(done=int(item["done"]), failed=int(item["failed"])),
                JobOptions.model_validate(item.get("job_options", {})),
            )
            for item in content["batches"]
        )
