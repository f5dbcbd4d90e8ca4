"""Measure the real window against its targets.

    PYTHONPATH=tests/helpers xvfb-run python tests/benchmarks/window_speed.py [--only NAME...]

Each benchmark runs the `albumen` command in its own process, with its own home directory. Without a display it paints
offscreen. The large collections are links to eight files in the page cache, so the disk's speed is not measured.
"""

import argparse
import functools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import unittest.mock
from pathlib import Path


def run_scenario(scenario, *cli_arguments, tick_ms=2):
    """Run `albumen`, and advance the generator `scenario(window, tick_intervals)` from its event loop."""
    from PySide6.QtCore import Qt, QTimer
    from PySide6.QtWidgets import QApplication, QMainWindow

    from albumen.app.cli import main

    application, tick_intervals = QApplication([]), []

    def generate_steps():
        windows = []
        while not (windows and windows[0].windowHandle() and windows[0].windowHandle().isExposed()):
            windows = [widget for widget in application.topLevelWidgets() if isinstance(widget, QMainWindow)]
            yield
        print(json.dumps((yield from scenario(windows[0], tick_intervals))), flush=True)

    steps, last_tick_time = generate_steps(), time.perf_counter()

    def handle_tick():
        nonlocal last_tick_time
        tick_intervals.append(time.perf_counter() - last_tick_time)
        last_tick_time = time.perf_counter()
        if next(steps, "finished") == "finished":
            application.exit()

    timer = QTimer(interval=tick_ms, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(handle_tick)
    timer.start()
    sys.argv = ["albumen", *map(str, cli_arguments)]
    main()


def wait_until(condition):
    while not condition():
        yield


def summarize_durations(name, seconds):
    ordered = sorted(seconds)
    values = {"median": statistics.median(ordered), "95th": ordered[len(ordered) * 95 // 100], "worst": ordered[-1]}
    return {f"{name}, {statistic} (ms)": round(1000 * value) for statistic, value in values.items()}


def measure_startup(work_directory, arguments):
    """From starting the command to the first paint. The target is 1.5 s."""

    def run_steps(window, tick_intervals):
        window.repaint()
        yield
        return {
            "window shown (s)": round(time.time() - arguments.start_time, 2),
            "CPU time (s)": round(time.process_time(), 2),
        }

    run_scenario(run_steps)


def _measure_batch(source_directory):
    """Run the command line, then the window with the grid visible."""
    output_directory, start_time = source_directory.with_name("out"), time.perf_counter()
    command = [sys.executable, "-P", "-m", "albumen.app", "restore", source_directory, "-o", output_directory]
    subprocess.run(command, check=True, capture_output=True)
    command_seconds = time.perf_counter() - start_time
    shutil.rmtree(output_directory)

    def run_steps(window, tick_intervals):
        session = window.session
        yield from wait_until(lambda: session.runner.active_batches)
        tick_intervals.clear()
        yield from wait_until(lambda: not session.runner.active_batches)
        window_seconds = time.perf_counter() - launch_time
        assert session.selected_batch.counts.done == len(list(source_directory.iterdir())), session.selected_batch
        shutil.rmtree(output_directory)
        return {
            "command line, from launch (s)": round(command_seconds, 2),
            "window, from launch (s)": round(window_seconds, 2),
            "window over command line": round(window_seconds / command_seconds, 3),
            **summarize_durations("pause", tick_intervals),
        }

    launch_time = time.perf_counter()
    run_scenario(run_steps, "gui", source_directory, "-o", output_directory, "--start", tick_ms=20)


def measure_masters(work_directory, arguments):
    """A batch of 24 MP 48-bit TIFFs. The targets are no pause over 100 ms, and 1.05 times the command line's time."""
    _measure_batch(work_directory / "scans")


def measure_jpegs(work_directory, arguments):
    """A batch of 2 MP JPEGs, with the same targets."""
    _measure_batch(work_directory / "jpegs")


def measure_preview(work_directory, arguments):
    """From a slider's move or a click to the painted result, on a 24 MP 48-bit TIFF. The target is 150 ms."""
    import psutil

    from albumen.pipeline import ColourHint, MatteMark, Stroke, restore

    restore(min((work_directory / "scans").iterdir()), output_directory := work_directory / "preview", cutout=True)

    def run_steps(window, tick_intervals):
        viewer, grid, review = window.photos.viewer, window.photos.gallery.grid, window.session.review
        yield from wait_until(lambda: grid.tiles)

        def get_cpu_seconds():
            return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())

        def time_change(apply_change):
            start_cpu_seconds, start_time = get_cpu_seconds(), time.perf_counter()
            apply_change()
            yield from wait_until(lambda: not viewer.previews.is_loading and viewer.previews.recipe)
            assert viewer.previews.images.after and not viewer.previews.images.error_message
            viewer.canvas.repaint()
            return time.perf_counter() - start_time, get_cpu_seconds() - start_cpu_seconds

        open_seconds, _ = yield from time_change(lambda: window.photos.open_tile(grid.tiles[0]))
        first_seconds, _ = yield from time_change(lambda: review.set_fields([viewer.tile], warmth=0.1))
        points = [(0.1 + index * 0.08, 0.2 + index % 3 * 0.3) for index in range(10)]
        hints = tuple(ColourHint(point=point, colour=(int(250 * point[0]), 90, 160)) for point in points)
        heals = tuple(Stroke(points=(point,), radius=0.01) for point in points)
        marks = tuple(MatteMark(points=(point,), radius=0, keep=False) for point in points)
        changes = {
            "saturation": ("compare", [{"saturation": 0.5 + index / 21} for index in range(20)]),
            "brightness": ("compare", [{"brightness": index / 50} for index in range(1, 11)]),
            "colour click": ("color", [{"hints": hints[:count]} for count in range(1, 11)]),
            "heal click": ("heal", [{"heals": heals[:count]} for count in range(1, 11)]),
            "cut-out click": ("exclude", [{"marks": marks[:count]} for count in range(1, 11)]),
        }
        results = {
            "opening a result (s)": round(open_seconds, 2),
            "first correction, cold (s)": round(first_seconds, 2),
        }
        for name, (tool_name, steps) in changes.items():
            viewer.select_tool(tool_name)
            yield from wait_until(lambda: not viewer.previews.is_loading)
            timings = []
            for fields in steps:
                timings.append((yield from time_change(functools.partial(review.set_fields, [viewer.tile], **fields))))
            seconds, cpu_seconds = zip(*timings, strict=True)
            results |= summarize_durations(name, seconds) | {
                f"{name}, median CPU (ms)": round(1000 * statistics.median(cpu_seconds))
            }
        return results

    run_scenario(run_steps, "gui", "-o", output_directory)


def _measure_browsing(directory, arguments):
    import psutil

    def run_steps(window, tick_intervals):
        grid, session, process = window.photos.gallery.grid, window.session, psutil.Process()
        start_time = time.perf_counter()
        session.add_paths([directory])
        yield from wait_until(lambda: grid.tiles and all(map(session.thumbnails.get_image, grid.tiles[:10])))
        first_thumbnail_seconds = time.perf_counter() - start_time
        tick_intervals.clear()
        yield from wait_until(lambda: session.review.gallery.is_complete and len(grid.tiles) == arguments.photos)
        listing_seconds, longest_pause = time.perf_counter() - start_time, max(tick_intervals, default=0)
        scroll_bar, frame_seconds, frame_cpu_seconds, resident_sizes = grid.verticalScrollBar(), [], [], []
        for frame_index in range(arguments.frames):
            frame_start, cpu_start = time.perf_counter(), time.thread_time()
            # Wheel steps, with a jump of the scroll bar every 100 frames.
            step = 60 if frame_index % 100 else scroll_bar.maximum() // 7
            scroll_bar.setValue((scroll_bar.value() + step) % (scroll_bar.maximum() + 1))
            grid.viewport().repaint()
            yield
            frame_seconds.append(time.perf_counter() - frame_start)
            frame_cpu_seconds.append(time.thread_time() - cpu_start)
            yield from wait_until(lambda frame_start=frame_start: time.perf_counter() - frame_start > 1 / 60)
            if frame_index % 50 == 0:
                resident_sizes.append(sum(each.memory_info().rss for each in (process, *process.children())))
        return {
            "first ten thumbnails (s)": round(first_thumbnail_seconds, 2),
            "all listed (s)": round(listing_seconds, 2),
            "worst pause while listing (ms)": round(1000 * longest_pause),
            **summarize_durations("frame", frame_seconds),
            **summarize_durations("frame, main thread CPU", frame_cpu_seconds),
            "memory with the idle worker (MB)": round(max(resident_sizes) / 1e6),
        }

    run_scenario(run_steps)


def measure_sources(work_directory, arguments):
    """Many 2 MP JPEGs. The targets are first thumbnails in 2 s, and 60 frames a second in under 500 MB."""
    _measure_browsing(work_directory / "many", arguments)


def measure_results(work_directory, arguments):
    """A journal with as many results, all of them dated, captioned and kept, with the same targets."""
    _measure_browsing(work_directory / "many results", arguments)


BENCHMARKS = {
    function.__name__.removeprefix("measure_"): function
    for function in (measure_startup, measure_masters, measure_jpegs, measure_preview, measure_sources, measure_results)
}


def create_inputs(work_directory, arguments):
    from synthetic_scans import create_scans

    from albumen.pipeline import Corrections, restore
    from albumen.pipeline.metadata.description import Description
    from albumen.pipeline.storage.access import open_for_writing

    if {"masters", "preview"} & {*arguments.only}:
        scan_count = arguments.scans if "masters" in arguments.only else 1
        create_scans(work_directory / "scans", scan_count, 6000, 4000, ".tif", bit_depth=16)
    if "jpegs" in arguments.only:
        create_scans(work_directory / "jpegs", arguments.jpegs, 1730, 1150)
    if not {"sources", "results"} & {*arguments.only}:
        return
    scan_paths = create_scans(work_directory / "few", 8, 1730, 1150)
    names = [f"{index // 1000:02}/{index:05}.jpg" for index in range(arguments.photos)]
    for index, name in enumerate(names):
        (work_directory / "many" / name).parent.mkdir(parents=True, exist_ok=True)
        os.link(scan_paths[index % 8], work_directory / "many" / name)
    restore(work_directory / "few", output_directory := work_directory / "many results", colorize=False)
    with open_for_writing(output_directory) as journal, journal.transaction(), unittest.mock.patch("os.fsync"):
        records = list(journal.iterate_records())
        for index, name in enumerate(names[8:]):
            record = records[index % 8].model_copy(update={"source": name, "photo_id": name, "path": name}, deep=True)
            record.results[0].description = Description(
                caption=f"Photo {index} of the box", date=str(1900 + index % 99)
            )
            journal.add_record(record)
            journal.corrections.replace(name, {"": Corrections(review="keep")})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--photos", type=int, default=40_000)
    parser.add_argument("--scans", type=int, default=24)
    parser.add_argument("--jpegs", type=int, default=150)
    parser.add_argument("--frames", type=int, default=1200)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=[*BENCHMARKS])
    parser.add_argument("--work-directory", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--start-time", type=float, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.work_directory:
        BENCHMARKS[arguments.only[0]](arguments.work_directory, arguments)
        return

    from albumen.models.weights.store import get_store_directory

    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as temporary_directory:
        create_inputs(work_directory := Path(temporary_directory).resolve(), arguments)
        for name in arguments.only:
            home_directory = work_directory / "homes" / name
            if get_store_directory().is_dir():
                shutil.copytree(get_store_directory(), home_directory / "models")
            command = [sys.executable, __file__, *sys.argv[1:], "--only", name, "--work-directory", work_directory]
            environment = os.environ | {"ALBUMEN_HOME": str(home_directory)}
            process = subprocess.run(
                [*command, "--start-time", str(time.time())], env=environment, stdout=subprocess.PIPE
            )
            print(f"{name}: {BENCHMARKS[name].__doc__}")
            for label, value in json.loads(process.stdout).items():
                print(f"  {label:42}{value:>8}", flush=True)


if __name__ == "__main__":
    main()
