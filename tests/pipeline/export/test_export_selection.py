"""An export publishes only what the user chose and last approved."""

import shutil

import pytest
from output_files import list_files, read_rows_by_source
from PIL import Image, ImageDraw
from synthetic_scans import create_scan

from albumen.pipeline import CannotStart, Collection, Job, MatteMark, Recipe, Stroke
from albumen.pipeline.export import export, plan_export
from albumen.pipeline.jobs.review import apply_reviews

HEALS = (Stroke(points=((0.5, 0.5),), radius=0.05),)


def list_planned_paths(album, kind="folder", **options):
    return [photo.restored.path for photo in plan_export(album, kind, **options).photos]


def test_sheets_and_cutouts_are_opt_in(album, destination):
    export(album, destination, "folder")
    default_names = set(list_files(destination))
    export(album, destination, "folder", sheets=True, cutouts=True)
    assert set(list_files(destination)) - default_names == {"sheet_restored.jpg", "box/gray_cutout.png"}


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["box/*"], ["box/gray_restored.jpg"]),
        (["box/"], ["box/gray_restored.jpg"]),
        (["MASTER.TIF", "*/gray.jpg"], ["master_restored.tif", "box/gray_restored.jpg"]),
        (["pages.tif"], ["pages_restored.tif", "pages_restored_p2.tif"]),
        (["*print2*"], ["sheet_restored_print2.jpg"]),
    ],
)
def test_only_selects_by_source_or_result_path(album, patterns, expected):
    assert list_planned_paths(album, only=patterns) == expected


def test_pattern_that_matches_nothing_is_an_error(album):
    with pytest.raises(CannotStart, match=r"No photo matches 'grey\*'"):
        apply_reviews(album, reject=["master.tif", "grey*"])
    assert plan_export(album, "folder").rejected == 0


def test_kept_favorite_and_explicit_selections(album, correct_photo):
    apply_reviews(album, keep=["pages.tif", "master.tif"], reject=["*_p2.tif"])
    correct_photo("box/gray.jpg", favorite=True)
    assert read_rows_by_source(album)["master.tif"]["review"] == "keep"
    assert list_planned_paths(album, kept=True) == ["master_restored.tif", "pages_restored.tif"]
    assert list_planned_paths(album, favorites=True) == ["box/gray_restored.jpg"]
    photos = [photo for photo in Collection(album).photos() if photo.source.endswith(".tif")]
    assert list_planned_paths(album, photos=photos[::-1]) == ["pages_restored.tif", "master_restored.tif"]


@pytest.mark.parametrize("kind", ["folder", "gallery", "bagit"])
def test_plan_predicts_the_export(album, destination, kind):
    plan = plan_export(album, kind, cutouts=True)
    assert not destination.exists() and export(album, destination, kind, cutouts=True).exported == plan.photo_count
    paths = [path for path in list_files(destination).values() if kind != "bagit" or path.suffix not in ".txt.xml.csv"]
    assert len(paths) == plan.file_count
    assert 0.4 < plan.estimated_bytes / sum(path.stat().st_size for path in paths) < 2.5


@pytest.mark.parametrize("kind", ["folder", "bagit", "gallery", "iiif"])
def test_rejected_photos_leave_no_trace(album, destination, kind):
    apply_reviews(album, reject=["box/gray.jpg", "*_p2.tif"])
    assert export(album, destination, kind, masters=True).rejected == 2
    paths = [path for path in destination.rglob("*") if path.is_file()]
    text = " ".join(map(str, paths)) + "".join(path.read_text("utf-8", "replace") for path in paths)
    assert "pages_restored" in text and "gray_" not in text and "gray.jpg" not in text and "restored_p2" not in text
    assert not list(destination.rglob("pages.tif"))


@pytest.mark.parametrize("change", [{"review": "reject"}, {"heals": HEALS}])
def test_sheet_that_shows_a_removed_print_is_left_out(album, correct_photo, change):
    correct_photo("sheet.jpg", "print1", **change)
    correct_photo("sheet.jpg", review="keep")
    plan = plan_export(album, "bagit")
    assert list(plan.notes) == ["sheet_restored.jpg"] and "print 1" in plan.notes["sheet_restored.jpg"]
    assert "sheet_restored.jpg" not in list_planned_paths(album, "bagit")


