"""Jobs on real Dask schedulers and workers on loopback, which the tests kill, suspend and misconfigure."""

import shutil
import socket
import subprocess
import sys

import numpy as np
import psutil
import pytest
import tifffile
from dask_cluster import LoopbackCluster, list_process_tree, signal_process_tree
from distributed.security import Security
from fault_injection import FAULTY_WIDTH, create_fault_environment
from output_files import hash_file, hash_result_pixels, list_files, read_failures, read_manifest_rows, snapshot_files
from polling import wait_until
from synthetic_scans import create_scan, create_scans

from albumen.pipeline import CannotStart, Recipe
from albumen.pipeline.events import ClusterStatus, Finished
from albumen.pipeline.executors.cluster import executor, verification

STALLING_PACE = 0.01
"""Each worker completes one photo and then waits, however fast or slow the computer is."""


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with LoopbackCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster, tmp_path_factory):
    """Two workers, `alpha` with a nanny and `beta` without. Both segfault on a photo of `FAULTY_WIDTH`."""
    environment = create_fault_environment(tmp_path_factory.getbasetemp() / "segfault", "ctypes.string_at(0)")
    for name in {"alpha", "beta"} - shared_cluster.workers.keys():
        shared_cluster.start_worker(name, nanny=name == "alpha", environment=environment)
    return shared_cluster


@pytest.fixture
def set_timeout(monkeypatch):
    return lambda seconds: monkeypatch.setattr(executor, "TIMEOUT_SECONDS", seconds)


def call_once_when(condition, action):
    """An event handler that calls `action(job)` at the first event that satisfies `condition`."""
    calls = []
    return lambda job, event: not calls and condition(event) and calls.append(action(job))


def have_workers_completed(*names):
    def is_match(event):
        workers = event.workers if isinstance(event, ClusterStatus) else ()
        return {worker.name for worker in workers if worker.completed_count} >= set(names)

    return is_match


def remove_pace(job):
    job.adjust(job.resources.model_copy(update={"pace": None}))


def assert_complete(output_directory, count):
    expected = {"manifest.csv", *(f"{index:03}_restored.jpg" for index in range(count))}
    assert set(list_files(output_directory)) == expected and len(hash_result_pixels(output_directory)) == count
    assert [row["status"] for row in read_manifest_rows(output_directory)] == ["done"] * count


def test_results_equal_local_results(run_job, cluster, source_directory, output_directory, tmp_path):
    create_scans(source_directory, 4)
    pages = np.random.default_rng(0).integers(0, 255, (3, 40, 60), np.uint8)
    tifffile.imwrite(source_directory / "pages.tif", pages, photometric="minisblack")
    (source_directory / "empty.jpg").touch()
    recipe = Recipe(cutout=True, dust=True)
    summary = run_job(recipe=recipe, cluster=cluster.address)
    run_job(recipe=recipe, output=tmp_path / "local")
    actual, expected = (
        {name: hash_file(path) for name, path in list_files(directory).items() if name != "manifest.csv"}
        for directory in (output_directory, tmp_path / "local")
    )
    assert actual == expected and len(actual) == 14
    assert (summary.counts.done, list(read_failures(output_directory))) == (5, ["empty.jpg"])
    assert run_job(recipe=recipe, cluster=cluster.address).counts.up_to_date == 5


def test_pause_resume_and_status_events(run_job, cluster, source_directory, output_directory):
    create_scans(source_directory, 16)
    paused_statuses = []

    def pause_then_resume(job, event):
        if have_workers_completed("alpha", "beta")(event) and len(paused_statuses) < 4:
            paused_statuses.append(event)
            job.resume() if len(paused_statuses) == 4 else job.pause()
            remove_pace(job)
            assert not [item for item in psutil.Process().net_connections() if item.status == psutil.CONN_LISTEN]

    summary = run_job(on_event=pause_then_resume, cluster=cluster.address, pace=STALLING_PACE)
    assert summary.succeeded and summary.peak_memory > 0 and not summary.notices
    workers = paused_statuses[-1].workers
    assert [(worker.completed_count, worker.running_count, worker.device) for worker in workers] == [(1, 0, "cpu")] * 2
    assert all(worker.photos_per_minute > 0 for worker in workers)
    assert_complete(output_directory, 16)


