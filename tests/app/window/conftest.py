import os
import shutil
import sys
import threading
from pathlib import Path

import pytest
from PIL import Image
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QDialog, QLineEdit, QMenu, QSlider

from albumen.app.window import session
from albumen.app.window.views.main_window import MainWindow
from albumen.assets import SAMPLES
from albumen.pipeline import Workers, restore

TIMEOUT_MS = 60_000
LEFT_BUTTON = Qt.MouseButton.LeftButton


class WindowDriver:
    """Operates the real window with mouse and key events."""

    def __init__(self, qtbot, output_directory, options):
        self.qtbot, self.session = qtbot, session.Session(output_directory, options)
        self.window = MainWindow(self.session)
        self.runner, self.review, self.page = self.session.runner, self.session.review, self.window.photos
        self.grid, self.viewer = self.page.gallery.grid, self.page.viewer
        self.window.setWindowState(Qt.WindowState.WindowNoState)
        self.window.resize(1280, 720)
        self.window.show()
        self.activate_window()

    @property
    def dialog(self):
        return next((dialog for dialog in self.window.findChildren(QDialog) if dialog.isVisible()), None)

    @property
    def top_widget(self):
        return QApplication.activePopupWidget() or self.dialog or self.window

    @property
    def banner_text(self):
        return self.window.banner.label.text() if self.window.banner.isVisible() else ""

    @property
    def tile_names(self):
        self.page.gallery.update_view()
        return [Path(tile.source_name).stem for tile in self.grid.tiles]

    def activate_window(self):
        """Without a window manager, nothing returns the focus after a popup closes."""
        if not QApplication.activePopupWidget():
            (window := self.dialog or self.window).activateWindow()
            self.wait_until(lambda: QApplication.activeWindow() is window)

    def wait_until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=TIMEOUT_MS)

    def wait_for_listing(self):
        self.wait_until(lambda: self.review.gallery.is_complete)
        self.page.gallery.update_view()

    def wait_until_idle(self):
        self.review.flush_changes()
        self.wait_until(
            lambda: not (self.runner.active_batches or self.runner.is_updating or self.review.dirty_directories)
        )

    def wait_for_images(self):
        self.wait_until(lambda: not self.viewer.previews.is_loading and self.viewer.previews.recipe)
        return self.viewer.previews.images

    def wait_for_banner(self, text):
        self.wait_until(
            lambda: text in self.banner_text or (self.banner_text and self.window.banner.property("role") == "error")
        )
        assert text in self.banner_text

    def find_control(self, name, widget_type=QAbstractButton):
        controls = [c for c in self.top_widget.findChildren(widget_type) if c.isVisible() and c.isEnabled()]
        controls = [control for control in controls if (control.accessibleName() or control.text()).startswith(name)]
        return min(controls, key=lambda control: len(control.accessibleName()), default=None)

    def wait_for_control(self, name, widget_type=QAbstractButton):
        self.wait_until(lambda: self.find_control(name, widget_type))
        self.qtbot.wait(1)
        return self.find_control(name, widget_type)

    def click_button(self, name):
        button = self.wait_for_control(name)
        self.qtbot.mouseClick(button, LEFT_BUTTON, pos=QPoint(9, button.height() // 2))

    def click_menu_item(self, button_name, text):
        menu = self.wait_for_control(button_name).findChild(QMenu) or self.wait_for_control(button_name).menu()
        menu.popup(self.window.mapToGlobal(QPoint(50, 50)))
        action = next(action for action in menu.actions() if action.text().startswith(text))
        self.qtbot.mouseClick(menu, LEFT_BUTTON, pos=menu.actionGeometry(action).center())

    def press_keys(self, *shortcuts):
        for shortcut in shortcuts:
            self.activate_window()
            combination = QKeySequence(shortcut)[0]
            target = self.top_widget.focusWidget() or self.top_widget
            self.qtbot.keyClick(target, combination.key(), combination.keyboardModifiers())

    def type_text(self, name, text):
        self.activate_window()
        (text_input := self.wait_for_control(name, QLineEdit)).setFocus()
        self.press_keys("Ctrl+A", "Backspace")
        self.qtbot.keyClicks(text_input, text)

    def select_option(self, name, text):
        box = self.wait_for_control(name, QComboBox)
        steps = box.findText(text, Qt.MatchFlag.MatchStartsWith) - box.currentIndex()
        assert steps + box.currentIndex() >= 0, text
        box.showPopup()
        for _ in range(abs(steps)):
            self.qtbot.keyClick(box.view(), Qt.Key.Key_Down if steps > 0 else Qt.Key.Key_Up)
        self.qtbot.keyClick(box.view(), Qt.Key.Key_Return)

    def move_slider(self, name, *keys):
        slider = self.wait_for_control(name, QSlider)
        for key in keys:
            self.qtbot.keyClick(slider, QKeySequence(key)[0].key())

    def drop_paths(self, *paths):
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        actions = Qt.DropAction.MoveAction | Qt.DropAction.CopyAction
        arguments = QPointF(600, 300), actions, mime_data, LEFT_BUTTON, Qt.KeyboardModifier.ShiftModifier
        for event in (QDragEnterEvent(*arguments), QDropEvent(*arguments)):
            QApplication.sendEvent(self.window, event)
        assert event.dropAction() == Qt.DropAction.CopyAction
        self.wait_for_listing()

    def restore_photos(self):
        self.click_button("Restore photos")
        self.wait_until(lambda: not self.session.queue.list_batches("ready"))
        self.wait_until_idle()

    def get_cell(self, stem, part=""):
        def find_row():
            keys = zip(self.tile_names, (tile.part for tile in self.grid.tiles), strict=True)
            return next((row for row, key in enumerate(keys) if key == (stem, part)), None)

        self.wait_until(lambda: find_row() is not None)
        return self.grid.visualRect(self.grid.model().index(find_row()))

    def click_tile(self, stem, part="", modifier=Qt.KeyboardModifier.NoModifier):
        self.qtbot.mouseClick(self.grid.viewport(), LEFT_BUTTON, modifier, self.get_cell(stem, part).center())

    def select_tiles(self, *stems):
        for stem in stems:
            self.qtbot.mouseClick(self.grid.viewport(), LEFT_BUTTON, pos=self.get_cell(stem).topLeft() + QPoint(28, 36))

    def open_photo(self, stem, part=""):
        self.click_tile(stem, part)
        return self.wait_for_images()

    def drag_on_photo(self, *points):
        """`points` are normalized. One point is a click."""
        self.wait_for_images()
        self.qtbot.wait(1)
        canvas = self.viewer.canvas
        positions = [canvas.viewport.map_to_canvas(point).toPoint() for point in points]
        self.qtbot.mousePress(canvas, LEFT_BUTTON, pos=positions[0])
        for position in positions[1:]:
            self.qtbot.mouseMove(canvas, position)
        self.qtbot.mouseRelease(canvas, LEFT_BUTTON, pos=positions[-1])

    def open_export_dialog(self):
        self.press_keys("Ctrl+E")
        self.wait_until(lambda: self.dialog)
        return self.wait_for_export_plan()

    def wait_for_export_plan(self):
        self.wait_until(lambda: self.dialog.status_label.text() != "Counting…")
        return self.dialog.status_label.text()

    def export_photos(self):
        """Confirm the export dialog, opening it if necessary, and return the banner's text."""
        self.window.banner.hide()
        if not self.dialog:
            self.open_export_dialog()
        self.click_button("Export")
        self.wait_for_banner("exported")
        return self.banner_text

    def close_window(self):
        if self.session:
            self.window.close_immediately()
            self.session.close()
            self.window.deleteLater()
            self.session.deleteLater()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            self.session = None


@pytest.fixture(scope="session")
def shared_workers(home):
    with Workers() as workers:
        yield workers


@pytest.fixture
def isolated_home(home, tmp_path, monkeypatch):
    """An empty queue and no preferences, with a fake sleep inhibitor that records its process ID."""
    directory = tmp_path / "home"
    shutil.copytree(home / "models", directory / "models", copy_function=os.link)
    (tmp_path / "bin").mkdir()
    for name in ("systemd-inhibit", "caffeinate"):
        (script := tmp_path / "bin" / name).write_text(f"#!/bin/sh\necho $$ > '{tmp_path}/inhibitor.pid'\nexec cat\n")
        script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("ALBUMEN_HOME", str(directory))
    monkeypatch.setenv("USERPROFILE" if sys.platform == "win32" else "HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return directory


class _BorrowedWorkers:
    """A proxy whose `close` leaves the worker process running, so that the models are loaded once for all tests."""

    def __init__(self, workers):
        self._workers = workers

    def __getattr__(self, name):
        return getattr(self._workers, name)

    def close(self):
        pass


@pytest.fixture
def open_window(qtbot, shared_workers, isolated_home, monkeypatch):
    """Return a function that opens a window. The test fails if a widget or a pool thread outlives its window."""
    drivers = []
    monkeypatch.setattr(session, "Workers", lambda: _BorrowedWorkers(shared_workers))

    def open_window(sources=(), output_directory=None, start=False, **options):
        drivers.append(driver := WindowDriver(qtbot, output_directory, options or None))
        driver.window.finish_startup(sources, output_directory, start)
        if driver.session.selected_batch:
            driver.wait_for_listing()
        return driver

    yield open_window
    for driver in drivers:
        driver.close_window()
    assert not QApplication.allWidgets()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("albumen-jobs")]


def _create_scans(directory):
    directory.mkdir(parents=True)
    for name in ("astronaut", "cat", "coffee"):
        with Image.open(SAMPLES / f"{name}.jpg") as sample:
            sample.thumbnail((320, 320))
            sample.save(directory / f"{name}.png")
    return directory


@pytest.fixture
def source_directory(tmp_path):
    return _create_scans(tmp_path / "scans")


@pytest.fixture(scope="session")
def _restored_project(shared_workers, tmp_path_factory):
    directory = _create_scans(tmp_path_factory.mktemp("project") / "scans")
    assert restore(directory, directory.with_name("out"), cutout=True, workers=shared_workers).succeeded
    return directory.parent.rename(directory.parent.with_name("moved project"))


@pytest.fixture
def output_directory(_restored_project, tmp_path):
    """Three results with cut-outs. Their sources are in the sibling directory `scans`."""
    shutil.copytree(_restored_project, tmp_path, dirs_exist_ok=True)
    return tmp_path / "out"
