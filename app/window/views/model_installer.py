"""Ask before downloading models, offer importing a file instead, and continue once they are installed."""

import functools
from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QLineEdit, QWidget

from ....models.catalog.registry import MODELS
from ....models.library import ModelStatus
from ..session import Session
from ..text import format_size, tr
from ..widgets.banner import Banner
from ..widgets.controls import Label, TextInput
from ..widgets.dialogs import Dialog
from ..widgets.file_dialogs import select_file
from ..widgets.layouts import LayoutItem, create_column, create_frame, create_row

type Continuation = Callable[[], object] | None


class ModelInstaller:
    def __init__(self, parent: QWidget, session: Session, banner: Banner) -> None:
        self._parent, self._session, self._transfers, self._banner = parent, session, session.model_transfers, banner
        self._on_installed: Continuation = None
        self._transfers.finished.connect(self._report_transfer)

    def install_models(self, models: Sequence[ModelStatus], on_installed: Continuation = None) -> None:
        if self._transfers.progress:
            self._on_installed = on_installed or self._on_installed
        elif all(model.state == "unconverted" for model in models):
            self._start_download(models, None, on_installed)
        elif self._session.runner.resources.offline:
            message = tr("Downloads are turned off under More settings. You can import the model's file instead.")
            self._banner.show_message(
                message, {tr("Import a file…"): functools.partial(self.import_file, on_installed)}
            )
        else:
            self._open_download_dialog(models, on_installed)

    def import_file(self, on_installed: Continuation = None) -> None:
        if path := select_file(self._parent, tr("Choose a model's file, or a pack of models")):
            self._banner.hide()
            self._on_installed = on_installed
            self._transfers.import_models(path)

    def _start_download(self, models: Sequence[ModelStatus], token: str | None, on_installed: Continuation) -> None:
        self._banner.hide()
        self._on_installed = on_installed
        self._transfers.download_models([model.name for model in models], token)

    def _open_download_dialog(self, models: Sequence[ModelStatus], on_installed: Continuation) -> None:
        dialog, token_input = Dialog(self._parent, tr("A one-time download")), None
        introduction = tr(
            "Albumen needs this from huggingface.co. After that it needs no network. Your photos stay on this computer."
        )
        items: list[LayoutItem] = [Label(introduction, wrap=True)]
        for model in models:
            heading = create_row(Label(model.title, "bold"), None, Label(format_size(model.size), "bold"))
            license_label = Label(tr("Licence: {}").format(model.licence), "small", wrap=True)
            items.append(create_frame(create_column(heading, license_label, spacing=2, margins=12), "card"))
            if model.terms:
                token_input = TextInput(tr("Your access token"), placeholder=tr("Your access token"))
                token_input.setEchoMode(QLineEdit.EchoMode.Password)
                items += [Label(model.terms, wrap=True, selectable=True), token_input]
            if weights := MODELS[model.name].weights:
                advice = tr(
                    "No network here? Get {file} from huggingface.co/{repository} elsewhere, and bring it over."
                )
                items.append(
                    Label(
                        advice.format(file=weights.file, repository=weights.repository),
                        "small",
                        wrap=True,
                        selectable=True,
                    )
                )
        footer = create_row(
            dialog.create_button(tr("I have the file…"), functools.partial(self.import_file, on_installed)),
            None,
            dialog.create_button(tr("Not now")),
            dialog.create_button(
                tr("Download"),
                lambda: self._start_download(models, token_input.text() if token_input else None, on_installed),
                "primary",
            ),
        )
        dialog.open_with_content(*items, footer=footer)

    def _report_transfer(self, message: str, is_error: bool) -> None:
        on_installed, self._on_installed = self._on_installed, None
        if is_error:
            self._banner.show_error(message, {tr("Import a file…"): functools.partial(self.import_file, on_installed)})
            return
        self._banner.show_message(message)
        if on_installed and not self._transfers.is_cancelled:
            on_installed()
