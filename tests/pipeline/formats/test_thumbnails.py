import csv
import tracemalloc

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from albumen.pipeline import PhotoError
from albumen.pipeline.imaging import profiles
from albumen.pipeline.imaging.pixels import convert_to_uint8
from albumen.pipeline.readers import reading
from albumen.pipeline.readers.source_file import SourceFile
from albumen.pipeline.readers.thumbnails import read_thumbnail


def load_thumbnail(path, max_side=8192):
    image = read_thumbnail(path, max_side)
    rgb = profiles.convert_to_srgb8(image.pixels, image.profile)
    return rgb if image.alpha is None else np.dstack([rgb, convert_to_uint8(image.alpha)])


def create_scene(height=390, width=610):
    coarse = np.random.default_rng(0).integers(0, 256, (4, 5, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)


def assert_thumbnail_matches_decode(path, side, tolerance=3):
    thumbnail, original = load_thumbnail(path, side), reading.read_image(path)
    height, width = original.pixels.shape[:2]
    zoom = min(1, side / max(height, width))
    assert thumbnail.dtype == np.uint8 and thumbnail.shape[:2] == pytest.approx(
        (height * zoom, width * zoom), abs=1.5
    ), path
    assert thumbnail.shape[2] == 3 + (original.alpha is not None), path
    expected = cv2.resize(
        profiles.convert_to_srgb8(original.pixels, original.profile),
        thumbnail.shape[1::-1],
        interpolation=cv2.INTER_AREA,
    )
    assert np.abs(thumbnail[..., :3].astype(int) - expected).mean() < tolerance, path


@pytest.mark.parametrize("side", [64, 2000])
@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"byteorder": ">", "rowsperstrip": 7},
        {"compression": "lzw", "predictor": True, "rowsperstrip": 3},
        {"compression": "zlib", "tile": (48, 80), "byteorder": ">"},
        {"extratags": [(274, "H", 1, 6)]},
        {"iccprofile": profiles.create_rgb_profile([0.708, 0.292, 0.170, 0.797, 0.131, 0.046])},
    ],
    ids=["plain", "strips", "lzw", "tiles", "turned", "wide gamut"],
)
def test_a_deep_tiff_matches_the_full_decode(tmp_path, layout, side):
    tifffile.imwrite(tmp_path / "a.tif", create_scene().astype(np.uint16) * 257, photometric="rgb", **layout)
    assert_thumbnail_matches_decode(tmp_path / "a.tif", side)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_is_upright(tmp_path, orientation):
    (exif := Image.Exif())[274] = orientation
    Image.fromarray(create_scene()).save(tmp_path / "a.jpg", exif=exif)
    assert_thumbnail_matches_decode(tmp_path / "a.jpg", 100)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_cutout_keeps_its_alpha(tmp_path, name):
    Image.fromarray(np.dstack([create_scene(), np.tile(np.uint8([0, 255]).repeat(305), (390, 1))])).save(
        tmp_path / name
    )
    assert load_thumbnail(tmp_path / name, 61)[20, [10, 50], 3].tolist() == [0, 255]


def test_every_kind_of_file_matches_the_full_decode(shared):
    directory = shared / "data" / "formats"
    with (directory / "expected.csv").open(encoding="utf-8") as file:
        paths = [directory / row[0] for row in list(csv.reader(file))[1:]]
    compared = 0
    for path in paths:
        try:
            with SourceFile(path) as source:
                small = reading.read_header(source).pages[0].pixel_count < 2_000_000
            if not (small and reading.read_image(path)):
                continue
        except PhotoError:
            continue
        assert_thumbnail_matches_decode(path, 200, tolerance=6)
        compared += 1
    assert compared > 10


@pytest.mark.parametrize("layout", [{}, {"compression": "zlib", "compressionargs": {"level": 1}, "rowsperstrip": 16}])
def test_a_large_scan_is_never_held_whole(tmp_path, layout):
    tifffile.imwrite(tmp_path / "a.tif", np.full((3000, 4000), 30000, np.uint16), **layout)
    tracemalloc.start()
    try:
        thumbnail, (_, peak) = load_thumbnail(tmp_path / "a.tif", 256), tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (thumbnail == 117).all() and peak < 4_000_000


@pytest.mark.parametrize("name", ["a.jpg", "a.tif", "a.png"])
def test_a_file_that_is_cut_off_or_missing_is_an_error(tmp_path, name):
    with pytest.raises(PhotoError, match="cannot be read"):
        load_thumbnail(path := tmp_path / name)
    Image.fromarray(create_scene()).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(PhotoError, match="cut off"):
        load_thumbnail(path, 64)
