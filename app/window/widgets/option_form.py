"""Generate controls from option specifications, so that a new option needs no code in the window."""

import functools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog, QWidget

from ....models.catalog.registry import MODELS, list_model_names
from ....pipeline.processing.options import OptionSpecification
from ..text import format_size, format_tooltip, tr
from .controls import CheckBox, ComboBox, Label, Slider, TextInput, create_form_row
from .file_dialogs import select_file
from .layouts import create_column, create_frame

MAX_PERCENT_VALUE = 3
"""A number with a maximum up to this is a factor, and is shown as a percentage."""
LIST_SEPARATOR = ";"
_SELECT_FILE, _SELECT_COLOR = object(), object()
_AUTOMATIC: dict[object, str] = {None: tr("Automatic")}
_VALUE_LABELS = {
    "auto": tr("Automatic"),
    "same": tr("As the original"),
    "document": tr("Back or letter"),
    "cpu": tr("Processor"),
    "cuda": "NVIDIA GPU",
    "mps": "Apple GPU",
    "webp": "WebP",
    "jp2": "JPEG 2000",
    **{name: name.upper() for name in ("jpeg", "png", "tiff")},
}
_SUGGESTED_VALUES: dict[str, dict[Any, str]] = {
    "background": {
        "transparent": tr("Transparent"),
        "blur": tr("Blurred"),
        "#ffffff": tr("White"),
        "#000000": tr("Black"),
        _SELECT_COLOR: tr("A colour…"),
    },
    "catalogue": {None: tr("As last time"), Path("none"): tr("None"), _SELECT_FILE: tr("A file…")},
    "model_size": _AUTOMATIC | {size: f"{size} px" for size in (256, 384, 512, 768, 1024)},
    "memory": _AUTOMATIC | {count * 10**9: format_size(count * 1e9) for count in (1, 2, 4, 8, 16, 32)},
    "batch_size": _AUTOMATIC | {size: str(size) for size in (1, 2, 4, 8, 16, 32)},
    "size": {
        1280: tr("For e-mail (1280 px)"),
        2048: tr("For screens (2048 px)"),
        4096: tr("For printing (4096 px)"),
        None: tr("Full size"),
    },
}


def format_choice(value: object) -> str:
    """Return the untranslated label of a choice."""
    return str(value).replace("-", " ").replace("_", " ").capitalize()


def _list_values(option: OptionSpecification) -> dict[Any, str] | None:
    """Return the labels of a drop-down list for `option`, or `None` if it needs another control."""
    if option.name in _SUGGESTED_VALUES:
        return _SUGGESTED_VALUES[option.name]
    automatic = _AUTOMATIC if option.optional else {}
    match option.kind:
        case "boolean" if option.optional:
            return automatic | {True: tr("Always"), False: tr("Never")}
        case "choice":
            labels = {value: _VALUE_LABELS.get(value) or tr(format_choice(value)) for value in option.choices}
            return labels if "auto" in labels else automatic | labels
        case "model":
            titles = {name: MODELS[name].title for name in list_model_names(option.model_output)}  # pyright: ignore[reportArgumentType]
            return titles | {"builtin": tr("Built-in"), _SELECT_FILE: tr("A file…")}
        case "path":
            return {None: tr("None"), _SELECT_FILE: tr("A file…")}
        case "integer" if option.minimum is not None and (option.maximum or 1e9) - option.minimum <= 16:
            return automatic | {value: str(value) for value in range(int(option.minimum), int(option.maximum or 0) + 1)}
    return None


class OptionForm(QWidget):
    """`on_change` receives an option's name and its new value, which the caller must validate."""

    def __init__(
        self, options: Iterable[OptionSpecification], on_change: Callable[[str, Any], object], control_width: int = 148
    ) -> None:
        super().__init__()
        self._options, self._on_change = {option.name: option for option in options}, on_change
        self._values: Mapping[str, Any] = {}
        self.controls: dict[str, CheckBox | ComboBox | Slider | TextInput] = {}
        self.rows = {name: self._create_row(option, control_width) for name, option in self._options.items()}
        self.setLayout(create_column(*self.rows.values()))

    def set_values(self, values: Mapping[str, Any]) -> None:
        """Show `values`. An option is hidden while the switch that it implies is off."""
        self._values = values
        for name, control in self.controls.items():
            option, value = self._options[name], values[name]
            self.rows[name].setVisible(bool(values.get(option.implies, True)))
            if isinstance(control, ComboBox):
                text = format_size(value) if name == "memory" and value else Path(str(value)).name
                control.set_value("auto" if value is None and None not in control.values else value, text)
            elif isinstance(control, TextInput):
                control.set_value(
                    f"{LIST_SEPARATOR} ".join(value) if option.kind == "list" else "" if value is None else str(value)
                )
            else:
                control.set_value(value)

    def _create_row(self, option: OptionSpecification, control_width: int) -> QWidget:
        title, on_change = tr(option.title), functools.partial(self._handle_change, option)
        if labels := _list_values(option):
            row = create_form_row(control := ComboBox(title, labels, on_change), control_width)
        elif option.kind == "boolean":
            row = control = CheckBox(title, on_change)
        elif option.kind == "number" and option.minimum is not None and option.maximum is not None:
            value_format = ".0%" if option.maximum <= MAX_PERCENT_VALUE else ".1f"
            row = (control := Slider(title, option.minimum, option.maximum, on_change, value_format)).container
        else:
            control = TextInput(title, on_change, tr(option.description))
            row = create_frame(create_column(Label(title), control, spacing=3))
        row.setToolTip(format_tooltip(tr(option.description)))
        control.setAccessibleDescription(tr(option.description))
        self.controls[option.name] = control
        return row

    def _handle_change(self, option: OptionSpecification, value: Any) -> None:
        if value is _SELECT_COLOR:
            color = QColorDialog.getColor(QColor("white"), self, tr(option.title))
            value = color.name() if color.isValid() else self._values[option.name]
        elif value is _SELECT_FILE:
            path = select_file(self, tr(option.title))
            value = option.value_type(path) if path else self._values[option.name]
        elif option.kind == "list":
            value = tuple(filter(None, map(str.strip, value.split(LIST_SEPARATOR))))
        elif value == "":
            value = option.default
        self._on_change(option.name, value)
