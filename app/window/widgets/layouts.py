"""Declarative constructors for box layouts and their containers."""

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QHBoxLayout, QLayout, QScrollArea, QVBoxLayout, QWidget

from ..commands import find_command

type LayoutItem = QWidget | QLayout | int | None
"""An `int` is a fixed spacer in pixels, and `None` is an expanding spacer."""
type Margins = int | tuple[int, int, int, int]


def _add_items(
    layout: QBoxLayout, items: Iterable[LayoutItem], spacing: int, margins: Margins, stretch: LayoutItem
) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(*((margins,) * 4 if isinstance(margins, int) else margins))
    for item in items:
        match item:
            case None:
                layout.addStretch()
            case int():
                layout.addSpacing(item)
            case QWidget():
                layout.addWidget(item, int(item is stretch))
            case _:
                layout.addLayout(item, int(item is stretch))
    return layout


def create_row(*items: LayoutItem, spacing: int = 8, margins: Margins = 0, stretch: LayoutItem = None) -> QBoxLayout:
    """`stretch` is the member of `items` that receives the unused space."""
    return _add_items(QHBoxLayout(), items, spacing, margins, stretch)


def create_column(*items: LayoutItem, spacing: int = 8, margins: Margins = 0, stretch: LayoutItem = None) -> QBoxLayout:
    return _add_items(QVBoxLayout(), items, spacing, margins, stretch)


def create_frame(layout: QLayout, role: str = "") -> QFrame:
    """`role` selects a rule of `assets/window.qss`."""
    frame = QFrame()
    frame.setProperty("role", role)
    frame.setLayout(layout)
    return frame


class _ScrollArea(QScrollArea):
    def keyPressEvent(self, event: QKeyEvent) -> None:
        """In the main window, the keys that change the photo must reach the window instead of scrolling."""
        if find_command(event, "viewer") and not self.window().isModal():
            event.ignore()
        else:
            super().keyPressEvent(event)


def create_scroll_area(layout: QLayout) -> QScrollArea:
    area = _ScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(content := create_frame(layout))
    # Without a horizontal scroll bar, content that is too wide must shrink instead of being clipped.
    content.setMinimumWidth(1)
    area.setMinimumHeight(40)
    return area
