"""The popup that asks for the color of a clicked object."""

from collections.abc import Callable

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QHideEvent, QKeyEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QColorDialog, QFrame, QWidget

from ..commands import ARROW_DIRECTIONS
from ..state.preferences import Preferences
from ..text import format_tooltip, tr
from ..widgets.controls import Button, Label
from ..widgets.layouts import create_column, create_row
from ..widgets.theme import get_color

COLUMN_COUNT = 6
COLOR_NAMES = {
    "#b8322c": tr("Red"),
    "#7a2634": tr("Burgundy"),
    "#e08fa4": tr("Pink"),
    "#d9772e": tr("Orange"),
    "#e3bd44": tr("Yellow"),
    "#74489a": tr("Purple"),
    "#27396b": tr("Navy"),
    "#3468b5": tr("Blue"),
    "#8ebbe0": tr("Sky blue"),
    "#2e8683": tr("Teal"),
    "#4c8a3c": tr("Green"),
    "#72733c": tr("Olive"),
    "#e6b89c": tr("Light skin"),
    "#b9825c": tr("Medium skin"),
    "#71462f": tr("Dark skin"),
    "#85592f": tr("Brown"),
    "#d2bd94": tr("Beige"),
    "#909090": tr("No colour: white, grey or black"),
}


class _Swatch(Button):
    def __init__(self, on_select: Callable[[QColor], object]) -> None:
        super().__init__(tr("Used lately"), lambda: on_select(self._color), icon_only=True)
        self._color = QColor()
        self.setFixedSize(38, 38)

    def set_color(self, color: str, name: str) -> None:
        self._color = QColor(color)
        self.set_label(name)
        self.setToolTip(format_tooltip(name))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.hasFocus() or self.underMouse():
                painter.setPen(QPen(get_color("focus" if self.hasFocus() else "border"), 2))
                painter.drawEllipse(QRectF(self.rect()).adjusted(1, 1, -1, -1))
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(self._color)
            painter.drawEllipse(QRectF(self.rect()).adjusted(4, 4, -4, -4))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        event.ignore() if event.key() in ARROW_DIRECTIONS else super().keyPressEvent(event)


class Palette(QFrame):
    def __init__(self, canvas: QWidget, preferences: Preferences) -> None:
        super().__init__(canvas, Qt.WindowType.Popup)
        self._canvas, self._preferences = canvas, preferences
        self._on_select: Callable[[QColor | None], object] = lambda color: None
        self.setProperty("role", "popup")
        self.setAccessibleName(title := tr("What colour was this?"))
        self.setAttribute(Qt.WidgetAttribute.WA_NoMouseReplay)
        self._swatches = [_Swatch(self._select_color) for _ in range(len(COLOR_NAMES) + COLUMN_COUNT)]
        for swatch, (color, name) in zip(self._swatches, COLOR_NAMES.items(), strict=False):
            swatch.set_color(color, name)
        *rows, recent_row = (
            create_row(*self._swatches[start : start + COLUMN_COUNT], None, spacing=2)
            for start in range(0, len(self._swatches), COLUMN_COUNT)
        )
        self._recent_label = Label(tr("Used lately"), "small")
        self._remove_button = Button(tr("Remove"), lambda: self._select_color(None), "link")
        footer = create_row(Button(tr("Another colour…"), self._open_color_dialog, "link"), None, self._remove_button)
        self.setLayout(
            create_column(Label(title, "bold"), 4, *rows, self._recent_label, recent_row, footer, spacing=2, margins=12)
        )

    def request_color(
        self, position: QPointF, on_select: Callable[[QColor | None], object], *, is_removable: bool
    ) -> None:
        """Open beside the canvas `position`. `on_select` receives `None` if the user removes the hint."""
        self._on_select, recent_colors = on_select, self._preferences.recent_colors
        self._remove_button.setVisible(is_removable)
        self._recent_label.setVisible(bool(recent_colors))
        for index, swatch in enumerate(self._swatches[len(COLOR_NAMES) :]):
            swatch.setVisible(index < len(recent_colors))
            for color in recent_colors[index : index + 1]:
                swatch.set_color(color, tr("Used lately: {}").format(COLOR_NAMES.get(color, color)))
        self.adjustSize()
        anchor, screen = self._canvas.mapToGlobal(position.toPoint()), self._canvas.screen().availableGeometry()
        bounds = QRect(anchor + QPoint(20, -30), self.size())
        if bounds.right() > screen.right():
            bounds.moveRight(anchor.x() - 20)
        bounds.moveBottom(min(bounds.bottom(), screen.bottom()))
        self.move(bounds.topLeft())
        self.show()
        self._swatches[0].setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        swatches, focused = [swatch for swatch in self._swatches if swatch.isVisible()], self.focusWidget()
        if event.key() in ARROW_DIRECTIONS and isinstance(focused, _Swatch):
            (row, column), (dx, dy) = divmod(swatches.index(focused), COLUMN_COUNT), ARROW_DIRECTIONS[event.key()]
            if 0 <= column + dx < COLUMN_COUNT and 0 <= (row + dy) * COLUMN_COUNT < len(swatches):
                swatches[min((row + dy) * COLUMN_COUNT + column + dx, len(swatches) - 1)].setFocus()
        else:
            super().keyPressEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        self._canvas.update()

    def _select_color(self, color: QColor | None) -> None:
        self.hide()
        if color:
            self._preferences.recent_colors = [*dict.fromkeys([color.name(), *self._preferences.recent_colors])][
                :COLUMN_COUNT
            ]
        self._on_select(color)

    def _open_color_dialog(self) -> None:
        self.hide()
        if (color := QColorDialog.getColor(QColor("#3468b5"), self._canvas, self.accessibleName())).isValid():
            self._select_color(color)
