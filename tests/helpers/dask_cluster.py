"""Real `dask scheduler` and `dask worker` processes, bound to loopback, with no dashboards."""

import contextlib
import json
import os
import sys

import psutil
from polling import wait_until

LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def list_process_tree(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def signal_process_tree(process, method_name):
    """`method_name` is `kill`, `suspend` or `resume`."""
    for member in list_process_tree(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            getattr(member, method_name)()


class LoopbackCluster:
    def __init__(self, directory, tls_options=()):
        directory.mkdir(exist_ok=True)
        self._directory, self._tls_options, self._processes = directory, tls_options, []
        self.workers, self.address = {}, ""

    def __enter__(self):
        self.start_scheduler()
        return self

    def __exit__(self, *_):
        for process in self._processes:
            signal_process_tree(process, "kill")
            process.wait()

    def _start_process(self, name, *arguments, environment=None):
        command = [sys.executable, "-P", "-m", "dask", *arguments, *LOOPBACK_OPTIONS, *self._tls_options]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self._directory)} | (environment or {})
        with (self._directory / f"{name}.log").open("w") as log:
            self._processes.append(psutil.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment))
        return self._processes[-1]

    def read_log(self, name):
        return (self._directory / f"{name}.log").read_text()

    def start_scheduler(self):
        """A restarted scheduler has the same address."""
        (path := self._directory / "scheduler.json").unlink(missing_ok=True)
        port = self.address.rpartition(":")[2] or 0
        self.scheduler = self._start_process("scheduler", "scheduler", "--port", port, "--scheduler-file", path)
        wait_until(lambda: path.exists() and path.read_text().endswith("}"))
        self.address = json.loads(path.read_text())["address"]

    def start_worker(self, name, *, nanny=False, thread_count=1, environment=None):
        options = "--name", name, "--nthreads", thread_count, "--nanny" if nanny else "--no-nanny"
        self.workers[name] = self._start_process(name, "worker", self.address, *options, environment=environment)
        wait_until(lambda: "Registered to" in self.read_log(name))

    def kill_worker(self, name):
        signal_process_tree(self.workers.pop(name), "kill")
