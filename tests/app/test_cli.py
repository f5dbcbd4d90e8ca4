"""The command line, as a real process."""

import json
import os
import signal
import subprocess
import sys

import pytest
from output_files import hash_result_pixels, list_files, read_manifest_rows
from polling import wait_until
from synthetic_scans import create_scan, create_scans

COMMAND = [sys.executable, "-P", "-m", "albumen.app"]
# Loaded by every interpreter that the command starts. It records any attempt to use the network, and refuses it.
NETWORK_AUDIT_HOOK = """
import sys
def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        open(__file__ + ".attempts", "a").write(event)
        raise OSError("The network is unreachable")
sys.addaudithook(refuse_network)
"""


def run_command(*arguments, **environment):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment
    )


@pytest.fixture
def no_network(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NETWORK_AUDIT_HOOK)
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))}


def test_demo_colorizes_and_cuts_out_with_no_network(tmp_path, no_network):
    result = run_command("demo", "-o", tmp_path / "out", **no_network)
    assert result.returncode == 0 and "Restored 4 photos" in result.stdout and "bottleneck" in result.stdout
    assert {(row["status"], row["colorizer"], row["matte"]) for row in read_manifest_rows(tmp_path / "out")} == {
        ("done", "builtin", "builtin")
    }
    assert not list(tmp_path.glob("*.attempts"))


@pytest.mark.parametrize("options", [[], ["--offline"]])
def test_missing_model_with_no_network_says_what_to_do(tmp_path, no_network, options):
    result = run_command("demo", "-o", tmp_path / "out", "--matte", "birefnet-lite", *options, **no_network)
    assert result.returncode == 2 and "albumen models import" in result.stderr and "Traceback" not in result.stderr
    assert not (tmp_path / "out").exists()
    assert bool(list(tmp_path.glob("*.attempts"))) == (not options) == ("Downloading" in result.stderr)


def test_broken_file_exits_1_and_its_name_stays_text(tmp_path):
    create_scan(tmp_path / "in/good.jpg"), (tmp_path / "in/[red]\x1b[2J\n\u2028.jpg").touch()
    result = run_command("restore", tmp_path / "in", "-o", tmp_path / "out", "--no-colorize", "--json")
    assert result.returncode == 1 and r"[red]\x1b[2J\n\u2028.jpg: The file is empty." in result.stderr
    assert [json.loads(result.stdout)[name] for name in ("done", "failed", "outcome")] == [1, 1, "finished"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--memory", "lots"], "--memory lots"),
        (["--saturation", "nan"], "--saturation nan"),
        (["--background", "tartan"], "transparent, blur"),
        (["--preset", "wedding"], "family"),
        (["--colorizer", "deoldify"], "no such model"),
        (["--recipe", "absent.toml"], "absent.toml"),
    ],
)
def test_bad_option_exits_2_with_its_cause(tmp_path, options, cause):
    result = run_command("restore", create_scan(tmp_path / "a.jpg"), "-o", tmp_path / "out", *options)
    assert result.returncode == 2 and cause in result.stderr and "Traceback" not in result.stderr
    assert not (tmp_path / "out").exists()


def test_typed_options_override_a_recipe(tmp_path):
    (tmp_path / "recipe.toml").write_text('format = "tiff"\ncolorize = false\n')
    options = ["--recipe", tmp_path / "recipe.toml", "--format", "png", "--batch-size", "auto"]
    run_command("restore", create_scan(tmp_path / "a.jpg"), "-o", tmp_path / "out", *options)
    assert [(row["output"], row["colorizer"]) for row in read_manifest_rows(tmp_path / "out")] == [
        ("a_restored.png", "")
    ]


def test_dry_run_gives_space_and_time(tmp_path):
    result = run_command("restore", create_scan(tmp_path / "a.jpg"), "-o", tmp_path / "out", "--dry-run")
    assert result.returncode == 0 and all(text in result.stdout for text in ("Would restore a.jpg", "Space:", "Time:"))
    assert not (tmp_path / "out").exists()


def test_interrupt_exits_130_and_leaves_only_whole_files(tmp_path):
    create_scans(tmp_path / "in", 20)
    process = subprocess.Popen([*COMMAND, "restore", tmp_path / "in", "-o", tmp_path / "out", "--pace", "60"])
    wait_until(lambda: process.poll() is not None or list(tmp_path.glob("out/*_restored.jpg")))
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert 0 < len(hash_result_pixels(tmp_path / "out")) == len(list_files(tmp_path / "out")) - 1 < 20


def test_doctor_reports_a_folder(tmp_path):
    create_scans(tmp_path, 3)
    diagnosis = json.loads(run_command("doctor", tmp_path, "--json").stdout)
    assert (diagnosis["models"]["builtin"], diagnosis["source"]["photos"]) == ("ready", 3)
    assert diagnosis["source"]["speed"] > 0 and diagnosis["advice"]


@pytest.mark.parametrize(
    ("arguments", "forbidden_modules"),
    [
        ([], "pydantic numpy"),
        (["restore"], "cv2 onnxruntime exiv2 PySide6"),
        (["export"], "cv2 onnxruntime exiv2 fpdf"),
    ],
)
def test_help_imports_no_heavy_library(arguments, forbidden_modules):
    result = run_command(*arguments, "--help", PYTHONPROFILEIMPORTTIME="1")
    imported_modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "Usage: albumen" in result.stdout and "typer" in imported_modules
    assert imported_modules.isdisjoint(forbidden_modules.split())
