"""The coordinator's record of each Dask worker, and the status events that summarize them."""

import asyncio
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ....control.sensors import Sample
from ...events import Activity, ClusterStatus, WorkerStatus


@dataclass
class Member:
    address: str
    name: str
    thread_count: int
    state: Literal["joining", "ready", "unavailable", "refused"] = "joining"
    """An unavailable worker is hung or busy, and is asked to join again. A refused one is not."""
    reason: str = ""
    """Why it is not ready."""
    device: str = ""
    activity: Activity | None = None
    started_ids: set[int] = field(default_factory=set)
    completed_count: int = 0
    silent_tick_count: int = 0
    is_join_pending: bool = False
    """A request to join is awaiting its answer."""
    call_lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def capacity(self) -> int:
        """The number of tasks that keeps it busy: those in flight, and a queue that covers the round trip."""
        return max(self.activity.running if self.activity else 0, self.thread_count) + 3 * self.thread_count


def summarize_members(members: Sequence[Member]) -> list[ClusterStatus | Activity]:
    """The `Activity` has the workers' totals, and the decision of the throttle that is under the most pressure."""
    activities = [(member, member.activity) for member in members if member.activity]
    statuses = tuple(
        WorkerStatus(
            member.name,
            member.device,
            activity.sample.photos_per_minute,
            activity.running,
            member.completed_count,
            activity.sample.resident_bytes,
        )
        for member, activity in activities
    )
    if not activities:
        return [ClusterStatus(statuses)]
    samples, decisions = [item.sample for _, item in activities], [item.decision for _, item in activities]
    sample = Sample(
        time.monotonic(),
        sum(sample.resident_bytes for sample in samples),
        sum(sample.free_bytes for sample in samples),
        statistics.fmean(sample.cpu_load for sample in samples),
        photos_per_minute=sum(sample.photos_per_minute for sample in samples),
        latency_seconds=statistics.median(sample.latency_seconds for sample in samples),
        failure_rate=statistics.fmean(sample.failure_rate for sample in samples),
    )
    decision = replace(
        max(decisions, key=lambda decision: decision.pressure),
        max_in_flight=sum(decision.max_in_flight for decision in decisions),
        memory_limit=sum(decision.memory_limit for decision in decisions),
    )
    return [ClusterStatus(statuses), Activity(sample, decision, sum(status.running_count for status in statuses))]
