"""The main window, which holds the pages and dispatches keyboard commands."""

import functools
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QSize, Qt
from PySide6.QtGui import QActionGroup, QCloseEvent, QDragEnterEvent, QDropEvent, QIcon, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QDialog, QMainWindow, QMenu, QStackedWidget, QWidget

from ....assets import FOLDER
from ....pipeline import Collection
from ..commands import Scope, find_command
from ..session import Session
from ..state.batches import Batch
from ..state.preferences import ThemeName
from ..text import tr
from ..widgets.banner import Banner
from ..widgets.command_registry import SEPARATOR, CommandRegistry
from ..widgets.controls import Button
from ..widgets.layouts import create_column, create_frame
from ..widgets.theme import Theme, set_style_properties
from .activity_view import ActivityView
from .download_progress_view import DownloadProgressView
from .header import Header
from .model_installer import ModelInstaller
from .models_view import ModelsView
from .photos_page import PhotosPage
from .queue_actions import QueueActions
from .shortcuts_dialog import show_shortcuts
from .status_bar import StatusBar
from .welcome import WelcomePage

DEFAULT_SIZE = QSize(1360, 860)
MIN_SIZE = QSize(680, 320)
"""Fits a 1366 × 768 screen at 200% scaling."""
FRAME_ALLOWANCE = QSize(40, 80)
COMPACT_WIDTH = 1080
_THEME_LABELS: dict[ThemeName, str] = {"system": tr("Like the system"), "light": tr("Light"), "dark": tr("Dark")}


