"""The memory ceiling depends on the estimates in headers."""

import json
import os
import subprocess
import sys

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from encoded_files import (
    create_large_xmp,
    create_pdf_page,
    create_png_info,
    encode_dng,
    encode_pdf,
    encode_pnm,
    encode_psd,
)
from PIL import Image

SIDE = 1100
MEASUREMENT_SCRIPT = """
import gc, json, pathlib, re, sys
from albumen.pipeline.readers import reading
from albumen.pipeline.readers.source_file import SourceFile
def read_memory(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
for path in sys.argv[1:]:
    data = pathlib.Path(path).read_bytes()
    header = reading.read_header(source := SourceFile.from_bytes(data))
    gc.collect()
    pathlib.Path("/proc/self/clear_refs").write_text("5")
    before = read_memory("VmRSS")
    reading.decode_page(source)
    estimate = header.pages[0].byte_count * header.pages[0].memory_factor + header.metadata_bytes
    print(json.dumps([read_memory("VmHWM") - before, estimate]))
"""


def create_samples(directory, side):
    """Write one file per layout, with orientation 6 where the format supports it."""
    directory.mkdir()
    rgba = cv2.resize(np.random.default_rng(0).integers(0, 255, (9, 9, 4), np.uint8), (side + 16, side))
    rgb, exif, orientation_tag = rgba[..., :3].copy(), Image.Exif(), {"extratags": [(274, "H", 1, 6)]}
    exif[274] = 6
    for name, mode, options in [
        ("plain.jpg", "RGB", {}),
        ("progressive.jpg", "RGB", {"progressive": True, "subsampling": 0}),
        ("cmyk.jpg", "CMYK", {"progressive": True}),
        ("plain.png", "RGB", {}),
        ("alpha.png", "RGBA", {}),
        ("keyed.png", "L", {"transparency": 100}),
        ("lossy.webp", "RGBA", {"method": 0}),
        ("lossless.webp", "RGB", {"method": 0, "lossless": True, "quality": 0}),
        ("plain.avif", "RGB", {"speed": 10, "subsampling": "4:4:4"}),
        ("plain.jp2", "RGB", {}),
        ("grey.jp2", "L", {}),
        ("plain.bmp", "RGB", {}),
        ("bits.bmp", "1", {}),
        ("keyed.gif", "L", {"transparency": 100}),
        ("fax.tif", "1", {"compression": "group4", "strip_size": 1 << 30}),
        ("luma.tif", "YCbCr", {"compression": "tiff_lzw"}),
    ]:
        image = Image.fromarray(rgba if mode == "RGBA" else rgb).convert(mode)
        image.save(directory / name, exif=exif.tobytes(), compress_level=1, **options)
    deep, planes = rgb * np.uint16(257), rgba.transpose(2, 0, 1)
    tifffile.imwrite(directory / "deep.tif", deep, byteorder=">")
    tifffile.imwrite(
        directory / "strip.tif", deep, compression="lzw", predictor=True, rowsperstrip=side, **orientation_tag
    )
    tifffile.imwrite(directory / "alpha.tif", planes, photometric="rgb", planarconfig="separate", **orientation_tag)
    tifffile.imwrite(
        directory / "cmyk.tif",
        np.dstack([rgba, rgb[..., 0]]),
        photometric="separated",
        planarconfig="contig",
        extrasamples=[2],
        **orientation_tag,
    )
    tifffile.imwrite(directory / "lab.tif", rgb, photometric="cielab", **orientation_tag)
    tifffile.imwrite(directory / "float.tif", rgb / np.float32(255), photometric="rgb", **orientation_tag)
    tifffile.imwrite(directory / "packed.tif", deep >> 4, photometric="rgb", bitspersample=12, rowsperstrip=side)
    tifffile.imwrite(
        directory / "palette.tif",
        rgb[..., 0],
        colormap=np.arange(768, dtype=np.uint16).reshape(3, 256),
        **orientation_tag,
    )
    (directory / "deep.png").write_bytes(imagecodecs.png_encode(deep, 1))
    (directory / "deep.ppm").write_bytes(encode_pnm(deep))
    (directory / "deep.psd").write_bytes(encode_psd(deep, compression=1))
    (directory / "deep.jxl").write_bytes(imagecodecs.jpegxl_encode(deep, effort=1, lossless=True))
    (directory / "lossy.jxl").write_bytes(imagecodecs.jpegxl_encode(rgb, effort=1, distance=2))
    (directory / "bayer.dng").write_bytes(encode_dng(rgb, orientation=6))
    (directory / "flate.pdf").write_bytes(encode_pdf([create_pdf_page(deep)]))
    Image.new("L", (8, 8)).save(
        directory / "xmp.png",
        pnginfo=create_png_info(b"iTXt", b"XML:com.adobe.xmp" + bytes(5) + create_large_xmp(side * 10)),
    )
    return sorted(directory.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory from /proc")
def test_decoding_takes_no_more_than_the_header_predicts(tmp_path):
    # The small files load each codec first. The allocator is configured to return freed memory immediately.
    small, large = create_samples(tmp_path / "small", 64), create_samples(tmp_path / "large", SIDE)
    environment = os.environ | {"MALLOC_MMAP_THRESHOLD_": "65536"}
    lines = subprocess.check_output(
        [sys.executable, "-c", MEASUREMENT_SCRIPT, *small, *large], env=environment
    ).splitlines()
    measured = {path.name: json.loads(line) for path, line in zip(large, lines[len(small) :], strict=True)}
    assert {name: (used, reported) for name, (used, reported) in measured.items() if used > reported + 1_500_000} == {}
