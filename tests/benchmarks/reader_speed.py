"""Compare each reader's CPU time with its library's bare decode: `PYTHONPATH=tests/helpers python reader_speed.py`."""

import io
import tempfile
import time
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pypdfium2
import rawpy
import simplejpeg
import tifffile
from encoded_files import create_pdf_page, encode_dng, encode_image, encode_pdf, encode_pnm, encode_psd, encode_tiff
from PIL import Image
from synthetic_scans import create_scan

from albumen.pipeline.readers.reading import read_image

SIZES = (480, 320), (4000, 3000)


def decode_raw(data):
    with rawpy.imread(io.BytesIO(data)) as raw:
        return raw.postprocess(use_camera_wb=True, no_auto_bright=True, output_bps=16)


def decode_pdf(data):
    with pypdfium2.PdfDocument(data) as pdf:
        return next(pdf[0].get_objects()).get_bitmap().to_numpy().copy()


FORMATS = {
    "jpg": (lambda rgb: encode_image("JPEG", rgb, quality=92), simplejpeg.decode_jpeg),
    "tif": (lambda rgb: encode_tiff(rgb * np.uint16(257)), lambda data: tifffile.imread(io.BytesIO(data))),
    "dng": (encode_dng, decode_raw),
    "pdf": (lambda rgb: encode_pdf([create_pdf_page(rgb, encoding="DCTDecode")]), decode_pdf),
    "jxl": (lambda rgb: imagecodecs.jpegxl_encode(rgb, distance=1, effort=3), imagecodecs.jpegxl_decode),
    "ppm": (encode_pnm, lambda data: cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)),
    "psd": (lambda rgb: encode_psd(rgb, compression=1), lambda data: np.array(Image.open(io.BytesIO(data)))),
}


def measure_cpu_seconds(function, repeat_count):
    """Return the minimum over `repeat_count` calls."""
    durations = []
    for _ in range(repeat_count):
        start = time.process_time()
        function()
        durations.append(time.process_time() - start)
    return min(durations)


def main():
    with tempfile.TemporaryDirectory() as directory:
        for width, height in SIZES:
            rgb = tifffile.imread(create_scan(Path(directory, "scan.tif"), width, height, seed=1))
            for suffix, (encode, decode) in FORMATS.items():
                (path := Path(directory, f"a.{suffix}")).write_bytes(encode(rgb))
                repeat_count = 15 if width < 1000 else 2
                ours = measure_cpu_seconds(lambda path=path: read_image(path), repeat_count)
                bare = measure_cpu_seconds(lambda path=path, decode=decode: decode(path.read_bytes()), repeat_count)
                print(
                    f"{suffix} {width} x {height}: {ours * 1000:.1f} ms, bare {bare * 1000:.1f} ms, {ours / bare:.2f}x"
                )


if __name__ == "__main__":
    main()
