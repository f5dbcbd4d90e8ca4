import getpass
import io
import struct

import exiftool
import numpy as np
import pytest
import tifffile
from encoded_files import create_xmp_packet
from exiftool import DESCRIPTIVE_TAGS, LOCATION_TAGS
from output_files import hash_file
from PIL import Image, PngImagePlugin
from synthetic_scans import create_scan

from albumen.pipeline.readers import reading
from albumen.pipeline.writers import tiff as tiff_writer

OUTPUT_FORMAT_NAMES = ["jpeg", "png", "tiff", "webp", "jp2"]
TYPES = "http://cv.iptc.org/newscodes/digitalsourcetype/"


def list_errors(tags):
    return {key: value for key, value in tags.items() if key.startswith("ExifTool:Error")}


@pytest.mark.parametrize("format_name", OUTPUT_FORMAT_NAMES)
def test_metadata_labels_and_lineage_are_in_every_format(source_directory, run_job, format_name):
    source = source_directory / "box 1" / "ślub & <1>.tif"
    source.parent.mkdir()
    Image.open(create_scan(source_directory.parent / "photo.png", seed=1)).convert("L").save(source)
    exiftool.write_tags(source, DESCRIPTIVE_TAGS | LOCATION_TAGS)
    [photo] = run_job(colorize=True, cutout=True, format=format_name).values()
    for path in (photo.output_path, photo.cutout_path):
        tags = exiftool.read_tags(path)
        expected = {
            k: v
            for k, v in (DESCRIPTIVE_TAGS | LOCATION_TAGS).items()
            if not (k.startswith("IPTC") and path.suffix == ".webp")
        }
        assert {key: tags.get(key) for key in expected} == expected
        assert tags["XMP-iptcExt:DigitalSourceType"] == TYPES + "compositeWithTrainedAlgorithmicMedia"
        assert "builtin" in next(value for key, value in tags.items() if key.lower().endswith(":aisystemused"))
        assert tags["XMP-xmpMM:DerivedFromFilePath"] == "box 1/ślub & <1>.tif"
        assert "edited" in tags["XMP-xmpMM:HistoryAction"]
        assert tags["XMP-albumen:SourceSHA256"] == hash_file(source)
        reported = str([value for key, value in tags.items() if not key.startswith(("System", "SourceFile"))])
        assert (
            source_directory.parent.name not in reported and getpass.getuser() not in reported and not list_errors(tags)
        )
        Image.open(path).load()


def test_a_cut_out_alone_is_enhanced_and_an_unchanged_photo_has_no_label(source_directory, run_job):
    create_scan(source_directory / "a.jpg")
    [photo] = run_job(cutout=True).values()
    assert exiftool.read_tags(photo.cutout_path)["XMP-iptcExt:DigitalSourceType"] == TYPES + "algorithmicallyEnhanced"
    tags = exiftool.read_tags(photo.output_path)
    assert "XMP-iptcExt:DigitalSourceType" not in tags and tags["XMP-xmpMM:HistoryAction"] == "derived"
    assert Image.open(photo.output_path).tobytes() == Image.open(source_directory / "a.jpg").tobytes()


def test_an_earlier_ai_label_is_not_weakened(source_directory, run_job):
    exiftool.write_tags(
        create_scan(source_directory / "a.jpg"),
        label := {"XMP-iptcExt:DigitalSourceType": TYPES + "trainedAlgorithmicMedia"},
    )
    [photo] = run_job(cutout=True).values()
    assert label.items() <= exiftool.read_tags(photo.cutout_path).items()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".avif", ".jp2"])
