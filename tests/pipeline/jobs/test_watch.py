"""A hot folder takes each file once, and only when it is complete."""

import contextlib
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from collection_changes import read_columns
from output_files import hash_file
from polling import wait_until
from synthetic_scans import create_scan

from albumen.pipeline import Job, Recipe
from albumen.pipeline.events import Finished, Notice
from albumen.pipeline.records import FileSignature
from albumen.pipeline.sources import completeness, watcher


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    monkeypatch.setattr(completeness, "QUIET_SECONDS", 0.1)
    monkeypatch.setattr(completeness, "SUSPECT_QUIET_SECONDS", 600)
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.1)
    monkeypatch.setattr("albumen.pipeline.jobs.job.WATCH_RETRY_SECONDS", 0.1)


@pytest.fixture
def watch_directory(workers, source_directory, output_directory):
    """Yield the job's events, and a function that waits until the manifest lists some sources."""

    def wait_for_sources(*names):
        path, expected = output_directory / "manifest.csv", [(name, "done") for name in names]
        wait_until(lambda: path.exists() and read_columns(output_directory, "source", "status") == expected, 60)

    @contextlib.contextmanager
    def watch_directory():
        events, recipe = [], Recipe(colorize=False)
        job = Job(source_directory, output_directory, recipe, on_event=events.append, workers=workers, watch=True)
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(job.run)
            try:
                yield events, wait_for_sources
            finally:
                job.cancel()
                summary = future.result()
        assert (summary.outcome, summary.counts.failed) == ("cancelled", 0)

    return watch_directory


@pytest.mark.parametrize("is_network", [False, True], ids=["notifications", "polling"])
def test_arrivals_are_taken_once_and_complete(
    watch_directory, source_directory, output_directory, monkeypatch, is_network
):
    monkeypatch.setattr(watcher, "is_network_path", lambda path: is_network)
    data = create_scan(source_directory.parent / "slow.tif", 200, 150).read_bytes()
    with watch_directory() as (events, wait_for_sources):
        (slow_path := source_directory / "slow.tif").write_bytes(data[:20_000].ljust(len(data), b"\0"))
        create_scan(source_directory / "a.jpg.part").rename(source_directory / "a.jpg")
        create_scan(source_directory / "@eaDir/thumbnail.jpg")
        wait_for_sources("a.jpg")
        create_scan(source_directory / "box/b.jpg")
        wait_for_sources("a.jpg", "box/b.jpg")
        with slow_path.open("r+b") as file:
            file.write(data)
        wait_for_sources("a.jpg", "box/b.jpg", "slow.tif")
    assert sum(isinstance(event, Finished) for event in events) == 3
    assert read_columns(output_directory, "source_sha256")[-1] == (hash_file(slow_path),)


def test_watching_survives_a_disconnected_share(watch_directory, source_directory, tmp_path):
    create_scan(source_directory / "a.jpg")
    with watch_directory() as (events, wait_for_sources):
        wait_for_sources("a.jpg")
        source_directory.rename(tmp_path / "away")
        wait_until(lambda: any(isinstance(event, Notice) for event in events))
        create_scan(tmp_path / "away/b.jpg")
        shutil.move(tmp_path / "away", source_directory)
        wait_for_sources("a.jpg", "b.jpg")
    assert sum(isinstance(event, Finished) for event in events) == 2


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_tracker_holds_back_truncated_preallocated_and_open_files(tmp_path, monkeypatch, suffix):
    def check_file():
        return tracker.check_file(path, FileSignature.from_stat(path.stat()))

    monkeypatch.setattr(completeness, "QUIET_SECONDS", 0)
    tracker, data = completeness.CompletenessTracker(), (path := create_scan(tmp_path / f"a{suffix}")).read_bytes()
    assert check_file()
    with path.open("ab"):
        assert not check_file()
    for content in (b"", data[: len(data) // 2], data[: len(data) // 2].ljust(len(data), b"\0")):
        path.write_bytes(content)
        assert not check_file()
    monkeypatch.setattr(completeness, "SUSPECT_QUIET_SECONDS", 0)
    assert check_file()
