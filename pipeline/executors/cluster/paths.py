"""Translate the coordinator's paths into a worker's, whose mount points and operating system may differ."""

import io
import os
import pickle
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any

from ...errors import CannotStart

type PathParts = tuple[str, ...]
type PathMap = list[tuple[PathParts, str]]
"""(the coordinator's directory, a candidate for the same directory on a worker)."""


def parse_path_map(entries: Iterable[str]) -> PathMap:
    path_map = []
    for entry in entries:
        local_directory, _, remote_directory = entry.partition("=")
        if not (local_directory and remote_directory):
            raise CannotStart(f"--path-map {entry!r} should have the form HERE=THERE, such as /mnt/scans=/srv/scans.")
        path_map.append((Path(os.path.realpath(local_directory)).parts, remote_directory))
    return path_map


def select_mappings(path_map: PathMap) -> dict[PathParts, Path]:
    """For each of the coordinator's directories, the first candidate that exists on this computer."""
    return {prefix: Path(candidate) for prefix, candidate in reversed(path_map) if Path(candidate).is_dir()}


def encode_message(message: object) -> bytes:
    """Pickle `message` with every path as its components, which any operating system can load."""
    _PathPickler(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(message)
    return buffer.getvalue()


def decode_message(data: bytes, mappings: Mapping[PathParts, Path]) -> Any:
    """Load the result of `encode_message`, replacing each path's longest prefix in `mappings`."""
    return _PathUnpickler(data, mappings).load()


class _PathPickler(pickle.Pickler):
    def persistent_id(self, obj: object) -> PathParts | None:
        return obj.parts if isinstance(obj, PurePath) else None


class _PathUnpickler(pickle.Unpickler):
    def __init__(self, data: bytes, mappings: Mapping[PathParts, Path]) -> None:
        super().__init__(io.BytesIO(data))
        self._mappings = mappings

    def persistent_load(self, pid: PathParts) -> Path:
        for length in range(len(pid), 0, -1):
            if directory := self._mappings.get(pid[:length]):
                return directory.joinpath(*pid[length:])
        return Path(*pid)
