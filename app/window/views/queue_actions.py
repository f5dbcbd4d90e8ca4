"""The commands that add and start batches, and the messages about their outcome."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QWidget

from ....assets import SAMPLES
from ....pipeline import Collection
from ....pipeline.readers.registry import SUFFIXES
from .. import desktop
from ..controllers.model_transfers import list_missing_models
from ..session import Session
from ..state.batches import Batch
from ..text import format_path, tr, trn
from ..widgets.banner import Banner
from ..widgets.command_registry import CommandRegistry
from ..widgets.controls import Label
from ..widgets.dialogs import Dialog, request_confirmation
from ..widgets.file_dialogs import select_directory, select_photos
from .model_installer import ModelInstaller


class QueueActions:
    def __init__(
        self,
        parent: QWidget,
        session: Session,
        commands: CommandRegistry,
        banner: Banner,
        installer: ModelInstaller,
        show_failures: Callable[[Batch], object],
    ) -> None:
        self._parent, self._session, self._banner = parent, session, banner
        self._installer, self._show_failures = installer, show_failures
        runner = session.runner
        commands.register_handlers(
            add_directory=self._add_directory,
            add_photos=self._add_photos,
            add_samples=lambda: session.add_paths([SAMPLES]),
            open_results=self._open_results,
            toggle_queue=lambda: (
                runner.set_paused(not runner.is_paused) if runner.active_batches else self.start_batches()
            ),
        )
        commands.register_handlers(
            lambda: session.review.gallery.missing_directories, locate_sources=self._locate_sources
        )
        runner.queue_finished.connect(self._report_finished_queue)
        session.review.listing_finished.connect(self._report_missing_sources)

    def start_batches(self, batches: Sequence[Batch] | None = None) -> None:
        """Start `batches`, by default all that are startable. Ask first if that downloads a model or redoes results."""
        session = self._session
        batches = [b for b in (session.startable_batches if batches is None else batches) if b in session.queue.batches]
        missing_models = list_missing_models(batch.recipe for batch in batches)
        self._banner.hide()
        if missing_models and not session.runner.resources.offline:
            self._installer.install_models(missing_models, functools.partial(self.start_batches, batches))
        elif resumed_batches := [batch for batch in batches if Collection(batch.output_directory).exists]:
            confirm = functools.partial(self._confirm_redo, batches)
            # The job reports the same error when it runs.
            session.dispatcher.submit_task(
                "general",
                lambda: self._count_redone_results(resumed_batches),
                confirm,
                lambda error: confirm(Counter()),
            )
        else:
            session.runner.start_batches(batches)

    def _count_redone_results(self, batches: Sequence[Batch]) -> Counter[str]:
        """Count, by reason, the finished results that a changed recipe would replace. Blocks."""
        reasons = Counter[str]()
        for batch in batches:
            if Collection(batch.output_directory).get_last_recipe() != batch.recipe:
                reasons.update(self._session.runner.create_job(batch).plan().redo_reasons)
        return reasons

    def _confirm_redo(self, batches: Sequence[Batch], reasons: Counter[str]) -> None:
        def start_batches() -> None:
            self._session.runner.start_batches([batch for batch in batches if batch in self._session.queue.batches])

        if count := reasons.total():
            title = trn("Restore {n} finished photo again?", "Restore {n} finished photos again?", count)
            message = tr(
                "The settings have changed since, so their results will be replaced. Your own corrections are kept."
            )
            request_confirmation(self._parent, title, message, tr("Restore again"), start_batches)
        else:
            start_batches()

    def _add_directory(self) -> None:
        preferences = self._session.preferences
        if directory := select_directory(self._parent, tr("Choose a folder of photos"), preferences.last_directory):
            preferences.last_directory = str(directory.parent)
            self._session.add_paths([directory])

    def _add_photos(self) -> None:
        if paths := select_photos(self._parent, sorted(SUFFIXES), self._session.preferences.last_directory):
            self._session.preferences.last_directory = str(paths[0].parent)
            self._session.add_paths(paths)

    def _open_results(self) -> None:
        title = tr("Choose a folder of restored photos")
        if directory := select_directory(self._parent, title, self._session.preferences.last_directory):
            if Collection(directory).exists:
                self._session.add_paths([directory])
            else:
                message = tr("Albumen has not saved any photos in {}. Choose the folder that holds manifest.csv.")
                self._banner.show_error(message.format(format_path(directory)))

    def _locate_sources(self) -> None:
        if directory := select_directory(
            self._parent, tr("Where are the originals now?"), self._session.review.output_directory.parent
        ):
            self._session.relocate_sources(directory.resolve())

    def _report_missing_sources(self) -> None:
        if directories := self._session.review.gallery.missing_directories:
            message = tr("The originals are no longer in {}. You can still look through the results and export them.")
            self._banner.show_message(
                message.format(format_path(min(directories))), {tr("Locate the originals…"): self._locate_sources}
            )

    def _report_finished_queue(self, batches: list[Batch]) -> None:
        if blocked_batches := [batch for batch in batches if batch.state == "blocked"]:
            message = f"“{blocked_batches[0].name}”: {blocked_batches[0].message}"
            self._banner.show_error(message, {tr("Try again"): lambda: self.start_batches(blocked_batches)})
        elif all(batch.state == "done" for batch in batches):
            message = self._report_success(batches)
        else:
            return
        desktop.send_notification(self._parent, message)

    def _report_success(self, batches: list[Batch]) -> str:
        """Show and return the message. It is an error only if every file failed."""
        restored_count = sum(batch.restored_photo_count for batch in batches)
        sentences = [trn("Finished. {n} photo is restored.", "Finished. {n} photos are restored.", restored_count)]
        actions: dict[str, Callable[[], object]] = {}
        if restored_count:
            actions[tr("Open the folder")] = functools.partial(desktop.open_path, batches[0].output_directory)
            if len(batches) == 1:
                sentences.append(tr("They are in {}.").format(format_path(batches[0].output_directory)))
        if failed_count := sum(batch.failed_count for batch in batches):
            sentences.append(trn("{n} file was left out.", "{n} files were left out.", failed_count))
            actions[tr("See why")] = functools.partial(self._show_failures, next(b for b in batches if b.failed_count))
        if notices := [notice for batch in batches if batch.summary for notice in batch.summary.notices]:
            actions[trn("{n} note", "{n} notes", len(notices))] = lambda: Dialog(
                self._parent, tr("Worth knowing")
            ).open_with_content(Label("\n\n".join(notices), wrap=True, selectable=True))
        self._banner.show_message(
            message := " ".join(sentences), actions, is_error=bool(failed_count and not restored_count)
        )
        return message
