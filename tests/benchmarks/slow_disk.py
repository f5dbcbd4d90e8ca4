"""A directory seen through FUSE as a slow disk. It needs Linux, libfuse 3 and `pip install mfusepy`."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from pathlib import Path


@contextlib.contextmanager
def mount_slow_disk(directory, mount_point, delay=0.0, bytes_per_second=0):
    """Every operation that reaches the file system, lookups included, first waits `delay` seconds."""
    mount_point.mkdir(exist_ok=True)
    with subprocess.Popen(
        [sys.executable, __file__, directory, mount_point, str(delay), str(bytes_per_second)]
    ) as server:
        while not os.path.ismount(mount_point):
            assert server.poll() is None
            time.sleep(0.05)
        try:
            yield mount_point
        finally:
            subprocess.run(["fusermount3", "-uz", mount_point], check=True)
            server.terminate()


def serve_file_system(directory, mount_point, delay, bytes_per_second):
    os.environ["FUSE_LIBRARY_NAME"] = "fuse3"
    import mfusepy

    read_lock, busy_until = threading.Lock(), [0.0]

    def read_range(path, size, offset, handle):
        data = os.pread(handle, size, offset)
        if bytes_per_second:
            with read_lock:
                busy_until[0] = until = max(busy_until[0], time.monotonic()) + len(data) / bytes_per_second
            time.sleep(max(0, until - time.monotonic()))
        return data

    def get_fields(record, prefix):
        return {name: getattr(record, name) for name in dir(record) if name.startswith(prefix)}

    def get_attributes(path, handle=None):
        status = os.lstat(path)
        return get_fields(status, "st_") | {f"st_{x}time": getattr(status, f"st_{x}time_ns") for x in "amc"}

    operations = {
        "getattr": get_attributes,
        "readdir": lambda path, handle: [(name, get_attributes(f"{path}/{name}"), 0) for name in os.listdir(path)],  # noqa: PTH208
        "statfs": lambda path: get_fields(os.statvfs(path), "f_"),
        "open": os.open,
        "create": lambda path, mode, flags=None: os.open(path, os.O_RDWR | os.O_CREAT, mode),
        "read": read_range,
        "write": lambda path, data, offset, handle: os.pwrite(handle, data, offset),
        "truncate": lambda path, length, handle=None: os.truncate(path, length),
        "fsync": lambda path, datasync, handle: os.fsync(handle),
        "release": lambda path, handle: os.close(handle),
        "rename": lambda old, new: os.rename(old, directory + new),  # noqa: PTH104
        "mkdir": os.mkdir,
        "unlink": os.unlink,
        "chmod": os.chmod,
        "rmdir": os.rmdir,
        "utimens": lambda path, times=None: os.utime(path, ns=times) if times else os.utime(path),
    }

    def add_delay(operation):
        return lambda self, path, *rest: time.sleep(delay) or operation(directory + path, *rest)

    disk = type("Disk", (mfusepy.Operations,), {"use_ns": True, **{k: add_delay(v) for k, v in operations.items()}})
    mfusepy.FUSE(disk(), mount_point, foreground=True)


if __name__ == "__main__":
    serve_file_system(str(Path(sys.argv[1])), sys.argv[2], float(sys.argv[3]), float(sys.argv[4]))
