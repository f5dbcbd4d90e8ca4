"""Launch the worker's interpreter. This module imports only the standard library, so it can run first."""

import atexit
import os
import subprocess
import sys
import tempfile
from typing import IO

FROZEN_FLAG = "--as-worker"
_ENVIRONMENT = {
    # Each photo has one core. OpenBLAS would start a thread for every core.
    "OPENBLAS_NUM_THREADS": "1",
    # Keep working-size arrays on the heap, since page faults cost more than the arithmetic on them. Full-size
    # arrays are still mapped, and so return to the system when they are freed.
    "MALLOC_MMAP_THRESHOLD_": str(12 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
    "MALLOC_ARENA_MAX": "1",
}
_prelaunched: list[tuple[subprocess.Popen[bytes], IO[bytes]]] = []


def launch_process() -> tuple[subprocess.Popen[bytes], IO[bytes]]:
    """Returns the process and the temporary file that receives its standard error, which the caller closes."""
    if _prelaunched:
        return _prelaunched.pop()
    arguments = [FROZEN_FLAG] if getattr(sys, "frozen", False) else ["-P", "-m", f"{__package__}"]
    stderr = tempfile.TemporaryFile()  # noqa: SIM115
    process = subprocess.Popen(
        [sys.executable, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        env=os.environ | _ENVIRONMENT,
        # Only the parent handles Ctrl+C.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    return process, stderr


def prelaunch_process() -> None:
    """Start the next worker now, so that its imports overlap the caller's. It is killed at exit if unused."""
    _prelaunched.append(launch_process())


@atexit.register
def _kill_unused_process() -> None:
    for process, stderr in _prelaunched:
        with process, stderr:
            process.kill()
