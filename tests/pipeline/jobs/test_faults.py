"""Bad files, failing disks, kills, and executors that deliver late or twice."""

import contextlib
import errno
import os
import shutil
import struct
import subprocess
import sys
import zlib
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import pytest
import tifffile
from collection_changes import read_columns, save_corrections
from output_files import hash_file, hash_result_pixels, list_files, read_failures, snapshot_files
from soak import run_soak_test
from stub_executor import CopyingExecutor
from synthetic_scans import create_scan, create_scans

from albumen.control import durability
from albumen.pipeline import CannotStart, Collection
from albumen.pipeline.errors import StorageLost
from albumen.pipeline.filesystem import classify_read_error
from albumen.pipeline.processing.task import PageCompleted
from albumen.pipeline.storage.access import open_for_writing
from albumen.pipeline.verify import verify

# Kills a real job after its Nth rename, a moment that a random kill seldom hits.
KILLED_JOB = """
import os, sys
from albumen.pipeline import restore
replace, calls = os.replace, []
def replace_and_kill(*paths):
    calls.append(replace(*paths))
    if len(calls) == int(sys.argv[3]):
        os.kill(os.getpid(), 9)
os.replace = replace_and_kill
restore(sys.argv[1], sys.argv[2], colorize=False, cutout=True)
"""


def inject_rename_errors(monkeypatch, errors):
    """Raise each of `errors` in turn from the renames that commit results."""
    replace, errors = os.replace, iter(errors)

    def replace_or_fail(source, destination):
        if "_restored" in str(destination) and (code := next(errors, None)):
            raise OSError(code, os.strerror(code), str(source), None, str(destination))
        replace(source, destination)

    monkeypatch.setattr(os, "replace", replace_or_fail)
    monkeypatch.setattr(durability, "RETRY_DELAYS", (0, 0, 0))


