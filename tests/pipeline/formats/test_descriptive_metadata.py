"""Descriptions, dates, sidecars, face regions, the sharing allow-list, and the metadata of results."""

import io
import json
import os
from dataclasses import replace

import exiftool
import numpy as np
import pytest
from encoded_files import PHOTO, create_xmp_packet, decode_bytes, encode_image
from PIL import Image
from synthetic_scans import create_scan

from albumen.pipeline.metadata.dates import format_date, parse_date
from albumen.pipeline.metadata.description import Description
from albumen.pipeline.metadata.lineage import Lineage
from albumen.pipeline.metadata.sidecars import compute_sidecar_digest, find_sidecars
from albumen.pipeline.readers import reading
from albumen.pipeline.readers.source_file import SourceFile
from albumen.pipeline.readers.thumbnails import read_thumbnail
from albumen.pipeline.writers.registry import OUTPUT_FORMATS
from albumen.pipeline.writers.row_source import RowSource
from albumen.pipeline.writers.writing import write_image

LINEAGE = Lineage(
    "a.jpg", "0" * 64, ("dust removed", "colourised"), ("builtin",), True, "", "p2", "restored", "a.b", '{"dust": true}'
)
DESCRIPTION = Description(
    title='lang="de" <Łódź> & co',
    caption="Line one\nLine two",
    date="c. 1935",
    creator="type=Bag Studio",
    rights="© 1935",
    identifier="/MS9/Box 2/Folder 3/item 1",
    place="Placeville church",
    keywords=("barn", "a, b"),
    people=("Sitter A", "Sitter B"),
)
REGIONS = {
    "XMP-mwg-rs:RegionInfo": "{AppliedToDimensions={W=96,H=64,Unit=pixel},RegionList=["
    "{Area={X=0.9,Y=0.1,W=0.1,H=0.1,Unit=normalized},Name=Sitter B},"
    "{Area={X=0.34,Y=0.52,W=0.36,H=0.44,Unit=normalized},Name=Sitter A,Type=Face}]}",
    "XMP-MP:RegionRectangle": "0.16, 0.3, 0.36, 0.44",
}


def encode_result(image, format_name="jpeg", lineage=LINEAGE):
    write_image(file := io.BytesIO(), RowSource.from_image(image, lineage=lineage), format_name)
    return file.getvalue()


def get_region_field(tags, name):
    """ExifTool's prefix for these tags depends on whether its process has already written MWG regions."""
    return next(value for key, value in tags.items() if key.startswith("XMP-mwg-rs:Region") and key.endswith(name))


@pytest.fixture
def read_result_tags(tmp_path):
    def read_result_tags(image, format_name="jpeg", lineage=LINEAGE):
        (path := tmp_path / f"result.{format_name}").write_bytes(encode_result(image, format_name, lineage))
        return exiftool.read_tags(path)

    return read_result_tags


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "1935": "1935",
        "c. 1935": "1935~",
        "[ca 1935]": "1935~",
        "1935?": "1935~",
        "1930’s": "193X",
        "c. 1930s": "193X~",
        "1935–1938": "1935/1938",
        "about 1935-1938": "1935~/1938~",
        "Sept. 1935": "1935-09",
        "6/1935": "1935-06",
        "21/6/1935": "1935-06-21",
        "6/21/1935": "1935-06-21",
        "3.3.1935": "1935-03-03",
        "June 2nd, 1935": "1935-06-02",
        "19350600": "1935-06",
        "1935:06:02 10:30:00": "1935-06-02T10:30:00",
        "2 June 1935 1:05 pm": "1935-06-02T13:05:00",
    }.items(),
)
def test_date_keeps_its_precision(text, expected):
    assert parse_date(text) == parse_date(expected) == parse_date(format_date(expected)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    {
        "3/4/1935": "ambiguous",
        "6/21/35": "four-digit",
        "1935-02-30": "day",
        "Spring 1935": "not a month",
        "1938-1935": "ends before",
        "0000:00:00": "year",
    }.items(),
)
def test_invalid_date_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_date(text)


@pytest.mark.parametrize("format_name", OUTPUT_FORMATS)
def test_description_replaces_the_sources_values_in_standard_xmp(source_directory, read_result_tags, format_name):
    exiftool.write_tags(
        path := create_scan(source_directory / "a.jpg"), exiftool.DESCRIPTIVE_TAGS | exiftool.LOCATION_TAGS
    )
    image = reading.read_image(path)
    image.metadata = image.metadata.with_description(DESCRIPTION)
    assert decode_bytes(encode_result(image, format_name)).metadata.description == DESCRIPTION
    tags = read_result_tags(image, format_name)
    keys = "XMP-dc:Title", "XMP-photoshop:DateCreated", "XMP-iptcCore:Location", "XMP-iptcExt:PersonInImage"
    assert [tags[key] for key in keys] == [DESCRIPTION.title, 1935, "Placeville church", ["Sitter A", "Sitter B"]]
    assert "Babcia" not in str(tags) and "1952:06" not in str(tags)
    assert image.metadata.with_description(Description(caption="", people=())).description == DESCRIPTION.model_copy(
        update={"caption": None, "people": None}
    )


