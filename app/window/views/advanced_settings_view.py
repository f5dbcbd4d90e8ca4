"""Every option of the recipe and the resources, with controls generated from their declarations."""

import functools

from PySide6.QtWidgets import QMenu, QWidget

from ....pipeline import CannotStart, Recipe, Resources, presets
from ....pipeline.jobs.options import JobOptions
from ....pipeline.processing.options import list_options
from ..session import Session
from ..text import format_path, tr
from ..widgets.controls import Button, Label
from ..widgets.file_dialogs import select_file, select_save_path
from ..widgets.layouts import create_column, create_frame, create_row
from ..widgets.option_form import OptionForm

_PRESET_TITLES = {
    "family": tr("Family: colour, and tidy up old prints"),
    "archive": tr("Archive: restrained colour, saved as TIFF"),
    "portraits": tr("Portraits: gentle colour, blurred background"),
    "buildings": tr("Buildings: finer colour, fading lifted"),
}


class AdvancedSettingsView(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.recipe_form = OptionForm(list_options(Recipe), lambda name, value: session.update_recipe(**{name: value}))
        self.job_form = OptionForm(
            list_options(JobOptions), lambda name, value: session.update_job_options(**{name: value})
        )
        self.resource_form, self.cluster_form = (
            OptionForm([option for option in list_options(Resources) if option.group == group], self._set_resource)
            for group in ("resources", "cluster")
        )
        file_buttons = Button(tr("Load…"), self._load_recipe), Button(tr("Save…"), self._save_recipe)
        self._batch_settings = create_frame(
            create_column(
                Label(tr("RECIPE"), "section"),
                create_row(self._create_preset_button(), *file_buttons, spacing=6),
                self.recipe_form,
                *(6, Label(tr("THIS FOLDER"), "section"), self.job_form),
            )
        )
        self.setLayout(
            create_column(
                self._batch_settings,
                *(6, Label(tr("THIS COMPUTER"), "section"), self.resource_form),
                *(6, Label(tr("SEVERAL COMPUTERS"), "section"), self.cluster_form),
            )
        )
        session.changed.connect(self._update_view)
        self._update_view()

    def _create_preset_button(self) -> Button:
        button = Button(tr("Presets"), icon_name="expanded")
        button.setMenu(menu := QMenu(button))
        for name, recipe in presets.PRESETS.items():
            menu.addAction(_PRESET_TITLES.get(name, name), functools.partial(self._session.set_recipe, recipe))
        menu.addSeparator()
        menu.addAction(tr("The standard settings"), functools.partial(self._session.set_recipe, Recipe()))
        return button

    def _update_view(self) -> None:
        batch, resources = self._session.selected_batch, dict(self._session.runner.resources)
        self._batch_settings.setEnabled(not batch or batch.state != "running")
        self._batch_settings.setVisible(not batch or batch.state != "review")
        self.recipe_form.set_values(dict(self._session.recipe))
        self.job_form.set_values(dict(batch.job_options if batch else JobOptions()))
        self.resource_form.set_values(resources)
        self.cluster_form.set_values(resources)
        for name, row in self.cluster_form.rows.items():
            row.setVisible(name == "cluster" or bool(resources["cluster"]))

    def _set_resource(self, name: str, value: object) -> None:
        self._session.update_resources(**{name: value})

    def _load_recipe(self) -> None:
        try:
            if path := select_file(self, tr("Load a recipe or a ComfyUI workflow")):
                self._session.set_recipe(presets.load_recipe(path))
                self._session.message_posted.emit(tr("The settings are now those of {}.").format(format_path(path)))
        except CannotStart as error:
            self._session.dispatcher.report_error(error)

    def _save_recipe(self) -> None:
        try:
            if path := select_save_path(self, tr("Save these settings as a recipe"), "recipe.toml"):
                presets.save_recipe(self._session.recipe, path)
                self._session.message_posted.emit(tr("The settings are saved as {}.").format(format_path(path)))
        except CannotStart as error:
            self._session.dispatcher.report_error(error)
