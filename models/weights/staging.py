"""Keep a copy of the runtime weights on the fastest local disk.

Loading only looks up an existing copy. Measurement, copying and repair happen in the background.
"""

import contextlib
import hashlib
import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from threading import Event

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from ...control import disks
from ...control.durability import write_file_atomically
from ..errors import ModelError
from ..home import get_home_directory
from ..network import Progress
from . import store

MIN_SECONDS_SAVED = 0.5
MIN_SPEEDUP = 2.0
RESERVED_BYTES = 2_000_000_000
MEASUREMENT_LIFETIME_SECONDS = 30 * 86_400
_STATE_NAME = "staging.json"

type FileStamp = tuple[int, int, int]

_loaded_paths: set[Path] = set()


class StagedCopy(BaseModel):
    path: Path
    sha256: str
    source_stamp: FileStamp
    stamp: FileStamp

    def is_current(self, source: Path) -> bool:
        with contextlib.suppress(OSError):
            stamps = _read_stamp(source), _read_stamp(self.path)
            return stamps == (self.source_stamp, self.stamp) and disks.is_private_directory(self.path.parent)
        return False


class StagingState(BaseModel):
    """The measurements and copies. If it is lost, the disks are measured again."""

    ram_disk: bool = False
    measured_at: float = 0
    store_speed: float = 0
    speeds: dict[Path, float] = {}
    """Bytes per second, by the staging directory of each other disk."""
    copies: dict[Path, StagedCopy] = {}
    decisions: dict[Path, str] = {}


def _load_state() -> StagingState:
    try:
        return StagingState.model_validate_json((get_home_directory() / _STATE_NAME).read_bytes())
    except OSError, ValidationError:
        return StagingState()


def _read_stamp(path: Path) -> FileStamp:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def get_fastest_copy(source: Path) -> Path:
    """Return the staged copy if neither file has changed since it was verified, and otherwise `source`."""
    if not source.is_relative_to(get_home_directory()):
        return source
    _loaded_paths.add(source)
    copy = _load_state().copies.get(source)
    return copy.path if copy and copy.is_current(source) else source


def get_fastest_external_data(source: Path) -> Path:
    """A graph refers to its external data by name, so only a copy with the same name can replace it."""
    copy = get_fastest_copy(source)
    return copy if copy.name == source.name else source


def get_staging_decisions() -> dict[Path, str]:
    return _load_state().decisions


def stage_loaded_files() -> None:
    """Stage the files that this process has loaded. Errors are ignored, because staging is optional."""
    with contextlib.suppress(OSError):
        stage_files(set(_loaded_paths))


def stage_files(sources: Iterable[Path], *, remeasure: bool = False, ram_disk: bool | None = None) -> StagingState:
    """Measure the disks if due, create or repair copies, and delete stale ones. `ram_disk` is persisted."""
    sources = sorted(sources, key=lambda path: -path.stat().st_size)
    with FileLock(get_home_directory() / "staging.lock"):
        state, previous = _load_state(), _load_state()
        state.ram_disk = state.ram_disk if ram_disk is None else ram_disk
        is_expired = time.time() - state.measured_at > MEASUREMENT_LIFETIME_SECONDS
        if sources and (remeasure or is_expired or state.ram_disk != previous.ram_disk):
            _measure_disks(state, sources[0])
        state.copies = {source: copy for source, copy in state.copies.items() if copy.is_current(source)}
        state.decisions = {source: decision for source, decision in state.decisions.items() if source.exists()}
        state.decisions |= {source: _stage_file(state, source) for source in sources}
        if state != previous:
            write_file_atomically(get_home_directory() / _STATE_NAME, state.model_dump_json(indent=1))
        for directory in filter(disks.is_private_directory, {*previous.speeds, *state.speeds}):
            for stale_path in set(directory.iterdir()) - {copy.path for copy in state.copies.values()}:
                stale_path.unlink()
    return state


def _measure_disks(state: StagingState, sample_path: Path) -> None:
    # Each store has its own directory, so that cleanup never deletes another store's copies.
    name = "albumen-staged-" + hashlib.sha256(os.fsencode(get_home_directory())).hexdigest()[:12]
    state.store_speed, state.speeds = disks.measure_read_speed(sample_path), {}
    for directory in disks.list_local_directories(include_ram_disks=state.ram_disk):
        if directory.stat().st_dev != sample_path.stat().st_dev:
            with contextlib.suppress(OSError):
                state.speeds[directory / name] = disks.probe_disk_speed(directory)
    state.measured_at = time.time()


def _stage_file(state: StagingState, source: Path) -> str:
    size, copy = source.stat().st_size, state.copies.pop(source, None)
    if not state.speeds:
        return "left in the store: there is no other local disk"
    for directory, speed in sorted(state.speeds.items(), key=lambda item: -item[1]):
        seconds_saved = size / state.store_speed - size / speed
        if speed < MIN_SPEEDUP * state.store_speed or seconds_saved < MIN_SECONDS_SAVED:
            return "left in the store: no other disk with free space is much faster"
        with contextlib.suppress(OSError, ModelError):
            if not (copy and copy.path.parent == directory and store.hash_file(copy.path) == copy.sha256):
                if shutil.disk_usage(directory.parent).free < size + RESERVED_BYTES:
                    continue
                copy = _create_copy(source, directory)
            state.copies[source] = copy
            return f"staged in {directory}, which saves about {seconds_saved:.1f} s at each cold start"
    return "left in the store: no faster disk has enough free space"


def _create_copy(source: Path, directory: Path) -> StagedCopy:
    directory.mkdir(mode=0o700, exist_ok=True)
    if not disks.is_private_directory(directory):
        raise PermissionError(f"Other users can write to {directory}.")
    source_stamp, digest = _read_stamp(source), store.hash_file(source)
    path = directory / f"{digest[:16]}{source.suffix}"
    with source.open("rb") as file:
        store.write_verified_file(file, path, digest, Progress("Staging"), lambda progress: None, Event())
    return StagedCopy(path=path, sha256=digest, source_stamp=source_stamp, stamp=_read_stamp(path))
