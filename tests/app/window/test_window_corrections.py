import numpy as np
import pytest
from output_files import list_files
from PIL import Image, ImageDraw
from PySide6.QtWidgets import QApplication

from albumen.pipeline import Collection, Corrections


def read_pixels(path):
    with Image.open(path) as image:
        return np.array(image).astype(int)


def get_color(image, x, y):
    return image.pixelColor(int(x * image.width()), int(y * image.height()))


def is_blue(path, x, y):
    pixels = read_pixels(path)
    red, _, blue = pixels[int(y * pixels.shape[0]), int(x * pixels.shape[1])]
    return blue > red + 20


def get_title(name):
    return Corrections.model_fields[name].title


def recolor_blue(driver, point):
    driver.click_button("Recolour")
    driver.drag_on_photo(point)
    driver.click_button("Blue")


def test_corrections_are_previewed_undone_and_written_before_an_export(open_window, output_directory, tmp_path):
    source_bytes = (tmp_path / "scans/astronaut.png").read_bytes()
    driver = open_window(output_directory=output_directory)
    driver.open_photo("astronaut")
    recolor_blue(driver, (0.3, 0.7))
    blue = get_color(driver.wait_for_images().after, 0.3, 0.7)
    assert blue.blue() > blue.red() + 20

    driver.move_slider(get_title("saturation"), "PgDown", "Home")
    assert get_color(driver.wait_for_images().after, 0.9, 0.1).hsvSaturation() < 25
    driver.click_button("Undo")
    assert get_color(driver.wait_for_images().after, 0.3, 0.7) == blue and driver.viewer.corrections.saturation == 1

    driver.click_button("Erase")
    driver.drag_on_photo((0.4, 0.2), (0.45, 0.2), (0.5, 0.2))
    assert get_color(driver.wait_for_images().cutout, 0.45, 0.2).alpha() < 30
    driver.click_button("Bring back")
    driver.drag_on_photo((0.85, 0.1), (0.9, 0.1), (0.95, 0.1))
    assert get_color(driver.wait_for_images().cutout, 0.9, 0.1).alpha() > 225
    driver.click_button("Heal")
    driver.press_keys(*["Shift+Right"] * 3)
    assert driver.viewer.corrections.heals
    driver.click_button("Turn right")

    assert "1 photo was exported" in driver.export_photos()
    for path in (output_directory / "astronaut_restored.png", next(tmp_path.glob("out (*/astronaut*.jpg"))):
        assert is_blue(path, 0.3, 0.3)
    assert not Collection(output_directory).find_outdated_sources()
    assert (tmp_path / "scans/astronaut.png").read_bytes() == source_bytes


def test_heal_strokes_and_tone_are_previewed_and_undone(open_window, output_directory):
    driver = open_window(output_directory=output_directory)
    original = driver.open_photo("cat").after
    driver.move_slider(get_title("brightness"), "End")
    images = [driver.wait_for_images().after]
    assert get_color(images[0], 0.5, 0.5).lightness() > get_color(original, 0.5, 0.5).lightness() + 10
    driver.click_button("Heal")
    for y in (0.3, 0.6):
        driver.drag_on_photo((0.3, y), (0.4, y))
        images.append(driver.wait_for_images().after)
    assert images[0] != images[1] != images[2]
    for expected_image in images[1::-1]:
        driver.press_keys("Ctrl+Z")
        assert driver.wait_for_images().after == expected_image
    driver.press_keys("Ctrl+Y", "Ctrl+Y")
    driver.click_button("Repairs")
    driver.drag_on_photo((0.35, 0.6))
    upper_half, lower_half = np.array_split(driver.wait_for_images().repair_mask, 2)
    assert upper_half.any() and not lower_half.any()
    driver.click_button("Start over")
    assert driver.viewer.corrections == Corrections()


def test_repair_is_enabled_for_one_photo_shown_and_reverted(open_window, source_directory, tmp_path):
    with Image.open(source_directory / "astronaut.png") as sample:
        image = sample.convert("L").resize((640, 640))
    ImageDraw.Draw(image).line([(500, 560), (515, 568), (530, 562), (550, 575)], fill=255, width=2)
    image.save(source_directory / "astronaut.png")
    driver = open_window([source_directory / "astronaut.png"], start=True, colorize=False)
    driver.wait_until_idle()
    driver.open_photo("astronaut")
    driver.select_option(get_title("dust"), "Always")
    driver.move_slider(get_title("dust_strength"), "End")
    driver.click_button("Repairs")
    assert driver.wait_for_images().repair_mask[555:580, 495:555].any()
    driver.move_slider("Brush size", "End")
    driver.drag_on_photo((0.79, 0.89), (0.85, 0.89))
    assert not driver.wait_for_images().repair_mask[555:580, 495:555].any()
    driver.press_keys("Esc", "Esc")
    driver.wait_until_idle()
    result = read_pixels(tmp_path / "scans restored/astronaut_restored.png")
    assert np.array_equal(result[555:580, 495:555], np.array(image)[555:580, 495:555])


