import io
import os
import zipfile

import exiftool
import numpy as np
import pytest
from exiftool import LOCATION_TAGS
from output_files import list_files
from PIL import Image
from synthetic_scans import create_scan

from albumen.pipeline import CannotStart, Collection, Job, Recipe
from albumen.pipeline.export import export
from albumen.pipeline.export.single import render_comparison, render_copy

GRAY, CUTOUT = "box/gray_restored.jpg", "box/gray_cutout.png"
ESTIMATED_COLOR_TYPE = "compositeWithTrainedAlgorithmicMedia"


def read_pixels(file):
    return np.array(Image.open(file)).astype(int)


def find_photo(album, source):
    return next(photo for photo in Collection(album).photos() if photo.source == source)


def test_copies_are_srgb_jpegs_of_the_requested_size(album, destination):
    export(album, destination, "folder", size=150, cutouts=True)
    copies = {name: Image.open(path) for name, path in list_files(destination).items()}
    assert {(name, image.mode) for name, image in copies.items() if image.format != "JPEG"} == {(CUTOUT, "RGBA")}
    assert all(b"s\0R\0G\0B" in image.info["icc_profile"] for image in copies.values())
    assert copies[GRAY].size == (150, 100) and copies[GRAY].info["dpi"] == (150, 150)
    assert copies["=1+1 #2 <b>50%41 è_restored.jpg"].size == (96, 64)
    assert read_pixels(destination / "master_restored.jpg")[50, 50] == pytest.approx((128, 64, 0), abs=2)


def test_copies_have_square_pixels_and_the_date_of_an_undated_file(tmp_path, destination, workers):
    Image.open(create_scan(tmp_path / "fax.jpg", 200, 100)).save(tmp_path / "fax.jpg", dpi=(200, 100))
    os.utime(tmp_path / "fax.jpg", (1e9, 1e9))
    Job(tmp_path / "fax.jpg", tmp_path / "out", Recipe(colorize=False), workers=workers).run()
    export(tmp_path / "out", destination, "folder")
    width, height = Image.open(destination / "fax_restored.jpg").size
    assert width == height and (destination / "fax_restored.jpg").stat().st_mtime == 1e9


def test_small_srgb_jpeg_is_not_compressed_again(album, destination):
    export(album, destination, "folder")
    assert np.array_equal(read_pixels(destination / GRAY), read_pixels(album / GRAY))


def test_zip_holds_the_same_files_as_a_directory(album, destination):
    export(album, destination, "folder", size=None)
    export(album, destination.with_suffix(".zip"), size="full")
    with zipfile.ZipFile(destination.with_suffix(".zip")) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    assert contents == {name: path.read_bytes() for name, path in list_files(destination).items()}
    assert Image.open(destination / GRAY).size == (600, 400)


@pytest.mark.parametrize(("kind", "size"), [("folder", 2048), ("folder", 100), ("gallery", 2048), ("iiif", None)])
def test_only_allow_listed_metadata_is_shared(album, destination, kind, size):
    result_tags = exiftool.read_tags(album / GRAY)
    assert LOCATION_TAGS.items() <= result_tags.items() and result_tags["IFD0:HostComputer"] == "private-host"
    export(album, destination, kind, size=size, before=True, cutouts=True, only="box/*")
    for name, path in list_files(destination).items():
        assert not any(text in path.read_bytes() for text in (b"private", b"Placeville", b"Personname")), name
        if path.suffix in (".jpg", ".png") and not name.startswith("before/"):
            tags = exiftool.read_tags(path)
            assert not [key for key in tags if "GPS" in key]
            assert tags["XMP-iptcExt:DigitalSourceType"].endswith(ESTIMATED_COLOR_TYPE)
            if not name.startswith(("thumbnails/", "images/")) or "/full/max/" in name:
                expected = {key: value for key, value in exiftool.DESCRIPTIVE_TAGS.items() if key.startswith("XMP")}
                assert (expected | {"XMP-dc:Title": "A <b>title</b>"}).items() <= tags.items()


