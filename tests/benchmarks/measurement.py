"""Run a command and measure its whole process tree from outside."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

ALBUMEN = [sys.executable, "-P", "-m", "albumen.app"]
SAMPLE_SECONDS = 0.02


@dataclass
class Measurement:
    start_time: float
    seconds: float
    stdout: str
    peak_bytes: int
    """The maximum over time of the processes' summed resident memory."""
    cpu_samples: list[tuple[float, float]]
    """(time, cumulative CPU seconds)."""

    def list_events(self, key):
        """The JSON lines of `stdout` that have `key`."""
        return [event for event in map(json.loads, self.stdout.splitlines()) if key in event]

    def get_cpu_seconds(self, end_time):
        return max((seconds for sample_time, seconds in self.cpu_samples if sample_time <= end_time), default=0)

    def get_seconds_per_photo(self, warmup_count=0):
        """Wall and CPU seconds per photo, from the end of loading (or of `warmup_count` photos) to the last result."""
        times = [event["time"] for event in (*self.list_events("loaded"), *self.list_events("file"))][warmup_count:]
        cpu_seconds = self.get_cpu_seconds(times[-1]) - self.get_cpu_seconds(times[0])
        return (times[-1] - times[0]) / (len(times) - 1), cpu_seconds / (len(times) - 1)


def measure_command(*command, **popen_options):
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start_time, peak_bytes, cpu_samples, cpu_by_pid, tree = time.time(), 0, [], {}, []
        process = psutil.Popen(list(map(str, command)), stdout=stdout, stderr=stderr, **popen_options)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                if len(cpu_samples) % 10 == 0:
                    tree = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in tree))
                cpu_by_pid |= {member.pid: sum(member.cpu_times()[:2]) for member in tree}
            cpu_samples.append((time.time(), sum(cpu_by_pid.values())))
            time.sleep(SAMPLE_SECONDS)
        seconds = time.time() - start_time
        stdout.seek(0), stderr.seek(0)
        if process.returncode:
            raise subprocess.SubprocessError(f"{command} failed: {stderr.read()}")
        return Measurement(start_time, seconds, stdout.read(), peak_bytes, cpu_samples)


def measure_job(source, output_directory, popen_options=None, **options):
    """Run a job in a new process, into an emptied `output_directory`."""
    shutil.rmtree(output_directory, ignore_errors=True)
    os.sync()
    script = Path(__file__).with_name("run_job.py")
    arguments = source, output_directory, json.dumps(options)
    return measure_command(sys.executable, "-P", script, *arguments, **popen_options or {})
