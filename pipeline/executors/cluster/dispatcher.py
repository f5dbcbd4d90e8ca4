"""Keep a bounded number of tasks on the scheduler, and resubmit those whose worker was lost."""

import asyncio
import itertools
from collections import Counter, deque
from collections.abc import Callable, Collection, Coroutine
from dataclasses import dataclass, replace
from typing import Any

from distributed import Client, Future, KilledWorker

from ...errors import CannotStart
from ...processing.task import Task, TaskResult
from ..pending import PendingTask
from .host import restore_photo
from .paths import encode_message

BATCH_SECONDS = 0.02
"""Submissions are collected for this long, since most of their cost is per call and not per task."""
MAX_ISOLATED_LOSS_COUNT = 2
"""A task whose worker is lost runs again in isolation. It fails once this many further workers are lost."""


@dataclass(frozen=True)
class _Attempt:
    future: Future
    addresses: frozenset[str]
    """The verified workers at the time of submission, among which Dask chooses."""


class Dispatcher:
    """Used only on the job's event loop."""

    def __init__(self, job_id: str, spawn: Callable[[Coroutine[Any, Any, None]], object]) -> None:
        self._job_id, self._spawn = job_id, spawn
        self.client: Client | None = None
        self.pending: dict[int, PendingTask] = {}
        self._queued_ids: deque[int] = deque()
        self._isolated_ids: deque[int] = deque()
        self._active_isolated_id: int | None = None
        self._attempts: dict[int, _Attempt] = {}
        self._loss_counts: Counter[int] = Counter()
        self._attempt_numbers = itertools.count()
        self._addresses, self._capacity = frozenset[str](), 0
        self._is_submission_scheduled = False

    def enqueue_task(self, pending: PendingTask) -> None:
        self.pending[pending.task.task_id] = pending
        self._queued_ids.append(pending.task.task_id)
        self._schedule_submission()

    def update_workers(self, addresses: Collection[str], capacity: int) -> None:
        added_capacity = capacity - self._capacity if set(addresses) - self._addresses else 0
        self._addresses, self._capacity = frozenset(addresses), capacity
        if added_capacity > 0:
            self._release_share(added_capacity)
        self._cancel_attempts(lambda _, attempt: attempt.addresses.isdisjoint(self._addresses))
        self._schedule_submission()

    def _release_share(self, added_capacity: int) -> None:
        """Earlier attempts exclude a worker that has just joined. Resubmit the newest if it would otherwise idle."""
        available_count = max(0, min(len(self._queued_ids), self._capacity - len(self._attempts)))
        share = min(added_capacity, (len(self._attempts) + available_count) * added_capacity // self._capacity)
        newest_ids = set(itertools.islice(reversed(self._attempts), max(0, share - available_count)))
        self._cancel_attempts(lambda task_id, _: task_id in newest_ids)

    def claim_task(self, task_id: int) -> PendingTask | None:
        """Remove a task for which a result has arrived. `None` if another attempt's result came first."""
        self._loss_counts.pop(task_id, None)
        return self.pending.pop(task_id, None)

    def record_worker_loss(self, task_ids: Collection[int], worker_name: str) -> None:
        """`task_ids` were running on a worker that died or hung, and one of them may be the cause."""
        for task_id in self.pending.keys() & task_ids:
            pending = self.pending[task_id]
            self._loss_counts[task_id] += pending.task.requires_isolation and len(task_ids) == 1
            pending.task = replace(pending.task, requires_isolation=True)
            if self._loss_counts[task_id] >= MAX_ISOLATED_LOSS_COUNT:
                failure = f"Workers repeatedly died or hung on this photo. The last was {worker_name}."
                self.claim_task(task_id)
                pending.deliver_result(TaskResult(task_id, failure=failure))
        self._cancel_attempts(lambda task_id, _: task_id in task_ids)

    def resubmit_keys(self, keys: Collection[object]) -> None:
        self._cancel_attempts(lambda _, attempt: attempt.future.key in keys)

    def _cancel_attempts(self, predicate: Callable[[int, _Attempt], bool]) -> None:
        """`_wait_for_attempt` then requeues each task that is still pending."""
        futures = [attempt.future for task_id, attempt in self._attempts.items() if predicate(task_id, attempt)]
        if futures and self.client:
            self._spawn(self.client.cancel(futures))

    def _schedule_submission(self) -> None:
        if not self._is_submission_scheduled:
            self._is_submission_scheduled = True
            self._spawn(self._submit_tasks())

    async def _submit_tasks(self) -> None:
        await asyncio.sleep(BATCH_SECONDS)
        self._is_submission_scheduled = False
        if self.client and self._addresses and (tasks := self._dequeue_tasks(self._capacity - len(self._attempts))):
            keys = [f"restore-{self._job_id}-{next(self._attempt_numbers)}" for _ in tasks]
            arguments = [self._job_id] * len(tasks), [encode_message(task) for task in tasks]
            futures = self.client.map(restore_photo, *arguments, key=keys, workers=list(self._addresses))
            for task, future in zip(tasks, futures, strict=True):
                self._attempts[task.task_id] = _Attempt(future, self._addresses)
                self._spawn(self._wait_for_attempt(task.task_id, future))

    def _dequeue_tasks(self, max_count: int) -> list[Task]:
        task_ids = []
        # Isolated tasks run one at a time in the whole cluster, so that the next loss identifies the cause.
        if self._isolated_ids and self._active_isolated_id not in self._attempts:
            self._active_isolated_id = self._isolated_ids.popleft()
            task_ids.append(self._active_isolated_id)
        task_ids += [self._queued_ids.popleft() for _ in range(min(max_count, len(self._queued_ids)))]
        return [self.pending[task_id].task for task_id in task_ids if task_id in self.pending]

    async def _wait_for_attempt(self, task_id: int, future: Future) -> None:
        """The worker publishes the result before its Dask task ends, so a task that is still pending must run again."""
        error = await future.exception()
        del self._attempts[task_id]
        if isinstance(error, KilledWorker):
            self.record_worker_loss([task_id], error.last_worker.address)
        elif error:
            raise CannotStart(f"The cluster could not run a task ({error!r}). Install Albumen on the scheduler too.")
        if pending := self.pending.get(task_id):
            (self._isolated_ids if pending.task.requires_isolation else self._queued_ids).appendleft(task_id)
        self._schedule_submission()
