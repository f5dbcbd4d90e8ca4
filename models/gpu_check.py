"""Check a model on a GPU: its agreement with the CPU, its throughput, and its recovery from running out of memory."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

import numpy as np

from . import loading, samples
from .catalog.registry import get_descriptor
from .catalog.resolution import create_reference
from .errors import ModelError
from .network import Device, Estimate, ModelOutput, Network, Progress, ProgressCallback, Proxy
from .runtimes import cuda, devices

TOLERANCES: dict[ModelOutput, float] = {"chroma": 1.0, "matte": 0.01}
"""The largest mean difference that passes: in ΔE, and as a fraction of the matte's range."""
_REMAINING_BYTES = 128 << 20

type Differences = dict[ModelOutput, float]


@dataclass(frozen=True)
class GpuCheckResult:
    """The fields are the output of `albumen check-gpu --json`."""

    model: str
    device: str
    from_cpu: Differences
    """The mean difference from the CPU at full precision."""
    from_alone: Differences
    """The mean difference between a photo in a batch and the same photo alone."""
    photos_per_second: dict[int, float]
    """The network's throughput by batch size, up to the largest size that fits."""
    ran_out_at: int | None
    """The batch size that exhausted the memory. `None` means that recovery is untested."""
    recovered_at: int | None
    """The batch size that then gave correct results."""

    @property
    def passed(self) -> bool:
        is_accurate = _is_within_tolerance(self.from_cpu) and _is_within_tolerance(self.from_alone)
        return is_accurate and bool(self.recovered_at or not self.ran_out_at)


def check_gpu(name: str, device: Device, core_count: int, *, offline: bool, report: ProgressCallback) -> GpuCheckResult:
    if device == "cpu":
        raise ModelError("The CPU is the reference for this check. Give --device cuda or mps.")
    if device == "auto":
        device = "mps" if devices.has_gpu() and cuda.get_unavailability_reason() else "cuda"
    reference = create_reference(get_descriptor(name))
    loading.select_backend(reference, device, report)  # Fail before a download.
    loading.ensure_model_installed(reference, offline=offline, report=report, cancel=Event())
    return compare_networks(
        name,
        loading.load_network(reference, device, core_count, report),
        loading.create_network(reference, "cpu", core_count, full_precision=True),
        frozenset(TOLERANCES).intersection(reference.descriptor.outputs),
        _limit_mps_memory if device == "mps" else lambda: cuda.get_driver().exhaust_memory(_REMAINING_BYTES),
        report,
    )


def compare_networks(
    name: str,
    network: Network[Proxy, Estimate],
    cpu_network: Network[Proxy, Estimate],
    outputs: frozenset[ModelOutput],
    exhaust_memory: Callable[[], contextlib.AbstractContextManager[None]],
    report: ProgressCallback,
    *,
    size: int | None = None,
    batch_sizes: Sequence[int] = (1, 2, 4, 8, 16, 32),
) -> GpuCheckResult:
    def measure_differences(actual: list[Estimate], expected: list[Estimate]) -> Differences:
        pairs = list(zip(actual, expected, strict=False))
        return {
            output: float(np.mean([_measure_distance(*pair, output) for pair in pairs])) for output in sorted(outputs)
        }

    def count_photos(batch_size: int, repeat_count: int) -> int:
        batches = [inputs[:1] * batch_size] * repeat_count * network.max_concurrency
        return sum(pool.map(lambda batch: len(network.run_batch(batch, outputs)), batches))

    report(Progress("Comparing with the CPU"))
    inputs = [network.prepare_input(proxy, size) for proxy in samples.load_sample_proxies()]
    unbatched = [network.run_batch([photo], outputs)[0] for photo in inputs]
    from_cpu = measure_differences(unbatched, [cpu_network.run_batch([photo], outputs)[0] for photo in inputs])

    # This precedes the large batches, whose memory the runtime would keep and reuse.
    report(Progress("Running out of memory on purpose"))
    failed_size, recovered_size, batch_size = None, None, 2 * max(batch_sizes)
    with exhaust_memory():
        while batch_size:
            try:
                estimates = network.run_batch(inputs[:1] * batch_size, outputs)
            except MemoryError:
                failed_size, batch_size = failed_size or batch_size, batch_size // 2
                continue
            if failed_size and _is_within_tolerance(measure_differences(estimates[-1:], unbatched)):
                recovered_size = batch_size
            break

    from_unbatched = measure_differences(network.run_batch([inputs[0], 255 - inputs[0]], outputs)[:1], unbatched)
    throughputs = {}
    with contextlib.suppress(MemoryError), ThreadPoolExecutor(network.max_concurrency) as pool:
        for batch_size in batch_sizes:
            report(Progress("Timing batches", len(throughputs), len(batch_sizes)))
            count_photos(batch_size, 1)
            start_time = time.perf_counter()
            throughputs[batch_size] = count_photos(batch_size, 3) / (time.perf_counter() - start_time)
    return GpuCheckResult(name, network.device, from_cpu, from_unbatched, throughputs, failed_size, recovered_size)


def _measure_distance(first: Estimate, second: Estimate, output: ModelOutput) -> float:
    return float(np.linalg.norm(np.atleast_3d(getattr(first, output) - getattr(second, output)), axis=2).mean())


def _is_within_tolerance(differences: Differences) -> bool:
    return all(difference <= TOLERANCES[output] for output, difference in differences.items())


@contextlib.contextmanager
def _limit_mps_memory() -> Iterator[None]:
    """Apple's GPU shares the system's memory, so this lowers its limit and allocates nothing."""
    import torch

    limit_bytes = torch.mps.driver_allocated_memory() + _REMAINING_BYTES
    torch.mps.set_per_process_memory_fraction(limit_bytes / torch.mps.recommended_max_memory())
    try:
        yield
    finally:
        torch.mps.set_per_process_memory_fraction(1.0)
