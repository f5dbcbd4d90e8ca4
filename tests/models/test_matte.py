import dataclasses
import os
from pathlib import Path
from threading import Event

import numpy as np
import pytest
from PIL import Image

from albumen.control import limits
from albumen.models import library, loading, samples
from albumen.models.catalog.registry import MODELS
from albumen.models.catalog.resolution import resolve_model
from albumen.models.conversion.quantizer import quantize_matte_graph
from albumen.models.errors import ModelError
from albumen.models.network import Proxy

MATTE = frozenset({"matte"})


@pytest.fixture(autouse=True)
def _simulate_free_memory(monkeypatch):
    monkeypatch.setattr(limits, "get_free_memory", lambda: 16_000_000_000)


def create_proxy(left, right):
    rgb = np.full((60, 90, 3), 30, np.uint8)
    rgb[:, :45, 0], rgb[:, 45:, 0] = left, right
    return Proxy(rgb, rgb[..., 0])


def compute_expected_alpha(red, white=255):
    return 1 / (1 + np.exp(-2 * (red / white - 0.485) / 0.229))


def predict_mattes(name_or_path, *proxies):
    reference = resolve_model(str(name_or_path), "matte")
    loading.ensure_model_installed(reference, offline=True, report=pytest.fail, cancel=Event())
    network = loading.load_network(reference, "cpu", 1, pytest.fail)
    return [
        estimate.matte
        for estimate in network.run_batch([network.prepare_input(proxy, None) for proxy in proxies], MATTE)
    ]


@pytest.mark.parametrize(
    ("name", "side", "sigmoid"), [("rmbg-2.0", 1024, True), ("birefnet", 1024, False), ("birefnet-lite", 512, False)]
)
def test_each_contract_applies_one_sigmoid(name, side, sigmoid, write_matte_graph, publish_weights):
    path = write_matte_graph(shape=("n", 3, "h", "w"), sigmoid=sigmoid)
    publish_weights(name, path.read_bytes())
    library.import_models(path)
    # The second photo's logits all lie between 0 and 1, so only the contract can say what they are.
    wide, narrow = predict_mattes(name, create_proxy(60, 200), create_proxy(130, 140))
    assert wide.shape == (side, side)
    assert wide[0, [0, -1]] == pytest.approx(compute_expected_alpha(np.array([60, 200])), abs=1e-4)
    assert narrow[0, [0, -1]] == pytest.approx(compute_expected_alpha(np.array([130, 140])), abs=1e-4)


def test_u2net_normalizes_input_and_output_range(write_matte_graph, publish_weights):
    path = write_matte_graph(shape=(1, 3, 320, 320), sigmoid=True, sides=6)
    publish_weights("u2net", path.read_bytes())
    library.import_models(path)
    subject, empty = predict_mattes("u2net", create_proxy(60, 120), create_proxy(5, 10))
    assert (subject.min(), subject.max()) == (0, 1)
    assert empty[0, [0, -1]] == pytest.approx(compute_expected_alpha(np.array([5, 10]), white=30), abs=1e-4)


@pytest.mark.parametrize(
    "graph",
    [{}, {"sigmoid": True}, {"half": True}, {"shape": (2, 3, 48, 80)}, {"shape": ("n", 3, 64, 64)}],
    ids=["logits", "matte", "float16", "fixed batch", "open batch"],
)
def test_custom_file_contract_is_read_from_graph(graph, write_matte_graph):
    reds = [(60, 200), (250, 10), (0, 90)]
    actual = predict_mattes(write_matte_graph(**graph), *(create_proxy(*pair) for pair in reds))
    for matte, pair in zip(actual, reds, strict=True):
        assert matte.shape == graph.get("shape", (64, 64))[-2:]
        assert matte[0, [0, -1]] == pytest.approx(compute_expected_alpha(np.array(pair)), abs=2e-3)


def test_custom_export_gets_no_second_sigmoid(write_matte_graph, switch_home):
    library.import_models(write_matte_graph(sigmoid=True), accept_as="birefnet")
    assert predict_mattes("birefnet", create_proxy(60, 200))[0][0, 0] == pytest.approx(
        compute_expected_alpha(60), abs=1e-4
    )


