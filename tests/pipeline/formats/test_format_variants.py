"""Files as scanners, editors and phones really save them."""

import io
import struct
import zlib

import exiftool
import imagecodecs
import numpy as np
import pytest
from encoded_files import PHOTO, create_png_info, decode_bytes, encode_image, encode_tiff
from PIL import Image, PngImagePlugin

from albumen.pipeline import PhotoError
from albumen.pipeline.imaging import profiles
from albumen.pipeline.imaging.image import DecodedImage
from albumen.pipeline.readers import reading
from albumen.pipeline.readers.source_file import SourceFile
from albumen.pipeline.writers.row_source import RowSource
from albumen.pipeline.writers.writing import write_image

JPEG, PROGRESSIVE = encode_image("JPEG", quality=95), encode_image("JPEG", quality=95, progressive=True)
IRREGULAR_JPEGS = {
    "progressive": PROGRESSIVE,
    "no end marker": JPEG[:-2],
    "a video after it": JPEG + b"\0\0\0\x18ftypmp42 video \xff\xd9" * 50,
    "stray bytes": JPEG.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1),
    "restart markers": encode_image("JPEG", quality=95, restart_marker_blocks=2),
    "not YCbCr": encode_image("JPEG", quality=95, keep_rgb=True),
    "a gain map": encode_image("MPO", quality=95, save_all=True, append_images=[Image.new("L", (8, 8))]),
}
EQUIVALENT_FILES = {
    **IRREGULAR_JPEGS,
    "float": encode_tiff(PHOTO / np.float32(255), photometric="rgb", compression="zlib", predictor=True),
    "half float": encode_tiff((PHOTO / 255).astype(np.float16), photometric="rgb"),
    "float up to 255": encode_tiff(PHOTO.astype(np.float32), photometric="rgb"),
    "float up to 65535": encode_tiff(PHOTO * np.float32(257), photometric="rgb"),
    "32 bits": encode_tiff(PHOTO * np.uint32(0x01010101), photometric="rgb"),
    "12 bits": encode_tiff(PHOTO * np.uint16(16), bitspersample=12, photometric="rgb"),
    "planar tiles": encode_tiff(PHOTO.transpose(2, 0, 1), photometric="rgb", planarconfig="separate", tile=(16, 16)),
    "JPEG in TIFF": encode_tiff(PHOTO, compression="jpeg", compressionargs={"level": 95}),
    "Zstandard": encode_tiff(PHOTO, compression="zstd"),
    "YCbCr": encode_image("TIFF", Image.fromarray(PHOTO).convert("YCbCr")),
    "YCbCr in LZW": encode_image("TIFF", Image.fromarray(PHOTO).convert("YCbCr"), compression="tiff_lzw"),
    "PNG with a tail": encode_image("PNG") + bytes(100),
    "codestream": encode_image("JPEG2000", no_jp2=True),
    "10-bit AVIF": imagecodecs.avif_encode(PHOTO * np.uint16(4), 95, bitspersample=10, speed=10),
    "lossless WebP": encode_image("WEBP", lossless=True),
    "animated WebP": encode_image("WEBP", lossless=True, save_all=True, append_images=[Image.new("RGB", (96, 64))]),
    "a grey profile on colour": encode_image("PNG", icc_profile=imagecodecs.cms_profile("gray", gamma=1.0)),
    "a cut profile": encode_image("JPEG", quality=95, icc_profile=profiles.SRGB[:200]),
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_variant_decodes_to_the_same_pixels(source_directory, rewrite_file, name):
    (source_directory / "a").write_bytes(EQUIVALENT_FILES[name])
    image = reading.read_image(rewrite_file(source_directory / "a"))
    assert image.alpha is None
    assert np.abs(profiles.convert_to_srgb8(image.pixels, image.profile).astype(int) - PHOTO).mean() < 2.5


@pytest.mark.parametrize("name", IRREGULAR_JPEGS)
def test_an_unchanged_jpeg_is_not_compressed_again_and_loses_its_trailing_data(source_directory, rewrite_file, name):
    (source_directory / "a.jpg").write_bytes(IRREGULAR_JPEGS[name])
    result = rewrite_file(source_directory / "a.jpg")
    assert np.array_equal(np.array(Image.open(result)), reading.read_image(source_directory / "a.jpg").pixels)
    assert Image.open(result).format == "JPEG" and b"video" not in result.read_bytes()


@pytest.mark.parametrize(
    "original",
    [
        JPEG,
        PROGRESSIVE,
        IRREGULAR_JPEGS["stray bytes"],
        encode_image("JPEG", Image.fromarray(PHOTO).convert("CMYK")),
        encode_tiff(PHOTO),
        encode_tiff(PHOTO, compression="lzw", tile=(16, 16)),
        *map(encode_image, ("PNG", "WEBP", "JPEG2000", "AVIF", "BMP", "GIF")),
    ],
    ids=lambda data: reading.read_header(SourceFile.from_bytes(data)).format,
)
def test_a_file_that_is_cut_off_anywhere_is_refused(original):
    between_scans = [original.rindex(b"\xff\xc4")] if original is PROGRESSIVE else []
    for length in [*np.linspace(1, len(original) * 0.95, 12, dtype=int), *between_scans]:
        with pytest.raises(PhotoError, match=r"cut off|not a picture"):
            decode_bytes(original[:length])


@pytest.mark.parametrize("compression", ["raw", "group4", "packbits"])
def test_one_bit_scans_become_black_and_white(compression):
    ink = PHOTO[:, :93, 0] > 128
    assert np.array_equal(decode_bytes(encode_image("TIFF", ink, compression=compression)).pixels[..., 0], ink * 255)
    assert np.array_equal(decode_bytes(encode_image("PNG", ink)).pixels[..., 0], ink * 255)


@pytest.mark.parametrize(("mode", "key"), [("L", 0), ("RGB", (0, 0, 0)), ("P", 0), ("I;16", 0)])
def test_a_pngs_transparent_color_becomes_alpha(mode, key):
    image = Image.new(mode, (8, 8), 200)
    image.paste(key, (0, 0, 4, 8))
    if mode == "P":
        image.putpalette(list(range(256)) * 3)
    alpha = decode_bytes(encode_image("PNG", image, transparency=key)).alpha
    assert not alpha[:, :4].any() and alpha[:, 4:].all()


def test_an_interlaced_png_is_read():
    passes = (0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)
    lines = b"".join(b"\0" + row.tobytes() for y, x, down, across in passes for row in PHOTO[y::down, x::across])
    (file := io.BytesIO()).write(b"\x89PNG\r\n\x1a\n")
    header = struct.pack(">IIBBBBB", 96, 64, 8, 2, 0, 0, 1)
    for format_name, body in {b"IHDR": header, b"IDAT": zlib.compress(lines), b"IEND": b""}.items():
        PngImagePlugin.putchunk(file, format_name, body)
    assert np.array_equal(decode_bytes(file.getvalue()).pixels, PHOTO)


@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 3)])
def test_a_pngs_gamma_is_passed_on_or_becomes_a_profile(source_directory, rewrite_file, shape):
    (source_directory / "a.png").write_bytes(
        encode_image("PNG", np.full(shape, 55, np.uint8), pnginfo=create_png_info(b"gAMA", struct.pack(">I", 100_000)))
    )
    assert Image.open(rewrite_file(source_directory / "a.png")).info["gamma"] == 1
    for format_name in ("jpeg", "tiff", "webp"):
        image = reading.read_image(rewrite_file(source_directory / "a.png", format_name))
        assert profiles.convert_to_srgb8(image.pixels, image.profile) == pytest.approx(128, abs=2)


