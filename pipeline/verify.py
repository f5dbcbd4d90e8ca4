"""Recheck every hash that an output directory or a BagIt bag records."""

import functools
import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from .errors import CannotStart
from .filesystem import hash_file, is_reachable
from .fixity import Checksum, compute_file_digests
from .layout import MANIFEST_NAME, escape_surrogates, get_state_directory
from .processing.corrections import NO_CORRECTIONS
from .records import SourceRecord
from .sources.bags import is_bag, read_bag
from .storage.access import get_schema_version, open_scratch_copy
from .storage.commit import reconcile_pending_commits
from .storage.corrections import CorrectionsByPart
from .storage.manifest import list_row_files, read_manifest

type FileRole = Literal["result", "cutout", "copy", "superseded", "source", "manifest", "payload", "tag file"]
THREAD_COUNT = 4
_BATCH_SIZE = 256
_ROLES: dict[str, FileRole] = {"restored": "result", "output": "result", "cutout": "cutout"}


@dataclass(frozen=True)
class Finding:
    path: str
    """As the manifest gives it."""
    role: FileRole
    state: Literal["missing", "changed", "unreadable", "unlisted"]
    detail: str = ""


@dataclass
class VerificationReport:
    intact: int = 0
    findings: list[Finding] = field(default_factory=list)
    unreached: dict[str, int] = field(default_factory=dict)
    """How many sources could not be checked, by the directory that cannot be reached."""
    unchecked: list[str] = field(default_factory=list)
    """A sentence for everything else that could not be checked."""

    @property
    def succeeded(self) -> bool:
        return not (self.findings or self.unreached or self.unchecked)


class _Expectation(NamedTuple):
    path: Path
    name: str
    role: FileRole
    hashes: tuple[str, ...]
    """The SHA-256 must be one of these."""
    checksums: tuple[Checksum, ...] = ()
    """In a bag, all of these must match instead."""


def verify(
    output: Path | str,
    *,
    report: Callable[[int, int], None] = lambda done, total: None,
    cancel: threading.Event | None = None,
) -> VerificationReport:
    """Read every byte, whatever the sizes and times say, and write nothing.

    A directory with a manifest and no journal, such as a bag's `data`, is checked against the manifest.
    """
    result = VerificationReport()
    expectations = list(dict.fromkeys(_list_expectations(Path(output).resolve(), result)))
    report(0, len(expectations))
    pool = ThreadPoolExecutor(THREAD_COUNT, "verify")
    try:
        batches = (pool.map(_check_file, batch) for batch in itertools.batched(expectations, _BATCH_SIZE, strict=False))
        for count, finding in enumerate(itertools.chain.from_iterable(batches), 1):
            if finding:
                result.findings.append(finding)
            else:
                result.intact += 1
            report(count, len(expectations))
            if cancel and cancel.is_set() and count < len(expectations):
                result.unchecked.append(f"It was cancelled with {len(expectations) - count:,} files unchecked.")
                break
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return result


def _list_expectations(directory: Path, result: VerificationReport) -> Iterator[_Expectation]:
    if get_schema_version(directory):
        yield from _list_journaled_files(directory, result)
        return
    if is_bag(directory):
        yield from _list_bagged_files(directory, result)
        return
    if get_state_directory(directory).is_dir():
        result.unchecked.append(
            "The journal is missing or empty, so only the files in the manifest were checked, and no source. "
            "`albumen restore` rebuilds it."
        )
    try:
        for row in read_manifest(directory / MANIFEST_NAME):
            for column, path, sha256 in list_row_files(row):
                yield _Expectation(directory / path, path, _ROLES.get(column, "copy"), (sha256,))
    except FileNotFoundError, NotADirectoryError:
        raise CannotStart(f"{directory} is not a folder of Albumen's results: it has no journal or manifest.") from None
    except (OSError, ValueError) as error:
        raise CannotStart(
            f"{directory} has no journal, and its {MANIFEST_NAME} cannot be read as Albumen's."
        ) from error


def _list_bagged_files(directory: Path, result: VerificationReport) -> Iterator[_Expectation]:
    bag = read_bag(directory)
    result.findings += [Finding(name, "payload", "unlisted") for name in bag.unlisted]
    result.unchecked += bag.defects
    for name, checksums in bag.checksums.items():
        role = "payload" if name.startswith("data/") else "tag file"
        yield _Expectation(directory / name, name, role, (), tuple(checksums))


def _list_journaled_files(directory: Path, result: VerificationReport) -> Iterator[_Expectation]:
    check_reachable, unreached = functools.cache(is_reachable), Counter[str]()
    with open_scratch_copy(directory) as journal:
        reconcile_pending_commits(journal)
        if hashes := journal.get_notes("manifest_hash"):
            yield _Expectation(directory / MANIFEST_NAME, MANIFEST_NAME, "manifest", tuple(hashes))
        corrections = journal.corrections.load_all()
        for record, root_path in journal.iterate_located_records():
            is_retired = _is_retired(record, corrections.get(record.photo_id, {}))
            for role, file in (item for each in record.results for item in each.files.items()):
                if not is_retired or (directory / file.path).exists():
                    yield _Expectation(directory / file.path, file.path, _ROLES.get(role, "copy"), (file.sha256,))
            for file in record.superseded:
                if (directory / file.path).exists():
                    yield _Expectation(directory / file.path, file.path, "superseded", (file.sha256,))
            if not record.sha256 or is_retired:
                continue
            if check_reachable(root_path):
                yield _Expectation(root_path / record.path, record.source, "source", (record.sha256,))
            else:
                unreached[escape_surrogates(str(root_path))] += 1
    result.unreached = dict(unreached)


def _is_retired(record: SourceRecord, parts: CorrectionsByPart) -> bool:
    """Rejecting the results of a replaced source acknowledges that the source is gone."""
    photos = (result for result in record.results if not result.outlines)
    return record.is_replaced and all(parts.get(result.part, NO_CORRECTIONS).review == "reject" for result in photos)


def _check_file(expected: _Expectation) -> Finding | None:
    try:
        if expected.checksums:
            digests = compute_file_digests(expected.path, {checksum.algorithm for checksum in expected.checksums})
            is_intact = all(digests[checksum.algorithm] == checksum.digest for checksum in expected.checksums)
        else:
            is_intact = hash_file(expected.path) in expected.hashes
        return None if is_intact else Finding(expected.name, expected.role, "changed")
    except FileNotFoundError, NotADirectoryError:
        return Finding(expected.name, expected.role, "missing")
    except OSError as error:
        return Finding(expected.name, expected.role, "unreadable", error.strerror or "")
