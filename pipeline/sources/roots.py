"""Validate the sources that a user names, and map each to a source root of the journal."""

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import CannotStart
from ..filesystem import hash_file
from ..layout import (
    MANIFEST_NAME,
    RESULT_NAME_PATTERN,
    STATE_DIRECTORY_NAME,
    escape_surrogates,
    fold_name,
    generate_numbered_names,
    truncate_name,
)
from ..records import SourceRecord
from ..storage.journal import UNLOCATED_ROOT_ID, Journal, SourceRoot
from .discovery import DiscoveredFile, FileBatch, examine_files, walk_directory


@dataclass(frozen=True)
class Source:
    """A directory with everything below it, or some of its files."""

    directory: Path
    file_names: tuple[str, ...] | None = None
    are_named: bool = True
    """The user named the files, so each counts as a photo whatever its suffix."""

    def scan_files(self, output_directory: Path) -> Iterator[FileBatch]:
        if self.file_names is None:
            yield from walk_directory(self.directory, output_directory)
            return
        sibling_names = frozenset[str]()
        with contextlib.suppress(OSError):
            sibling_names = frozenset(os.listdir(self.directory))  # noqa: PTH208 (faster)
        yield FileBatch(self.directory, [], entry_names=sibling_names)
        yield from examine_files(self.directory, self.file_names, sibling_names, are_named=self.are_named)

    def contains(self, path: Path) -> bool:
        if self.file_names is None:
            return path.is_relative_to(self.directory)
        return path.parent == self.directory and path.name in self.file_names


def validate_sources(paths: Sequence[Path], output_directory: Path) -> list[Source]:
    """Group files by directory, and drop whatever lies within another source."""
    if not paths:
        raise CannotStart("No photos or folders were given.")
    if os.path.lexists(output_directory) and not os.path.isdir(output_directory):  # noqa: PTH112 (it never raises)
        raise CannotStart(f"The output {output_directory} is a file, and should be a folder.")
    directories: dict[Path, None] = {}
    files: dict[Path, set[str]] = {}
    for path in paths:
        try:
            path.stat()
            if not path.is_dir():
                files.setdefault(path.absolute().parent.resolve(), set()).add(path.name)
                continue
            os.scandir(path).close()
        except OSError as error:
            raise CannotStart(f"{path} cannot be read: {error.strerror}.") from error
        if output_directory.exists() and path.samefile(output_directory):
            raise CannotStart(f"The output folder is the source folder {path}. Choose another, or one inside it.")
        directories[path.resolve()] = None
    return [
        *(Source(path) for path in directories if not directories.keys() & set(path.parents)),
        *(Source(p, tuple(sorted(names))) for p, names in files.items() if not directories.keys() & {p, *p.parents}),
    ]


def list_source_files(paths: Sequence[Path], output_directory: Path) -> Iterator[list[tuple[Path, DiscoveredFile]]]:
    """List sources in batches without opening the journal, so results are recognized by their names alone."""
    output_directory = output_directory.resolve()
    for source in validate_sources(paths, output_directory):
        for batch in source.scan_files(output_directory):
            is_in_output = batch.directory.is_relative_to(output_directory)
            files = [file for file in batch.files if not (is_in_output and RESULT_NAME_PATTERN.search(file.name))]
            if files:
                yield [(batch.directory / file.name, file) for file in files]


class RootRegistry:
    """The journal's source roots. Roots may be nested, and a file belongs to the innermost."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._roots = journal, journal.list_roots()

    def get_root_path(self, root_id: int) -> Path:
        return self._roots[root_id].path if root_id in self._roots else self._journal.get_root_path(root_id)

    def get_source_path(self, record: SourceRecord) -> Path:
        return self.get_root_path(record.root_id) / record.path

    def encode_location(self, directory: Path) -> str:
        """Return a name for a scanned `directory` that stays valid when its root moves."""
        root = self.get_containing_root(directory)
        return json.dumps([root.id, directory.relative_to(root.path).as_posix()])

    def decode_location(self, location: str) -> Path:
        root_id, path = json.loads(location)
        return self.get_root_path(root_id) / path

    def find_root(self, directory: Path) -> SourceRoot | None:
        containing = (root for root in self._roots.values() if directory.is_relative_to(root.path))
        return max(containing, key=lambda root: len(root.path.parts), default=None)

    def get_containing_root(self, directory: Path) -> SourceRoot:
        root = self.find_root(directory)
        assert root, "Every scanned directory is within a registered root."
        return root

    def register_sources(self, sources: Sequence[Source]) -> None:
        """A known root keeps its prefix, also after a move. A new root gets a prefix that replaces nothing."""
        with self._journal.transaction():
            for source in sources:
                root = self.find_root(source.directory) or self._find_moved_root(source.directory, sources)
                root = root or self._create_root(source.directory, is_only_source=len(sources) == 1)
                self._roots[root.id] = root
            for root in self._roots.values():
                if any(source.contains(root.path) or source.directory.is_relative_to(root.path) for source in sources):
                    self._journal.save_root(root)

    def _find_moved_root(self, directory: Path, sources: Sequence[Source]) -> SourceRoot | None:
        """Most of its photos are in `directory`, and have left the old path, unless the whole project was copied."""
        for root in self._roots.values():
            if any(source.contains(root.path) for source in sources):
                continue
            sample = self._journal.sample_records(root.id)
            if _holds_majority(directory, sample) and (root.has_output_moved or not _holds_majority(root.path, sample)):
                return replace(root, path=directory)
        return None

    def _create_root(self, directory: Path, *, is_only_source: bool) -> SourceRoot:
        name = truncate_name(escape_surrogates(directory.name), 240) or "photos"
        root = SourceRoot(len(self._roots) + 1, directory, "")
        for prefix in (f"{name}/", f"{name}_2/", ""):
            sample = self._journal.sample_records(UNLOCATED_ROOT_ID, prefix)
            is_first_root = not prefix and is_only_source and not self._roots
            if is_first_root or _holds_majority(directory, sample, prefix):
                self._locate_records(root := replace(root, prefix=prefix))
                return root
        reserved = [STATE_DIRECTORY_NAME, MANIFEST_NAME, *(root.prefix.rstrip("/") for root in self._roots.values())]
        prefix = next(
            f"{candidate}/"
            for candidate in generate_numbered_names(name)
            if fold_name(candidate) not in map(fold_name, reserved) and not self._journal.has_subdirectory(candidate)
            if self._journal.output_directory / candidate != directory
        )
        return replace(root, prefix=prefix)

    def _locate_records(self, root: SourceRoot) -> None:
        """Move to `root` the rebuilt records whose names exist in it. The planner then checks their content."""
        for record in self._journal.iterate_records():
            if record.root_id == UNLOCATED_ROOT_ID and record.source.startswith(root.prefix):
                record.root_id, record.path = root.id, record.source.removeprefix(root.prefix)
                if os.path.lexists(root.path / record.path):
                    self._journal.save_record(record)

    def relocate_root(self, directory: Path) -> SourceRoot | None:
        """Point the root whose photos `directory` holds at it."""
        if root := self._find_moved_root(directory, ()):
            with self._journal.transaction():
                self._journal.save_root(root)
        return root


def _holds_majority(directory: Path, sample: Sequence[SourceRecord], prefix: str = "") -> bool:
    matches = sum(has_content(directory / record.path.removeprefix(prefix), record) for record in sample)
    return 2 * matches > len(sample)


def has_content(path: Path, record: SourceRecord) -> bool:
    try:
        return record.signature.size in (0, path.stat().st_size) and hash_file(path) == record.sha256
    except OSError:
        return False
