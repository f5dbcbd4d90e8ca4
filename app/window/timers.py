"""Timers that limit how often a callback runs."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer


class DebounceTimer(QTimer):
    """Run `callback` once, `delay_ms` after the last `schedule_call`."""

    def __init__(self, parent: QObject, delay_ms: int, callback: Callable[[], object]) -> None:
        super().__init__(parent, singleShot=True, interval=delay_ms)
        self.timeout.connect(lambda: callback())

    def schedule_call(self, *_signal_arguments: object) -> None:
        self.start()


class ThrottleTimer(DebounceTimer):
    """Run `callback` once, `delay_ms` after the first `schedule_call`."""

    def schedule_call(self, *_signal_arguments: object) -> None:
        if not self.isActive():
            self.start()
