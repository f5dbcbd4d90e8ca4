"""Destinations that are new, or that hold an earlier export of the same collection and are updated."""

import contextlib
import errno
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, BinaryIO, Literal, NamedTuple, Protocol

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from ...control.durability import (
    replace_file,
    retry_refused_operation,
    sync_directory,
    sync_file,
    write_file_atomically,
)
from ..errors import CannotStart, PhotoError
from ..filesystem import hash_file, map_concurrently
from ..layout import STATE_DIRECTORY_NAME

STATE_FILE_NAME = STATE_DIRECTORY_NAME
"""With this name, the state file also stops a later job from taking the copies for scans."""
ANCHOR_COUNT = 6
TRAILER_SEARCH_BYTES = 512
_CREATE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
_BAD_NAME_ERRNOS = {errno.EINVAL, errno.EILSEQ, errno.ENAMETOOLONG, errno.EEXIST, errno.ENOTDIR}


class WriteFile(Protocol):
    def __call__(
        self, name: str, content: bytes | Iterable[bytes], modified_ns: int = 0, mode: int = 0o777
    ) -> FileRecord:
        """Write the file `name`, relative to the destination, with no more permissions than `mode`."""
        ...


def _validate_relative_path(name: str) -> str:
    if Path(name).anchor or ".." in Path(name).parts:
        raise ValueError("the path leaves the destination")
    return name


type RelativePath = Annotated[str, AfterValidator(_validate_relative_path)]


class FileRecord(NamedTuple):
    sha256: str
    size: int
    modified_ns: int


class Entry(BaseModel):
    """Files that were built together, with the values that the export's index needs of them."""

    files: dict[RelativePath, FileRecord] = Field(default_factory=dict)
    values: dict[str, Any] = Field(default_factory=dict)


class Origin(BaseModel):
    """Identifies the kind and the collection of an export, without a path or a source's hash."""

    version: Literal[1] = 1
    kind: str
    anchors: list[str]
    """Digests of a few of the sources' hashes. They match wherever the collection has been moved."""


class DirectoryState(Origin):
    entries: dict[str, Entry] = Field(default_factory=dict)
    """By a digest of everything that their files depend on."""
    unsettled: list[tuple[RelativePath, FileRecord]] = Field(default_factory=list)
    """Files of an update in progress, and files that were edited after they were exported."""


class FileState(Origin):
    key: str
    size: int = 0
    """The offset of this record in the file. An editor that keeps the record moves it."""


def compute_anchors(source_hashes: Iterable[str]) -> list[str]:
    return sorted({hashlib.sha256(digest.encode()).hexdigest()[:12] for digest in source_hashes})


def read_state(path: Path) -> DirectoryState | FileState | None:
    """Return the state of the export at `path`, or `None` if there is none or if it is a file that was edited."""
    try:
        if path.is_dir():
            return DirectoryState.model_validate_json((path / STATE_FILE_NAME).read_bytes())
        if not path.is_file():
            return None
        with path.open("rb") as file:
            offset = file.seek(max(0, path.stat().st_size - TRAILER_SEARCH_BYTES))
            preceding, _, trailer = file.read().rpartition(b"%albumen")
        state = FileState.model_validate_json(trailer.partition(b"\n")[0])
    except OSError, ValidationError:
        return None
    return state if state.size == offset + len(preceding) else None


def is_same_origin(state: Origin | None, kind: str, anchors: list[str]) -> bool:
    """Two collections may share a few scans, so most of the state's anchors must be among `anchors`."""
    if state is None or state.kind != kind:
        return False
    return 2 * len(set(state.anchors).intersection(anchors)) > len(state.anchors)


def _require_vacant(path: Path) -> None:
    """An empty directory can be replaced, unless it is a mount point or the working directory."""
    if not os.path.lexists(path):
        return
    if path.is_symlink() or not path.is_dir() or any(path.iterdir()):
        raise CannotStart(
            f"{path} already exists, and is not an earlier export of this kind from this folder. Choose a new name."
        )
    if os.path.ismount(path) or path.samefile(os.curdir):
        raise CannotStart(f"{path} is in use, so the export cannot replace it. Give a new name inside it.")


