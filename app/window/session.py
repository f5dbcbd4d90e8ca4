"""The state of one window: the queue, the preferences and the controllers."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from PySide6.QtCore import QObject, Signal

from ...models.home import get_home_directory
from ...pipeline import CannotStart, Collection, Recipe, Workers
from ...pipeline.errors import StorageLost
from ...pipeline.events import Counts
from ...pipeline.jobs.options import JobOptions
from ...pipeline.presets import resolve_recipe, resolve_resources
from .controllers.model_transfers import ModelTransfers
from .controllers.queue_runner import QueueRunner
from .controllers.review import Review
from .controllers.sharing import Sharing
from .controllers.thumbnails import ThumbnailCache
from .dispatcher import Dispatcher
from .state.batches import Batch, BatchQueue, propose_output_directory
from .state.listing import list_originals
from .state.preferences import Preferences
from .state.state_files import UnreadableStateFile, read_state_file, write_state_file
from .text import format_path, tr, trn
from .timers import ThrottleTimer

PROGRESS_SAVE_INTERVAL_MS = 3000
BATCH_SPECIFIC_OPTIONS = "scan_type", "name"
"""Options that describe one directory's scans, and would be wrong as the default for the next."""


class Session(QObject):
    """`options` are the validated options of `albumen restore`. They replace the preferences, and are not saved."""

    changed = Signal()
    """The queue, the selected batch or a setting has changed."""
    message_posted = Signal(str)
    """Confirms an operation that has no other visible effect."""

    def __init__(self, output_directory: Path | None = None, options: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        self.startup_warnings: list[str] = []
        self._queue_lock = FileLock(get_home_directory() / "queue.lock", timeout=0)
        # Only the first window loads and saves the queue.
        with contextlib.suppress(Timeout, OSError):
            self._queue_lock.acquire()
        self.preferences = self._read_state("settings.json", Preferences.model_validate) or Preferences()
        self.queue = (
            self._queue_lock.is_locked and self._read_state("queue.json", BatchQueue.from_dict)
        ) or BatchQueue()
        self._output_directory = output_directory and output_directory.resolve()
        self._options = options or {}
        self._default_recipe = self.preferences.recipe if options is None else self._apply_options(None)
        resources = self.preferences.resources if options is None else resolve_resources(options)
        self.dispatcher, self.workers = Dispatcher(self), Workers()
        self.runner = QueueRunner(self.dispatcher, self.workers, self.queue, resources)
        self.review = Review(self.dispatcher, self.runner)
        self.sharing = Sharing(self.dispatcher, self.review)
        self.thumbnails, self.model_transfers = ThumbnailCache(self.dispatcher), ModelTransfers(self.dispatcher)
        self._saved_preferences = self.preferences.model_dump()
        self.runner.state_changed.connect(self.changed)
        self.review.listing_finished.connect(self._update_idle_counts)
        self.changed.connect(ThrottleTimer(self, 100, self._save_state).schedule_call)
        self.runner.progressed.connect(ThrottleTimer(self, PROGRESS_SAVE_INTERVAL_MS, self._save_state).schedule_call)

    @property
    def selected_batch(self) -> Batch | None:
        return self.review.batch

    @property
    def recipe(self) -> Recipe:
        return self.selected_batch.recipe if self.selected_batch else self._default_recipe

    @property
    def startable_batches(self) -> list[Batch]:
        return [batch for batch in self.queue.batches if batch.is_startable]

    @property
    def batches_with_other_recipe(self) -> list[Batch]:
        return [batch for batch in self.queue.list_batches("ready", "queued") if batch.recipe != self.recipe]

    def add_paths(self, paths: Sequence[Path]) -> None:
        """Add one batch per directory and one for all files. An output directory is opened for review."""
        batches = [
            Batch((), path.resolve(), Recipe(), "review") if Collection(path).exists else self.create_batch([path])
            for path in paths
            if path.is_dir()
        ]
        if files := [path for path in paths if not path.is_dir()]:
            batches.append(self.create_batch(files))
        self.add_batches(batches)

    def create_batch(self, sources: Sequence[Path]) -> Batch:
        """The batch continues with the recipe that its output directory stores, changed by the window's options."""
        sources = tuple(path.absolute() for path in sources)
        output_directory = self._output_directory or propose_output_directory(sources, tr("restored")).resolve()
        batch, collection = Batch(sources, output_directory, self._default_recipe), Collection(output_directory)
        batch.job_options = JobOptions(
            **{name: self._options[name] for name in JobOptions.model_fields.keys() & self._options}
        )
        # The job reports an unreadable journal when the batch starts.
        with contextlib.suppress(CannotStart, StorageLost):
            if stored_recipe := collection.get_last_recipe():
                batch.recipe = self._apply_options(stored_recipe)
                batch.has_stored_recipe = batch.recipe == stored_recipe
        return batch

    def add_batches(self, batches: Sequence[Batch]) -> None:
        """Select the first of `batches`. If the queue is running, they are started too."""
        if not batches:
            return
        batches = [self.queue.add_batch(batch) for batch in batches]
        for batch in batches[1:]:
            self._count_files(batch)
        self.select_batch(batches[0])
        if self.runner.active_batches:
            self.runner.start_batches([batch for batch in batches if batch.is_startable])
        self.changed.emit()

    def select_batch(self, batch: Batch | None) -> None:
        if batch is not self.selected_batch:
            if self.selected_batch and self.selected_batch.file_count is None:
                self._count_files(self.selected_batch)
            self.review.open_batch(batch)
            self.changed.emit()

    def move_batch(self, batch: Batch, index: int) -> None:
        self.queue.move_batch(batch, index)
        self.changed.emit()

    def remove_batch(self, batch: Batch) -> None:
        """Remove `batch` from the queue. No file is deleted."""
        index, batch.file_count = self.queue.batches.index(batch), 0
        self.queue.batches.remove(batch)
        self.runner.remove_batch(batch)
        if batch is self.selected_batch:
            self.select_batch(self.queue.batches[max(index - 1, 0)] if self.queue.batches else None)
        self.changed.emit()

    def set_recipe(self, recipe: Recipe) -> None:
        """Set the recipe of the selected batch and the default for new ones."""
        reset_options = {name: Recipe.model_fields[name].default for name in BATCH_SPECIFIC_OPTIONS}
        self.preferences.recipe = recipe.replace(**reset_options)
        self._default_recipe = self.preferences.recipe if self.selected_batch else recipe
        self.update_batch(recipe=recipe)

    def update_recipe(self, **options: object) -> None:
        with self._report_invalid_options():
            self.set_recipe(resolve_recipe(options, base=self.recipe))

    def update_resources(self, **options: object) -> None:
        with self._report_invalid_options():
            resources = resolve_resources(self.runner.resources.model_dump() | options)
            self.preferences.resources = resolve_resources(self.preferences.resources.model_dump() | options)
            self.preferences.quiet_pace = resources.pace or self.preferences.quiet_pace
            self.runner.set_resources(resources)

    def update_job_options(self, **options: object) -> None:
        if batch := self.selected_batch:
            self.update_batch(job_options=JobOptions.model_validate(dict(batch.job_options) | options))

    def update_batch(self, **attributes: object) -> None:
        """Set attributes of the selected batch, which then needs to run again."""
        if (batch := self.selected_batch) and batch.is_editable:
            for name, value in attributes.items():
                if getattr(batch, name) != value:
                    setattr(batch, name, value)
                    batch.reset_progress()
            if "output_directory" in attributes:
                self.review.open_batch(batch)
        self.changed.emit()

    def copy_recipe_to_all_batches(self) -> None:
        for batch in self.batches_with_other_recipe:
            batch.recipe = self.recipe
        self.changed.emit()

    def retry_failures(self) -> None:
        """Run the selected batch again. For a batch without sources, queue the failed files as a new batch."""
        if (batch := self.selected_batch) and batch.sources:
            self.runner.start_batches([batch])
        elif batch:
            paths = tuple(dict.fromkeys(Path(tile.source_path) for tile in self.review.gallery.list_tiles("failed")))

            def start_batch(recipe: Recipe | None) -> None:
                retry_batch = Batch(
                    paths, batch.output_directory, recipe or self._default_recipe, file_count=len(paths)
                )
                self.runner.start_batches([self.queue.add_batch(retry_batch)])

            self.dispatcher.submit_task("storage", Collection(batch.output_directory).get_last_recipe, start_batch)

    def relocate_sources(self, directory: Path) -> None:
        """Link the selected batch's results to their sources in `directory`, matched by content."""
        batch, missing_directories = self.selected_batch, self.review.gallery.missing_directories

        def rebase_path(path: Path) -> Path:
            old_directory = next((old for old in missing_directories if path.resolve().is_relative_to(old)), None)
            return directory / path.resolve().relative_to(old_directory) if old_directory else path

        def finish_relocation(found_count: int) -> None:
            if found_count and batch:
                batch.sources = tuple(map(rebase_path, batch.sources))
                self.review.open_batch(self.selected_batch)
                self.changed.emit()
                self.message_posted.emit(trn("{n} original was found.", "{n} originals were found.", found_count))
            else:
                message = tr("None of the originals is in {}. Choose the folder that was renamed or moved.")
                self.dispatcher.error_reported.emit(message.format(format_path(directory)))

        collection = Collection(self.review.output_directory)
        self.dispatcher.submit_task("general", lambda: collection.relocate_sources(directory), finish_relocation)

    def close(self) -> None:
        self._save_state()
        self.review.save_corrections()
        self.runner.close()
        self.model_transfers.cancel_transfer()
        self.dispatcher.close()
        self.workers.close()
        self.sharing.close()
        for output_directory in self.review.dirty_directories | self.runner.pending_updates.keys():
            # On failure, the next job in that directory writes the manifest.
            with contextlib.suppress(CannotStart, StorageLost):
                Collection(output_directory).update_manifest()
        self._queue_lock.release()

    def _apply_options(self, base: Recipe | None) -> Recipe:
        options = self._options
        return resolve_recipe(options, preset=options.get("preset"), recipe=options.get("recipe"), base=base)

    @contextlib.contextmanager
    def _report_invalid_options(self) -> Iterator[None]:
        try:
            yield
        except CannotStart as error:
            self.dispatcher.report_error(error)
            self.changed.emit()

    def _update_idle_counts(self) -> None:
        """Count the existing results of an idle batch. A finished batch with new sources is startable again."""
        batch, counts = self.selected_batch, self.review.gallery.count_sources_by_status()
        if batch and (
            counts["waiting"] if batch.state == "done" else batch.state == "ready" and batch.has_stored_recipe
        ):
            batch.state = "ready"
            batch.counts = Counts(up_to_date=counts["done"], failed=counts["failed"], skipped=counts["skipped"])
            self.changed.emit()

    def _count_files(self, batch: Batch) -> None:
        def count_files() -> int:
            chunks = list_originals(batch.sources, batch.output_directory)
            return sum(map(len, itertools.takewhile(lambda _: not self.dispatcher.is_closed, chunks)))

        def store_count(file_count: int) -> None:
            batch.file_count = file_count
            self.changed.emit()

        if batch.sources:
            self.dispatcher.submit_task("general", count_files, store_count)

    def _read_state[T](self, name: str, parse: Callable[[dict[str, Any]], T]) -> T | None:
        try:
            return read_state_file(get_home_directory() / name, parse)
        except UnreadableStateFile as error:
            warning = tr("{name} is damaged or comes from a newer Albumen, so it was put aside as {path}.")
            self.startup_warnings.append(warning.format(name=name, path=format_path(error.backup_path)))
            return None

    def _save_state(self) -> None:
        files = {"queue.json": self.queue.to_dict()} if self._queue_lock.is_locked else {}
        if (preferences := self.preferences.model_dump()) != self._saved_preferences:
            files["settings.json"] = self._saved_preferences = preferences
        directory = get_home_directory()
        self.dispatcher.submit_task(
            "storage", lambda: [write_state_file(directory / name, content) for name, content in files.items()]
        )
