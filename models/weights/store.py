"""The directory of model weights. A file gets its final name there only after its digest has been verified."""

import contextlib
import hashlib
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from threading import Event
from typing import IO

from filelock import FileLock, Timeout

from ...control.durability import open_atomically, replace_file
from ..catalog.descriptors import HubFile, ModelDescriptor
from ..errors import DownloadCancelled, ModelError
from ..home import get_home_directory
from ..network import Progress, ProgressCallback

CUSTOM_FILES = "own-files"
"""The subdirectory for conversions of files that the user selects by path."""
_CUSTOM_WEIGHTS_PATTERN = "own.*.*"
"""A file that the user accepted in place of the published one is named `own.SHA256.SUFFIX`."""


def get_store_directory() -> Path:
    return get_home_directory() / "models"


def get_model_directory(descriptor: ModelDescriptor) -> Path:
    return get_store_directory() / descriptor.name


def get_hub_file(descriptor: ModelDescriptor) -> HubFile:
    if not descriptor.weights:
        raise ModelError(f"{descriptor.title} ships with Albumen, and its weights cannot be replaced.")
    return descriptor.weights


def get_published_path(descriptor: ModelDescriptor) -> Path:
    return get_model_directory(descriptor) / PurePosixPath(get_hub_file(descriptor).file).name


def get_partial_path(descriptor: ModelDescriptor) -> Path:
    return Path(f"{get_published_path(descriptor)}.partial")


def find_custom_weights(descriptor: ModelDescriptor) -> Path | None:
    return next(get_model_directory(descriptor).glob(_CUSTOM_WEIGHTS_PATTERN), None)


def get_weights_path(descriptor: ModelDescriptor) -> Path:
    return find_custom_weights(descriptor) or get_published_path(descriptor)


def get_digest(descriptor: ModelDescriptor) -> str:
    custom_path = find_custom_weights(descriptor)
    return custom_path.name.split(".")[1] if custom_path else get_hub_file(descriptor).sha256


def is_installed(descriptor: ModelDescriptor, digest: str | None = None) -> bool:
    """A bundled model is always installed. If `digest` is given, the weights must also have it."""
    if not descriptor.weights:
        return True
    is_complete = get_file_size(get_published_path(descriptor)) == descriptor.weights.size
    return bool(is_complete or find_custom_weights(descriptor)) and digest in (None, get_digest(descriptor))


def get_file_size(path: Path) -> int:
    """Return 0 for a directory, or for a file that a concurrent download or conversion has renamed."""
    try:
        return path.stat().st_size if path.is_file() else 0
    except FileNotFoundError:
        return 0


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_free_space(directory: Path, size: int, purpose: str) -> None:
    if (free := shutil.disk_usage(directory).free) < size:
        raise ModelError(f"{purpose} needs {size / 1e6:.0f} MB in {directory}, and only {free / 1e6:.0f} MB is free.")


def raise_if_cancelled(cancel: Event) -> None:
    if cancel.is_set():
        raise DownloadCancelled("Cancelled.")


@contextlib.contextmanager
def lock_directory(directory: Path, cancel: Event) -> Iterator[None]:
    """Create and lock a model's directory, and convert `OSError` to `ModelError`."""
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        # The lock file is a sibling, so that the directory can be removed while it is locked.
        lock = FileLock(f"{directory}.lock", timeout=0.2)
        while not lock.is_locked:
            raise_if_cancelled(cancel)
            with contextlib.suppress(Timeout):
                lock.acquire()
        try:
            directory.mkdir(exist_ok=True)
            yield
        finally:
            lock.release()
    except OSError as error:
        raise ModelError(f"The model store in {directory} could not be changed: {error}.") from error


@contextlib.contextmanager
def replace_directory(directory: Path) -> Iterator[Path]:
    """Yield an empty directory that replaces `directory` on success. The caller locks their parent."""
    temporary_directory = directory.with_name("folder.partial")
    shutil.rmtree(temporary_directory, ignore_errors=True)
    temporary_directory.mkdir()
    try:
        yield temporary_directory
        shutil.rmtree(directory, ignore_errors=True)
        replace_file(temporary_directory, directory)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


def copy_stream(
    source: IO[bytes], destination: IO[bytes] | None, progress: Progress, report: ProgressCallback, cancel: Event
) -> str:
    """Read `source` to its end and return its SHA-256."""
    digest = hashlib.sha256()
    while chunk := source.read(1 << 23):
        raise_if_cancelled(cancel)
        digest.update(chunk)
        if destination:
            destination.write(chunk)
        report(progress := replace(progress, done=progress.done + len(chunk)))
    return digest.hexdigest()


def write_verified_file(
    source: IO[bytes], path: Path, expected: str, progress: Progress, report: ProgressCallback, cancel: Event
) -> None:
    """Create `path` atomically, and only if the SHA-256 of `source` is `expected`."""
    check_free_space(path.parent, progress.total, progress.message)
    with open_atomically(path) as file:
        if (actual := copy_stream(source, file, progress, report, cancel)) != expected:
            raise ModelError(f"{progress.message} failed: expected SHA-256 {expected}, got {actual}.")


def install_weights(
    descriptor: ModelDescriptor, source: IO[bytes], size: int, digest: str, report: ProgressCallback, cancel: Event
) -> None:
    """Replace the model's weights, and delete its other files and the conversions of other weights."""
    directory, path = get_model_directory(descriptor), get_published_path(descriptor)
    if digest != get_hub_file(descriptor).sha256:
        path = path.with_name(f"own.{digest}{path.suffix}")
    with lock_directory(directory, cancel):
        write_verified_file(source, path, digest, Progress(f"Installing {descriptor.title}", 0, size), report, cancel)
        for entry in set(directory.iterdir()) - {path}:
            if not entry.is_dir():
                entry.unlink()
            elif not entry.name.endswith(digest[:16]):
                shutil.rmtree(entry)
