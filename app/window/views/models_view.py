"""The page that lists the models with their purpose, size, license and installation state."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QWidget

from ....models.library import ModelStatus, list_model_statuses
from ..session import Session
from ..text import format_size, tr
from ..widgets.controls import Button, IconLabel, Label
from ..widgets.dialogs import request_confirmation
from ..widgets.file_dialogs import select_directory, select_save_path
from ..widgets.layouts import create_column, create_row, create_scroll_area
from .model_installer import ModelInstaller

_OPTION_NAMES = {"colour": "colorizer", "matte": "matte"}
_OUTPUT_LABELS = {"colour": tr("Colour"), "matte": tr("Cut-outs")}


class _ModelCard(QFrame):
    def __init__(self, session: Session, status: ModelStatus, installer: ModelInstaller) -> None:
        super().__init__()
        self._session, self._status = session, status
        self.setProperty("role", "card")
        self.setAccessibleName(status.title)
        facts = [_OUTPUT_LABELS[output] for output in status.gives] + (
            [format_size(status.size)] if status.size else []
        )
        self._note_label, self._state_label = Label(role="small", wrap=True), Label(role="secondary")
        self._installed_icon = IconLabel("check", color_name="link")
        self._install_button = Button(tr("Download"), lambda: installer.install_models([self._status]))
        self._use_button, self._remove_button = (
            Button(tr("Use"), self._select_model),
            Button(tr("Remove"), self._confirm_removal),
        )
        heading = create_row(Label(status.title, "bold"), Label(" · ".join(facts), "small"), None, spacing=12)
        labels = create_column(
            heading, Label(tr("Licence: {}").format(status.licence), "small", wrap=True), self._note_label, spacing=0
        )
        controls = (
            self._installed_icon,
            self._state_label,
            8,
            self._use_button,
            self._install_button,
            self._remove_button,
        )
        self.setLayout(create_row(labels, *controls, margins=(16, 8, 12, 8), stretch=labels))

    def set_status(self, status: ModelStatus) -> None:
        self._status, session = status, self._session
        is_ready, is_idle = status.state == "ready", not session.model_transfers.progress
        is_used = all(getattr(session.recipe, _OPTION_NAMES[output]) == status.name for output in status.gives)
        self._note_label.setText(status.note)
        self._note_label.setVisible(bool(status.note))
        self._installed_icon.setVisible(is_ready)
        state_texts = {"ready": tr("In use") if is_used else tr("Installed"), "absent": tr("Not installed")}
        self._state_label.setText(state_texts.get(status.state, ""))
        self._install_button.set_label(
            {"partial": tr("Carry on"), "unconverted": tr("Prepare")}.get(status.state, tr("Download")), "download"
        )
        self._install_button.setVisible(not is_ready)
        self._install_button.setEnabled(is_idle)
        self._use_button.setVisible(is_ready and not is_used)
        self._use_button.setEnabled(not session.selected_batch or session.selected_batch.is_editable)
        self._remove_button.setVisible(status.on_disk > 0)
        self._remove_button.setEnabled(is_idle and not session.runner.active_batches)

    def _select_model(self) -> None:
        """Selecting a matte model does not enable cut-outs here, as it does on the command line."""
        options = {_OPTION_NAMES[output]: self._status.name for output in self._status.gives}
        self._session.update_recipe(cutout=self._session.recipe.cutout, **options)

    def _confirm_removal(self) -> None:
        status, transfers = self._status, self._session.model_transfers
        message = tr("{title} takes {size}. You would have to download or import it again to use it.")
        message = message.format(title=status.title, size=format_size(status.on_disk))
        request_confirmation(
            self, tr("Remove this model?"), message, tr("Remove"), lambda: transfers.remove_model(status.name)
        )


class ModelsView(QWidget):
    def __init__(self, session: Session, installer: ModelInstaller) -> None:
        super().__init__()
        self._transfers = session.model_transfers
        self.cards = {status.name: _ModelCard(session, status, installer) for status in list_model_statuses()}
        self._buttons = (
            Button(tr("Import a file…"), installer.import_file),
            Button(tr("Import a folder…"), self._import_directory),
            Button(tr("Pack for another computer…"), self._export_bundle),
        )
        introduction = Label(
            tr("Albumen needs only its built-in model. The others are optional."), "secondary", wrap=True
        )
        items = (
            Label(tr("Models"), "heading"),
            introduction,
            create_row(*self._buttons, None),
            *self.cards.values(),
            None,
        )
        self.setLayout(create_column(create_scroll_area(create_column(*items, spacing=6, margins=(24, 16, 24, 16)))))
        self._transfers.progressed.connect(self._update_buttons)
        session.changed.connect(self._update_cards)

    def showEvent(self, event: QShowEvent) -> None:
        self._update_cards()

    def _import_directory(self) -> None:
        if path := select_directory(self, tr("Choose a folder that holds models")):
            self._transfers.import_models(path)

    def _export_bundle(self) -> None:
        if path := select_save_path(self, tr("Pack the installed models into one file"), "albumen-models.zip"):
            self._transfers.export_bundle(path)

    def _update_cards(self) -> None:
        if self.isVisible():
            for status in list_model_statuses():
                self.cards[status.name].set_status(status)

    def _update_buttons(self) -> None:
        if (is_idle := not self._transfers.progress) != self._buttons[0].isEnabled():
            self._update_cards()
            for button in self._buttons:
                button.setEnabled(is_idle)
