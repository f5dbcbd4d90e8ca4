"""One source file: its content, read from disk once, its hash and its sidecars."""

import contextlib
import hashlib
import io
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, Self

from ..metadata.sidecars import Sidecar, find_sidecars, get_front_name, load_sidecars
from .registry import SIGNATURE_BYTES, detect_format

_SMALL_FILE_BYTES = 1 << 22
"""A file up to this size is read in one call, which on a network share is faster than reading the header first."""


class _DirectoryProbe:
    """The names in a directory as a `Container`, without the cost of listing it."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def __contains__(self, name: object) -> bool:
        return (self._directory / str(name)).is_file()


class _SourceStream(io.RawIOBase):
    def __init__(self, source: SourceFile) -> None:
        self._source, self._position = source, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._source.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._position += (byte_count := self._source.read_into(memoryview(buffer).cast("B"), self._position))
        return byte_count


class SourceFile:
    """Opens lazily and raises plain `OSError`. Use it from one thread at a time."""

    def __init__(self, path: Path, sidecar_names: tuple[str, ...] | None = None) -> None:
        """With `sidecar_names=None`, look for sidecars beside `path`."""
        self.path, self._sidecar_names = path, sidecar_names
        self._data: bytes | memoryview | None = None
        self._parsed: dict[Callable[..., Any], Any] = {}
        self._resources = contextlib.ExitStack()

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "") -> Self:
        source = cls(Path(name), ())
        source._data = data
        return source

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the content. `stat` and `sha256` remain available if they were read."""
        self._resources.close()
        self._parsed.clear()
        self._data = None

    def parse_once[T](self, parse: Callable[[Self], T]) -> T:
        """Return `parse(self)`, computed once. A context manager is closed with the source."""
        if parse not in self._parsed:
            self._parsed[parse] = result = parse(self)
            if isinstance(result, contextlib.AbstractContextManager):
                self._resources.enter_context(result)
        return self._parsed[parse]

    def _open_file(self) -> io.BufferedReader:
        return io.BufferedReader(io.FileIO(self.path), 1 << 16)

    @cached_property
    def stat(self) -> os.stat_result:
        """Taken before reading, so that a file that is still being written counts as changed in the next run."""
        return os.fstat(self.parse_once(SourceFile._open_file).fileno())

    @property
    def size(self) -> int:
        return self.stat.st_size if self._data is None else len(self._data)

    @property
    def stream(self) -> BinaryIO:
        """A new seekable stream at offset 0."""
        if isinstance(self._data, bytes) or self.size <= _SMALL_FILE_BYTES:
            return io.BytesIO(self.read_bytes())
        return io.BufferedReader(self.open_reader())

    def open_reader(self) -> Any:
        """Return a stream that does not keep the content alive, for a parser that lasts until the last page."""
        return _SourceStream(self)

    def read_into(self, buffer: memoryview, offset: int) -> int:
        """Fill `buffer` from `offset`, from memory if the content is loaded. Return the number of bytes."""
        if self._data is None and self.size > _SMALL_FILE_BYTES:
            (file := self.parse_once(SourceFile._open_file)).seek(min(offset, self.size))
            return file.readinto(buffer)
        content = memoryview(self.read_buffer())[offset : offset + len(buffer)]
        buffer[: len(content)] = content
        return len(content)

    def read_buffer(self) -> bytes | memoryview:
        """Load the content. A large TIFF goes into a writable buffer, which `take_buffer` can hand to its reader."""
        if self._data is None:
            (file := self.parse_once(SourceFile._open_file)).seek(0)
            if self.size > _SMALL_FILE_BYTES and detect_format(file.peek(SIGNATURE_BYTES), self.path.suffix) == "tiff":
                import numpy as np

                buffer = np.empty(self.size, np.uint8).data
                self._data = buffer[: file.readinto(buffer)]
            else:
                self._data = file.read(self.size)
        return self._data

    def take_buffer(self) -> memoryview | None:
        """Transfer ownership of the content if it is writable. A later read goes to the disk again."""
        if not isinstance(buffer := self.read_buffer(), memoryview):
            return None
        self._data = None
        return buffer

    def read_bytes(self) -> bytes:
        self._data = bytes(self.read_buffer())
        return self._data

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.read_buffer()).hexdigest()

    @cached_property
    def sidecar_names(self) -> tuple[str, ...]:
        if self._sidecar_names is None:
            return find_sidecars(self.path.name, _DirectoryProbe(self.path.parent))
        return self._sidecar_names

    @cached_property
    def sidecars(self) -> list[Sidecar]:
        return load_sidecars(self.path, self.sidecar_names)

    @property
    def front_name(self) -> str | None:
        """For `NAME_b.jpg`, the `NAME.jpg` or `NAME_a.jpg` beside it: FastFoto's names for a print's back and front."""
        return get_front_name(self.sidecar_names)
