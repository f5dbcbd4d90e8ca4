import os

import numpy as np
import pypdfium2
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QDrag
from PySide6.QtPrintSupport import QPrintDialog
from PySide6.QtWidgets import QApplication, QFileDialog, QPlainTextEdit

from albumen.pipeline import Collection, Corrections


def list_exported_names(directory):
    return sorted(path.stem for path in directory.iterdir() if path.suffix in (".jpg", ".png"))


def test_export_defaults_to_the_selection_then_the_filter(open_window, output_directory, tmp_path):
    driver = open_window(output_directory=output_directory)
    driver.select_tiles("astronaut", "coffee")
    assert driver.open_export_dialog().startswith("2 photos · about ")
    driver.wait_until(lambda: len(driver.dialog.pager.images) == 2)
    assert "2 photos were exported" in driver.export_photos()
    assert list_exported_names(tmp_path / "out (selection, to share)") == ["astronaut_restored", "coffee_restored"]

    driver.press_keys("Esc")
    driver.type_text("Search", "cat")
    assert driver.open_export_dialog().startswith("1 photo ·")
    driver.click_button("Cut-outs")
    driver.export_photos()
    assert list_exported_names(tmp_path / "out (selection, to share)_2") == ["cat_cutout", "cat_restored"]

    driver.type_text("Search", "no such photo")
    assert driver.open_export_dialog().startswith("0 photos") and not driver.find_control("Export")


def test_repeated_export_withdraws_rejected_photos_and_spares_other_directories(
    open_window, output_directory, tmp_path
):
    (unrelated_directory := tmp_path / "out (to share)").mkdir()
    (unrelated_directory / "notes.txt").touch()
    driver, destination = open_window(output_directory=output_directory), tmp_path / "out (to share)_2"
    assert "3 photos were exported" in driver.export_photos()
    driver.press_keys("Right", "K", "Right", "X")
    assert "1 rejected photo left out" in driver.open_export_dialog()
    assert driver.find_control("Update the earlier export").isChecked()
    assert "taken out" in driver.export_photos()
    assert list_exported_names(destination) == ["astronaut_restored", "coffee_restored"]
    assert os.listdir(unrelated_directory) == ["notes.txt"]  # noqa: PTH208

    driver.open_export_dialog()
    driver.select_option("Which photos", "The kept photos")
    driver.click_button("A ZIP file")
    assert "1 photo was exported" in driver.export_photos() and (tmp_path / "out (kept, to share).zip").is_file()


def test_book_is_previewed_and_archive_formats_are_written(open_window, output_directory, tmp_path, monkeypatch):
    driver = open_window(output_directory=output_directory)
    driver.open_export_dialog()
    driver.click_button("A photo book")
    plan_text = driver.wait_for_export_plan()
    driver.wait_until(lambda: driver.dialog.pager.images)
    cover = driver.dialog.pager.images[0]
    driver.click_button("Next page")
    driver.wait_until(lambda: driver.dialog.pager.images.get(0, cover) != cover)
    driver.export_photos()
    with pypdfium2.PdfDocument(tmp_path / "out (book).pdf") as book:
        assert f"{len(book)} pages" in plan_text

    for label, pattern in (("An archive bag", "out (bag)/bagit.txt"), ("An IIIF", "out (IIIF)/*.json")):
        driver.open_export_dialog()
        driver.click_button(label)
        assert "3 photos were exported" in driver.export_photos() and list(tmp_path.glob(pattern))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "report.html"), ""))
    driver.click_menu_item("Menu", "Save a report")
    driver.wait_for_banner("Saved as")
    assert "cat" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_export_names_refused_files_and_reports_cancellation(open_window, output_directory, tmp_path):
    Collection(output_directory).corrections.save("cat.png", "", Corrections(warmth=1))
    (tmp_path / "scans/cat.png").unlink()
    (output_directory / "coffee_restored.png").unlink()
    driver = open_window(output_directory=output_directory)
    driver.open_export_dialog()
    for button in (driver.find_control("Export"), driver.find_control("Cancel")):
        button.click()
    driver.wait_for_banner("cancelled")
    assert not list(tmp_path.glob("*share*"))

    assert "2 files could not be exported" in driver.export_photos()
    problems = driver.dialog.findChild(QPlainTextEdit).toPlainText()
    assert "cat_restored.png" in problems and "coffee_restored.png" in problems
    assert list_exported_names(tmp_path / "out (to share)") == ["astronaut_restored"]


