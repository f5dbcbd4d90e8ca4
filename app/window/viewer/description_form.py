"""The inputs for the caption, date, place and people of one or several photos."""

import functools
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QStringListModel, Qt
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QCompleter, QWidget

from ....pipeline.metadata.dates import format_date, parse_date
from ....pipeline.metadata.description import Description
from ..controllers.review import Review
from ..state.edits import update_description
from ..state.tile import Tile
from ..text import tr
from ..widgets.controls import Label, TextInput
from ..widgets.layouts import create_column

_FIELDS = {
    "caption": (tr("Caption"), tr("What is happening?")),
    "date": (tr("Date"), tr("June 1935, c. 1935 or 1930s")),
    "place": (tr("Place"), tr("Where was it taken?")),
    "people": (tr("People"), tr("Names, with commas between them")),
}
"""The label and the placeholder of each field of `Description`."""


def _format_field(description: Description, name: str) -> str:
    if not (value := getattr(description, name)):
        return ""
    return format_date(value) if name == "date" else ", ".join(value) if name == "people" else value


def _parse_field(name: str, text: str) -> object:
    if name == "people":
        return tuple(filter(None, map(str.strip, text.split(","))))
    return parse_date(text) if name == "date" and text else text


class _PeopleCompleter(QCompleter):
    """Completes the last name of a comma-separated list."""

    def __init__(self, text_input: TextInput) -> None:
        super().__init__(text_input)
        self._input, self.names = text_input, QStringListModel(self)
        self.setModel(self.names)
        self.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.setCompletionMode(QCompleter.CompletionMode.InlineCompletion)

    def splitPath(self, path: str) -> list[str]:
        return [path.rpartition(",")[2].lstrip() or "\0"]

    def pathFromIndex(self, index: Any) -> str:
        prefix = self.completionPrefix()
        return prefix.removesuffix(prefix.rpartition(",")[2].lstrip()) + super().pathFromIndex(index)


class DescriptionForm(QWidget):
    def __init__(self, review: Review, merge_key: object = None) -> None:
        super().__init__()
        self._review, self._merge_key = review, merge_key
        self._tiles: Sequence[Tile] = ()
        self.inputs = {
            name: TextInput(label, functools.partial(self._apply_text, name), placeholder)
            for name, (label, placeholder) in _FIELDS.items()
        }
        self.inputs["people"].setCompleter(completer := _PeopleCompleter(self.inputs["people"]))
        self._people_model = completer.names
        self.error_label = Label(role="error_text", wrap=True)
        self.error_label.hide()
        rows = [
            create_column(Label(_FIELDS[name][0]), text_input, spacing=3) for name, text_input in self.inputs.items()
        ]
        self.setLayout(create_column(*rows[:2], self.error_label, *rows[2:]))
        self.setFocusProxy(self.inputs["caption"])

    def set_tiles(self, tiles: Sequence[Tile]) -> None:
        """A field on which `tiles` differ is shown empty, and is changed only if the user types in it."""
        if [tile.key for tile in tiles] != [tile.key for tile in self._tiles]:
            self.commit_inputs()
            for text_input in self.inputs.values():
                text_input.setModified(False)
            self.error_label.hide()
            self._people_model.setStringList(self._review.gallery.list_people())
        self._tiles, descriptions = tiles, set(map(self._review.gallery.get_description, tiles))
        for name, text_input in self.inputs.items():
            texts = {_format_field(description, name) for description in descriptions}
            text_input.setPlaceholderText(tr("Differs between these photos") if len(texts) > 1 else _FIELDS[name][1])
            text_input.set_value(texts.pop() if len(texts) == 1 else "")

    def commit_inputs(self) -> bool:
        """Store the text that is being typed. Return `False` if a value is invalid."""
        for text_input in self.inputs.values():
            text_input.commit_text()
        return self.error_label.isHidden()

    def hideEvent(self, event: QHideEvent) -> None:
        self.commit_inputs()

    def _apply_text(self, name: str, text: str) -> None:
        try:
            value = _parse_field(name, text)
        except ValueError as error:
            self.inputs[name].setModified(True)
            self.error_label.setText(tr("The date is not saved: {}").format(error))
            self.error_label.show()
            return
        if name == "date":
            self.error_label.hide()
        self._review.edit_photos(
            self._tiles, lambda tile, corrections: update_description(corrections, **{name: value}), self._merge_key
        )
