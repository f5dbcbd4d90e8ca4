"""Albumen against DDColor-L and rembg, on the same files in the same run, from disk to disk.

    python tests/benchmarks/speed.py --checkout DDColor --checkpoint ddcolor.pth --u2net u2net.onnx

`--checkout` is a checkout of piddnad/DDColor. An untrained checkpoint costs the same as the published one.
`--peer-python` has torch and rembg; install rembg without its `cpu` extra. Without these, only Albumen is timed.
Wall time needs an idle computer. CPU time, which is printed beside it, depends much less on other load.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from measurement import ALBUMEN, measure_command, measure_job
from synthetic_scans import create_scans

SCAN_SETS = {
    "2 MP JPEG": {"count": 48, "width": 1732, "height": 1155},
    "24 MP JPEG": {"count": 12, "width": 6000, "height": 4000},
    "24 MP 48-bit TIFF": {"count": 12, "width": 6000, "height": 4000, "suffix": ".tif", "bit_depth": 16},
}
PEER_PHOTO_COUNT = 4


class Benchmark:
    def __init__(self, arguments, work_directory):
        self.arguments, self.output_directory = arguments, work_directory / "output"

    def measure_peer(self, name, directory):
        options = {
            "ddcolor": ["--checkout", self.arguments.checkout, "--checkpoint", self.arguments.checkpoint],
            "rembg": ["--model", self.arguments.u2net],
        }[name]
        paths, script = sorted(directory.iterdir())[:PEER_PHOTO_COUNT], Path(__file__).with_name("run_peer.py")
        shutil.rmtree(self.output_directory, ignore_errors=True)
        os.sync()
        return measure_command(
            self.arguments.peer_python, script, name, *options, "--out", self.output_directory, *paths
        )

    def compare_job(self, title, directory, peers, environment=None, **options):
        """Each peer's first photo is excluded as warm-up."""
        popen_options = {"env": os.environ | (environment or {})}
        measurement = measure_job(directory, self.output_directory, popen_options, **options)
        assert all(event["status"] == "done" for event in measurement.list_events("file"))
        peer_times = [sum(times) for times in zip(*(peer.get_seconds_per_photo(1) for peer in peers), strict=True)]
        print_comparison(title, measurement.get_seconds_per_photo(), peer_times, measurement.peak_bytes)

    def compare_launch(self, directory):
        """Both programs have run before, and so start from the page cache."""
        peer = self.measure_peer("ddcolor", directory)
        first_time = peer.list_events("file")[0]["time"]
        shutil.rmtree(self.output_directory)
        launch = measure_command(*ALBUMEN, "restore", min(directory.iterdir()), "-o", self.output_directory)
        peer_times = first_time - peer.start_time, peer.get_cpu_seconds(first_time)
        print_comparison(
            "Launch to first result", (launch.seconds, launch.cpu_samples[-1][1]), peer_times, launch.peak_bytes
        )

    def compare_same_weights(self, directory, ddcolor, rembg):
        u2net, checkpoint = str(self.arguments.u2net), str(self.arguments.checkpoint)
        self.compare_job("Same U²-Net", directory, [rembg], colorize=False, cutout=True, matte=u2net)
        measure_job(min(directory.iterdir()), self.output_directory, colorizer=checkpoint)  # Converts the checkpoint.
        for title, flag in (("Same DDColor-L", "0"), ("Same DDColor-L in fp32", "1")):
            self.compare_job(title, directory, [ddcolor], {"ALBUMEN_FULL_PRECISION": flag}, colorizer=checkpoint)

    def run_scan_set(self, name, directory):
        peers = [self.measure_peer(peer, directory) for peer in ("ddcolor", "rembg") if self.arguments.checkout]
        self.compare_job(name, directory, peers, cutout=True)
        if name == "24 MP JPEG":
            self.compare_job("The same, family preset", directory, peers, preset="family", cutout=True)
            if peers:
                self.compare_same_weights(directory, *peers)
        elif name == "2 MP JPEG" and peers:
            self.compare_launch(directory)


def print_comparison(title, times, peer_times, peak_bytes):
    columns = [f"{seconds:.3f} s {clock}" for clock, seconds in zip(("wall", "CPU"), times, strict=True)]
    for index, peer_seconds in enumerate(peer_times):
        columns[index] += f" against {peer_seconds:5.2f} s = {peer_seconds / times[index]:4.1f}×"
    print(f"{title:<26}{', '.join(columns)}, {peak_bytes / 1e6:.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option in ("--checkout", "--checkpoint", "--u2net"):
        parser.add_argument(option, type=Path)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--sets", nargs="+", choices=SCAN_SETS, default=list(SCAN_SETS))
    arguments = parser.parse_args()
    for name in arguments.sets:
        with tempfile.TemporaryDirectory() as work_directory:
            create_scans(directory := Path(work_directory, "scans"), **SCAN_SETS[name])
            Benchmark(arguments, Path(work_directory)).run_scan_set(name, directory)


if __name__ == "__main__":
    main()