def test_export_preempts_a_running_batch_which_then_resumes(open_window, source_directory, tmp_path):
    driver = open_window([source_directory], start=True, colorize=False, pace=0.1)
    driver.wait_until(lambda: driver.review.gallery.has_results)
    driver.open_photo(
        next(name for name, tile in zip(driver.tile_names, driver.grid.tiles, strict=True) if tile.restored_path)
    )
    driver.move_slider(Corrections.model_fields["saturation"].title, "Home")
    driver.export_photos()
    with Image.open(next(tmp_path.glob("* to share)/*.jpg"))) as image:
        assert np.ptp(np.array(image.convert("RGB")), axis=2).max() < 4
    assert driver.session.selected_batch.state == "running"
    driver.click_button("Quiet mode")
    driver.wait_until_idle()
    assert driver.session.selected_batch.state == "done"


def test_one_photo_is_saved_copied_and_dragged(open_window, output_directory, tmp_path, monkeypatch):
    driver, source_path = open_window(output_directory=output_directory), tmp_path / "scans/cat.png"
    width, height = driver.open_photo("cat").size.toTuple()
    driver.press_keys("R", "Ctrl+C")
    driver.wait_for_banner("is copied")
    assert QApplication.clipboard().image().size().toTuple() == (height, width)
    QApplication.clipboard().clear()

    source_bytes = source_path.read_bytes()
    for item, path, expected_message in (
        ("Save a copy", tmp_path / "copy.jpg", "copy.jpg"),
        ("Save before and after", tmp_path / "both.jpg", "both.jpg"),
        ("Save a copy", source_path, "never replaced"),
    ):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, path=path: (str(path), ""))
        driver.click_menu_item("Share", item)
        driver.wait_for_banner(expected_message)
    with Image.open(tmp_path / "copy.jpg") as copy, Image.open(tmp_path / "both.jpg") as comparison:
        assert copy.size == (height, width) and comparison.width > 2 * height
    assert source_path.read_bytes() == source_bytes

    dragged_paths = []
    monkeypatch.setattr(
        QDrag, "exec", lambda drag, action: dragged_paths.append(drag.mimeData().urls()[0].toLocalFile())
    )
    monkeypatch.setattr(QApplication, "mouseButtons", lambda: Qt.MouseButton.LeftButton)
    driver.press_keys("Esc")
    start = driver.get_cell("coffee").center()
    driver.qtbot.mousePress(driver.grid.viewport(), Qt.MouseButton.LeftButton, pos=start)
    driver.qtbot.mouseMove(driver.grid.viewport(), start + QPoint(0, 80))
    driver.wait_until(lambda: dragged_paths)
    driver.qtbot.mouseRelease(driver.grid.viewport(), Qt.MouseButton.LeftButton, pos=start)
    with Image.open(dragged_paths[0]) as image:
        assert image.format == "JPEG" and "coffee" in dragged_paths[0] and not driver.page.is_viewing
    driver.close_window()
    with pytest.raises(FileNotFoundError):
        Image.open(dragged_paths[0])


def test_printing_puts_each_selected_photo_on_a_page(open_window, output_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(
        QPrintDialog, "exec", lambda dialog: dialog.printer().setOutputFileName(str(tmp_path / "printed.pdf")) or 1
    )
    driver = open_window(output_directory=output_directory)
    driver.select_tiles("astronaut", "cat")
    driver.press_keys("Ctrl+P")
    driver.wait_for_banner("2 photos were sent")
    with pypdfium2.PdfDocument(tmp_path / "printed.pdf") as document:
        assert [page.render(0.3).to_numpy().mean() < 220 for page in document] == [True, True]


def test_slideshow_skips_rejected_photos_and_shows_captions(open_window, output_directory):
    corrections = Collection(output_directory).corrections
    corrections.save("cat.png", "", Corrections(review="reject"))
    corrections.save("coffee.png", "", Corrections(description={"caption": "Breakfast", "date": "1962"}))
    driver = open_window(output_directory=output_directory)
    driver.press_keys("F5")
    driver.wait_until(lambda: driver.dialog and driver.dialog.image)
    driver.press_keys("Space")
    slideshow = driver.dialog
    assert slideshow.isFullScreen() and slideshow.is_paused
    captions = {slideshow.caption}
    for _ in range(2):
        image = slideshow.image
        driver.press_keys("Right")
        driver.wait_until(lambda image=image: slideshow.image is not image)
        captions.add(slideshow.caption)
    assert captions == {"", "Breakfast · 1962"} and not slideshow.grab().isNull()
    driver.press_keys("Esc")
    assert not driver.dialog
