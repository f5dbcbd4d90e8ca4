"""The photo grid with its search, filters, sort order and selection bar."""

import functools

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QStackedLayout, QWidget

from .. import desktop
from ..session import Session
from ..state.gallery import FilterName, SortOrder
from ..text import tr, trn
from ..timers import DebounceTimer, ThrottleTimer
from ..widgets.command_registry import CommandRegistry
from ..widgets.controls import Button, ComboBox, ElidedLabel, IconLabel, Label, TextInput
from ..widgets.layouts import create_column, create_frame, create_row
from .grid import PhotoGrid

_FILTER_TEXTS: dict[FilterName, tuple[str, str, str]] = {
    "all": (tr("All"), tr("No photos here"), tr("Albumen reads JPEG, TIFF, PNG, HEIC and more, in subfolders too.")),
    "unreviewed": (
        tr("Unreviewed"),
        tr("Nothing is left to review"),
        tr("Press K to keep a photo, or X to reject it."),
    ),
    "kept": (tr("Kept"), tr("Nothing is kept yet"), tr("Press K on a photo that you are happy with.")),
    "favorite": (tr("Favourites"), tr("No favourites yet"), tr("Press F on a photo, or click its star.")),
    "flagged": (tr("Flagged"), tr("Nothing is flagged"), tr("Photos that deserve a second look appear here.")),
    "edited": (tr("Edited"), tr("Nothing is edited"), tr("Open a photo to crop it, correct it or give it a caption.")),
    "rejected": (tr("Rejected"), tr("Nothing is rejected"), tr("Press X on a photo to leave it out of exports.")),
    "failed": (tr("Failed"), tr("Nothing has failed"), tr("Files that could not be restored appear here.")),
    "auxiliary": (
        tr("Sheets and backs"),
        tr("No sheets or backs"),
        tr("Whole sheets and the backs of prints appear here."),
    ),
}
"""Each filter's label, and the heading and advice that are shown when it matches nothing."""
_OVERFLOW_COMMANDS = "toggle_favorite", "rotate_left", "paste_edits"
"""The selection bar omits their buttons below `MIN_FULL_BAR_WIDTH`."""
MIN_FULL_BAR_WIDTH = 520
_FILTERS_HIDDEN_WHEN_EMPTY = "edited", "rejected", "failed", "auxiliary"


