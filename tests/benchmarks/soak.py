"""Kill a job at random moments: `PYTHONPATH=tests/helpers python tests/benchmarks/soak.py [KILL_COUNT]`.

After each kill, every file under a final name must be whole. Whenever the job completes, its results must equal an
uninterrupted run's, with no other files, and it starts again on an empty output directory.
"""

import contextlib
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from collection_changes import read_columns
from output_files import hash_result_pixels, list_files, snapshot_files
from synthetic_scans import create_scans

COLUMNS = "source", "output", "cutout", "status", "flags"


def list_temporary_directories(output_directory):
    return set(output_directory.glob(".albumen/tmp/*"))


def wait_for_first_write(process, output_directory, earlier_directories):
    """Most kills should hit writes and commits rather than imports."""
    while process.poll() is None:
        if any(any(path.glob("*")) for path in list_temporary_directories(output_directory) - earlier_directories):
            return
        time.sleep(0.002)


def run_soak_test(directory, kill_count, options=("--cutout",), photo_count=12):
    """Return how many jobs completed."""
    rng, source_directory = random.Random(0), directory / "scans"
    output_directory, reference_directory = directory / "out", directory / "reference"
    for suffix in (".jpg", ".tif", ".png"):
        create_scans(source_directory / suffix[1:], photo_count // 3, 600, 400, suffix)
    source_snapshot = snapshot_files(source_directory)

    def start_job(output):
        command = [sys.executable, "-P", "-m", "albumen.app", "restore", source_directory, "-o", output, *options]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL)

    start_time, process = time.monotonic(), start_job(reference_directory)
    wait_for_first_write(process, reference_directory, set())
    startup_seconds = time.monotonic() - start_time
    assert process.wait() == 0
    work_seconds = time.monotonic() - start_time - startup_seconds
    expected, completed_count = hash_result_pixels(reference_directory), 0
    while kill_count or output_directory.exists():
        before, earlier_directories = snapshot_files(output_directory), list_temporary_directories(output_directory)
        process = start_job(output_directory)
        if kill_count:
            if not (is_early := rng.random() < 0.15):
                wait_for_first_write(process, output_directory, earlier_directories)
            time.sleep(rng.uniform(0, startup_seconds if is_early else work_seconds / 3))
            if process.poll() is None:
                # A power cut ends both processes. A plain kill leaves the worker to notice.
                children = [child.pid for child in psutil.Process(process.pid).children() if rng.random() < 0.5]
                for pid in [process.pid, *children]:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, 9)
                kill_count -= 1
        assert process.wait() in (0, -9)
        assert hash_result_pixels(output_directory).items() <= expected.items()
        after = snapshot_files(output_directory)
        redone_count = sum(before[name] != after[name] for name in before if "_restored" in name)
        assert redone_count <= 4, "finished photos were redone"
        if process.returncode == 0:
            assert list_files(output_directory).keys() == list_files(reference_directory).keys()
            assert read_columns(output_directory, *COLUMNS) == read_columns(reference_directory, *COLUMNS)
            completed_count += 1
            shutil.rmtree(output_directory)
    assert snapshot_files(source_directory) == source_snapshot
    return completed_count


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        count = int(sys.argv[1]) if sys.argv[1:] else 200
        completed = run_soak_test(Path(temporary_directory), count)
        print(f"{count} kills: no corrupt file, and {completed} completed jobs equal an uninterrupted run.")
