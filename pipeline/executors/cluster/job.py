"""One job on a cluster: admit and supervise the workers, and relay their events to the coordinator."""

import asyncio
import contextlib
import itertools
import logging
import pickle
import secrets
import time
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any

from distributed import Client

from ....control.throttle import STEP_SECONDS
from ....models.network import Progress
from ...errors import CannotStart
from ...events import Notice, Started
from ...processing.recipe import Resources
from ...processing.task import PageCompleted, TaskResult
from ..local.messages import TaskStarted, UpdateLimits
from ..pending import PendingTask
from ..protocol import EventHandler, ExecutorFailed, JobSpecification
from . import host
from .connection import resolve_connection
from .dispatcher import Dispatcher
from .members import Member, summarize_members
from .paths import encode_message, parse_path_map
from .verification import check_installation, create_storage_probe, describe_installation, has_read_same_source

CONNECT_TIMEOUT_SECONDS = 10
_logger = logging.getLogger(__name__)


class ClusterJob:
    """The constructor raises `CannotStart`. The methods run on one event loop, and `capacity` is read by any thread.

    Timeouts count ticks of `STEP_SECONDS`, so that this computer's sleep is not taken for a worker's hang.
    """

    def __init__(self, job: JobSpecification, on_event: EventHandler, timeout_seconds: float) -> None:
        self._address, self._security = resolve_connection(job.resources)
        self._path_map = parse_path_map(job.resources.path_map)
        self._job, self._on_event, self._timeout_seconds = job, on_event, timeout_seconds
        self._job_id, self._timeout_ticks = secrets.token_hex(8), timeout_seconds / STEP_SECONDS
        self._dispatcher = Dispatcher(self._job_id, self._spawn)
        self._client: Any = None
        self._members: dict[str, Member] = {}
        self._background_tasks: set[asyncio.Task[None]] = set()
        self._stop_requested, self._stop_timeout_seconds = asyncio.Event(), 0.0
        self._has_started = self._has_ended = False
        self._idle_tick_count = self.capacity = 0

    def enqueue_task(self, pending: PendingTask) -> None:
        self._dispatcher.enqueue_task(pending)

    def update_limits(self, resources: Resources, paused: bool) -> None:
        self._job = replace(self._job, resources=resources, paused=paused)
        self._renew_sessions()

    def request_stop(self, timeout_seconds: float) -> None:
        self._stop_timeout_seconds = timeout_seconds
        self._stop_requested.set()

    async def run_until_stopped(self) -> None:
        self._spawn(self._supervise_cluster())
        await self._stop_requested.wait()
        self._end_background_tasks()
        for pending in self._dispatcher.pending.values():
            pending.future.cancel()
        if client := self._client:
            with contextlib.suppress(Exception):
                client.unsubscribe_topic(host.TOPIC)
            # A worker that does not receive this stops when its lease expires.
            with contextlib.suppress(Exception):
                async with asyncio.timeout(self._stop_timeout_seconds):
                    calls = [
                        self._call_worker(member, host.stop_session, self._job_id) for member in self._list_active()
                    ]
                    await asyncio.gather(*calls, return_exceptions=True)
            with contextlib.suppress(Exception):
                await client.close(timeout=0.5)

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> None:
        """Run `coroutine` in the background. An exception in it fails the job."""
        task = asyncio.ensure_future(coroutine)
        self._background_tasks.add(task)
        task.add_done_callback(self._handle_task_exit)
        if self._has_ended:
            task.cancel()

    def _handle_task_exit(self, task: asyncio.Task[None]) -> None:
        self._background_tasks.discard(task)
        if task.cancelled() or not (error := task.exception()) or self._has_ended:
            return
        if isinstance(error, CannotStart):
            message = str(error)
        elif isinstance(error, OSError) or not (self._client and self._client.scheduler_comm):
            message = f"The scheduler at {self._address} cannot be reached: {error.__cause__ or error!r}."
        else:
            _logger.error("The cluster job failed", exc_info=error)
            message = f"The job on {self._address} failed ({error!r})."
        self._end_background_tasks()
        self._on_event(ExecutorFailed(message))

    def _end_background_tasks(self) -> None:
        self._has_ended = True
        for task in self._background_tasks:
            task.cancel()

    def _list_ready(self) -> list[Member]:
        return [member for member in self._members.values() if member.state == "ready"]

    def _list_active(self) -> list[Member]:
        return [member for member in self._members.values() if member.state in ("joining", "ready")]

    async def _supervise_cluster(self) -> None:
        timeout = min(CONNECT_TIMEOUT_SECONDS, self._timeout_seconds)
        client: Any = await Client(
            self._address, security=self._security, timeout=timeout, asynchronous=True, set_as_default=False
        )
        self._client = self._dispatcher.client = client
        connection = client.scheduler_comm
        client.subscribe_topic(host.TOPIC, self._handle_event)
        for tick in itertools.count(1):
            # Dask reconnects by itself, but to a scheduler that has forgotten the subscription and the tasks.
            if client.scheduler_comm is not connection:
                raise ConnectionError("the connection was lost")
            async with asyncio.timeout(self._timeout_seconds):
                await self._update_members()
            self._check_availability()
            if tick % max(1, round(self._timeout_ticks / 4)) == 0:
                self._renew_sessions()
                for member in self._members.values():
                    if member.state == "unavailable" and not member.is_join_pending:
                        self._spawn(self._admit_worker(member))
            for event in summarize_members(self._list_ready()):
                self._on_event(event)
            await asyncio.sleep(STEP_SECONDS)

    async def _update_members(self) -> None:
        thread_counts = await self._client.nthreads()
        for address in self._members.keys() - thread_counts.keys():
            self._withdraw_worker(self._members.pop(address), "left the cluster", is_lost=True)
        if new_addresses := thread_counts.keys() - self._members.keys():
            workers = (await self._client.scheduler.identity(n_workers=-1))["workers"]
            for address in new_addresses & workers.keys():
                self._members[address] = Member(address, str(workers[address]["name"]), thread_counts[address])
                self._spawn(self._admit_worker(self._members[address]))
        for member in self._list_active():
            member.silent_tick_count += 1
            if member.silent_tick_count > self._timeout_ticks:
                self._withdraw_worker(member, "stopped responding", is_lost=True)
        self._update_dispatcher()
        # Dask does not know that these are unusable, and may move a task to one that was ready at its submission.
        if addresses := [address for address, member in self._members.items() if member.state != "ready"]:
            keys_by_address = await self._client.processing()
            self._dispatcher.resubmit_keys({key for address in addresses for key in keys_by_address.get(address, ())})

    def _check_availability(self) -> None:
        members = self._members.values()
        self._idle_tick_count = 0 if self._list_active() else self._idle_tick_count + 1
        are_all_refused = bool(members) and all(member.state == "refused" for member in members)
        if are_all_refused or self._idle_tick_count > self._timeout_ticks:
            reasons = "".join(f" Worker {member.name} {member.reason}." for member in members)
            raise CannotStart(f"The cluster at {self._address} has no usable worker.{reasons}")
        if self._idle_tick_count == 1:
            self._on_event(Progress(f"Waiting for a worker to join {self._address}"))

    def _update_dispatcher(self) -> None:
        members = self._list_ready()
        self.capacity = sum(member.capacity for member in members)
        self._dispatcher.update_workers([member.address for member in members], self.capacity)

    async def _call_worker(self, member: Member, function: Callable[..., Any], *arguments: object) -> Any:
        return (await self._client.run(function, *arguments, workers=[member.address]))[member.address]

    async def _admit_worker(self, member: Member) -> None:
        member.is_join_pending = True
        try:
            actual_installation = await self._call_worker(member, describe_installation)
            await asyncio.to_thread(check_installation, actual_installation)
            probe = await asyncio.to_thread(create_storage_probe, self._job)
            payload = encode_message((replace(self._job, resources=self._divide_pace(1)), probe))
            request = host.SessionRequest(self._job_id, payload, self._path_map, self._timeout_seconds)
            member.state, member.silent_tick_count = "joining", 0
            await self._call_worker(member, host.start_session, request)
        except CannotStart as error:
            self._refuse_worker(member, str(error))
        except OSError as error:
            self._withdraw_worker(member, f"could not be started ({error})")
        except Exception as error:
            self._refuse_worker(member, f"it does not have this version of Albumen ({error!r})")
        finally:
            member.is_join_pending = False

    def _refuse_worker(self, member: Member, reason: str) -> None:
        self._withdraw_worker(member, f"was refused: {reason.removesuffix('.')}")
        member.state = "refused"

    def _withdraw_worker(self, member: Member, reason: str, *, is_lost: bool = False) -> None:
        if member.state == "refused":
            return
        if reason != member.reason:
            self._on_event(Notice(f"Worker {member.name} {reason}."))
        member.state, member.reason, member.activity = "unavailable", reason, None
        started_ids, member.started_ids = member.started_ids, set()
        self._update_dispatcher()
        if is_lost:
            self._dispatcher.record_worker_loss(started_ids, member.name)
        if self._job.resources.pace:
            self._renew_sessions()

    def _divide_pace(self, extra_worker_count: int = 0) -> Resources:
        resources, worker_count = self._job.resources, max(1, len(self._list_ready()) + extra_worker_count)
        return resources.model_copy(update={"pace": resources.pace and resources.pace / worker_count})

    def _renew_sessions(self) -> None:
        for member in self._list_active():
            self._spawn(self._renew_session(member))

    async def _renew_session(self, member: Member) -> None:
        # The lock keeps a pause and the following resume in order. The heartbeat detects a worker that is unreachable.
        async with member.call_lock:
            with contextlib.suppress(Exception):
                payload = encode_message(UpdateLimits(self._divide_pace(), self._job.paused))
                await self._call_worker(member, host.renew_session, self._job_id, payload)

    def _handle_event(self, event: tuple[float, dict[str, Any]]) -> None:
        envelope = event[1]
        member = self._members.get(envelope["address"])
        if envelope["job_id"] != self._job_id or not member or self._has_ended:
            return
        member.silent_tick_count = 0
        match message := pickle.loads(envelope["message"]):
            case host.Heartbeat(activity):
                member.activity = activity
            case TaskStarted(task_id):
                member.started_ids.add(task_id)
            case TaskResult(task_id):
                member.started_ids.discard(task_id)
                if pending := self._dispatcher.claim_task(task_id):
                    member.completed_count += 1
                    message.admission_time += time.time() - envelope["time"] if message.admission_time else 0
                    self._spawn(self._deliver_result(pending, message, member))
            case PageCompleted(task_id):
                if pending := self._dispatcher.pending.get(task_id):
                    pending.deliver_page(message, self._on_event)
            case Started(device) if member.state == "joining":
                member.state, member.device, member.reason = "ready", device, ""
                if not self._has_started:
                    self._has_started = True
                    self._on_event(Started("the cluster"))
                # The limits may have changed while it joined, and its joining changes every worker's share of the pace.
                self._renew_sessions() if self._job.resources.pace else self._spawn(self._renew_session(member))
                self._update_dispatcher()
            case ExecutorFailed(reason):
                self._refuse_worker(member, reason)
            case host.WorkerBusy():
                self._withdraw_worker(member, "is busy with another job")
            case host.SessionEnded() if member.state == "ready":
                self._withdraw_worker(member, "lost the job and will rejoin it")
            case Progress():
                self._on_event(replace(message, message=f"{member.name}: {message.message}"))

    async def _deliver_result(self, pending: PendingTask, result: TaskResult, member: Member) -> None:
        try:
            if result.storage_lost:
                result = replace(result, failure=f"On worker {member.name}: {result.failure}")
            elif not result.failure and not await asyncio.to_thread(has_read_same_source, pending.task, result):
                failure = f"It changed while it was read, or worker {member.name} has a different file at its path."
                result = TaskResult(result.task_id, failure=failure)
            pending.deliver_result(result)
        finally:
            pending.future.cancel()
