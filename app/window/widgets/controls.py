"""The basic controls. A `role` selects a rule of `assets/window.qss`, and `set_value` never calls `on_change`."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import QEvent, QRectF, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QIcon, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QCheckBox,
    QComboBox,
    QFrame,
    QLabel,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QSlider,
    QToolButton,
    QWidget,
)

from ....pipeline.layout import escape_surrogates
from ..commands import find_command
from ..text import format_tooltip
from .icons import ICON_SIZE, create_icon, paint_icon
from .layouts import create_column, create_frame, create_row
from .theme import get_color, set_style_properties


class Label(QLabel):
    """A label whose text is never interpreted as HTML."""

    def __init__(self, text: str = "", role: str = "", *, wrap: bool = False, selectable: bool = False) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
        self.setProperty("role", role)
        self.setText(text)
        if wrap:
            # A long path has no break opportunity, and must not widen the window.
            self.setMinimumWidth(1)
        if selectable:
            self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)

    def setText(self, text: str) -> None:
        super().setText(escape_surrogates(text))


class ElidedLabel(Label):
    """A single line that is elided in the middle, with the full text as its tooltip."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__(text, role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def setText(self, text: str) -> None:
        super().setText(text.replace("\n", " "))
        self.setToolTip(format_tooltip(text))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideMiddle, self.width())
            painter.drawText(self.rect(), self.alignment(), text)


class IconLabel(QWidget):
    def __init__(self, icon_name: str, size: int = ICON_SIZE, color_name: str = "secondary") -> None:
        super().__init__()
        self.set_icon(icon_name, color_name)
        self.setFixedSize(size, size)

    def set_icon(self, icon_name: str, color_name: str) -> None:
        self._icon_name, self._color_name = icon_name, color_name
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_icon(painter, self._icon_name, QRectF(self.rect()), get_color(self._color_name))