@pytest.mark.parametrize(
    ("text", "is_caption"),
    {
        "OLYMPUS DIGITAL CAMERA   ": False,
        "SONY DSC": False,
        "<Samsung D70 / D75 / S730>": False,
        "SAMSUNG CAMERA PICTURES": False,
        "THE OLD MILL": True,
        "Her first digital camera": True,
    }.items(),
)
def test_camera_boilerplate_is_not_a_caption(text, is_caption):
    (exif := Image.Exif())[270] = text
    packet = create_xmp_packet(f"<dc:description><![CDATA[{text}]]></dc:description>")
    image = decode_bytes(encode_image("JPEG", exif=exif, xmp=packet.encode()))
    assert image.metadata.description.caption == (text if is_caption else None)


@pytest.mark.parametrize(("name", "sidecar_name"), [("a.jpg", "a.jpg.xmp"), ("a.tif", "a.xmp"), ("A.PNG", "A.XMP")])
@pytest.mark.parametrize("exif_orientation", [1, 6])
def test_xmp_sidecar_is_embedded_and_turns_the_photo_once(
    source_directory, rewrite_file, name, sidecar_name, exif_orientation
):
    exiftool.write_tags(
        path := create_scan(source_directory / name),
        {"IFD0:Orientation": exif_orientation, "IFD0:Artist": "Studio A", "IFD0:Copyright": "Old"},
    )
    body = '<dc:rights><rdf:Alt><rdf:li xml:lang="x-default">Public domain</rdf:li></rdf:Alt></dc:rights>'
    body += "<dc:creator><rdf:Seq/></dc:creator>"
    (source_directory / sidecar_name).write_text(
        create_xmp_packet(body, 'tiff:Orientation="6" exif:DateTimeOriginal="1938-07-14T10:30:00"')
    )
    image = reading.read_image(result := rewrite_file(path))
    assert image.pixels.shape[:2] == read_thumbnail(path, 200).pixels.shape[:2] == (96, 64)
    assert image.metadata.description == Description(
        date="1938-07-14T10:30:00", creator="Studio A", rights="Public domain"
    )
    assert exiftool.read_tags(result)["IFD0:Copyright"] == "Public domain"


@pytest.mark.parametrize(
    ("name", "sidecar_name"),
    [
        ("a.jpg", "a.jpg.json"),
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("a(1).jpg", "a.jpg(1).json"),
        ("a-edited.jpg", "a.jpg.json"),
        (f"{'a' * 36}.jpg", f"{'a' * 36}.jpg.suppl.json"),
    ],
)
def test_takeout_sidecar_is_embedded(source_directory, rewrite_file, name, sidecar_name):
    record = {
        "description": "Parade day",
        "creationTime": {"timestamp": "1552046400"},
        "photoTakenTime": {"timestamp": "-172584000"},
        "geoData": {"latitude": 51.75, "longitude": -19.5},
        "people": [{"name": "Sitter A"}],
    }
    (source_directory / sidecar_name).write_text(json.dumps(record))
    tags = exiftool.read_tags(rewrite_file(create_scan(source_directory / name)))
    keys = "XMP-dc:Description", "ExifIFD:DateTimeOriginal", "Composite:GPSPosition", "XMP-iptcExt:PersonInImage"
    assert [tags[key] for key in keys] == ["Parade day", "1964:07:13 12:00:00", "51.75 -19.5", "Sitter A"]


@pytest.mark.parametrize("ini_name", [".picasa.ini", "Picasa.ini"])
def test_picasa_section_applies_to_its_photo_only(source_directory, ini_name):
    paths = [create_scan(source_directory / name) for name in ("a.jpg", "b.jpg")]
    section = (
        "[A.JPG]\r\nrotate=rotate(1)\r\ncaption=Żniwa = 100%\r\nkeywords=farm, machinery\r\nfaces=rect64(1a2b),c1\r\n"
    )
    (ini := source_directory / ini_name).write_bytes(f"\ufeff[Contacts2]\r\nc1=Sitter A;;\r\n{section}".encode())
    image, other = map(reading.read_image, paths)
    assert image.metadata.description == Description(
        caption="Żniwa = 100%", keywords=("farm", "machinery"), people=("Sitter A",)
    )
    assert np.array_equal(image.pixels, np.rot90(decode_bytes(paths[0].read_bytes()).pixels, -1))
    assert other.pixels.shape[:2] == (64, 96) and not other.metadata.description
    before = [compute_sidecar_digest(path, (ini_name,)) for path in paths]
    ini.write_bytes(ini.read_bytes() + b"[b.jpg]\r\ncaption=New\r\n")
    assert [
        compute_sidecar_digest(path, (ini_name,)) == digest for path, digest in zip(paths, before, strict=True)
    ] == [True, False]


