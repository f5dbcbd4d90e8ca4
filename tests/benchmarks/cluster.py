"""A cluster on loopback against the local executor, and the limits of the coordinator and the scheduler.

python tests/benchmarks/cluster.py workers             # two one-core workers against the local pool
python tests/benchmarks/cluster.py coordinator 400000  # no pixel work, through the local executor
python tests/benchmarks/cluster.py scheduler 400000  # no pixel work, through Dask
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import psutil
from dask_cluster import LoopbackCluster, list_process_tree
from synthetic_scans import create_scan, create_scans

from albumen.pipeline import Workers, restore
from albumen.pipeline.events import Finished


def get_cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def compare_workers(directory, photo_count):
    """Both executors have their models loaded. The runs alternate, and each one's best counts."""
    create_scans(directory / "scans", photo_count, 1732, 1155)
    create_scans(directory / "warmup", 8)
    with LoopbackCluster(directory / "cluster") as cluster, Workers(core_count=2) as workers:
        cluster.start_worker("alpha", nanny=True), cluster.start_worker("beta", nanny=True)
        executors, times = {"local": {"workers": workers}, "cluster": {"cluster": cluster.address}}, {}
        for index, source_name in enumerate(("warmup", "scans", "scans")):
            for name, options in executors.items():
                roots = [cluster.scheduler, *cluster.workers.values()] if name == "cluster" else []
                roots += [psutil.Process(workers.start_process().pid)] if name == "local" else []
                processes = [psutil.Process(), *(member for root in roots for member in list_process_tree(root))]
                start = time.perf_counter(), get_cpu_seconds(processes)
                assert restore(directory / source_name, directory / f"{name}{index}", cutout=True, **options).succeeded
                if index:
                    wall, cpu = time.perf_counter() - start[0], get_cpu_seconds(processes) - start[1]
                    times[name] = list(map(min, times.get(name, (wall, cpu)), (wall, cpu), strict=True))
    for clock, local, remote in zip(("wall", "CPU"), times["local"], times["cluster"], strict=True):
        seconds = f"local {local / photo_count:.3f} s a photo, cluster {remote / photo_count:.3f} s"
        print(f"{clock}: {seconds}: {local / remote:.0%}")


def create_null_collection(directory, photo_count):
    """Write tiny distinct JPEGs, and make worker processes that start from now on skip the pixel work."""
    data = create_scan(directory / "template.jpg", 16, 16).read_bytes()
    for index in range(photo_count):
        path = directory / f"scans/{index // 500:04}/{index:07}.jpg"
        index % 500 or path.parent.mkdir(parents=True)
        path.write_bytes(data + b"%d" % index)
    script = "import sys\nif sys.orig_argv[-1].endswith('executors.local'):\n    import null_processing"
    (directory / "sitecustomize.py").write_text(script)
    os.environ["PYTHONPATH"] = os.pathsep.join([str(directory), *sys.path])


def measure_scheduler(directory, photo_count):
    create_null_collection(directory, photo_count)
    finished_count = 0

    def print_progress(event):
        nonlocal finished_count
        if isinstance(event, Finished) and (finished_count := finished_count + 1) % (photo_count // 8) == 0:
            sizes = (f"{name} {process.memory_info().rss / 1e6:.0f} MB" for name, process in processes.items())
            print(f"{finished_count:>8,} photos, {time.perf_counter() - start_time:5.0f} s:", *sizes, flush=True)

    with LoopbackCluster(directory / "cluster") as cluster:
        cluster.start_worker("alpha", thread_count=32)
        processes = {"coordinator": psutil.Process(), "scheduler": cluster.scheduler}
        start_time, start_seconds = (
            time.perf_counter(),
            {name: get_cpu_seconds([processes[name]]) for name in processes},
        )
        options = {"colorize": False, "cluster": cluster.address, "on_event": print_progress}
        assert restore(directory / "scans", directory / "output", **options).counts.done == photo_count
        print(f"{photo_count / (time.perf_counter() - start_time):.0f} photos per second of wall time")
        for name, process in processes.items():
            print(f"{name}: {photo_count / (get_cpu_seconds([process]) - start_seconds[name]):.0f} per CPU second")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work_directory:
        {"workers": compare_workers, "scheduler": measure_scheduler}[sys.argv[1]](
            Path(work_directory), int(sys.argv[2])
        )
