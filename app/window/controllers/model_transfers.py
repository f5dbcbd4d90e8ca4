"""Download, import, export and remove models, one transfer at a time."""

import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from ....models import library
from ....models.catalog.registry import MODELS
from ....models.errors import DownloadCancelled
from ....models.library import ModelStatus
from ....models.network import Progress, ProgressCallback
from ....pipeline import Recipe
from ..dispatcher import Dispatcher, format_error
from ..text import format_path, format_size, tr


def list_missing_models(recipes: Iterable[Recipe]) -> list[ModelStatus]:
    """Return the models of `recipes` that need a download. The job validates a model that is given as a path."""
    names = {
        name: None
        for recipe in recipes
        for name, is_used in ((recipe.colorizer, recipe.colorize), (recipe.matte, recipe.cutout))
        if is_used and name in MODELS
    }
    return [status for status in map(library.get_model_status, names) if status.state in ("absent", "partial")]


def _format_statuses(statuses: Iterable[ModelStatus]) -> str:
    return " ".join(
        tr("{} is ready.").format(status.title) if status.state == "ready" else f"{status.title}: {status.note}"
        for status in statuses
    )


class ModelTransfers(QObject):
    progressed = Signal()
    finished = Signal(str, bool)
    """The message for the user, and whether it describes an error."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(dispatcher)
        self._dispatcher, self._cancel_event = dispatcher, threading.Event()
        self.progress: Progress | None = None
        """`None` while idle."""

    @property
    def is_cancelled(self) -> bool:
        return self._cancel_event.is_set()

    def download_models(self, names: Sequence[str], token: str | None = None) -> None:
        self._start_transfer(
            lambda report, cancel: _format_statuses(
                [library.install_model(name, token=token, report=report, cancel=cancel) for name in names]
            )
        )

    def import_models(self, path: Path) -> None:
        self._start_transfer(
            lambda report, cancel: _format_statuses(library.import_models(path, report=report, cancel=cancel))
        )

    def export_bundle(self, path: Path) -> None:
        def write_bundle(report: ProgressCallback, cancel: threading.Event) -> str:
            library.export_bundle(path, report=report, cancel=cancel)
            return tr("The models are packed in {}. Import that file on the other computer.").format(format_path(path))

        self._start_transfer(write_bundle)

    def remove_model(self, name: str) -> None:
        self._start_transfer(lambda *_: tr("Removed, which frees {}.").format(format_size(library.remove_model(name))))

    def cancel_transfer(self) -> None:
        self._cancel_event.set()

    def _start_transfer(self, transfer: Callable[[ProgressCallback, threading.Event], str]) -> None:
        def report_progress(progress: Progress) -> None:
            self._dispatcher.post_call(self._set_progress, progress)

        if not self.progress:
            self._cancel_event = cancel = threading.Event()
            self._set_progress(Progress(tr("Getting ready…")))
            finish = self._finish_transfer
            self._dispatcher.submit_task("general", lambda: transfer(report_progress, cancel), finish, finish)

    def _set_progress(self, progress: Progress | None) -> None:
        self.progress = progress
        self.progressed.emit()

    def _finish_transfer(self, result: str | BaseException) -> None:
        self._set_progress(None)
        message = result if isinstance(result, str) else format_error(result)
        self.finished.emit(message, not isinstance(result, str | DownloadCancelled))
