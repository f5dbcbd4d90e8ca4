"""Load the selected batch's gallery, keep it current, and apply, undo and store its corrections."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from ....pipeline import Collection, Corrections, Photo
from ....pipeline.processing.corrections import NO_CORRECTIONS
from ....pipeline.storage.corrections import CorrectionStore
from ..dispatcher import Dispatcher
from ..state.batches import Batch
from ..state.edits import select_rendering_corrections
from ..state.gallery import Gallery
from ..state.history import Change, History
from ..state.listing import list_originals, list_results
from ..state.tile import CorrectionsByPart, SourceTiles, Tile
from ..timers import DebounceTimer
from .queue_runner import QueueRunner

SAVE_DELAY_MS = 300
GRID_UPDATE_DELAY_MS, VIEWER_UPDATE_DELAY_MS = 400, 2500
"""The grid shows an edit only once it is written. The viewer previews it, so writing can wait for a longer pause."""


def _get_update_key(corrections: CorrectionsByPart) -> object:
    """Return a value that changes when a result needs rewriting. A rejected result is never rewritten."""
    rendering_corrections = select_rendering_corrections(corrections)
    return rendering_corrections, [corrections[part].review == "reject" for part in rendering_corrections]


class Review(QObject):
    batch_opened = Signal()
    tiles_changed = Signal()
    listing_finished = Signal()
    corrections_changed = Signal()
    history_applied = Signal(object)
    """The tiles that an undo or a redo changed."""

    def __init__(self, dispatcher: Dispatcher, runner: QueueRunner) -> None:
        super().__init__(dispatcher)
        self._dispatcher, self._runner = dispatcher, runner
        self.batch: Batch | None = None
        self.output_directory = Path()
        self.gallery, self.history = Gallery(), History()
        self.modified_photo_ids: set[str] = set()
        """Photos whose files may be older than their corrections."""
        self.dirty_directories: set[Path] = set()
        """Output directories with corrections for which no update has been requested."""
        self._unsaved_corrections: dict[str, CorrectionsByPart] = {}
        self._save_timer = DebounceTimer(self, SAVE_DELAY_MS, self.save_corrections)
        self._update_timer = DebounceTimer(self, GRID_UPDATE_DELAY_MS, self.update_results)
        runner.source_finished.connect(self._handle_finished_source)
        runner.batch_finished.connect(self._handle_finished_batch)

    @property
    def has_pending_writes(self) -> bool:
        is_dirty = self.modified_photo_ids and self.output_directory in self.dirty_directories
        return bool(is_dirty or self._runner.pending_updates or self._runner.is_updating)

    def open_batch(self, batch: Batch | None) -> None:
        self.flush_changes()
        self.batch, self.gallery, self.history, self.modified_photo_ids = batch, Gallery(), History(), set()
        if batch:
            gallery, self.output_directory = self.gallery, batch.output_directory
            # The empty task is a barrier: queued saves must complete before any corrections are read.
            self._dispatcher.submit_task("storage", lambda: None, lambda _: self._load_gallery(gallery, batch))
        self.batch_opened.emit()

    def set_previewing(self, is_previewing: bool) -> None:
        self._update_timer.setInterval(VIEWER_UPDATE_DELAY_MS if is_previewing else GRID_UPDATE_DELAY_MS)

    def edit_sources(
        self,
        tiles: Iterable[Tile],
        edit: Callable[[Tile, CorrectionsByPart], CorrectionsByPart],
        merge_key: object = None,
    ) -> None:
        """Apply `edit` to the source of each tile that has a result, as one undo step."""
        changes: dict[str, Change] = {}
        for tile in tiles:
            if tile.restored_path:
                before = self.gallery.get_source_corrections(tile)
                current = changes[tile.photo_id].after if tile.photo_id in changes else before
                changes[tile.photo_id] = Change(tile, before, edit(tile, current))
        if effective_changes := [change for change in changes.values() if change.before != change.after]:
            self.history.push_changes(
                effective_changes, merge_key and (merge_key, [c.tile.key for c in changes.values()])
            )
            self._apply_changes(effective_changes)

    def edit_photos(
        self, tiles: Iterable[Tile], edit: Callable[[Tile, Corrections], Corrections], merge_key: object = None
    ) -> None:
        def edit_source(tile: Tile, parts: CorrectionsByPart) -> CorrectionsByPart:
            corrections = edit(tile, current := parts.get(tile.part, NO_CORRECTIONS))
            return parts if corrections == current else {**parts, tile.part: corrections}

        self.edit_sources(tiles, edit_source, merge_key)

    def set_fields(self, tiles: Iterable[Tile], merge_key: object = None, **fields: object) -> None:
        self.edit_photos(tiles, lambda tile, corrections: corrections.replace(**fields), merge_key)

    def toggle_field(self, tiles: Sequence[Tile], name: str, value: object) -> None:
        """Set the field `name` to `value`, or reset it if every photo already has that value."""
        is_set = all(getattr(self.gallery.get_corrections(t), name) == value for t in tiles if t.restored_path)
        self.set_fields(tiles, **{name: getattr(NO_CORRECTIONS, name) if is_set else value})

    def undo_edit(self) -> None:
        self._apply_history(self.history.undo_changes())

    def redo_edit(self) -> None:
        self._apply_history(self.history.redo_changes())

    def save_corrections(self, on_done: Callable[[], object] | None = None) -> None:
        unsaved, self._unsaved_corrections = self._unsaved_corrections, {}
        store = CorrectionStore(self.output_directory)
        self._save_timer.stop()
        self._dispatcher.submit_task(
            "storage", lambda: [store.replace(*item) for item in unsaved.items()], on_done and (lambda _: on_done())
        )

    def update_results(self, on_done: Callable[[], object] | None = None) -> None:
        """Save the corrections, then rewrite the outdated results and the manifest."""
        output_directory = self.output_directory
        self._update_timer.stop()

        def request_update() -> None:
            if not self._unsaved_corrections:
                self.dirty_directories.discard(output_directory)
            self._runner.request_update(output_directory, on_done)

        self.save_corrections(request_update)

    def flush_changes(self) -> None:
        if self.output_directory in self.dirty_directories:
            self.update_results()

    def run_when_current(self, callback: Callable[[], object]) -> None:
        """Call `callback` once every correction has been written to its result."""
        self.update_results(callback) if self.has_pending_writes else self.save_corrections(callback)

    def _apply_history(self, changes: list[Change]) -> None:
        self._apply_changes(changes)
        self.history_applied.emit([change.tile for change in changes])

    def _apply_changes(self, changes: list[Change]) -> None:
        for tile, before, after in changes:
            self.gallery.set_source_corrections(tile, after)
            self._unsaved_corrections[tile.photo_id] = after
            if _get_update_key(before) != _get_update_key(after):
                self.modified_photo_ids.add(tile.photo_id)
                self._update_timer.start()
        if changes:
            self.dirty_directories.add(self.output_directory)
            self._save_timer.start()
            self.corrections_changed.emit()

    def _load_gallery(self, gallery: Gallery, batch: Batch) -> None:
        sources, output_directory, source_directories = batch.sources, batch.output_directory, set[Path]()

        def list_sources() -> set[Path]:
            results = list_results(sources, output_directory, source_directories)
            self._post_chunks(
                gallery, itertools.chain(results, list_originals(sources, output_directory)), Gallery.merge_sources
            )
            return {directory for directory in source_directories if not directory.is_dir()}

        def finish_listing(result: set[Path] | BaseException) -> None:
            if gallery is not self.gallery:
                return
            gallery.is_complete, batch.file_count = True, gallery.source_count
            if isinstance(result, BaseException):
                self._dispatcher.report_error(result)
            else:
                gallery.missing_directories = result
                batch.photo_count = sum(tile.status == "done" for tile in gallery.list_tiles())
                if gallery.corrections_by_photo and not result:
                    find_outdated = Collection(output_directory).find_outdated_sources
                    self._dispatcher.submit_task("listing", find_outdated, update_outdated_sources)
            self.tiles_changed.emit()
            self.listing_finished.emit()

        def update_outdated_sources(outdated: object) -> None:
            if outdated and gallery is self.gallery:
                corrected = gallery.corrections_by_photo.items()
                self.modified_photo_ids.update(key for key, parts in corrected if select_rendering_corrections(parts))
                self._runner.request_update(output_directory)

        self._dispatcher.submit_task("listing", list_sources, finish_listing, finish_listing)

    def _post_chunks(
        self,
        gallery: Gallery,
        chunks: Iterable[Sequence[SourceTiles]],
        add_chunk: Callable[[Gallery, Sequence[SourceTiles]], None],
    ) -> None:
        """Runs on the `listing` pool, and stops when `gallery` is no longer the current one."""
        for chunk in chunks:
            if gallery is not self.gallery or self._dispatcher.is_closed:
                return
            self._dispatcher.post_call(lambda chunk=chunk: (add_chunk(gallery, chunk), self.tiles_changed.emit()))

    def _handle_finished_source(self, output_directory: Path, photos: Sequence[Photo]) -> None:
        gallery, tiles = self.gallery, tuple(map(Tile.from_photo, photos))

        def replace_source(corrections: CorrectionsByPart) -> None:
            gallery.replace_sources([SourceTiles(tiles, corrections)])
            self.tiles_changed.emit()

        if not self.batch or output_directory != self.output_directory:
            return
        if (
            self.batch is self._runner.running_batch
            or not self.batch.sources
            or gallery.contains_source(tiles[0].source_key)
        ):
            store = CorrectionStore(output_directory)
            self._dispatcher.submit_task("storage", lambda: store.load(tiles[0].photo_id), replace_source)

    def _handle_finished_batch(self, batch: Batch) -> None:
        """Reload the journal: a job emits no event for a photo that was moved, replaced or paired with its back."""
        if batch is self.batch:
            gallery, chunks = self.gallery, list_results(batch.sources, batch.output_directory, set())
            self._dispatcher.submit_task("listing", lambda: self._post_chunks(gallery, chunks, Gallery.replace_sources))
