"""Describe the computer, measure a source directory's read speed, and give advice. The fields are `doctor --json`."""

import contextlib
import platform
import shutil
import statistics
import time
from dataclasses import dataclass, field
from pathlib import Path

from ..control import disks, limits
from ..models import library
from ..models.runtimes import devices
from ..models.weights import staging, store
from .errors import CannotStart
from .sources.discovery import walk_directory

SAMPLE_COUNT = 12
LISTING_TIMEOUT_SECONDS = 5
SLOW_BYTES_PER_SECOND = 60_000_000
SLOW_OPEN_SECONDS = 0.005
LARGE_FILE_BYTES = 10_000_000
LOW_MEMORY_BYTES = 1_500_000_000


@dataclass(frozen=True)
class DiskMeasurement:
    folder: Path
    free: int
    speed: float
    """Bytes per second without the page cache, or 0 if the measurement failed."""


@dataclass(frozen=True)
class SourceMeasurement:
    photos: int
    listed_all: bool
    bytes: int
    speed: float
    """Bytes per second without the page cache, reading one file at a time."""
    seconds_to_open: float


@dataclass
class Diagnosis:
    system: str
    cores: int
    free_memory: int
    devices: dict[str, str]
    disks: list[DiskMeasurement]
    models: dict[str, str]
    staging: dict[str, str]
    source: SourceMeasurement | None
    advice: list[str] = field(default_factory=list)


def diagnose_system(source_directory: Path | None = None) -> Diagnosis:
    store_directory = store.get_store_directory()
    diagnosis = Diagnosis(
        f"{platform.platform()}, Python {platform.python_version()}",
        limits.get_core_count(),
        limits.get_free_memory(),
        devices.describe_devices(),
        [_measure_disk(directory) for directory in disks.list_local_directories()],
        {status.name: status.state for status in library.list_model_statuses()},
        {str(path.relative_to(store_directory)): text for path, text in staging.get_staging_decisions().items()},
        _measure_source(source_directory) if source_directory else None,
    )
    diagnosis.advice = _list_advice(diagnosis)
    return diagnosis


def _measure_disk(directory: Path) -> DiskMeasurement:
    speed = 0
    with contextlib.suppress(OSError):
        speed = round(disks.probe_disk_speed(directory))
    return DiskMeasurement(directory, shutil.disk_usage(directory).free, speed)


def _measure_source(directory: Path) -> SourceMeasurement:
    if not directory.is_dir():
        raise CannotStart(f"{directory} is not a folder.")
    files, deadline, is_complete = [], time.monotonic() + LISTING_TIMEOUT_SECONDS, True
    for batch in walk_directory(directory, store.get_store_directory()):
        files += [
            (batch.directory / file.name, file.signature.size) for file in batch.files if file.status == "waiting"
        ]
        if not (is_complete := time.monotonic() < deadline):
            break
    open_seconds, speeds = [], []
    for path, _ in files[:: max(1, len(files) // SAMPLE_COUNT)][:SAMPLE_COUNT]:
        with contextlib.suppress(OSError):
            start_time = time.perf_counter()
            path.open("rb", buffering=0).close()
            open_seconds.append(time.perf_counter() - start_time)
            speeds.append(disks.measure_read_speed(path))
    speed, latency = statistics.median(speeds or [0]), statistics.median(open_seconds or [0])
    return SourceMeasurement(len(files), is_complete, sum(size for _, size in files), speed, latency)


def _list_advice(diagnosis: Diagnosis) -> list[str]:
    advice, source = [], diagnosis.source
    if diagnosis.models["builtin"] != "ready":
        advice.append("Run `albumen models get` while there is a network, or `albumen models import FILE` without.")
    if devices.has_gpu() and diagnosis.devices["Usable devices"] == "cpu":
        advice.append("There is a GPU that cannot be used. The lines on devices say why, and what to install.")
    if diagnosis.free_memory < LOW_MEMORY_BYTES:
        advice.append("Little memory is free, so large scans will go one at a time. Close other programs.")
    if source and not source.photos:
        advice.append("No photos were found in that folder.")
    elif source and source.seconds_to_open > SLOW_OPEN_SECONDS:
        advice.append("That folder has a high latency. Albumen reads ahead to hide it; a cable is faster than Wi-Fi.")
    if source and 0 < source.speed < SLOW_BYTES_PER_SECOND and source.bytes > LARGE_FILE_BYTES * source.photos:
        advice.append("Reading will be the bottleneck for these large files. Use a faster link or a local disk.")
    return advice or ["Nothing here should hold Albumen back."]
