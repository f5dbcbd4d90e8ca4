"""Supervise one worker process."""

import contextlib
import os
import queue
import subprocess
import threading
from collections.abc import Callable

import psutil

from .channel import Channel
from .launcher import launch_process

BUSY_TIMEOUT_FACTOR = 20


class WorkerProcess:
    """`on_message` and `on_exit` are called on the reader thread, with this object as their first argument."""

    def __init__(
        self,
        on_message: Callable[[WorkerProcess, object], None],
        on_exit: Callable[[WorkerProcess, str], None],
        timeout_seconds: float,
    ) -> None:
        self._popen, self._stderr = launch_process()
        assert self._popen.stdin and self._popen.stdout
        self.pid, self._channel = self._popen.pid, Channel(self._popen.stdout, self._popen.stdin)
        self._on_message, self._on_exit, self._timeout_seconds = on_message, on_exit, timeout_seconds
        self._send_queue: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._kill_reason, self._silent_seconds, self._exited = "", 0, threading.Event()
        self._reader = threading.Thread(target=self._read_messages, daemon=True)
        self._reader.start()
        # A hung process stops reading its pipe, which must not block the sender.
        threading.Thread(target=self._write_messages, daemon=True).start()
        threading.Thread(target=self._run_watchdog, daemon=True).start()

    def send_message(self, message: object) -> None:
        self._send_queue.put(message)

    def kill(self, reason: str = "") -> None:
        self._kill_reason = self._kill_reason or reason
        for process in self._list_process_tree():
            with contextlib.suppress(psutil.Error):
                process.kill()

    def wait(self, timeout_seconds: float) -> None:
        self._reader.join(timeout_seconds)

    def _list_process_tree(self) -> list[psutil.Process]:
        """In a Windows virtual environment the child is only a launcher, and the worker is its child."""
        if self._popen.poll() is None:
            with contextlib.suppress(psutil.Error):
                return [root := psutil.Process(self.pid), *root.children(recursive=True)]
        return []

    def _write_messages(self) -> None:
        while (message := self._send_queue.get()) is not None:
            self._channel.send_message(message)

    def _read_messages(self) -> None:
        for message in self._channel:
            self._silent_seconds = 0
            self._on_message(self, message)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._popen.wait(1)
        self.kill()
        status = self._popen.wait()
        self._exited.set()
        self._send_queue.put(None)
        self._channel.close()
        with self._stderr:
            self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - 300))
            stderr_tail = self._stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
        detail = (
            f"signal {-status}" if status < 0 else stderr_tail if status == 1 and stderr_tail else f"status {status}"
        )
        self._on_exit(self, self._kill_reason or f"crashed ({detail})")

    def _run_watchdog(self) -> None:
        """Loading a large model suspends the heartbeat, so a process that is using the CPU has a longer timeout."""
        cpu_seconds, idle_seconds = None, 0
        while not self._exited.wait(1):
            self._silent_seconds += 1
            previous_seconds, cpu_seconds = cpu_seconds, None
            if self._silent_seconds > 1:
                with contextlib.suppress(psutil.Error):
                    cpu_seconds = sum(sum(process.cpu_times()[:2]) for process in self._list_process_tree())
            idle_seconds = idle_seconds + 1 if cpu_seconds is not None and cpu_seconds == previous_seconds else 0
            if max(idle_seconds, self._silent_seconds / BUSY_TIMEOUT_FACTOR) >= self._timeout_seconds:
                self.kill("stopped responding")