def test_invalid_matte_file_is_rejected(write_matte_graph, tmp_path):
    with pytest.raises(ModelError, match=r"expected a float input \(N, 3, H, W\), got .*\[1, 1, 64, 64\]"):
        predict_mattes(write_matte_graph(shape=(1, 1, 64, 64)))
    (tmp_path / "cut.onnx").write_bytes(write_matte_graph().read_bytes()[:50])
    with pytest.raises(ModelError, match=r"cut\.onnx cannot be loaded"):
        predict_mattes(tmp_path / "cut.onnx")
    (tmp_path / "page.onnx").write_text("<html>")
    with pytest.raises(ModelError, match="is not a matte model in ONNX"):
        predict_mattes(tmp_path / "page.onnx")
    with pytest.raises(ModelError, match=r"no such model as 'ddcolor'\. Choose one of: builtin, birefnet-lite"):
        predict_mattes("ddcolor")


def test_insufficient_memory_error_lists_lighter_models(write_matte_graph, switch_home, monkeypatch):
    library.import_models(write_matte_graph(), accept_as="birefnet")
    monkeypatch.setattr(limits, "get_free_memory", lambda: 3_000_000_000)
    with pytest.raises(ModelError, match=r"7\.5 GB of memory, and 3\.0 GB is free.*birefnet-lite, u2net, builtin"):
        predict_mattes("birefnet")


def test_u2net_matches_rembg(switch_home, monkeypatch):
    if not (path := os.environ.get("ALBUMEN_TEST_U2NET")):
        pytest.skip("ALBUMEN_TEST_U2NET does not name the published U²-Net file")
    rembg = pytest.importorskip("rembg")
    assert resolve_model(path, "matte").name == "u2net"
    monkeypatch.setenv("U2NET_HOME", str(Path(path).absolute().parent))
    monkeypatch.setenv("ALBUMEN_FULL_PRECISION", "1")
    session = rembg.new_session("u2net_custom", model_path=path, providers=["CPUExecutionProvider"])
    for proxy, matte in zip(
        samples.load_sample_proxies(), predict_mattes(path, *samples.load_sample_proxies()), strict=True
    ):
        expected = session.predict(Image.fromarray(proxy.rgb))[0]
        actual = Image.fromarray((matte * 255).astype(np.uint8)).resize(expected.size, Image.Resampling.LANCZOS)
        difference = np.abs(np.asarray(actual, int) - np.asarray(expected, int))
        print(f"Of 255 steps, the masks differ by {difference.mean():.4f} on average and {difference.max()} at most.")
        assert difference.max() <= 2


def test_quantized_graph_is_used_unless_full_precision_is_forced(write_matte_graph, publish_weights, monkeypatch):
    path = write_matte_graph(sigmoid=True)
    descriptor = publish_weights("u2net", path.read_bytes())
    contract = dataclasses.replace(descriptor.configuration, quantizable_sha256=descriptor.weights.sha256)
    monkeypatch.setitem(MODELS, "u2net", dataclasses.replace(descriptor, configuration=contract))
    [status], proxy = library.import_models(path), samples.load_sample_proxies()[0]
    assert status.note.startswith("runs in int8")
    [quantized], identity = predict_mattes("u2net", proxy), resolve_model("u2net", "matte").identity
    monkeypatch.setenv("ALBUMEN_FULL_PRECISION", "1")
    assert 0 < abs(quantized - predict_mattes("u2net", proxy)[0]).mean() < 0.01
    assert resolve_model("u2net", "matte").identity != identity


def test_quantized_graph_beyond_tolerance_is_discarded(write_matte_graph, tmp_path):
    # The logits span thousands, so one int8 step is about 20.
    quantize_matte_graph(write_matte_graph(gain=1000), tmp_path, lambda progress: None)
    assert not (tmp_path / "int8.onnx").exists()
    assert (tmp_path / "check.txt").read_text().startswith("runs in fp32")