def test_stated_primaries_become_a_profile(source_directory, rewrite_file):
    p3 = struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
    (source_directory / "a.png").write_bytes(encode_image("PNG", pnginfo=create_png_info(b"cHRM", p3)))
    (source_directory / "b.avif").write_bytes(encode_image("AVIF").replace(b"nclx\0\x01", b"nclx\0\x0c"))
    for name in ("a.png", "b.avif"):
        assert exiftool.read_tags(rewrite_file(source_directory / name))["ICC_Profile:RedMatrixColumn"].startswith(
            "0.51"
        )


def test_premultiplied_alpha_is_undone():
    stored = np.full((8, 8, 4), (50, 25, 100, 128), np.uint8)
    image = decode_bytes(encode_tiff(stored, photometric="rgb", extrasamples=["assocalpha"]))
    assert image.pixels[0, 0].tolist() == [100, 50, 199] and image.alpha[0, 0] == 128


@pytest.mark.parametrize(("max_side", "width"), [(49, 96), (48, 48), (14, 24), (2, 12)])
def test_a_jpeg_is_decoded_no_larger_than_needed(max_side, width):
    image = decode_bytes(encode_image("JPEG", dpi=(96, 96)), max_side=max_side)
    assert image.pixels.shape == (width * 2 // 3, width, 3) and image.dpi == (width, width)


def test_a_format_that_cannot_hold_the_image_falls_back_to_png(source_directory, rewrite_file):
    Image.new("L", (17_000, 2)).save(source_directory / "long.tif")
    Image.new("LA", (8, 8), (9, 9)).save(source_directory / "clear.tif")
    assert (
        rewrite_file(source_directory / "long.tif", "webp").suffix
        == rewrite_file(source_directory / "clear.tif", "jpeg").suffix
        == ".png"
    )


@pytest.mark.parametrize("byte_order", "<>")
def test_large_uncompressed_tiff_is_decoded_in_place_without_changing_the_source(tmp_path, byte_order):
    pixels = np.random.default_rng(0).integers(0, 65536, (800, 1000, 3), np.uint16)
    (path := tmp_path / "a.tif").write_bytes(data := encode_tiff(pixels, byteorder=byte_order))
    with SourceFile(path) as source:
        buffer, image = source.read_buffer(), reading.decode_page(source)
        assert np.shares_memory(image.pixels, buffer) and np.array_equal(image.pixels, pixels)
        image.pixels[:] = 0
        assert source.read_bytes() == data and np.array_equal(reading.decode_page(source).pixels, pixels)


def test_transparent_strips_are_written():
    pixels = np.zeros((900, 600, 4), np.uint16)
    pixels[400:420, 5] = 9000
    write_image(file := io.BytesIO(), RowSource.from_image(DecodedImage.from_samples(pixels)), "tiff")
    assert np.array_equal(imagecodecs.tiff_decode(file.getvalue()), pixels)
