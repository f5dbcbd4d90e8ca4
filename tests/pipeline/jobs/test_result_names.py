"""Every source has a manifest row, and a result whose name never changes."""

import os
import shutil
import unicodedata

import pytest
from collection_changes import read_columns
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from output_files import hash_file, list_files, read_manifest_rows, read_rows_by_source, snapshot_files
from synthetic_scans import create_scan, create_scans

from albumen.pipeline import CannotStart
from albumen.pipeline.layout import fold_name


def test_tree_is_mirrored_and_manifest_matches_files(run_job, source_directory, output_directory):
    for name in ("a.jpg", "box/b.tif", "box/deep/c.png"):
        create_scan(source_directory / name)
    before = snapshot_files(source_directory)
    assert run_job(cutout=True).counts.done == 3
    assert read_columns(output_directory, "source", "output", "cutout") == [
        ("a.jpg", "a_restored.jpg", "a_cutout.png"),
        ("box/b.tif", "box/b_restored.tif", "box/b_cutout.tif"),
        ("box/deep/c.png", "box/deep/c_restored.png", "box/deep/c_cutout.png"),
    ]
    for row in read_manifest_rows(output_directory):
        assert (row["status"], row["colorizer"], row["matte"]) == ("done", "", "builtin")
        assert row["source_sha256"] == hash_file(source_directory / row["source"])
        assert row["output_sha256"] == hash_file(output_directory / row["output"])
    assert (output_directory / "manifest.csv").read_bytes().startswith(b"\xef\xbb\xbfsource,")
    assert len(list_files(output_directory)) == 7
    assert snapshot_files(source_directory) == before


def test_two_source_directories_with_one_name_stay_apart(run_job, tmp_path, output_directory):
    sources = [create_scan(tmp_path / owner / "box/001.jpg", seed=1).parent for owner in ("mine", "yours")]
    run_job(sources)
    assert read_columns(output_directory, "output") == [("box/001_restored.jpg",), ("box_2/001_restored.jpg",)]
    assert run_job(sources[::-1]).counts.up_to_date == 2


@pytest.mark.parametrize("seeds", [(1, 2), (1, 1)], ids=["different photos", "identical photos"])
def test_second_source_directory_replaces_nothing(run_job, tmp_path, output_directory, seeds):
    for name, scan_seed in zip(("boxA", "boxB"), seeds, strict=True):
        run_job(create_scan(tmp_path / name / "001.jpg", seed=scan_seed).parent)
    assert read_columns(output_directory, "output") == [("001_restored.jpg",), ("boxB/001_restored.jpg",)]


def test_different_directory_is_not_taken_for_a_removed_one(run_job, tmp_path, output_directory):
    for name in ("boxA", "boxB"):
        create_scan(tmp_path / name / "target.jpg", seed=1)
        create_scans(tmp_path / name, 2)
        run_job(tmp_path / name)
        shutil.rmtree(tmp_path / name)
    sources = ["000.jpg", "001.jpg", "boxB/000.jpg", "boxB/001.jpg", "boxB/target.jpg"]
    assert list(read_rows_by_source(output_directory)) == sources


def test_output_directory_cannot_be_the_source(run_job, source_directory, tmp_path):
    path = create_scan(source_directory / "a.jpg")
    (tmp_path / "link").symlink_to(source_directory)
    for output in (source_directory, tmp_path / "link"):
        with pytest.raises(CannotStart, match="is the source"):
            run_job(output=output)
    assert list(source_directory.iterdir()) == [path]


def test_results_are_never_taken_for_sources(run_job, source_directory, output_directory):
    create_scan(source_directory / "a.jpg")
    for _ in range(2):
        run_job(output=source_directory / "done")
        run_job(list(source_directory.glob("*.jpg")), source_directory)
    run_job()
    for directory in (source_directory / "done", source_directory, output_directory):
        assert list(read_rows_by_source(directory)) == ["a.jpg"]


def test_copy_of_a_result_is_recognized_by_its_metadata(run_job, source_directory):
    create_scan(source_directory / "0.jpg")
    run_job(output=(output := source_directory / "done"))
    shutil.copy(output / "0_restored.jpg", output / "0_restored copy.jpg")
    run_job(output=output)
    assert list(read_rows_by_source(output)) == ["0.jpg"]


def test_master_with_a_result_name_has_a_row_when_the_output_is_its_parent(run_job, source_directory):
    create_scan(source_directory / "barn_restored.jpg")
    run_job(output=source_directory.parent)
    assert read_columns(source_directory.parent, "output") == [("barn_restored_restored.jpg",)]


def test_junk_is_ignored_and_unreadable_formats_are_skipped(run_job, source_directory, output_directory):
    ignored = ("._a.jpg", "Thumbs.db", "@eaDir/a.jpg/t.jpg", ".cache/a.png", "b.jpg.part", "c.tmp", "d.jpg.crdownload")
    for name in ("a.jpg", "SCAN0001", *ignored):
        create_scan(source_directory / name)
    skipped = ("a.dpx", "a.eip", "a.eps", "a.sid")
    for name in (".DS_Store", "notes.doc", *skipped):
        (source_directory / name).write_text("other")
    for name, target in {"loop": ".", "up": "..", "self": "self"}.items():
        (source_directory / name).symlink_to(target)
    assert run_job().succeeded
    rows = read_rows_by_source(output_directory)
    expected = {"SCAN0001": "done", "a.jpg": "done", **dict.fromkeys(skipped, "skipped")}
    assert {source: row["status"] for source, row in rows.items()} == expected
    assert all(rows[name]["message"] for name in skipped)
    assert rows["a.jpg"]["output"] == "a_restored.jpg"


