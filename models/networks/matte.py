"""The adapter for every matte model in ONNX. Their differences are in a `MatteContract`, or are read from the graph."""

import importlib.util
import mmap
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np
from PIL import Image

from ...control import limits
from ..catalog import registry
from ..catalog.descriptors import MatteContract, ModelDescriptor
from ..catalog.resolution import ModelReference
from ..conversion import cache
from ..conversion.subprocesses import run_converter
from ..errors import DownloadCancelled, ModelError
from ..network import Backend, Estimate, ModelOutput, Progress, ProgressCallback, Proxy
from ..runtimes import devices
from ..weights import store
from .base import BaseNetwork

_MEAN = np.array([0.485, 0.456, 0.406], np.float32).reshape(3, 1, 1)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32).reshape(3, 1, 1)
_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_MAX_ARENA_BYTES = 2_000_000_000
"""A memory arena makes a model a fifth faster, but is never released."""
_EXTERNAL_DATA_KEY = b"\x0a\x08location\x12"
INT8_GRAPH_NAME, INT8_NOTE_NAME = "int8.onnx", "check.txt"


def normalize_input(rgb: np.ndarray, normalizes_range: bool) -> np.ndarray:
    white = max(int(rgb.max()), 1) if normalizes_range else 255
    return (rgb.transpose(2, 0, 1) / np.float32(white) - _MEAN) / _DEVIATION


def _get_int8_path(reference: ModelReference, name: str) -> Path:
    return store.get_store_directory() / reference.store_name / f"int8-{reference.digest[:16]}" / name


def _select_cpu_graph(reference: ModelReference) -> Path:
    path = _get_int8_path(reference, INT8_GRAPH_NAME)
    return path if path.exists() and not cache.is_full_precision_forced() else reference.weights_path


def _estimate_peak_bytes(descriptor: ModelDescriptor, custom_path: Path | None = None) -> int:
    """The known peaks on a CPU are six to eight times the file size."""
    file_size = descriptor.weights.size if descriptor.weights else custom_path.stat().st_size if custom_path else 0
    return descriptor.configuration.peak_bytes or 8 * file_size


def _check_free_memory(reference: ModelReference) -> None:
    required, free = _estimate_peak_bytes(reference.descriptor, reference.custom_path), limits.get_free_memory()
    if required > free:
        names = [
            name
            for name, descriptor in registry.MODELS.items()
            if descriptor.network == reference.descriptor.network and _estimate_peak_bytes(descriptor) < free
        ]
        raise ModelError(
            f"{reference.descriptor.title} needs about {required / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is "
            f"free. Close other programs, or choose a lighter model with --matte: {', '.join([*names, 'builtin'])}."
        )


