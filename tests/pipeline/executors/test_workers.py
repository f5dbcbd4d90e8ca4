"""The local executor, with real worker processes that really crash and hang."""

import os
import signal
import sys
import threading

import psutil
import pytest
import tifffile
from fault_injection import FAULTY_WIDTH, create_fault_environment
from output_files import hash_result_pixels, list_files, read_failures
from polling import wait_until
from synthetic_scans import create_scan, create_scans

from albumen.pipeline import CannotStart, PhotoError, Recipe, Workers
from albumen.pipeline.events import Finished, Started
from albumen.pipeline.executors.local import launcher, process

BUSY_CHILD = """
import os, pathlib, time
deadline = time.time() + 4.5
while time.time() < deadline:
    sum(range(200_000)), time.sleep(0.02)
pathlib.Path({pid_path!r}).write_text(str(os.getpid()))
time.sleep(1000)
"""


@pytest.fixture(scope="module")
def workers():
    with Workers() as workers:
        yield workers


@pytest.fixture
def inject_fault(tmp_path, monkeypatch):
    def inject_fault(statement):
        for name, value in create_fault_environment(tmp_path / "fault", statement).items():
            monkeypatch.setenv(name, value)

    return inject_fault


@pytest.mark.parametrize(
    ("statement", "timeout_seconds", "expected_cause"),
    [
        ("ctypes.string_at(0)", 30, "crashed (signal 11)"),
        ("os.kill(os.getpid(), signal.SIGSTOP)", 2, "stopped responding"),
        ("time.sleep(1000)", 0.4, "stopped responding"),
        ("bytes(1 << 50)", 30, "not enough memory"),
    ],
)
def test_only_faulty_photo_fails(
    run_job, source_directory, output_directory, inject_fault, statement, timeout_seconds, expected_cause
):
    inject_fault(statement)
    create_scans(source_directory, 6)
    create_scan(source_directory / "002.jpg", FAULTY_WIDTH, 50)
    with Workers(timeout_seconds) as workers:
        assert run_job(workers).counts.done == 5
    [(source_name, message)] = read_failures(output_directory).items()
    assert source_name == "002.jpg" and expected_cause in message
    assert len(list_files(output_directory)) == len(hash_result_pixels(output_directory)) + 1 == 6


def test_internal_error_is_logged_in_parent(run_job, source_directory, output_directory, inject_fault, caplog):
    inject_fault("raise KeyError('injected')")
    create_scan(source_directory / "a.jpg", FAULTY_WIDTH, 50)
    run_job()
    assert "internal error" in read_failures(output_directory)["a.jpg"]
    assert "Traceback" in caplog.text and "injected" in caplog.text


def test_worker_does_not_read_standard_input(run_job, source_directory, inject_fault):
    """On Windows a pending read of standard input deadlocks a DLL that is loading."""
    inject_fault("assert os.path.samestat(os.fstat(0), os.stat(os.devnull))")
    create_scan(source_directory / "a.jpg", FAULTY_WIDTH, 50)
    assert run_job().succeeded


def test_killed_worker_loses_no_photo(run_job, source_directory, workers):
    create_scans(source_directory, 30)
    killed_pids = []

    def kill_once(job, event):
        if isinstance(event, Finished) and not killed_pids:
            killed_pids.append(workers.pid)
            os.kill(workers.pid, signal.SIGKILL)

    assert run_job(workers, kill_once, pace=3000).counts.done == 30
    assert wait_until(lambda: not psutil.pid_exists(killed_pids[0]))


def test_import_error_in_worker_is_reported(run_job, source_directory, tmp_path, monkeypatch):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    create_scan(source_directory / "a.jpg")
    with pytest.raises(CannotStart, match="libGL is missing"):
        run_job()


def test_watchdog_reads_and_kills_process_tree(tmp_path, monkeypatch):
    """Simulates a Windows virtual environment, whose launcher idles while its child computes without messages."""
    child = BUSY_CHILD.format(pid_path=str(tmp_path / "pid"))
    (script := tmp_path / "launcher").write_text(
        f"#!{sys.executable}\nimport subprocess, sys\nsubprocess.run([sys.executable, '-c', {child!r}])"
    )
    script.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(script))
    reasons = []
    process.WorkerProcess(lambda *_: None, lambda _, reason: reasons.append(reason), timeout_seconds=2)
    assert wait_until(lambda: reasons) == ["stopped responding"]
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_photo_over_memory_limit_fails_alone(run_job, source_directory, output_directory, workers):
    create_scans(source_directory, 2)
    tifffile.imwrite(source_directory / "sparse.tif", shape=(20_000, 30_000, 3), dtype="uint16")
    assert run_job(workers, memory="4GB").counts.done == 2
    assert "the memory limit is 4.00 GB" in read_failures(output_directory)["sparse.tif"]
    with pytest.raises(CannotStart, match="too low"):
        run_job(workers, recipe=Recipe(colorize=False, format="png"), memory="20MB")


def test_pace_limits_rate(run_job, source_directory, workers):
    create_scans(source_directory, 6)
    assert run_job(workers, pace=300).seconds > 4.5 * 60 / 300


def test_preview_is_served_during_job(run_job, source_directory, workers):
    paths, previews = create_scans(source_directory, 3), []

    def request_preview(job, event):
        if isinstance(event, Started):
            previews.append(workers.preview(paths[0], Recipe()).result(120))

    assert run_job(workers, request_preview, pace=200).succeeded and previews[0].colourised


def test_preview_error_names_cause_and_later_request_supersedes_earlier(source_directory, workers):
    (empty_path := source_directory / "empty.jpg").touch()
    path = create_scan(source_directory / "a.jpg")
    futures = [workers.preview(path, Recipe(saturation=index / 10)) for index in range(10)]
    with pytest.raises(PhotoError, match="empty"):
        workers.preview(empty_path, Recipe()).result(120)
    assert all(future.done() for future in futures) and any(future.cancelled() for future in futures)


def test_job_leaves_no_thread_or_process(run_job, source_directory):
    create_scan(source_directory / "a.jpg")
    threads, children = set(threading.enumerate()), set(psutil.Process().children())
    run_job()
    assert wait_until(lambda: set(threading.enumerate()) <= threads and set(psutil.Process().children()) <= children)


def test_prelaunched_process_is_used_once(run_job, source_directory):
    create_scan(source_directory / "a.jpg")
    children = set(psutil.Process().children())
    launcher.prelaunch_process()
    [child] = set(psutil.Process().children()) - children
    with Workers() as workers:
        assert run_job(workers).succeeded and workers.pid == child.pid
        workers.close()
        assert workers.start_process().pid != child.pid
