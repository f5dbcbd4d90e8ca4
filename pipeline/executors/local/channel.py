"""Pickled messages over a pair of pipes."""

import contextlib
import logging
import pickle
import threading
from collections.abc import Iterator
from types import SimpleNamespace
from typing import IO, Any


class Channel:
    """Both ends are Albumen's own processes, so no untrusted data is unpickled. Sending is thread-safe."""

    def __init__(self, input_pipe: IO[bytes], output_pipe: IO[bytes]) -> None:
        self._input_pipe, self._output_pipe, self._lock = input_pipe, output_pipe, threading.Lock()

    def send_message(self, message: object) -> None:
        """Ignores a broken pipe: the receiving thread detects that the peer has exited."""
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        with self._lock, contextlib.suppress(OSError, ValueError):
            self._output_pipe.write(data)
            self._output_pipe.flush()

    def create_log_handler(self) -> logging.Handler:
        """A handler that sends each `LogRecord` to the peer."""
        from logging.handlers import QueueHandler

        queue: Any = SimpleNamespace(put_nowait=self.send_message)
        return QueueHandler(queue)

    def __iter__(self) -> Iterator[Any]:
        with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                yield pickle.load(self._input_pipe)

    def close(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._output_pipe.close()
        self._input_pipe.close()
