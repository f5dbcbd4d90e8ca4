"""Raw, PDF, JPEG XL, PNM and PSD."""

import struct

import exiftool
import imagecodecs
import numpy as np
import pytest
from encoded_files import (
    PHOTO,
    create_pdf_page,
    create_xmp_packet,
    decode_bytes,
    encode_dng,
    encode_image,
    encode_pdf,
    encode_pnm,
    encode_psd,
    encode_tiff,
)
from PIL import Image

from albumen.pipeline import PhotoError
from albumen.pipeline.imaging import profiles
from albumen.pipeline.readers import header, reading
from albumen.pipeline.readers.source_file import SourceFile

DEEP = PHOTO * np.uint16(257) + np.arange(96, dtype=np.uint16)[:, None]
GRAY, BITS = PHOTO[..., 0], PHOTO[:, :93, 0] > 128
SELECTION = np.dstack([PHOTO, GRAY])
EXACT_FILES = {
    "pgm": (encode_pnm(GRAY), GRAY),
    "ppm": (encode_pnm(PHOTO), PHOTO),
    "16-bit ppm": (encode_pnm(DEEP), DEEP),
    "plain ppm": (encode_pnm(DEEP, plain=True), DEEP),
    "pgm with maximum 15": (encode_pnm(GRAY // 17, 15), GRAY // 17 * 17),
    "pbm": (encode_image("PPM", BITS), BITS * np.uint8(255)),
    "gray psd": (encode_psd(GRAY, mode=1), GRAY),
    **{f"16-bit psd, compression {code}": (encode_psd(DEEP, compression=code), DEEP) for code in range(4)},
    "psb": (encode_psd(PHOTO, compression=1, layer_count=2, version=2), PHOTO),
    "psd with a saved selection": (encode_psd(SELECTION, compression=1, layer_count=1), PHOTO),
    "cmyk psd": (encode_psd(np.dstack([PHOTO, np.full_like(GRAY, 255)]), mode=4), PHOTO),
    "jxl": (imagecodecs.jpegxl_encode(GRAY, lossless=True, effort=1), GRAY),
    "16-bit jxl": (imagecodecs.jpegxl_encode(DEEP, lossless=True, effort=1, usecontainer=True), DEEP),
    "pdf": (encode_pdf([create_pdf_page(PHOTO)]), PHOTO),
    "16-bit pdf": (encode_pdf([create_pdf_page(DEEP)]), DEEP),
    "jpx pdf": (encode_pdf([create_pdf_page(PHOTO, encoding="JPXDecode")]), PHOTO),
    "1-bit pdf": (encode_pdf([create_pdf_page(BITS)]), BITS * np.uint8(255)),
    "stencil pdf": (encode_pdf([create_pdf_page(BITS, entries="/ImageMask true")]), BITS * np.uint8(255)),
}


def compute_error(image, expected=PHOTO):
    return np.abs(profiles.convert_to_srgb8(image.pixels, image.profile).astype(int) - expected).mean()


@pytest.mark.parametrize("name", EXACT_FILES)
def test_lossless_file_keeps_its_pixels_and_depth(source_directory, rewrite_file, name):
    data, expected = EXACT_FILES[name]
    (source_directory / "a").write_bytes(data)
    image = reading.read_image(rewrite_file(source_directory / "a"))
    assert image.pixels.dtype == expected.dtype and image.alpha is None
    assert np.array_equal(image.pixels, np.atleast_3d(expected))


@pytest.mark.parametrize("name", EXACT_FILES)
def test_truncated_file_is_refused(name):
    data, _ = EXACT_FILES[name]
    with pytest.raises(PhotoError, match="cut off"):
        decode_bytes(data[: len(data) // 2])


@pytest.mark.parametrize(
    "data",
    [
        b"P5 60000 60000 255\n",
        encode_psd(GRAY, mode=1).replace(struct.pack(">II", 64, 96), struct.pack(">II", 60000, 60000)),
        EXACT_FILES["pdf"][0].replace(b"/Width 96 /Height 64", b"/Width 60000 /Height 60000"),
    ],
    ids=["pnm", "psd", "pdf"],
)
def test_pixel_limit_is_enforced_from_the_header(data):
    with pytest.raises(PhotoError, match="1 gigapixel"):
        reading.read_header(SourceFile.from_bytes(data))


@pytest.mark.parametrize(
    "data", [encode_pdf([create_pdf_page(GRAY)] * 3), encode_tiff(np.stack([GRAY] * 5))], ids=["pdf", "tiff"]
)
def test_page_limit_is_enforced(monkeypatch, data):
    monkeypatch.setattr(header, "MAX_PAGE_COUNT", 2)
    with pytest.raises(PhotoError, match="limit of 2 pages"):
        reading.read_header(SourceFile.from_bytes(data))


def test_psd_keeps_its_resolution_metadata_and_transparency():
    blended = np.full((8, 8, 4), (177, 152, 227, 128), np.uint8)
    xmp = create_xmp_packet("<dc:identifier>12</dc:identifier>").encode()
    for version in (1, 2):
        image = decode_bytes(
            encode_psd(blended, layer_count=-1, version=version, resources={1060: xmp, 1028: b"\x1c\x02\x05\0\x04Barn"})
        )
        assert image.pixels[0, 0] == pytest.approx([100, 50, 199], abs=1) and image.alpha[0, 0] == 128
        assert image.metadata.description.title == "Barn"
        assert (image.dpi, image.metadata.description.identifier, image.flags) == ((300, 300), "12", [])


def test_psd_without_a_composite_is_refused():
    with pytest.raises(PhotoError, match="Maximize compatibility"):
        decode_bytes(encode_psd(PHOTO, resources={1057: b"\0\0\0\1\0"}))


def test_float_psd_is_linear_light():
    assert compute_error(decode_bytes(encode_psd(profiles.decode_srgb(PHOTO / 255)))) < 0.5


@pytest.mark.parametrize("name", ["a.dng", "a.NEF", "a.tif"])
@pytest.mark.parametrize("bayer", [True, False])
def test_raw_is_developed_with_its_white_balance(source_directory, rewrite_file, name, bayer):
    (source_directory / name).write_bytes(encode_dng(np.rot90(PHOTO), bayer=bayer, orientation=6))
    image = reading.read_image(result := rewrite_file(source_directory / name))
    assert result.suffix == ".tif" and image.pixels.dtype == np.uint16 and compute_error(image) < 3
    tags = exiftool.read_tags(result)
    assert tags["IFD0:Artist"] == "Studio A" and tags["File:FileType"] == "TIFF" and "IFD0:ColorMatrix1" not in tags


def test_raw_thumbnail_is_decoded_at_half_size():
    assert decode_bytes(encode_dng(PHOTO), "a.dng", max_side=40).pixels.shape == (32, 48, 3)


def test_scanner_raw_that_is_an_ordinary_tiff_is_read():
    assert compute_error(decode_bytes(encode_tiff(DEEP), "a.fff")) < 1


def test_truncated_raw_is_refused():
    with pytest.raises(PhotoError, match="cut off"):
        decode_bytes(encode_dng(PHOTO)[:6000], "a.dng")


def test_lossy_jpeg_xl_keeps_its_colors():
    profile = profiles.create_rgb_profile([0.64, 0.33, 0.21, 0.71, 0.15, 0.06], gamma=1 / 2.2)
    for lossless in (False, True):
        data = imagecodecs.jpegxl_encode(PHOTO // 2 + 60, distance=0.5, lossless=lossless, iccprofile=profile, effort=3)
        assert compute_error(decode_bytes(data), profiles.convert_to_srgb8(PHOTO // 2 + 60, profile)) < 2


def test_repacked_jpeg_is_not_compressed_again(source_directory, rewrite_file):
    (exif := Image.Exif())[315] = "Studio A"
    (source_directory / "a.jxl").write_bytes(imagecodecs.jpegxl_encode_jpeg(jpeg := encode_image("JPEG", exif=exif)))
    image = reading.read_image(result := rewrite_file(source_directory / "a.jxl"))
    assert result.suffix == ".jpg" and np.array_equal(image.pixels, decode_bytes(jpeg).pixels)
    assert (
        image.metadata.description.creator
        == reading.read_metadata(source_directory / "a.jxl").description.creator
        == "Studio A"
    )


def test_compressed_jpeg_xl_metadata_is_read():
    box = b"brobxml " + imagecodecs.brotli_encode(create_xmp_packet("<dc:identifier>12</dc:identifier>").encode())
    image = decode_bytes(EXACT_FILES["16-bit jxl"][0] + (len(box) + 4).to_bytes(4) + box)
    assert image.metadata.description.identifier == "12"


def test_each_pdf_page_gives_its_embedded_image(source_directory, run_job):
    pages = [
        create_pdf_page(PHOTO, encoding="DCTDecode"),
        create_pdf_page(np.rot90(PHOTO), encoding="DCTDecode", rotate=90),
        create_pdf_page(PHOTO[::-1], content="{w} 0 0 -{h} 0 {h} cm /Im Do"),
        create_pdf_page(np.rot90(PHOTO), content="0 -{w} {h} 0 0 {w} cm /Im Do", transpose_page=True),
        create_pdf_page(PHOTO, content="{w} 0 0 {h} 0 0 cm /Im Do /Im Do"),
    ]
    (source_directory / "a.pdf").write_bytes(encode_pdf(pages, "/Title (Album 3)"))
    photos = list(run_job().values())
    assert [photo.output_path.suffix for photo in photos] == [".jpg", ".jpg", ".png", ".png", ".png"]
    assert ["page-rendered" in photo.flags for photo in photos] == [False] * 4 + [True]
    for photo in photos:
        image = reading.read_image(photo.output_path)
        assert compute_error(image) < 2.5 and image.dpi == pytest.approx((300, 300), abs=0.01), photo.part
        assert image.metadata.description.title == "Album 3"


def test_pdf_redaction_box_is_applied():
    page = create_pdf_page(PHOTO, content="q {w} 0 0 {h} 0 0 cm /Im Do Q 0 0 {w} 8 re f")
    image = decode_bytes(encode_pdf([page]))
    assert image.flags == ["page-rendered"] and image.pixels[-5:].max() == 0 and image.pixels[:5].max() > 0


def test_pdf_picture_is_cropped_to_its_page():
    page = create_pdf_page(PHOTO, content="2 0 0 2 0 0 cm {w} 0 0 {h} 0 0 cm /Im Do")
    assert decode_bytes(encode_pdf([page])).flags == ["page-rendered"]


@pytest.mark.parametrize(
    "content",
    ["0 0 {w} {h} re f {w} 0 0 {h} 0 0 cm /Im Do", "q {w} 0 0 {h} 0 0 cm /Im Do Q BT /F1 4 Tf 3 Tr 2 2 Td (a) Tj ET"],
    ids=["background", "invisible text"],
)
def test_pdf_picture_is_extracted_if_nothing_conceals_it(content):
    assert np.array_equal(decode_bytes(encode_pdf([create_pdf_page(PHOTO, content=content)])).pixels, PHOTO)


def test_pdf_without_images_is_refused():
    with pytest.raises(PhotoError, match="no scanned picture"):
        decode_bytes(encode_pdf([create_pdf_page(PHOTO, content="0 0 9 9 re f")]))
