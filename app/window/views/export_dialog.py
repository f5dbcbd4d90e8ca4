"""The dialog that selects, previews and runs an export."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from PySide6.QtGui import QImage
from PySide6.QtWidgets import QButtonGroup, QGridLayout, QPlainTextEdit, QRadioButton, QWidget

from ....pipeline.export import ExportPlan, ExportResult, Kind
from ....pipeline.export import options as export_options
from ....pipeline.layout import escape_surrogates
from ....pipeline.processing.options import list_options
from ..controllers.sharing import ExportPreview, ExportRequest
from ..dispatcher import format_error
from ..images import load_image, wrap_array
from ..session import Session
from ..state.tile import Tile
from ..text import format_path, format_photo_count, format_position, format_size, tr, trn
from ..timers import DebounceTimer
from ..widgets.controls import Button, CheckBox, ComboBox, ElidedLabel, IconLabel, Label, OptionCard, ProgressBar
from ..widgets.dialogs import Dialog
from ..widgets.file_dialogs import select_directory
from ..widgets.image_pager import ImagePager
from ..widgets.layouts import create_column, create_frame, create_row
from ..widgets.option_form import OptionForm

_KIND_TEXTS: dict[Kind, tuple[str, str, str]] = {
    "folder": (tr("A folder"), tr("JPEGs that open anywhere"), tr("to share")),
    "zip": (tr("A ZIP file"), tr("The same in one file, to send"), tr("to share")),
    "pdf": (tr("A photo book"), tr("A captioned PDF for a print shop"), tr("book")),
    "gallery": (tr("A gallery"), tr("Web pages that need no network"), tr("gallery")),
    "bagit": (tr("An archive bag"), tr("Full files and checksums in BagIt"), tr("bag")),
    "iiif": (tr("An IIIF collection"), tr("Tiles for an archive's viewer"), "IIIF"),
}
"""Each kind's title, description and destination suffix."""
_THUMBNAIL_GRIDS = (1, 1), (2, 1), (3, 2), (4, 3)
_SCOPE_OPTIONS = "only", "kept", "favorites"
"""Replaced in this dialog by the list of scopes."""


class ExportScope(NamedTuple):
    label: str
    tiles: Sequence[Tile] | None
    """`None` selects every photo."""
    name: str = ""
    """Added to the destination's name."""
    is_repeatable: bool = True
    """Whether a later export of this scope updates the earlier one by default."""


def format_export_result(result: ExportResult) -> str:
    sentence = trn("{n} photo was exported to {}.", "{n} photos were exported to {}.", result.exported)
    sentences = [sentence.format(format_path(result.destination))]
    if count := result.rejected:
        sentences.append(trn("{n} rejected photo was left out.", "{n} rejected photos were left out.", count))
    if count := len(result.withdrawn):
        sentences.append(trn("{n} earlier file was taken out.", "{n} earlier files were taken out.", count))
    if count := len(result.problems):
        sentences.append(trn("{n} file could not be exported.", "{n} files could not be exported.", count))
    return " ".join(sentences)


def show_export_details(parent: QWidget, result: ExportResult) -> None:
    items = [Label(format_export_result(result), wrap=True)]
    for heading, messages in ((tr("Not exported"), result.problems), (tr("Worth knowing"), result.notes)):
        if messages:
            text_box = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
            text_box.setAccessibleName(heading)
            text_box.setPlainText(escape_surrogates("\n\n".join(map("\n".join, messages.items()))))
            text_box.setFixedHeight(150)
            items += [Label(f"{heading} · {len(messages):,}", "bold"), text_box]
    Dialog(parent, tr("About this export")).open_with_content(*items, width=640)