def test_export_among_the_sources_is_ignored(run_job, source_directory, output_directory):
    for name in ("a.jpg", "shared/tiles/default.jpg"):
        create_scan(source_directory / name)
    (source_directory / "shared/.albumen").touch()
    run_job()
    assert list(read_rows_by_source(output_directory)) == ["a.jpg"]


def test_previews_and_snapshots_are_ignored_with_one_notice_each(run_job, source_directory, output_directory):
    expected = ["Family.photoslibrary/originals/a.jpg", "Snapshots/b.jpg", "resources/derivatives/c.jpg"]
    ignored = ["Family.photoslibrary/resources/derivatives", "Catalog Previews.lrdata/3", "@Recently-Snapshot/x"]
    for name in (*expected, *(f"{directory}/a.jpg" for directory in (*ignored, "~snapshot/nightly.0"))):
        create_scan(source_directory / name, 16, 16)
    notices = run_job().notices
    assert list(read_rows_by_source(output_directory)) == expected
    for name in ("photoslibrary", "lrdata", "@Recently-Snapshot", "~snapshot"):
        assert sum(name in notice for notice in notices) == 1


def test_overlapping_links_give_each_master_one_row(run_job, source_directory, output_directory, tmp_path):
    for name in ("shelf/a.jpg", "shelf/box/b.jpg"):
        create_scan(tmp_path / name)
    for name, target in {"1": "shelf/box", "2": "shelf", "3": "shelf"}.items():
        (source_directory / name).symlink_to(tmp_path / target)
    (tmp_path / "shelf/box/loop").symlink_to(tmp_path / "shelf")
    run_job()
    assert list(read_rows_by_source(output_directory)) == ["1/b.jpg", "2/a.jpg"]


def test_junction_loop_is_guarded_like_a_symlink(run_job, source_directory, output_directory, monkeypatch):
    class JunctionEntry:
        """Reports a symbolic link as Windows reports a junction."""

        def __init__(self, entry):
            self.name, self.is_dir, self.is_junction, self.path = entry.name, entry.is_dir, entry.is_symlink, entry.path

        def is_symlink(self):
            return False

        def __fspath__(self):
            return self.path

    create_scan(source_directory / "a.jpg")
    (source_directory / "loop").symlink_to(".")
    monkeypatch.setattr(
        "albumen.pipeline.sources.discovery.sorted",
        lambda entries, key: [JunctionEntry(entry) for entry in sorted(entries, key=key)],
        raising=False,
    )
    run_job()
    assert list(read_rows_by_source(output_directory)) == ["a.jpg"]


def test_files_are_read_by_content(run_job, source_directory, output_directory):
    create_scan(source_directory / "a.png").rename(source_directory / "a.jpg")
    create_scan(source_directory / "b.TIF")
    create_scan(source_directory / "c.Jpeg")
    run_job()
    assert read_columns(output_directory, "output") == [("a_restored.png",), ("b_restored.tif",), ("c_restored.jpeg",)]


def test_unusual_names_work(run_job, source_directory, output_directory):
    names = [unicodedata.normalize(form, "zdjęcia/è #1 50%.tif") for form in ("NFC", "NFD")]
    names += [os.fsdecode(b"caf\xe9/\xff.jpg"), "caf%E9/%FF.jpg", "x" * 246 + ".jpg", "x" * 245 + "y.jpg"]
    names += ["é" * 123 + ".jpg", "全家福.jpg", "=1+1.jpg", "-2.jpg", "<b>x.jpg", 'q",.jpg', "[red].jpg", ".jpg"]
    names += ["a\nb.jpg", "a\u2028b.jpg", "a\x85b.jpg"]
    for name in names:
        create_scan(source_directory / name, 16, 16).chmod(0o444)
    assert run_job().counts.done == len(names)
    rows = read_manifest_rows(output_directory)
    assert len({fold_name(row["output"]) for row in rows if (output_directory / row["output"]).is_file()}) == len(names)
    assert all(len(row["output"].splitlines()) == 1 for row in rows)
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())
    assert read_rows_by_source(output_directory)["./=1+1.jpg"]["output"] == "./=1+1_restored.jpg"
    assert run_job().counts.up_to_date == len(names)
    shutil.rmtree(output_directory / ".albumen")
    assert run_job().counts.up_to_date == len(names)


NAME_PIECES = st.sampled_from(["a", "A", "é", "e\u0301", "_restored", "_cutout", "_2", "_jpg", "_p2", ".", " "])
SOURCE_NAMES = st.builds(
    "{}p{}{}".format,
    st.sampled_from(["", "d/", "D/"]),
    st.lists(NAME_PIECES, min_size=1, max_size=3).map("".join),
    st.sampled_from([".jpg", ".JPG", ".png", ".tif"]),
)


@seed(1)
@settings(max_examples=15, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sets(SOURCE_NAMES, min_size=1, max_size=6), min_size=2, max_size=2))
def test_any_names_get_distinct_and_stable_results(run_job, tmp_path_factory, deliveries):
    directory, outputs = tmp_path_factory.mktemp("names"), {}
    for delivery in deliveries:
        for name in delivery:
            create_scan(directory / "in" / name, 8, 8)
        assert run_job(directory / "in", directory / "out", format="png").succeeded
        earlier_outputs, outputs = outputs, dict(read_columns(directory / "out", "source", "output"))
        assert earlier_outputs.items() <= outputs.items()
    assert set(outputs) == set().union(*deliveries)
    assert len({fold_name(name) for name in list_files(directory / "out")}) == len(outputs) + 1
