"""Checksums that came with the sources."""

import errno
import hashlib
import stat
from collections.abc import Buffer, Iterable
from pathlib import Path
from typing import NamedTuple

from .errors import PhotoError


class Checksum(NamedTuple):
    algorithm: str
    """A name for `hashlib.new`."""
    digest: str
    """Hexadecimal, in lower case."""
    list_name: str
    """The name of the file that states it."""


def compute_file_digests(path: Path, algorithms: Iterable[str]) -> dict[str, str]:
    """Read the file once for all `algorithms`."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(errno.EINVAL, "Not a regular file")
    hashers = {algorithm: hashlib.new(algorithm, usedforsecurity=False) for algorithm in algorithms}
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            for hasher in hashers.values():
                hasher.update(chunk)
    return {algorithm: hasher.hexdigest() for algorithm, hasher in hashers.items()}


def verify_content(data: Buffer, checksums: Iterable[Checksum], sha256: str) -> None:
    """Raise `PhotoError` unless `data`, whose SHA-256 is `sha256`, matches every checksum."""
    digests = {"sha256": sha256}
    for algorithm, expected, list_name in checksums:
        if algorithm not in digests:
            digests[algorithm] = hashlib.new(algorithm, data, usedforsecurity=False).hexdigest()
        if digests[algorithm] != expected:
            raise PhotoError(
                f"Checksum mismatch: {list_name} gives the {algorithm.upper()} {expected}, but the file's is "
                f"{digests[algorithm]}. Get a new copy of the file, or correct the list."
            )
