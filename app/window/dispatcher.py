"""Run tasks on thread pools and deliver their results to the main thread."""

import functools
import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Literal

from PySide6.QtCore import QObject, Qt, Signal

from ...models.errors import ModelError
from ...pipeline.errors import CannotStart, PhotoError, StorageLost
from .text import tr

type PoolName = Literal["jobs", "storage", "listing", "thumbnails", "images", "previews", "general"]
type ErrorHandler = Callable[[BaseException], object]

THREAD_COUNTS: dict[PoolName, int] = {
    # An executor runs one job at a time.
    "jobs": 1,
    # Writes must reach the disk in submission order.
    "storage": 1,
    "listing": 1,
    # One thread decodes while the other waits for I/O. More would compete with the job for cores.
    "thumbnails": 2,
    "images": 1,
    # A preview request must not be queued behind the decoding of a large file.
    "previews": 1,
    # A download, an export and a file count can run concurrently.
    "general": 3,
}


def format_error(error: BaseException) -> str:
    """Return the message for the user. An unexpected `error` is also logged with its traceback."""
    if isinstance(error, CannotStart | ModelError | PhotoError | StorageLost):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        message = tr("{file} cannot be used: {cause}. Check that its disk is connected and has room, then try again.")
        return message.format(file=error.filename or tr("A file"), cause=error.strerror)
    logging.getLogger(__name__).error("Unexpected error", exc_info=error)
    return tr("Albumen met an error of its own ({!r}). Your photos are safe. Please try again.").format(error)


class Dispatcher(QObject):
    error_reported = Signal(str)
    """The message of an error that had no `on_error` handler."""
    _call_posted = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.is_closed = False
        self._pools = {name: ThreadPoolExecutor(count, f"albumen-{name}") for name, count in THREAD_COUNTS.items()}
        self._call_posted.connect(self._run_posted_call, Qt.ConnectionType.QueuedConnection)

    def post_call(self, callback: Callable[..., object], *arguments: object) -> None:
        """Queue `callback(*arguments)` on the main thread. Thread-safe."""
        if not self.is_closed:
            self._call_posted.emit(functools.partial(callback, *arguments))

    def submit_task[T](
        self,
        pool: PoolName,
        task: Callable[[], T],
        on_result: Callable[[T], object] | None = None,
        on_error: ErrorHandler | None = None,
    ) -> None:
        """Run `task` on `pool`, then `on_result` or `on_error` on the main thread."""
        if not self.is_closed:
            self.watch_future(self._pools[pool].submit(task), on_result, on_error)

    def watch_future[T](
        self, future: Future[T], on_result: Callable[[T], object] | None = None, on_error: ErrorHandler | None = None
    ) -> None:
        def deliver_result(future: Future[T]) -> None:
            if future.cancelled():
                return
            if error := future.exception():
                self.post_call(on_error or self.report_error, error)
            elif on_result:
                self.post_call(on_result, future.result())

        future.add_done_callback(deliver_result)

    def report_error(self, error: BaseException) -> None:
        self.error_reported.emit(format_error(error))

    def close(self) -> None:
        """Wait for running tasks, and cancel the queued ones of every pool except `storage`."""
        self.is_closed = True
        for name, pool in self._pools.items():
            pool.shutdown(cancel_futures=name != "storage")

    def _run_posted_call(self, callback: Callable[[], object]) -> None:
        if not self.is_closed:
            callback()
