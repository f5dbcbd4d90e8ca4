"""Bind the table of commands to handlers, and create buttons and menus from it."""

import functools
from collections.abc import Callable

from PySide6.QtWidgets import QMenu, QWidget

from ..commands import COMMANDS
from ..text import format_tooltip
from .controls import Button

SEPARATOR = "-"


class CommandRegistry:
    def __init__(self) -> None:
        self.handlers: dict[str, Callable[[], object]] = {}
        self._conditions: dict[str, Callable[[], object]] = {}
        self._buttons: list[tuple[str, Button]] = []

    def register_handlers(
        self, condition: Callable[[], object] = lambda: True, **handlers: Callable[[], object]
    ) -> None:
        """The commands named by `handlers` are enabled while `condition` returns a true value."""
        self.handlers |= handlers
        self._conditions |= dict.fromkeys(handlers, condition)

    def is_enabled(self, name: str) -> bool:
        return bool(self._conditions[name]())

    def run_command(self, name: str) -> None:
        if self.is_enabled(name):
            self.handlers[name]()

    def create_button(self, name: str, role: str = "", **options: bool) -> Button:
        """`options` are keyword arguments of `Button`."""
        command = COMMANDS[name]
        button = Button(command.text, functools.partial(self.run_command, name), role, command.icon_name, **options)
        button.setToolTip(
            format_tooltip(f"{command.text}  ({command.shortcut_text})" if command.shortcuts else command.text)
        )
        self._buttons.append((name, button))
        return button

    def update_buttons(self) -> None:
        for name, button in self._buttons:
            button.setEnabled(self.is_enabled(name))

    def create_menu(self, parent: QWidget, *names: str) -> QMenu:
        """Each of `names` is a command or `SEPARATOR`."""
        menu, actions = QMenu(parent), {}
        for name in names:
            if name == SEPARATOR:
                menu.addSeparator()
            else:
                text = f"{COMMANDS[name].text}\t{COMMANDS[name].shortcut_text}"
                actions[name] = menu.addAction(text, functools.partial(self.run_command, name))
        menu.aboutToShow.connect(lambda: [action.setEnabled(self.is_enabled(name)) for name, action in actions.items()])
        return menu
