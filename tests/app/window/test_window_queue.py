import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from output_files import hash_file, read_rows_by_source
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QLabel

from albumen.app.window.views.settings_view import REPAIR_SWITCHES
from albumen.pipeline import Collection, Corrections, Recipe, Resources, restore

RELEASED_RECIPE = {
    "colorize": False,
    "cutout": False,
    "background": "#ffffff",
    "colorizer": "builtin",
    "matte": "builtin",
    "saturation": 1.2,
    "model_size": None,
    "split": False,
    "fade": True,
    "dust": False,
    "split_strength": 1.0,
    "fade_strength": 0.5,
    "dust_strength": 1.5,
    "format": "tiff",
}


def read_statuses(output_directory):
    return {source: row["status"] for source, row in read_rows_by_source(output_directory).items()}


def test_dropped_directory_is_previewed_restored_and_compared(open_window, source_directory, tmp_path):
    (invalid_file := source_directory / "<i>x&y.jpg").write_text("no picture")
    driver, output_directory = open_window(), tmp_path / "scans restored"
    assert driver.find_control("Try the samples")
    driver.drop_paths(source_directory)
    assert (driver.session.selected_batch.output_directory, driver.session.recipe) == (output_directory, Recipe())

    preview = driver.open_photo("cat")
    assert preview.is_preview and preview.before != preview.after and not preview.cutout
    driver.click_button("Cut out the subject")
    driver.wait_until(lambda: driver.viewer.previews.images.cutout)
    assert not output_directory.exists()

    driver.press_keys("Esc")
    driver.restore_photos()
    expected_statuses = dict.fromkeys(("astronaut.png", "cat.png", "coffee.png"), "done") | {
        invalid_file.name: "failed"
    }
    assert read_statuses(output_directory) == expected_statuses
    assert "3 photos are restored" in driver.banner_text and "1 file was left out" in driver.banner_text
    assert driver.window.banner.property("role") == "notice" and driver.find_control("Open the folder")
    assert driver.window.header.device_label.text().startswith("Runs on")

    driver.click_button("See why")
    driver.open_photo(invalid_file.stem)
    assert "not a picture" in driver.viewer.status_label.text()
    labels = [label for label in driver.window.findChildren(QLabel) if invalid_file.name in label.text()]
    assert labels and all(label.textFormat() == Qt.TextFormat.PlainText for label in labels)
    assert all("<i>" not in label.toolTip() for label in labels)
    driver.press_keys("Esc")
    Image.effect_noise((64, 48), 40).save(invalid_file)
    driver.click_button("Try again")
    driver.wait_until_idle()
    assert set(read_statuses(output_directory).values()) == {"done"}
    driver.wait_until(lambda: not driver.grid.tiles)

    driver.click_button("All")
    result = driver.open_photo("cat")
    assert not result.is_preview and result.cutout.hasAlphaChannel()
    driver.drag_on_photo((0.5, 0.5), (0.2, 0.5))
    assert driver.viewer.canvas.divider_fraction == pytest.approx(0.2, abs=0.01)
    driver.click_button("Activity")
    assert "The slowest step" in driver.window.activity.bottleneck_label.text()


def test_batches_have_their_own_recipes_and_run_in_queue_order(open_window, source_directory, tmp_path):
    second, third = (shutil.copytree(source_directory, tmp_path / name) for name in ("second", "third"))
    driver, finished_names = open_window(colorize=False), []
    driver.drop_paths(source_directory, second)
    driver.page.queue.list_widget.setCurrentRow(1)
    driver.click_button("More settings")
    driver.click_button("Lift fading")
    driver.click_button("Restore this folder earlier")
    driver.runner.source_finished.connect(lambda directory, photos: finished_names.append(directory.name))
    driver.click_button("Restore photos")
    driver.drop_paths(third)
    driver.wait_until_idle()
    assert list(dict.fromkeys(finished_names)) == ["second restored", "scans restored", "third restored"]
    recipes = [Collection(tmp_path / f"{name} restored").get_last_recipe() for name in ("scans", "second")]
    assert recipes == [Recipe(colorize=False), Recipe(colorize=False, fade=True)]


