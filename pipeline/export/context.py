"""The state of one export in progress, which every kind of export works through."""

import contextlib
import functools
import hashlib
import os
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from ...control import limits
from ..errors import PhotoError
from ..filesystem import hash_file
from ..jobs.collection import Collection
from ..photo import Photo
from ..records import FileSignature, OutputFile
from .destination import DirectoryDestination, Entry, WriteFile
from .selection import Selection

MAX_THREAD_COUNT = 8
CHANGED_MESSAGE = (
    "It has changed since Albumen wrote it. If the edit is yours, export with --accept-edits. "
    "Otherwise move the file away and restore again."
)
EDITED_NOTE = "It was edited after Albumen wrote it, and is exported as it is now."


class ExportCancelled(Exception):
    pass


@dataclass
class ExportResult:
    destination: Path
    exported: int = 0
    """The number of photos in the export. One with a cut-out counts once."""
    rejected: int = 0
    problems: dict[str, str] = field(default_factory=dict)
    """Why a file was not exported, by its path in the output directory."""
    notes: dict[str, str] = field(default_factory=dict)
    cancelled: bool = False
    unchanged: int = 0
    """The number of results that an earlier export to this destination had already written."""
    withdrawn: list[str] = field(default_factory=list)
    """The files that were removed from the earlier export, relative to the destination."""


@functools.cache
def get_version() -> str:
    return metadata.version("albumen")


def get_export_time() -> datetime:
    """Return the time to write into an export, which `SOURCE_DATE_EPOCH` fixes."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH", "")
    return datetime.fromtimestamp(int(epoch), UTC) if epoch.isdecimal() else datetime.now(UTC).astimezone()


@contextlib.contextmanager
def translate_read_errors() -> Iterator[None]:
    """A read error fails one photo, whereas a write error ends the export."""
    try:
        yield
    except FileNotFoundError as error:
        raise PhotoError("It is missing.") from error
    except OSError as error:
        raise PhotoError(f"It cannot be read: {error.strerror}.") from error


def get_current_hash(photo: Photo, file: OutputFile) -> str:
    """Return the file's SHA-256. It is not read if its signature is the journalled one."""
    path = photo.output_directory / file.path
    with translate_read_errors():
        is_unchanged = not file.state and file.signature.matches(FileSignature.from_stat(path.stat()))
        return file.sha256 if is_unchanged else hash_file(path)


def approve_file(photo: Photo, file: OutputFile, stale_files: Mapping[str, str], accept_edits: bool) -> str:
    """Return the SHA-256 of the content that may be published, or raise `PhotoError`."""
    if reason := stale_files.get(file.path):
        raise PhotoError(f"It is out of date and could not be redone. {reason}")
    if (sha256 := get_current_hash(photo, file)) != file.sha256 and not accept_edits:
        raise PhotoError(CHANGED_MESSAGE)
    return sha256


@dataclass
class ExportContext:
    collection: Collection
    selection: Selection
    stale_files: Mapping[str, str]
    result: ExportResult
    report: Callable[[int, int], None]
    cancel: threading.Event

    def __post_init__(self) -> None:
        self.options = self.selection.options
        self.title = self.options.title or self.collection.output.name
        self._is_aborted, self._lock = False, threading.Lock()
        rendering_options = {"size", "mark", "keep_location", "keep_people"}
        self._key_prefix = get_version(), self.options.model_dump_json(include=rendering_options)

    def check_cancelled(self) -> None:
        if self._is_aborted or self.cancel.is_set():
            raise ExportCancelled

    def compute_key(self, *inputs: object) -> str:
        return hashlib.sha256(repr((self._key_prefix, inputs)).encode()).hexdigest()[:24]

    def map_photos[T](self, function: Callable[[Photo], T], photos: Sequence[Photo] | None = None) -> Generator[T]:
        """Yield `function(photo)` in order, from a thread pool. Close the generator before cleaning up after it."""
        photos = self.selection.photos if photos is None else photos
        thread_count = min(limits.get_core_count() + 1, MAX_THREAD_COUNT)  # The extra thread overlaps disk waits.
        self.report(0, len(photos))
        with ThreadPoolExecutor(thread_count, "export") as pool:
            try:
                for count, value in enumerate(pool.map(function, photos, buffersize=2 * thread_count), 1):
                    self.check_cancelled()
                    yield value
                    self.report(count, len(photos))
            except BaseException:
                self._is_aborted = True
                raise

    @contextlib.contextmanager
    def record_problem(self, path: str, messages: dict[str, str] | None = None) -> Iterator[None]:
        """Suppress an error that concerns one file, and add it to `messages`, by default the result's problems."""
        self.check_cancelled()
        try:
            yield
        except (PhotoError, MemoryError) as error:
            message = str(error) if isinstance(error, PhotoError) else "There is not enough memory for it."
            (self.result.problems if messages is None else messages)[path] = message

    def approve_file(self, photo: Photo, file: OutputFile) -> str | None:
        """Return the SHA-256 of the content that may be published, or record why there is none."""
        with self.record_problem(file.path):
            sha256 = approve_file(photo, file, self.stale_files, self.options.accept_edits)
            if sha256 != file.sha256:
                self.result.notes[file.path] = EDITED_NOTE
            return sha256
        return None

    def export_file(
        self,
        destination: DirectoryDestination,
        photo: Photo,
        file: OutputFile,
        build: Callable[[WriteFile, str], dict[str, Any] | None],
        *inputs: object,
        rehash: bool = False,
    ) -> Entry | None:
        """Reuse the destination's files for `file` and `inputs`, or call `build(write_file, sha256)`.

        If `file` is current but missing or damaged, the earlier export of it stays: it may be the last good copy.
        """
        sha256 = self.approve_file(photo, file)
        if file.path in self.stale_files:
            return None
        key = self.compute_key(file.path, sha256 or file.sha256, photo.source, *inputs)
        if entry := destination.reuse_entry(key, rehash=rehash):
            with self._lock:
                self.result.unchanged += 1
            if not sha256:
                self.result.problems[file.path] += " The destination keeps the version that was exported earlier."
            return entry
        if sha256:
            with self.record_problem(file.path):
                return destination.build_entry(key, lambda write_file: build(write_file, sha256))
        return None

    def approve_all_files(self, *inputs: object) -> tuple[dict[str, str], str]:
        """Return the approved SHA-256 of each selected file by its path, and one key for them all and `inputs`."""
        files = [(photo, file) for photo in self.selection.photos for file in self.selection.list_files(photo)]
        hashes = {file.path: sha256 for photo, file in files if (sha256 := self.approve_file(photo, file))}
        return hashes, self.compute_key(hashes, [photo.source for photo in self.selection.photos], *inputs)