class Button(QPushButton):
    """With `icon_only`, `text` is the tooltip and the accessible name. A narrow window sets it if `collapsible`."""

    def __init__(
        self,
        text: str,
        on_click: Callable[[], object] | None = None,
        role: str = "",
        icon_name: str = "",
        *,
        icon_only: bool = False,
        collapsible: bool = False,
        checkable: bool = False,
    ) -> None:
        self._icon_name, self._icon_only, self._is_collapsible = "", icon_only, collapsible
        super().__init__()
        self.setProperty("role", role)
        self.setCheckable(checkable)
        self.setAutoDefault(False)
        # A click must not move the focus, so that the arrow keys continue to change the photo.
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setIconSize(QSize(ICON_SIZE, ICON_SIZE))
        self.set_label(text, icon_name)
        self.setToolTip(format_tooltip(text) if icon_only or collapsible else "")
        if on_click:
            self.clicked.connect(lambda: on_click())

    def set_label(self, text: str, icon_name: str = "") -> None:
        self.setAccessibleName(text)
        self.setText("" if self._icon_only else (" " if icon_name else "") + text.replace("&", "&&"))
        if icon_name != self._icon_name:
            self._icon_name = icon_name
            self._update_icon()

    def set_compact(self, compact: bool) -> None:
        if self._is_collapsible and compact != self._icon_only:
            self._icon_only = compact
            set_style_properties(self, compact=compact)
            self.set_label(self.accessibleName(), self._icon_name)

    def _update_icon(self) -> None:
        role = self.property("role")
        normal = {"link": "link", "chip": "secondary", "tab": "secondary", "primary": "on_accent"}.get(role, "text")
        checked = {"reject": "error", "favorite": "warning", "tab": "text"}.get(role, "link")
        self.setIcon(create_icon(self._icon_name, normal, checked) if self._icon_name else QIcon())

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.StyleChange and self._icon_name:
            self._update_icon()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A click does not move the focus, so text that is being typed must be committed here."""
        if isinstance(focused_widget := QApplication.focusWidget(), TextInput):
            focused_widget.commit_text()
        super().mousePressEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and not find_command(event, "window"):
            self.click()
        else:
            super().keyPressEvent(event)


class ToolButton(QToolButton):
    """A checkable button with its icon above its text."""

    def __init__(self, text: str, icon_name: str, on_click: Callable[[], object]) -> None:
        self._icon_name = icon_name
        super().__init__()
        self.setText(text)
        self.setAccessibleName(text)
        self.setCheckable(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setIconSize(QSize(20, 20))
        self.setIcon(create_icon(icon_name, "text", "link"))
        self.clicked.connect(lambda: on_click())

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.StyleChange:
            self.setIcon(create_icon(self._icon_name, "text", "link"))


class TabBar(QFrame):
    """Mutually exclusive buttons. `labels` maps each value to its text."""

    def __init__(self, labels: Mapping[Any, str], on_change: Callable[[Any], object]) -> None:
        super().__init__()
        self.setProperty("role", "tabs")
        self.buttons = {
            value: Button(text, lambda value=value: on_change(value), "tab", checkable=True)
            for value, text in labels.items()
        }
        self.setLayout(create_row(*self.buttons.values(), spacing=0, margins=2))

    def set_value(self, value: object) -> None:
        for button_value, button in self.buttons.items():
            button.setChecked(button_value == value)


class CheckBox(QCheckBox):
    def __init__(self, text: str, on_change: Callable[[bool], object] | None = None) -> None:
        super().__init__(text.replace("&", "&&"))
        self.setAccessibleName(text)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        if on_change:
            self.clicked.connect(lambda: on_change(self.isChecked()))

    def set_value(self, value: bool) -> None:
        self.setChecked(value)


class OptionCard(QFrame):
    """A check box or radio button with a description. A click anywhere on the card activates `button`."""

    def __init__(self, button: QAbstractButton, description: str) -> None:
        super().__init__()
        self.button = button
        self.setProperty("role", "option")
        description_row = create_row(30, Label(description, "small", wrap=True), spacing=0)
        self.setLayout(create_column(button, description_row, None, spacing=1, margins=(11, 8, 8, 7)))
        button.setAccessibleDescription(description)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.toggled.connect(self._update_style)

    def _update_style(self, checked: bool) -> None:
        set_style_properties(self, selected=checked)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        event.accept()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self.rect().contains(event.position().toPoint()):
            self.button.click()


class _IgnoreWheelMixin:
    """Scrolling a panel must not change the controls that pass under the pointer."""

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class Slider(_IgnoreWheelMixin, QSlider):
    """A float slider with a resolution of 0.01. Lay out `container`, which adds the name and the value."""

    def __init__(
        self, name: str, minimum: float, maximum: float, on_change: Callable[[float], object], value_format: str = ".0%"
    ) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.drag_count, self._value_format = 0, value_format
        self.setAccessibleName(name)
        self.setRange(round(minimum * 100), round(maximum * 100))
        self.setSingleStep(max(5, round(maximum - minimum)))
        self.setPageStep(5 * self.singleStep())
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._value_label = Label(role="small")
        self.container = create_frame(create_column(create_row(Label(name), None, self._value_label), self, spacing=0))
        self.valueChanged.connect(lambda value: (self._update_label(), on_change(value / 100)))
        self.sliderPressed.connect(self._count_drag)

    def set_value(self, value: float) -> None:
        with QSignalBlocker(self):
            self.setValue(round(value * 100))
        self._update_label()

    def _count_drag(self) -> None:
        self.drag_count += 1

    def _update_label(self) -> None:
        sign = "+" if self.minimum() < 0 < self.value() else ""
        self._value_label.setText(sign + format(self.value() / 100, self._value_format))


class ComboBox(_IgnoreWheelMixin, QComboBox):
    """`labels` maps each value to its text."""

    def __init__(self, name: str, labels: Mapping[Any, str], on_change: Callable[[Any], object] | None = None) -> None:
        super().__init__()
        self.values = [*labels]
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.addItems([*labels.values()])
        if on_change:
            self.activated.connect(lambda index: on_change(self.values[index]))

    @property
    def value(self) -> Any:
        return self.values[self.currentIndex()]

    def set_value(self, value: object, text: str = "") -> None:
        """Select `value`, appending it with the label `text` if it is not in the list."""
        if value not in self.values:
            self.values.append(value)
            self.addItem(escape_surrogates(text or str(value)))
        self.setCurrentIndex(self.values.index(value))

    def showPopup(self) -> None:
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)
        super().showPopup()


class TextInput(QLineEdit):
    """Calls `on_change` when editing finishes with changed text."""

    def __init__(self, name: str, on_change: Callable[[str], object] | None = None, placeholder: str = "") -> None:
        super().__init__(placeholderText=placeholder)
        self._on_change = on_change
        self.setAccessibleName(name)
        self.editingFinished.connect(self.commit_text)

    def set_value(self, text: str) -> None:
        """Text that the user is still typing is not replaced."""
        if not self.isModified() and text != self.text():
            self.setText(text)
            self.setCursorPosition(0)

    def commit_text(self) -> None:
        if self._on_change and self.isModified():
            self.setModified(False)
            self._on_change(self.text().strip())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Pass the window's commands and paging to the parent. On Linux, `QLineEdit` would consume Ctrl+E."""
        if find_command(event, "window") or event.key() in (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            self.commit_text()
            event.ignore()
        else:
            super().keyPressEvent(event)
            # An unhandled key must not run a command on a photo. A dialog handles Enter and Esc itself.
            if event.key() != Qt.Key.Key_Escape and not self.window().isModal():
                event.accept()


class ProgressBar(QProgressBar):
    def __init__(self, name: str) -> None:
        super().__init__(textVisible=False)
        self.setAccessibleName(name)

    def set_progress(self, completed: float, total: float) -> None:
        """A `total` of 0 makes the bar indeterminate."""
        self.setMaximum(1000 if total else 0)
        self.setValue(round(1000 * completed / total) if total else 0)


def create_form_row(control: QWidget, control_width: int = 148) -> QFrame:
    """Return `control` beside a label with its accessible name."""
    control.setFixedWidth(control_width)
    return create_frame(create_row(Label(control.accessibleName(), wrap=True), control))
