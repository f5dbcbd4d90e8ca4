"""A later job does exactly what is left, and overwrites nothing that Albumen did not write."""

import os
import stat

import pytest
from collection_changes import list_rewritten_files, overwrite_bytes, read_columns, save_corrections
from output_files import list_files, read_manifest_rows, snapshot_files
from PIL import Image
from stub_executor import CopyingExecutor
from synthetic_scans import create_scan, create_scans

from albumen.pipeline import CannotStart, Collection, Job, Recipe, Stroke, restore
from albumen.pipeline.events import Finished, Notice
from albumen.pipeline.jobs.job import update_outdated_results
from albumen.pipeline.processing import cache_key
from albumen.pipeline.stages.registry import STAGES
from albumen.pipeline.verify import verify

HALVES = tuple(((x, 0.0), (x + 0.5, 0.0), (x + 0.5, 1.0), (x, 1.0)) for x in (0.0, 0.5))


def edit_image(path):
    Image.open(path).rotate(90, expand=True).save(path)
    return path.read_bytes()


def test_second_run_writes_nothing(run_job, source_directory, output_directory):
    create_scans(source_directory, 2)
    (source_directory / "a.eps").write_text("%!PS")
    run_job(colorize=True, cutout=True)
    journal_path = output_directory / ".albumen/journal.sqlite"
    before = snapshot_files(output_directory), journal_path.stat().st_mtime_ns
    assert run_job(colorize=True, cutout=True).counts.up_to_date == 2
    assert (snapshot_files(output_directory), journal_path.stat().st_mtime_ns) == before


def test_only_affected_photos_are_written(run_job, source_directory, output_directory):
    create_scans(source_directory, 3)
    run_job()
    create_scan(source_directory / "new.jpg")
    (output_directory / "001_restored.jpg").unlink()
    os.utime(source_directory / "002.jpg")
    assert list_rewritten_files(output_directory, run_job) == {"001_restored.jpg", "new_restored.jpg"}


def test_setting_redoes_only_the_files_that_depend_on_it(run_job, source_directory, output_directory):
    create_scan(source_directory / "a.jpg")
    run_job(cutout=True)
    assert list_rewritten_files(output_directory, lambda: run_job(cutout=True, saturation=1.2)) == set()
    assert list_rewritten_files(output_directory, lambda: run_job(background="white")) == {"a_cutout.png"}


def test_output_directory_remembers_its_recipe(workers, source_directory, output_directory):
    create_scans(source_directory, 2)
    restore(source_directory, output_directory, colorize=False, workers=workers)
    assert restore(source_directory, output_directory, workers=workers).counts.up_to_date == 2
    assert Job(source_directory, output_directory, workers=workers).run().counts.up_to_date == 2
    events = []
    restore(source_directory, output_directory, format="png", workers=workers, on_event=events.append)
    assert Collection(output_directory).get_last_recipe() == Recipe(colorize=False, format="png")
    first_event = next(event for event in events if isinstance(event, Notice | Finished))
    assert first_event == Notice("Redoing 2 finished photos: the settings changed (format).")


def test_restore_takes_the_options_of_the_command_line(workers, source_directory, output_directory, tmp_path):
    create_scan(source_directory / "a.jpg")
    (recipe_path := tmp_path / "recipe.toml").write_text("colorize = false")
    options = {"preset": "archive", "recipe": recipe_path, "batch_size": "auto", "background": "white"}
    assert restore(source_directory, output_directory, dry_run=True, **options).to_do == ("a.jpg",)
    assert not output_directory.exists()
    assert restore(source_directory, output_directory, workers=workers, **options).succeeded
    assert read_columns(output_directory, "colorizer", "matte") == [("", "builtin")]
    with pytest.raises(TypeError, match="colourize"):
        restore(source_directory, output_directory, colourize=False)


