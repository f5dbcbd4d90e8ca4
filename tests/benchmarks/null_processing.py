"""A replacement for `process_source` that leaves out the pixel work: it copies the source to a temporary file."""

import hashlib
import secrets

from albumen.pipeline.processing import source
from albumen.pipeline.processing.cache_key import compute_cache_keys
from albumen.pipeline.processing.task import TaskResult
from albumen.pipeline.records import OutputFile, ResultRecord


def copy_source(task, context):
    data, status, name = task.source_path.read_bytes(), task.source_path.stat(), f"{secrets.token_hex(8)}.jpg"
    (context.temporary_directory / name).write_bytes(data)
    digest, cache_key = hashlib.sha256(data).hexdigest(), compute_cache_keys(task.settings, "", {}, None)["restored"]
    file = OutputFile(path=name, cache_key=cache_key, sha256=digest, size=len(data))
    results = [ResultRecord(width=16, height=16, files={"restored": file})]
    return TaskResult(task.task_id, digest, results, size=status.st_size, modified_ns=status.st_mtime_ns)


source.process_source = copy_source