def test_crop_and_straighten_keep_earlier_edits(open_window, output_directory):
    driver, result_path = open_window(output_directory=output_directory), output_directory / "astronaut_restored.png"
    driver.open_photo("astronaut")
    recolor_blue(driver, (0.3, 0.7))
    driver.click_button("Crop")
    driver.drag_on_photo((1, 0), (0.6, 0.4))
    assert driver.wait_for_images().size.width() == 320
    driver.click_button("Done")
    assert driver.wait_for_images().size.toTuple() == pytest.approx((192, 192), abs=2)
    driver.wait_until_idle()
    assert read_pixels(result_path).shape[:2] == pytest.approx((192, 192), abs=2) and is_blue(result_path, 0.5, 0.5)

    driver.click_button("Crop")
    driver.select_option("Shape", "6 × 4")
    driver.move_slider("Straighten", *["PgUp"] * 5)
    assert driver.viewer.crop_tool.box.angle == 5 and not driver.window.grab().isNull()
    driver.click_button("Tall or wide")
    driver.press_keys("Esc")
    size = driver.wait_for_images().size
    assert size.height() / size.width() == pytest.approx(1.5, abs=0.02)
    assert all(0 <= value <= 1.0001 for corner in driver.viewer.corrections.crop for value in corner)
    driver.press_keys(*["Ctrl+Z"] * 4)
    assert driver.viewer.corrections.crop is None and driver.viewer.corrections.hints


def test_trimming_with_an_outline_keeps_corrections_and_undo_removes_the_print(open_window, output_directory):
    driver, file_names = open_window(output_directory=output_directory), set(list_files(output_directory))
    driver.open_photo("astronaut")
    recolor_blue(driver, (0.3, 0.7))
    driver.press_keys("F")
    driver.click_button("Prints")
    driver.drag_on_photo((0.1, 0.5), (0.5, 0.9))
    driver.click_button("All photos")
    driver.wait_until_idle()
    [print_path] = (photo.output_path for photo in Collection(output_directory).photos() if photo.part)
    assert is_blue(print_path, 0.5, 0.5)
    driver.get_cell("astronaut", "print1")
    assert [driver.review.gallery.count_tiles(name) for name in ("all", "auxiliary", "favorite")] == [3, 1, 1]

    driver.click_button("Undo")
    driver.wait_until_idle()
    driver.get_cell("astronaut")
    assert set(list_files(output_directory)) == file_names and is_blue(
        output_directory / "astronaut_restored.png", 0.3, 0.7
    )


def test_prints_keep_their_corrections_when_outlines_are_renumbered(open_window, source_directory, tmp_path):
    driver = open_window([source_directory / "astronaut.png"], start=True, colorize=False)
    driver.wait_until_idle()
    driver.open_photo("astronaut")
    driver.click_button("Prints")
    for points in (
        ((0.1, 0.1), (0.4, 0.4)),
        ((0.5, 0.6), (0.9, 0.8)),
        ((0.7, 0.7), (0.75, 0.8)),
        ((0.1, 0.1), (0.05, 0.15)),
    ):
        driver.drag_on_photo(*points)
    first, second = driver.viewer.outline_tool.outlines
    assert (*first[0], *second[0], *second[2]) == pytest.approx((0.05, 0.15, 0.55, 0.7, 0.95, 0.9), abs=0.01)
    driver.click_button("All photos")
    driver.wait_until_idle()
    size = driver.open_photo("astronaut", "print2").size
    assert size.width() == pytest.approx(2 * size.height(), abs=3)
    driver.press_keys("R")
    driver.click_button("Prints")
    assert driver.viewer.tile.part == ""
    driver.drag_on_photo((0.25, 0.25))
    driver.press_keys("Del")
    driver.click_button("All photos")
    driver.wait_until_idle()
    sheet, remaining_print = Collection(tmp_path / "scans restored").photos()
    assert (len(sheet.outlines), remaining_print.part) == (1, "print1")
    assert remaining_print.height == pytest.approx(2 * remaining_print.width, abs=3)


def test_palette_follows_arrows_and_remembers_colors(open_window, output_directory):
    driver = open_window(output_directory=output_directory)
    driver.open_photo("astronaut")
    driver.press_keys("2", "Space", "Down", "Right", "Right", "Up", "Down")
    assert QApplication.activePopupWidget().focusWidget().accessibleName() == "Sky blue"
    driver.press_keys("Return", "PgDown")
    driver.drag_on_photo((0.5, 0.5))
    driver.click_button("Used lately: Sky blue")
    assert driver.viewer.tile.source_name == "cat.png" and driver.viewer.corrections.hints[0].colour == (142, 187, 224)


def test_unwritten_correction_is_written_by_the_next_window(open_window, output_directory):
    shape = read_pixels(result_path := output_directory / "cat_restored.png").shape
    driver = open_window(output_directory=output_directory)
    driver.open_photo("cat")
    driver.press_keys("R")
    driver.close_window()
    assert read_pixels(result_path).shape == shape
    driver = open_window()
    driver.wait_until(lambda: driver.review.modified_photo_ids)
    driver.wait_until_idle()
    assert read_pixels(result_path).shape[:2] == shape[1::-1]


def test_closing_waits_for_a_correction_to_be_written(open_window, output_directory):
    shape = read_pixels(result_path := output_directory / "cat_restored.png").shape
    driver = open_window(output_directory=output_directory)
    driver.open_photo("cat")
    driver.press_keys("Shift+R", "Ctrl+Q")
    driver.wait_until(driver.window.isHidden)
    assert read_pixels(result_path).shape[:2] == shape[1::-1]