def _publish_new(staging_path: Path, path: Path) -> None:
    _require_vacant(path)
    with contextlib.suppress(FileNotFoundError):
        path.rmdir()
    replace_file(staging_path, path)
    sync_directory(path.parent)


class FileDestination:
    """A ZIP or PDF file. It ends with its `FileState`, and is replaced whole."""

    def __init__(self, path: Path, staging_path: Path, kind: str, anchors: list[str]) -> None:
        self.path, self._staging_path = path, staging_path
        previous = read_state(path)
        self.previous = (
            previous if isinstance(previous, FileState) and is_same_origin(previous, kind, anchors) else None
        )
        self._origin = {"kind": kind, "anchors": anchors[:ANCHOR_COUNT]}
        if not self.previous:
            _require_vacant(path)

    @contextlib.contextmanager
    def open_file(self) -> Iterator[BinaryIO]:
        with self._staging_path.open("x+b") as file:
            yield file
            file.flush()
            sync_file(file.fileno())

    def format_trailer(self, key: str, offset: int) -> bytes:
        """Return the line to write at `offset`, within `TRAILER_SEARCH_BYTES` of the end. It is a comment in PDF."""
        return b"%albumen" + FileState(key=key, size=offset, **self._origin).model_dump_json().encode() + b"\n"

    def commit(self) -> None:
        if not self._staging_path.exists():
            return
        if self.previous and read_state(self.path) == self.previous:
            replace_file(self._staging_path, self.path)
            sync_directory(self.path.parent)
        else:
            _publish_new(self._staging_path, self.path)


