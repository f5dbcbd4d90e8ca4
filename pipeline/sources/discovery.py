"""Walk a source directory once, in a fixed order, and list the files that may be photos."""

import os
import re
import stat
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..errors import StorageLost
from ..filesystem import classify_read_error, create_source_lost_error, map_concurrently
from ..layout import RESULT_NAME_PATTERN, STATE_DIRECTORY_NAME, escape_surrogates
from ..metadata.sidecars import SIDECAR_SUFFIXES, find_sidecars
from ..readers.registry import SIGNATURE_BYTES, SUFFIXES, UNSUPPORTED_SUFFIXES, detect_format
from ..records import FileSignature, Status
from .checksums import is_checksum_file

MIN_BATCH_SIZE, MAX_BATCH_SIZE = 32, 256
_UNFINISHED_SUFFIXES = {".part", ".partial", ".tmp", ".temp", ".crdownload", ".download", ".filepart", ".opdownload"}
_IGNORED_SUFFIXES = {
    *(".xml", ".txt", ".csv", ".xlsx", ".thm", ".db", ".aae", ".lrprev"),
    *SIDECAR_SUFFIXES,
    *_UNFINISHED_SUFFIXES,
}
_SYSTEM_DIRECTORY = re.compile(r"\.[^.].*|@eaDir|@Recycle|#recycle|__MACOSX|\$RECYCLE\.BIN|System Volume Information")
_REDUNDANT_DIRECTORIES = {
    "a NAS's snapshots": re.compile(r"(^|/)(#snapshot|~snapshot|@Recently-Snapshot|@GMT-[\d.-]+)$", re.IGNORECASE),
    "a photo library's previews": re.compile(
        r"\.lrdata$|\.lrcat-data$|(^|/)(CaptureOne/Cache|iPod Photo Cache)$"
        r"|(\.(photos?|ap|migratedphoto)library|(^|/)iPhoto Library)"
        r"/(resources|private|scopes|Previews|Thumbnails|Data|Data\.noindex)$|\.cocatalog/Cache$",
        re.IGNORECASE,
    ),
}


class DiscoveredFile(NamedTuple):
    name: str
    signature: FileSignature = FileSignature()
    status: Status = "waiting"
    """Or `skipped` or `failed`, with the reason in `message`."""
    message: str = ""
    sidecar_names: tuple[str, ...] = ()


@dataclass
class FileBatch:
    """Files of one directory."""

    directory: Path
    files: list[DiscoveredFile]
    notices: list[str] = field(default_factory=list)
    entry_names: Set[str] = frozenset()
    """Every file name in `directory`, in the first batch from it."""


def is_ignored_name(name: str) -> bool:
    return name.startswith("._") or _get_suffix(name) in _IGNORED_SUFFIXES or is_checksum_file(name)


def describe_redundant_directory(directory: Path) -> str:
    """Return what `directory` holds, if that is copies of photos that are elsewhere."""
    path = directory.as_posix()
    return next((content for content, pattern in _REDUNDANT_DIRECTORIES.items() if pattern.search(path)), "")


def is_excluded_directory(directory: Path) -> bool:
    return bool(_SYSTEM_DIRECTORY.fullmatch(directory.name) or describe_redundant_directory(directory))


