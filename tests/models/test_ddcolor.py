import shutil
from threading import Event

import numpy as np
import pytest

from albumen.models import loading, samples
from albumen.models.catalog.resolution import resolve_model
from albumen.models.errors import ModelError
from albumen.models.networks import ddcolor
from albumen.models.runtimes.onnx_runtime import OnnxGraph

torch = pytest.importorskip("torch")

from albumen.models.conversion.ddcolor_checkpoint import Checkpoint  # noqa: E402
from albumen.models.conversion.ddcolor_graph import write_ddcolor_graph  # noqa: E402

CHROMA = frozenset({"chroma"})


@pytest.fixture
def scratch_directory(tmp_path):
    """Deleted afterwards, because pytest keeps `tmp_path` and the large network takes two gigabytes."""
    yield tmp_path
    shutil.rmtree(tmp_path)


def load_tiny_network(**options):
    return loading.create_network(resolve_model("ddcolor-tiny", "chroma"), "cpu", 1, **options)


@pytest.mark.parametrize("size", ["tiny", "large"])
def test_graph_matches_reference_output(size, create_state_dict, shared, scratch_directory):
    torch.save(create_state_dict(size), scratch_directory / "model.bin")
    weights = write_ddcolor_graph(
        Checkpoint(scratch_directory / "model.bin"), "fp32", scratch_directory / "fp32.onnx", lambda fraction: None
    )
    expected = np.load(shared / "ddcolor" / "expected.npz")
    gray = expected["grey"][None, None] / np.float32(255)
    actual = OnnxGraph(scratch_directory / "fp32.onnx", data_path=scratch_directory / weights).run(grey=gray)[0]
    assert np.abs(actual - expected[size]).max() < 1e-3


def test_nested_checkpoint_equals_flat_checkpoint(tiny_checkpoint, scratch_directory):
    classifier = {"encoder.arch.head_cls.weight": torch.ones(4, 768), "encoder.arch.head_cls.bias": torch.ones(4)}
    saved = {"params": torch.load(tiny_checkpoint, mmap=True) | classifier}
    torch.save(saved, scratch_directory / "net.pth")
    nested, flat = Checkpoint(scratch_directory / "net.pth"), Checkpoint(tiny_checkpoint)
    assert nested.encoder == "tiny"
    assert np.array_equal(nested.fold_spectral_norm("refine_net.0.0"), flat.fold_spectral_norm("refine_net.0.0"))


def test_layout_mismatches_are_named(tiny_checkpoint, tmp_path):
    # Views of one zero keep the file small.
    state = {name: torch.zeros(()).expand(t.shape) for name, t in torch.load(tiny_checkpoint, mmap=True).items()}
    del state["refine_net.0.0.bias"]
    torch.save(state | {"extra.weight": torch.ones(1), "mean": torch.ones(3)}, tmp_path / "other.bin")
    with pytest.raises(ModelError) as raised:
        Checkpoint(tmp_path / "other.bin")
    for mismatch in ("refine_net.0.0.bias is missing", "extra.weight is unexpected", "mean is (3,), not (1, 3, 1, 1)"):
        assert mismatch in str(raised.value)


@pytest.mark.parametrize("zipped", [True, False])
def test_checkpoint_cannot_run_code(zipped, tmp_path, monkeypatch):
    class WritesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    torch.save({"params": WritesAFile()}, tmp_path / "net.pth", _use_new_zipfile_serialization=zipped)
    with pytest.raises(ModelError, match="holds only weights" if zipped else "not in the zip format"):
        Checkpoint(tmp_path / "net.pth")
    assert not (tmp_path / "ran").exists()


def test_vulnerable_torch_version_is_refused(tiny_checkpoint, monkeypatch):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.9.1"))
    with pytest.raises(ModelError, match=r"2\.9\.1 cannot read a checkpoint safely"):
        Checkpoint(tiny_checkpoint)


def test_invalid_checkpoints_are_diagnosed(tiny_checkpoint, tmp_path):
    with tiny_checkpoint.open("rb") as file:
        (tmp_path / "cut.bin").write_bytes(file.read(100_000))
    with pytest.raises(ModelError, match="damaged or truncated"):
        Checkpoint(tmp_path / "cut.bin")
    for content in ({"fc.weight": torch.ones(2)}, [torch.ones(2)], {"epoch": 3}):
        torch.save(content, tmp_path / "other.bin")
        with pytest.raises(ModelError, match="not one of DDColor"):
            Checkpoint(tmp_path / "other.bin")


@pytest.mark.parametrize(
    ("photo", "size", "expected"),
    [
        ((900, 900), 512, (512, 512)),
        ((4000, 6000), 512, (416, 608)),
        ((6000, 4000), 512, (608, 416)),
        ((900, 900), 680, (672, 672)),
        ((10, 9000), 512, (288, 896)),
        ((1, 1), 128, (128, 128)),
    ],
)
def test_input_shape_keeps_aspect_ratio_up_to_limit(photo, size, expected):
    assert ddcolor.compute_input_shape(*photo, size) == expected


def test_chroma_is_limited_at_constant_hue():
    class SaturatedGraph:
        def run(self, grey):
            return [np.float32([[[[-175, 3]], [[100, 4]]]])]

    strong, mild = ddcolor.predict_chroma(SaturatedGraph(), [np.zeros((1, 2), np.uint8)])[0, 0]
    assert np.hypot(*strong) == pytest.approx(ddcolor.MAX_CHROMA)
    assert strong[0] / strong[1] == pytest.approx(-1.75)
    assert list(mild) == [3, 4]


def test_int8_matches_fp32_independently_of_batch(converted_home):
    int8, fp32 = load_tiny_network(), load_tiny_network(full_precision=True)
    assert (int8.precision, fp32.precision, int8.device) == ("int8", "fp32", "cpu")
    photo = int8.prepare_input(samples.load_sample_proxies()[1], 128)
    unbatched = int8.run_batch([photo], CHROMA)[0].chroma
    assert unbatched.shape == (*photo.shape, 2)
    assert 0 < ddcolor.measure_difference([unbatched], [fp32.run_batch([photo], CHROMA)[0].chroma]) < 1
    assert np.array_equal(unbatched, int8.run_batch([255 - photo, photo], CHROMA)[1].chroma)


def test_forced_full_precision_changes_identity(converted_home, monkeypatch):
    default = resolve_model("ddcolor-tiny", "chroma")
    monkeypatch.setenv("ALBUMEN_FULL_PRECISION", "1")
    reference = resolve_model("ddcolor-tiny", "chroma")
    loading.ensure_model_installed(reference, offline=True, report=pytest.fail, cancel=Event())
    assert load_tiny_network().precision == "fp32"
    assert reference.identity != default.identity
