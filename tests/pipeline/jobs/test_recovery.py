"""Old, lost and damaged journals."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest
from collection_changes import list_rewritten_files, read_columns, save_corrections
from output_files import list_files, read_manifest_rows, snapshot_files
from PIL import Image
from synthetic_scans import create_scan, create_scans

from albumen.pipeline import CannotStart, Collection, Job, Recipe
from albumen.pipeline.storage.access import get_schema_version
from albumen.pipeline.storage.journal import Journal
from albumen.pipeline.verify import verify

RELEASED_COLUMNS = "source", "output", "cutout", "status", "flags", "output_sha256", "colorizer", "part", "review"


@pytest.fixture
def released_project(source_directory, output_directory, tmp_path):
    shutil.copytree(Path(__file__).with_name("version_1"), tmp_path, dirs_exist_ok=True)


@pytest.fixture
def resume_job(workers, source_directory, output_directory):
    return lambda sources=source_directory, **options: Job(sources, output_directory, workers=workers, **options).run()


def test_version_1_opens_whole_and_is_not_reprocessed(released_project, resume_job, output_directory):
    before = read_columns(output_directory, *RELEASED_COLUMNS)
    rewritten = list_rewritten_files(output_directory, resume_job)
    assert rewritten == {"lagging_restored.jpg", "lagging_cutout.png"}
    after = read_columns(output_directory, *RELEASED_COLUMNS)
    assert [row for row in after if row[0] != "lagging.jpg"] == [row for row in before if row[0] != "lagging.jpg"]
    assert Collection(output_directory).get_last_recipe() == Recipe(cutout=True, fade=True, dust=True)
    assert verify(output_directory).succeeded


def test_version_1_reviewed_and_corrected_results_survive_new_models(released_project, resume_job, output_directory):
    rewritten = list_rewritten_files(output_directory, lambda: resume_job(upgrade="unreviewed"))
    assert {name.partition("_")[0] for name in rewritten} == {"lagging", "box/a"}


def test_version_1_corrections_keep_their_positions(released_project, output_directory):
    collection = Collection(output_directory)
    stored = collection.corrections.load_all()
    shown = {
        (photo.source, photo.part): stored[photo.photo_id][photo.part].to_result(photo.geometry)
        for photo in collection.photos()
        if photo.photo_id in stored
    }
    assert stored["turned"][""].hints[0].point == pytest.approx((0.25, 0.5))
    assert (shown["turned.jpg", ""].turns, shown["turned.jpg", ""].hints[0].point) == (1, pytest.approx((0.5, 0.25)))
    assert shown["sheet.jpg", "print1"].hints[0].point == pytest.approx((0.6, 0.7), abs=1e-4)
    assert shown["sheet.jpg", ""].outlines[1][0] == pytest.approx((0.52, 0.05))
    healed = shown["healed.jpg", ""]
    assert (healed.heals[0].points[1], healed.marks[0].radius) == (pytest.approx((0.4, 0.35)), pytest.approx(0.1))
    assert set(collection.find_stale_files()) == {"lagging_restored.jpg", "lagging_cutout.png"}


def test_dry_run_and_verify_do_not_migrate(released_project, source_directory, output_directory):
    before = snapshot_files(output_directory), sorted((output_directory / ".albumen").rglob("*"))
    assert Job(source_directory, output_directory).plan().to_do == ("empty.jpg", "lagging.jpg")
    assert verify(output_directory).succeeded
    assert (snapshot_files(output_directory), sorted((output_directory / ".albumen").rglob("*"))) == before
    assert get_schema_version(output_directory) == 1


def test_interrupted_migration_leaves_version_1(released_project, output_directory, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Journal, "set_pending", lambda *_: 1 / 0)
        list(Collection(output_directory).photos())
    assert get_schema_version(output_directory) == 1
    assert len(list(Collection(output_directory).photos())) == 11


def test_version_1_manifest_alone_restores_names_and_reviews(released_project, resume_job, output_directory):
    columns = "source", "output", "cutout", "review"
    before, names = read_columns(output_directory, *columns), set(list_files(output_directory))
    shutil.rmtree(output_directory / ".albumen")
    assert list_rewritten_files(output_directory, resume_job) == {"manifest_edited.csv"}
    assert read_columns(output_directory, *columns) == before
    assert set(list_files(output_directory)) == {*names, "manifest_edited.csv"}


@pytest.mark.parametrize("loss", ["state directory", "journal", "journal content"])
def test_lost_state_is_rebuilt_from_the_manifest(run_job, resume_job, source_directory, output_directory, loss):
    paths = create_scans(source_directory, 3)
    run_job(format="png")
    save_corrections(output_directory, "000.jpg", review="reject")
    save_corrections(output_directory, "001.jpg", turns=1)
    create_scan(paths[2], seed=5)
    run_job(cutout=True)
    before, journal_path = snapshot_files(output_directory), output_directory / ".albumen/journal.sqlite"
    if loss == "state directory":
        shutil.rmtree(journal_path.parent)
    else:
        journal_path.unlink() if loss == "journal" else journal_path.write_bytes(b"")
    summary = resume_job()
    assert (summary.counts.up_to_date, summary.notices) == (3, ())
    assert snapshot_files(output_directory) == before
    run_job(format="tiff")
    assert Image.open(output_directory / "001_restored.tif").size == (64, 96)


def test_rebuilt_journal_finds_renamed_sources_and_several_roots(run_job, resume_job, tmp_path, output_directory):
    directories = [create_scans(tmp_path / name, 3)[0].parent for name in ("boxA", "boxB")]
    run_job(directories)
    save_corrections(output_directory, "boxB/000.jpg", review="reject")
    shutil.rmtree(output_directory / ".albumen")
    (directories[1] / "000.jpg").rename(directories[1] / "renamed.jpg")
    for directory in reversed(directories):
        assert resume_job(directory).counts.up_to_date == 3
    assert read_columns(output_directory, "source", "review")[-1] == ("boxB/renamed.jpg", "reject")
    assert verify(output_directory).succeeded


def test_results_alone_rebuild_the_journal(run_job, resume_job, source_directory, output_directory):
    create_scans(source_directory / "box", 2)
    run_job(cutout=True)
    before = read_columns(output_directory, "source", "output", "cutout", "output_sha256", "matte")
    shutil.rmtree(output_directory / ".albumen")
    (output_directory / "manifest.csv").unlink()
    assert resume_job().counts.up_to_date == 2
    assert read_columns(output_directory, "source", "output", "cutout", "output_sha256", "matte") == before
    save_corrections(output_directory, "box/000.jpg", turns=1)
    assert "may hold an edit" in resume_job().notices[-1]
    assert (output_directory / "box/000_restored_earlier.jpg").exists()


def test_rebuild_ignores_paths_outside_the_output_directory(run_job, source_directory, output_directory):
    outside_path = create_scan(output_directory.parent / "a_restored.jpg")
    create_scan(source_directory / "a.jpg")
    run_job()
    shutil.rmtree(output_directory / ".albumen")
    manifest_path, before = output_directory / "manifest.csv", outside_path.read_bytes()
    manifest_path.write_bytes(manifest_path.read_bytes().replace(b"a_restored.jpg", b"../a_restored.jpg"))
    run_job(fade=True)
    assert outside_path.read_bytes() == before
    assert ".." not in read_manifest_rows(output_directory)[0]["output"]


def test_newer_or_damaged_journal_is_left_alone(run_job, source_directory, output_directory):
    create_scan(source_directory / "a.jpg")
    run_job()
    with contextlib.closing(sqlite3.connect(path := output_directory / ".albumen/journal.sqlite")) as connection:
        assert connection.execute("PRAGMA user_version = 99")
    with pytest.raises(CannotStart, match="newer Albumen"):
        run_job()
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(CannotStart, match="damaged"):
        run_job()
    path.unlink()
    assert run_job().counts.up_to_date == 1