def walk_directory(root: Path, output_directory: Path) -> Iterator[FileBatch]:
    """Skip the results of other output directories by name. Those of `output_directory` are left to the caller."""
    link_guard, stack = _LinkGuard(root, output_directory), [(root, root, False)]
    while stack:
        directory, real_path, is_other_output = stack.pop()
        try:
            with os.scandir(directory) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            if directory == root or isinstance(error, FileNotFoundError):
                raise create_source_lost_error(error, directory) from error
            yield FileBatch(directory.parent, [create_failed_file(directory, error)])
            continue
        if marker := next((entry for entry in entries if entry.name == STATE_DIRECTORY_NAME), None):
            # In an export, the marker is a regular file.
            if marker.is_file() and directory != root:
                continue
            is_other_output = real_path != output_directory
        names, subdirectories, notices = [], [], dict[Path, str]()
        for entry in entries:
            is_link = entry.is_symlink() or entry.is_junction()
            if not (os.path.isdir(entry) if is_link else entry.is_dir()):  # noqa: PTH112 (it never raises)
                names.append(entry.name)
            elif not is_excluded_directory(path := Path(entry)):
                target = path.resolve() if is_link else real_path / entry.name
                if link_guard.should_enter(target, is_linked=is_link or real_path != directory):
                    subdirectories.append((path, target, is_other_output))
            elif content := describe_redundant_directory(path):
                # A library has several directories of previews, and gets one notice.
                owner = directory if directory.name.lower().endswith("library") else path
                notices.setdefault(owner, f"{escape_surrogates(str(path))} is passed over: it holds {content}.")
        stack += reversed(subdirectories)
        yield FileBatch(directory, [], [*notices.values()], entry_names := frozenset(names))
        candidates = [name for name in names if not (is_other_output and RESULT_NAME_PATTERN.search(name))]
        yield from examine_files(directory, candidates, entry_names)


class _LinkGuard:
    """Enters each real directory once, however many symbolic links or junctions lead to it."""

    def __init__(self, root: Path, output_directory: Path) -> None:
        self._root, self._output_directory, self._entered = root, output_directory, set[Path]()

    def should_enter(self, real_path: Path, *, is_linked: bool) -> bool:
        if not is_linked:
            return True
        is_within_root = real_path.is_relative_to(self._root)
        lineage = [path for path in (real_path, *real_path.parents) if self._root in path.parents]
        is_walked_directly = is_within_root and not any(map(is_excluded_directory, lineage))
        is_visited = real_path in self._entered or real_path == self._output_directory
        if is_walked_directly or is_visited or self._root.is_relative_to(real_path):
            return False
        self._entered.add(real_path)
        return True


def examine_files(
    directory: Path, names: Sequence[str], sibling_names: Set[str], *, are_named: bool = False
) -> Iterator[FileBatch]:
    """Files that `are_named` by the user count as photos whatever their suffix.

    The first batches are small, so that work starts soon on a slow share.
    """

    def examine_file(name: str) -> DiscoveredFile | None:
        file = _examine_file(directory, name, are_named)
        return file and file._replace(sidecar_names=find_sidecars(name, sibling_names))

    start = 0
    while batch_names := names[start : start + min(max(start, MIN_BATCH_SIZE), MAX_BATCH_SIZE)]:
        start += len(batch_names)
        if files := list(filter(None, map_concurrently(examine_file, batch_names))):
            yield FileBatch(directory, files)


def _get_suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def _examine_file(directory: Path, name: str, is_named: bool) -> DiscoveredFile | None:
    if name.startswith("._") if is_named else is_ignored_name(name):
        return None
    suffix, path = _get_suffix(name), f"{directory}/{name}"
    is_photo = is_named or suffix in SUFFIXES
    try:
        status = os.stat(path)  # noqa: PTH116 (constructing a Path would cost more than the call)
        if suffix in UNSUPPORTED_SUFFIXES:
            return DiscoveredFile(name, FileSignature.from_stat(status), "skipped", UNSUPPORTED_SUFFIXES[suffix])
        if not stat.S_ISREG(status.st_mode):
            return DiscoveredFile(name, status="failed", message="It is not an ordinary file.") if is_photo else None
        if not is_photo:
            with Path(path).open("rb", buffering=0) as file:
                is_photo = detect_format(file.read(SIGNATURE_BYTES), suffix) is not None
    except OSError as error:
        failure = create_failed_file(Path(path), error)
        return failure if is_photo else None
    return DiscoveredFile(name, FileSignature.from_stat(status)) if is_photo else None


def create_failed_file(path: Path, error: OSError) -> DiscoveredFile:
    if isinstance(classified := classify_read_error(error, path), StorageLost):
        raise classified from error
    return DiscoveredFile(path.name, status="failed", message=str(classified))