def test_rejection_survives_switching_the_split_off_and_on(album, correct_photo, workers):
    def set_outlines(outlines):
        correct_photo("sheet.jpg", outlines=outlines)
        Job(album.with_name("scans") / "sheet.jpg", album, Recipe(colorize=False), workers=workers).run()

    collection = Collection(album)
    sheet = next(photo for photo in collection.photos() if photo.outlines)
    outlines = collection.corrections.load(sheet.photo_id)[""].outlines
    correct_photo("sheet.jpg", "print1", review="reject")
    set_outlines(None)
    assert list_planned_paths(album, only="sheet.jpg") == []
    apply_reviews(album, clear=["sheet.jpg"])
    assert list_planned_paths(album, only="sheet.jpg") == ["sheet_restored.jpg"]

    apply_reviews(album, reject=["sheet.jpg"])
    set_outlines(outlines)
    assert list_planned_paths(album, only="sheet.jpg", sheets=True) == []
    apply_reviews(album, keep=["*print2*"])
    assert list_planned_paths(album, only="sheet.jpg") == ["sheet_restored_print2.jpg"]


def test_back_follows_its_front(tmp_path, destination, workers):
    create_scan(tmp_path / "in" / "1.jpg", 300, 200)
    ImageDraw.Draw(back := Image.new("RGB", (300, 200), "#f2e8d0")).text(
        (30, 80), "Leeds 1935", "#2030a0", font_size=30
    )
    back.save(tmp_path / "in" / "1_b.jpg")
    Job(tmp_path / "in", output := tmp_path / "out", Recipe(colorize=False), workers=workers).run()
    both = ["1_restored.jpg", "1_b_restored.jpg"]
    assert list_planned_paths(output, only="1.jpg") == both[:1]
    assert list_planned_paths(output, only="1.jpg", backs=True) == both
    export(output, destination, "gallery", only="1.jpg")
    assert '<a class="back" href="photos/1_b_restored.jpg"' in (destination / "index.html").read_text("utf-8")
    assert export(output, tmp_path / "book.pdf").exported == 1
    apply_reviews(output, reject=["1.jpg"])
    assert "back of a rejected print" in plan_export(output, "folder").notes[both[1]]


def test_saved_correction_is_applied_before_the_export(album, destination, correct_photo, workers):
    correct_photo("master.tif", turns=1)
    assert not export(album, destination, "folder", workers=workers).problems
    assert Image.open(destination / "master_restored.jpg").size == (200, 300)


def test_saved_cutout_mark_is_applied_before_the_export(album, destination, correct_photo, workers):
    correct_photo("box/gray.jpg", marks=(MatteMark(points=((0.5, 0.5),), radius=1, keep=True),))
    assert not export(album, destination, "folder", cutouts=True, workers=workers).problems
    assert Image.open(next(destination.glob("box/gray_cutout.*"))).convert("RGBA").getextrema()[3][0] > 250


def test_correction_that_cannot_be_applied_withdraws_the_photo_by_name(album, destination, correct_photo, workers):
    export(album, destination, "folder")
    correct_photo("master.tif", heals=HEALS)
    shutil.move(album.with_name("scans") / "master.tif", album.parent)
    result = export(album, destination, "folder", workers=workers)
    assert "out of date" in result.problems["master_restored.tif"] and result.withdrawn == ["master_restored.jpg"]


def test_cutout_from_before_a_heal_is_not_exported(album, destination, correct_photo, workers):
    correct_photo("box/gray.jpg", heals=HEALS)
    Job(album.with_name("scans") / "box" / "gray.jpg", album, Recipe(colorize=False), workers=workers).run()
    assert not export(album, destination, "bagit").problems
    assert [path.name for path in destination.rglob("gray*")] == ["gray_restored.jpg"]
