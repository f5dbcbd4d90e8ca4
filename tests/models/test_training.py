import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from synthetic_scans import create_scans

from albumen import assets
from albumen.models.catalog.resolution import resolve_bundled_model
from albumen.models.network import Proxy
from albumen.models.networks.builtin.network import BuiltinNetwork

GRAY = np.array(Image.open(assets.SAMPLES / "cat.jpg").convert("L"))
PROXY = Proxy(np.dstack([GRAY] * 3), GRAY)


def compute_estimate(*, full_precision=False):
    network = BuiltinNetwork(resolve_bundled_model("builtin"), "cpu", 1, full_precision=full_precision)
    return network.run_batch([network.prepare_input(PROXY)], frozenset({"chroma", "matte"}))[0]


def run_training(*arguments):
    pytest.importorskip("torch")
    subprocess.run([sys.executable, "-P", "-m", "albumen.models.training", *arguments], check=True)


def test_a_color_head_learns_from_a_directory_and_runs_in_the_product(tmp_path, monkeypatch):
    for index, path in enumerate(create_scans(tmp_path / "photos", 3, 200, 150)):
        green = np.array(Image.open(path).convert("L"))[..., None] * (0.3, 1, 0.4)
        Image.fromarray(green.astype(np.uint8)).save(path.with_stem(f"green{index}"))
        path.unlink()
    run_training("colour", tmp_path / "photos", "--work", tmp_path, "--views", "1", "--passes", "25", "--threads", "1")
    resolve_bundled_model("builtin")  # Cache the digests of the shipped files.
    for name in ("backbone-int8", "matte", "classifier"):
        shutil.copy(assets.FOLDER / f"{name}.onnx", tmp_path)
    monkeypatch.setattr(assets, "FOLDER", tmp_path)
    a, b = compute_estimate().chroma.mean(axis=(0, 1))
    assert a < -10 and b > 10


def test_the_shipped_backbone_graphs_match_their_source(tmp_path):
    run_training("backbone", "--work", tmp_path)
    for name in ("backbone.onnx", "backbone-int8.onnx"):
        assert (tmp_path / name).read_bytes() == (assets.FOLDER / name).read_bytes()


def test_the_int8_backbone_is_close_to_the_float_backbone():
    quantized, exact = compute_estimate(), compute_estimate(full_precision=True)
    assert np.linalg.norm(quantized.chroma - exact.chroma, axis=2).mean() < 1.5
    assert np.abs(quantized.matte - exact.matte).mean() < 0.03


def test_the_classifier_recipe_learns_its_own_simulated_scans(tmp_path, monkeypatch):
    torch = pytest.importorskip("torch")
    from albumen.models.training import loop
    from albumen.models.training.classifier import recipe

    for set_name in ("duts", "ccp", "people", "mixed", "sharp", "flickr", "cars", "coco"):
        (tmp_path / set_name).mkdir()
        Image.fromarray(PROXY.rgb).save(tmp_path / set_name / "cat.jpg")
        Image.fromarray(np.full_like(GRAY, 255)).save(tmp_path / set_name / "cat.png")
    for name, value in {"BATCH_COUNT": 2, "RENDERED_COUNT": 4, "GRID": (8, 8), "STEP_COUNT": 100}.items():
        monkeypatch.setattr(recipe, name, value)
    recipe.train_model(tmp_path, tmp_path, seconds=3600)
    loop.load_weights(network := recipe.ScanClassifier(), tmp_path / "classifier")
    tokens, _, turns = torch.load(tmp_path / "classifier" / "001.pt")
    predicted = network(tokens / 16, torch.zeros(len(tokens), 3, 8, 8))[0].argmax(1)
    assert (predicted == turns)[:-2].float().mean() > 0.9
