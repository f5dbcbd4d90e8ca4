import dataclasses
import hashlib
import http.server
import threading

import huggingface_hub
import pytest
from pydantic import create_model
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QLabel, QLineEdit, QWidget

from albumen.app.window.commands import COMMANDS
from albumen.app.window.translation_template import create_template
from albumen.app.window.widgets.option_form import OptionForm
from albumen.models import library
from albumen.models.catalog.registry import MODELS
from albumen.pipeline import Recipe, Resources, presets
from albumen.pipeline.events import ClusterStatus, WorkerStatus
from albumen.pipeline.processing.options import list_options
from albumen.pipeline.stages.options import StageOptions, option

WEIGHTS = bytes(range(256)) * 40_000


@pytest.fixture
def weights_path(monkeypatch, tmp_path):
    """A small file that is catalogued as the weights of `u2net`."""
    weights = dataclasses.replace(
        MODELS["u2net"].weights, size=len(WEIGHTS), sha256=hashlib.sha256(WEIGHTS).hexdigest()
    )
    monkeypatch.setitem(MODELS, "u2net", dataclasses.replace(MODELS["u2net"], weights=weights))
    (path := tmp_path / "weights.onnx").write_bytes(WEIGHTS)
    return path


@pytest.fixture
def hub(weights_path, monkeypatch):
    """A loopback server for `hub.content`. With `hub.stalls`, it sends only a trickle after the first quarter."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.start_offsets.append(start := int(self.headers["Range"].removeprefix("bytes=").rstrip("-")))
            self.send_response(206)
            self.end_headers()
            for offset in range(start, len(server.content), 1 << 14):
                threading.Event().wait(0.02 if server.stalls and offset > len(WEIGHTS) // 4 else 0)
                try:
                    self.wfile.write(server.content[offset : offset + (1 << 14)])
                except ConnectionError:
                    return

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.stalls, server.start_offsets = WEIGHTS, False, []
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *_, **__: f"http://127.0.0.1:{server.server_port}/")
        yield server
        server.shutdown()


def join_label_texts(widget):
    return " ".join(label.text() for label in widget.findChildren(QLabel))


def test_download_needs_consent_can_be_cancelled_and_resumes(hub, open_window, source_directory):
    driver, hub.stalls = open_window([source_directory], matte="u2net"), True
    assert driver.open_photo("cat").missing_models
    driver.click_button("Restore photos")
    assert all(text in join_label_texts(driver.dialog) for text in ("10 MB", "No network here?", "Licence"))
    assert not hub.start_offsets
    driver.click_button("Download")
    driver.wait_until(lambda: driver.session.model_transfers.progress.done)
    assert driver.window.download_progress.size_label.text().endswith("of 10 MB") and not driver.find_control(
        "Restore photos"
    )
    driver.click_button("Cancel")
    driver.wait_for_banner("Cancelled")
    assert library.get_model_status("u2net").state == "partial" and driver.session.selected_batch.state == "ready"

    hub.stalls = False
    driver.click_button("All photos")
    driver.click_button("Restore photos")
    driver.click_button("Download")
    driver.wait_until(lambda: driver.session.selected_batch.state != "ready")
    assert hub.start_offsets[0] == 0 < hub.start_offsets[1]


def test_failed_download_offers_an_import_and_then_starts(
    hub, weights_path, open_window, source_directory, monkeypatch
):
    hub.content = b"something else"
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(weights_path), ""))
    driver = open_window([source_directory], matte="u2net")
    driver.click_button("Restore photos")
    driver.click_button("Download")
    driver.click_button("Import a file")
    driver.wait_until(lambda: driver.session.selected_batch.state != "ready")


def test_model_is_imported_and_removed_offline(weights_path, open_window, monkeypatch):
    driver = open_window()
    driver.click_button("Models")
    cards = driver.window.models.cards
    assert all(status.licence in join_label_texts(cards[status.name]) for status in library.list_model_statuses())
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(weights_path), ""))
    driver.click_button("Import a file")
    driver.wait_for_banner("is ready")
    next(button for button in cards["u2net"].findChildren(QAbstractButton) if button.text() == "Remove").click()
    driver.click_button("Remove")
    driver.wait_for_banner("frees")
    assert library.get_model_status("u2net").state == "absent"


def test_gated_model_shows_its_terms_and_asks_for_a_token(open_window, source_directory):
    driver = open_window([source_directory], matte="rmbg-2.0")
    driver.click_button("Restore photos")
    assert "non-commercial" in join_label_texts(driver.dialog) and driver.dialog.findChild(QLineEdit)
    driver.click_button("Not now")
    assert not driver.runner.active_batches


def test_presets_recipe_files_and_theme_are_applied_and_saved(open_window, source_directory, tmp_path, monkeypatch):
    driver, path = open_window([source_directory]), tmp_path / "mine.toml"
    for name in ("getOpenFileName", "getSaveFileName"):
        monkeypatch.setattr(QFileDialog, name, lambda *_: (str(path), ""))
    driver.click_button("More settings")
    driver.click_menu_item("Presets", "Portraits")
    driver.click_button("Save…")
    assert "saved as Home › mine.toml" in driver.banner_text
    assert driver.session.recipe == presets.load_recipe(path) == presets.PRESETS["portraits"]
    driver.click_button("Tidy up old prints")
    assert driver.session.recipe.split
    driver.click_button("Load")
    assert not driver.session.recipe.split
    path.write_text("colour = 3")
    driver.click_button("Load")
    assert "no setting called" in driver.banner_text and QApplication.palette().window().color().lightness() > 128
    driver.window.set_theme("dark")
    driver.click_button("Take this folder off")
    driver.close_window()

    driver = open_window()
    assert driver.session.recipe == presets.PRESETS["portraits"] and driver.find_control("Try the samples")
    assert QApplication.palette().window().color().lightness() < 128


def test_every_option_has_a_control_that_yields_the_same_recipe(open_window, source_directory):
    driver = open_window([source_directory])
    driver.click_button("More settings")
    view, get_title = driver.page.settings.advanced, lambda name: Recipe.model_fields[name].title
    assert view.recipe_form.controls.keys() == Recipe.model_fields.keys()
    assert view.resource_form.controls.keys() | view.cluster_form.controls.keys() == Resources.model_fields.keys()
    driver.click_button(get_title("dust"))
    driver.move_slider(get_title("dust_strength"), "End")
    driver.click_button("Cut out the subject")
    driver.select_option(get_title("background"), "White")
    driver.select_option(get_title("format"), "TIFF")
    expected_recipe = Recipe(dust_strength=2, background="white", format="tiff")
    assert driver.session.recipe == expected_recipe
    driver.type_text(get_title("name"), "../{stem}")
    driver.press_keys("Return")
    assert driver.window.banner.property("role") == "error" and driver.session.recipe == expected_recipe


def test_options_of_a_new_stage_get_controls(qtbot):
    fields = {
        "vignette": (bool, option(False, "Vignette", "Darken the corners.")),
        "radius": (float, option(1.0, "Radius", "How far in.", ge=0, le=2, implies="vignette")),
    }
    changes, options_type = [], create_model("VignetteOptions", __base__=StageOptions, **fields)
    form = OptionForm(list_options(options_type), lambda *change: changes.append(change))
    form.set_values(dict(options_type()))
    assert form.rows["radius"].isHidden()
    qtbot.keyClick(form.controls["vignette"], Qt.Key.Key_Space)
    form.set_values(dict(options_type(vignette=True)))
    qtbot.keyClick(form.controls["radius"], Qt.Key.Key_End)
    assert changes == [("vignette", True), ("radius", 2)] and not form.rows["radius"].isHidden()
    form.deleteLater()


def test_scheduler_address_reaches_the_job_and_worker_rates_are_shown(open_window, source_directory):
    driver = open_window([source_directory])
    driver.click_button("More settings")
    driver.type_text(Resources.model_fields["cluster"].title, "tcp://127.0.0.1:8786")
    driver.press_keys("Return")
    assert driver.runner.create_job(driver.session.selected_batch).resources.cluster == "tcp://127.0.0.1:8786"
    assert driver.page.settings.advanced.cluster_form.rows["tls_ca_file"].isVisible()
    driver.runner._handle_event(source_directory, ClusterStatus((WorkerStatus("attic", "cpu", 42.0, 1, 7, 10**9),)))
    driver.click_button("Activity")
    assert "attic (cpu): 42 photos a minute" in driver.window.activity.workers_label.text()


def test_every_command_has_a_handler_a_unique_shortcut_and_a_help_line(open_window):
    driver = open_window()
    assert driver.window.commands.handlers.keys() == {
        name for name, command in COMMANDS.items() if command.scope != "help"
    }
    shortcuts = [QKeySequence(shortcut).toString() for command in COMMANDS.values() for shortcut in command.shortcuts]
    assert all(shortcuts) and len(set(shortcuts)) == len(shortcuts)
    driver.press_keys("F1")
    help_text = join_label_texts(driver.dialog)
    assert all(command.text.removesuffix("…") in help_text for command in COMMANDS.values() if command.shortcuts)


def test_translation_template_has_literals_plurals_options_and_flags():
    template = create_template()
    for text in (
        'msgid "Restore photos"',
        'msgid_plural "{n} photos"',
        f'"{Recipe.model_fields["dust"].title}"',
        "no clear subject",
    ):
        assert text in template


@pytest.mark.parametrize("size", [(911, 434), (683, 324)], ids=["1366x768 at 150%", "1366x768 at 200%"])
def test_controls_have_accessible_names_and_fit_a_small_screen(open_window, output_directory, size):
    driver = open_window([output_directory.with_name("scans")], output_directory)
    window = driver.window
    window.resize(*size)

    def assert_reachable(*names):
        for name in names:
            control = driver.wait_for_control(name)
            assert window.rect().contains(QRect(control.mapTo(window, QPoint()), control.size())), name
            assert control.width() >= control.minimumSizeHint().width(), name

    driver.select_tiles("cat")
    driver.press_keys("R")
    assert_reachable("Menu", "Undo", "Restore photos", "Export", "Slideshow", "Settings", "More")
    driver.click_button("More settings")
    driver.press_keys("Esc", "Return")
    assert_reachable("Menu", "Undo", "All photos", "Keep", "Reject", "Share", "Zoom in")
    assert window.size().toTuple() == size
    driver.open_export_dialog()
    assert driver.dialog.minimumSizeHint().height() <= size[1]
    for widget in window.findChildren(QWidget):
        if widget.focusPolicy() & Qt.FocusPolicy.TabFocus and type(widget).__module__.startswith("albumen"):
            assert widget.accessibleName() or widget.windowTitle(), widget
