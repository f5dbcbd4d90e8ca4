import importlib
import shutil

import cv2
import numpy as np
import pytest

from albumen import assets
from albumen.models.runtimes.onnx_runtime import OnnxGraph

torch = pytest.importorskip("torch")


@pytest.fixture
def train_recipe(tmp_path):
    def train(name):
        for set_name in ("sharp", "mixed", "people", "faces", "duts"):
            shutil.copytree(assets.SAMPLES, tmp_path / set_name)
        recipe = importlib.import_module(f"albumen.models.training.repair.{name}")
        recipe.train_model(tmp_path, tmp_path / "work", 0.3)
        recipe.export_model(tmp_path / "work")
        return tmp_path / "work"

    return train


def test_dust_recipe_exports_a_graph_with_the_bundled_interface(train_recipe):
    features = np.zeros((1, 5, 48, 80), np.float32)
    [logits] = OnnxGraph(train_recipe("dust") / "dust.onnx").run(features=features)
    assert logits.shape == OnnxGraph(assets.FOLDER / "dust.onnx").run(features=features)[0].shape
    assert np.isfinite(logits).all()


def test_fade_recipe_exports_layers_that_match_the_bundled_ones(train_recipe):
    with np.load(train_recipe("fade") / "fade.npz") as trained, np.load(assets.FOLDER / "fade.npz") as bundled:
        assert [layer.shape for layer in trained.values()] == [layer.shape for layer in bundled.values()]
        assert all(np.isfinite(layer).all() for layer in trained.values())


def test_enlarger_starts_as_bicubic_for_every_factor():
    from albumen.models.training.repair.enlarge import Enlarger, generate_example

    network, photo = Enlarger(), cv2.imread(assets.SAMPLES / "cat.jpg", cv2.IMREAD_GRAYSCALE)
    for network.factor in (1, 2, 4):
        source, residual = generate_example(np.random.default_rng(0), [photo], network.factor)
        assert 0 < residual.std() < 0.1
        assert np.array_equal(network(torch.tensor(source)[None, None]).detach()[0, 0], np.zeros_like(residual))
