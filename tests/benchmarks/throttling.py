"""The throttle against fixed sizes and a published controller, under a memory limit that the kernel enforces.

    python tests/benchmarks/throttling.py [LIMIT_IN_MB]

Small scans surround a burst of 24 MP 48-bit masters. Each process runs under RLIMIT_DATA (`ulimit -d`), so an
allocation beyond the limit fails. The throttle is not given `--memory`: it has to find the limit. The other
controllers are given a `--memory` that is never reached, which turns admission off.
"""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measurement import measure_job
from synthetic_scans import create_scans

from albumen.control.sensors import Sensors
from albumen.control.throttle import STEP_SECONDS, Throttle


def measure_controller(title, directory, limit_bytes, **options):
    """Returns the photos completed per minute."""
    popen_options = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit_bytes, limit_bytes))}
    measurement = measure_job(directory / "scans", directory / "output", popen_options, cutout=True, **options)
    photos = measurement.list_events("file")
    median, percentile_95 = np.percentile([photo["latency"] for photo in photos], (50, 95))
    wall_seconds, cpu_seconds = measurement.get_seconds_per_photo()
    failure_count = sum(photo["status"] != "done" for photo in photos)
    rate = 60 / wall_seconds * (1 - failure_count / len(photos))
    values = f"{rate:>12.0f}{cpu_seconds:>12.3f}{measurement.peak_bytes / 1e6:>12.0f}{percentile_95 - median:>12.2f}"
    print(f"{title:<12}{values}{failure_count:>12}", flush=True)
    return rate


def measure_sensor_load():
    sensors, throttle, start_time = Sensors((os.getppid(),)), Throttle(2), time.process_time()
    for _ in range(200):
        throttle.update_decision(sensors.take_sample())
    return (time.process_time() - start_time) / 200 / STEP_SECONDS


def main(directory, limit_bytes):
    create_scans(directory / "scans/a", 4, 1200, 800)
    create_scans(directory / "scans/b", 6, 6000, 4000, ".tif", bit_depth=16)
    create_scans(directory / "scans/c", 4, 1200, 800)
    print(f"{'':<12}", *(f"{name:>11}" for name in ("per minute", "CPU s each", "peak MB", "swing s", "failed")))
    rates = [
        measure_controller(f"fixed {size}", directory, limit_bytes, batch_size=size, memory="1TB") for size in (1, 2, 8)
    ]
    options = {"batch_size": 2, "memory": "1TB", "published_target_rate": max(rates) / 60}
    measure_controller("published", directory, limit_bytes, **options)
    measure_controller("throttle", directory, limit_bytes)
    print(f"Sensors and controller: {measure_sensor_load():.3%} of a core.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work_directory:
        main(Path(work_directory), int(sys.argv[1] if sys.argv[1:] else 1000) * 10**6)
