"""A repeated export updates its destination."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest
from output_files import list_files, snapshot_files
from synthetic_scans import create_scan

from albumen.pipeline import CannotStart, Job, Recipe
from albumen.pipeline.export import KINDS, export, is_previous_export
from albumen.pipeline.jobs.review import apply_reviews


def read_contents(destination):
    if destination.is_file():
        return destination.read_bytes()
    return {path.relative_to(destination): path.is_file() and path.read_bytes() for path in destination.rglob("*")}


@pytest.mark.parametrize("kind", KINDS)
def test_unchanged_repeat_writes_nothing(album, destination, kind, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    first = export(album, destination, kind, before=True)
    before = snapshot_files(destination.parent)
    second = export(album, destination, kind, before=True)
    assert second.exported == first.exported <= second.unchanged and not second.withdrawn
    assert snapshot_files(destination.parent) == before


@pytest.mark.parametrize("kind", KINDS)
def test_update_equals_a_new_export(album, destination, kind, correct_photo, workers, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    apply_reviews(album, reject=["pages.tif"])
    export(album, destination, kind)
    apply_reviews(album, reject=["box/*"], clear=["pages.tif"])
    correct_photo("master.tif", turns=1)
    assert not export(album, destination, kind, workers=workers).problems
    export(album, fresh := destination.with_name("fresh"), kind)
    updated, expected = read_contents(destination), read_contents(fresh)
    if destination.is_dir():
        assert b"gray" not in updated.pop(Path(".albumen"))
        del expected[Path(".albumen")]
    assert updated == expected


@pytest.mark.parametrize("kind", ["folder", "zip"])
def test_rejecting_everything_empties_the_destination(album, destination, kind):
    export(album, destination, kind)
    apply_reviews(album, reject=["*"])
    assert len(export(album, destination, kind).withdrawn) == 7
    assert not (zipfile.ZipFile(destination).namelist() if kind == "zip" else list_files(destination))


def test_files_that_the_user_added_or_edited_are_kept(album, destination):
    apply_reviews(album, reject=["pages.tif"])
    export(album, destination, "folder")
    names = ["notes.txt", "master_restored.jpg", "box/gray_restored.jpg", "pages_restored.jpg"]
    for name in names:
        (destination / name).write_text("mine")
    apply_reviews(album, reject=["box/*"], clear=["pages.tif"])
    for _ in range(2):
        problems = export(album, destination, "folder").problems
        assert {"box/gray_restored.jpg", "master_restored.tif", "pages_restored.tif"} <= problems.keys()
    assert {(destination / name).read_text() for name in names} == {"mine"}


def test_edited_zip_is_not_replaced(album, destination):
    export(album, destination, "zip")
    with zipfile.ZipFile(destination, "a") as archive:
        archive.writestr("notes.txt", "mine")
    with pytest.raises(CannotStart, match="already exists"):
        export(album, destination, "zip")


def test_only_an_export_of_the_same_kind_and_collection_is_updated(album, destination, tmp_path, workers):
    export(album, destination, "folder")
    moved = shutil.copytree(destination, tmp_path / "moved", copy_function=shutil.copy)
    assert is_previous_export(album, moved, "folder") and export(album, moved, "folder").unchanged == 7
    sources = [create_scan(tmp_path / "other.jpg"), shutil.copy(album.with_name("scans") / "master.tif", tmp_path)]
    Job(sources, tmp_path / "other", Recipe(colorize=False), workers=workers).run()
    for output, kind in ((album, "gallery"), (tmp_path / "other", "folder")):
        with pytest.raises(CannotStart, match="already exists"):
            export(output, destination, kind)


def test_last_good_copy_of_a_lost_result_stays(album, destination):
    export(album, destination, "bagit")
    (album / "master_restored.tif").unlink()
    result = export(album, destination, "bagit")
    assert "missing" in result.problems["master_restored.tif"] and not result.withdrawn
    assert (destination / "data" / "master_restored.tif").is_file()


def test_interrupted_update_is_completed_by_the_next(album, destination, monkeypatch):
    export(album, destination, "folder", size=100)
    replace, replaced_paths = os.replace, []

    def fail_third_copy(source, target):
        replaced_paths.append(target)
        if len(replaced_paths) == 4:
            raise OSError(5, "Input/output error")
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(CannotStart, match="Input/output"):
        patch.setattr(os, "replace", fail_third_copy)
        export(album, destination, "folder", size=50)
    assert not export(album, destination, "folder", size=70).problems
    export(album, fresh := destination.with_name("fresh"), "folder", size=70)
    assert [path.read_bytes() for path in list_files(destination).values()] == [
        path.read_bytes() for path in list_files(fresh).values()
    ]
