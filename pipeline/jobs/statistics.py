"""Count a job's progress, and total the time of each step."""

import random
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from ..events import Counts, Summary, Timing
from ..photo import Photo
from ..processing.task import TaskResult
from ..stages.registry import INFORMATIONAL_FLAGS

STEPS = ("reading", "decoding", "model", "processing", "encoding", "saving")
RATE_WINDOW_SIZE = 60
MAX_NOTICE_COUNT = 200
MAX_SAMPLE_SIZE = 10_000
_TYPICAL_BYTES = 4_000_000
"""A file of this size takes about twice as long as a tiny one."""


def _get_weight(size: int) -> float:
    return 1 + size / _TYPICAL_BYTES


class _Durations:
    """An exact total, and percentiles from a reservoir sample."""

    def __init__(self) -> None:
        self._total, self._count, self._sample = 0.0, 0, list[float]()

    def add_duration(self, seconds: float) -> None:
        self._total, self._count = self._total + seconds, self._count + 1
        if self._count <= MAX_SAMPLE_SIZE:
            self._sample.append(seconds)
        elif (index := random.randrange(self._count)) < MAX_SAMPLE_SIZE:
            self._sample[index] = seconds

    def get_timing(self) -> Timing:
        ordered = sorted(self._sample)
        return Timing(self._total, ordered[len(ordered) // 2], ordered[len(ordered) * 95 // 100])


class JobStatistics:
    def __init__(self) -> None:
        self.counts, self.device, self.peak_memory, self.is_manifest_written = Counts(), "", 0, False
        self._start_time, self._remaining_weight, self._flagged_count = time.monotonic(), 0.0, 0
        self._recent: deque[tuple[float, float]] = deque(maxlen=RATE_WINDOW_SIZE)
        self._durations: defaultdict[str, _Durations] = defaultdict(_Durations)
        self._failures: list[Photo] = []
        self._notices: list[str] = []

    def set_counts(self, **values: object) -> None:
        self.counts = replace(self.counts, **values)

    def add_counts(self, **amounts: int) -> None:
        self.set_counts(**{name: getattr(self.counts, name) + amount for name, amount in amounts.items()})

    def add_queued(self, sizes: Sequence[int]) -> None:
        self._remaining_weight += sum(map(_get_weight, sizes))
        self.add_counts(to_do=len(sizes))

    def remove_queued(self, size: int) -> None:
        self._remaining_weight -= _get_weight(size)
        self.add_counts(to_do=-1)

    def drop_unfinished(self) -> None:
        """Call before the sources are scanned again after an interruption, which counts them anew."""
        self._remaining_weight = 0
        self.set_counts(to_do=self.counts.finished, up_to_date=0)

    def reset_rate(self) -> None:
        """Call after loading or a pause, which say nothing about throughput."""
        self._recent.clear()
        self._recent.append((time.monotonic(), 0))

    def add_notice(self, message: str) -> None:
        if len(self._notices) < MAX_NOTICE_COUNT:
            self._notices.append(message)

    def add_settled(self, photos: Sequence[Photo], *, is_written: bool) -> None:
        statuses = {photo.status for photo in photos}
        if "failed" in statuses:
            self._failures.append(photos[0])
        default = "done" if is_written else "up_to_date"
        self.add_counts(**{next((status for status in ("failed", "skipped") if status in statuses), default): 1})
        if is_written:
            self._flagged_count += sum(not INFORMATIONAL_FLAGS.issuperset(photo.flags) for photo in photos)

    def add_finished(self, size: int, result: TaskResult, latency: float) -> None:
        self._remaining_weight -= _get_weight(size)
        self._recent.append((now := time.monotonic(), _get_weight(size)))
        self.add_counts(finished=1)
        if not result.failure:
            self._durations["latency"].add_duration(latency)
            for step in STEPS:
                self._durations[step].add_duration(result.step_seconds.get(step, 0))
        if (seconds := now - self._recent[0][0]) > 0:
            weight = sum(weight for _, weight in self._recent) - self._recent[0][1]
            seconds_left = max(0, self._remaining_weight) * seconds / weight
            self.set_counts(per_minute=60 * (len(self._recent) - 1) / seconds, seconds_left=seconds_left)

    def create_summary(self, outcome: Literal["finished", "cancelled", "stopped"], message: str = "") -> Summary:
        steps = {step: durations.get_timing() for step, durations in self._durations.items()}
        latency = steps.pop("latency", None)
        return Summary(
            outcome,
            self.counts,
            message,
            self._flagged_count,
            tuple(self._failures),
            tuple(self._notices),
            time.monotonic() - self._start_time,
            self.device,
            steps,
            latency,
            max(steps, key=lambda step: steps[step].total, default=""),
            self.peak_memory,
            self.is_manifest_written,
        )