def test_places_and_people_are_opt_in(album, destination):
    export(album, destination, "folder", keep_location=True)
    tags = exiftool.read_tags(destination / GRAY)
    assert LOCATION_TAGS.items() <= tags.items() and "Personname" not in str(tags)
    assert "XMP-iptcExt:DigitalSourceType" not in exiftool.read_tags(destination / "master_restored.jpg")
    export(album, destination, "folder", keep_people=True)
    tags = exiftool.read_tags(destination / GRAY)
    assert tags["XMP-iptcExt:PersonInImage"] == "Personname" and "Placeville" not in str(tags)


def test_edited_result_needs_consent_and_gets_its_label_back(album, destination):
    Image.open(album / GRAY).crop((0, 0, 200, 200)).save(album / GRAY)
    assert "--accept-edits" in export(album, destination, "folder").problems[GRAY]
    assert not (destination / GRAY).exists()
    result = export(album, destination, "folder", accept_edits=True)
    assert list(result.notes) == [GRAY] and not result.problems and Image.open(destination / GRAY).size == (200, 200)
    assert exiftool.read_tags(destination / GRAY)["XMP-iptcExt:DigitalSourceType"].endswith(ESTIMATED_COLOR_TYPE)


def test_cutout_keeps_its_transparency_and_gains_no_dark_edge(album, destination):
    samples = np.zeros((400, 600, 4), np.uint8)
    samples[101:303, 153:451] = 240, 200, 160, 255
    Image.fromarray(samples).save(album / CUTOUT)
    Image.fromarray(samples).save(album / "pages_restored.tif")
    export(album, destination, "folder", size=140, cutouts=True, accept_edits=True)
    copy = read_pixels(destination / CUTOUT)
    edge = (copy[..., 3] > 40) & (copy[..., 3] < 255)
    assert edge.any() and np.abs(copy[edge][:, :3] - (240, 200, 160)).max() <= 5 and copy[0, 0, 3] == 0
    assert read_pixels(destination / "pages_restored.jpg")[0, 0].min() > 250


@pytest.mark.parametrize("size", [599, 3])
def test_only_colorized_photos_are_marked(album, destination, size):
    export(album, destination, "folder", size=size, cutouts=True)
    export(album, marked := destination.with_name("marked"), "folder", size=size, cutouts=True, mark=True)
    differences = {
        name: read_pixels(path) - read_pixels(marked / name) for name, path in list_files(destination).items()
    }
    assert {name for name, difference in differences.items() if difference.any()} == {GRAY, CUTOUT}
    if size > 3:
        assert np.abs(differences[GRAY][370:, 500:]).max() > 60 and not differences[GRAY][:350].any()


def test_mark_is_inherited_by_a_result_that_is_restored_again(album, destination, tmp_path, workers):
    Job(album / GRAY, tmp_path / "again", Recipe(colorize=False), workers=workers).run()
    export(tmp_path / "again", destination, "folder", mark=True)
    [path] = list_files(destination).values()
    assert np.abs(read_pixels(path) - read_pixels(album / GRAY))[370:, 500:].max() > 60


def test_single_copy_follows_the_rules_of_an_export(album, destination, correct_photo):
    photo = find_photo(album, "box/gray.jpg")
    export(album, destination, "folder")
    assert render_copy(photo).data == (destination / GRAY).read_bytes()
    assert render_copy(photo, cutout=True).name == CUTOUT
    correct_photo("box/gray.jpg", review="reject")
    with pytest.raises(CannotStart, match="rejected"):
        render_copy(photo)


def test_comparison_shows_the_source_beside_the_result(album):
    comparison = render_comparison(find_photo(album, "box/gray.jpg"))
    pixels = read_pixels(io.BytesIO(comparison.data))
    assert comparison.name == "box/gray_before_and_after.jpg" and pixels.shape == (400, 1206, 3)
    assert np.abs(pixels[:350, :600, 1] - read_pixels(album.with_name("scans") / "box/gray.jpg")[:350]).mean() < 3
    assert np.abs(pixels[:350, 606:] - read_pixels(album / GRAY)[:350]).mean() < 4
    assert b"private" not in comparison.data and ESTIMATED_COLOR_TYPE.encode() in comparison.data