def test_newer_stage_spares_reviewed_photos_unless_asked(run_job, source_directory, output_directory, monkeypatch):
    def run_with(**options):
        return run_job(fade=True, workers=CopyingExecutor(), **options)

    create_scans(source_directory, 3)
    run_with()
    save_corrections(output_directory, "000.jpg", review="keep")
    stage = next(stage for stage in STAGES if stage.name == "fade")
    monkeypatch.setattr(type(stage), "version", stage.version + 1)
    cache_key._compute_keys.cache_clear()
    try:
        assert run_with(upgrade="none").counts.done == 0
        summary = run_with()
        assert (summary.counts.done, summary.counts.up_to_date) == (2, 1)
        assert "--upgrade all" in summary.notices[0] and "Redoing 2 finished photos" in summary.notices[1]
        assert Collection(output_directory).find_stale_files() == {}
        assert run_with(upgrade="all").counts.done == 1
    finally:
        cache_key._compute_keys.cache_clear()


def test_corrections_are_applied_and_a_review_redoes_nothing(run_job, source_directory, output_directory):
    create_scans(source_directory, 2)
    run_job()
    save_corrections(output_directory, "000.jpg", turns=1)
    save_corrections(output_directory, "001.jpg", review="reject")
    assert read_columns(output_directory, "review") == [("",), ("reject",)]
    assert list_rewritten_files(output_directory, run_job) == {"000_restored.jpg"}
    assert Image.open(output_directory / "000_restored.jpg").size == (64, 96)


def test_outdated_result_is_redone_with_its_own_recipe(run_job, workers, source_directory, output_directory):
    paths, collection = create_scans(source_directory, 2), Collection(output_directory)
    run_job(paths[0], format="png")
    run_job(paths[1])
    save_corrections(output_directory, "000.jpg", turns=1)
    assert list(collection.find_stale_files()) == ["000_restored.png"]
    update_outdated_results(output_directory, workers=workers)
    assert Image.open(output_directory / "000_restored.png").size == (64, 96)
    assert (collection.find_stale_files(), collection.get_last_recipe().format) == ({}, "same")


def test_cutout_that_predates_a_correction_is_stale(run_job, source_directory, output_directory):
    create_scan(source_directory / "a.jpg")
    run_job(cutout=True)
    save_corrections(output_directory, "a.jpg", heals=(Stroke(points=((0.5, 0.5),), radius=0.1),))
    run_job()
    assert list(Collection(output_directory).find_stale_files()) == ["a_cutout.png"]
    assert "old-cutout" in read_manifest_rows(output_directory)[0]["flags"]
    assert list_rewritten_files(output_directory, lambda: run_job(cutout=True)) == {"a_cutout.png"}


def test_outlines_split_a_sheet_and_undoing_them_removes_the_prints(run_job, source_directory, output_directory):
    create_scan(source_directory / "sheet.png", 200, 100)
    save_corrections(output_directory, "sheet.png", outlines=HALVES)
    run_job()
    names = ["sheet_restored.png", "sheet_restored_print1.png", "sheet_restored_print2.png"]
    assert [name for (name,) in read_columns(output_directory, "output")] == names
    assert run_job().counts.up_to_date == 1
    save_corrections(output_directory, "sheet.png")
    run_job()
    assert set(list_files(output_directory)) == {"sheet_restored.png", "manifest.csv"}


def test_superseded_result_stays_under_verify_and_is_reused(run_job, source_directory, output_directory):
    create_scan(source_directory / "a.jpg")
    for format_name in ("same", "tiff", "same"):
        run_job(format=format_name)
    assert set(list_files(output_directory)) == {"a_restored.jpg", "a_restored.tif", "manifest.csv"}
    os.truncate(output_directory / "a_restored.tif", 100)
    assert [finding.path for finding in verify(output_directory).findings] == ["a_restored.tif"]


