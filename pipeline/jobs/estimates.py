"""Estimate the disk space and the time that a job needs, from the headers of a sample of its files."""

import shutil
from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...control.limits import get_core_count
from ..errors import PhotoError
from ..filesystem import map_concurrently
from ..processing.costs import estimate_output_bytes, estimate_seconds
from ..processing.settings import Settings
from ..readers.source_file import SourceFile
from ..records import SourceRecord

MAX_SAMPLE_SIZE = 48
"""Headers read for each suffix."""
MAX_GROWTH_FACTOR = 300 * 4**2
"""A gray JPEG may grow this much as an enlarged color TIFF with a cut-out. With that much space, no header is read."""
DISK_ESTIMATE_FACTOR = 0.8
"""A job is refused only if even this share of the estimate does not fit."""


@dataclass(frozen=True)
class Plan:
    """What a job would do."""

    to_do: tuple[str, ...]
    """Sources, as the manifest names them."""
    up_to_date: int
    left_out: dict[str, str]
    """Sources that would be skipped or left as they are, with the reason."""
    bytes_needed: int
    bytes_free: int
    seconds: float
    """A rough figure, for a recent processor with this computer's number of cores."""
    redo_reasons: dict[str, int]
    """How many of `to_do` already have results, by the reason for writing them again."""
    notices: tuple[str, ...]

    @property
    def fits(self) -> bool:
        return DISK_ESTIMATE_FACTOR * self.bytes_needed <= self.bytes_free


class _SampledSource(NamedTuple):
    path: Path
    size: int
    current_roles: Set[str]


@dataclass
class _SuffixGroup:
    count: int = 0
    total_bytes: int = 0
    stride: int = 1
    sample: list[_SampledSource] = field(default_factory=list)


def get_free_bytes(directory: Path) -> int:
    return shutil.disk_usage(next(path for path in (directory, *directory.parents) if path.exists())).free


class CostEstimator:
    """Keeps an evenly spaced sample of bounded size, however many sources are added."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._replaced_bytes = settings, 0
        self._groups: defaultdict[str, _SuffixGroup] = defaultdict(_SuffixGroup)

    def add_source(self, path: Path, record: SourceRecord, current_outputs: Set[tuple[str, str]]) -> None:
        group = self._groups[path.suffix.lower()]
        if group.count % group.stride == 0:
            group.sample.append(_SampledSource(path, record.signature.size, {role for _, role in current_outputs}))
            if len(group.sample) > MAX_SAMPLE_SIZE:
                group.sample, group.stride = group.sample[::2], 2 * group.stride
        group.count, group.total_bytes = group.count + 1, group.total_bytes + record.signature.size
        for result in record.results:
            replaced = (file for role, file in result.files.items() if (result.part, role) not in current_outputs)
            self._replaced_bytes += sum(file.size for file in replaced if file.state != "missing")

    def estimate_totals(self, pace: float | None = None) -> tuple[int, float]:
        """Return the bytes needed beyond those of the files that are replaced, and the seconds on a CPU."""
        total_bytes = cpu_seconds = 0.0
        for group in self._groups.values():
            byte_counts, durations = zip(*map_concurrently(self._estimate_source, group.sample), strict=True)
            total_bytes += sum(byte_counts) * group.total_bytes / max(1, sum(source.size for source in group.sample))
            cpu_seconds += sum(durations) * group.count / len(group.sample)
        paced_seconds = 60 * sum(group.count for group in self._groups.values()) / pace if pace else 0
        return max(0, round(total_bytes) - self._replaced_bytes), max(cpu_seconds / get_core_count(), paced_seconds)

    def describe_shortage(self, output_directory: Path, remaining_share: float) -> str:
        """Return why the `remaining_share` of the results cannot fit on the disk, or `""`."""
        free_bytes, source_bytes = get_free_bytes(output_directory), sum(g.total_bytes for g in self._groups.values())
        if MAX_GROWTH_FACTOR * source_bytes < free_bytes:
            return ""
        needed_bytes = remaining_share * self.estimate_totals()[0]
        if DISK_ESTIMATE_FACTOR * needed_bytes <= free_bytes:
            return ""
        return (
            f"The results need about {needed_bytes / 1e6:,.0f} MB, and the disk that holds {output_directory} has "
            f"{free_bytes / 1e6:,.0f} MB free. Make room, or choose another output folder."
        )

    def _estimate_source(self, source: _SampledSource) -> tuple[float, float]:
        from ..readers.reading import read_header

        try:
            with SourceFile(source.path, sidecar_names=()) as file:
                header = read_header(file)
            sizes = estimate_output_bytes(header, source.size, self._settings.recipe)
            seconds = estimate_seconds(header, self._settings)
        except OSError, PhotoError:
            return 0, 0
        return sum(size for role, size in sizes.items() if role not in source.current_roles), seconds
