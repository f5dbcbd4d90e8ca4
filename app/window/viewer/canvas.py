"""The widget that paints the photo with its before-and-after divider, and routes input to the tool."""

from typing import Literal

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QBrush,
    QColor,
    QFocusEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from ....pipeline.records import Outlines
from ..commands import ARROW_DIRECTIONS, find_command
from ..text import tr
from ..widgets.icons import paint_icon
from ..widgets.theme import get_color, get_font
from .outline_tool import paint_outlines
from .tools import Tool, paint_circle
from .viewport import Viewport

DIVIDER_HIT_DISTANCE = 18
KEY_STEP, FINE_KEY_STEP = 12, 2

type DragMode = Literal["tool", "divider", "pan"]


def _create_checkerboard() -> QBrush:
    pattern = QImage(20, 20, QImage.Format.Format_RGB32)
    pattern.fill(QColor("#f4f4f4"))
    with QPainter(pattern) as painter:
        for offset in (0, 10):
            painter.fillRect(offset, offset, 10, 10, QColor("#c9c9c9"))
    return QBrush(pattern)


class Canvas(QWidget):
    zoom_changed = Signal()
    drag_out_requested = Signal()
    """The user dragged the fitted photo out of the canvas."""

    def __init__(self, accessible_name: str) -> None:
        super().__init__()
        self.viewport, self.divider_fraction = Viewport(), 0.5
        """The divider's position is a fraction of the visible part of the photo."""
        self.before: QImage | None = None
        self.after: QImage | None = None
        self.underlay: QImage | None = None
        """Painted translucently behind a cut-out, so that removed parts can be clicked."""
        self.outlines: Outlines = ()
        self.tool: Tool | None = None
        self.after_label, self.placeholder_text, self.shows_original = "", "", False
        self._pointer: QPointF | None = None
        self._drag_mode: DragMode | None = None
        self._uses_keyboard, self._checkerboard = False, _create_checkerboard()
        self.setAccessibleName(accessible_name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def set_images(self, before: QImage | None, after: QImage | None, photo_size: QSize) -> None:
        self.before, self.after = before, after
        if not photo_size.isEmpty():
            self.viewport.photo_size = QSizeF(photo_size)
        self.update()

    def set_zoom(self, zoom: float | None, anchor: QPointF | None = None) -> None:
        """A `zoom` of `None` fits the photo."""
        if zoom is None:
            self.viewport.fit_photo()
        else:
            self.viewport.set_zoom(zoom, self.viewport.canvas_center if anchor is None else anchor)
        self.update()
        self.zoom_changed.emit()

    def move_divider(self, fraction: float) -> None:
        self.divider_fraction = min(max(fraction, 0), 1)
        self.update()

    def set_shows_original(self, shows_original: bool) -> None:
        self.shows_original = shows_original
        self.update()

    @property
    def _visible_bounds(self) -> QRectF:
        return self.viewport.photo_bounds.intersected(QRectF(self.rect()))

    @property
    def _divider_x(self) -> float | None:
        if self.tool or self.shows_original or self.outlines or not (self.before and self.after):
            return None
        return round(self._visible_bounds.left() + self.divider_fraction * self._visible_bounds.width())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.viewport.canvas_size = QSizeF(self.size())
        self.zoom_changed.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        self.viewport.device_pixel_ratio = self.devicePixelRatioF()
        bounds, divider_x = self._visible_bounds, self._divider_x
        image = (self.shows_original and self.before) or self.after or self.before
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), get_color("canvas"))
            if not image:
                painter.setPen(get_color("secondary"))
                margin, flags = self.width() // 8, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(margin, 0, -margin, 0), flags, self.placeholder_text)
                return
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            left = bounds.left() if divider_x is None else divider_x
            self._paint_image(painter, image, QRectF(QPointF(left, bounds.top()), bounds.bottomRight()))
            if divider_x is not None and self.before:
                self._paint_image(painter, self.before, QRectF(bounds.topLeft(), QPointF(divider_x, bounds.bottom())))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_labels(painter, bounds, divider_x, image is self.before)
            if divider_x is not None:
                self._paint_divider(painter, bounds, divider_x)
            if self.tool:
                self.tool.paint_overlay(painter, self._pointer)
                if self._uses_keyboard and self._pointer is not None:
                    paint_circle(painter, self._pointer, 3)
            else:
                paint_outlines(painter, self.viewport, self.outlines)
            if self.hasFocus() and self._uses_keyboard:
                painter.setPen(QPen(get_color("focus"), 4))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRect(self.rect())

    def _paint_image(self, painter: QPainter, image: QImage, clip_bounds: QRectF) -> None:
        photo_bounds = self.viewport.photo_bounds
        painter.save()
        if self.tool and (angle := self.tool.image_rotation):
            painter.translate(photo_bounds.center())
            painter.rotate(angle)
            painter.translate(-photo_bounds.center())
        else:
            painter.setClipRect(clip_bounds)
        if image.hasAlphaChannel():
            painter.fillRect(clip_bounds, self._checkerboard)
            if self.underlay:
                painter.setOpacity(0.3)
                painter.drawImage(photo_bounds, self.underlay)
                painter.setOpacity(1)
        painter.drawImage(photo_bounds, image)
        painter.restore()

    def _paint_divider(self, painter: QPainter, bounds: QRectF, x: float) -> None:
        painter.fillRect(QRectF(x - 1, bounds.top(), 2, bounds.height()), QColor("white"))
        paint_circle(painter, center := QPointF(x, bounds.center().y()), 17, QColor("white"))
        for icon_name, offset in (("previous", -16), ("next", -2)):
            paint_icon(painter, icon_name, QRectF(x + offset, center.y() - 9, 18, 18), get_color("accent"))

    def _paint_labels(self, painter: QPainter, bounds: QRectF, divider_x: float | None, is_original: bool) -> None:
        painter.setFont(get_font(0.88, bold=True))
        for text, is_left in ((tr("Before"), True), ("" if self.tool else self.after_label, False)):
            label_bounds = QRectF(0, bounds.top() + 10, painter.fontMetrics().horizontalAdvance(text) + 22, 26)
            label_bounds.moveLeft(bounds.left() + 10 if is_left else bounds.right() - 10 - label_bounds.width())
            if divider_x is None:
                is_visible = is_left == is_original
            else:
                is_visible = divider_x > label_bounds.right() if is_left else divider_x < label_bounds.left()
            if text and is_visible:
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(0, 0, 0, 150))
                painter.drawRoundedRect(label_bounds, 13, 13)
                painter.setPen(QColor("white"))
                painter.drawText(label_bounds, Qt.AlignmentFlag.AlignCenter, text)

    def _get_drag_mode(self, position: QPointF) -> DragMode:
        if self.tool:
            return "tool"
        x = self._divider_x
        return (
            "divider"
            if x is not None and (self.viewport.is_fitted or abs(position.x() - x) < DIVIDER_HIT_DISTANCE)
            else "pan"
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.RightButton:
            return
        self._pointer = position = event.position()
        self._drag_mode = self._get_drag_mode(position) if event.button() == Qt.MouseButton.LeftButton else "pan"
        if self._drag_mode == "tool" and self.tool:
            self.tool.handle_press(position)
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position, previous_position = event.position(), self._pointer
        self._pointer, self._uses_keyboard = position, False
        cursors = {"tool": Qt.CursorShape.CrossCursor, "divider": Qt.CursorShape.SplitHCursor}
        self.setCursor(cursors.get(self._drag_mode or self._get_drag_mode(position), Qt.CursorShape.OpenHandCursor))
        is_outside_window = not self.window().geometry().contains(event.globalPosition().toPoint())
        if self._drag_mode in ("divider", "pan") and self.viewport.is_fitted and is_outside_window:
            self._drag_mode = None
            self.drag_out_requested.emit()
        elif self._drag_mode == "divider":
            self.move_divider((position.x() - self._visible_bounds.left()) / self._visible_bounds.width())
        elif self._drag_mode == "pan" and previous_position is not None:
            self.viewport.pan_photo(position - previous_position)
        elif self._drag_mode == "tool" and self.tool:
            self.tool.handle_drag(position)
        if self._drag_mode or self.tool:
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._drag_mode == "divider":
            self.mouseMoveEvent(event)
        self._finish_drag()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Without a tool this is ignored: it may be the second click of a double click that opened the photo."""
        if self.tool:
            self.mousePressEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self.update()

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._uses_keyboard = event.reason() in (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason)
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not self._drag_mode:
            self.set_zoom(self.viewport.zoom * 1.2 ** (event.angleDelta().y() / 120), event.position())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """With a tool, the arrows move a pointer, Space clicks and Shift drags. Without one, Shift and arrows pan."""
        direction, has_shift = ARROW_DIRECTIONS.get(event.key()), event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if self.tool and (direction or find_command(event, "help") == "toggle_selection"):
            position = self.viewport.canvas_center if self._pointer is None else self._pointer
            if (has_shift or not direction) and not self._drag_mode:
                self._drag_mode = "tool"
                self.tool.handle_press(position)
            step = FINE_KEY_STEP if event.modifiers() & Qt.KeyboardModifier.ControlModifier else KEY_STEP
            self._pointer, self._uses_keyboard = position + QPointF(*direction or (0, 0)) * step, True
            self.tool.handle_drag(self._pointer) if direction and self._drag_mode else self._finish_drag()
        elif direction and has_shift:
            self.viewport.pan_photo(QPointF(*direction) * -6 * KEY_STEP)
        else:
            event.ignore()
        self.update()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Shift and self._uses_keyboard:
            self._finish_drag()
        event.ignore()

    def _finish_drag(self) -> None:
        drag_mode, self._drag_mode = self._drag_mode, None
        if drag_mode == "tool" and self.tool and self._pointer is not None:
            self.tool.handle_release(self._pointer)
        self.update()
