"""The commands that edit or share the open photo, or the selected ones."""

import functools
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from PySide6.QtCore import QMimeData, Qt, QUrl
from PySide6.QtGui import QDrag, QImage, QPixmap
from PySide6.QtWidgets import QApplication

from ....control.durability import write_file_atomically
from ....pipeline import CannotStart, Collection, Recipe
from .. import desktop
from ..controllers.sharing import render_photo
from ..dispatcher import format_error
from ..session import Session
from ..state.edits import list_adjustments, rotate_photo
from ..state.tile import Tile
from ..text import format_path, format_photo_count, tr
from ..viewer.adjustment_form import AdjustmentForm
from ..viewer.description_form import DescriptionForm
from ..widgets.banner import Banner
from ..widgets.command_registry import CommandRegistry
from ..widgets.controls import Button
from ..widgets.dialogs import Dialog
from ..widgets.file_dialogs import select_save_path
from ..widgets.layouts import create_row
from .slideshow import Slideshow

if TYPE_CHECKING:
    from ....pipeline.export import ExportResult
    from ....pipeline.export.copies import EncodedImage
    from .photos_page import PhotosPage

CLIPBOARD_SIDE = 4096


class PhotoActions:
    def __init__(self, page: PhotosPage, session: Session, commands: CommandRegistry, banner: Banner) -> None:
        self._page, self._session, self._review, self._banner = page, session, session.review, banner
        self._copied_edits: dict[str, object] | None = None
        review, register = session.review, commands.register_handlers
        register(lambda: review.history.undo_stack, undo_edit=review.undo_edit)
        register(lambda: review.history.redo_stack, redo_edit=review.redo_edit)
        register(
            lambda: self.results,
            keep_photos=functools.partial(self._toggle_review, "keep"),
            reject_photos=functools.partial(self._toggle_review, "reject"),
            toggle_favorite=lambda: review.toggle_field(self.results, "favorite", True),
            edit_description=self._edit_description,
        )
        register(
            lambda: self.results and (page.viewer.is_editable or not page.is_viewing),
            rotate_left=functools.partial(self._rotate_photos, -1),
            rotate_right=functools.partial(self._rotate_photos, 1),
            edit_settings=self._edit_settings,
        )
        register(lambda: self._copied_edits is not None and self.results, paste_edits=self._paste_edits)
        register(
            lambda: len(self.results) == 1,
            copy_edits=self._copy_edits,
            copy_photo=self._copy_photo,
            save_copy=self._save_copy,
            save_comparison=functools.partial(self._save_copy, comparison=True),
        )
        register(lambda: page.target_tiles, reveal_photo=self._reveal_photo)
        register(
            lambda: review.gallery.has_results,
            export_photos=self._export_photos,
            print_photos=self._print_photos,
            start_slideshow=self._start_slideshow,
            save_report=self._save_report,
        )

    @property
    def results(self) -> list[Tile]:
        return [tile for tile in self._page.target_tiles if tile.restored_path]

    def start_drag(self, tile: Tile) -> None:
        """Drag a shareable copy, never the result itself, which a drop could move and which has all its metadata."""

        def execute_drag(path: Path) -> None:
            if QApplication.mouseButtons() & Qt.MouseButton.LeftButton:
                drag, mime_data = QDrag(self._page), QMimeData()
                mime_data.setUrls([QUrl.fromLocalFile(str(path))])
                drag.setMimeData(mime_data)
                if thumbnail := self._session.thumbnails.get_image(tile):
                    drag.setPixmap(
                        QPixmap.fromImage(thumbnail.scaledToHeight(96, Qt.TransformationMode.SmoothTransformation))
                    )
                drag.exec(Qt.DropAction.CopyAction)

        if tile.restored_path:
            self._session.sharing.create_temporary_copy(
                tile, execute_drag, size=None, cutout=self._page.viewer.shows_cutout
            )

    def _toggle_review(self, review: str) -> None:
        self._review.toggle_field(self.results, "review", review)
        if self._page.is_viewing and self._page.viewer.corrections.review:
            self._page.viewer.show_neighbor(1)

    def _rotate_photos(self, quarter_turns: int) -> None:
        self._review.edit_photos(self.results, lambda tile, corrections: rotate_photo(tile, corrections, quarter_turns))

    def _copy_edits(self) -> None:
        corrections = self._review.gallery.get_corrections(self.results[0])
        self._copied_edits = {option.name: getattr(corrections, option.name) for option in list_adjustments()}
        self._banner.show_message(tr("The sliders and settings are copied. Choose other photos, then Paste edits."))
        self._session.changed.emit()

    def _paste_edits(self) -> None:
        self._review.set_fields(self.results, **self._copied_edits or {})

    def _edit_description(self) -> None:
        if self._page.is_viewing:
            self._page.select_panel("description")
            return
        dialog = Dialog(self._page, tr("Date and caption of {}").format(format_photo_count(len(tiles := self.results))))
        form = DescriptionForm(self._review, merge_key=object())
        form.set_tiles(tiles)
        done_button = Button(tr("Done"), lambda: form.commit_inputs() and dialog.accept(), "primary")
        done_button.setDefault(True)
        dialog.open_with_content(form, footer=create_row(None, done_button), width=440)
        form.inputs["date"].setFocus()

    def _edit_settings(self) -> None:
        tiles, collection = self.results, Collection(self._review.output_directory)

        def open_dialog(recipe: Recipe | None) -> None:
            dialog = Dialog(self._page, tr("Settings of {}").format(format_photo_count(len(tiles))))
            form = AdjustmentForm(self._review, lambda: tiles, merge_key=object())
            form.set_recipe(recipe or Recipe())
            dialog.open_with_content(
                form, footer=create_row(None, dialog.create_button(tr("Done"), role="primary")), width=400
            )

        self._session.dispatcher.submit_task("images", lambda: collection.get_recipe(tiles[0].recipe_id), open_dialog)

    def _reveal_photo(self) -> None:
        tile = self._page.target_tiles[0]
        desktop.reveal_file(
            self._review.output_directory / tile.restored_path if tile.restored_path else Path(tile.source_path)
        )

    def _copy_photo(self) -> None:
        def set_clipboard(image: QImage) -> None:
            QApplication.clipboard().setImage(image)
            self._banner.show_message(tr("The photo is copied. Paste it into a message or a document."))

        render = functools.partial(
            render_photo, tile=self.results[0], size=CLIPBOARD_SIDE, cutout=self._page.viewer.shows_cutout
        )
        self._session.sharing.submit_task(lambda directory: QImage.fromData(render(directory).data), set_clipboard)

    def _save_copy(self, *, comparison: bool = False) -> None:
        options = {"comparison": True} if comparison else {"size": None, "cutout": self._page.viewer.shows_cutout}
        protected_paths = self._review.output_directory, *(self._review.batch.sources if self._review.batch else ())
        source_path = Path(self.results[0].source_path)

        def write_copy(path: Path, image: EncodedImage) -> Path:
            resolved_path = path.resolve()
            if path.exists() and any(
                resolved_path.is_relative_to(p.resolve()) for p in (*protected_paths, source_path.parent)
            ):
                message = tr("{} is among your originals or results, which are never replaced. Choose another name.")
                raise CannotStart(message.format(format_path(path)))
            write_file_atomically(path, image.data)
            return path

        def select_path(image: EncodedImage) -> None:
            if path := select_save_path(self._page, tr("Save a copy"), PurePosixPath(image.name).name):
                self._session.dispatcher.submit_task(
                    "general", lambda: write_copy(path, image), self._report_saved_file
                )

        self._session.sharing.submit_task(functools.partial(render_photo, tile=self.results[0], **options), select_path)

    def _save_report(self) -> None:
        def write_report(path: Path, output_directory: Path) -> Path:
            # Imported lazily, because the templates would delay the first paint.
            from ....pipeline.export.report import write_report

            return write_report(output_directory, path)

        if path := select_save_path(
            self._page, tr("Save the report"), f"{self._review.output_directory.name} report.html"
        ):
            self._session.sharing.submit_task(functools.partial(write_report, path), self._report_saved_file)

    def _report_saved_file(self, path: Path) -> None:
        actions = {tr("Open"): lambda: desktop.open_path(path), tr("Show"): lambda: desktop.reveal_file(path)}
        self._banner.show_message(tr("Saved as {}.").format(format_path(path)), actions)

    def _list_presentable_tiles(self, tiles: list[Tile]) -> list[Tile]:
        gallery = self._review.gallery
        if not (tiles := [t for t in tiles if t.restored_path and not gallery.matches_filter(t, "rejected")]):
            self._banner.show_message(tr("None of these photos can be shown: they are rejected, or not restored yet."))
        return tiles

    def _print_photos(self) -> None:
        # Imported lazily, because print support loads the system's printing libraries.
        from .printing import print_photos

        grid = self._page.gallery.grid
        if tiles := self._list_presentable_tiles(
            self.results if self._page.is_viewing else grid.selected_tiles or grid.tiles
        ):
            print_photos(self._page, self._session, tiles)

    def _start_slideshow(self) -> None:
        grid, open_tile = self._page.gallery.grid, self._page.viewer.tile
        if tiles := self._list_presentable_tiles(grid.tiles if open_tile else grid.selected_tiles or grid.tiles):
            start_index = next(
                (index for index, tile in enumerate(tiles) if open_tile and tile.key == open_tile.key), 0
            )
            self._review.run_when_current(lambda: Slideshow(self._page, self._session, tiles, start_index))

    def _export_photos(self) -> None:
        # Imported lazily, because the export package would delay the first paint.
        from .export_dialog import ExportDialog, ExportScope

        view, gallery, scopes = self._page.gallery, self._review.gallery, []
        view.update_view()
        selection = self.results if self._page.is_viewing else view.grid.selected_tiles
        for label, tiles, is_offered in (
            (tr("This photo") if self._page.is_viewing else tr("The selected photos"), selection, bool(selection)),
            (tr("The photos shown by the filter or search"), view.grid.tiles, view.is_filtered),
        ):
            if is_offered:
                scopes.append(ExportScope(f"{label} ({len(tiles):,})", tiles, tr("selection"), is_repeatable=False))
        scopes.append(ExportScope(tr("All photos"), None))
        for label, name, tiles in (
            (tr("The kept photos"), tr("kept"), gallery.list_tiles("kept", order=view.sort_order)),
            (tr("The favourites"), tr("favourites"), gallery.list_tiles("favorite", order=view.sort_order)),
        ):
            if tiles:
                scopes.append(ExportScope(f"{label} ({len(tiles):,})", tiles, name))
        ExportDialog(self._page, self._session, scopes, self._report_export)

    def _report_export(self, result: ExportResult | BaseException) -> None:
        from .export_dialog import format_export_result, show_export_details

        if isinstance(result, BaseException):
            self._banner.show_error(format_error(result))
        elif result.cancelled:
            self._banner.show_message(tr("The export was cancelled, and left nothing behind."))
        else:
            actions = {tr("Show"): lambda: desktop.reveal_file(result.destination)}
            if result.problems or result.notes:
                actions[tr("Details")] = lambda: show_export_details(self._page, result)
            self._banner.show_message(format_export_result(result), actions, is_error=bool(result.problems))
            if result.problems:
                show_export_details(self._page, result)
