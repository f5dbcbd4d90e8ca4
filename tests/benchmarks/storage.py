"""Slow disks and staged weights: `python tests/benchmarks/storage.py [DDCOLOR_CHECKPOINT]`."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from measurement import ALBUMEN, measure_command, measure_job
from slow_disk import mount_slow_disk
from synthetic_scans import create_scan, create_scans

from albumen.models.weights import staging


def measure_slow_share(directory, photo_count=160):
    local_directory = directory / "local"
    create_scans(local_directory / "scans", photo_count, 1732, 1155)
    local_seconds, _ = measure_job(local_directory / "scans", local_directory / "output").get_seconds_per_photo()
    with mount_slow_disk(local_directory, directory / "share", delay=0.02) as share:
        for title, output_directory in {"Sources": local_directory / "1", "Sources and results": share / "2"}.items():
            seconds, _ = measure_job(share / "scans", output_directory).get_seconds_per_photo()
            print(f"{title} behind 20 ms an operation: {local_seconds / seconds:.0%} of local throughput", flush=True)


def measure_staged_weights(directory, checkpoint):
    path, home_directory = create_scan(directory / "one/a.jpg", 1732, 1155), directory / "home"

    def measure_first_result(staged_paths=()):
        for cached_path in filter(Path.is_file, [*home_directory.rglob("*"), *slow_home.rglob("*"), *staged_paths]):
            with cached_path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        measurement = measure_job(path, directory / "one-output", colorizer="ddcolor")
        return measurement.list_events("file")[0]["time"] - measurement.start_time

    os.environ |= {"ALBUMEN_HOME": str(home_directory), "ALBUMEN_FULL_PRECISION": "1"}
    measure_command(*ALBUMEN, "models", "import", checkpoint, "--as", "ddcolor")
    with mount_slow_disk(home_directory, directory / "slow", bytes_per_second=30e6) as slow_home:
        os.environ["ALBUMEN_HOME"] = str(slow_home)
        unstaged_seconds = measure_first_result()
        print(measure_command(*ALBUMEN, "models", "stage").stdout, end="")
        staged_paths = [copy.path for copy in staging.stage_files([]).copies.values()]
        staged_seconds = measure_first_result(staged_paths)
        for staged_path in staged_paths:
            shutil.rmtree(staged_path.parent, ignore_errors=True)
    print(f"First result with the store at 30 MB/s: {unstaged_seconds:.1f} s, staged {staged_seconds:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work_directory:
        measure_slow_share(Path(work_directory))
        if sys.argv[1:]:
            measure_staged_weights(Path(work_directory), sys.argv[1])
