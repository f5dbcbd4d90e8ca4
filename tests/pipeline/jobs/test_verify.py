"""`verify` rehashes every file, and never reports success for something that it did not check."""

import shutil

import pytest
from collection_changes import overwrite_bytes
from output_files import snapshot_files
from synthetic_scans import create_scans

from albumen.pipeline import CannotStart, restore
from albumen.pipeline.verify import verify


@pytest.fixture(scope="module")
def original_project(tmp_path_factory, workers):
    directory = tmp_path_factory.mktemp("verified")
    create_scans(directory / "scans", 3)
    (directory / "scans/bad.jpg").touch()
    restore(directory / "scans", directory / "out", colorize=False, cutout=True, workers=workers)
    return directory


@pytest.fixture
def output_directory(original_project, tmp_path):
    return shutil.copytree(original_project, tmp_path / "copy") / "out"


def corrupt_file(path):
    data = path.read_bytes()
    overwrite_bytes(path, len(data) - 9, bytes([data[-9] ^ 1]))


def list_findings(directory):
    return {(finding.path, finding.role, finding.state) for finding in verify(directory).findings}


def test_copied_project_is_intact_and_unmodified(output_directory):
    before, progress = snapshot_files(output_directory.parent), []
    report = verify(output_directory, report=lambda *counts: progress.append(counts))
    assert (report.succeeded, report.intact, progress[-1]) == (True, 10, (10, 10))
    assert snapshot_files(output_directory.parent) == before


def test_missing_and_changed_files_are_named(output_directory):
    for name in ("000_restored.jpg", "../scans/001.jpg", "manifest.csv"):
        corrupt_file(output_directory / name)
    for name in ("001_cutout.png", "../scans/002.jpg", "002_cutout.png"):
        (output_directory / name).unlink()
    (output_directory / "002_cutout.png").mkdir()
    assert list_findings(output_directory) == {
        ("000_restored.jpg", "result", "changed"),
        ("001.jpg", "source", "changed"),
        ("manifest.csv", "manifest", "changed"),
        ("001_cutout.png", "cutout", "missing"),
        ("002.jpg", "source", "missing"),
        ("002_cutout.png", "cutout", "unreadable"),
    }


def test_unreachable_sources_are_not_a_success(output_directory):
    for path in output_directory.with_name("scans").iterdir():
        path.unlink()
    report = verify(output_directory)
    assert (report.succeeded, report.intact, report.findings, list(report.unreached.values())) == (False, 7, [], [3])


def test_empty_journal_is_not_a_success(output_directory):
    (output_directory / ".albumen/journal.sqlite").write_bytes(b"")
    report = verify(output_directory)
    assert not report.succeeded and "journal is missing or empty" in report.unchecked[0]
    (output_directory / "000_restored.jpg").unlink()
    assert list_findings(output_directory) == {("000_restored.jpg", "result", "missing")}


def test_manifest_is_used_without_a_journal(output_directory):
    shutil.rmtree(output_directory / ".albumen")
    corrupt_file(output_directory / "002_cutout.png")
    assert list_findings(output_directory) == {("002_cutout.png", "cutout", "changed")}
    (output_directory / "manifest.csv").write_text("someone,else's\ntable,here\n")
    with pytest.raises(CannotStart, match="cannot be read as Albumen's"):
        verify(output_directory)
    with pytest.raises(CannotStart, match="not a folder of Albumen's results"):
        verify(output_directory.with_name("scans"))
