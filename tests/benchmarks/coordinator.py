"""Measure the coordinator with the pixel work left out.

    PYTHONPATH=tests/helpers python tests/benchmarks/coordinator.py [PHOTO_COUNT]          commits, then a rerun
    PYTHONPATH=tests/helpers python tests/benchmarks/coordinator.py [PHOTO_COUNT] --watch  arrivals in a hot folder

CPU time includes the stub executor, which reads each source and writes a copy in the coordinator's process.
"""

import argparse
import base64
import io
import random
import tempfile
import threading
import time
from pathlib import Path

import psutil
from PIL import Image
from stub_executor import CopyingExecutor

from albumen.pipeline import Job, Recipe
from albumen.pipeline.events import Counts
from albumen.pipeline.geometry import Geometry


class RealisticExecutor(CopyingExecutor):
    """Adds the fields that the stages fill in, so that records have their real size."""

    def create_result(self, task, part=""):
        result = super().create_result(task, part)
        record = result.results[0]
        record.geometry, record.decisions = Geometry(source_size=(8, 8)), {"kind": "photo", "colour": "monochrome"}
        record.fingerprint = base64.b64encode(random.randbytes(288)).decode()
        record.files["restored"].steps = ("colourised with the builtin model; the colours are estimates",)
        return result


def create_sources(directory, count, delay_seconds=0.0):
    for index in range(count):
        if index % 1000 == 0:
            (box := directory / f"box{index // 1000:03}").mkdir()
        Image.frombytes("L", (4, 1), index.to_bytes(4)).save(buffer := io.BytesIO(), "PNG")
        (box / f"{index:06}.png").write_bytes(buffer.getvalue())
        time.sleep(delay_seconds)


def measure_job(label, directory, count, *, watch=False):
    samples, process = {}, psutil.Process()

    def record_memory(event):
        if isinstance(event, Counts) and event.finished:
            samples.setdefault(event.finished * 4 // count, round(process.memory_info().rss / 1e6))
            if watch and event.finished == count:
                job.cancel()

    options = {"on_event": record_memory, "workers": RealisticExecutor(), "watch": watch}
    job = Job(directory / "in", directory / "out", Recipe(colorize=False), **options)
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    counts = job.run().counts
    seconds, cpu_seconds = time.perf_counter() - start_time, time.process_time() - start_cpu_time
    assert counts.done + counts.up_to_date == count
    print(
        f"{label}: {seconds:.1f} s ({count / seconds:,.0f}/s), CPU {cpu_seconds:.1f} s ({count / cpu_seconds:,.0f}/s), "
        f"resident MB at each quarter {list(samples.values())}, at the end {process.memory_info().rss / 1e6:.0f}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("photo_count", type=int, nargs="?", default=40_000)
    parser.add_argument("--watch", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        (source_directory := Path(temporary_directory, "in")).mkdir()
        if arguments.watch:
            threading.Thread(target=create_sources, args=(source_directory, arguments.photo_count, 0.01)).start()
            measure_job("Arrivals", source_directory.parent, arguments.photo_count, watch=True)
        else:
            create_sources(source_directory, arguments.photo_count)
            for label in ("First run", "Unchanged rerun"):
                measure_job(label, source_directory.parent, arguments.photo_count)
