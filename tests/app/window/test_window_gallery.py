import shutil

from output_files import read_manifest_rows
from PIL import Image, ImageDraw
from PySide6.QtCore import Qt
from PySide6.QtGui import QDesktopServices

from albumen.pipeline import Corrections


def list_corrections(driver, name):
    gallery = driver.review.gallery
    return [getattr(gallery.get_corrections(tile), name) for tile in gallery.list_tiles()]


def test_results_are_reviewed_by_keyboard_without_their_sources(open_window, output_directory, monkeypatch):
    shutil.rmtree(output_directory.with_name("scans"))
    driver, opened_urls = open_window(output_directory=output_directory), []
    assert driver.session.selected_batch.state == "review"
    driver.wait_until(lambda: all(map(driver.session.thumbnails.get_image, driver.grid.tiles)))
    driver.press_keys("X", "Right", "Return")
    assert driver.wait_for_images().after and "original is no longer" in driver.viewer.status_label.text()
    assert not driver.find_control("Recolour")
    driver.press_keys("F", "K", "X", "X", "Left", "Ctrl+Z", "Z")
    assert driver.viewer.tile.source_name == "coffee.png" and driver.viewer.canvas.viewport.zoom == 1
    monkeypatch.setattr(QDesktopServices, "openUrl", opened_urls.append)
    driver.click_menu_item("Share", "Show in folder")
    assert [url.toLocalFile() for url in opened_urls] == [output_directory.as_posix()]
    driver.press_keys("Esc")
    driver.wait_until_idle()
    assert [row["review"] for row in read_manifest_rows(output_directory)] == ["keep", "reject", ""]

    for label, expected_name in (
        ("Rejected", "cat"),
        ("Kept", "astronaut"),
        ("Unreviewed", "coffee"),
        ("Favourites", "astronaut"),
    ):
        driver.click_button(label)
        assert driver.tile_names == [expected_name]
    driver.click_button("All")
    driver.press_keys("Ctrl+F")
    driver.type_text("Search", "COF")
    driver.press_keys("Return")
    assert driver.grid.hasFocus() and not driver.page.is_viewing
    driver.press_keys("Return")
    assert driver.viewer.tile.source_name == "coffee.png"


def test_selection_is_edited_and_undone_in_single_steps(open_window, output_directory):
    driver = open_window(output_directory=output_directory)
    driver.open_photo("astronaut")
    driver.move_slider(Corrections.model_fields["warmth"].title, "End")
    driver.click_button("Copy edits")
    driver.click_button("All photos")
    driver.select_tiles("cat")
    driver.click_tile("coffee")
    assert driver.page.gallery.selection_label.text() == "2 selected"

    driver.click_button("Turn right")
    driver.click_button("Paste edits")
    driver.click_button("Settings")
    driver.move_slider(Corrections.model_fields["contrast"].title, "End")
    driver.move_slider(Corrections.model_fields["brightness"].title, "Home")
    driver.click_button("Done")
    driver.click_button("Date and caption")
    driver.type_text("Date", "1930s")
    driver.type_text("Place", "Leeds")
    driver.click_button("Done")
    assert [description and description.date for description in list_corrections(driver, "description")][1:] == [
        "193X"
    ] * 2
    assert list_corrections(driver, "brightness") == [0, -1, -1] and list_corrections(driver, "warmth") == [1, 1, 1]
    for name in ("description", "contrast", "warmth", "turns"):
        assert all(list_corrections(driver, name)[1:])
        driver.press_keys("Ctrl+Z")
        assert not any(list_corrections(driver, name)[1:])

    driver.press_keys("Esc")
    assert not driver.grid.has_selection
    driver.click_tile("astronaut", modifier=Qt.KeyboardModifier.ControlModifier)
    driver.click_tile("coffee", modifier=Qt.KeyboardModifier.ShiftModifier)
    driver.press_keys("Left", "Space", "K")
    assert list_corrections(driver, "review") == ["keep", "", "keep"]


def test_descriptions_are_shown_edited_searched_sorted_and_embedded(open_window, source_directory, tmp_path):
    exif = Image.Exif()
    exif[0x010E] = "Breakfast at the lake"
    exif.get_ifd(0x8769)[0x9003] = "1962:07:04 08:00:00"
    with Image.open(source_directory / "coffee.png") as image:
        image.save(source_directory / "coffee.jpg", exif=exif)
    (source_directory / "coffee.png").unlink()
    driver = open_window([source_directory], start=True, colorize=False)
    driver.wait_until_idle()
    driver.open_photo("coffee")
    driver.press_keys("I")
    assert driver.page.description.inputs["caption"].text() == "Breakfast at the lake"

    driver.click_button("Previous photo")
    driver.type_text("Caption", "Tom & <b>Kitty</b>")
    driver.type_text("Date", "3/4/1935")
    driver.type_text("People", "Ada, Ben")
    assert driver.page.description.error_label.isVisible()
    driver.type_text("Date", "c. 1935")
    driver.click_button("Previous photo")
    assert driver.viewer.tile.source_name == "astronaut.png" and not driver.page.description.inputs["date"].text()
    driver.type_text("Place", "Houston")
    driver.press_keys("PgDown")
    assert driver.page.description.inputs["date"].text() == "c. 1935"
    driver.click_button("All photos")
    driver.wait_until_idle()
    with Image.open(tmp_path / "scans restored/cat_restored.png") as result:
        xmp = result.info["xmp"].decode()
    assert all(text in xmp for text in ("dc:description", "Tom &amp; &lt;b&gt;Kitty", "1935", "PersonInImage", "Ben"))

    driver.select_option("Order", "By date")
    assert driver.tile_names == ["cat", "coffee", "astronaut"] and not driver.window.grab().isNull()
    for query, expected_name in (("ben 1935", "cat"), ("LAKE", "coffee"), ("hous", "astronaut")):
        driver.type_text("Search", query)
        assert driver.tile_names == [expected_name]
    assert list_corrections(driver, "review") == [""] * 3


def test_back_is_shown_beside_its_front_and_is_not_counted(open_window, source_directory):
    with Image.open(source_directory / "cat.png") as front:
        front.save(source_directory / "box_0001.jpg")
        back = Image.new("RGB", front.size, "#efe8d8")
    ImageDraw.Draw(back).text((40, 80), "Tom, June 1935", fill="#223388", font_size=24)
    back.save(source_directory / "box_0001_b.jpg")
    driver = open_window(sorted(source_directory.glob("box*")), start=True)
    driver.wait_until_idle()
    driver.wait_until(lambda: driver.tile_names == ["box_0001"])
    assert "1 photo is restored" in driver.banner_text
    driver.open_photo("box_0001")
    assert not driver.viewer.back_canvas.isVisible()
    driver.click_button("Caption")
    driver.wait_until(lambda: driver.viewer.back_canvas.isVisible() and driver.viewer.back_canvas.after)


def test_kind_of_scan_can_be_overridden(open_window, output_directory):
    driver = open_window(output_directory=output_directory)
    positive = driver.open_photo("astronaut").after
    driver.select_option(Corrections.model_fields["scan_type"].title, "Negative")
    inverted = driver.wait_for_images().after
    light, dark = sorted(
        [(150, 60), (300, 300), (10, 10), (230, 230)], key=lambda p: -positive.pixelColor(*p).lightness()
    )[::3]
    assert inverted.pixelColor(*light).lightness() < inverted.pixelColor(*dark).lightness()
