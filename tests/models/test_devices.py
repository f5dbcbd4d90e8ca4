"""The GPU code paths, without a GPU: their errors, and their arithmetic on the CPU."""

import contextlib
import ctypes
import gc

import numpy as np
import pytest
from onnx import TensorProto, helper, save

from albumen.models import gpu_check, loading, samples
from albumen.models.catalog.resolution import resolve_model
from albumen.models.conversion import cache
from albumen.models.errors import ModelError
from albumen.models.networks import ddcolor
from albumen.models.runtimes import cuda, devices, gpudirect
from albumen.models.runtimes.onnx_runtime import OnnxGraph

CHROMA, BOTH = frozenset({"chroma"}), frozenset({"chroma", "matte"})

no_gpu = pytest.mark.skipif(devices.has_gpu(), reason="this computer has a GPU")


def ignore_progress(progress):
    pass


@no_gpu
@pytest.mark.parametrize(("device", "reason"), [("cuda", "NVIDIA"), ("mps", "Apple silicon")])
def test_explicit_device_never_falls_back(device, reason):
    with pytest.raises(ModelError, match=f"The device {device} cannot be used: .*{reason}"):
        loading.load_network(resolve_model("builtin", "chroma"), device, 1, ignore_progress)
    with pytest.raises(ModelError, match="cannot be used"):
        gpu_check.check_gpu("ddcolor", device, 1, offline=True, report=ignore_progress)


@no_gpu
def test_auto_selects_cpu_without_gpu():
    assert loading.load_network(resolve_model("builtin", "chroma"), "auto", 1, pytest.fail).device == "cpu"
    description = devices.describe_devices()
    assert description["Usable devices"] == "cpu"
    assert description["Weights load"].startswith("by ordinary reads, not GPUDirect Storage")


@no_gpu
def test_onnx_runtime_never_falls_back_to_cpu(write_matte_graph):
    with pytest.raises(ModelError, match=r"CUDA|cuda"):
        OnnxGraph(write_matte_graph(), cuda=True)


@no_gpu
def test_auto_reports_unusable_gpu(monkeypatch):
    class Driver:
        name, version = "GeForce", (11, 4)

    monkeypatch.setattr(cuda, "get_driver", Driver)
    monkeypatch.setattr(devices, "get_unavailability_reason", devices.get_unavailability_reason.__wrapped__)
    reports = []
    assert loading.load_network(resolve_model("builtin", "chroma"), "auto", 1, reports.append).device == "cpu"
    assert "runs on the CPU, because the GPU cannot be used" in reports[0].message
    assert devices.describe_devices()["CUDA"].startswith("GeForce: not usable through ONNX Runtime")


def test_description_includes_last_load_method(tmp_path, monkeypatch):
    monkeypatch.setenv("ALBUMEN_HOME", str(tmp_path))
    gpudirect.record_load_method("by GPUDirect Storage")
    assert "last loaded into the GPU by GPUDirect Storage, on 2" in devices.describe_devices()["Weights load"]


@pytest.mark.parametrize("backend", ["cpu", "torch-cpu"])
def test_allocation_failure_raises_recoverable_memory_error(backend, tmp_path):
    if backend != "cpu":
        pytest.importorskip("torch")
    nodes = [helper.make_node("Expand", ["one", "shape"], ["many"]), helper.make_node("Sin", ["many"], ["out"])]
    one, shape, out = (
        helper.make_tensor_value_info(name, kind, None)
        for name, kind in (("one", TensorProto.FLOAT), ("shape", TensorProto.INT64), ("out", TensorProto.FLOAT))
    )
    graph = helper.make_graph(nodes, "expand", [one, shape], [out])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), tmp_path / "expand.onnx")
    runner = devices.open_graph(tmp_path / "expand.onnx", backend, 1)
    with pytest.raises(MemoryError):
        runner.run(one=np.float32([1]), shape=np.int64([1 << 56]))
    assert runner.run(one=np.float32([0]), shape=np.int64([2]))[0].tolist() == [0, 0]


def test_batched_ddcolor_through_torch_matches_reference_output(converted_home, shared):
    expected = np.load(shared / "ddcolor" / "expected.npz")
    network = loading.create_network(resolve_model("ddcolor-tiny", "chroma"), "torch-cpu", 1)
    actual = network.run_batch([255 - expected["grey"], expected["grey"]], CHROMA)[1].chroma
    assert np.abs(actual.transpose(2, 0, 1) - expected["tiny"]).max() < 1e-3
    assert network.device == "cpu (PyTorch)"


