"""Complete files that break their format's rules, damaged files, and color declared without a profile."""

import io

import exiftool
import imagecodecs
import numpy as np
import pytest
import simplejpeg
import tifffile
from encoded_files import PHOTO, create_png_info, create_xmp_packet, decode_bytes, encode_image, encode_tiff
from PIL import Image

from albumen.pipeline import PhotoError
from albumen.pipeline.imaging import profiles
from albumen.pipeline.metadata import jpeg_segments
from albumen.pipeline.readers import reading
from albumen.pipeline.readers.source_file import SourceFile
from albumen.pipeline.writers.access_copies import create_srgb_copy

JPEG, PROGRESSIVE = encode_image("JPEG", quality=95), encode_image("JPEG", quality=95, progressive=True)
NOISE = np.random.default_rng(0).integers(0, 256, (128, 128), np.uint8)


def add_dnl_marker(header_height):
    offset = JPEG.index(b"\xff\xc0") + 5
    return JPEG[:offset] + header_height.to_bytes(2) + JPEG[offset + 2 : -2] + b"\xff\xdc\0\4\0\x40\xff\xd9"


def insert_segments(*payloads):
    return (
        JPEG[:20]
        + b"".join(jpeg_segments.encode_segment(jpeg_segments.APP1, payload) for payload in payloads)
        + JPEG[20:]
    )


def encode_exif(tags):
    (exif := Image.Exif()).update(tags)
    return exif.tobytes()


@pytest.mark.parametrize(
    "data",
    [
        *map(add_dnl_marker, (0, 65535, 4000)),
        PROGRESSIVE[:-2],
        JPEG.replace(b"\x03\x11\0\x3f\0", b"\x03\x11\0\0\0"),
        JPEG[:-2] + bytes(300) + JPEG[-2:],
        JPEG.replace(b"\xff\xdb", b"abc\xff\xdb", 1),
    ],
    ids=["dnl 0", "dnl 65535", "dnl 4000", "no end marker", "invalid scan header", "padding", "stray header bytes"],
)
def test_irregular_jpeg_gives_a_regular_one_with_the_same_pixels(source_directory, rewrite_file, data):
    assert data != JPEG
    (source_directory / "a.jpg").write_bytes(data)
    result = rewrite_file(source_directory / "a.jpg").read_bytes()
    assert reading.read_image(source_directory / "a.jpg").flags == [] and result.endswith(b"\xff\xd9")
    assert np.array_equal(simplejpeg.decode_jpeg(result, strict=True), simplejpeg.decode_jpeg(JPEG))


def test_arithmetic_jpeg_gets_huffman_coding(source_directory, rewrite_file):
    # An empty arithmetic-coded scan is valid: the decoder supplies zero bytes.
    flat = encode_image("JPEG", np.full((8, 8), 128, np.uint8))
    data = flat[: flat.index(b"\xff\xda") + 10].replace(b"\xff\xc0", b"\xff\xc9") + b"\xff\xd9"
    (source_directory / "a.jpg").write_bytes(data)
    markers = {
        segment.marker
        for segment in jpeg_segments.iterate_segments(rewrite_file(source_directory / "a.jpg").read_bytes())
    }
    assert 0xC0 in markers and 0xC9 not in markers


@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 4}])
def test_decayed_jpeg_is_flagged_or_refused(options):
    data = encode_image("JPEG", NOISE, quality=95, **options)
    for offset in (2000, 5000, 9000):
        try:
            image = decode_bytes(data[:offset] + bytes(1024) + data[offset + 1024 :])
        except PhotoError as error:
            assert "damaged" in str(error)
        else:
            assert image.flags == ["damaged-source"] and image.original_bytes is None


