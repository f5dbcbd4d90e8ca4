"""The list of keyboard shortcuts."""

from PySide6.QtWidgets import QGridLayout, QWidget

from ..commands import COMMANDS
from ..text import tr
from ..widgets.controls import Label
from ..widgets.dialogs import Dialog
from ..widgets.layouts import create_frame


def show_shortcuts(parent: QWidget) -> None:
    commands, table = [command for command in COMMANDS.values() if command.shortcuts], QGridLayout()
    table.setContentsMargins(16, 12, 16, 12)
    table.setHorizontalSpacing(16)
    table.setVerticalSpacing(3)
    for index, command in enumerate(commands):
        column, row = divmod(index, -(-len(commands) // 2))
        table.addWidget(Label(command.shortcut_text, "bold"), row, 2 * column)
        table.addWidget(Label(command.text.removesuffix("…"), "secondary", wrap=True), row, 2 * column + 1)
        table.setColumnStretch(2 * column + 1, 1)
    Dialog(parent, tr("Keys")).open_with_content(create_frame(table, "card"), width=820)