def test_cancelled_job_resumes_on_same_processes(run_job, cluster, source_directory, output_directory):
    create_scans(source_directory, 20)
    cancel = call_once_when(have_workers_completed("alpha", "beta"), lambda job: job.cancel())
    summary = run_job(on_event=cancel, cluster=cluster.address, pace=STALLING_PACE)
    assert (summary.outcome, summary.notices) == ("cancelled", ()) and summary.counts.done == 2
    pids = {process.pid for process in list_process_tree(cluster.workers["beta"])}
    assert run_job(cluster=cluster.address).counts.up_to_date == summary.counts.done
    assert pids == {process.pid for process in list_process_tree(cluster.workers["beta"])}
    assert_complete(output_directory, 20)


def test_photo_that_crashes_worker_process_fails_alone(run_job, cluster, source_directory, output_directory):
    create_scans(source_directory, 8)
    create_scan(source_directory / "002.jpg", FAULTY_WIDTH, 50)
    assert run_job(cluster=cluster.address).counts.done == 7
    [(source_name, message)] = read_failures(output_directory).items()
    assert source_name == "002.jpg" and "crashed (signal 11)" in message


def test_killed_worker_is_replaced_by_late_worker(run_job, cluster, source_directory, output_directory):
    create_scans(source_directory, 20)

    def replace_worker(job):
        cluster.kill_worker("beta")
        cluster.start_worker("late")

    handlers = (
        call_once_when(have_workers_completed("alpha", "beta"), replace_worker),
        call_once_when(have_workers_completed("late"), remove_pace),
    )

    def handle_event(job, event):
        for handler in handlers:
            handler(job, event)

    summary = run_job(on_event=handle_event, cluster=cluster.address, pace=STALLING_PACE)
    cluster.kill_worker("late")
    assert summary.notices == ("Worker beta left the cluster.",)
    assert_complete(output_directory, 20)


def test_hung_worker_is_abandoned_and_its_late_results_are_harmless(
    run_job, set_timeout, cluster, source_directory, output_directory
):
    create_scans(source_directory, 12)

    def suspend_worker(job):
        signal_process_tree(cluster.workers["beta"], "suspend")
        remove_pace(job)

    suspend = call_once_when(have_workers_completed("alpha", "beta"), suspend_worker)
    set_timeout(6)
    try:
        summary = run_job(on_event=suspend, cluster=cluster.address, pace=STALLING_PACE)
    finally:
        snapshot = snapshot_files(output_directory)
        signal_process_tree(cluster.workers["beta"], "resume")
    assert "Worker beta stopped responding." in summary.notices
    resume = call_once_when(have_workers_completed("alpha", "beta"), remove_pace)
    second_directory = output_directory.with_name("second")
    assert run_job(on_event=resume, output=second_directory, cluster=cluster.address, pace=STALLING_PACE).succeeded
    assert snapshot_files(output_directory) == snapshot
    assert_complete(output_directory, 12)


def test_killed_coordinator_resumes(run_job, cluster, source_directory, output_directory):
    create_scans(source_directory, 20)
    options = "-o", output_directory, "--no-colorize", "--cluster", cluster.address, "--pace", str(STALLING_PACE)
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "albumen.app", "restore", source_directory, *options]
    ) as process:
        wait_until(lambda: len(list(output_directory.glob("*.jpg"))) >= 2)
        process.kill()
    assert run_job(cluster=cluster.address).counts.up_to_date == 2
    assert_complete(output_directory, 20)


@pytest.mark.parametrize("name", ["Albumen version", "source code", "model dust.onnx"])
def test_different_installation_is_refused(run_job, cluster, source_directory, output_directory, monkeypatch, name):
    create_scans(source_directory, 2)
    installation = verification.describe_installation()
    assert name in installation
    # The cached description is this process's only. The workers compute their own.
    monkeypatch.setitem(installation, name, "other")
    with pytest.raises(CannotStart, match=f"Worker beta was refused: its {name} is .*, and this computer's is other"):
        run_job(cluster=cluster.address)
    assert not hash_result_pixels(output_directory)