def test_progressive_jpeg_without_its_last_scan_is_flagged():
    assert decode_bytes(PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xc4")] + b"\xff\xd9").flags == ["damaged-source"]


@pytest.mark.parametrize("options", [{}, {"rowsperstrip": 7}, {"rowsperstrip": 7, "planarconfig": "separate"}])
def test_zero_strip_byte_counts_are_computed(options):
    file = io.BytesIO(
        encode_tiff(PHOTO.transpose(2, 0, 1) if "planarconfig" in options else PHOTO, photometric="rgb", **options)
    )
    with tifffile.TiffFile(file) as tiff:
        (tag := tiff.pages.first.tags["StripByteCounts"]).overwrite([0] * tag.count)
    assert np.array_equal(decode_bytes(file.getvalue()).pixels, PHOTO)
    with pytest.raises(PhotoError, match="cut off"):
        decode_bytes(file.getvalue()[:-100])


@pytest.mark.parametrize("attributes", ["", 'xmp:Rating="2"', 'xmp:Label="a" xmp:Label="b"'])
@pytest.mark.parametrize("format_name", ["JPEG", "TIFF", "WEBP"])
def test_duplicate_xmp_properties_are_merged(format_name, attributes):
    subject = "<dc:subject><rdf:Bag><rdf:li>{}</rdf:li></rdf:Bag></dc:subject>"
    body = "<xmp:Rating>3</xmp:Rating><xmp:Rating>4</xmp:Rating>" + subject.format("fence") + subject.format("sign")
    packet = create_xmp_packet(body, attributes).encode()
    image = decode_bytes(encode_image(format_name, xmp=packet, tiffinfo={700: packet}))
    assert image.metadata.description.keywords == ("fence", "sign") and not image.flags


@pytest.mark.parametrize("step", [1, -1])
def test_two_exif_segments_are_merged(step):
    segments = encode_exif({33432: "Public domain", 274: 1}), encode_exif({315: "Studio A", 274: 6})
    image = decode_bytes(insert_segments(*segments[::step]))
    assert (image.metadata.description.creator, image.metadata.description.rights) == ("Studio A", "Public domain")
    assert image.pixels.shape[:2] == (96, 64)


def test_extended_xmp_is_matched_by_its_guid():
    current, stale = (create_xmp_packet(f"<dc:identifier>{text}</dc:identifier>").encode() for text in ("new", "old"))
    main = create_xmp_packet("", f'xmpNote:HasExtendedXMP="{jpeg_segments.compute_guid(current).decode()}"')
    data = jpeg_segments.insert_extended_xmp(encode_image("JPEG", xmp=main.encode()), stale)
    assert decode_bytes(data).metadata.description.identifier is None
    image = decode_bytes(jpeg_segments.insert_extended_xmp(data, current))
    assert image.metadata.description.identifier == "new" and not image.flags


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Häuser gegenüber der Bäckerei", "mac_roman"),
        ("Café près de l'église", "mac_roman"),
        ("Ślub w Łodzi", "cp1250"),
        ("Dům u řeky", "cp1250"),
        ("Дом у реки", "cp1251"),
        ("Müller à Málaga – “1935”", "cp1252"),
        ("Señor Peña’s café", "cp1252"),
        ("Łódź", "utf-8"),
    ],
)
def test_iptc_without_a_character_set_is_decoded(text, encoding):
    record = b"\x1c\x02\x78" + len(stored := text.encode(encoding)).to_bytes(2) + stored
    image = decode_bytes(encode_tiff(PHOTO, extratags=[(33723, "B", len(record), record)]))
    assert image.metadata.description.caption == text
    assert image.flags == ([] if encoding in ("cp1252", "utf-8") else ["unsure-encoding"])


@pytest.mark.parametrize("big", [False, True])
def test_linear_scan_is_encoded_or_flagged(source_directory, big):
    linear = (profiles.decode_srgb(PHOTO / 255) * 65535).round().astype(np.uint16)
    assert decode_bytes(encode_tiff(linear, software="VueScan 9", bigtiff=big)).flags == ["looks-linear"]
    dim = decode_bytes(encode_tiff(linear, bigtiff=big))
    assert not dim.flags and np.array_equal(dim.pixels, linear)
    tifffile.imwrite(path := source_directory / "a.tif", linear)
    exiftool.write_tags(path, {"ExifIFD:Gamma": 1})
    assert np.abs(reading.read_image(path).pixels / 257 - PHOTO).max() < 0.1


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
@pytest.mark.parametrize("index", ["R03", "R98"])
def test_adobe_rgb_declared_in_exif_becomes_a_profile(source_directory, rewrite_file, suffix, index):
    Image.new("RGB", (8, 8), (90, 160, 90)).save(path := source_directory / f"a{suffix}")
    exiftool.write_tags(path, {"ExifIFD:ColorSpace": 65535, "InteropIFD:InteropIndex": index})
    color = create_srgb_copy(reading.read_image(rewrite_file(path))).pixels[0, 0].tolist()
    assert color == pytest.approx([0, 161, 85] if index == "R03" else [90, 160, 90], abs=3)


