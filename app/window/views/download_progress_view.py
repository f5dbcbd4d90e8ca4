"""The progress of a model transfer, shown above every page."""

from PySide6.QtWidgets import QFrame

from ..controllers.model_transfers import ModelTransfers
from ..text import format_byte_progress, tr
from ..widgets.controls import Button, ElidedLabel, IconLabel, Label, ProgressBar
from ..widgets.layouts import create_column, create_row


class DownloadProgressView(QFrame):
    def __init__(self, transfers: ModelTransfers) -> None:
        super().__init__()
        self._transfers = transfers
        self.setProperty("role", "notice")
        self._message_label, self.size_label, self._progress_bar = (
            ElidedLabel(),
            Label(role="small"),
            ProgressBar(tr("Progress")),
        )
        labels = create_row(self._message_label, self.size_label, stretch=self._message_label)
        items = IconLabel("download", 20, "link"), create_column(labels, self._progress_bar, spacing=5), 4
        self.setLayout(
            create_row(*items, Button(tr("Cancel"), transfers.cancel_transfer), spacing=12, margins=(14, 8, 18, 10))
        )
        transfers.progressed.connect(self._update_view)
        self.hide()

    def _update_view(self) -> None:
        self.setVisible(bool(progress := self._transfers.progress))
        if progress:
            self._message_label.setText(progress.message)
            self.size_label.setText(format_byte_progress(progress))
            self._progress_bar.set_progress(progress.done, progress.total)
