"""The main page: a sidebar with the queue or a photo's panels, beside the grid or the viewer."""

from collections.abc import Callable
from typing import Literal

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QResizeEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from ....models.library import ModelStatus
from ..session import Session
from ..state.tile import Tile
from ..text import tr
from ..timers import ThrottleTimer
from ..viewer.corrections_panel import CorrectionsPanel
from ..viewer.description_form import DescriptionForm
from ..viewer.viewer import Viewer
from ..widgets.banner import Banner
from ..widgets.command_registry import SEPARATOR, CommandRegistry
from ..widgets.controls import Label, TabBar
from ..widgets.layouts import create_column, create_frame, create_row, create_scroll_area
from .gallery_view import GalleryView
from .photo_actions import PhotoActions
from .queue_view import QueueView
from .settings_view import SettingsView

SIDEBAR_WIDTH, NARROW_SIDEBAR_WIDTH = 316, 296
type PanelName = Literal["batch", "corrections", "description"]

_CONTEXT_MENU_COMMANDS = (
    *("open_photo", "keep_photos", "reject_photos", "toggle_favorite", SEPARATOR),
    *("rotate_left", "rotate_right", "edit_description", "copy_edits", "paste_edits", SEPARATOR),
    *("copy_photo", "save_copy", "save_comparison", "reveal_photo"),
)


