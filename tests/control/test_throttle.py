"""The throttle against simulated CPUs and GPUs."""

import random

import pytest

from albumen.control.sensors import Sample
from albumen.control.throttle import MAX_BATCH_SECONDS, Throttle

GB = 10**9


def simulate_cpu(throttle, photo_bytes, available_bytes=30 * GB, step_count=1):
    """Return `max_in_flight` after each step."""
    counts = []
    for _ in range(step_count):
        resident_bytes = GB // 10 + photo_bytes * throttle.decision.max_in_flight
        sample = Sample(0, resident_bytes, max(available_bytes - resident_bytes, 0))
        counts.append(throttle.update_decision(sample).max_in_flight)
    return counts


def simulate_gpu(get_batch_seconds, max_batch_size=64, noise=0.0):
    """Return the batch size after each of 30 steps."""
    throttle, sizes, rng = Throttle(8), [], random.Random(0)
    throttle.reset_measurements(gpu_concurrency=2)
    for _ in range(30):
        sizes.append(size := throttle.update_decision(Sample(0, GB, 30 * GB, gpu_memory_load=0.3)).batch_size)
        if size > max_batch_size:
            throttle.record_out_of_memory(size)
        else:
            throttle.record_batch(size, get_batch_seconds(size) * rng.uniform(1 - noise, 1 + noise))
    return sizes


def test_memory_burst_settles_within_two_steps_and_recovers():
    throttle = Throttle(16)
    throttle.fixed_memory_limit = 2 * GB
    assert simulate_cpu(throttle, GB // 50, step_count=3) == [16] * 3
    counts = simulate_cpu(throttle, GB // 2, step_count=12)
    assert set(counts[1:]) <= {3, 4} and sum(counts[2:]) / 10 < 3.9
    assert simulate_cpu(throttle, GB // 50, step_count=4)[-1] == 16


def test_default_limit_follows_free_memory():
    throttle = Throttle(8)
    assert simulate_cpu(throttle, GB // 2, step_count=2) == [8, 8]
    assert simulate_cpu(throttle, GB // 2, available_bytes=2 * GB, step_count=8)[-1] <= 3


def test_cpu_is_unbatched_and_reads_ahead_only_on_slow_disk():
    throttle = Throttle(2)
    throttle.record_photo(cpu_seconds=0.15, read_seconds=0.005)
    assert simulate_cpu(throttle, 0, step_count=5)[-1] == 2
    for _ in range(30):
        throttle.record_photo(cpu_seconds=0.15, read_seconds=0.3)
    assert simulate_cpu(throttle, 0, step_count=3)[-1] >= 6 and throttle.decision.batch_size == 1


@pytest.mark.parametrize("noise", [0, 0.03])
def test_gpu_batch_grows_until_throughput_is_flat(noise):
    sizes = simulate_gpu(lambda size: 0.02 + 0.004 * size, noise=noise)
    assert min(sizes[10:]) >= 12 and len(set(sizes[15:])) <= 2


def test_gpu_batch_stays_at_one_without_gain():
    assert set(simulate_gpu(lambda size: 0.1 * size)[4:]) == {1}


def test_batch_time_stays_near_limit():
    sizes = simulate_gpu(lambda size: 1 + 0.1 * size)
    assert all(0.8 < (1 + 0.1 * size) / MAX_BATCH_SECONDS < 1.1 for size in sizes[12:])


def test_out_of_memory_halves_batch_permanently():
    sizes = simulate_gpu(lambda size: 0.2 + 0.001 * size, max_batch_size=11)
    assert sum(size > 11 for size in sizes) == 1 and 4 <= sizes[-1] <= 11