class ExportDialog(Dialog):
    def __init__(
        self,
        parent: QWidget,
        session: Session,
        scopes: Sequence[ExportScope],
        on_done: Callable[[ExportResult | BaseException], object],
    ) -> None:
        """The first of `scopes` is the default. `on_done` is called after the dialog has closed."""
        super().__init__(parent, tr("Export photos"))
        self._session, self._scopes, self._on_done = session, scopes, on_done
        self._parent_directory, self._cancel_event = session.review.output_directory.parent, threading.Event()
        self._options: dict[str, Any] = {}
        self._request: ExportRequest | None = None
        self._plan_timer = DebounceTimer(self, 30, self._request_plan)
        self._scope_box = ComboBox(
            tr("Which photos"), dict(enumerate(scope.label for scope in scopes)), self._select_scope
        )
        self._kind_group, kind_grid = QButtonGroup(self), QGridLayout()
        kind_grid.setSpacing(6)
        for index, (title, description, _) in enumerate(_KIND_TEXTS.values()):
            kind_grid.addWidget(card := OptionCard(QRadioButton(title), description), *divmod(index, 3))
            self._kind_group.addButton(card.button, index)
        self._kind_group.button(0).setChecked(True)
        self._kind_group.idToggled.connect(self._invalidate_plan)
        options = [option for option in list_options(export_options.ExportOptions) if option.name not in _SCOPE_OPTIONS]
        self.option_form = OptionForm(
            sorted(options, key=lambda option: option.kind == "boolean"), self._set_option, 240
        )
        self.pager = ImagePager(session.dispatcher, tr("What will be exported"))
        self._destination_label = ElidedLabel()
        self._update_box = CheckBox(tr("Update the earlier export"), self._invalidate_plan)
        self._update_box.hide()
        change_button = Button(tr("Change"), self._select_parent_directory, "link")
        items = (
            IconLabel("folder"),
            Label(tr("Save as"), "secondary"),
            self._destination_label,
            self._update_box,
            change_button,
        )
        destination = create_frame(create_row(*items, margins=(11, 4, 4, 4), stretch=self._destination_label), "card")
        scope_row = create_row(Label(tr("Which photos"), "bold"), self._scope_box, stretch=self._scope_box)
        body = QGridLayout()
        body.setHorizontalSpacing(18)
        body.addLayout(create_column(self.option_form, None), 0, 0)
        body.addWidget(self.pager, 0, 1)
        for column_index in range(2):
            body.setColumnStretch(column_index, 1)
        self._form = create_frame(create_column(scope_row, kind_grid, body, destination, spacing=10))
        self.status_label, self._progress_bar = Label(role="bold", wrap=True), ProgressBar(tr("Progress"))
        self._progress_bar.hide()
        self._export_button = Button(tr("Export"), self._start_export, "primary")
        self._export_button.setDefault(True)
        buttons = create_row(
            self.status_label, Button(tr("Cancel"), self.reject), self._export_button, stretch=self.status_label
        )
        self.finished.connect(lambda: self._cancel_event.set())
        self._select_scope(0)
        self.open_with_content(self._form, footer=create_column(self._progress_bar, buttons), width=820)

    @property
    def _kind(self) -> Kind:
        return list(_KIND_TEXTS)[self._kind_group.checkedId()]

    def _select_scope(self, index: int) -> None:
        self._update_box.setChecked(self._scopes[index].is_repeatable)
        self._invalidate_plan()

    def _select_parent_directory(self) -> None:
        if directory := select_directory(self, tr("Save the export in"), self._parent_directory):
            self._parent_directory = directory
            self._invalidate_plan()

    def _set_option(self, name: str, value: object) -> None:
        self._options[name] = value
        self._invalidate_plan()

    def _invalidate_plan(self, *_signal_arguments: object) -> None:
        """Export stays disabled until the count and the thumbnails describe the current choices."""
        self._request = None
        self._export_button.setEnabled(False)
        self.status_label.setText(tr("Counting…"))
        self.option_form.set_values(dict(export_options.resolve_options(self._kind, {})) | self._options)
        for name, row in self.option_form.rows.items():
            row.setVisible(name in export_options.list_options(self._kind))
        self._plan_timer.schedule_call()

    def _request_plan(self) -> None:
        scope = self._scopes[self._scope_box.value]
        suffix = ", ".join(filter(None, [scope.name, _KIND_TEXTS[self._kind][2]]))
        name = f"{self._session.review.output_directory.name} ({suffix})"
        self._request = request = ExportRequest(
            self._kind, scope.tiles, dict(self._options), self._parent_directory, name, self._update_box.isChecked()
        )

        def show_plan(result: ExportPreview | BaseException) -> None:
            if request is self._request and not self._cancel_event.is_set():
                self._show_preview(result) if isinstance(result, ExportPreview) else self.status_label.setText(
                    format_error(result)
                )

        self._session.sharing.plan_export(request, show_plan, show_plan)
        self.fit_content()

    def _show_preview(self, preview: ExportPreview) -> None:
        plan = preview.plan
        facts = [format_photo_count(plan.photo_count)]
        if self._kind == "pdf":
            facts.append(trn("{n} page", "{n} pages", plan.page_count))
            self.pager.set_source(plan.page_count if plan.photos else 0, lambda *page: _render_book_page(plan, *page))
        else:
            paths = [photo.output_path for photo in plan.photos if photo.output_path]
            shape = next((columns, rows) for columns, rows in _THUMBNAIL_GRIDS if columns * rows >= min(len(paths), 12))
            self.pager.set_source(len(paths), lambda index, max_side: load_image(paths[index], max_side), shape)
        facts.append(tr("about {}").format(format_size(plan.estimated_bytes)))
        if plan.rejected:
            facts.append(trn("{n} rejected photo left out", "{n} rejected photos left out", plan.rejected))
        self.status_label.setText(" · ".join(facts))
        self._destination_label.setText(format_path(preview.destination))
        self._update_box.setVisible(preview.has_previous_export)
        self._export_button.setEnabled(bool(plan.photos) or (preview.has_previous_export and bool(plan.rejected)))

    def _start_export(self) -> None:
        if self._request:
            self._set_busy(True, tr("Getting ready…"))
            self._progress_bar.set_progress(0, 0)
            self._session.sharing.start_export(
                self._request, self._cancel_event, self._show_progress, self._finish_export
            )

    def _set_busy(self, is_busy: bool, status: str) -> None:
        self._form.setEnabled(not is_busy)
        self._export_button.setEnabled(not is_busy)
        self._progress_bar.setVisible(is_busy)
        self.status_label.setText(status)
        self.fit_content()

    def _show_progress(self, completed_count: int, total_count: int) -> None:
        if not self._cancel_event.is_set():
            self._progress_bar.set_progress(completed_count, total_count)
            self.status_label.setText(format_position(completed_count, total_count))

    def _finish_export(self, result: ExportResult | BaseException) -> None:
        if self._cancel_event.is_set():
            self._on_done(result)
        elif isinstance(result, BaseException):
            self._set_busy(False, format_error(result))
        else:
            self.accept()
            self._on_done(result)


def _render_book_page(plan: ExportPlan, page_index: int, max_side: int) -> QImage:
    # Imported lazily, because the PDF library is slow to load.
    from ....pipeline.export.book import render_book_preview

    return wrap_array(render_book_preview(plan, page_index, max_side))
