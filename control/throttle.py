"""Choose the batch size and the number of photos in flight.

The PID regulates pressure: the maximum of memory, GPU memory and batch time, each divided by its limit. Pressure is
roughly proportional to the photo count, so the controller works on logarithms, where the plant's gain is one at every
size and one set of gains fits every computer. Its output is capped at the size beyond which throughput is flat.
"""

import math
from dataclasses import dataclass, field

from .pid import PID, Terms
from .sensors import Sample

STEP_SECONDS = 0.5
GAINS = 0.15, 0.8, 0.05
MEMORY_TARGET = 0.97
"""A fraction of the limit. Admission enforces the limit from estimates; the throttle corrects underestimates."""
GPU_MEMORY_TARGET = 0.9
MAX_BATCH_SECONDS = 1.5
"""A longer batch would delay cancellation and previews."""
MAX_GPU_TEMPERATURE = 87
MAX_BATCH_SIZE, MAX_IN_FLIGHT = 64, 128
MIN_DOUBLING_GAIN = 1.08
"""The batch size doubles only while that multiplies the model's throughput by at least this factor."""
READ_AHEAD_COUNT, READ_AHEAD_BYTES = 8, 400_000_000
"""Per core. Reading ahead hides latency, but on a bandwidth-limited disk it only occupies memory."""
RESERVED_MEMORY_FRACTION = 0.15
"""The fraction of the available memory that the default limit leaves to other programs."""


@dataclass(frozen=True)
class Decision:
    batch_size: int = 1
    max_in_flight: int = 1
    memory_limit: int = 0
    pressure: float = 0
    cause: str = "memory"
    terms: Terms = field(default_factory=Terms)


class Throttle:
    """Not thread-safe: its owner holds a lock."""

    def __init__(self, core_count: int) -> None:
        self.core_count = self._size = core_count
        self.fixed_memory_limit: int | None = None
        self.fixed_batch_size: int | None = None
        self.decision = Decision(1, core_count)
        self._pid = PID(*GAINS)
        self.reset_measurements(0)

    def reset_measurements(self, gpu_concurrency: int) -> None:
        """Discard the previous job's disk and model timings. `gpu_concurrency` is 0 without a GPU."""
        self._gpu_concurrency = gpu_concurrency
        self._cpu_seconds = self._io_seconds = self._read_seconds = 0.0
        self._rates_by_size: dict[int, float] = {}
        self._batch_seconds: list[float] = []
        self._max_batch_size = MAX_BATCH_SIZE

    def record_photo(self, cpu_seconds: float, read_seconds: float, write_seconds: float = 0) -> None:
        """`read_seconds` and `write_seconds` are the time spent blocked on a disk."""
        self._cpu_seconds = 0.9 * self._cpu_seconds + cpu_seconds
        self._read_seconds = 0.9 * self._read_seconds + read_seconds
        self._io_seconds = 0.9 * self._io_seconds + read_seconds + write_seconds

    def record_batch(self, size: int, seconds: float) -> None:
        # A GPU's first run of each size is slow, so the maximum counts. It decays in case it was an outlier.
        self._rates_by_size[size] = max(size / max(seconds, 1e-6), 0.98 * self._rates_by_size.get(size, 0))
        if size > 1:
            self._batch_seconds.append(seconds)

    def record_out_of_memory(self, batch_size: int) -> None:
        self._max_batch_size = min(self._max_batch_size, max(1, batch_size // 2))

    def get_memory_limit(self, resident_bytes: int, free_bytes: int) -> int:
        return self.fixed_memory_limit or round((resident_bytes + free_bytes) * (1 - RESERVED_MEMORY_FRACTION))

    def improves_throughput(self, photo_count: int, total_bytes: int) -> bool:
        """Whether holding `photo_count` photos in `total_bytes` of memory is faster than holding fewer."""
        if self.fixed_batch_size or self._gpu_concurrency:
            return True
        is_read_bound = self._read_seconds > 0.15 * self._cpu_seconds
        return photo_count <= self.core_count + is_read_bound or total_bytes <= self.core_count * READ_AHEAD_BYTES

    def update_decision(self, sample: Sample) -> Decision:
        memory_limit = self.get_memory_limit(sample.resident_bytes, sample.free_bytes)
        cause, pressure = self._find_highest_pressure(sample, memory_limit)
        useful_in_flight = self._estimate_useful_in_flight()
        max_size = self._estimate_useful_batch_size() if self._gpu_concurrency else useful_in_flight
        error = -math.log(min(max(pressure, 0.5), 16))
        # Positive error accumulates until it amounts to a whole photo. Negative error takes effect immediately.
        self._pid.clamp_integral(math.log(self._size), math.log(self._size + (error > 0)))
        terms = self._pid.compute_terms(error, 0, math.log(max_size))
        size = self._size = math.floor(math.exp(terms.output) + 1e-6)
        if fixed_size := self.fixed_batch_size:
            batch_size, in_flight = min(fixed_size, self._max_batch_size), fixed_size * max(1, self._gpu_concurrency)
        elif self._gpu_concurrency:
            batch_size, in_flight = size, size * self._gpu_concurrency + math.ceil(useful_in_flight * size / max_size)
        else:
            # On a CPU a batch is no faster than its photos in sequence, and needs more memory.
            batch_size, in_flight = 1, size
        self.decision = Decision(batch_size, min(MAX_IN_FLIGHT, in_flight), memory_limit, pressure, cause, terms)
        return self.decision

    def _find_highest_pressure(self, sample: Sample, memory_limit: int) -> tuple[str, float]:
        pressures = {"memory": sample.resident_bytes / (MEMORY_TARGET * memory_limit)}
        # Runtimes never release GPU memory, so a smaller batch would not lower this reading. Capped at 1, it only
        # stops growth; `record_out_of_memory` shrinks the batch.
        if sample.gpu_memory_load is not None:
            pressures["GPU memory"] = min(sample.gpu_memory_load / GPU_MEMORY_TARGET, 1)
        if (sample.gpu_temperature or 0) >= MAX_GPU_TEMPERATURE:
            pressures["GPU temperature"] = 1
        if self._batch_seconds:
            pressures["batch time"] = min(self._batch_seconds) / MAX_BATCH_SECONDS
            self._batch_seconds.clear()
        return max(pressures.items(), key=lambda item: item[1])

    def _estimate_useful_in_flight(self) -> int:
        """Little's law: one photo per core plus those blocked on I/O. The ratio is squared because I/O is bursty."""
        latency_ratio = 1 + self._io_seconds / self._cpu_seconds if self._cpu_seconds else 1
        return min(MAX_IN_FLIGHT, math.ceil(self.core_count * min(latency_ratio**2, READ_AHEAD_COUNT) - 0.3))

    def _estimate_useful_batch_size(self) -> int:
        """Twice the best measured size, unless that was measured and gained less than `MIN_DOUBLING_GAIN`."""
        rates, best_size = self._rates_by_size, 1
        for size in sorted(rates):
            if rates[size] > rates.get(best_size, 0) * MIN_DOUBLING_GAIN ** math.log2(size / best_size):
                best_size = size
        should_double = bool(rates) and max(rates) < 2 * best_size
        return min(self._max_batch_size, 2 * best_size if should_double else best_size)
