import cv2
import numpy as np
import pytest
import tifffile
from generated_damage import degrade_resolution
from PIL import Image

from albumen.models.loading import load_cpu_network
from albumen.pipeline.errors import PhotoError
from albumen.pipeline.imaging import enlargement
from albumen.pipeline.readers.reading import read_image


def enlarge(pixels, factor):
    return enlargement.enlarge_pixels(pixels, factor, load_cpu_network(f"enlarge-{factor}").run_tiles)


@pytest.mark.parametrize("factor", [1, 2, 4])
def test_soft_grainy_jpeg_comes_closer_to_its_original_than_with_lanczos(photos, factor):
    original = photos["astronaut"][:320, 80:400]
    source = degrade_resolution(original, factor)
    lanczos = cv2.resize(source, original.shape[1::-1], interpolation=cv2.INTER_LANCZOS4)
    assert cv2.PSNR(enlarge(source, factor), original) > cv2.PSNR(lanczos, original) + 0.6


def test_tiles_leave_no_seams(photos, stored, monkeypatch):
    source = stored(photos["cat"][:101, :131])
    whole = enlarge(source, 2)
    monkeypatch.setattr(enlargement, "_TILE_SIZE", 48)
    assert np.abs(enlarge(source, 2).astype(int) - whole).max() <= 1


def test_edge_gets_no_halo():
    step = cv2.GaussianBlur(np.repeat(np.uint8([[60, 190]]), 32, axis=1).repeat(64, axis=0), (0, 0), 0.8)
    result = enlarge(step[..., None], 2)
    assert 54 <= result.min() <= result.max() <= 196


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 700, 1)])
def test_tiny_and_thin_images_keep_their_tone(shape):
    assert np.abs(enlarge(np.full(shape, 100, np.uint8), 4) - 100.0).max() <= 1


def test_depth_alpha_and_physical_size_are_kept(tmp_path, run_task, context):
    ramp = np.linspace(20000, 22000, 90 * 60).reshape(60, 90).astype(np.uint16)
    pixels, path = np.dstack([ramp, ramp, ramp, 2 * ramp]), tmp_path / "scan.tif"
    tifffile.imwrite(path, pixels, photometric="rgb", extrasamples=["unassalpha"], resolution=(300, 300))
    record = run_task(path, enlarge=2, colorize=False, scan_type="photo")[""]
    result = read_image(context.temporary_directory / record.files["restored"].path)
    assert (result.pixels.shape, result.alpha.shape, result.dpi) == ((120, 180, 3), (120, 180), (600, 600))
    assert len(np.unique(result.pixels)) > 1000


def test_enlargement_past_the_limit_is_refused_before_decoding(tmp_path, run_task, context):
    Image.new("1", (9000, 7500)).save(path := tmp_path / "large.png")
    with pytest.raises(PhotoError, match="--enlarge 4 it would have 1,080 megapixels"):
        run_task(path, enlarge=4)
    assert context.decode_count == 0
