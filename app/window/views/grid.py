"""The grid of thumbnails. Only the visible ones are read or painted."""

import itertools

from PySide6.QtCore import (
    QEvent,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QPoint,
    QSize,
    QStringListModel,
    Qt,
    Signal,
)
from PySide6.QtGui import QFocusEvent, QHelpEvent, QKeyEvent, QMouseEvent, QPaintEvent
from PySide6.QtWidgets import QApplication, QListView, QToolTip

from ..commands import find_command
from ..session import Session
from ..state.tile import Tile
from ..text import format_tooltip, tr
from ..tile_text import format_description, list_flag_messages
from .tile_delegate import CAPTION_HEIGHT, GROUP_HEADING_HEIGHT, TileDelegate

MIN_CELL_WIDTH, MIN_NARROW_CELL_WIDTH = 186, 120
THUMBNAIL_SIDE = 256
SelectionFlag = QItemSelectionModel.SelectionFlag


class PhotoGrid(QListView):
    """A click opens a photo. Its check box, Ctrl, Shift or Space selects it, as does any click during a selection."""

    open_requested = Signal(object)
    drag_requested = Signal(object)
    target_changed = Signal()
    """The selection or the cursor has changed."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._delegate = session, TileDelegate(self, session)
        self.tiles: list[Tile] = []
        self.is_grouped = self.has_cursor = False
        """Qt makes the first item current on focus. It is a cursor only after the user has moved to it."""
        self._press_position: QPoint | None = None
        # Layout queries the model for every row, which takes about a second at 40,000 rows if it is in Python.
        self._model = QStringListModel(self)
        self.setModel(self._model)
        self.setItemDelegate(self._delegate)
        self.setAccessibleName(tr("Photos"))
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setUniformItemSizes(True)
        self.setMouseTracking(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        # The scroll bar always has its space, or showing it would change the column count.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setGridSize(QSize(MIN_CELL_WIDTH, MIN_CELL_WIDTH))
        self.verticalScrollBar().setSingleStep(30)
        self.verticalScrollBar().setEnabled(False)
        self.verticalScrollBar().rangeChanged.connect(self._update_scroll_bar)
        self.selectionModel().selectionChanged.connect(self._handle_target_change)
        self.selectionModel().currentChanged.connect(self._handle_target_change)
        session.thumbnails.loaded.connect(self.viewport().update)

    @property
    def has_selection(self) -> bool:
        return self.selectionModel().hasSelection()

    @property
    def selected_tiles(self) -> list[Tile]:
        ranges = sorted((span.top(), span.bottom() + 1) for span in self.selectionModel().selection().toList())
        return [tile for start, stop in ranges for tile in self.tiles[start:stop]]

    @property
    def cursor_tile(self) -> Tile | None:
        return self.tiles[self.currentIndex().row()] if self.has_cursor and self.currentIndex().isValid() else None

    def set_tiles(self, tiles: list[Tile], is_grouped: bool) -> None:
        """Preserve the selection, the cursor and the scroll position."""
        if is_grouped != self.is_grouped:
            self.is_grouped = is_grouped
            self._update_cell_size()
        if len(tiles) == len(self.tiles) and all(
            a is b or a.key == b.key for a, b in zip(tiles, self.tiles, strict=True)
        ):
            self.tiles = tiles
            self.viewport().update()
            return
        selected_keys, scroll_position = {tile.key for tile in self.selected_tiles}, self.verticalScrollBar().value()
        cursor_tile, cursor_row, self.tiles = self.cursor_tile, self.currentIndex().row(), tiles
        self._model.setStringList([tile.source_name for tile in tiles])
        self.doItemsLayout()
        selection = QItemSelection()
        for is_selected, rows in itertools.groupby(
            range(len(tiles) if selected_keys else 0), lambda row: tiles[row][:2] in selected_keys
        ):
            if is_selected and (rows := list(rows)):
                selection.select(self._model.index(rows[0]), self._model.index(rows[-1]))
        self.selectionModel().select(selection, SelectionFlag.Select)
        if cursor_tile:
            self.move_cursor(cursor_tile, min(cursor_row, len(tiles) - 1))
        self.verticalScrollBar().setValue(scroll_position)
        self.target_changed.emit()

    def move_cursor(self, tile: Tile | None, default_row: int = 0) -> None:
        """Move to `tile`, or to `default_row` if it is not listed. The selection is unchanged."""
        key, self.has_cursor = tile and tile.key, True
        row = next((row for row, other in enumerate(self.tiles) if other[:2] == key), default_row)
        self.selectionModel().setCurrentIndex(self._model.index(row), SelectionFlag.NoUpdate)
        self._handle_target_change()

    def selectionCommand(
        self, index: QModelIndex | QPersistentModelIndex, event: QEvent | None = None
    ) -> QItemSelectionModel.SelectionFlag:
        """Only Shift with a navigation key selects here. The mouse and Space are handled below."""
        extends_selection = isinstance(event, QKeyEvent) and event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        return super().selectionCommand(index, event) if extends_selection else SelectionFlag.NoUpdate

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._update_cell_size()
        elif isinstance(event, QHelpEvent) and (index := self.indexAt(event.pos())).isValid():
            tile = self.tiles[index.row()]
            description = format_description(self._session.review.gallery.get_description(tile))
            lines = filter(None, [tile.source_name, description, tile.message, *list_flag_messages(tile.flags)])
            QToolTip.showText(event.globalPos(), format_tooltip("\n".join(lines)), self, self.visualRect(index))
            return True
        return super().viewportEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        cell_size = self.gridSize()
        column_count = max(1, self.viewport().width() // cell_size.width())
        start = self.verticalScrollBar().value() // cell_size.height() * column_count
        stop = start + (self.viewport().height() // cell_size.height() + 3) * column_count
        max_side = round(THUMBNAIL_SIDE * self.devicePixelRatioF())
        self._session.thumbnails.request_tiles(self.tiles[start:stop], self._session.review.output_directory, max_side)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self.has_cursor |= event.reason() in (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason)
        super().focusInEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index, is_left = (
            self.indexAt(position := event.position().toPoint()),
            event.button() == Qt.MouseButton.LeftButton,
        )
        self._press_position = position if index.isValid() and is_left else None
        if not is_left and index.isValid() and not self.selectionModel().isSelected(index):
            self.clearSelection()
            self.move_cursor(self.tiles[index.row()])

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (start := self._press_position) is None:
            if not event.buttons():
                super().mouseMoveEvent(event)
        elif (event.position().toPoint() - start).manhattanLength() > 3 * QApplication.startDragDistance():
            self._press_position = None
            if (index := self.indexAt(start)).isValid():
                self.drag_requested.emit(self.tiles[index.row()])

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        position, self._press_position = self._press_position, None
        if position is None or not (index := self.indexAt(position)).isValid():
            return
        anchor_row, tile = self.currentIndex().row() if self.cursor_tile else index.row(), self.tiles[index.row()]
        check_box = self._delegate.get_check_box_bounds(self.visualRect(index)).adjusted(-10, -10, 10, 10)
        self.move_cursor(tile)
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.selectionModel().select(
                QItemSelection(*map(self._model.index, sorted((anchor_row, index.row())))), SelectionFlag.Select
            )
        elif (
            self.has_selection
            or event.modifiers() & Qt.KeyboardModifier.ControlModifier
            or check_box.contains(position)
        ):
            self.selectionModel().select(index, SelectionFlag.Toggle)
        else:
            self.open_requested.emit(tile)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if find_command(event, "window", "photos"):
            event.ignore()
        elif find_command(event, "help") == "toggle_selection":
            self.has_cursor = True
            self.selectionModel().select(self.currentIndex(), SelectionFlag.Toggle)
        elif not self.cursor_tile and Qt.Key.Key_Left <= event.key() <= Qt.Key.Key_Down:
            self.move_cursor(None, max(0, self.indexAt(QPoint(20, 20)).row()))
        else:
            super().keyPressEvent(event)

    def _handle_target_change(self) -> None:
        self.viewport().update()
        self.target_changed.emit()

    def _update_scroll_bar(self, minimum: int, maximum: int) -> None:
        self.verticalScrollBar().setEnabled(maximum > minimum)

    def _update_cell_size(self) -> None:
        width = self.viewport().width() - 1
        width //= max(1, width // (MIN_CELL_WIDTH if width >= 2 * MIN_CELL_WIDTH else MIN_NARROW_CELL_WIDTH))
        self.setGridSize(
            QSize(width, round(width * 0.76) + CAPTION_HEIGHT + (GROUP_HEADING_HEIGHT if self.is_grouped else 0))
        )