class PhotosPage(QWidget):
    view_switched = Signal()
    """Between the grid and the viewer."""

    def __init__(
        self,
        session: Session,
        commands: CommandRegistry,
        banner: Banner,
        install_models: Callable[[list[ModelStatus]], object],
    ) -> None:
        super().__init__()
        self._session = session
        self._selected_panel: PanelName | None = None
        self.queue, self.settings = QueueView(session, commands), SettingsView(session)
        self.gallery = GalleryView(session, commands)
        grid = self.gallery.grid
        self.viewer = Viewer(session, commands, lambda: grid.tiles, install_models)
        self.corrections = CorrectionsPanel(session.review, commands, self.viewer)
        self.description = DescriptionForm(session.review)
        self.photo_actions = PhotoActions(self, session, commands, banner)
        commands.register_handlers(
            lambda: grid.cursor_tile and not self.is_viewing, open_photo=lambda: self.open_tile(grid.cursor_tile)
        )
        commands.register_handlers(lambda: not self.is_viewing, select_all=grid.selectAll)
        commands.register_handlers(go_back=self._go_back)
        self._context_menu = commands.create_menu(self, *_CONTEXT_MENU_COMMANDS)
        self._tabs = TabBar(
            {"batch": tr("Folder"), "corrections": tr("Fix"), "description": tr("Caption")}, self.select_panel
        )
        self._tab_frame = create_frame(create_column(self._tabs, margins=(16, 8, 16, 0)))
        description_note = Label(
            tr("These are saved inside the restored photo, where other programs find them."), "small", wrap=True
        )
        self._panels = {
            "batch": create_scroll_area(
                create_column(self.queue, self.settings, None, spacing=6, margins=(16, 8, 16, 12))
            ),
            "corrections": create_scroll_area(create_column(self.corrections, margins=(16, 10, 16, 10))),
            "description": create_scroll_area(
                create_column(self.description, description_note, None, margins=(16, 12, 16, 12))
            ),
        }
        self._panel_stack, self._view_stack = QStackedWidget(), QStackedWidget()
        for panel in self._panels.values():
            self._panel_stack.addWidget(panel)
        self._view_stack.addWidget(self.gallery)
        self._view_stack.addWidget(self.viewer)
        self._sidebar = create_frame(create_column(self._tab_frame, self._panel_stack, spacing=0), "sidebar")
        self.setLayout(create_row(self._sidebar, self._view_stack, spacing=0, stretch=self._view_stack))
        self._tab_frame.hide()
        grid.open_requested.connect(self.open_tile)
        grid.drag_requested.connect(self.photo_actions.start_drag)
        self.settings.advanced_expanded.connect(self._scroll_settings)
        self.viewer.canvas.drag_out_requested.connect(lambda: self.photo_actions.start_drag(self.viewer.current_tile))
        self.viewer.close_requested.connect(self.close_viewer)
        self.viewer.changed.connect(self._update_sidebar)
        self.view_switched.connect(lambda: session.review.set_previewing(self.is_viewing))
        session.review.batch_opened.connect(self.close_viewer)
        button_timer = ThrottleTimer(self, 0, commands.update_buttons)
        review = session.review
        for signal in (
            session.changed,
            review.corrections_changed,
            grid.target_changed,
            self.viewer.changed,
            self.view_switched,
        ):
            signal.connect(button_timer.schedule_call)
        review.tiles_changed.connect(ThrottleTimer(self, 300, commands.update_buttons).schedule_call)

    @property
    def is_viewing(self) -> bool:
        return self.viewer.tile is not None

    @property
    def target_tiles(self) -> list[Tile]:
        """What a command applies to: the open photo, else the selection, else the photo under the grid's cursor."""
        grid = self.gallery.grid
        return [self.viewer.tile] if self.viewer.tile else grid.selected_tiles or [*filter(None, [grid.cursor_tile])]

    def open_tile(self, tile: Tile | None) -> None:
        if tile:
            self._selected_panel = None
            self._tab_frame.show()
            self._view_stack.setCurrentWidget(self.viewer)
            self._show_panel(tile)
            self.viewer.open_tile(tile)
            self.viewer.canvas.setFocus()
            self.view_switched.emit()

    def close_viewer(self) -> None:
        if tile := self.viewer.tile:
            self.description.set_tiles([])
            self.gallery.grid.move_cursor(tile, self.gallery.grid.currentIndex().row())
            self.viewer.clear_tile()
            self._session.review.flush_changes()
        self._tab_frame.hide()
        self._panel_stack.setCurrentWidget(self._panels["batch"])
        self._view_stack.setCurrentWidget(self.gallery)
        self.gallery.grid.setFocus()
        self.view_switched.emit()

    def select_panel(self, name: PanelName) -> None:
        self._selected_panel = name
        if name != "corrections":
            self.viewer.select_tool("compare")
        self._update_sidebar()
        (self.description if name == "description" else self.viewer.canvas).setFocus()

    def resizeEvent(self, event: QResizeEvent) -> None:
        width = SIDEBAR_WIDTH if self.width() >= 1000 else NARROW_SIDEBAR_WIDTH
        self._sidebar.setFixedWidth(round(width * max(1, self.font().pointSizeF() / 11)))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if self.target_tiles and self._view_stack.geometry().contains(event.pos()):
            self._context_menu.popup(event.globalPos())

    def _go_back(self) -> None:
        if not self.is_viewing:
            self.gallery.grid.clearSelection()
            self.gallery.grid.setFocus()
        elif self.viewer.tool_name != "compare" or self.description.isAncestorOf(self.focusWidget()):
            self.viewer.select_tool("compare")
        else:
            self.close_viewer()

    def _update_sidebar(self) -> None:
        if tile := self.viewer.tile:
            self.description.set_tiles([tile])
            self._show_panel(tile)

    def _show_panel(self, tile: Tile) -> None:
        """Beside the batch's settings the photo is a preview of them. Beside the other panels it is as restored."""
        batch = self._session.selected_batch
        default_name = "batch" if batch and batch.state == "ready" and not batch.processed_count else "corrections"
        name = (self._selected_panel or default_name) if tile.restored_path else "batch"
        if self.viewer.tool_name != "compare" and name == "description":
            name = self._selected_panel = "corrections"
        for value, button in self._tabs.buttons.items():
            button.setEnabled(value == "batch" or bool(tile.restored_path))
        self._tabs.set_value(name)
        self._panel_stack.setCurrentWidget(self._panels[name])
        self.viewer.set_mode(uses_batch_recipe=name == "batch", shows_back=name == "description")

    def _scroll_settings(self, y: int) -> None:
        scroll_bar = self._panels["batch"].verticalScrollBar()
        # The scroll range grows only after the expanded settings have been laid out.
        connection_type = Qt.ConnectionType.SingleShotConnection
        scroll_bar.rangeChanged.connect(lambda: scroll_bar.setValue(self.settings.y() + y - 8), connection_type)
