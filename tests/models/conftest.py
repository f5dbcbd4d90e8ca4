import dataclasses
import hashlib
import runpy
import shutil

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, save

from albumen.models import library
from albumen.models.catalog.registry import MODELS
from albumen.models.weights import store


@pytest.fixture
def switch_home(tmp_path, monkeypatch):
    """Return a function that switches to an empty home directory with the given name."""

    def switch(name):
        monkeypatch.setenv("ALBUMEN_HOME", str(tmp_path / name))

    switch("first")
    return switch


@pytest.fixture
def publish_weights(monkeypatch, switch_home):
    """Return a function that makes `content` a model's published weights, since the real files are too large."""

    def publish(name, content):
        model = MODELS[name]
        weights = dataclasses.replace(model.weights, size=len(content), sha256=hashlib.sha256(content).hexdigest())
        monkeypatch.setitem(MODELS, name, dataclasses.replace(model, weights=weights))
        return MODELS[name]

    return publish


@pytest.fixture
def write_matte_graph(tmp_path):
    """Write a matte model whose logits are `gain` times its normalised red channel."""

    def write(name="matte.onnx", *, shape=(1, 3, 64, 64), sigmoid=False, gain=2.0, sides=0, half=False, **save_options):
        element_type = TensorProto.FLOAT16 if half else TensorProto.FLOAT
        weight = np.zeros((1, shape[1], 1, 1), np.float16 if half else np.float32)
        weight[0, 0] = gain
        nodes = [
            helper.make_node("Conv", ["pixels.1", "weight"], ["logits"]),
            helper.make_node("Sigmoid" if sigmoid else "Identity", ["logits"], ["1959"]),
            *(helper.make_node("Neg", ["logits"], [f"side{index}"]) for index in range(sides)),
        ]
        outputs = [
            helper.make_tensor_value_info(node.output[0], element_type, [shape[0], 1, *shape[2:]]) for node in nodes[1:]
        ]
        inputs = [helper.make_tensor_value_info("pixels.1", element_type, shape)]
        graph = helper.make_graph(nodes, "matte", inputs, outputs, [numpy_helper.from_array(weight, "weight")])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
        save(model, tmp_path / name, **save_options)
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def create_state_dict(shared):
    """DDColor's published layout, `tiny` or `large`, with the values that the authors' output was recorded for."""
    pytest.importorskip("torch")
    return runpy.run_path(str(shared / "ddcolor" / "synthetic.py"))["state_dict"]


@pytest.fixture(scope="session")
def tiny_checkpoint(create_state_dict, tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoint") / "pytorch_model.bin"
    pytest.importorskip("torch").save(create_state_dict("tiny"), path)
    yield path
    path.unlink()


@pytest.fixture(scope="session")
def _conversion(tiny_checkpoint, tmp_path_factory):
    reports, home = [], tmp_path_factory.mktemp("converted")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALBUMEN_HOME", str(home))
        library.import_models(tiny_checkpoint, accept_as="ddcolor-tiny", report=reports.append)
    yield home, reports
    shutil.rmtree(home)


@pytest.fixture
def converted_home(_conversion, switch_home, monkeypatch):
    """Switch to a shared, read-only home that has `ddcolor-tiny`, and return the progress reports of its import."""
    home, reports = _conversion
    monkeypatch.setenv("ALBUMEN_HOME", str(home))
    assert store.is_installed(MODELS["ddcolor-tiny"])
    return reports