def test_metadata_is_read_from_every_format(source_directory, rewrite_file, suffix):
    Image.new("RGB", (32, 32)).save(source := source_directory / f"a{suffix}")
    exiftool.write_tags(
        source, expected := {k: v for k, v in DESCRIPTIVE_TAGS.items() if suffix == ".jpg" or "IPTC" not in k}
    )
    tags = exiftool.read_tags(rewrite_file(source, "tiff"))
    assert {key: tags.get(key) for key in expected} == expected


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("big", [False, True])
def test_later_pages_and_bigtiff_keep_the_first_pages_metadata(source_directory, rewrite_file, order, big):
    iptc = b"\x1c\x02\x78\0\x07Wedding"
    extra = [
        (315, "s", 0, "Zakład".encode()),
        (33723, "B", len(iptc), iptc),
        (700, "B", None, create_xmp_packet("<dc:source>Album</dc:source>").encode()),
    ]
    with tifffile.TiffWriter(source_directory / "a.tif", bigtiff=big, byteorder=order) as tiff:
        tiff.write(np.zeros((8, 8), np.uint8), extratags=extra, metadata=None)
        tiff.write(np.zeros((8, 8), np.uint8), description="The back", resolution=(400, 400), metadata=None)
    expected = {"IFD0:Artist": "Zakład", "IPTC:Caption-Abstract": "Wedding", "XMP-dc:Source": "Album"}
    if not big:
        exiftool.write_tags(
            source_directory / "a.tif",
            added := {"ExifIFD:DateTimeOriginal": "1952:06:01 12:00:00", "GPS:GPSLatitude": 51.75},
        )
        expected |= added
    expected |= {"IFD0:ImageDescription": "The back", "IFD0:XResolution": 400}
    tags = exiftool.read_tags(rewrite_file(source_directory / "a.tif", page=1))
    assert {key: tags.get(key) for key in expected} == expected


def test_a_result_too_large_for_classic_tiff_is_a_labelled_bigtiff(source_directory, rewrite_file, monkeypatch):
    monkeypatch.setattr(tiff_writer, "MAX_CLASSIC_TIFF_BYTES", 100)
    exiftool.write_tags(source := create_scan(source_directory / "a.tif", bit_depth=16), DESCRIPTIVE_TAGS)
    tags = exiftool.read_tags(result := rewrite_file(source))
    assert tags["File:FileType"] == "BTF" and np.array_equal(tifffile.imread(result), tifffile.imread(source))
    assert tags["IFD0:Artist"] == DESCRIPTIVE_TAGS["IFD0:Artist"] and tags["XMP-xmpMM:DerivedFromFilePath"] == "a.tif"
    assert "1952" in tags.get("XMP-exif:DateTimeOriginal", tags.get("XMP-photoshop:DateCreated"))


@pytest.mark.parametrize("format_name", OUTPUT_FORMAT_NAMES)
def test_latin_1_text_is_preserved(source_directory, rewrite_file, format_name):
    exif = Image.Exif()
    exif[315] = "Müller".encode("latin-1")
    Image.new("RGB", (32, 32)).save(
        source := source_directory / "a.jpg", exif=exif, comment="Été à Nîmes".encode("latin-1")
    )
    exiftool.write_tags(source, {"IPTC:Caption-Abstract": "Großmutter"}, utf8=False)
    assert reading.read_image(source).metadata.description.caption == "Großmutter"
    tags = exiftool.read_tags(result := rewrite_file(source, format_name))
    assert tags["XMP-dc:Description" if format_name == "webp" else "IPTC:Caption-Abstract"] == "Großmutter"
    assert tags["File:Comment" if format_name == "jpeg" else "XMP-exif:UserComment"] == "Été à Nîmes"
    assert tags["XMP-xmpMM:DerivedFromFilePath"] == "a.jpg" and "Müller".encode("latin-1") in result.read_bytes()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_xmp_of_any_size_fits_into_a_jpeg(source_directory, rewrite_file, suffix):
    ancestors = [f"xmp.did:{number:032}" for number in range(1500)]
    story = "A long story. " * 80_000 + "The end."
    (text := source_directory.parent / "story.txt").write_text(story)
    exiftool.write_tags(
        source := create_scan(source_directory / f"a{suffix}"),
        {"XMP-photoshop:DocumentAncestors": ancestors, "XMP-dc:Source<": text, **DESCRIPTIVE_TAGS},
    )
    tags = exiftool.read_tags(result := rewrite_file(source, "jpeg"))
    assert result.suffix == ".jpg" and tags["XMP-dc:Source"] == story
    assert tags["XMP-photoshop:DocumentAncestors"] == ancestors
    assert b"stRef:filePath" in Image.open(result).info["xmp"] and tags["XMP-dc:Rights"] == "© The family"


