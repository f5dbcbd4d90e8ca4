"""Admit photos by their estimated memory use, so that the limit holds before anything is allocated."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator

from ....control import limits
from ....control.sensors import Sensors
from ....control.throttle import Throttle
from ...errors import PhotoError
from ...processing.task import TaskCancelled


class Admission:
    """First in, first out, so that small photos never starve a large one."""

    def __init__(
        self,
        sensors: Sensors,
        throttle: Throttle,
        condition: threading.Condition,
        get_model_bytes: Callable[[int], int],
    ) -> None:
        """`get_model_bytes` gives the models' working memory for a number of photos in flight."""
        self._sensors, self._throttle, self._condition = sensors, throttle, condition
        self._get_model_bytes = get_model_bytes
        self._queue: deque[object] = deque()
        self._reservations: list[int] = []
        self.measure_baseline()

    def measure_baseline(self) -> int:
        """Call after loading models. Returns the memory needed to process a photo of zero size."""
        with self._condition:
            if not self._reservations:
                self._baseline_bytes = self._idle_bytes = self._sensors.measure_resident_bytes()
            return self._baseline_bytes + self._get_model_bytes(1)

    @contextlib.contextmanager
    def reserve_memory(self, byte_count: int, cancelled: threading.Event) -> Iterator[None]:
        with self._condition:
            self._queue.append(token := object())
            try:
                while not (self._queue[0] is token and self._can_admit(byte_count)):
                    if cancelled.is_set():
                        raise TaskCancelled
                    self._condition.wait()
                self._reservations.append(byte_count)
            finally:
                self._queue.remove(token)
                self._condition.notify_all()
        try:
            yield
        finally:
            with self._condition:
                self._reservations.remove(byte_count)
                self._condition.notify_all()

    def _can_admit(self, byte_count: int) -> bool:
        """Raises `PhotoError` if `byte_count` does not fit even with nothing else admitted."""
        photo_count, reserved_bytes = len(self._reservations) + 1, sum(self._reservations)
        if not self._throttle.improves_throughput(photo_count, reserved_bytes + byte_count):
            return False
        resident_bytes, free_bytes = self._sensors.measure_resident_bytes(), limits.get_free_memory()
        base_bytes = self._baseline_bytes + self._get_model_bytes(photo_count)
        if self._reservations:
            # The estimate covers what admitted photos have yet to allocate. The measurement covers underestimates.
            used_bytes = max(max(self._idle_bytes, base_bytes) + reserved_bytes, resident_bytes)
            return used_bytes + byte_count <= self._throttle.get_memory_limit(resident_bytes, free_bytes)
        self._idle_bytes, fixed_limit = resident_bytes, self._throttle.fixed_memory_limit
        required_bytes, limit = base_bytes + byte_count, fixed_limit or resident_bytes + free_bytes
        if required_bytes <= limit:
            return True
        # Wait if enough memory was available recently: another program may release it.
        samples = () if fixed_limit else list(self._sensors.history)
        if any(required_bytes <= sample.resident_bytes + sample.free_bytes for sample in samples):
            return False
        name = "the memory limit" if fixed_limit else "the available memory"
        raise PhotoError(f"It needs about {required_bytes / 1e9:.2f} GB of memory, and {name} is {limit / 1e9:.2f} GB.")
