"""Track submitted tasks, so that each page and each result is delivered once however often its task runs."""

from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from ..processing.task import PageCompleted, Task, TaskResult
from ..records import ResultRecord
from .protocol import EventHandler


@dataclass
class PendingTask:
    task: Task
    future: Future[TaskResult] = field(default_factory=Future)
    delivered_parts: set[str] = field(default_factory=set)

    def deliver_page(self, page: PageCompleted, on_event: EventHandler) -> None:
        if results := self._claim_results(page.results):
            on_event(replace(page, results=results))

    def deliver_result(self, result: TaskResult) -> None:
        if self.future.set_running_or_notify_cancel():
            self.future.set_result(replace(result, results=self._claim_results(result.results)))

    def _claim_results(self, results: list[ResultRecord]) -> list[ResultRecord]:
        new_results = [result for result in results if result.part not in self.delivered_parts]
        self.delivered_parts.update(result.part for result in new_results)
        return new_results
