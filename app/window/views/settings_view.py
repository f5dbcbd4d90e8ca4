"""The basic settings of the selected batch."""

import functools

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from ....pipeline import Recipe
from ....pipeline.presets import PRESETS
from ....pipeline.processing.options import list_options
from ..session import Session
from ..text import format_path, format_tooltip, tr
from ..widgets.controls import Button, ElidedLabel, IconLabel, Label, OptionCard
from ..widgets.file_dialogs import select_directory
from ..widgets.layouts import create_column, create_frame, create_row
from .advanced_settings_view import AdvancedSettingsView

REPAIR_SWITCHES = tuple(
    option.name
    for option in list_options(Recipe)
    if option.default is False and getattr(PRESETS["family"], option.name)
)
_SWITCH_GROUPS = {
    ("colorize",): (tr("Add colour"), tr("To black-and-white and sepia photos")),
    REPAIR_SWITCHES: (
        tr("Tidy up old prints"),
        ", ".join(tr(Recipe.model_fields[name].title or name) for name in REPAIR_SWITCHES).capitalize(),
    ),
    ("cutout",): (tr("Cut out the subject"), tr("Also save a copy with no background")),
}


def _create_section_heading(text: str, link: Button) -> QWidget:
    """The height is fixed, so that showing `link` does not move the check boxes under the pointer."""
    link.setProperty("dense", True)
    heading = create_frame(create_row(Label(text, "section"), None, link))
    heading.setFixedHeight(link.fontMetrics().height() + 6)
    return heading


class SettingsView(QWidget):
    advanced_expanded = Signal(int)
    """The y coordinate of the advanced settings in this widget."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._check_boxes = {names: QCheckBox(title) for names, (title, _) in _SWITCH_GROUPS.items()}
        for names, check_box in self._check_boxes.items():
            check_box.clicked.connect(functools.partial(self._toggle_switches, names))
        self._output_label, self._parent_label = ElidedLabel(), ElidedLabel(role="small")
        self._output_label.setAccessibleName(tr("Save to"))
        review_note = tr("These photos keep the settings they were restored with. Add their originals to change them.")
        self._review_label = Label(review_note, "small", wrap=True)
        change_button = Button(tr("Change"), self._select_output_directory, "link")
        change_button.setAccessibleName(tr("Change where the photos are saved"))
        labels = create_column(self._output_label, self._parent_label, spacing=0)
        destination = create_row(IconLabel("folder", 20), labels, spacing=10, margins=(11, 6, 8, 6), stretch=labels)
        self._copy_button = Button(tr("Use for all folders"), session.copy_recipe_to_all_batches, "link")
        self._basic_settings = create_frame(
            create_column(
                _create_section_heading(tr("WHAT TO DO"), self._copy_button),
                *(
                    OptionCard(self._check_boxes[names], description)
                    for names, (_, description) in _SWITCH_GROUPS.items()
                ),
                _create_section_heading(tr("SAVE TO"), change_button),
                create_frame(destination, "card"),
                spacing=6,
            )
        )
        self._expand_button = Button(tr("More settings"), self._toggle_advanced_settings, "link", "next")
        self.advanced: AdvancedSettingsView | None = None
        self._layout = create_column(self._review_label, self._basic_settings, create_row(self._expand_button, None))
        self.setLayout(self._layout)
        session.changed.connect(self._update_view)

    def _update_view(self) -> None:
        batch, recipe = self._session.selected_batch, self._session.recipe
        for names, check_box in self._check_boxes.items():
            enabled_count = sum(getattr(recipe, name) for name in names)
            check_box.setCheckState(Qt.CheckState(2 if enabled_count == len(names) else min(enabled_count, 1)))
        self._copy_button.setVisible(bool(self._session.batches_with_other_recipe))
        if batch:
            self._output_label.setText(batch.output_directory.name)
            self._parent_label.setText(tr("in {}").format(format_path(batch.output_directory.parent)))
        state = batch.state if batch else "ready"
        self._review_label.setVisible(state == "review")
        self._basic_settings.setVisible(state != "review")
        self._basic_settings.setEnabled(state != "running")
        self._basic_settings.setToolTip(
            format_tooltip(tr("Stop this folder to change its settings.") if state == "running" else "")
        )

    def _toggle_switches(self, names: tuple[str, ...], *_signal_arguments: object) -> None:
        self._session.update_recipe(
            **dict.fromkeys(names, not all(getattr(self._session.recipe, name) for name in names))
        )

    def _select_output_directory(self) -> None:
        batch = self._session.selected_batch
        if batch and (
            directory := select_directory(self, tr("Save the restored photos in"), batch.output_directory.parent)
        ):
            self._session.update_batch(output_directory=directory.resolve())

    def _toggle_advanced_settings(self) -> None:
        is_expanded = not self.advanced or self.advanced.isHidden()
        if not self.advanced:
            self.advanced = AdvancedSettingsView(self._session)
            self._layout.addWidget(self.advanced)
        self.advanced.setVisible(is_expanded)
        self._expand_button.set_label(tr("More settings"), "expanded" if is_expanded else "next")
        if is_expanded:
            self.advanced_expanded.emit(self._expand_button.y())
