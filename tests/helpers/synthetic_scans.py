"""Generated source images for tests and benchmarks."""

import re
import zlib
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image

from albumen import assets

STRIP_HEIGHT = 256


def create_scan(path, width=96, height=64, *, seed=None, bit_depth=8):
    """Write a unique, grainy sepia print in the format that the suffix of `path` names."""
    # The default seed omits pytest's run number, so that a test gets the same pixels on every run.
    seed_text = re.sub(r".*pytest-\d+(/popen-gw\d+)?", "", ascii(str(path)))
    rng = np.random.default_rng(zlib.crc32(seed_text.encode()) if seed is None else seed)
    sample = np.array(Image.open(rng.choice(sorted(assets.SAMPLES.glob("*.jpg")))).convert("RGB"))
    top, left = rng.integers(0, 40, 2)
    resized = cv2.resize(sample[top:, left:], (width, height), interpolation=cv2.INTER_CUBIC)
    scale, dtype = {8: (1, np.uint8), 16: (257, np.uint16)}[bit_depth]
    pixels = np.empty(resized.shape, dtype)
    for row in range(0, height, STRIP_HEIGHT):
        strip = resized[row : row + STRIP_HEIGHT]
        grain = cv2.GaussianBlur(rng.standard_normal(strip.shape[:2], np.float32), (0, 0), 0.6)[..., None] * 8
        pixels[row : row + STRIP_HEIGHT] = (strip + grain).clip(0, 255) * scale
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    format_name = Image.registered_extensions().get(path.suffix.lower(), "JPEG")
    with path.open("wb") as file:
        if format_name == "TIFF":
            tifffile.imwrite(tifffile.FileHandle(file, name="scan"), pixels, resolution=(600, 600))
        else:
            Image.fromarray(pixels).save(file, format_name, quality=92, compress_level=1)
    return path


def create_scans(directory, count, width=96, height=64, suffix=".jpg", **options):
    return [create_scan(Path(directory, f"{index:03}{suffix}"), width, height, **options) for index in range(count)]
