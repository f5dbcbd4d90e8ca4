"""What holds for every kind of export."""

import os
import subprocess
import sys
import threading
import zipfile

import pytest
from output_files import list_files, snapshot_files

from albumen.pipeline import CannotStart, Collection, restore
from albumen.pipeline.export import KINDS, export

every_kind = pytest.mark.parametrize("kind", KINDS)


@every_kind
def test_export_reports_progress_and_changes_nothing_else(album, destination, kind):
    before, reports, photo_count = snapshot_files(album.parent), [], 8 if kind == "bagit" else 7
    result = export(album, destination, kind, report=lambda *counts: reports.append(counts))
    assert (result.exported, result.rejected, result.problems) == (photo_count, 0, {})
    assert reports == sorted(reports) and (reports[0], reports[-1]) == ((0, photo_count), (photo_count, photo_count))
    assert snapshot_files(album.parent) == before and list(destination.parent.iterdir()) == [destination]


@pytest.mark.parametrize("kind", ["folder", "zip", "bagit", "gallery"])
def test_missing_or_changed_result_is_named_and_the_rest_is_exported(album, destination, kind):
    (album / "master_restored.tif").unlink()
    os.truncate(album / "box" / "gray_cutout.png", 9000)
    result = export(album, destination, kind, cutouts=True, sheets=False)
    assert result.exported == 6 and list(result.problems) == ["box/gray_cutout.png", "master_restored.tif"]
    assert "missing" in result.problems["master_restored.tif"] and "changed" in result.problems["box/gray_cutout.png"]
    names = " ".join(zipfile.ZipFile(destination).namelist() if kind == "zip" else list_files(destination))
    assert "gray_restored" in names and "gray_cutout" not in names


@pytest.mark.parametrize("kind", ["folder", "zip"])
def test_foreign_destination_is_never_overwritten(album, destination, kind):
    destination.write_text("mine")
    for occupied in (destination, destination.parent, album):
        with pytest.raises(CannotStart, match="already exists"):
            export(album, occupied, kind)
    late = destination.with_name("late")
    with pytest.raises(CannotStart, match="already exists"):
        export(album, late, kind, report=lambda done, total: done == total and late.write_text("mine"))
    assert [path.read_text() for path in destination.parent.iterdir()] == ["mine", "mine"]


def test_empty_directory_may_be_the_destination(album, destination):
    destination.mkdir()
    assert export(album, destination, "folder").exported == len(list_files(destination)) == 7


@every_kind
def test_cancel_or_interrupt_leaves_nothing(album, destination, kind):
    cancel = threading.Event()
    assert export(album, destination, kind, report=lambda done, total: done and cancel.set(), cancel=cancel).cancelled

    def interrupt_export(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(album, destination, kind, report=interrupt_export)
    assert not list(destination.parent.iterdir())
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("export")]


@every_kind
def test_failed_write_leaves_nothing(album, destination, kind):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def limit_file_size(done, total):
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))

    try:
        with pytest.raises(CannotStart, match="File too large"):
            export(album, destination, kind, report=limit_file_size)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(destination.parent.iterdir())


@pytest.mark.parametrize("kind", ["folder", "zip"])
def test_briefly_refused_rename_is_retried(album, destination, kind, monkeypatch):
    replace, refused_paths = os.replace, set()

    def refuse_once(source, target):
        if target not in refused_paths:
            refused_paths.add(target)
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", refuse_once)
    assert export(album, destination, kind).exported == 7 and destination in refused_paths


def test_concurrent_export_is_refused_and_a_killed_one_is_cleaned_up(album, destination):
    program = (
        "import sys; from albumen.pipeline.export import export;"
        "export(*sys.argv[1:], 'folder', report=lambda done, total: done and input('halfway\\n'))"
    )
    command = [sys.executable, "-P", "-c", program, album, destination]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().strip() == b"halfway"
            with pytest.raises(CannotStart, match="Another export"):
                export(album, destination, "folder")
            export(album, destination.with_name("beside"), "bagit")
        finally:
            process.kill()
    assert not destination.exists() and list(destination.parent.glob(".albumen-*/**/*.jpg"))
    export(album, destination.with_name("later"), "bagit")
    assert sorted(path.name for path in destination.parent.iterdir()) == ["beside", "later"]


@pytest.mark.parametrize("kind", ["folder", "bagit", "gallery", "iiif"])
def test_export_among_the_sources_is_not_taken_for_scans(album, kind):
    sources = album.with_name("scans")
    before = restore(sources, album.with_name("new"), dry_run=True).to_do
    export(album, sources / "for the family", kind, before=True, masters=True)
    assert restore(sources, album.with_name("new"), dry_run=True).to_do == before


def test_empty_export_is_refused_with_its_cause(album, destination):
    with pytest.raises(CannotStart, match="not a folder of Albumen's results"):
        export(album.with_name("scans"), destination, "folder")
    with pytest.raises(CannotStart, match="no restored photo is selected"):
        export(album, destination, "folder", kept=True)
    for path in list_files(album).values():
        path.unlink()
    with pytest.raises(CannotStart, match="No photo could be exported"):
        export(album, destination, "zip")
    Collection(album).set_review(Collection(album).photos(), "reject")
    with pytest.raises(CannotStart, match="every photo is rejected"):
        export(album, destination, "folder")
    assert not list(destination.parent.iterdir())