@pytest.mark.parametrize(("tolerance", "device"), [(1, "cpu (PyTorch, bfloat16)"), (0.001, "cpu (PyTorch)")])
def test_bfloat16_is_used_only_within_tolerance(tolerance, device, converted_home, monkeypatch):
    from albumen.models.runtimes.torch_runtime import TorchGraph

    monkeypatch.setattr(TorchGraph, "supports_bfloat16", True)
    monkeypatch.setattr(ddcolor, "SIZE", 32)
    monkeypatch.setattr(cache, "TOLERANCE", tolerance)
    monkeypatch.setattr(samples, "load_sample_proxies", lambda first=samples.load_sample_proxies()[:1]: first)  # noqa: B008
    assert loading.create_network(resolve_model("ddcolor-tiny", "chroma"), "torch-cpu", 1).device == device


class MemoryLimitedNetwork:
    """A real network that fails on batches larger than `max_batch_size` inside `exhaust_memory`."""

    def __init__(self, network, max_batch_size):
        self._network, self._max_batch_size, self._is_limited = network, max_batch_size, False

    def __getattr__(self, name):
        return getattr(self._network, name)

    def run_batch(self, inputs, outputs):
        if self._is_limited and len(inputs) > self._max_batch_size:
            raise MemoryError
        return self._network.run_batch(inputs, outputs)

    @contextlib.contextmanager
    def exhaust_memory(self):
        self._is_limited = True
        yield
        self._is_limited = False


def compare_with_cpu(network, reference, outputs):
    return gpu_check.compare_networks(
        "model", network, reference, outputs, network.exhaust_memory, ignore_progress, size=112, batch_sizes=(1, 2)
    )


def test_builtin_model_on_batched_backend_passes_check():
    pytest.importorskip("torch")
    reference = resolve_model("builtin", "chroma")
    network = MemoryLimitedNetwork(loading.create_network(reference, "torch-cpu", 1), max_batch_size=1)
    actual = compare_with_cpu(network, loading.create_network(reference, "cpu", 1, full_precision=True), BOTH)
    assert actual.passed
    assert max(*actual.from_cpu.values(), *actual.from_alone.values()) < 1e-3
    assert (list(actual.photos_per_second), actual.ran_out_at, actual.recovered_at) == ([1, 2], 4, 1)


@pytest.mark.parametrize(("gain", "max_batch_size", "passed"), [(2, 2, True), (3, 2, False), (2, 0, False)])
def test_check_fails_on_mismatch_or_failed_recovery(gain, max_batch_size, passed, write_matte_graph):
    reference, network = (
        loading.create_network(resolve_model(str(write_matte_graph(name, gain=gain)), "matte"), "cpu", 1)
        for name, gain in (("expected.onnx", 2), ("actual.onnx", gain))
    )
    assert (
        compare_with_cpu(MemoryLimitedNetwork(network, max_batch_size), reference, frozenset({"matte"})).passed
        == passed
    )


class FakeDriverLibrary:
    """Simulates NVIDIA's driver with a GPU of 4 GiB."""

    def __init__(self):
        self.host, self.allocations = {}, {}

    def __getattr__(self, name):
        return lambda *arguments: 0

    def get_free_bytes(self):
        return (4 << 30) - sum(self.allocations.values())

    def cuMemHostAlloc(self, pointer, size, flags):
        memory = ctypes.create_string_buffer(size.value)
        pointer._obj.value = ctypes.addressof(memory)
        self.host[pointer._obj.value] = memory

    def cuMemFreeHost(self, pointer):
        del self.host[pointer.value]

    def cuMemGetInfo_v2(self, free, total):
        free._obj.value = self.get_free_bytes()

    def cuMemAlloc_v2(self, pointer, size):
        pointer._obj.value = len(self.allocations) + 1
        self.allocations[pointer._obj.value] = size.value

    def cuMemFree_v2(self, pointer):
        del self.allocations[pointer.value]


def test_driver_allocations_are_released():
    driver = cuda.Driver(library := FakeDriverLibrary())
    part = driver.allocate_pinned(64)[:8]
    gc.collect()
    assert len(library.host) == 1
    del part
    assert not library.host
    with driver.exhaust_memory(128 << 20):
        assert library.get_free_bytes() == 128 << 20
    assert not library.allocations
