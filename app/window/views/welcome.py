"""The page that is shown while the queue is empty."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtSvgWidgets import QSvgWidget
from PySide6.QtWidgets import QWidget

from ....assets import FOLDER
from ..text import tr
from ..widgets.command_registry import CommandRegistry
from ..widgets.controls import Button, Label
from ..widgets.layouts import create_column, create_frame, create_row

MIN_HEIGHT_WITH_ILLUSTRATION = 480


class WelcomePage(QWidget):
    def __init__(self, commands: CommandRegistry) -> None:
        super().__init__()
        self._illustration = QSvgWidget(str(FOLDER / "welcome.svg"))
        self._illustration.setFixedSize(360, 190)
        title = Label(tr("Drop a folder of photos here"), "title")
        subtitle = Label(
            tr(
                "Albumen adds colour to old photos and tidies them up, all on this computer.\n"
                "Your originals are never changed."
            ),
            "secondary",
        )
        for label in (title, subtitle):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        buttons = (
            Button(tr("Choose a folder"), commands.handlers["add_directory"], "primary", "folder"),
            Button(tr("Try the samples"), commands.handlers["add_samples"], "", "photo"),
        )
        for button in buttons:
            button.setProperty("large", True)
        links = (commands.create_button(name, "link") for name in ("add_photos", "open_results"))
        rows = create_row(None, *buttons, None, spacing=12), create_row(None, *links, None, spacing=16)
        layout = create_column(None, create_row(None, self._illustration, None), title, subtitle, 12, *rows, None)
        self.drop_target = create_frame(layout, "drop_target")
        self.setFocusProxy(buttons[0])
        self.setLayout(create_column(self.drop_target, margins=20))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._illustration.setVisible(self.height() >= MIN_HEIGHT_WITH_ILLUSTRATION)