def test_different_view_of_directories_is_refused(run_job, cluster, source_directory, output_directory, tmp_path):
    create_scans(source_directory, 2)
    create_scans(other_directory := tmp_path / "other", 2)
    for directory, expected in (
        (source_directory, "differs from this computer's"),
        (output_directory, "not this job's"),
    ):
        with pytest.raises(CannotStart, match=f"Worker alpha was refused: {other_directory}.* {expected}"):
            run_job(cluster=cluster.address, path_map=(f"{directory}={other_directory}",))
    assert not hash_result_pixels(output_directory) and len(list_files(other_directory)) == 2


def test_mapped_source_that_differs_beyond_probe_fails(run_job, cluster, source_directory, output_directory, tmp_path):
    create_scans(source_directory, verification.SAMPLE_COUNT)
    create_scan(source_directory / "box/stale.jpg")
    shutil.copytree(source_directory, mirror_directory := tmp_path / "mirror", copy_function=shutil.copy)
    create_scan(mirror_directory / "box/stale.jpg")
    (tmp_path / "mount").symlink_to(output_directory)
    path_map = f"{source_directory}={mirror_directory}", f"{output_directory}={tmp_path / 'mount'}"
    assert run_job(cluster=cluster.address, path_map=path_map).counts.done == verification.SAMPLE_COUNT
    assert "has a different file at its path" in read_failures(output_directory)["box/stale.jpg"]


def test_absent_scheduler_is_reported(run_job, set_timeout, source_directory):
    set_timeout(1)
    create_scans(source_directory, 1)
    with socket.socket() as reserved_port, pytest.raises(CannotStart, match=r"scheduler .* cannot be reached"):
        reserved_port.bind(("127.0.0.1", 0))
        run_job(cluster=f"127.0.0.1:{reserved_port.getsockname()[1]}")


def test_photo_that_kills_dask_workers_fails_alone(run_job, source_directory, output_directory, tmp_path):
    create_scans(source_directory, 5)
    create_scan(source_directory / "002.jpg", FAULTY_WIDTH, 50)
    environment = create_fault_environment(
        tmp_path / "fault", "time.sleep(0.3), os.kill(os.getppid(), 9), time.sleep(9)"
    )
    with LoopbackCluster(tmp_path / "cluster") as cluster:
        cluster.start_worker("restarted", nanny=True, environment=environment)
        assert run_job(cluster=cluster.address).counts.done == 4
    assert "repeatedly died or hung on this photo" in read_failures(output_directory)["002.jpg"]


def test_tls_job_stops_when_scheduler_dies_and_resumes(
    run_job, set_timeout, source_directory, output_directory, tmp_path
):
    create_scans(source_directory, 10)
    credentials, options = Security.temporary(), {}
    for name, text in {
        "tls_ca_file": credentials.tls_ca_file,
        "tls_cert": credentials.tls_client_cert,
        "tls_key": credentials.tls_client_key,
    }.items():
        options[name] = tmp_path / name
        options[name].write_text(text)
    flags = [f"--{name.replace('_', '-')}={path}" for name, path in options.items()]
    with LoopbackCluster(tmp_path / "cluster", flags) as cluster:
        assert cluster.address.startswith("tls://")
        set_timeout(2)
        with pytest.raises(CannotStart, match="no usable worker"):
            run_job(cluster=cluster.address, **options)
        set_timeout(60)
        cluster.start_worker("first")
        kill = call_once_when(lambda event: isinstance(event, Finished), lambda job: cluster.scheduler.kill())
        summary = run_job(on_event=kill, cluster=cluster.address, pace=STALLING_PACE, **options)
        assert summary.outcome == "stopped" and f"scheduler at {cluster.address}" in summary.message
        cluster.kill_worker("first")
        cluster.start_scheduler()
        cluster.start_worker("second")
        assert run_job(cluster=cluster.address, **options).counts.up_to_date == summary.counts.done
    assert_complete(output_directory, 10)
