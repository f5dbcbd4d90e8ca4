"""Ordinary files from the formats' public test sets, through the real job, read back by ExifTool."""

import csv

import exiftool
import pytest

from albumen.pipeline.metadata.flags import SOURCE_FLAGS

PRESERVED_TAGS = (
    "Artist",
    "Copyright",
    "ImageDescription",
    "DateTimeOriginal",
    "Make",
    "Model",
    "GPSLatitude",
    "Description",
)
PRESERVED_TAGS += (
    "Creator",
    "Rights",
    "Subject",
    "Title",
    "Keywords",
    "Caption-Abstract",
    "By-line",
    "City",
    "CreateDate",
)


def get_first_value(tags, *names):
    return next((tags[name] for name in names if name in tags), None)


def test_every_sample_matches_its_expected_row(shared, run_job):
    directory = shared / "data" / "formats"
    photos = run_job(directory)
    with (directory / "expected.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(photos) == sum(int(row["pages"]) for row in rows)
    for row in rows:
        name, model = row["file"], row["colour_model"]
        source, tags = exiftool.read_tags(directory / name), exiftool.read_tags(photos[name].output_path)
        assert sum(photo.source == name for photo in photos.values()) == int(row["pages"]), name
        assert tags["Composite:ImageSize"] == f"{row['upright_width']} {row['upright_height']}", name
        expected_flags = {"frames-dropped"} if name.endswith(".mpo") else set()
        assert "ExifTool:Error" not in tags and SOURCE_FLAGS.keys() & photos[name].flags == expected_flags, name
        bits = str(get_first_value(tags, "File:BitsPerSample", "PNG:BitDepth", "IFD0:BitsPerSample") or 8).split()[0]
        if "Jpeg2000:BitsPerComponent" in tags:  # JP2 stores the depth minus 1.
            bits = str(tags["Jpeg2000:BitsPerComponent"] + 1)
        assert bits == ("16" if int(row["bits_per_sample"]) > 8 else "8"), name
        if tags["File:FileType"] in ("JPEG", "TIFF"):
            channels = get_first_value(tags, "File:ColorComponents", "IFD0:SamplesPerPixel")
            assert channels == (1 if model in ("grey", "bilevel") else 3), name
        elif "PNG:ColorType" in tags:
            assert tags["PNG:ColorType"] == {"grey": 0, "grey+alpha": 4, "RGB+alpha": 6}.get(model, 2), name
        if model in ("CMYK", "Lab"):
            assert "sRGB" in tags["ICC_Profile:ProfileDescription"], name
        elif row["has_icc"] == "yes":
            assert tags["ICC_Profile:ProfileDescription"] == source["ICC_Profile:ProfileDescription"], name
        else:
            assert "ICC_Profile:ProfileDescription" not in tags, name
        dpi = tags.get("IFD0:XResolution") if tags.get("IFD0:ResolutionUnit") == 2 else None
        assert dpi == (pytest.approx(float(row["dpi"]), abs=0.1) if row["dpi"] else None), name
        kept = {
            key: source[key]
            for key in source
            if key.split(":")[-1] in PRESERVED_TAGS and key.startswith(("IFD0", "ExifIFD", "GPS", "IPTC", "XMP"))
        }
        assert {key: tags.get(key, "") for key in kept} == kept, name
