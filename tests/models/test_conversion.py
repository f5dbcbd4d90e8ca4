import importlib.util
import shutil
import subprocess
import sys
from threading import Event

import psutil
import pytest

from albumen.models import library, loading
from albumen.models.catalog.registry import MODELS
from albumen.models.catalog.resolution import resolve_model
from albumen.models.conversion import cache
from albumen.models.errors import DownloadCancelled, ModelError, describe_extra_installation
from albumen.models.weights import store

SCRIPT = """
import sys, threading
from albumen.models import loading, samples
from albumen.models.catalog.resolution import resolve_model
reference = resolve_model("ddcolor-tiny", "chroma")
loading.ensure_model_installed(reference, offline=True, report=sys.exit, cancel=threading.Event())
network = loading.load_network(reference, "cpu", 1, sys.exit)
chroma = network.run_batch([network.prepare_input(samples.load_sample_proxies()[0], 128)])[0].chroma
print(chroma.shape, "torch" in sys.modules, "onnx" in sys.modules)
"""


def ignore_progress(progress):
    pass


def run_in_subprocess(prelude=""):
    return subprocess.run([sys.executable, "-P", "-c", prelude + SCRIPT], capture_output=True, text=True)


def hide_module(monkeypatch, module):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == module else find(name))


def test_conversion_reports_progress_and_precision(converted_home):
    assert len({progress.done for progress in converted_home if "to fp32" in progress.message}) > 10
    assert [progress.done for progress in converted_home if "in int8 on" in progress.message] == [0, 1, 2, 3]
    status = library.get_model_status("ddcolor-tiny")
    assert status.state == "ready"
    assert "runs in int8 on a CPU (int8 differs by 0." in status.note


def test_later_runs_neither_convert_nor_import_torch(converted_home):
    result = run_in_subprocess()
    assert result.stdout.strip() == "(128, 128, 2) False False", result.stderr


def test_bundle_installs_conversion_without_torch(converted_home, switch_home, tmp_path, monkeypatch):
    library.export_bundle(tmp_path / "models.zip")
    switch_home("air-gapped")
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    assert [status.state for status in library.import_models(tmp_path / "models.zip")] == ["ready"]

    # A damaged copy of the bundle must not delete the conversion, which this computer cannot repeat.
    with (tmp_path / "models.zip").open("r+b") as bundle:
        bundle.seek(-1_000_000, 2)
        bundle.write(b"corrupted")
    with pytest.raises(ModelError, match="damaged"):
        library.import_models(tmp_path / "models.zip")
    result = run_in_subprocess("import sys; sys.frozen = True")
    assert result.stdout.strip() == "(128, 128, 2) False False", result.stderr

    (weights,) = library.list_runtime_files()
    weights.write_bytes(weights.read_bytes()[:1_000_000])
    with pytest.raises(ModelError, match="albumen models remove ddcolor-tiny"):
        loading.load_network(resolve_model("ddcolor-tiny", "chroma"), "cpu", 1, ignore_progress)
    shutil.rmtree(tmp_path)


def test_int8_is_kept_only_within_tolerance(tiny_checkpoint, tmp_path, monkeypatch):
    import torch

    from albumen.models.conversion import converter

    def convert_into(name):
        (tmp_path / name).mkdir()
        result = converter.convert_checkpoint(tmp_path / "net.bin", tmp_path / name, ignore_progress, size=64)
        assert {path.name for path in (tmp_path / name).iterdir()} == {*result.list_files(), cache.RECORD_NAME}
        return cache.read_conversion(tmp_path / name)

    # Realistic chroma, and in each block one unused outlier channel that takes up the int8 range.
    state = torch.load(tiny_checkpoint)
    state["decoder.color_decoder.color_embed.layers.2.weight"] *= 8
    for name in [name for name in state if name.endswith("pwconv1.bias")]:
        state[name][0], state[name.replace("pwconv1.bias", "pwconv2.weight")][:, 0] = 10_000, 0
    torch.save(state, tmp_path / "net.bin")
    result = convert_into("refused")
    assert result.cpu_precision == "fp32"
    assert tuple(result.differences) == cache.LOWER_PRECISIONS
    assert min(result.differences.values()) > 1

    shutil.copyfile(tiny_checkpoint, tmp_path / "net.bin")
    monkeypatch.setattr(converter, "LOWER_PRECISIONS", cache.LOWER_PRECISIONS[1:])
    result = convert_into("accepted")
    assert result.cpu_precision == "int8-fine"
    assert 0 < result.differences["int8-fine"] < 0.3
    shutil.rmtree(tmp_path)


def test_cancelled_conversion_leaves_no_files_or_processes(tiny_checkpoint, switch_home):
    cancel, before = Event(), set(psutil.Process().children())
    directory = store.get_store_directory() / store.CUSTOM_FILES / "converted"
    with pytest.raises(DownloadCancelled):
        cache.ensure_converted(tiny_checkpoint, directory, lambda progress: cancel.set(), cancel)
    assert not list(directory.parent.iterdir())
    assert set(psutil.Process().children()) <= before


def test_converter_error_is_propagated(switch_home, tmp_path):
    torch = pytest.importorskip("torch")
    torch.save({"fc.weight": torch.ones(2)}, tmp_path / "resnet.pth")
    reference = resolve_model(str(tmp_path / "resnet.pth"), "chroma")
    with pytest.raises(ModelError, match=r"resnet\.pth is a PyTorch checkpoint, but not one of DDColor"):
        loading.ensure_model_installed(reference, offline=True, report=ignore_progress, cancel=Event())


def test_missing_torch_is_reported_before_download(switch_home, monkeypatch):
    hide_module(monkeypatch, "torch")
    monkeypatch.setattr(loading.download, "download_weights", pytest.fail)
    with pytest.raises(ModelError, match=r"\[torch\] extra with `.*pip install .*\"torch>=.*\" .*`"):
        loading.ensure_model_installed(
            resolve_model("ddcolor", "chroma"), offline=False, report=ignore_progress, cancel=Event()
        )


def test_checkpoint_stays_unconverted_without_torch(publish_weights, tmp_path, monkeypatch):
    hide_module(monkeypatch, "torch")
    (tmp_path / "file").write_bytes(b"PK a checkpoint")
    publish_weights("ddcolor", b"PK a checkpoint")
    (status,) = library.import_models(tmp_path / "file")
    assert status.state == "unconverted"
    assert "[torch]" in status.note
    assert store.is_installed(MODELS["ddcolor"])


@pytest.mark.parametrize(("extra", "package"), [("torch", '"torch>='), ("gpu", '"onnxruntime-gpu[cuda,cudnn]>=')])
def test_install_command_lists_requirements(extra, package, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/my env/python")
    hide_module(monkeypatch, "pip")
    command = describe_extra_installation(extra).split("`")[1]
    assert command.startswith(f'uv pip install --python "/my env/python" {package}')
    assert "albumen" not in command
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    assert "pip" not in describe_extra_installation(extra)
