"""Check that a worker has the same code, models and files as the coordinator."""

import functools
import hashlib
import itertools
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from .... import assets
from ....models.catalog.resolution import ModelReference, create_reference
from ...errors import CannotStart
from ...filesystem import hash_file
from ...processing.task import Task, TaskResult
from ...readers.registry import SUFFIXES
from ..protocol import JobSpecification

SAMPLE_COUNT, SAMPLE_BYTES, MAX_SCANNED_DIRECTORY_COUNT = 8, 1 << 16, 100


@functools.cache
def describe_installation() -> dict[str, str]:
    """Plain data, so that the coordinator can read the answer of any version."""
    source_hash = hashlib.sha256()
    for package in ("control", "models", "pipeline"):
        for path in sorted(Path(str(files(f"albumen.{package}"))).rglob("*.py"), key=Path.as_posix):
            # Git may convert line endings on Windows.
            source_hash.update(path.read_bytes().replace(b"\r\n", b"\n"))
    model_paths = sorted(
        path for path in Path(assets.__path__[0]).iterdir() if path.suffix in (".onnx", ".npy", ".npz")
    )
    model_digests = {f"model {path.name}": hash_file(path)[:12] for path in model_paths}
    return {"Albumen version": version("albumen"), "source code": source_hash.hexdigest()[:12], **model_digests}


def check_installation(actual: dict[str, str]) -> None:
    for name, expected in describe_installation().items():
        if actual.get(name) != expected:
            raise CannotStart(f"its {name} is {actual.get(name, 'missing')}, and this computer's is {expected}")


@dataclass(frozen=True)
class StorageProbe:
    """Files by which a worker proves that it sees the coordinator's directories."""

    marker_path: Path
    """An empty file with a random name in the temporary directory."""
    samples: dict[Path, str]


def create_storage_probe(job: JobSpecification) -> StorageProbe:
    marker_path = job.temporary_directory / f"probe-{secrets.token_hex(8)}"
    marker_path.touch()
    samples = {}
    for directory in job.source_directories:
        for path in itertools.islice(_iterate_photos(directory, job.output_directory), SAMPLE_COUNT):
            if digest := _hash_sample(path):
                samples[path] = digest
    return StorageProbe(marker_path, samples)


def check_storage(job: JobSpecification, probe: StorageProbe) -> None:
    """Runs on the worker, with mapped paths."""
    advice = "Mount the shared folder there, or use --path-map"
    try:
        probe.marker_path.unlink()
    except FileNotFoundError:
        raise CannotStart(f"{job.output_directory} there is not this job's output folder. {advice}") from None
    except OSError as error:
        raise CannotStart(f"it cannot write to {job.output_directory}: {error.strerror}") from error
    for directory in job.source_directories:
        if not directory.is_dir():
            raise CannotStart(f"it has no source folder {directory}. {advice}")
    for path, digest in probe.samples.items():
        if _hash_sample(path) != digest:
            raise CannotStart(f"{path} there is missing, unreadable or differs from this computer's. {advice}")


def check_model(reference: ModelReference) -> None:
    """Runs on the worker, whose store may hold other weights under the same name."""
    if (path := reference.custom_path) and not path.is_file():
        raise CannotStart(f"it has no model file {path}. Put the file on shared storage, or use --path-map")
    actual = create_reference(reference.descriptor, hash_file(path) if path else "", path)
    if (actual.digest, actual.identity) != (reference.digest, reference.identity):
        raise CannotStart(
            f"its model {reference.name} is {actual.identity}, and this computer's is {reference.identity}"
        )


def has_read_same_source(task: Task, result: TaskResult) -> bool:
    """Whether the file that the worker read is the coordinator's. The probe covers only a sample."""
    try:
        status = task.source_path.stat()
        has_same_status = (status.st_size, status.st_mtime_ns) == (result.size, result.modified_ns)
        return has_same_status or hash_file(task.source_path) == result.source_sha256
    except OSError:
        return False


def _iterate_photos(directory: Path, output_directory: Path) -> Iterator[Path]:
    for parent, directory_names, file_names in itertools.islice(directory.walk(), MAX_SCANNED_DIRECTORY_COUNT):
        directory_names[:] = [name for name in directory_names if parent / name != output_directory]
        yield from (parent / name for name in file_names if Path(name).suffix.lower() in SUFFIXES)


def _hash_sample(path: Path) -> str:
    """Empty if `path` is not a readable regular file."""
    try:
        if path.is_file():
            with path.open("rb") as file:
                return f"{path.stat().st_size}:{hashlib.sha256(file.read(SAMPLE_BYTES)).hexdigest()}"
    except OSError:
        pass
    return ""
