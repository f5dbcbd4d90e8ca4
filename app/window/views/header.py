"""The window's header: page tabs, the inference device, undo and redo, and the menu."""

from PySide6.QtSvgWidgets import QSvgWidget
from PySide6.QtWidgets import QFrame, QMenu

from ....assets import FOLDER
from ..session import Session
from ..text import format_tooltip, tr
from ..widgets.command_registry import CommandRegistry
from ..widgets.controls import Button, IconLabel, Label
from ..widgets.layouts import create_frame, create_row


def _detect_gpu() -> bool:
    # Imported lazily, because the runtimes would delay the first paint.
    from ....models.runtimes.devices import has_gpu

    return has_gpu()


class Header(QFrame):
    def __init__(self, session: Session, commands: CommandRegistry, menu: QMenu) -> None:
        super().__init__()
        self._session, self._has_gpu = session, None
        self.setProperty("role", "header")
        logo = QSvgWidget(str(FOLDER / "icon.svg"))
        logo.setFixedSize(28, 28)
        self.tabs = {
            name: commands.create_button(f"show_{name}_page", "chip", checkable=True)
            for name in ("photos", "activity", "models")
        }
        self.device_label = Label(role="small")
        self.device_label.setToolTip(
            format_tooltip(tr("The device that runs the models. Change it under More settings."))
        )
        self._device_frame = create_frame(create_row(IconLabel("processor", 16), self.device_label, 12))
        menu_button = Button(tr("Menu"), None, "flat", "menu", icon_only=True)
        menu_button.setMenu(menu)
        history_buttons = (
            commands.create_button(name, "flat", collapsible=True) for name in ("undo_edit", "redo_edit")
        )
        items = (
            logo,
            4,
            Label("Albumen", "heading"),
            16,
            *self.tabs.values(),
            None,
            self._device_frame,
            *history_buttons,
            menu_button,
        )
        self.setLayout(create_row(*items, spacing=4, margins=(16, 6, 12, 6)))
        session.changed.connect(self._update_view)
        session.runner.progressed.connect(self._update_view)

    def set_compact(self, compact: bool) -> None:
        self._device_frame.setVisible(not compact)

    def start_gpu_detection(self) -> None:
        self._session.dispatcher.submit_task("general", _detect_gpu, self._set_has_gpu)

    def _set_has_gpu(self, has_gpu: bool) -> None:
        self._has_gpu = has_gpu
        self._update_view()

    def _update_view(self) -> None:
        """Whether a GPU is usable is known only after the models have been loaded."""
        runner, requested_device = self._session.runner, self._session.runner.resources.device
        is_cpu_certain = requested_device == "cpu" or (requested_device == "auto" and self._has_gpu is False)
        device = runner.device or ("cpu" if is_cpu_certain else "")
        text = {"cpu": tr("Runs on the processor"), "": tr("Device: chosen at the start")}.get(device)
        self.device_label.setText(text or tr("Runs on {}").format(device))
