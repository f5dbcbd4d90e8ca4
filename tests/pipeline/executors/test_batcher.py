import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from albumen.control.sensors import Sample
from albumen.control.throttle import Throttle
from albumen.pipeline.executors.local.batcher import Batcher

INVALID_VALUE = 13


class FakeGpuNetwork:
    """Runs out of memory on more than three inputs."""

    max_concurrency = 1

    def __init__(self):
        self.batch_sizes, self.lock = [], threading.Lock()

    def run_batch(self, inputs, outputs):
        assert self.lock.acquire(blocking=False) and len({array.shape for array in inputs}) == 1
        time.sleep(0.02)
        self.lock.release()
        if len(inputs) > 3:
            raise MemoryError
        if any(array[0] == INVALID_VALUE for array in inputs):
            raise ValueError
        self.batch_sizes.append(len(inputs))
        return [array * 2 for array in inputs]


def test_batch_is_bisected_until_it_fits_and_error_stays_with_its_input():
    network, throttle, sample = FakeGpuNetwork(), Throttle(2), Sample(0, 1, 100)
    throttle.fixed_batch_size = 8
    throttle.update_decision(sample)
    batcher = Batcher(network, throttle, threading.Condition())
    with ThreadPoolExecutor(24) as pool:
        futures = [pool.submit(batcher.run_input, np.full(1 + value % 2, value), frozenset()) for value in range(24)]
    assert isinstance(futures[INVALID_VALUE].exception(), ValueError)
    assert all(futures[value].result()[0] == 2 * value for value in range(24) if value != INVALID_VALUE)
    assert max(network.batch_sizes) > 1 and throttle.update_decision(sample).batch_size <= 4
