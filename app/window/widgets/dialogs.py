"""Window-modal dialogs that do not block the event loop. They report through callbacks."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from ..text import tr
from .controls import Button, Label
from .layouts import LayoutItem, create_column, create_row, create_scroll_area

DEFAULT_WIDTH = 520
TITLE_BAR_HEIGHT = 40


class Dialog(QDialog):
    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(title)

    def create_button(self, text: str, on_click: Callable[[], object] | None = None, role: str = "") -> Button:
        """Return a button that closes the dialog and then calls `on_click`."""
        button = Button(text, lambda: (self.accept(), on_click and on_click()), role)
        button.setDefault(role == "primary")
        return button

    def open_with_content(self, *items: LayoutItem, footer: LayoutItem = None, width: int = DEFAULT_WIDTH) -> None:
        """`items` scroll if the screen is too small. `footer`, by default a Close button, is always visible."""
        heading = Label(self.windowTitle(), "heading", wrap=True)
        self._content = create_column(heading, *items, None, spacing=10, margins=(22, 18, 22, 4))
        footer = footer or create_row(None, self.create_button(tr("Close"), role="primary"))
        self._footer = create_column(footer, margins=(22, 8, 22, 16))
        scroll_area = create_scroll_area(self._content)
        self.setLayout(create_column(scroll_area, self._footer, spacing=0, stretch=scroll_area))
        self.setFixedWidth(min(width, self.screen().availableSize().width() - 8))
        self.fit_content()
        for button in self.findChildren(Button):
            if button.isDefault():
                button.setFocus()
        self.open()

    def fit_content(self) -> None:
        self.ensurePolished()
        height = sum(
            layout.heightForWidth(self.width()) if layout.hasHeightForWidth() else layout.sizeHint().height()
            for layout in (self._content, self._footer)
        )
        self.resize(self.width(), min(height + 4, self.screen().availableSize().height() - TITLE_BAR_HEIGHT))


def request_confirmation(
    parent: QWidget, title: str, message: str, confirm_text: str, on_confirm: Callable[[], object]
) -> None:
    dialog = Dialog(parent, title)
    buttons = dialog.create_button(tr("Cancel")), dialog.create_button(confirm_text, on_confirm, "primary")
    dialog.open_with_content(Label(message, wrap=True), footer=create_row(None, *buttons))