def test_each_bad_file_fails_alone_with_its_cause(run_job, source_directory, output_directory):
    create_scans(source_directory, 2)
    (source_directory / "empty.jpg").touch()
    (source_directory / "text.jpg").write_text("hello")
    os.mkfifo(source_directory / "pipe.jpg")
    (source_directory / "gone.jpg").symlink_to("nowhere")
    for name in ("cut.jpg", "cut.tif", "cut.png"):
        os.truncate(path := create_scan(source_directory / name, 400, 300), path.stat().st_size // 2)
    header = b"IHDR" + struct.pack(">IIBBBBB", 40_000, 40_000, 8, 2, 0, 0, 0)
    chunk = b"\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header))
    (source_directory / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunk + b"\0\0\0\0IDAT")
    summary = run_job()
    assert (summary.outcome, summary.succeeded, summary.counts.done) == ("finished", False, 2)
    causes = {"empty.jpg": "empty", "text.jpg": "not a picture", "huge.png": "1 gigapixel", "pipe.jpg": "ordinary"}
    causes |= {"gone.jpg": "cannot be read", **dict.fromkeys(("cut.jpg", "cut.tif", "cut.png"), "cut off")}
    failures = read_failures(output_directory)
    assert failures.keys() == causes.keys()
    assert [source for source, message in failures.items() if causes[source] not in message] == []
    assert set(list_files(output_directory)) == {"000_restored.jpg", "001_restored.jpg", "manifest.csv"}


@pytest.mark.parametrize(("name", "cause"), [("missing", "No such file"), ("scans", "No photos")])
def test_no_sources_is_an_error(run_job, tmp_path, name, cause):
    with pytest.raises(CannotStart, match=cause):
        run_job(tmp_path / name)


def test_unwritable_result_fails_only_its_photo(run_job, source_directory, output_directory):
    create_scan(source_directory / "box/a.jpg")
    create_scan(source_directory / "b.jpg")
    output_directory.mkdir()
    (output_directory / "box").write_text("a file in place of the directory")
    assert run_job().counts.done == 1
    assert "cannot be written" in read_failures(output_directory)["box/a.jpg"]


def test_briefly_refused_rename_is_retried(run_job, source_directory, monkeypatch):
    create_scan(source_directory / "a.jpg")
    inject_rename_errors(monkeypatch, [errno.EACCES] * 3)
    assert run_job().succeeded


def test_refused_rename_keeps_the_earlier_result(run_job, source_directory, output_directory, monkeypatch):
    create_scan(source_directory / "a.jpg")
    run_job()
    before = hash_file(output_directory / "a_restored.jpg")
    save_corrections(output_directory, "a.jpg", turns=1)
    inject_rename_errors(monkeypatch, [errno.EACCES] * 4)
    assert "Permission denied" in run_job().failures[0].message
    assert hash_file(output_directory / "a_restored.jpg") == before and verify(output_directory).succeeded
    assert run_job().counts.done == 1


@pytest.mark.parametrize("code", [errno.ENAMETOOLONG, errno.ENOENT], ids=["POSIX", "Windows"])
def test_overlong_path_is_named_as_the_cause(run_job, source_directory, monkeypatch, code):
    create_scan(source_directory / ("d" * 150) / ("a" * 150 + ".jpg"))
    inject_rename_errors(monkeypatch, [code] * 2)
    assert "characters is too long" in run_job().failures[0].message


def test_disk_that_fills_before_the_manifest_is_reported(run_job, source_directory, output_directory, monkeypatch):
    def fail_sync(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    create_scan(source_directory / "a.jpg")
    with monkeypatch.context() as patch:
        summary = run_job(on_first_photo=lambda job: patch.setattr(durability, "sync_file", fail_sync))
    assert (summary.outcome, summary.manifest_written) == ("stopped", False) and "is full" in summary.message
    assert run_job().manifest_written and len(list_files(output_directory)) == 2


@pytest.mark.parametrize("name", ["scans", "scans/box", "restored"])
@pytest.mark.parametrize("leaves_mount_point", [True, False])
def test_vanished_directory_stops_the_job(run_job, source_directory, tmp_path, name, leaves_mount_point):
    def disconnect(job):
        (tmp_path / name).rename(tmp_path / "away")
        if leaves_mount_point:
            (tmp_path / name).mkdir()

    create_scan(source_directory / "a.jpg", 16, 16)
    create_scans(source_directory / "box", 7, 16, 16)
    summary = run_job(on_first_photo=disconnect, pace=120, batch_size=1)
    assert (summary.outcome, summary.counts.failed) == ("stopped", 0)
    assert ("output folder" if name == "restored" else "source folder") in summary.message
    assert "readonly" not in summary.message and summary.manifest_written == (name != "restored")
    with contextlib.suppress(FileNotFoundError):
        (tmp_path / name).rmdir()
    (tmp_path / "away").rename(tmp_path / name)
    counts = run_job().counts
    assert counts.up_to_date and (counts.done + counts.up_to_date, len(list_files(tmp_path / "restored"))) == (8, 9)


def test_unfinished_job_stays_unfinished_while_its_share_is_away(run_job, source_directory, output_directory):
    create_scans(source_directory, 3, 16, 16)
    run_job(on_first_photo=lambda job: job.cancel(), pace=1)
    source_directory.rename(source_directory.with_name("away"))
    source_directory.mkdir()
    with pytest.raises(CannotStart, match="No photos"):
        run_job()
    assert Collection(output_directory).has_unfinished_job()


def test_access_error_from_a_pulled_card_stops_the_job(source_directory, monkeypatch):
    def deny_access(path):
        raise PermissionError(errno.EACCES, "Access is denied")

    path, error = create_scan(source_directory / "a.jpg"), PermissionError(errno.EACCES, "Access is denied")
    assert not isinstance(classify_read_error(error, path), StorageLost)
    monkeypatch.setattr(os, "scandir", deny_access)
    assert isinstance(classify_read_error(error, path), StorageLost)


@pytest.fixture
def small_disk(tmp_path):
    (directory := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=4m", "none", directory]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("a tmpfs cannot be mounted here")
    yield directory
    subprocess.run(["umount", "-l", directory], check=True)


def test_full_disk_stops_the_job_and_it_resumes(run_job, source_directory, small_disk):
    def fill_disk(job):
        with contextlib.suppress(OSError):
            (small_disk / "filler").write_bytes(bytes(5 << 20))

    create_scans(source_directory, 8, 300, 200, ".tif")
    summary = run_job(output=small_disk / "out", on_first_photo=fill_disk, pace=300)
    assert (summary.outcome, summary.counts.failed) == ("stopped", 0) and "is full" in summary.message
    (small_disk / "filler").unlink()
    assert run_job(output=small_disk / "out").succeeded
    assert len(hash_result_pixels(small_disk / "out")) == len(list_files(small_disk / "out")) - 1 == 8


def test_job_that_cannot_fit_is_refused(run_job, source_directory, output_directory, monkeypatch):
    create_scans(source_directory, 4, 1000, 800, ".tif")
    monkeypatch.setattr("albumen.pipeline.jobs.estimates.get_free_bytes", lambda directory: 4_000_000)
    monkeypatch.setattr("albumen.pipeline.jobs.coordinator.SCAN_LEAD_SECONDS", 600)
    with pytest.raises(CannotStart, match="need about 10 MB"):
        run_job()
    assert not hash_result_pixels(output_directory)


def test_journal_requests_full_sync(output_directory):
    with open_for_writing(output_directory) as journal:
        assert journal.execute("PRAGMA fullfsync") == [(1,)]


def test_random_kills_corrupt_nothing(tmp_path):
    assert run_soak_test(tmp_path, kill_count=2, options=("--no-colorize", "--format", "png"), photo_count=15)


@pytest.mark.parametrize(("is_replacing", "rename_count", "redone_count"), [(False, 1, 1), (True, 1, 1), (True, 2, 0)])
def test_kill_during_a_commit(run_job, source_directory, output_directory, is_replacing, rename_count, redone_count):
    create_scan(source_directory / "a.jpg")
    if is_replacing:
        run_job(cutout=True)
        save_corrections(output_directory, "a.jpg", turns=1)
    command = [sys.executable, "-P", "-c", KILLED_JOB, source_directory, output_directory, str(rename_count)]
    assert subprocess.run(command).returncode == -9
    assert verify(output_directory).findings == []
    assert run_job(cutout=True).counts.done == redone_count
    assert set(list_files(output_directory)) == {"a_restored.jpg", "a_cutout.png", "manifest.csv"}
    assert verify(output_directory).succeeded and not (output_directory / ".albumen/tmp").exists()


def test_pages_are_committed_before_their_file_ends(run_job, source_directory, output_directory):
    class InterruptedExecutor(CopyingExecutor):
        def submit_task(self, task):
            result = self.create_result(task)
            self.on_event(PageCompleted(task.task_id, result.source_sha256, result.results))
            return Future()

    pages = np.random.default_rng(0).integers(0, 255, (12, 8, 8), np.uint8)
    tifffile.imwrite(source_directory / "a.tif", pages, photometric="minisblack", metadata=None)

    def cancel_after_first_page(job, event):
        if (output_directory / "a_restored.tif").exists():
            job.cancel()

    assert run_job(workers=InterruptedExecutor(), on_event=cancel_after_first_page).outcome == "cancelled"
    assert Collection(output_directory).has_unfinished_job()
    assert run_job().counts.done == 1
    assert [part for (part,) in read_columns(output_directory, "part")] == ["", *(f"p{n}" for n in range(2, 13))]
    assert verify(output_directory).succeeded and not Collection(output_directory).has_unfinished_job()


def test_duplicate_and_late_deliveries_change_nothing(run_job, source_directory, output_directory):
    class RepeatingExecutor(CopyingExecutor):
        def submit_task(self, task):
            self.last_task, future = task, super().submit_task(task)
            for result in (self.create_result(task), self.create_result(task)):
                self.on_event(result)
            return future

    create_scans(source_directory, 3)
    executor = RepeatingExecutor()
    assert run_job(workers=executor).counts.done == 3
    before = snapshot_files(output_directory)
    with pytest.raises(FileNotFoundError):
        executor.create_result(executor.last_task)
    assert snapshot_files(output_directory) == before and len(before) == 4
    assert not list(Path(output_directory, ".albumen").rglob("*.jpg"))
