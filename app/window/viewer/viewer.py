"""One photo with its navigation, review buttons and tools."""

import functools
from collections.abc import Callable

from PySide6.QtCore import QSize, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QWidget

from ....models.library import ModelStatus
from ....pipeline import Corrections
from ....pipeline.geometry import Geometry
from ..controllers.previews import SCREEN_SIDE, PreviewLoader
from ..images import load_tile_image
from ..session import Session
from ..state.tile import CorrectionsByPart, Tile
from ..text import format_position, format_size, format_tooltip, tr
from ..tile_text import format_description, format_failure, format_title, list_flag_messages
from ..timers import DebounceTimer, ThrottleTimer
from ..widgets.command_registry import CommandRegistry
from ..widgets.controls import Button, ElidedLabel, IconLabel, Label, TabBar
from ..widgets.layouts import create_column, create_row
from .canvas import Canvas
from .crop_tool import CropTool
from .outline_tool import OutlineTool
from .palette import Palette
from .tools import ColorTool, ExcludeTool, HealTool, IncludeTool, IsolateTool, RevertTool, Tool

ZOOM_STEP = 1.5


class Viewer(QWidget):
    close_requested = Signal()
    changed = Signal()
    """The photo, its images, its corrections or the tool have changed."""

    def __init__(
        self,
        session: Session,
        commands: CommandRegistry,
        get_tiles: Callable[[], list[Tile]],
        install_models: Callable[[list[ModelStatus]], object],
    ) -> None:
        """`get_tiles` returns the tiles of the grid, in order."""
        super().__init__()
        self._session, self._review, self._get_tiles = session, session.review, get_tiles
        self.previews, self.canvas = PreviewLoader(session), Canvas(tr("The photo, before and after"))
        self.back_canvas = Canvas(tr("The back of the print"))
        self._index, self._shows_cutout, self._shows_back = 0, False, False
        self._back_tile: Tile | None = None
        self.tool_name, self.brush_radius = "compare", 14.0
        self.crop_tool, self.outline_tool = CropTool(self), OutlineTool(self)
        self.tools: dict[str, Tool | None] = {
            "compare": None,
            "crop": self.crop_tool,
            "color": ColorTool(self, Palette(self.canvas, session.preferences)),
            "heal": HealTool(self),
            "revert": RevertTool(self),
            "outline": self.outline_tool,
            "include": IncludeTool(self),
            "exclude": ExcludeTool(self),
            "isolate": IsolateTool(self),
        }
        self._register_commands(commands)
        self._create_layout(commands, install_models)
        self._full_size_timer = DebounceTimer(self, 400, self._request_full_size)
        reload_timer = ThrottleTimer(self, 150, self._reload_tile)
        self.canvas.zoom_changed.connect(self._update_zoom)
        self.previews.images_changed.connect(self._update_view)
        self._review.corrections_changed.connect(self._reload_tile)
        self._review.history_applied.connect(self._show_changed_photo)
        self._review.tiles_changed.connect(reload_timer.schedule_call)
        session.changed.connect(reload_timer.schedule_call)
        session.model_transfers.finished.connect(self.previews.reload_images)

    @property
    def tile(self) -> Tile | None:
        return self.previews.tile

    @property
    def current_tile(self) -> Tile:
        assert self.tile
        return self.tile

    @property
    def corrections(self) -> Corrections:
        return self._review.gallery.get_corrections(self.current_tile)

    @property
    def result_corrections(self) -> Corrections:
        return self.corrections.to_result(self.photo_geometry)

    @property
    def photo_geometry(self) -> Geometry:
        return self.previews.images.geometry or self.current_tile.get_geometry()

    @property
    def is_sheet(self) -> bool:
        return bool(self.outline_tool.outlines if self.previews.images.after else self.current_tile.outlines)

    @property
    def shows_cutout(self) -> bool:
        return bool(self._shows_cutout and self.previews.images.cutout)

    @property
    def is_editable(self) -> bool:
        """Whether corrections of the picture can be rendered, which needs a result and its source."""
        tile, images = self.tile, self.previews.images
        is_source_missing = images.after and not images.before
        return bool(tile and tile.restored_path and not (self.previews.uses_batch_recipe or is_source_missing))

    def open_tile(self, tile: Tile) -> None:
        self._locate_tile(tile)
        self.outline_tool.selected_index = None
        self.canvas.viewport.fit_photo()
        self.previews.set_tile(tile, next(iter(self._get_tiles()[self._index + 1 : self._index + 2]), None))
        self._update_view()

    def clear_tile(self) -> None:
        self.tool_name, self.previews.overrides = "compare", None
        self.previews.set_tile(None)
        self.canvas.underlay = self.canvas.tool = None
        self.canvas.set_images(None, None, QSize())

    def show_neighbor(self, direction: int) -> None:
        if tile := self._find_neighbor(direction):
            self.open_tile(self._review.gallery.find_tile(tile.key) or tile)

    def edit_photo(self, edit: Callable[[Corrections], Corrections], merge_key: object = None) -> None:
        self._review.edit_photos([self.current_tile], lambda tile, corrections: edit(corrections), merge_key)

    def edit_source(self, edit: Callable[[Tile, CorrectionsByPart], CorrectionsByPart]) -> None:
        self._review.edit_sources([self.current_tile], edit)

    def set_mode(self, *, uses_batch_recipe: bool, shows_back: bool) -> None:
        if (uses_batch_recipe, shows_back) != (self.previews.uses_batch_recipe, self._shows_back):
            self.previews.uses_batch_recipe, self._shows_back = uses_batch_recipe, shows_back
            self._reload_tile()

    def get_unavailability_reason(self, tool_name: str) -> str:
        """Return an empty string if the tool can be used on the open photo."""
        if not (tool := self.tools[tool_name]):
            return ""
        if not self.is_editable:
            return tr("A photo can be corrected once it is restored, and while its original is there.")
        if self.is_sheet and not tool.supports_sheets:
            return tr("Open one of this sheet's prints.")
        if tool.edits_cutout and not ((recipe := self.previews.recipe) and recipe.cutout):
            return tr("Tick “Cut out the subject” and restore the folder again.")
        return ""

    def select_tool(self, name: str) -> None:
        """The outline tool opens the sheet that the photo was cut from."""
        if not self.get_unavailability_reason(name):
            tile, tool = self.current_tile, self.tools[name]
            if tool is self.outline_tool and (
                sheet := self._review.gallery.find_tile((tile.source_key, tile.sheet_part))
            ):
                self.open_tile(sheet)
            self.tool_name, self._shows_cutout = name, tool.edits_cutout if tool else self._shows_cutout
            if tool is self.crop_tool:
                self.canvas.set_zoom(None)
            self._reload_tile()
            self.previews.warm_cache()
            self.canvas.setFocus()
        self._update_view()

    def _register_commands(self, commands: CommandRegistry) -> None:
        canvas = self.canvas
        commands.register_handlers(lambda: self._find_neighbor(-1), show_previous=lambda: self.show_neighbor(-1))
        commands.register_handlers(lambda: self._find_neighbor(1), show_next=lambda: self.show_neighbor(1))
        commands.register_handlers(
            lambda: self.tile,
            show_original=lambda: canvas.set_shows_original(True),
            move_divider_left=lambda: canvas.move_divider(canvas.divider_fraction - 0.1),
            move_divider_right=lambda: canvas.move_divider(canvas.divider_fraction + 0.1),
            toggle_zoom=lambda: canvas.set_zoom(1 if canvas.viewport.is_fitted else None),
            zoom_in=lambda: canvas.set_zoom(canvas.viewport.zoom * ZOOM_STEP),
            zoom_out=lambda: canvas.set_zoom(canvas.viewport.zoom / ZOOM_STEP),
            toggle_cutout=lambda: self._set_shows_cutout(not self._shows_cutout),
            **{f"select_{name}_tool": functools.partial(self.select_tool, name) for name in self.tools},
        )

    def _create_layout(self, commands: CommandRegistry, install_models: Callable[[list[ModelStatus]], object]) -> None:
        self._title_label, self._position_label = ElidedLabel(role="bold"), Label(role="secondary")
        self._favorite_button = commands.create_button("toggle_favorite", "favorite", icon_only=True, checkable=True)
        self._review_buttons = {
            "keep": commands.create_button("keep_photos", collapsible=True, checkable=True),
            "reject": commands.create_button("reject_photos", "reject", collapsible=True, checkable=True),
        }
        self._review_buttons["reject"].setToolTip(
            format_tooltip(tr("Leave this photo out of exports. No file is deleted."))
        )
        share_button = Button(tr("Share"), None, "", "export", collapsible=True)
        share_button.setMenu(
            commands.create_menu(
                share_button, "save_copy", "save_comparison", "copy_photo", "print_photos", "reveal_photo"
            )
        )
        toolbar = create_row(
            Button(tr("All photos"), self.close_requested.emit, "link", "grid", collapsible=True),
            self._title_label,
            commands.create_button("show_previous", "flat", icon_only=True),
            self._position_label,
            commands.create_button("show_next", "flat", icon_only=True),
            self._favorite_button,
            *self._review_buttons.values(),
            share_button,
            spacing=6,
            margins=(10, 6, 12, 6),
            stretch=self._title_label,
        )
        self._status_icon, self.status_label = IconLabel("info", 16), Label(role="secondary", wrap=True)
        self._download_button = Button(
            tr("Download…"), lambda: install_models([*self.previews.images.missing_models]), "link"
        )
        self._cutout_tabs = TabBar({False: tr("Photo"), True: tr("Cut-out")}, self._set_shows_cutout)
        self._zoom_button = commands.create_button("toggle_zoom", "flat")
        self._zoom_button.setFixedWidth(56)
        footer = create_row(
            self._status_icon,
            6,
            self.status_label,
            self._download_button,
            8,
            self._cutout_tabs,
            commands.create_button("zoom_out", "flat", icon_only=True),
            self._zoom_button,
            commands.create_button("zoom_in", "flat", icon_only=True),
            spacing=2,
            margins=(16, 4, 12, 4),
            stretch=self.status_label,
        )
        self.back_canvas.after_label = tr("Back")
        canvases = create_row(self.canvas, self.back_canvas, spacing=0)
        self.setLayout(create_column(toolbar, canvases, footer, spacing=0, stretch=canvases))

    def _set_shows_cutout(self, shows_cutout: bool) -> None:
        self._shows_cutout = shows_cutout
        if (tool := self.tools[self.tool_name]) and tool.edits_cutout != shows_cutout:
            self.tool_name = "compare"
        self._reload_tile()

    def _find_neighbor(self, direction: int) -> Tile | None:
        """If the open photo has left the filter, the next photo already has its index."""
        if not self.tile:
            return None
        tiles, is_listed = self._get_tiles(), self._locate_tile(self.tile)
        index = self._index + direction - (direction > 0 and not is_listed)
        return tiles[index] if 0 <= index < len(tiles) else None

    def _locate_tile(self, tile: Tile) -> bool:
        """Update `_index`, and return whether the grid lists `tile`."""
        tiles, key = self._get_tiles(), tile.key
        if self._index < len(tiles) and tiles[self._index].key == key:
            return True
        index = next((index for index, other in enumerate(tiles) if other[:2] == key), None)
        self._index = self._index if index is None else index
        return index is not None

    def _show_changed_photo(self, tiles: list[Tile]) -> None:
        """An undo that changes one other photo opens that photo."""
        is_other_photo = self.tile and len(tiles) == 1 and tiles[0].key != self.tile.key
        if is_other_photo and (tile := self._review.gallery.find_tile(tiles[0].key)):
            self.open_tile(tile)

    def _reload_tile(self) -> None:
        if tile := self.tile:
            gallery, tool = self._review.gallery, self.tools[self.tool_name]
            self.previews.overrides = tool.preview_overrides if tool else None
            self.previews.set_tile(
                gallery.find_tile(tile.key) or gallery.find_tile((tile.source_key, tile.sheet_part)) or tile
            )
            self._update_view()

    def _update_zoom(self) -> None:
        viewport = self.canvas.viewport
        self._zoom_button.set_label(tr("Fit") if viewport.is_fitted else f"{viewport.zoom:.0%}")
        self._full_size_timer.schedule_call()

    def _request_full_size(self) -> None:
        viewport, image = self.canvas.viewport, self.canvas.after or self.canvas.before
        if (
            image
            and viewport.photo_size.width() * viewport.zoom > (1.6 if viewport.is_fitted else 1.05) * image.width()
        ):
            self.previews.request_full_size()

    def _update_view(self) -> None:
        if not (tile := self.tile):
            return
        if self.get_unavailability_reason(self.tool_name):
            self.tool_name = "compare"
            self._reload_tile()
            return
        self._update_canvas(tile)
        self._update_back(self._review.gallery.find_back(tile) if self._shows_back else None)
        self._title_label.setText(format_title(tile))
        is_listed = self._locate_tile(tile)
        self._position_label.setText(format_position(self._index + 1, len(self._get_tiles())) if is_listed else "")
        self._favorite_button.setChecked(self.corrections.favorite)
        for review, button in self._review_buttons.items():
            button.setChecked(self.corrections.review == review)
        self._download_button.setVisible(bool(self.previews.images.missing_models))
        icon_name, color_name, status_text = self._get_status(tile)
        self._status_icon.set_icon(icon_name, color_name)
        self.status_label.setText(status_text)
        self._update_zoom()
        self.changed.emit()

    def _update_canvas(self, tile: Tile) -> None:
        images, canvas = self.previews.images, self.canvas
        canvas.tool, shows_cutout = self.tools[self.tool_name], self.shows_cutout
        canvas.after_label = tr("Preview") if self._is_unsaved_preview else tr("After")
        canvas.underlay, canvas.outlines = images.after if shows_cutout and canvas.tool else None, images.outlines
        canvas.placeholder_text = (
            "" if self.previews.is_loading else format_failure(tile.message) or images.error_message
        )
        if canvas.placeholder_text and tile.status == "failed":
            canvas.placeholder_text += "\n\n" + tr(
                "Put that right, or copy or scan it again. Then press Try again, under Failed."
            )
        if images.before or images.after or not (thumbnail := self._session.thumbnails.get_image(tile)):
            canvas.set_images(images.before, images.cutout if shows_cutout else images.after, images.size)
        else:
            canvas.after_label = ""
            canvas.set_images(None, thumbnail, thumbnail.size())
        self._cutout_tabs.setVisible(bool(images.cutout))
        self._cutout_tabs.set_value(shows_cutout)

    def _update_back(self, back_tile: Tile | None) -> None:
        def show_image(image: QImage) -> None:
            if back_tile == self._back_tile:
                self.back_canvas.set_images(None, image, image.size())

        self.back_canvas.setVisible(bool(back_tile))
        if back_tile and back_tile != self._back_tile:
            self._back_tile, output_directory = back_tile, self._review.output_directory
            self.back_canvas.set_images(None, None, QSize())
            self.back_canvas.set_zoom(None)
            self._session.dispatcher.submit_task(
                "images", lambda: load_tile_image(back_tile, output_directory, SCREEN_SIDE), show_image
            )

    @property
    def _is_unsaved_preview(self) -> bool:
        return self.previews.images.is_preview and (
            self.previews.uses_batch_recipe or not self.current_tile.restored_path
        )

    def _get_status(self, tile: Tile) -> tuple[str, str, str]:
        """Return the icon, its color and the text of the status line."""
        images, gallery = self.previews.images, self._review.gallery
        if images.missing_models:
            download_size = format_size(sum(model.size for model in images.missing_models))
            return "download", "link", tr("A preview needs a one-time download of {}.").format(download_size)
        if images.error_message or tile.is_failed:
            return "warning", "error", format_failure(tile.message) or images.error_message
        if self.previews.is_loading and not images.is_preview:
            return "clock", "secondary", tr("One moment…")
        flags = () if self.corrections.review == "keep" else images.flags if images.is_preview else tile.flags
        if messages := [*list_flag_messages(flags), *filter(None, [tile.message])]:
            text = " ".join(messages)
            return ("flag", "warning", text) if gallery.matches_filter(tile, "flagged") else ("info", "secondary", text)
        if self._is_unsaved_preview:
            return "info", "secondary", tr("A preview with the folder's settings. Nothing is saved.")
        description = format_description(gallery.get_description(tile), max_length=160)
        return "info", "secondary", description or f"{images.size.width():,} × {images.size.height():,}"
