"""`export`, `review`, `verify` and `report`, called in this process."""

import json
import shutil
import zipfile

import pytest
from output_files import list_files
from PIL import Image
from synthetic_scans import create_scan
from typer.testing import CliRunner

from albumen.app.cli import application
from albumen.pipeline import CannotStart, restore


@pytest.fixture(scope="module")
def project_template(tmp_path_factory):
    root = tmp_path_factory.mktemp("commands")
    for name in ("a.jpg", "[red]\x1b[2J.jpg"):
        create_scan(root / "scans" / name)
    restore(root / "scans", root / "out", colorize=False)
    return root


@pytest.fixture
def output(project_template, tmp_path):
    return shutil.copytree(project_template, tmp_path / "project") / "out"


def invoke_command(*arguments):
    return CliRunner().invoke(application, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(
    ("kind", "index_name"),
    [("folder", "a_restored.jpg"), ("bagit", "bagit.txt"), ("gallery", "index.html"), ("iiif", "manifest.json")],
)
def test_each_kind_is_exported_and_updated(output, tmp_path, kind, index_name):
    result = invoke_command("export", output, "--to", tmp_path / "to", "--as", kind)
    assert result.exit_code == 0 and "Exported 2 photos" in result.stdout and (tmp_path / "to" / index_name).is_file()
    assert invoke_command("review", output, "--reject", "a.jpg").stdout == "Rejected 1 photo.\n"
    result = invoke_command("export", output, "--to", tmp_path / "to", "--as", kind)
    assert all(words in result.stdout for words in ("Exported 1 photo", "Withdrew", "Left out 1 rejected photo"))


def test_zip_and_pdf_are_inferred_from_the_suffix(output, tmp_path):
    result = json.loads(invoke_command("export", output, "--to", tmp_path / "to.zip", "--size", 48, "--json").stdout)
    assert (result["exported"], result["problems"]) == (2, {})
    with zipfile.ZipFile(result["destination"]) as archive:
        assert Image.open(archive.open("a_restored.jpg")).size == (48, 32)
    invoke_command("export", output, "--to", tmp_path / "book.PDF")
    assert (tmp_path / "book.PDF").read_bytes().startswith(b"%PDF-")


def test_selection_is_shown_by_a_dry_run(output, tmp_path):
    invoke_command("review", output, "--keep", "*", "--clear", "a.jpg")
    invoke_command("review", output, "--clear", "[red]\x1b[2J.jpg")
    result = invoke_command("export", output, "--to", tmp_path / "to", "--kept", "--dry-run")
    assert result.stdout.startswith("Would export a_restored.jpg\n1 photo in 1 file") and not (tmp_path / "to").exists()
    invoke_command("export", output, "--to", tmp_path / "to", "--only", "a*")
    assert list(list_files(tmp_path / "to")) == ["a_restored.jpg"]


@pytest.mark.parametrize("options", [["--as", "tar"], ["--as", "bagit", "--mark"], ["--masters"]])
def test_option_that_does_not_apply_is_refused(output, tmp_path, options):
    assert invoke_command("export", output, "--to", tmp_path / "to", *options).exit_code == 2
    assert not (tmp_path / "to").exists()


@pytest.mark.parametrize("size", ["0", "big"])
def test_bad_value_is_refused_by_its_flag(output, tmp_path, size):
    with pytest.raises(CannotStart, match=f"--size {size}"):
        invoke_command("export", output, "--to", tmp_path / "to", "--size", size)


def test_missing_result_is_named_as_text_and_exits_1(output, tmp_path):
    result = invoke_command("verify", output)
    assert result.exit_code == 0 and "Checked 5 files: all intact" in result.stdout
    next(output.glob("*red*2J*")).unlink()
    for arguments in (["verify", output], ["export", output, "--to", tmp_path / "to"]):
        result = invoke_command(*arguments)
        assert result.exit_code == 1 and r"[red]\x1b[2J_restored.jpg" in result.output and "missing" in result.output
    [finding] = json.loads(invoke_command("verify", output, "--json").stdout)["findings"]
    assert (finding["path"], finding["state"]) == ("[red]\x1b[2J_restored.jpg", "missing")


def test_verify_does_not_succeed_without_the_sources(project_template):
    moved = (project_template / "scans").rename(project_template / "moved")
    result = invoke_command("verify", project_template / "out")
    moved.rename(project_template / "scans")
    assert result.exit_code == 1 and "2 sources could not be checked" in result.stdout
    assert "all intact" not in result.stdout


def test_report_goes_into_the_output_directory(output):
    assert invoke_command("report", output, "--verify").exit_code == 0
    assert "5 intact" in (output / "report.html").read_text("utf-8")