def test_recipe_can_be_copied_to_all_batches(open_window, source_directory, tmp_path):
    driver = open_window([source_directory, shutil.copytree(source_directory, tmp_path / "second")])
    assert not driver.find_control("Use for all folders")
    driver.click_button("Tidy up old prints")
    driver.click_button("Use for all folders")
    assert {"split", "fade", "dust"} <= {*REPAIR_SWITCHES}
    assert [batch.recipe for batch in driver.session.queue.batches] == [
        Recipe(**dict.fromkeys(REPAIR_SWITCHES, True))
    ] * 2


def test_stored_recipe_is_resumed_and_redo_needs_confirmation(open_window, source_directory, shared_workers, tmp_path):
    output_directory = tmp_path / "scans restored"
    restore(source_directory, output_directory, colorize=False, workers=shared_workers)
    result_hash = hash_file(output_directory / "cat_restored.png")
    assert open_window([source_directory], dust=True).session.recipe == Recipe(colorize=False, dust=True)
    driver = open_window([source_directory])
    assert driver.session.recipe == Recipe(colorize=False)
    assert driver.window.status_bar.headline_label.text() == "No new photos to restore"

    driver.click_button("Add colour")
    driver.click_button("Restore photos")
    driver.wait_until(lambda: driver.dialog)
    assert driver.dialog.windowTitle() == "Restore 3 finished photos again?"
    driver.click_button("Cancel")
    assert not driver.runner.active_batches and hash_file(output_directory / "cat_restored.png") == result_hash
    driver.click_button("Restore photos")
    driver.click_button("Restore again")
    driver.wait_until_idle()
    assert hash_file(output_directory / "cat_restored.png") != result_hash


def test_moved_project_shows_its_results_and_reviews(open_window, output_directory):
    Collection(output_directory).corrections.save("cat.png", "", Corrections(review="reject"))
    driver = open_window([output_directory.with_name("scans")], output_directory)
    driver.restore_photos()
    assert driver.session.selected_batch.counts.up_to_date == 3
    driver.wait_until(lambda: all(tile.restored_path for tile in driver.grid.tiles))
    assert driver.review.gallery.count_tiles("rejected") == 1


def test_results_outlive_a_renamed_source_directory_which_can_be_located(open_window, output_directory, monkeypatch):
    driver = open_window([source_directory := output_directory.with_name("scans")], output_directory)
    driver.restore_photos()
    driver.close_window()
    renamed_directory = source_directory.rename(source_directory.with_name("renamed"))

    driver = open_window()
    assert driver.tile_names == ["astronaut", "cat", "coffee"] and "no longer in" in driver.banner_text
    assert driver.wait_for_control("Export")
    for directory, expected_message in (
        (output_directory.parent / "bin", "None of"),
        (renamed_directory, "3 originals"),
    ):
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_, directory=directory: str(directory))
        driver.click_menu_item("Menu", "Locate the originals")
        driver.wait_until(lambda expected=expected_message: expected in driver.banner_text)
    assert driver.session.selected_batch.sources == (renamed_directory,)
    assert driver.open_photo("cat").before


def test_finished_batch_with_a_new_scan_is_startable(open_window, output_directory):
    driver = open_window([source_directory := output_directory.with_name("scans")], output_directory)
    driver.restore_photos()
    assert driver.window.status_bar.headline_label.text() == "All done"
    driver.close_window()
    Image.new("L", (40, 30)).save(source_directory / "new.png")
    assert open_window().window.status_bar.headline_label.text() == "1 photo to restore"


