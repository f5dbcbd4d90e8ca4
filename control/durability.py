"""File operations that survive a power failure, and a virus scanner or indexer that briefly holds a file open."""

import contextlib
import errno
import os
import secrets
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

RETRY_DELAYS = (0.01, 0.03, 0.1, 0.2, 0.4, 0.8, 1.5)
_UNSUPPORTED_ERRNOS = (errno.EINVAL, errno.ENOTSUP, errno.ENOTTY)


def sync_file(descriptor: int) -> None:
    """Flush to the storage medium. On macOS `fsync` reaches only the drive's cache."""
    if sys.platform == "darwin":
        import fcntl

        with _suppress_unsupported():  # Network file systems implement only `fsync`.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_directory(directory: Path) -> None:
    """Make renames in `directory` durable. Windows has no such call, and some network file systems reject it."""
    if sys.platform != "win32":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            with _suppress_unsupported():
                sync_file(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def _suppress_unsupported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED_ERRNOS:
            raise


def retry_refused_operation[T](operation: Callable[[], T]) -> T:
    """Retry after each of `RETRY_DELAYS` while `operation` fails with an access or sharing violation."""
    for delay in RETRY_DELAYS:
        try:
            return operation()
        except OSError as error:
            if not (isinstance(error, PermissionError) or error.errno == errno.EBUSY):
                raise
        time.sleep(delay)
    return operation()


def replace_file(source: Path | str, destination: Path | str) -> None:
    """Rename a file or directory atomically, with retries. On failure both paths are unchanged."""
    retry_refused_operation(lambda: os.replace(source, destination))  # noqa: PTH105 (the paths may be strings)


@contextlib.contextmanager
def open_atomically(path: Path, *, mode: int | None = None) -> Iterator[BinaryIO]:
    """Yield a temporary file that durably replaces `path` on success. `mode` sets its permissions, less the umask."""
    temporary_path = path.with_name(f".albumen-{secrets.token_hex(8)}.tmp")
    permissions = 0o666 if mode is None else mode
    try:
        with open(temporary_path, "x+b", opener=lambda name, flags: os.open(name, flags, permissions)) as file:
            yield file
            file.flush()
            sync_file(file.fileno())
        replace_file(temporary_path, path)
    except BaseException:
        with contextlib.suppress(OSError):
            temporary_path.unlink()
        raise
    sync_directory(path.parent)


def write_file_atomically(path: Path, content: bytes | str | Iterable[bytes], *, mode: int | None = None) -> None:
    data = content.encode() if isinstance(content, str) else content
    with open_atomically(path, mode=mode) as file:
        file.writelines([data] if isinstance(data, bytes) else data)
