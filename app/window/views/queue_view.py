"""The list of batches."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QKeySequence, QPainter, QPen, QShortcut
from PySide6.QtWidgets import QListWidget, QSizePolicy, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from ..session import Session
from ..state.batches import Batch
from ..text import format_photo_count, format_position, format_tooltip, tr, trn
from ..timers import ThrottleTimer
from ..widgets.command_registry import CommandRegistry
from ..widgets.controls import Button, Label
from ..widgets.icons import paint_icon
from ..widgets.layouts import create_column, create_row
from ..widgets.theme import get_color, get_font

MAX_VISIBLE_ROW_COUNT = 3.5
_STATE_ICONS = {"done": ("check", "link"), "blocked": ("warning", "error"), "queued": ("clock", "secondary")}


def format_batch_status(batch: Batch) -> str:
    file_count = tr("Counting…") if batch.file_count is None else format_photo_count(batch.file_count)
    progress = format_position(batch.processed_count, batch.total_count)
    restored = trn("{n} restored", "{n} restored", batch.restored_photo_count)
    return {
        "ready": file_count,
        "queued": tr("Waiting · {}").format(file_count),
        "running": progress,
        "stopped": tr("Stopped at {}").format(progress),
        "blocked": tr("Needs your attention"),
        "done": f"{restored} · {trn('{n} failed', '{n} failed', batch.failed_count)}"
        if batch.failed_count
        else restored,
        "review": tr("Opened for review"),
    }[batch.state]


class _BatchDelegate(QStyledItemDelegate):
    def __init__(self, view: QListWidget, session: Session) -> None:
        super().__init__(view)
        self._view, self._session = view, session
        self.row_height = 2 * view.fontMetrics().height() + 18

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return QSize(100, self.row_height)

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        batch, bounds = self._session.queue.batches[index.row()], option.rect.adjusted(0, 1, 0, -1)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if batch is self._session.selected_batch:
            painter.setPen(QPen(get_color("focus" if self._view.hasFocus() else "hover"), 2))
            painter.setBrush(get_color("hover"))
            painter.drawRoundedRect(QRectF(bounds).adjusted(1, 1, -1, -1), 9, 9)
        icon_name, color_name = _STATE_ICONS.get(batch.state, ("folder", "secondary"))
        paint_icon(
            painter, icon_name, QRectF(bounds.left() + 11, bounds.center().y() - 10, 20, 20), get_color(color_name)
        )
        line = QRect(bounds.left() + 41, bounds.top() + 6, bounds.width() - 53, (bounds.height() - 14) // 2)
        for text, font, color_name in (
            (batch.name, get_font(bold=True), "text"),
            (format_batch_status(batch), get_font(0.88), "secondary"),
        ):
            painter.setFont(font)
            painter.setPen(get_color(color_name))
            text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, line.width())
            painter.drawText(line, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text)
            line.translate(0, line.height())
        if batch.state in ("running", "stopped"):
            painter.setPen(Qt.PenStyle.NoPen)
            for fraction, color_name in ((1, "border"), (batch.processed_count / max(batch.total_count, 1), "accent")):
                painter.setBrush(get_color(color_name))
                painter.drawRoundedRect(QRectF(line.left(), line.top() + 1, line.width() * fraction, 3), 1.5, 1.5)
        painter.restore()


class QueueView(QWidget):
    def __init__(self, session: Session, commands: CommandRegistry) -> None:
        super().__init__()
        self._session, self._is_updating = session, False
        self.list_widget = view = QListWidget()
        self._delegate = _BatchDelegate(view, session)
        view.setItemDelegate(self._delegate)
        view.setAccessibleName(tr("Folders"))
        view.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        view.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        view.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        view.currentRowChanged.connect(self._select_row)
        view.model().rowsMoved.connect(self._handle_moved_row)
        QShortcut(QKeySequence.StandardKey.Delete, view, self._remove_batch, context=Qt.ShortcutContext.WidgetShortcut)
        self._up_button = Button(
            tr("Restore this folder earlier"), lambda: self._move_batch(-1), "flat", "up", icon_only=True
        )
        self._down_button = Button(
            tr("Restore this folder later"), lambda: self._move_batch(1), "flat", "down", icon_only=True
        )
        remove_button = Button(tr("Take this folder off the list"), self._remove_batch, "flat", "close", icon_only=True)
        add_button = Button(tr("Add"), None, "link", "add")
        add_button.setMenu(commands.create_menu(add_button, "add_directory", "add_photos", "open_results"))
        buttons = self._up_button, self._down_button, remove_button, add_button
        self.setLayout(
            create_column(create_row(Label(tr("FOLDERS"), "section"), None, *buttons, spacing=0), view, spacing=2)
        )
        update_timer = ThrottleTimer(self, 200, self._update_view)
        session.changed.connect(self._update_view)
        session.runner.progressed.connect(update_timer.schedule_call)
        session.review.tiles_changed.connect(update_timer.schedule_call)

    def _update_view(self) -> None:
        batches, selected_batch, view = self._session.queue.batches, self._session.selected_batch, self.list_widget
        self._is_updating = True
        if len(batches) != view.count():
            view.clear()
            view.addItems([""] * len(batches))
            view.setFixedHeight(round(self._delegate.row_height * min(len(batches), MAX_VISIBLE_ROW_COUNT)))
        for index, batch in enumerate(batches):
            view.item(index).setText(f"{batch.name}, {format_batch_status(batch)}")
            view.item(index).setToolTip(format_tooltip(batch.message or "\n".join(map(str, batch.sources[:8]))))
        view.setCurrentRow(selected_index := batches.index(selected_batch) if selected_batch in batches else -1)
        self._is_updating = False
        for button, is_enabled in (
            (self._up_button, selected_index > 0),
            (self._down_button, selected_index < len(batches) - 1),
        ):
            button.setVisible(len(batches) > 1)
            button.setEnabled(is_enabled)

    def _select_row(self, row: int) -> None:
        if not self._is_updating and row >= 0:
            self._session.select_batch(self._session.queue.batches[row])

    def _handle_moved_row(self, parent: QModelIndex, start: int, end: int, destination: QModelIndex, row: int) -> None:
        self._session.move_batch(self._session.queue.batches[start], row - (row > start))

    def _move_batch(self, offset: int) -> None:
        if batch := self._session.selected_batch:
            self._session.move_batch(batch, self._session.queue.batches.index(batch) + offset)

    def _remove_batch(self) -> None:
        if batch := self._session.selected_batch:
            self._session.remove_batch(batch)