@pytest.mark.parametrize(
    "stored",
    [
        create_xmp_packet("<dc:source>Café</dc:source>").encode() + bytes(40),
        create_xmp_packet("<dc:source>Café</dc:source>").encode("latin-1"),
        create_xmp_packet("<dc:source>Café</dc:source><dc:format>a\x01&#x0;</dc:format>").encode(),
    ],
    ids=["zeros", "latin-1", "controls"],
)
@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_malformed_xmp_is_kept(source_directory, rewrite_file, stored, suffix):
    Image.new("RGB", (32, 32)).save(source := source_directory / f"a{suffix}", xmp=stored, tiffinfo={700: stored})
    assert exiftool.read_tags(rewrite_file(source))["XMP-dc:Source"] == "Café"


def test_damaged_metadata_is_flagged_without_failing_the_photo(source_directory, run_job):
    Image.new("RGB", (32, 32)).save(source_directory / "xmp.jpg", xmp=create_xmp_packet("<dc:source>cut").encode())
    Image.new("RGB", (32, 32)).save(source_directory / "exif.jpg", exif=b"Exif\0\0not a directory at all")
    for photo in run_job().values():
        assert "metadata-lost" in photo.flags, photo.source
        assert exiftool.read_tags(photo.output_path)["XMP-xmpMM:DerivedFromFilePath"] == photo.source


def test_directories_that_an_earlier_program_recorded_are_dropped(source_directory, rewrite_file):
    recorded = {
        "IFD0:DocumentName": "/Users/someone/My Scans/001.tif",
        "XMP-xmpMM:IngredientsFilePath": r"C:\Users\someone\decoded.tif",
        "XMP-photoshop:History": r"Opened \\server\someone\001.tif",
        "XMP-xmpMM:HistoryParameters": "converted from image/jpeg to image/tiff",
        "XMP-dc:Description": "Taken 1/2/1952, see https://example.org/album/1",
    }
    exiftool.write_tags(source := create_scan(source_directory / "a.tif"), recorded)
    tags = exiftool.read_tags(rewrite_file(source))
    assert [tags[key] for key in list(recorded)[:3]] == ["001.tif", "decoded.tif", "Opened 001.tif"]
    assert recorded["XMP-xmpMM:HistoryParameters"] in tags["XMP-xmpMM:HistoryParameters"]
    assert tags["XMP-dc:Description"] == recorded["XMP-dc:Description"]


def test_photoshops_layers_are_dropped(source_directory, rewrite_file):
    layers = b"Adobe Photoshop Document Data Block\0" + bytes(300_000)
    extra = [(37724, 7, len(layers), layers), (315, "s", 0, "A studio")]
    tifffile.imwrite(source_directory / "a.tif", np.zeros((8, 8, 3), np.uint8), extratags=extra, metadata=None)
    assert exiftool.read_tags(result := rewrite_file(source_directory / "a.tif"))["IFD0:Artist"] == "A studio"
    assert result.stat().st_size < 10_000


def test_png_text_is_kept_before_or_after_the_pixels(source_directory, rewrite_file):
    text, buffer, late = PngImagePlugin.PngInfo(), io.BytesIO(), io.BytesIO()
    text.add_text("Title", "Café")
    text.add_text("Workflow", "x" * 2_000_000, zip=True)
    Image.new("L", (8, 8)).save(buffer, "PNG", pnginfo=text)
    PngImagePlugin.putchunk(late, b"tEXt", b"Copyright\0The family")
    (source_directory / "a.png").write_bytes(buffer.getvalue()[:-12] + late.getvalue() + buffer.getvalue()[-12:])
    tags = exiftool.read_tags(rewrite_file(source_directory / "a.png"))
    assert (tags["XMP-dc:Title"], tags["XMP-dc:Rights"]) == ("Café", "The family")


@pytest.mark.parametrize("stated", [(0, 0), (1, 0), (2**32 - 1, 1)])
@pytest.mark.parametrize("format_name", OUTPUT_FORMAT_NAMES)
def test_an_implausible_resolution_is_none(source_directory, rewrite_file, stated, format_name):
    tifffile.imwrite(source_directory / "a.tif", np.zeros((8, 8), np.uint8), resolution=(12345, 12345))
    data = (source_directory / "a.tif").read_bytes().replace(struct.pack("<II", 12345, 1), struct.pack("<II", *stated))
    (source_directory / "a.tif").write_bytes(data)
    assert reading.read_image(rewrite_file(source_directory / "a.tif", format_name)).dpi is None