class MatteNetwork(BaseNetwork[Proxy, Estimate]):
    backends = ("onnx-cuda",)
    file_signatures = (b"\x08",)
    file_description = "a matte model in ONNX"

    def __init__(
        self, reference: ModelReference, backend: Backend, core_count: int, *, full_precision: bool = False
    ) -> None:
        from ..runtimes.onnx_runtime import OnnxGraph

        if backend == "cpu":
            _check_free_memory(reference)
        path, contract = reference.weights_path, reference.descriptor.configuration
        # Another export of the same model may add or omit the final sigmoid.
        is_published = registry.find_descriptor(reference.digest) == reference.descriptor
        self._contract: MatteContract = contract if is_published else replace(contract, output="unknown")
        peak_bytes = _estimate_peak_bytes(reference.descriptor, path)
        graph_path = _select_cpu_graph(reference) if backend == "cpu" and not full_precision else path
        self._graph = OnnxGraph(
            graph_path, core_count, arena=peak_bytes <= _MAX_ARENA_BYTES, cuda=backend == "onnx-cuda"
        )
        inputs = self._graph.inputs
        sizes = [size if isinstance(size, int) and size > 0 else None for size in inputs[0].shape] if inputs else []
        if len(inputs) != 1 or len(sizes) != 4 or sizes[1] not in (3, None) or inputs[0].type not in _INPUT_TYPES:
            actual = ", ".join(f"{argument.type} {argument.shape}" for argument in inputs) or "no input"
            raise ModelError(f"{path.name} is not a matte model: expected a float input (N, 3, H, W), got {actual}.")
        shape = self._graph.outputs[0].shape
        if shape and not (len(shape) == 3 or (len(shape) == 4 and (shape[1] == 1 or not isinstance(shape[1], int)))):
            raise ModelError(f"{path.name} is not a matte model: expected the output (N, 1, H, W), got {shape}.")
        self._fixed_batch_size, self._size = sizes[0], (sizes[3] or contract.side, sizes[2] or contract.side)
        self.device, self.max_concurrency = self._graph.device, devices.get_max_concurrency(backend)
        self._is_batched, buffer_bytes = backend != "cpu", 40 * self._size[0] * self._size[1]
        self.working_bytes = buffer_bytes if self._is_batched else max(peak_bytes - path.stat().st_size, buffer_bytes)

    def prepare_input(self, source: Proxy, size: int | None = None) -> np.ndarray:
        return np.asarray(Image.fromarray(source.rgb).resize(self._size, Image.Resampling.LANCZOS))

    def run_batch(self, inputs: Sequence[np.ndarray], outputs: frozenset[ModelOutput] = frozenset()) -> list[Estimate]:
        # A CPU gains nothing from a batch, and each photo in one can take gigabytes.
        batch_size = self._fixed_batch_size or (len(inputs) if self._is_batched else 1)
        argument, output_name, estimates = self._graph.inputs[0], self._graph.outputs[0].name, []
        for start in range(0, len(inputs), batch_size):
            photos = [
                normalize_input(rgb, self._contract.normalizes_range) for rgb in inputs[start : start + batch_size]
            ]
            batch = np.stack(photos + photos[-1:] * (batch_size - len(photos)), dtype=_INPUT_TYPES[argument.type])
            results = self._graph.compute_outputs([output_name], {argument.name: batch})[0]
            estimates += [Estimate(matte=self._decode_matte(result)) for result in results[: len(photos)]]
        return estimates

    def _decode_matte(self, output: np.ndarray) -> np.ndarray:
        matte = output.reshape(output.shape[-2:]).astype(np.float32)
        low, high, kind = float(matte.min()), float(matte.max()), self._contract.output
        if kind == "logits" or (kind == "unknown" and (low < -0.01 or high > 1.01)):
            return 0.5 + 0.5 * np.tanh(matte / 2)
        # If the model found no subject, stretching would amplify noise into one.
        if self._contract.normalizes_range and low < 0.5 < high:
            matte = (matte - low) / (high - low)
        return matte.clip(0, 1)

    @classmethod
    def check_requirements(cls, reference: ModelReference) -> None:
        if not devices.has_gpu():
            _check_free_memory(reference)

    @classmethod
    def get_identity_suffix(cls) -> str:
        return "-fp32" if cache.is_full_precision_forced() else ""

    @classmethod
    def prepare_weights(cls, reference: ModelReference, report: ProgressCallback, cancel: Event) -> None:
        """Quantization is optional: without it, the published graph runs."""
        note_path = _get_int8_path(reference, INT8_NOTE_NAME)
        is_available = importlib.util.find_spec("onnx") and not getattr(sys, "frozen", False)
        is_needed = reference.digest == reference.descriptor.configuration.quantizable_sha256 and not note_path.exists()
        if is_needed and is_available and not cache.is_full_precision_forced():
            try:
                run_converter("quantizer", reference.weights_path, note_path.parent, note_path.exists, report, cancel)
            except DownloadCancelled:
                raise
            except ModelError as error:
                report(Progress(f"{reference.descriptor.title} runs in fp32: {error}"))

    @classmethod
    def describe_preparation(cls, reference: ModelReference) -> tuple[bool, str]:
        note_path = _get_int8_path(reference, INT8_NOTE_NAME)
        return True, note_path.read_text("utf-8") if note_path.exists() else ""

    @classmethod
    def validate_weights(cls, reference: ModelReference, report: ProgressCallback, cancel: Event) -> None:
        path = reference.weights_path
        report(Progress(f"Testing {path.name}"))
        # Loading alone needs much less memory than inference.
        cls(
            replace(reference, descriptor=replace(reference.descriptor, configuration=MatteContract(peak_bytes=1))),
            "cpu",
            1,
        )
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if content.find(_EXTERNAL_DATA_KEY) >= 0:
                raise ModelError(f"{path} keeps its weights in other files. Give its path to --matte instead.")

    @classmethod
    def list_runtime_files(cls, reference: ModelReference) -> list[Path]:
        return [_select_cpu_graph(reference)]
