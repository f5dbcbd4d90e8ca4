"""Open a journal: take the writer's lock, and create, migrate or rebuild the database as needed."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import CannotStart
from ..layout import get_journal_path, get_state_directory
from .corrections import CorrectionStore, ScratchCorrectionStore
from .journal import SCHEMA, SCHEMA_VERSION, Journal
from .migrations import MIGRATIONS
from .rebuild import rebuild_journal

BUSY_TIMEOUT_SECONDS = 60


class OutputUnavailable(CannotStart):
    """The output directory is locked by another writer, or is read-only."""


@contextlib.contextmanager
def open_for_writing(output_directory: Path) -> Iterator[Journal]:
    state_directory = get_state_directory(output_directory)
    lock = FileLock(state_directory / "lock", timeout=0, thread_local=False)
    try:
        state_directory.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        message = f"Another run is writing to {output_directory}. Wait for it, or choose another folder."
        raise OutputUnavailable(message) from None
    except OSError as error:
        message = f"The output folder {output_directory} cannot be written to: {error.strerror}."
        raise OutputUnavailable(message) from error
    try:
        connection = _connect(output_directory)
        with contextlib.closing(Journal(output_directory, connection, CorrectionStore(output_directory))) as journal:
            _upgrade_schema(journal)
            yield journal
    finally:
        lock.release()


@contextlib.contextmanager
def open_for_reading(output_directory: Path) -> Iterator[Journal]:
    """Take no lock, unless the journal first has to be migrated. If it cannot be, read a migrated copy."""
    if not get_journal_path(output_directory).is_file():
        raise CannotStart(f"{output_directory} is not a folder of Albumen's results: it has no journal in .albumen.")
    if get_schema_version(output_directory) < SCHEMA_VERSION:
        try:
            with open_for_writing(output_directory):
                pass
        except OutputUnavailable:
            with open_scratch_copy(output_directory) as journal:
                yield journal
            return
    connection = _connect(output_directory)
    with contextlib.closing(Journal(output_directory, connection, CorrectionStore(output_directory))) as journal:
        yield journal


@contextlib.contextmanager
def open_scratch_copy(output_directory: Path) -> Iterator[Journal]:
    """Open a temporary copy whose changes are discarded. Nothing in `output_directory` is written."""
    connection = sqlite3.connect("", check_same_thread=False)
    with contextlib.closing(Journal(output_directory, connection, ScratchCorrectionStore(output_directory))) as journal:
        if get_schema_version(output_directory):
            with contextlib.closing(_connect(output_directory)) as original:
                original.backup(connection)
        _upgrade_schema(journal)
        yield journal


def get_schema_version(output_directory: Path) -> int:
    """Return 0 for a journal that is missing or empty."""
    if not get_journal_path(output_directory).is_file():
        return 0
    with contextlib.closing(_connect(output_directory)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def _connect(output_directory: Path) -> sqlite3.Connection:
    path = get_journal_path(output_directory)
    with contextlib.ExitStack() as on_failure:
        try:
            connection = sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS, check_same_thread=False)
            on_failure.callback(connection.close)
            # On a share, each page that a transaction touches costs four round trips, so pages are large.
            connection.executescript("PRAGMA page_size = 32768; PRAGMA fullfsync = ON")
            version = connection.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.OperationalError as error:
            raise CannotStart(f"The journal {path} cannot be opened: {error}.") from error
        except sqlite3.DatabaseError as error:
            message = f"The journal {path} is damaged ({error}). Move it away, and the next run rebuilds it."
            raise CannotStart(message) from error
        if version > SCHEMA_VERSION:
            raise CannotStart(f"{output_directory} was written by a newer Albumen. Update Albumen to use it.")
        on_failure.pop_all()
    return connection


def _upgrade_schema(journal: Journal) -> None:
    """Run in one transaction, so that an interrupted upgrade leaves the earlier version intact."""
    with journal.transaction():
        version = journal.execute("PRAGMA user_version")[0][0]
        if version == SCHEMA_VERSION:
            return
        if version == 0:
            for statement in SCHEMA:
                journal.execute(statement)
            rebuild_journal(journal)
        for old_version in range(version or SCHEMA_VERSION, SCHEMA_VERSION):
            MIGRATIONS[old_version](journal)
        journal.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
