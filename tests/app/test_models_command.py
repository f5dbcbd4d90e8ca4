import json
import os
import subprocess
import sys

import pytest

from albumen.models.catalog.registry import BUILTIN, MODELS
from albumen.models.runtimes import devices
from albumen.models.weights import store


@pytest.fixture
def run_command(tmp_path):
    def run_process(*arguments, home="first", status=0):
        command = [sys.executable, "-P", "-c", "from albumen.app.cli import main; main()", *map(str, arguments)]
        environment = {"ALBUMEN_HOME": str(tmp_path / home), "HF_HUB_OFFLINE": "1", "COLUMNS": "200", "PYTHONUTF8": "1"}
        result = subprocess.run(
            command, env=os.environ | environment, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8"
        )
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run_process


def parse_states(result):
    return {entry["name"]: entry["state"] for entry in json.loads(result.stdout)}


def test_list_shows_size_license_and_state(run_command):
    rows = {line.split()[0]: line for line in run_command("models", "list").stdout.splitlines()[1:]}
    assert list(rows) == list(MODELS)
    assert all(text in rows["builtin"] for text in ("88 MB", "absent", "research only"))
    assert "non-commercial" in rows["rmbg-2.0"]


def test_model_is_exported_and_imported_offline(run_command, tmp_path):
    assert parse_states(run_command("models", "import", store.get_published_path(BUILTIN), "--json")) == {
        "builtin": "ready"
    }
    assert "(88 MB)" in run_command("models", "export", tmp_path / "[b]models.zip").stderr
    run_command("models", "import", tmp_path / "[b]models.zip", home="second")
    assert parse_states(run_command("models", "get", "--json", home="second")) == {"builtin": "ready"}
    assert "frees 88 MB" in run_command("models", "remove", "builtin", home="second").stdout
    assert set(parse_states(run_command("models", "list", "--json", home="second")).values()) == {"absent"}


def test_gated_model_shows_its_terms_before_the_download(run_command):
    stderr = run_command("models", "get", "rmbg-2.0", status=2).stderr
    assert stderr.index("non-commercial") < stderr.index("Downloading") < stderr.index("albumen models import FILE")


def test_errors_name_the_remedy(run_command):
    assert "Choose one of: builtin, ddcolor" in run_command("models", "get", "dcolor", status=2).stderr
    assert "--as NAME" in run_command("models", "import", __file__, status=2).stderr


@pytest.mark.skipif(devices.has_gpu(), reason="this computer has a GPU")
def test_check_gpu_reports_a_missing_gpu(run_command):
    assert "cuda cannot be used" in run_command("check-gpu", status=2).stderr
