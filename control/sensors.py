"""Sample memory, CPU, GPU and throughput."""

import contextlib
import os
import statistics
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import psutil

from . import limits

HISTORY_LENGTH = 240
WINDOW_SECONDS, MIN_WINDOW_PHOTO_COUNT = 20.0, 6
"""Throughput, latency and the failure rate are computed over whichever of these windows is longer."""


@dataclass(frozen=True)
class Sample:
    """Loads and rates are fractions from 0 to 1."""

    time: float
    resident_bytes: int
    """The sum over Albumen's processes."""
    free_bytes: int
    cpu_load: float = 0
    gpu_memory_load: float | None = None
    """Includes other programs."""
    gpu_load: float | None = None
    gpu_temperature: float | None = None
    photos_per_minute: float = 0
    latency_seconds: float = 0
    """The median."""
    failure_rate: float = 0


class GpuSensor:
    """One NVIDIA GPU, identified by UUID because NVML ignores `CUDA_VISIBLE_DEVICES`."""

    def __init__(self, uuid: str) -> None:
        import pynvml

        self._nvml: Any = pynvml
        self._handle = None
        with contextlib.suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            self._handle = pynvml.nvmlDeviceGetHandleByUUID(uuid)

    def read_values(self) -> tuple[float | None, float | None, float | None]:
        """Memory load, compute load and degrees Celsius."""
        nvml = self._nvml
        return (
            self._query_device(lambda gpu: (memory := nvml.nvmlDeviceGetMemoryInfo(gpu)).used / memory.total),
            self._query_device(lambda gpu: nvml.nvmlDeviceGetUtilizationRates(gpu).gpu / 100),
            self._query_device(lambda gpu: nvml.nvmlDeviceGetTemperatureV(gpu, nvml.NVML_TEMPERATURE_GPU)),
        )

    def _query_device(self, query: Callable[[Any], float]) -> float | None:
        """Individual queries fail under WSL, on laptops and with old drivers."""
        with contextlib.suppress(self._nvml.NVMLError):
            return query(self._handle) if self._handle else None
        return None


class Sensors:
    """The owner serializes calls of `take_sample`. The other methods are thread-safe."""

    def __init__(self, other_pids: tuple[int, ...] = (), core_count: int | None = None) -> None:
        self._processes = [psutil.Process(pid) for pid in (os.getpid(), *other_pids)]
        self._core_count = core_count or limits.get_core_count()
        self.gpu: GpuSensor | None = None
        self.history: deque[Sample] = deque(maxlen=HISTORY_LENGTH)
        self._completions: deque[tuple[float, float, bool]] = deque(maxlen=HISTORY_LENGTH)
        self._wall_time, self._cpu_time = time.monotonic(), time.process_time()

    def measure_resident_bytes(self) -> int:
        total_bytes = 0
        for process in self._processes:
            with contextlib.suppress(psutil.Error):
                total_bytes += process.memory_info().rss
        return total_bytes

    def record_photo(self, latency_seconds: float, failed: bool) -> None:
        self._completions.append((time.monotonic(), latency_seconds, failed))

    def take_sample(self) -> Sample:
        now, cpu_time = time.monotonic(), time.process_time()
        cpu_load = (cpu_time - self._cpu_time) / max(now - self._wall_time, 1e-3) / self._core_count
        self._wall_time, self._cpu_time = now, cpu_time
        gpu_values = self.gpu.read_values() if self.gpu else (None, None, None)
        memory_values = self.measure_resident_bytes(), limits.get_free_memory()
        self.history.append(sample := Sample(now, *memory_values, cpu_load, *gpu_values, *self._compute_rates(now)))
        return sample

    def _compute_rates(self, now: float) -> tuple[float, float, float]:
        completions = list(self._completions)
        if not completions:
            return 0, 0, 0
        recent_count = sum(now - completion[0] < WINDOW_SECONDS for completion in completions)
        end_times, latencies, failures = zip(*completions[-max(MIN_WINDOW_PHOTO_COUNT, recent_count) :], strict=True)
        # The lower bound keeps a file that fails immediately from inflating the rate.
        seconds = max(now - end_times[0] + latencies[0], 2)
        return 60 * len(end_times) / seconds, statistics.median(latencies), statistics.fmean(failures)
