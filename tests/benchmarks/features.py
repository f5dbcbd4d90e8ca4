"""Time the other options, previews and commands, and how time and memory scale.

python tests/benchmarks/features.py [options] [previews] [scaling] [commands]
"""

import sys
import tempfile
import time
from pathlib import Path

from measurement import ALBUMEN, measure_command, measure_job
from synthetic_scans import create_scan, create_scans

from albumen.pipeline import ColourHint, Corrections, MatteMark, Recipe, Stroke, Workers

SIZES = {"1 MP": (1280, 800), "24 MP": (5600, 4300)}


def measure_options(directory):
    """CPU seconds per photo."""
    for name, size in SIZES.items():
        create_scans(directory / name, 2, *size)
    print(f"{'':<28}", *(f"{name:>8}" for name in SIZES))
    for options in (
        {},
        *({"format": name} for name in ("png", "tiff", "webp")),
        *({"background": name} for name in ("transparent", "blur")),
        *({stage: True} for stage in ("split", "fade", "dust", "upright")),
    ):
        measurements = [measure_job(directory / name, directory / "output", **options) for name in SIZES]
        print(f"{options!s:<28}", *(f"{item.get_seconds_per_photo()[1]:8.2f}" for item in measurements), flush=True)


def measure_previews(directory):
    changes = {
        "first": {},
        "slider": {"saturation": 1.3},
        "first color click": {"hints": (ColourHint(point=(0.4, 0.6), colour=(30, 60, 150)),)},
        "color click": {"hints": (ColourHint(point=(0.5, 0.5), colour=(150, 60, 30)),)},
        "cut-out click": {"marks": (MatteMark(points=((0.1, 0.1),), radius=0, keep=True),)},
        "heal stroke": {"heals": (Stroke(points=((0.2, 0.2), (0.3, 0.25)), radius=0.005),)},
    }
    with Workers() as workers:
        workers.preview(create_scan(directory / "warmup.jpg"), Recipe()).result()
        for name, size in SIZES.items():
            path, times = create_scan(directory / f"{name}.jpg", *size), {}
            for title, change in changes.items():
                start_time = time.perf_counter()
                workers.preview(path, Recipe(cutout=True), {"": Corrections(**change)}).result()
                times[title] = f"{1000 * (time.perf_counter() - start_time):.0f} ms"
            print(f"Preview with cut-out, {name}: {times}")


def measure_scaling(directory):
    cases = {f"{count} small photos": (count, 900, 700, ".jpg", 8) for count in (16, 160)}
    cases |= {"24 MP TIFF": (1, 6000, 4000, ".tif", 16), "240 MP TIFF": (1, 18974, 12649, ".tif", 16)}
    for title, (count, width, height, suffix, bit_depth) in cases.items():
        create_scans(directory / title, count, width, height, suffix, bit_depth=bit_depth)
        measurement = measure_job(directory / title, directory / "output", cutout=True)
        wall, cpu = (count * seconds for seconds in measurement.get_seconds_per_photo())
        print(f"{title}: {wall:.1f} s wall, {cpu:.1f} s CPU, {measurement.peak_bytes / 1e6:.0f} MB", flush=True)


def measure_commands(directory):
    source_directory, output_directory = directory / "scans", directory / "output"
    create_scans(source_directory, 160, 900, 700)
    measure_job(source_directory, output_directory, cutout=True)
    commands = [["--help"], ["restore", source_directory, "-o", output_directory], ["verify", output_directory]]
    # The second export to a destination is a repeat with nothing changed.
    for kind in ("folder", "folder", "gallery", "gallery", "zip", "bagit"):
        commands.append(["export", output_directory, "--to", directory / kind, "--as", kind])
    for command in commands:
        measurement, title = measure_command(*ALBUMEN, *command), [word for word in command if isinstance(word, str)]
        print(f"{' '.join(title)}: {measurement.seconds:.2f} s wall, {measurement.cpu_samples[-1][1]:.2f} s CPU")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("options", "previews", "scaling", "commands"):
        with tempfile.TemporaryDirectory() as work_directory:
            globals()[f"measure_{name}"](Path(work_directory))