@pytest.mark.parametrize(
    ("suffix", "content", "flags"),
    [
        (".xmp", "<rdf:RDF", ["metadata-lost"]),
        (".json", '{"photoTakenTime": {', ["metadata-lost"]),
        (".json", "[1]", []),
    ],
)
def test_damaged_sidecar_is_flagged(source_directory, suffix, content, flags):
    (source_directory / f"a.jpg{suffix}").write_text(content)
    assert reading.read_image(create_scan(source_directory / "a.jpg")).flags == flags


def test_fastfoto_back_names_its_front(tmp_path):
    names = {"1.jpg", "1_a.jpg", "1_b.jpg", "2_a.jpg", "2_b.jpg", "3_b.jpg"}
    fronts = {name: SourceFile(tmp_path / name, find_sidecars(name, names)).front_name for name in names}
    assert {name: front for name, front in fronts.items() if front} == {"1_b.jpg": "1.jpg", "2_b.jpg": "2_a.jpg"}


def test_changed_sidecar_updates_the_result_and_file_date_is_kept(source_directory, run_job):
    os.utime(create_scan(source_directory / "a.jpg"), (925_819_200, 925_819_200))
    for identifier in ("1", "22"):
        (source_directory / "a.xmp").write_text(create_xmp_packet("", f'dc:identifier="{identifier}"'))
        [photo] = run_job().values()
        assert reading.read_metadata(photo.output_path).description.identifier == identifier
        assert photo.output_path.stat().st_mtime == 925_819_200


@pytest.mark.parametrize("orientation", range(1, 9))
def test_face_regions_follow_the_orientation(source_directory, read_result_tags, orientation):
    pixels = np.zeros((64, 96), np.uint8)
    pixels[19:47, 15:50] = 255
    Image.fromarray(pixels).save(path := source_directory / "a.png")
    exiftool.write_tags(path, {**REGIONS, "IFD0:Orientation": orientation})
    tags = read_result_tags(image := reading.read_image(path))
    (height, width), (rows, columns) = image.pixels.shape[:2], image.pixels[..., 0].nonzero()
    x, y, w, h = columns.mean() / width, rows.mean() / height, np.ptp(columns) / width, np.ptp(rows) / height
    assert [float(get_region_field(tags, f"Area{name}")[1]) for name in "XYWH"] == pytest.approx(
        [x, y, w, h], abs=0.025
    )
    assert list(map(float, tags["XMP-MP:RegionRectangle"].split(","))) == pytest.approx(
        [x - w / 2, y - h / 2, w, h], abs=0.025
    )
    assert [get_region_field(tags, f"AppliedToDimensions{name}") for name in "WH"] == [width, height]


def test_face_regions_outside_a_crop_are_dropped(source_directory, read_result_tags):
    exiftool.write_tags(path := create_scan(source_directory / "a.jpg"), REGIONS)
    image = reading.read_image(path)
    tags = read_result_tags(replace(image, metadata=image.metadata.transform_regions(np.diag([1.25, 1, 1]))))
    assert [get_region_field(tags, name) for name in ("Name", "AreaX", "AreaW")] == ["Sitter A", 0.425, 0.45]
    assert "Region" not in str(
        read_result_tags(replace(image, metadata=image.metadata.transform_regions(np.diag([9, 9, 1]))))
    )


