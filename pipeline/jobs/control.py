"""The state that a job shares with its coordinator, and through which other threads pause, adjust and cancel it."""

import queue
import threading
from dataclasses import dataclass, field

from ..events import EventHandler, Notice
from ..processing.recipe import Resources
from .statistics import JobStatistics


@dataclass
class JobControl:
    resources: Resources
    emit: EventHandler
    is_paused: bool = False
    cancel: threading.Event = field(default_factory=threading.Event)
    inbox: queue.SimpleQueue[object] = field(default_factory=queue.SimpleQueue)
    """The coordinator's message queue. `None` only wakes it. `put` is safe in a signal handler."""
    statistics: JobStatistics = field(default_factory=JobStatistics)

    def emit_notice(self, message: str) -> None:
        self.statistics.add_notice(message)
        self.emit(Notice(message))