class GalleryView(QWidget):
    def __init__(self, session: Session, commands: CommandRegistry) -> None:
        super().__init__()
        self._session, self._review = session, session.review
        self.filter_name: FilterName = "all"
        self.grid = PhotoGrid(session)
        self._filter_buttons: dict[FilterName, Button] = {
            name: Button(texts[0], functools.partial(self.set_filter, name), "chip", checkable=True)
            for name, texts in _FILTER_TEXTS.items()
        }
        self._filter_bar = create_frame(
            create_row(*self._filter_buttons.values(), None, spacing=2, margins=(6, 0, 18, 0))
        )
        self._filter_bar.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._filter_box = ComboBox(
            tr("Show"), {name: texts[0] for name, texts in _FILTER_TEXTS.items()}, self.set_filter
        )
        self._filter_box.setMinimumContentsLength(9)
        self._sort_box = ComboBox(
            tr("Order"), {"name": tr("By name"), "date": tr("By date")}, lambda _: self.update_view()
        )
        self._sort_box.setMinimumContentsLength(6)
        self.search_input = TextInput(tr("Search"), placeholder=tr("Search names, captions, people, places"))
        self.search_input.setClearButtonEnabled(True)
        self.search_input.setMaximumWidth(340)
        self.search_input.textChanged.connect(DebounceTimer(self, 120, self.update_view).schedule_call)
        self.search_input.returnPressed.connect(self._focus_results)
        self._retry_button = Button(tr("Try again"), session.retry_failures, "", "rotate-right", collapsible=True)
        self._directory_button = Button(
            tr("Open the folder of restored photos"),
            lambda: desktop.open_path(self._review.output_directory),
            "flat",
            "folder",
            icon_only=True,
        )
        toolbar = create_row(
            self._filter_box,
            self.search_input,
            self._sort_box,
            None,
            self._retry_button,
            self._directory_button,
            commands.create_button("start_slideshow", collapsible=True),
            commands.create_button("export_photos", collapsible=True),
            spacing=6,
            margins=(6, 0, 18, 0),
            stretch=self.search_input,
        )
        self._empty_heading, self._empty_advice = Label(role="heading"), Label(role="secondary", wrap=True)
        for label in (self._empty_heading, self._empty_advice):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        empty_icon = create_row(None, IconLabel("photo", 44, "disabled"), None)
        self._stack = QStackedLayout()
        self._stack.addWidget(self.grid)
        self._stack.addWidget(
            create_frame(create_column(None, empty_icon, self._empty_heading, self._empty_advice, None))
        )
        self.selection_label = ElidedLabel(role="bold")
        self._selection_bar = self._create_selection_bar(commands)
        content = create_column(
            toolbar, self._filter_bar, self._stack, spacing=6, margins=(12, 8, 0, 0), stretch=self._stack
        )
        self.setLayout(create_column(content, self._selection_bar, spacing=0, stretch=content))
        self._update_timer = ThrottleTimer(self, 50, self.update_view)
        self._review.tiles_changed.connect(self._update_timer.schedule_call)
        self._review.corrections_changed.connect(self._update_timer.schedule_call)
        self._review.batch_opened.connect(self._reset_view)
        self.grid.target_changed.connect(self._update_controls)
        session.changed.connect(self._update_controls)

    @property
    def sort_order(self) -> SortOrder:
        return self._sort_box.value

    @property
    def is_filtered(self) -> bool:
        return self.filter_name != "all" or bool(self.search_input.text().strip())

    def set_filter(self, name: FilterName) -> None:
        self.filter_name, self.grid.has_cursor = name, False
        self.update_view()
        self.grid.scrollToTop()

    def update_view(self) -> None:
        gallery, query = self._review.gallery, self.search_input.text()
        # The cost of an update is proportional to the tile count, so large galleries update less often.
        self._update_timer.setInterval(50 + gallery.count_tiles("all") // 50)
        self.grid.set_tiles(gallery.list_tiles(self.filter_name, query, self.sort_order), self.sort_order == "date")
        for index, (name, button) in enumerate(self._filter_buttons.items()):
            label, count = _FILTER_TEXTS[name][0], gallery.count_tiles(name)
            button.set_label(text := f"{label}  {count:,}" if count else label)
            button.setChecked(name == self.filter_name)
            button.setVisible(bool(count) or name == self.filter_name or name not in _FILTERS_HIDDEN_WHEN_EMPTY)
            self._filter_box.setItemText(index, text)
        self._filter_box.set_value(self.filter_name)
        no_match_texts = tr("No photo matches that"), tr("Try fewer letters, or another filter.")
        heading, advice = no_match_texts if query else _FILTER_TEXTS[self.filter_name][1:]
        self._empty_heading.setText(heading)
        self._empty_advice.setText(advice)
        self._stack.setCurrentIndex(not self.grid.tiles and gallery.is_complete)
        self._update_controls()
        self._select_filter_control()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._select_filter_control()
        for button in (self._directory_button, *(self._selection_buttons[name] for name in _OVERFLOW_COMMANDS)):
            button.setVisible(self.width() >= MIN_FULL_BAR_WIDTH)

    def _select_filter_control(self) -> None:
        """A drop-down list replaces the row of filters if that does not fit."""
        buttons = [button for button in self._filter_buttons.values() if not button.isHidden()]
        has_room = sum(button.sizeHint().width() + 2 for button in buttons) + 36 <= self.width()
        self._filter_bar.setVisible(has_room := has_room and self.window().height() > 520)
        self._filter_box.setVisible(not has_room)

    def _create_selection_bar(self, commands: CommandRegistry) -> QWidget:
        more_button = Button(tr("More"), None, "flat", "more", icon_only=True)
        more_button.setMenu(
            commands.create_menu(
                more_button, *_OVERFLOW_COMMANDS, "select_all", "copy_edits", "print_photos", "export_photos"
            )
        )
        icon_commands = "keep_photos", "reject_photos", "toggle_favorite", "rotate_left", "rotate_right"
        self._selection_buttons = {
            name: commands.create_button(name, "flat", icon_only=True) for name in icon_commands
        } | {
            name: commands.create_button(name, "flat", collapsible=True)
            for name in ("edit_description", "edit_settings", "paste_edits")
        }
        layout = create_row(
            Button(tr("Clear the selection"), self.grid.clearSelection, "flat", "close", icon_only=True),
            self.selection_label,
            *self._selection_buttons.values(),
            more_button,
            spacing=4,
            margins=(10, 5, 14, 5),
            stretch=self.selection_label,
        )
        return create_frame(layout, "selection_bar")

    def _update_controls(self) -> None:
        gallery, batch = self._review.gallery, self._session.selected_batch
        is_idle = bool(batch and batch.state not in ("queued", "running"))
        self._retry_button.setVisible(is_idle and self.filter_name == "failed" and gallery.count_tiles("failed") > 0)
        self._directory_button.setEnabled(gallery.has_results)
        self._selection_bar.setVisible(self.grid.has_selection)
        self.selection_label.setText(trn("{n} selected", "{n} selected", len(self.grid.selected_tiles)))

    def _focus_results(self) -> None:
        self.update_view()
        if self.grid.tiles:
            self.grid.move_cursor(None)
            self.grid.setFocus()

    def _reset_view(self) -> None:
        self.search_input.clear()
        self.set_filter("all")
