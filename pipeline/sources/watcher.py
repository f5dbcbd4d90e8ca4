"""Turn file system events below the sources of a hot folder into further sources to scan."""

import contextlib
import os
import threading
import time
from collections import defaultdict
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path

from ..errors import StorageLost
from ..filesystem import create_source_lost_error
from ..layout import STATE_DIRECTORY_NAME
from ..metadata.sidecars import SIDECAR_SUFFIXES
from .checksums import is_checksum_file
from .completeness import CompletenessTracker, is_network_path
from .discovery import is_excluded_directory
from .roots import Source

TICK_SECONDS = 0.25
POLL_SECONDS = 2.0
RESCAN_SECONDS = 600.0
"""The interval of full scans, which make up for events that the system dropped."""


class Watcher:
    def __init__(self, sources: Sequence[Source], cancel: threading.Event) -> None:
        self.tracker = CompletenessTracker()
        self._sources, self._cancel = sources, cancel
        self._changed_paths, self._lock = set[Path](), threading.Lock()
        self._stop, self._is_listening, self._error = threading.Event(), threading.Event(), None

    def generate_sources(self) -> Generator[Sequence[Source]]:
        """Yield the job's sources, then at each tick those that need a scan, until the job is cancelled."""
        identities = self._get_directory_identities()
        listener = threading.Thread(target=self._collect_events, name="watcher", daemon=True)
        listener.start()
        try:
            self._is_listening.wait()
            full_scan_time = float("-inf")
            while not self._cancel.is_set():
                if self._error or self._get_directory_identities() != identities:
                    raise StorageLost(f"The watched folder was disconnected or replaced{self._error or ''}.")
                with self._lock:
                    paths, self._changed_paths = self._changed_paths, set()
                if time.monotonic() - full_scan_time > RESCAN_SECONDS:
                    yield self._sources
                    full_scan_time = time.monotonic()
                yield self._create_sources({*paths, *self.tracker.pop_due_paths()})
                self._cancel.wait(TICK_SECONDS)
        finally:
            self._stop.set()
            listener.join(1)

    def _get_directory_identities(self) -> list[tuple[int, int]]:
        """An unmount or a rename raises no event, but changes the device or inode at the path."""
        identities = []
        for source in self._sources:
            try:
                status = source.directory.stat()
            except OSError as error:
                raise create_source_lost_error(error, source.directory) from error
            identities.append((status.st_dev, status.st_ino))
        return identities

    def _collect_events(self) -> None:
        try:
            import watchfiles

            directories = [source.directory for source in self._sources]
            for changes in watchfiles.watch(
                *directories,
                watch_filter=None,
                debounce=int(1000 * TICK_SECONDS),
                stop_event=self._stop,
                rust_timeout=int(1000 * TICK_SECONDS),
                yield_on_timeout=True,
                force_polling=any(map(is_network_path, directories)) or None,
                poll_delay_ms=int(1000 * POLL_SECONDS),
                ignore_permission_denied=True,
            ):
                self._is_listening.set()
                with self._lock:
                    self._changed_paths.update(
                        Path(path)
                        for change, path in changes
                        if change == watchfiles.Change.added or not os.path.isdir(path)  # noqa: PTH112
                    )
        except (OSError, RuntimeError) as error:
            self._error = f" ({error})"
        finally:
            self._is_listening.set()

    def _is_watched(self, path: Path) -> bool:
        source = next((source for source in self._sources if source.contains(path)), None)
        if not source:
            return False
        directories = (parent for parent in path.parents if source.directory in parent.parents)
        return not any(map(_is_excluded, directories))

    def _create_sources(self, paths: Iterable[Path]) -> list[Source]:
        directories, names = set[Path](), defaultdict[Path, set[str]](set)
        for path in filter(self._is_watched, paths):
            if path.is_dir():
                if not _is_excluded(path):
                    directories.add(path)
            elif path.suffix.lower() in SIDECAR_SUFFIXES or is_checksum_file(path.name):
                names[path.parent].update(_list_described_names(path))
            elif path.exists():
                names[path.parent].add(path.name)
        return [
            *(Source(path) for path in sorted(directories) if directories.isdisjoint(path.parents)),
            *(
                Source(directory, tuple(sorted(file_names)), are_named=False)
                for directory, file_names in sorted(names.items())
                if file_names and directories.isdisjoint((directory, *directory.parents))
            ),
        ]


def _is_excluded(directory: Path) -> bool:
    return is_excluded_directory(directory) or (directory / STATE_DIRECTORY_NAME).is_file()


def _list_described_names(sidecar: Path) -> list[str]:
    """Return the siblings with the stem of `sidecar`, or all of them for a file that describes its whole directory."""
    with contextlib.suppress(OSError):
        names = [name for name in os.listdir(sidecar.parent) if name != sidecar.name]  # noqa: PTH208 (faster)
        stem = sidecar.name.partition(".")[0]
        return [name for name in names if stem and name.partition(".")[0] == stem] or names
    return []