def test_catalogue_name_template_access_copies_and_watching(open_window, source_directory, tmp_path, monkeypatch):
    (catalog_path := tmp_path / "list.csv").write_text("File,Description\ncat.png,Tom asleep\n")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(catalog_path), ""))
    driver, output_directory = open_window([source_directory], colorize=False), tmp_path / "scans restored"
    driver.click_button("More settings")
    driver.select_option("Catalogue", "A file")
    driver.click_button("Keep watching")
    for name, text in (("also", "jpeg:100"), ("name", "{stem}_sv")):
        driver.type_text(Recipe.model_fields[name].title, text)
    driver.click_button("Restore photos")
    assert driver.session.preferences.recipe == Recipe(colorize=False, also=("jpeg:100",))
    driver.wait_until(lambda: "Watching" in driver.window.status_bar.headline_label.text())
    Image.effect_noise((64, 48), 40).save(source_directory / "new.png")
    driver.wait_until(lambda: (output_directory / "new_sv.png").exists() and "new" in driver.tile_names)
    driver.click_button("Stop")
    driver.wait_until_idle()
    assert len(list(output_directory.glob("*_100.jpg"))) == 4
    driver.type_text("Search", "asleep")
    driver.wait_until(lambda: driver.tile_names == ["cat"])


def test_quiet_mode_pause_stop_and_resume_in_the_next_window(open_window, source_directory, tmp_path):
    driver = open_window([source_directory], colorize=False)
    driver.session.preferences.quiet_pace, batch = 0.1, driver.session.selected_batch
    driver.click_button("Quiet mode")
    driver.click_button("Restore photos")
    driver.wait_until(lambda: batch.counts.done == 1 and len(driver.runner.activity_samples) > 1)
    driver.click_button("Activity")
    assert len(driver.window.activity.plots["controller"].series) == 5 and not driver.window.grab().isNull()
    assert "a minute" not in driver.window.status_bar.detail_label.text()
    inhibitor_pid = sys.platform != "win32" and int((tmp_path / "inhibitor.pid").read_text())
    assert not inhibitor_pid or psutil.pid_exists(inhibitor_pid)

    driver.click_button("Pause")
    driver.wait_until(lambda: batch.counts.paused)
    assert not inhibitor_pid or not psutil.pid_exists(inhibitor_pid)
    driver.press_keys("Ctrl+Return")
    driver.wait_until(lambda: not batch.counts.paused)
    driver.click_button("Stop")
    driver.wait_until_idle()
    assert (batch.state, batch.counts.done) == ("stopped", 1)
    driver.close_window()

    driver = open_window()
    batch = driver.session.selected_batch
    assert "did not finish “scans”" in driver.banner_text and driver.runner.resources.pace == 0.1
    driver.click_button("Carry on")
    driver.wait_until(lambda: batch.state == "running" and batch.counts.done == 1)
    driver.click_button("Quiet mode")
    driver.wait_until_idle()
    assert (batch.counts.done, batch.counts.up_to_date) == (2, 1)


def test_blocked_batch_reports_its_cause_and_the_next_runs(open_window, source_directory, tmp_path, monkeypatch):
    driver = open_window(colorize=False)
    driver.drop_paths(source_directory, shutil.copytree(source_directory, tmp_path / "second"))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(source_directory))
    driver.click_button("Change where")
    driver.restore_photos()
    assert "is the source folder" in driver.banner_text
    assert [batch.state for batch in driver.session.queue.batches] == ["blocked", "done"]