def encode_pq(nits):
    power = (np.asarray(nits) / 10_000) ** (1305 / 8192)
    return ((107 / 128 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


@pytest.mark.parametrize("format_name", ["png", "avif"])
def test_pq_is_tone_mapped(format_name):
    signal = np.dstack([encode_pq([[2, 36.5, 203, 600, 1000]]).repeat(16, 0).repeat(16, 1)] * 3)
    if format_name == "png":
        data = encode_image(
            "PNG", (signal * 255).round().astype(np.uint8), pnginfo=create_png_info(b"cICP", b"\x09\x10\0\1")
        )
    else:
        data = imagecodecs.avif_encode(
            (signal * 1023).round().astype(np.uint16), bitspersample=10, primaries=9, transfer=16, speed=10
        )
    shadow, midtone, white, highlight, peak = create_srgb_copy(decode_bytes(data)).pixels[8, 8::16, 1]
    assert (shadow, midtone) == pytest.approx((25, 118), abs=2) and 225 < white < highlight < peak == 255


def test_non_square_pixels_become_square_in_a_copy():
    image = create_srgb_copy(decode_bytes(encode_tiff(PHOTO[:, :48], resolution=(300, 600))))
    assert image.pixels.shape == (64, 96, 3) and image.dpi == (600, 600)


@pytest.mark.parametrize(
    ("flag", "data"),
    [
        ("frames-dropped", encode_image("MPO", save_all=True, append_images=[Image.fromarray(PHOTO)])),
        ("frames-dropped", encode_image("GIF", save_all=True, append_images=[Image.fromarray(~PHOTO)])),
        ("highlights-clipped", encode_tiff(PHOTO / np.float32(100), photometric="rgb")),
    ],
    ids=["mpo", "gif", "float"],
)
def test_dropped_content_is_flagged(flag, data):
    assert decode_bytes(data).flags == [flag]


@pytest.mark.parametrize("is_separate_page", [False, True])
def test_infrared_is_exposed_upright_and_flagged(is_separate_page):
    rgb, infrared, options = PHOTO * np.uint16(257), PHOTO[..., 0] * np.uint16(200), {"extratags": [(274, "H", 1, 8)]}
    with tifffile.TiffWriter(file := io.BytesIO()) as tiff:
        if is_separate_page:
            tiff.write(rgb, software="SilverFast 9", **options)
            tiff.write(infrared)
        else:
            tiff.write(np.dstack([rgb, infrared]), photometric="rgb", extrasamples=["unspecified"], **options)
    image = decode_bytes(file.getvalue())
    assert np.array_equal(image.infrared, np.rot90(infrared)) and image.flags == ["infrared-dropped"]
    assert len(reading.read_header(SourceFile.from_bytes(file.getvalue())).pages) == 1


def test_each_tiff_directory_is_parsed_once(monkeypatch):
    source, parse_page, calls = (
        SourceFile.from_bytes(encode_tiff(np.zeros((40, 8, 8), np.uint8))),
        tifffile.TiffPage.__init__,
        [],
    )
    monkeypatch.setattr(
        tifffile.TiffPage, "__init__", lambda *args, **kwargs: calls.append(1) or parse_page(*args, **kwargs)
    )
    for page_index in range(40):
        reading.decode_page(source, page_index)
    assert len(calls) == 40


def test_metadata_size_is_reported_and_limited():
    def read_header(byte_count):
        return reading.read_header(
            SourceFile.from_bytes(encode_tiff(PHOTO, extratags=[(700, "B", None, bytes(byte_count))]))
        )

    assert read_header(1_000_000).metadata_bytes > 10_000_000
    with pytest.raises(PhotoError, match="33 MB of metadata is over the limit"):
        read_header(33_000_000)


def test_hlg_is_tone_mapped():
    signal = np.uint8([[97, 191]]).repeat(8, 0).repeat(8, 1)  # BT.2408's 18% gray and reference white.
    image = decode_bytes(encode_image("PNG", signal, pnginfo=create_png_info(b"cICP", b"\1\x12\0\1")))
    assert image.pixels[0, ::8, 0].tolist() == pytest.approx([101, 255], abs=2)
