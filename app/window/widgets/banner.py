"""A non-modal message with optional action buttons."""

from collections.abc import Callable, Mapping

from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent
from PySide6.QtWidgets import QFrame

from ..text import format_tooltip, tr
from .controls import Button, IconLabel, Label
from .layouts import create_row
from .theme import set_style_properties

MAX_MESSAGE_LENGTH = 500
MAX_ACTION_COUNT = 3

type Actions = Mapping[str, Callable[[], object]]


class Banner(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self._callbacks: list[Callable[[], object]] = []
        self._icon, self.label = IconLabel("info", 20), Label(wrap=True, selectable=True)
        self._buttons = [
            Button(tr("OK"), lambda index=index: self._run_action(index), "" if index else "primary")
            for index in range(MAX_ACTION_COUNT)
        ]
        close_button = Button(tr("Dismiss"), self.hide, "flat", "close", icon_only=True)
        items = self._icon, 4, self.label, *self._buttons, close_button
        self.setLayout(create_row(*items, margins=(14, 6, 8, 6), stretch=self.label))
        self.hide()

    def show_message(self, message: str, actions: Actions | None = None, *, is_error: bool = False) -> None:
        """`actions` maps each button's text to its callback. The first is the primary action."""
        labels, self._callbacks = [*(actions or {})], [*(actions or {}).values()]
        self._icon.set_icon(*("warning", "error") if is_error else ("info", "link"))
        is_truncated = len(message) > MAX_MESSAGE_LENGTH
        self.label.setText(f"{message[:MAX_MESSAGE_LENGTH]}…" if is_truncated else message)
        self.label.setToolTip(format_tooltip(message) if is_truncated else "")
        for button, text in zip(self._buttons, labels, strict=False):
            button.set_label(text)
        for index, button in enumerate(self._buttons):
            button.setVisible(index < len(labels))
        set_style_properties(self, role="error" if is_error else "notice")
        self.show()
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, self.label.text()))

    def show_error(self, message: str, actions: Actions | None = None) -> None:
        self.show_message(message, actions, is_error=True)

    def _run_action(self, index: int) -> None:
        self.hide()
        self._callbacks[index]()
