import datetime

import exiftool
import openpyxl
import pytest
from output_files import list_files, read_rows_by_source, snapshot_files
from synthetic_scans import create_scan

from albumen.pipeline import CannotStart, Recipe, restore
from albumen.pipeline.sources.catalog import load_catalog


@pytest.fixture
def load_text(tmp_path):
    def write_and_load(text, encoding="utf-8"):
        (tmp_path / "catalog.csv").write_bytes(text.encode(encoding))
        return load_catalog(tmp_path / "catalog.csv")

    return write_and_load


def match_names(catalog, *names):
    catalog.match_sources((name, f"/mnt/masters/{name}") for name in names)
    return [catalog.get_row(name) for name in names]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_csv_is_read_as_people_save_it(load_text, separator, encoding):
    rows = [
        ["Box 7, inventory; draft"],
        [],
        ["", " FILE ", "title", "Date", "Identifier", "KEYWORDS", "Colourise", "Dust strength", ""],
        ["", "", "", ""],
        ["", "BOX\\Café.TIF", '"=1+1, ""one""; two\r\nthree"', "c. 1935", "007", '"Smith, J.; Leeds"', "No", '"0,5"'],
    ]
    catalog = load_text("\r\n".join(map(separator.join, rows)), encoding)
    [row] = match_names(catalog, "box/cafe\u0301.tif")
    assert row.description.model_dump(exclude_none=True) == {
        "title": '=1+1, "one"; two\nthree',
        "date": "1935~",
        "identifier": "007",
        "keywords": ("Smith, J.", "Leeds"),
    }
    assert row.apply_overrides(Recipe(fade=True)) == Recipe(fade=True, colorize=False, dust_strength=0.5)
    assert not catalog.notices and not catalog.list_unmatched_rows()


def test_workbook_cells_keep_what_they_show(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet()
    june = datetime.datetime(1935, 6, 1)
    for row in (["Inventory"], ["File", "Date", "Colorize"], [1, 1935, False], [], ["b", june], ["c", june]):
        sheet.append(row)
    sheet["A3"].number_format, sheet["B5"].number_format, sheet["B6"].number_format = "0000", "mmm-yy", "d/m/yyyy"
    workbook.save(tmp_path / "catalog.xlsx")
    rows = match_names(load_catalog(tmp_path / "catalog.xlsx"), "0001.tif", "b.tif", "c.tif")
    assert [row.description.date for row in rows] == ["1935", "1935-06", "1935-06-01"]
    assert not rows[0].apply_overrides(Recipe()).colorize


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("File,Date\na.tif,03/04/1935", r"row 2 \(a.tif\).*03/04/1935"),
        ("File,Colorize\na.tif,perhaps", "row 2.*perhaps"),
        ("File,Title\na.tif,One\nA.TIF,Two", "rows 2 and 3"),
        ("File,Title\na.tif,One, two", "row 2 has more cells"),
        ('File,Title\na.tif,"One\nb.tif,Two', "row 2 has a quote"),
        ("File,Title\na.tif,#REF!", "row 2.*formula error"),
        ("File,Title,title\na.tif,One,Two", "more than one Title"),
        ("Name,Title\na.tif,One", "no column headed File"),
        ("PK\3\4 truncated", "not a readable .xlsx"),
    ],
)
def test_unusable_catalog_is_refused_with_its_cause(load_text, text, cause):
    with pytest.raises(CannotStart, match=cause):
        load_text(text)


def test_unknown_columns_and_unmatched_rows_are_named(load_text):
    catalog = load_text("File,Tittle,Date,Dust\n\xa0a.tif\0\0 ,One,n.d.,n/a\nlost.tif,Two\0\nTotal,2,,7")
    assert match_names(catalog, "a.tif")[0].description.date is None
    assert "'Tittle' (did you mean title?)" in catalog.notices[0] and "row 4" in catalog.notices[1]
    assert "row 3 (lost.tif)" in catalog.list_unmatched_rows()[0]


def test_rows_match_by_path_or_by_an_unambiguous_name(load_text):
    catalog = load_text("File\n1.tif\nmasters/b/1.tif\n2\nD:\\job\\b\\3.tif\nc/4.tif")
    rows = match_names(catalog, "1.tif", "a/1.tif", "b/1.tif", "a/2.jpg", "b/3.tif", "4.tif")
    assert [row and row.number for row in rows] == [2, None, 3, 4, 5, None]
    with pytest.raises(CannotStart, match=r"row 2 matches both a/1\.tif and b/1\.tif"):
        match_names(load_text("File\n1.tif"), "a/1.tif", "b/1.tif")


def test_catalog_is_embedded_remembered_and_used_in_names(tmp_path):
    for name in ("a.tif", "b.jpg"):
        create_scan(tmp_path / "in" / name)
    text = "File,Title,Date,Identifier,Rights,Colorize\na.tif,<One> & è,1935,MS9/1,CC0,no\nb.jpg,Two,,MS9/2,,\n"
    (catalog := tmp_path / "catalog.csv").write_text(text, "utf-8")
    output = tmp_path / "out"
    assert restore(tmp_path / "in", output, catalogue=catalog, name="{identifier}_sv").succeeded
    assert set(list_files(output)) == {"MS9_1_sv.tif", "MS9_2_sv.jpg", "manifest.csv"}
    assert [row["colorizer"] for row in read_rows_by_source(output).values()] == ["", "builtin"]
    tags = exiftool.read_tags(output / "MS9_1_sv.tif")
    names = "XMP-dc:Title", "XMP-dc:Identifier", "XMP-dc:Rights", "XMP-photoshop:DateCreated"
    assert [str(tags[name]) for name in names] == ["<One> & è", "MS9/1", "CC0", "1935"]

    before = snapshot_files(output)
    assert restore(tmp_path / "in", output).counts.done == 0 and snapshot_files(output) == before
    catalog.write_text(text.replace("Two", "Three"), "utf-8")
    assert restore(tmp_path / "in", output).counts.done == 1
    assert exiftool.read_tags(output / "MS9_2_sv.jpg")["XMP-dc:Title"] == "Three"
