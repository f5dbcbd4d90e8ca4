"""An executor with the pixel work left out, for testing and measuring the coordinator alone."""

import hashlib
import secrets
from concurrent.futures import Future

from albumen.pipeline.events import Started
from albumen.pipeline.executors.protocol import Executor
from albumen.pipeline.processing.cache_key import compute_cache_keys
from albumen.pipeline.processing.task import TaskResult
from albumen.pipeline.records import OutputFile, ResultRecord


class CopyingExecutor(Executor):
    """Completes each task inside `submit_task`, with a copy of the source as its result."""

    window_size = 256

    def start_job(self, job, on_event):
        self.job, self.on_event = job, on_event
        on_event(Started("none"))

    def create_result(self, task, part=""):
        data, name = task.source_path.read_bytes(), secrets.token_hex(8) + task.source_path.suffix
        (self.job.temporary_directory / name).write_bytes(data)
        key = compute_cache_keys(task.settings, part, task.corrections, None)["restored"]
        sha256 = hashlib.sha256(data).hexdigest()
        file = OutputFile(path=name, cache_key=key, sha256=sha256, size=len(data), written="2027-01-01T00:00:00+00:00")
        return TaskResult(task.task_id, sha256, [ResultRecord(part=part, width=8, height=8, files={"restored": file})])

    def submit_task(self, task):
        future = Future()
        future.set_result(self.create_result(task))
        return future

    def update_limits(self, resources, paused):
        pass

    def stop_job(self, timeout_seconds=0):
        pass

    def close(self):
        pass