def test_released_queue_and_preferences_load_completely(open_window, isolated_home, source_directory, tmp_path):
    batch = {"sources": [str(source_directory)], "output": str(tmp_path / "out"), "recipe": RELEASED_RECIPE}
    batches = [
        batch | {"state": "running", "total": 3, "done": 2, "failed": 1},
        batch | {"sources": [], "state": "review", "total": None, "done": 0, "failed": 0},
    ]
    resources = {"device": "cpu", "batch_size": 4, "memory": 2_000_000_000, "pace": 7.0, "offline": True}
    preferences = {"quiet_pace": 7.0, "theme": "dark", "geometry": "", "last_folder": str(tmp_path)}
    (isolated_home / "queue.json").write_text(json.dumps({"version": 1, "batches": batches}))
    (isolated_home / "settings.json").write_text(
        json.dumps({"version": 1, "recipe": RELEASED_RECIPE, "resources": resources} | preferences)
    )
    for _ in ("as released", "as saved again"):
        driver = open_window()
        (stopped, reviewed), loaded = driver.session.queue.batches, driver.session.preferences
        assert (stopped.sources, stopped.output_directory) == ((source_directory,), tmp_path / "out")
        assert (stopped.state, stopped.restored_count, stopped.failed_count, reviewed.state) == (
            "stopped",
            2,
            1,
            "review",
        )
        for recipe in (stopped.recipe, loaded.recipe):
            assert recipe.model_dump(include=set(RELEASED_RECIPE)) == RELEASED_RECIPE
        assert driver.runner.resources.model_dump(include=set(resources)) == resources
        assert (loaded.quiet_pace, loaded.theme, loaded.last_directory) == (7, "dark", str(tmp_path))
        driver.close_window()


def test_released_output_directory_opens_with_its_reviews_and_marks(open_window, tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "pipeline/jobs/version_1", tmp_path, dirs_exist_ok=True)
    result_hash = hash_file(result_path := tmp_path / "restored/turned_restored.jpg")
    driver = open_window(output_directory=tmp_path / "restored")
    assert [driver.review.gallery.count_tiles(name) for name in ("kept", "rejected", "auxiliary")] == [1, 2, 1]
    images = driver.open_photo("turned")
    assert images.before.size() == images.after.size()
    assert driver.viewer.result_corrections.hints[0].point == pytest.approx((0.5, 0.25))
    driver.wait_until(lambda: not Collection(tmp_path / "restored").find_stale_files())
    driver.wait_until_idle()
    assert hash_file(result_path) == result_hash


@pytest.mark.parametrize("content", ['{"version": 1, "batches": [{"sour', '{"version": 2, "batches": []}'])
def test_unreadable_queue_is_renamed(open_window, isolated_home, content):
    (isolated_home / "queue.json").write_text(content)
    assert "put aside" in open_window().banner_text
    assert (isolated_home / "queue_unreadable.json").read_text() == content


def test_second_window_does_not_overwrite_the_saved_queue(open_window, isolated_home, source_directory):
    first, second = open_window([source_directory]), open_window()
    first.close_window()
    second.close_window()
    [batch] = json.loads((isolated_home / "queue.json").read_text())["batches"]
    assert batch["sources"] == [str(source_directory)]


@pytest.mark.skipif(sys.platform == "win32", reason="requires POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_queue_survives_a_signal(open_window, qtbot, source_directory, tmp_path, signal_name):
    output_directory, queue_path = tmp_path / "out", tmp_path / "home/queue.json"
    arguments = "gui", source_directory, "-o", output_directory, "--start", "--no-colorize", "--pace", "0.1"
    with subprocess.Popen([sys.executable, "-P", "-m", "albumen.app", *arguments], stderr=subprocess.PIPE) as process:
        try:
            qtbot.waitUntil(
                lambda: process.poll() is not None or (queue_path.exists() and '"done": 1' in queue_path.read_text()),
                timeout=90_000,
            )
            children = psutil.Process(process.pid).children()
            os.kill(process.pid, getattr(signal, signal_name))
            assert process.wait(30) == (-signal.SIGKILL if signal_name == "SIGKILL" else 130)
        finally:
            process.kill()
        assert b"Traceback" not in process.stderr.read()
    driver = open_window()
    driver.wait_until(
        lambda: all(not child.is_running() or child.status() == psutil.STATUS_ZOMBIE for child in children)
    )
    batch = driver.session.selected_batch
    assert driver.find_control("Carry on") and (batch.output_directory, batch.restored_count) == (output_directory, 1)
    assert (driver.session.preferences.recipe, driver.runner.resources) == (Recipe(), Resources())
