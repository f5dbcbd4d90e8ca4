"""Select a backend, explain why the others are unavailable, and open graphs on it."""

import contextlib
import functools
import importlib.metadata
import io
import platform
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ... import assets
from ..errors import ModelError, describe_extra_installation, has_torch_extra
from ..network import Backend, Device, Progress, ProgressCallback
from . import cuda, gpudirect

if TYPE_CHECKING:
    import numpy as np

_RUNTIME_NAMES: dict[Backend, str] = {"onnx-cuda": "ONNX Runtime", "torch-cuda": "PyTorch", "torch-mps": "PyTorch"}


class Graph(Protocol):
    @property
    def device(self) -> str: ...

    def run(self, **inputs: np.ndarray) -> list[np.ndarray]:
        """Thread-safe. Raises `MemoryError` when the device is out of memory."""
        ...


def select_backend(device: Device, backends: Sequence[Backend], title: str, report: ProgressCallback) -> Backend:
    """Return the first usable one of `backends`. Only `auto` falls back to the CPU."""
    if device == "cpu":
        return "cpu"
    devices = [name for name in ("cuda", "mps") if not _explain_missing_device(name)] if device == "auto" else [device]
    candidates: list[Backend] = [backend for backend in backends if _get_device_name(backend) in devices]
    for backend in candidates:
        if not get_unavailability_reason(backend):
            return backend
    reasons = "; ".join(dict.fromkeys(get_unavailability_reason(backend) or "" for backend in candidates))
    if device != "auto":
        reasons = reasons or f"{title} does not support it"
        raise ModelError(f"The device {device} cannot be used: {reasons}. Use --device auto or cpu instead.")
    if reasons:
        report(Progress(f"{title} runs on the CPU, because the GPU cannot be used: {reasons}."))
    return "cpu"


def has_gpu() -> bool:
    """Return whether a GPU is present, usable or not, without loading a runtime."""
    return not (_explain_missing_device("cuda") and _explain_missing_device("mps"))


def get_max_concurrency(backend: Backend) -> int:
    """With two batches in flight, one is copied while the other is computed."""
    return 2 if backend.endswith("cuda") else 1


def open_graph(
    path: Path, backend: Backend, thread_count: int = 1, *, data_path: Path | None = None, arena: bool = False
) -> Graph:
    """Import only the runtime that `backend` needs."""
    if backend.startswith("torch"):
        from .torch_runtime import TorchGraph

        return TorchGraph(path, _get_device_name(backend), data_path=data_path)
    from .onnx_runtime import OnnxGraph

    graph = OnnxGraph(path, thread_count, data_path=data_path, arena=arena, cuda=backend == "onnx-cuda")
    if backend == "onnx-cuda" and data_path:
        gpudirect.record_load_method("by ordinary reads (ONNX Runtime has no other method)")
    return graph


@functools.cache
def get_unavailability_reason(backend: Backend) -> str | None:
    """If the hardware is present, run a small computation on it. The reason includes a remedy."""
    device = _get_device_name(backend)
    return _explain_missing_device(device) or (_probe_onnx_cuda() if backend == "onnx-cuda" else _probe_torch(device))


def describe_devices() -> dict[str, str]:
    """Return the device section of `albumen doctor`."""
    reasons = {backend: get_unavailability_reason(backend) for backend in _RUNTIME_NAMES}
    states = {
        backend: f"not usable through {name}: {reasons[backend]}" if reasons[backend] else f"usable through {name}"
        for backend, name in _RUNTIME_NAMES.items()
    }
    usable = dict.fromkeys(_get_device_name(backend) for backend, reason in reasons.items() if not reason)
    description = {"Usable devices": ", ".join(["cpu", *usable])}
    if reason := cuda.get_unavailability_reason():
        description["CUDA"] = f"not usable: {reason}"
    else:
        description["CUDA"] = f"{cuda.get_driver().name}: {states['onnx-cuda']}; {states['torch-cuda']}"
    if not _explain_missing_device("mps"):
        description["MPS"] = states["torch-mps"]
    if method := gpudirect.get_last_load_method():
        description["Weights load"] = f"DDColor's were last loaded into the GPU {method}"
    elif reason := reason or gpudirect.get_unavailability_reason() or reasons["torch-cuda"]:
        description["Weights load"] = f"by ordinary reads, not GPUDirect Storage: {reason}"
    else:
        description["Weights load"] = "GPUDirect Storage will be tried for DDColor, which has not run on the GPU yet"
    return description


def _get_device_name(backend: str) -> str:
    return backend.rpartition("-")[2]


def _explain_missing_device(device: str) -> str | None:
    if device == "cuda":
        return cuda.get_unavailability_reason()
    return None if (sys.platform, platform.machine()) == ("darwin", "arm64") else "it needs a Mac with Apple silicon"


def _probe_onnx_cuda() -> str | None:
    import numpy as np

    from .onnx_runtime import OnnxGraph, ort

    if "CUDAExecutionProvider" not in ort.get_available_providers():
        return "this build of ONNX Runtime has no CUDA"
    required, (major, minor) = int((ort.cuda_version or "0").partition(".")[0]), cuda.get_driver().version
    if major < required:
        return f"the NVIDIA driver offers CUDA {major}.{minor} and ONNX Runtime needs {required}, so update the driver"
    with contextlib.redirect_stdout(io.StringIO()):
        ort.preload_dlls()
    try:
        # cuDNN and the kernels for this GPU are loaded only when a convolution runs.
        graph = OnnxGraph(assets.FOLDER / "dust.onnx", cuda=True)
        graph.run(**{graph.inputs[0].name: np.zeros((1, graph.inputs[0].shape[1], 64, 64), np.float32)})
    except MemoryError:
        return "the GPU's memory is full"
    except Exception as error:  # ONNX Runtime's errors share no base class.
        return f"{_get_first_line(error)} (for CUDA and cuDNN, {describe_extra_installation('gpu')})"
    return None


def _probe_torch(device: str) -> str | None:
    if not has_torch_extra():
        return f"PyTorch is not installed ({describe_extra_installation('torch')})"
    # The version string avoids an import that takes seconds.
    if device == "cuda" and "+cpu" in importlib.metadata.version("torch"):
        return "this build of PyTorch has no CUDA"
    try:
        import torch

        sample = torch.ones(1, 1, 4, 4, device=device)
        torch.nn.functional.conv2d(sample, sample @ sample).item()
    except (AssertionError, ImportError, OSError, RuntimeError) as error:
        return _get_first_line(error)
    return None


def _get_first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