class MainWindow(QMainWindow):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self._page_name, self._is_closing = session, "photos", False
        self._theme = Theme(self, session.preferences.theme)
        self.setWindowTitle("Albumen")
        self.setWindowIcon(QIcon(str(FOLDER / "icon.svg")))
        self.setAcceptDrops(True)
        self.commands, self.banner = CommandRegistry(), Banner()
        installer = ModelInstaller(self, session, self.banner)
        self._queue_actions = QueueActions(self, session, self.commands, self.banner, installer, self._show_failures)
        self.header, self.welcome = Header(session, self.commands, self._create_menu()), WelcomePage(self.commands)
        self.photos = PhotosPage(session, self.commands, self.banner, installer.install_models)
        self.activity, self.models = ActivityView(session), ModelsView(session, installer)
        self.status_bar = StatusBar(session, self._queue_actions.start_batches)
        self.download_progress = DownloadProgressView(session.model_transfers)
        self.commands.register_handlers(
            focus_search=self._focus_search,
            show_shortcuts=lambda: show_shortcuts(self),
            close_window=self.close,
            **{f"show_{name}_page": functools.partial(self.show_page, name) for name in self.header.tabs},
        )
        self._pages = QStackedWidget()
        for page in (self.welcome, self.photos, self.activity, self.models):
            self._pages.addWidget(page)
        items = self.header, self.banner, self.download_progress, self._pages, self.status_bar
        self.setCentralWidget(central_widget := create_frame(create_column(*items, spacing=0, stretch=self._pages)))
        for widget in (self, central_widget):
            widget.setMinimumSize(MIN_SIZE)
        self._pages.setMinimumSize(1, 1)
        self._restore_geometry()
        self.photos.view_switched.connect(self._update_view)
        self.photos.gallery.grid.open_requested.connect(self.banner.hide)
        session.changed.connect(self._update_view)
        session.message_posted.connect(self.banner.show_message)
        session.runner.notice_received.connect(self.banner.show_message)
        session.dispatcher.error_reported.connect(self.banner.show_error)
        session.changed.emit()
        self.show_page("photos")

    def finish_startup(
        self, sources: Sequence[Path] = (), output_directory: Path | None = None, start_immediately: bool = False
    ) -> None:
        """Do the startup work that can follow the first paint."""
        session = self.session
        stopped_batches = session.queue.list_batches("stopped")
        if sources and (output_directory or start_immediately):
            # As on the command line, several directories share one output directory.
            session.add_batches([session.create_batch(sources)])
        elif sources:
            session.add_paths(sources)
        elif output_directory and Collection(output_directory).exists:
            session.add_paths([output_directory])
        else:
            session.select_batch(next(iter(stopped_batches or session.queue.batches[-1:]), None))
        if start_immediately:
            session.runner.start_batches(
                [session.selected_batch] if sources and session.selected_batch else session.startable_batches
            )
        elif stopped_batches:
            names = ", ".join(f"“{batch.name}”" for batch in stopped_batches)
            message = tr("Albumen did not finish {} last time. What was done is kept.").format(names)
            self.banner.show_message(
                message, {tr("Carry on"): lambda: self._queue_actions.start_batches(stopped_batches)}
            )
        if session.startup_warnings:
            self.banner.show_error(" ".join(session.startup_warnings))
        self.header.start_gpu_detection()
        session.dispatcher.submit_task("jobs", session.workers.start_process)

    def show_page(self, name: str) -> None:
        self._page_name = name
        self._update_view()
        if (page := self._pages.currentWidget()) is self.photos:
            (self.photos.viewer.canvas if self.photos.is_viewing else self.photos.gallery.grid).setFocus()
        elif page:
            page.setFocus()

    def show_grid(self) -> None:
        self.show_page("photos")
        self.photos.close_viewer()

    def set_theme(self, name: ThemeName) -> None:
        self.session.preferences.theme = name
        self._theme.set_name(name)
        self.session.changed.emit()

    def close_immediately(self) -> None:
        """Do not wait for results to be rewritten. The next window or job applies the saved corrections."""
        self._is_closing = True
        self.close()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Run the command of a key that the focused widget did not handle."""
        scopes: list[Scope] = ["window", "photos", "viewer"] if self.photos.isVisible() else ["window"]
        viewer = self.photos.viewer
        if event.key() == Qt.Key.Key_Delete and viewer.canvas.tool is viewer.outline_tool:
            viewer.outline_tool.delete_outline()
        elif name := find_command(event, *scopes):
            self.commands.run_command(name)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if find_command(event, "viewer") == "show_original" and not event.isAutoRepeat():
            self.photos.viewer.canvas.set_shows_original(False)

    def resizeEvent(self, event: QResizeEvent) -> None:
        for widget in (self.header, *self.findChildren(Button)):
            widget.set_compact(self.width() < COMPACT_WIDTH)
        self._update_view()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if not event.source() and any(url.isLocalFile() for url in event.mimeData().urls()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()
            set_style_properties(self.welcome.drop_target, selected=True)

    def dragLeaveEvent(self, event: QEvent) -> None:
        set_style_properties(self.welcome.drop_target, selected=False)

    def dropEvent(self, event: QDropEvent) -> None:
        # A file manager deletes the originals if a move is accepted.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.dragLeaveEvent(event)
        self.show_page("photos")
        self.session.add_paths([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])

    def closeEvent(self, event: QCloseEvent) -> None:
        self.session.preferences.geometry = bytes(self.saveGeometry().toBase64().data()).decode()
        self.photos.description.commit_inputs()
        for dialog in self.findChildren(QDialog):
            dialog.reject()
        # A running batch is not awaited: the job that resumes it also applies the corrections.
        if self.session.review.has_pending_writes and not (self._is_closing or self.session.runner.active_batches):
            event.ignore()
            self._is_closing = True
            self.banner.show_message(tr("Saving your changes. The window closes in a moment."))
            self.session.review.update_results(self.close)

    def _restore_geometry(self) -> None:
        max_size = self.screen().availableSize() - FRAME_ALLOWANCE
        if not self.restoreGeometry(QByteArray.fromBase64(self.session.preferences.geometry.encode())):
            self.resize(DEFAULT_SIZE.boundedTo(max_size))
            if self.size() != DEFAULT_SIZE:
                self.setWindowState(Qt.WindowState.WindowMaximized)

    def _create_menu(self) -> QMenu:
        menu = self.commands.create_menu(
            self,
            *("add_directory", "add_photos", "add_samples", "open_results", "locate_sources", SEPARATOR),
            *("export_photos", "print_photos", "start_slideshow", "save_report", SEPARATOR),
            *("show_shortcuts", "close_window"),
        )
        theme_menu, group = QMenu(tr("Appearance"), menu), QActionGroup(self)
        menu.insertMenu(menu.actions()[-2], theme_menu)
        for name, label in _THEME_LABELS.items():
            action = group.addAction(theme_menu.addAction(label, functools.partial(self.set_theme, name)))
            action.setCheckable(True)
            action.setChecked(name == self.session.preferences.theme)
        return menu

    def _update_view(self) -> None:
        session = self.session
        pages: dict[str, QWidget] = {"activity": self.activity, "models": self.models}
        self._pages.setCurrentWidget(pages.get(self._page_name, self.photos if session.queue.batches else self.welcome))
        has_work = bool(session.runner.active_batches or session.startable_batches)
        shows_grid = self._page_name == "photos" and not self.photos.is_viewing
        self.status_bar.setVisible(bool(session.queue.batches) and (has_work or shows_grid))
        for name, tab in self.header.tabs.items():
            tab.setChecked(name == self._page_name)

    def _focus_search(self) -> None:
        self.show_grid()
        self.photos.gallery.search_input.setFocus()
        self.photos.gallery.search_input.selectAll()

    def _show_failures(self, batch: Batch) -> None:
        if batch in self.session.queue.batches:
            self.session.select_batch(batch)
            self.show_grid()
            self.photos.gallery.set_filter("failed")
