"""Find the checksums that lists, sidecars and bags give for the source files."""

import contextlib
import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PureWindowsPath

from ..fixity import Checksum
from ..layout import escape_surrogates, fold_name
from ..readers.registry import SUFFIXES
from .checksum_lists import BAG_MANIFEST_PATTERN, ListEntry, decode_bag_path, is_checksum_file, read_checksum_list

__all__ = ["ChecksumIndex", "is_checksum_file"]
ANCESTOR_COUNT = 2
"""How many directories above a source are searched for lists. A bag is found at any height."""
MAX_NOTICE_COUNT = 20


class _Listings:
    """Resolves names against cached directory listings, in any letter case and Unicode normalization."""

    def __init__(self) -> None:
        self._listings: dict[str, tuple[set[str], dict[str, list[str]]]] = {}

    def _get_listing(self, directory: str) -> tuple[set[str], dict[str, list[str]]]:
        if directory not in self._listings:
            names, index = set[str](), {}
            with contextlib.suppress(OSError, ValueError):
                names = set(os.listdir(directory))  # noqa: PTH208 (paths stay strings, for speed)
            for name in names:
                index.setdefault(fold_name(name), []).append(name)
                stem, suffix = os.path.splitext(name)  # noqa: PTH122
                if suffix.lower() in SUFFIXES:
                    index.setdefault(f"{fold_name(stem)}/", []).append(name)
            self._listings[directory] = names, index
        return self._listings[directory]

    def resolve_path(self, directory: str, parts: Sequence[str]) -> str | None:
        for part in parts:
            if part == "..":
                directory = os.path.dirname(directory)  # noqa: PTH120
                continue
            names, index = self._get_listing(directory)
            matches = [part] if part in names else index.get(fold_name(part), [])
            if len(matches) != 1:
                return None
            directory = os.path.join(directory, matches[0])  # noqa: PTH118
        return directory

    def resolve_sidecar(self, sidecar: Path) -> str | None:
        """Return `a.tif` for `a.tif.md5`, or for `a.md5` if it is the only image with that stem."""
        directory = str(sidecar.parent)
        matches = self._get_listing(directory)[1].get(f"{fold_name(sidecar.stem)}/", [])
        path = self.resolve_path(directory, matches if len(matches) == 1 else [sidecar.stem])
        return path if path and os.path.isfile(path) else None  # noqa: PTH113


def _split_path(name: str) -> list[str]:
    return [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]


class ChecksumIndex:
    """Paths are absolute, spelled as the walk spells them. Add a directory before asking about the files below it."""

    def __init__(self) -> None:
        self._checksums: dict[str, tuple[Checksum, ...]] = {}
        self._missing: dict[Path, str] = {}
        self._loaded_paths: set[Path] = set()
        self._notices: list[str] = []

    def add_directory(self, directory: Path, file_names: Collection[str]) -> None:
        is_bag, listings = "bagit.txt" in file_names, _Listings()
        for name in sorted(file_names):
            match = BAG_MANIFEST_PATTERN.fullmatch(name) if is_bag else None
            if (not match["tag"] if match else is_checksum_file(name)) and directory / name not in self._loaded_paths:
                self._loaded_paths.add(directory / name)
                self._add_list(directory / name, listings, is_bag_manifest=bool(match))

    def add_ancestors(self, path: Path) -> None:
        """Add the lists above a source file or directory. Their defects are not reported: they may be unrelated."""
        notice_count = len(self._notices)
        for height, directory in enumerate(path.parents):
            with contextlib.suppress(OSError):
                if height < ANCESTOR_COUNT or (directory / "bagit.txt").is_file():
                    self.add_directory(directory, os.listdir(directory))  # noqa: PTH208
        del self._notices[notice_count:]

    def get_checksums(self, path: Path | str) -> tuple[Checksum, ...]:
        return self._checksums.get(os.fspath(path), ())

    def find_missing_files(self, roots: Iterable[Path]) -> dict[Path, str]:
        """Return a message for each listed file below `roots` that does not exist."""
        roots = set(roots)
        return {path: message for path, message in self._missing.items() if not roots.isdisjoint(path.parents)}

    def pop_notices(self) -> list[str]:
        notices, self._notices = self._notices, []
        if (excess_count := len(notices) - MAX_NOTICE_COUNT) > 0:
            notices[MAX_NOTICE_COUNT:] = [f"{excess_count:,} more checksum lists could not be used in full."]
        return list(map(escape_surrogates, notices))

    def _add_list(self, path: Path, listings: _Listings, *, is_bag_manifest: bool) -> None:
        try:
            entries, bad_line_numbers = read_checksum_list(path)
        except (OSError, ValueError) as error:
            self._notices.append(f"The checksums in {path} were not checked: {getattr(error, 'strerror', error)}.")
            return
        if bad_line_numbers:
            self._notices.append(
                f"{path} has {len(bad_line_numbers):,} line(s) with no checksum, the first at line "
                f"{bad_line_numbers[0]}. The files that they name were not checked."
            )
        elif not entries:
            self._notices.append(f"{path} holds no checksums.")
        directory = str(path.parent)
        prefix_length = 0 if is_bag_manifest else _measure_foreign_prefix(path.parent, entries, listings)
        for name, checksum in entries:
            parts = _split_path(decode_bag_path(name) if is_bag_manifest else name)[prefix_length:]
            # On POSIX a backslash, and in many bags a percent sign, may be part of the name.
            candidates = (listings.resolve_path(directory, each) for each in (parts, name.split("/")) if parts)
            target = next(filter(None, candidates), None)
            if not target and len(entries) == 1 and not is_bag_manifest:
                target = listings.resolve_sidecar(path)
            if target:
                self._checksums[target] = (*self._checksums.get(target, ()), checksum)
            elif parts or Path(path.stem).suffix:
                missing_path = Path(os.path.normpath(path.parent.joinpath(*(parts or [path.stem]))))
                self._missing[missing_path] = escape_surrogates(f"It is listed in {path.name}, but it is missing.")
            else:
                self._notices.append(f"{path} does not say which file its checksum is for, so it was not checked.")


def _measure_foreign_prefix(directory: Path, entries: Sequence[ListEntry], listings: _Listings) -> int:
    """Return how many leading components to drop from paths that were written elsewhere, such as `D:\\job\\a.tif`."""
    paths = [_split_path(entry.name) for entry in entries]
    if not paths or not (prefix := os.path.commonprefix([parts[:-1] for parts in paths])):  # noqa: RUF071 (lists)
        return 0
    is_absolute = bool(PureWindowsPath(entries[0].name).root)
    lengths = [0] + [
        length for length, part in enumerate(prefix, 1) if is_absolute or fold_name(part) == fold_name(directory.name)
    ]
    sample = paths[:: len(paths) // 100 + 1]
    return max(lengths, key=lambda length: sum(bool(listings.resolve_path(str(directory), p[length:])) for p in sample))