@pytest.mark.parametrize(("people", "places"), [(False, False), (True, False), (False, True)])
def test_shared_metadata_is_limited_to_the_allow_list(source_directory, read_result_tags, people, places):
    private_keys = (
        "XMP-iptcCore:CreatorWorkEmail",
        "XMP-photoshop:Instructions",
        "ExifIFD:SerialNumber",
        "IFD0:HostComputer",
        "ExifIFD:UserComment",
        "XMP-xmpMM:HistoryParameters",
        "File:Comment",
        "IPTC:Contact",
    )
    tags = exiftool.DESCRIPTIVE_TAGS | exiftool.LOCATION_TAGS | REGIONS | dict.fromkeys(private_keys, "Secret")
    tags |= {
        "XMP-dc:Coverage": "Placeville",
        "XMP-prism:Location": "Placeville",
        "XMP-dc:Subject": ["ślub", "Sitter A", "Placeville"],
    }
    exiftool.write_tags(path := create_scan(source_directory / "a.jpg"), tags)
    image = decode_bytes(encode_result(reading.read_image(path)))
    assert b"Secret" in encode_result(image)
    image.metadata = image.metadata.filter_for_sharing(people=people, places=places)
    data = encode_result(image, lineage=replace(LINEAGE, conversion="copied"))
    assert (b"Secret" in data, b"Sitter" in data, b"Placeville" in data, b'"dust"' in data) == (
        False,
        people,
        places,
        False,
    )
    copy, tags = decode_bytes(data).metadata, read_result_tags(image)
    assert copy.is_color_estimated and ("GPS:GPSLatitude" in tags) == places
    assert (copy.description.caption, copy.description.date, copy.description.keywords[0]) == (
        "Babcia w Łodzi, 外婆",
        "1952-06-01T12:00:00",
        "ślub",
    )


@pytest.mark.parametrize("format_name", OUTPUT_FORMATS)
def test_result_is_reproducible_and_its_lineage_is_read_back(monkeypatch, format_name):
    monkeypatch.delenv("SOURCE_DATE_EPOCH", raising=False)
    data = encode_result(image := decode_bytes(encode_image("PNG")), format_name)
    assert data == encode_result(image, format_name) and b"stEvt:when" not in data
    assert decode_bytes(data).metadata.lineage == LINEAGE and image.metadata.lineage is None
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    assert b"1970-01-02T00:00:00" in encode_result(image, format_name)


def test_labels_are_inherited_and_inpainting_is_not_estimated_color():
    image, again = decode_bytes(encode_image("PNG")), Lineage("b.jpg", "1" * 64, ("mended",), filled_share=0.02)
    inherited = decode_bytes(encode_result(decode_bytes(encode_result(image)), lineage=again)).metadata.lineage
    assert inherited == replace(again, models=("builtin",), color_estimated=True)
    assert (
        decode_bytes(data := encode_result(image, lineage=again)).metadata.lineage == again
        and b"compositeWithTrained" in data
    )


@pytest.mark.parametrize("format_name", ["jpeg", "tiff"])
def test_result_metadata_is_true_of_the_new_pixels(source_directory, read_result_tags, format_name):
    Image.fromarray(PHOTO).save(path := source_directory / "a.jpg", dpi=(300, 300))
    exiftool.write_tags(
        path,
        {
            "XMP-crs:Exposure2012": 1.5,
            "XMP-xmpMM:DocumentID": "xmp.did:1",
            "ExifIFD:ExifImageWidth": 5,
            "ExifIFD:ISO": 100,
        },
    )
    # ExifTool validates against TIFF 6.0, which has no Deflate.
    tags = read_result_tags(replace(reading.read_image(path), compressed=False), format_name)
    assert tags["ExifTool:Validate"] == "0 0 0", tags.get("ExifTool:Warning")
    assert "XMP-crs:Exposure2012" not in tags and tags.get("ExifIFD:ExifImageWidth", 96) == 96
    assert (
        tags["XMP-xmpMM:DocumentID"]
        != tags["XMP-xmpMM:OriginalDocumentID"]
        == tags["XMP-xmpMM:DerivedFromDocumentID"]
        == "xmp.did:1"
    )


def test_iptc_region_follows_the_orientation(read_result_tags):
    fields = {"rbShape": "rectangle", "rbUnit": "relative", "rbX": 0.1, "rbY": 0.2, "rbW": 0.3, "rbH": 0.4}
    boundary = " ".join(f'Iptc4xmpExt:{name}="{value}"' for name, value in fields.items())
    item = f'<rdf:li rdf:parseType="Resource"><Iptc4xmpExt:RegionBoundary {boundary}/></rdf:li>'
    namespace = 'xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/"'
    packet = create_xmp_packet(
        f"<Iptc4xmpExt:ImageRegion><rdf:Bag>{item}</rdf:Bag></Iptc4xmpExt:ImageRegion>", namespace
    )
    (exif := Image.Exif())[274] = 6
    tags = read_result_tags(decode_bytes(encode_image("JPEG", exif=exif, xmp=packet.encode())))
    assert {key[-1]: value for key, value in tags.items() if "RegionBoundary" in key and key[-1] in "XYWH"} == {
        "X": 0.4,
        "Y": 0.1,
        "W": 0.4,
        "H": 0.3,
    }
