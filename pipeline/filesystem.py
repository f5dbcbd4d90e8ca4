"""File operations that allow for slow, full and disconnected disks."""

import errno
import hashlib
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .errors import PhotoError, StorageLost
from .layout import escape_surrogates, get_state_directory

HIGH_LATENCY_SECONDS = 0.002
WINDOWS_MAX_PATH = 260
_DISCONNECTED = {errno.ESTALE, errno.ENOTCONN, errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ETIMEDOUT, errno.ENODEV}


def map_concurrently[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map serially until calls average `HIGH_LATENCY_SECONDS`, as on a network share, then on a thread pool."""
    results, start_time = [], time.perf_counter()
    for count, item in enumerate(items, 1):
        results.append(function(item))
        if count < len(items) - 1 and time.perf_counter() - start_time > HIGH_LATENCY_SECONDS * count:
            with ThreadPoolExecutor(32) as pool:
                return [*results, *pool.map(function, items[count:])]
    return results


def hash_file(path: Path | str, algorithm: str = "sha256") -> str:
    with open(path, "rb") as file:  # noqa: PTH123 (callers with many files keep their paths as strings)
        return hashlib.file_digest(file, algorithm).hexdigest()


def get_relative_path(path: Path, start: Path) -> str:
    """Return `path` relative to `start`, or absolute if it is on another drive."""
    return os.path.relpath(path, start) if path.anchor == start.anchor else str(path)


def is_reachable(directory: Path) -> bool:
    """Return whether `directory` can be listed and has entries. An unmounted share leaves an empty mount point."""
    try:
        with os.scandir(directory) as entries:
            return any(entries)
    except OSError:
        return False


def create_source_lost_error(error: OSError, directory: Path) -> StorageLost:
    name = escape_surrogates(str(directory))
    return StorageLost(f"The source folder {name} can no longer be read: {error.strerror}.")


def classify_read_error(error: OSError, source_path: Path) -> PhotoError | StorageLost:
    """Return `StorageLost` if the directory of `source_path` is at fault, and `PhotoError` if only the file is."""
    if error.errno in _DISCONNECTED or not is_reachable(source_path.parent):
        return create_source_lost_error(error, source_path.parent)
    return PhotoError(f"It cannot be read: {error.strerror}.")


def classify_write_error(error: OSError, output_directory: Path) -> PhotoError | StorageLost:
    name = escape_surrogates(str(output_directory))
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return StorageLost(f"The disk that holds {name} is full. Make room on it.")
    if not is_reachable(get_state_directory(output_directory)):
        return StorageLost(f"The output folder {name} has been moved, deleted or disconnected. Put it back.")
    if error.errno in {*_DISCONNECTED, errno.EIO, errno.EROFS}:
        return StorageLost(f"The output folder {name} can no longer be written to: {error.strerror}.")
    path_length = len(str(error.filename2 or error.filename))
    # Windows reports a path over its limit as not found.
    if error.errno == errno.ENAMETOOLONG or (error.errno == errno.ENOENT and path_length >= WINDOWS_MAX_PATH):
        return PhotoError(
            f"Its result cannot be written: a path of {path_length:,} characters is too long for this system. "
            "Choose an output folder with a shorter path."
        )
    return PhotoError(f"Its result cannot be written: {error.strerror}.")
