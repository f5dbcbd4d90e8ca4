"""The locked directory beside a destination in which an export is built."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import CannotStart

_NAME_FORMAT = ".albumen-export-{}.partial"


@contextlib.contextmanager
def create_staging_path(destination: Path) -> Iterator[Path]:
    """Yield an unused path on the file system of `destination`, and delete what killed exports left beside it."""
    for orphan in destination.parent.glob(_NAME_FORMAT.format("[0-9a-f]" * 16)):
        with contextlib.suppress(OSError), _lock_directory(orphan):
            pass
    name = _NAME_FORMAT.format(hashlib.sha256(os.fsencode(destination.name)).hexdigest()[:16])
    try:
        with _lock_directory(destination.with_name(name)) as directory:
            yield directory / "export"
    except Timeout:
        raise CannotStart(f"Another export is writing {destination}.") from None


@contextlib.contextmanager
def _lock_directory(directory: Path) -> Iterator[Path]:
    """The lock is released when its process dies, which distinguishes a killed export from a running one."""
    work_directory, lock = directory / "work", FileLock(directory / "lock", timeout=0)
    directory.mkdir(parents=True, exist_ok=True)
    lock.acquire()
    try:
        shutil.rmtree(work_directory, ignore_errors=True)
        work_directory.mkdir()
        yield work_directory
    finally:
        shutil.rmtree(work_directory, ignore_errors=True)
        lock.release()
        with contextlib.suppress(OSError):
            (directory / "lock").unlink(missing_ok=True)
            directory.rmdir()
