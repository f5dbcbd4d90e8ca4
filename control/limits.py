"""The cores and memory available to this process, including cgroup limits and `ulimit -d`."""

import functools
import math
import os
import sys
from pathlib import Path

import psutil

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_MEMORY_FILES = (
    ("", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def _read_tokens(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _list_cgroups(controller: str) -> list[Path]:
    """This process's cgroup and its ancestors. `controller` is empty for cgroup v2."""
    rows = (line.split(":", 2) for line in _read_tokens(Path("/proc/self/cgroup")))
    paths = [Path(row[2].lstrip("/")) for row in rows if len(row) == 3 and controller in row[1].split(",")]
    return [_CGROUP_ROOT / controller / ancestor for path in paths for ancestor in (path, *path.parents)]


@functools.cache
def get_core_count() -> int:
    quotas = [_read_tokens(cgroup / "cpu.max") for cgroup in _list_cgroups("")] + [
        _read_tokens(cgroup / "cpu.cfs_quota_us") + _read_tokens(cgroup / "cpu.cfs_period_us")
        for cgroup in _list_cgroups("cpu")
    ]
    counts = [math.ceil(int(quota[0]) / int(quota[1])) for quota in quotas if len(quota) == 2 and quota[0].isdigit()]
    return min([os.process_cpu_count() or 1, *counts])


@functools.cache
def _list_memory_limits() -> list[tuple[int, Path, str]]:
    total_bytes = psutil.virtual_memory().total
    return [
        (int(limit), cgroup / usage_name, cache_key)
        for controller, limit_name, usage_name, cache_key in _MEMORY_FILES
        for cgroup in _list_cgroups(controller)
        for limit in _read_tokens(cgroup / limit_name)
        if limit.isdigit() and int(limit) < total_bytes
    ]


def get_free_memory() -> int:
    """Bytes that can be allocated without swapping or an out-of-memory kill. Inactive page cache counts as free."""
    free_bytes = psutil.virtual_memory().available
    for limit, usage_path, cache_key in _list_memory_limits():
        tokens = _read_tokens(usage_path.with_name("memory.stat"))
        cached_bytes = int(dict(zip(tokens[::2], tokens[1::2], strict=False)).get(cache_key, 0))
        free_bytes = min(free_bytes, limit - sum(map(int, _read_tokens(usage_path))) + cached_bytes)
    if sys.platform == "linux":
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_DATA)[0]) != psutil.RLIM_INFINITY:
            free_bytes = min(free_bytes, limit - process.memory_info().data)
    return max(free_bytes, 0)
