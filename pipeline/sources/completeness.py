"""Decide whether a scanner has finished writing a file."""

import contextlib
import signal
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..errors import PhotoError
from ..readers.source_file import SourceFile
from ..records import FileSignature

QUIET_SECONDS = 2.0
"""How long the signature of a file must stay the same."""
SUSPECT_QUIET_SECONDS = 30.0
"""The same for a file that looks truncated or preallocated. It may really be damaged, or have a pure black area."""
BACKLOG_AGE_SECONDS = 24 * 3600
"""A file unchanged for this long is complete, whatever the clock skew of a share."""
_ZERO_RUN, _ZERO_TAIL = bytes(4096), bytes(32)
_TRAILERS = {"jpeg": b"\xff\xd9", "png": b"IEND\xaeB`\x82"}


class _Observation(NamedTuple):
    signature: FileSignature
    first_time: float
    due_time: float


class CompletenessTracker:
    """Holds only the files that are still being written."""

    def __init__(self) -> None:
        self._pending: dict[Path, _Observation] = {}

    def check_file(self, path: Path, signature: FileSignature) -> bool:
        """Return whether `path` is complete. If not, `pop_due_paths` returns it when it is worth another check."""
        now, observation = time.monotonic(), self._pending.pop(path, None)
        if time.time() - max(signature.changed_ns, signature.modified_ns) / 1e9 > BACKLOG_AGE_SECONDS:
            return True
        first_time = observation.first_time if observation and observation.signature == signature else now
        if now - first_time < QUIET_SECONDS or _is_open_for_writing(path):
            due_time = max(first_time + QUIET_SECONDS, now + QUIET_SECONDS / 4)
        elif now - first_time < SUSPECT_QUIET_SECONDS and not _looks_complete(path):
            due_time = first_time + SUSPECT_QUIET_SECONDS
        else:
            return True
        self._pending[path] = _Observation(signature, first_time, due_time)
        return False

    def pop_due_paths(self) -> Iterable[Path]:
        now = time.monotonic()
        paths = [path for path, observation in self._pending.items() if observation.due_time <= now]
        for path in paths:
            if path.exists():
                self._pending[path] = self._pending[path]._replace(due_time=now + SUSPECT_QUIET_SECONDS)
            else:
                del self._pending[path]
        return paths


def _is_open_for_writing(path: Path) -> bool:
    """Linux reports a writer by refusing a read lease, and Windows by a sharing violation."""
    try:
        with path.open("rb") as file:
            if sys.platform == "linux":
                import fcntl

                # A writer that opens the file during the lease raises a signal, and the default one is fatal.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        # Some network file systems refuse every lease with the same error as a writer causes.
        is_leased = isinstance(error, BlockingIOError) and not is_network_path(path)
        return is_leased or (sys.platform == "win32" and isinstance(error, PermissionError))
    return False


def is_network_path(path: Path) -> bool:
    import psutil

    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    if not (mount := max(mounts, key=lambda mount: len(mount.mountpoint), default=None)):
        return True  # A UNC path.
    network_types = ("nfs", "cifs", "smb", "afp", "fuse", "9p", "webdav", "ceph", "lustre", "virtiofs", "drvfs")
    return mount.fstype.startswith(network_types) or "remote" in mount.opts.split(",")


def _looks_complete(path: Path) -> bool:
    from ..readers.reading import read_header
    from ..readers.thumbnails import read_thumbnail

    with contextlib.suppress(OSError, PhotoError), SourceFile(path, sidecar_names=()) as source:
        header, stream, tail = read_header(source), source.stream, b""
        while chunk := stream.read(1 << 20):
            if _ZERO_RUN in (tail := tail[-len(_ZERO_RUN) :] + chunk):
                return False
        if trailer := _TRAILERS.get(header.format):
            return tail.endswith(trailer)
        read_thumbnail(path, 64, len(header.pages) - 1, sidecar_names=())
        return not tail.endswith(_ZERO_TAIL)
    return False