class DirectoryDestination:
    """Nothing under `path` changes before `commit`. `reuse_entry` and `build_entry` are thread-safe."""

    def __init__(self, path: Path, staging_path: Path, kind: str, anchors: list[str]) -> None:
        self.path, self._staging_path = path, staging_path
        previous = read_state(path)
        is_update = is_same_origin(previous, kind, anchors)
        self.previous = previous if is_update and isinstance(previous, DirectoryState) else None
        self._state = DirectoryState(kind=kind, anchors=anchors[:ANCHOR_COUNT])
        self._staged: dict[str, FileRecord] = {}
        self._published: dict[str, list[FileRecord]] = {}
        self.withdrawn: list[str] = []
        self.problems: dict[str, str] = {}
        if not self.previous:
            _require_vacant(path)
            return
        entries = self.previous.entries.values()
        for name, record in (*self.previous.unsettled, *(item for entry in entries for item in entry.files.items())):
            self._published.setdefault(name, []).append(record)

    def _is_unmodified(self, name: str, records: Iterable[FileRecord], *, rehash: bool = False) -> bool:
        path = f"{self.path}/{name}"
        try:
            status = os.stat(path)  # noqa: PTH116 (a Path costs more than the call)
            candidates = [record for record in records if record.size == status.st_size]
            if not rehash and any(record.modified_ns == status.st_mtime_ns for record in candidates):
                return True
            return bool(candidates) and hash_file(path) in {record.sha256 for record in candidates}
        except OSError:
            return False

    def reuse_entry(self, key: str, *, rehash: bool = False) -> Entry | None:
        """Keep the earlier export's entry for `key` if all its files are unmodified."""
        entry = self.previous.entries.get(key) if self.previous else None
        if entry and all(self._is_unmodified(name, [record], rehash=rehash) for name, record in entry.files.items()):
            self._state.entries[key] = entry
            return entry
        return None

    def build_entry(self, key: str, build: Callable[[WriteFile], dict[str, Any] | None]) -> Entry:
        """`build` writes the files and returns the values. After a `PhotoError`, none of its files is published."""
        entry = Entry()

        def write_file(
            name: str, content: bytes | Iterable[bytes], modified_ns: int = 0, mode: int = 0o777
        ) -> FileRecord:
            entry.files[name] = self._stage_file(
                name, [content] if isinstance(content, bytes) else content, modified_ns, mode
            )
            return entry.files[name]

        try:
            entry.values = build(write_file) or {}
        except PhotoError, MemoryError:
            for name in entry.files:
                if self._staged.pop(name, None):
                    (self._staging_path / name).unlink()
            raise
        self._state.entries[key] = entry
        return entry

    def write_file(self, name: str, content: bytes | Iterable[bytes], key: str = "") -> FileRecord:
        """Write a file that is an entry by itself, such as an index or a tag file."""
        record = self._stage_file(name, [content] if isinstance(content, bytes) else content, 0, 0o777)
        self._state.entries[key or name] = Entry(files={name: record})
        return record

    def _stage_file(self, name: str, chunks: Iterable[bytes], modified_ns: int, mode: int) -> FileRecord:
        path, digest = self._staging_path / name, hashlib.sha256()
        records = self._published.get(name, [])
        exists = self.previous is not None and os.path.lexists(self.path / name)
        if exists and not self._is_unmodified(name, records, rehash=True):
            raise PhotoError(f"The destination's {name} was changed or added by another program. Move it away.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = os.fdopen(os.open(path, _CREATE_FLAGS, mode & 0o666 | 0o600), "wb")
        except OSError as error:
            if error.errno in _BAD_NAME_ERRNOS:
                raise PhotoError(f"The destination does not accept the name {name}: {error.strerror}.") from error
            raise
        try:
            with file:
                for chunk in chunks:
                    digest.update(chunk)
                    file.write(chunk)
                file.flush()
                sync_file(file.fileno())
        except PhotoError:
            path.unlink()
            raise
        if exists and {record.sha256 for record in records} == {digest.hexdigest()}:
            path.unlink()
            return records[0]
        if modified_ns:
            with contextlib.suppress(OSError):  # Some shares do not allow it.
                os.utime(path, ns=(modified_ns, modified_ns))
        status = path.stat()
        self._staged[name] = FileRecord(digest.hexdigest(), status.st_size, status.st_mtime_ns)
        return self._staged[name]

    def list_foreign_files(self, directory_name: str) -> list[str]:
        """Return the files under `directory_name` in the earlier export that it did not write."""
        paths = (self.path / directory_name).rglob("*") if self.previous else ()
        names = (path.relative_to(self.path).as_posix() for path in paths if not path.is_dir())
        return sorted(name for name in names if name not in self._published)

    def commit(self) -> None:
        self._state.entries = dict(sorted(self._state.entries.items()))
        if self.previous:
            self._update_files(self.previous)
            return
        self._staging_path.mkdir(exist_ok=True)
        self._write_state(self._staging_path, self._state)
        map_concurrently(sync_directory, [directory for directory, _, _ in self._staging_path.walk()])
        _publish_new(self._staging_path, self.path)

    def _update_files(self, previous: DirectoryState) -> None:
        """The state names both the old and the new files first, so that the next export can finish a killed one."""
        current = {name for entry in self._state.entries.values() for name in entry.files}
        obsolete = sorted(self._published.keys() - current)
        if self._staged:
            unsettled = [*previous.unsettled, *self._staged.items()]
            self._write_state(self.path, previous := previous.model_copy(update={"unsettled": unsettled}))
        for name in obsolete:
            self._withdraw_file(name)
        for name in self._staged:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            replace_file(self._staging_path / name, self.path / name)
        directories = {(self.path / name).parent for name in (*self._staged, *self.withdrawn)}
        map_concurrently(sync_directory, [directory for directory in directories if directory.is_dir()])
        if self._state != previous:
            self._write_state(self.path, self._state)

    def _withdraw_file(self, name: str) -> None:
        if self._is_unmodified(name, self._published[name], rehash=True):
            retry_refused_operation((self.path / name).unlink)
            self.withdrawn.append(name)
            with contextlib.suppress(OSError):
                for directory in PurePosixPath(name).parents[:-1]:
                    (self.path / directory).rmdir()
        elif os.path.lexists(self.path / name):
            self.problems[name] = "It was changed in the destination, so it was neither replaced nor withdrawn."
            self._state.unsettled += [(name, record) for record in self._published[name]]

    @staticmethod
    def _write_state(directory: Path, state: DirectoryState) -> None:
        write_file_atomically(directory / STATE_FILE_NAME, state.model_dump_json())
