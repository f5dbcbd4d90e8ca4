"""A photo is identified by its content."""

import os
import shutil

import pytest
from collection_changes import list_rewritten_files, overwrite_bytes, read_columns, save_corrections
from output_files import hash_file, list_files, read_manifest_rows, snapshot_files
from PIL import Image
from synthetic_scans import create_scan, create_scans

from albumen.pipeline import Collection
from albumen.pipeline.verify import verify


@pytest.fixture
def rejected_source(run_job, source_directory, output_directory):
    path = create_scan(source_directory / "0.jpg", seed=1)
    run_job()
    save_corrections(output_directory, "0.jpg", review="reject", turns=1)
    run_job()
    return path


def test_new_content_under_an_old_name_is_a_new_photo(run_job, rejected_source, output_directory):
    earlier_hash = hash_file(output_directory / "0_restored.jpg")
    create_scan(rejected_source, seed=2)
    assert "0.jpg has changed" in run_job().notices[0]
    earlier, new = read_manifest_rows(output_directory)
    assert (earlier["review"], earlier["output_sha256"], new["review"]) == ("reject", earlier_hash, "")
    assert "source-replaced" in earlier["flags"] and "source-changed" in new["flags"]
    assert hash_file(output_directory / "0_restored.jpg") == earlier_hash
    assert Image.open(output_directory / new["output"]).size == (96, 64)
    assert run_job().notices == ()


@pytest.mark.parametrize("new_name", ["1.jpg", "box/0.jpg", "!.jpg"])
@pytest.mark.parametrize("is_name_reused", [False, True])
def test_corrections_follow_a_renamed_source(run_job, rejected_source, output_directory, new_name, is_name_reused):
    os.renames(rejected_source, rejected_source.parent / new_name)
    if is_name_reused:
        create_scan(rejected_source, seed=2)
    summary = run_job()
    assert (summary.counts.done, summary.counts.up_to_date, summary.notices) == (is_name_reused, 1, ())
    rows = read_columns(output_directory, "source", "output", "review", "message")
    assert (new_name, "0_restored.jpg", "reject", "") in rows and len(rows) == 1 + is_name_reused
    assert not any(message for *_, message in rows)


def test_copy_of_a_source_inherits_its_corrections_and_is_then_independent(run_job, rejected_source, output_directory):
    shutil.copy(rejected_source, rejected_source.with_name("1.jpg"))
    counts = run_job().counts
    assert (counts.to_do, counts.done) == (1, 1)
    assert Image.open(output_directory / "1_restored.jpg").size == (64, 96)
    assert read_columns(output_directory, "review") == [("reject",), ("reject",)]
    save_corrections(output_directory, "1.jpg", review="keep", turns=1)
    assert read_columns(output_directory, "review") == [("reject",), ("keep",)]


def test_swapped_names_of_equal_size_and_time_are_noticed(run_job, source_directory, output_directory):
    first, second = create_scans(source_directory, 2, suffix=".tif")
    os.utime(second, ns=(0, first.stat().st_mtime_ns))
    run_job()
    temporary_path = first.rename(source_directory / "swap")
    second.rename(first)
    temporary_path.rename(second)
    assert run_job().counts.up_to_date == 2
    expected = [("000.tif", "001_restored.tif", ""), ("001.tif", "000_restored.tif", "")]
    assert read_columns(output_directory, "source", "output", "message") == expected


def test_decayed_master_keeps_its_result_and_is_recognized_when_put_back(run_job, source_directory, output_directory):
    path = create_scan(source_directory / "a.tif", 200, 150)
    original = path.read_bytes()
    run_job()
    overwrite_bytes(path, 10_000, bytes(20_000))
    assert list_rewritten_files(output_directory, run_job) == {"a_tif_restored.tif"}
    assert all("has changed" in message for (message,) in read_columns(output_directory, "message"))
    assert [(finding.path, finding.state) for finding in verify(output_directory).findings] == [("a.tif", "changed")]
    path.write_bytes(original)
    assert list_rewritten_files(output_directory, run_job) == set()
    good, damaged = Collection(output_directory).photos()
    assert (good.restored.path, good.message, damaged.is_replaced) == ("a_restored.tif", "", True)
    Collection(output_directory).set_review([damaged], "reject")
    assert verify(output_directory).succeeded


def test_source_that_changes_after_the_scan_is_scanned_again(run_job, source_directory, output_directory):
    path = create_scan(source_directory / "a.jpg", seed=1)
    run_job()
    before = snapshot_files(output_directory)["a_restored.jpg"]
    save_corrections(output_directory, "a.jpg", turns=1)

    def replace_source(job, event):
        if getattr(event, "message", "").startswith("Redoing"):
            create_scan(path, seed=2)

    assert run_job(on_event=replace_source).succeeded
    assert snapshot_files(output_directory)["a_restored.jpg"] == before
    assert Image.open(output_directory / "a_jpg_restored.jpg").size == (96, 64)


def test_subdirectories_and_their_parent_give_one_result_each(run_job, source_directory, output_directory):
    paths = [create_scan(source_directory / name) for name in ("A/0.jpg", "B/0.jpg", "0.jpg")]
    for source in (paths[0].parent, paths[1].parent, source_directory):
        assert run_job(source).counts.done == 1
    assert run_job(paths[0].parent).counts.up_to_date == run_job(paths[1]).counts.up_to_date == 1
    assert len(list_files(output_directory)) == 4


def test_moved_source_and_output_directories_are_recognized(run_job, source_directory, output_directory, tmp_path):
    create_scans(source_directory, 3)
    run_job()
    moved_output = shutil.copytree(output_directory, tmp_path / "elsewhere/out", copy_function=shutil.copyfile)
    before = snapshot_files(moved_output)
    assert run_job(source_directory.rename(tmp_path / "renamed"), moved_output).counts.up_to_date == 3
    assert snapshot_files(moved_output) == before
    assert all(photo.source_path.is_file() for photo in Collection(moved_output).photos())


@pytest.mark.parametrize("source_name", ["scans", "other/masters"])
def test_copied_project_uses_its_own_masters(run_job, rejected_source, output_directory, tmp_path, source_name):
    copied_sources = shutil.copytree(rejected_source.parent, tmp_path / "copy" / source_name)
    copied_output = shutil.copytree(output_directory, tmp_path / "copy/restored")
    assert run_job(copied_sources, copied_output).counts.up_to_date == 1
    assert read_columns(copied_output, "source", "review") == [("0.jpg", "reject")]
    (copied_sources / "0.jpg").write_text("damaged")
    assert (verify(copied_output).succeeded, verify(output_directory).succeeded) == (False, True)


def test_sources_can_be_relocated_without_a_job(rejected_source, output_directory, tmp_path):
    collection, moved = Collection(output_directory), rejected_source.parent.rename(tmp_path / "moved")
    assert collection.relocate_sources(create_scan(tmp_path / "other/0.jpg").parent) == 0
    assert collection.relocate_sources(moved) == 1
    assert next(collection.photos()).source_path == moved / "0.jpg"