def test_edited_result_survives_with_a_notice(run_job, source_directory, output_directory):
    create_scan(source_directory / "a.jpg")
    run_job()
    edited_bytes = edit_image(path := output_directory / "a_restored.jpg")
    assert "edited" in run_job().notices[0]
    assert read_columns(output_directory, "status") == [("done",)]
    save_corrections(output_directory, "a.jpg", turns=2)
    for _ in range(2):
        assert "not redone" in run_job().notices[0]
        assert read_columns(output_directory, "status") == [("skipped",)]
    assert path.read_bytes() == edited_bytes
    path.unlink()
    assert run_job().counts.done == 1
    assert read_columns(output_directory, "status", "message") == [("done", "")]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("damage", ["empty", "truncated", "decayed"])
def test_damaged_result_is_set_aside_and_rebuilt(run_job, source_directory, output_directory, suffix, damage):
    create_scan(source_directory / f"a{suffix}", 200, 150)
    run_job()
    expected_bytes = (path := output_directory / f"a_restored{suffix}").read_bytes()
    if damage == "decayed":
        overwrite_bytes(path, len(expected_bytes) - 200, b"\1\2\3")
    else:
        os.truncate(path, 0 if damage == "empty" else len(expected_bytes) * 3 // 4)
    damaged_bytes = path.read_bytes()
    assert "was damaged" in run_job().notices[-1]
    assert path.read_bytes() == expected_bytes
    assert (output_directory / f"a_restored_damaged{suffix}").read_bytes() == damaged_bytes
    assert verify(output_directory).succeeded


def test_foreign_files_survive(run_job, source_directory, output_directory):
    create_scan(source_directory / "a.jpg")
    output_directory.mkdir()
    for name in ("a_restored.jpg", "manifest.csv"):
        (output_directory / name).write_text("foreign")
    _, manifest_notice = run_job().notices
    assert "not written by Albumen" in manifest_notice and "manifest_edited.csv" in manifest_notice
    assert {(output_directory / name).read_text() for name in ("a_restored.jpg", "manifest_edited.csv")} == {"foreign"}
    assert read_columns(output_directory, "output") == [("a_restored_2.jpg",)]
    assert run_job().counts.up_to_date == 1


@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_result_is_no_more_readable_than_its_source(run_job, source_directory, output_directory, mode):
    create_scan(source_directory / "a.jpg").chmod(mode)
    run_job(cutout=True)
    for name in ("a_restored.jpg", "a_cutout.png"):
        assert stat.S_IMODE((output_directory / name).stat().st_mode) == mode


def test_removed_source_keeps_its_row_unless_it_had_no_result(run_job, source_directory, output_directory):
    paths = create_scans(source_directory, 2)
    (source_directory / "bad.jpg").touch()
    run_job()
    (source_directory / "bad.jpg").unlink()
    paths[0].unlink()
    assert run_job().succeeded
    assert read_columns(output_directory, "source", "status") == [("000.jpg", "done"), ("001.jpg", "done")]


def test_concurrent_job_on_one_output_directory_is_refused(run_job, source_directory, output_directory):
    def start_second_job(job):
        with pytest.raises(CannotStart, match="Another run"):
            Job(source_directory, output_directory).run()

    create_scan(source_directory / "a.jpg")
    assert run_job(on_first_photo=start_second_job).counts.done == 1


def test_dry_run_writes_nothing_and_predicts_the_run(run_job, source_directory, output_directory):
    create_scans(source_directory, 3, 300, 200, ".tif", bit_depth=16)
    (source_directory / "a.eps").write_text("%!PS")
    plan = Job(source_directory, output_directory, Recipe(colorize=False)).plan()
    assert not output_directory.exists()
    assert (plan.to_do, list(plan.left_out), plan.fits) == (("000.tif", "001.tif", "002.tif"), ["a.eps"], True)
    run_job()
    total_bytes = sum(path.stat().st_size for path in list_files(output_directory).values())
    assert plan.bytes_needed == pytest.approx(total_bytes, rel=0.1)
    assert Job(source_directory, output_directory).plan().up_to_date == 3
    plan = Job(source_directory, output_directory, Recipe(colorize=False, format="png")).plan()
    assert plan.redo_reasons == {"the settings changed (format)": 3}
