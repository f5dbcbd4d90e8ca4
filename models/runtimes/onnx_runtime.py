"""Run ONNX graphs with ONNX Runtime, on the CPU or with CUDA."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime as ort

from ...control.durability import replace_file, sync_file
from ..errors import ModelError
from ..weights import staging, store
from .cuda import get_driver

ort.disable_telemetry_events()
ort.set_default_logger_severity(4)

_OUT_OF_MEMORY = (
    "Failed to allocate memory",
    "out of memory",
    "ALLOC_FAILED",
    "ALLOCATION_FAILED",
    "bad_alloc",
    "bad allocation",
    "can't allocate memory",
    "is smaller than requested bytes",
)
_CUDA = "CUDAExecutionProvider"
_CUDA_OPTIONS = {
    # The exhaustive search runs again for every new input shape.
    "cudnn_conv_algo_search": "HEURISTIC",
    # Doubling would allocate memory that a second model, or the desktop, needs.
    "arena_extend_strategy": "kSameAsRequested",
}


def is_out_of_memory(error: BaseException) -> bool:
    """Neither runtime has a dedicated exception type."""
    return isinstance(error, MemoryError) or any(text in str(error) for text in _OUT_OF_MEMORY)


def _describe_repair(path: Path) -> str:
    if not path.is_relative_to(directory := store.get_store_directory()):
        return ""
    return f" If it is damaged, run `albumen models remove {path.relative_to(directory).parts[0]}` and start again."


class OnnxGraph:
    """An inference session. `data_path` is the graph's external data file, if it has one.

    With CUDA, concurrent calls get separate streams, so that copies overlap with computation.
    """

    def __init__(
        self,
        path: Path,
        thread_count: int = 1,
        *,
        data_path: Path | None = None,
        arena: bool = False,
        cuda: bool = False,
    ) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = thread_count
        # Spinning would take cores from the photos being decoded and written meanwhile.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # The arena never shrinks, so it suits only graphs whose inputs all have a similar area.
        options.enable_cpu_mem_arena = arena
        # A pattern is one more block of memory for each shape of input, which an arena would keep.
        options.enable_mem_pattern = not (arena or cuda)
        if data_path:
            options.add_session_config_entry(
                "session.model_external_initializers_file_folder_path",
                str(staging.get_fastest_external_data(data_path).parent),
            )
        providers = [(_CUDA, _CUDA_OPTIONS)] if cuda else ["CPUExecutionProvider"]
        try:
            source = path.read_bytes() if data_path else staging.get_fastest_copy(path)
            self._session = ort.InferenceSession(source, options, providers, enable_fallback=False)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            if is_out_of_memory(error):
                raise MemoryError(str(error)) from error
            raise ModelError(f"{path} cannot be loaded: {str(error).strip()}{_describe_repair(path)}") from error
        if cuda and _CUDA not in self._session.get_providers():
            raise ModelError("ONNX Runtime could not load its CUDA libraries")
        self.device = f"cuda ({get_driver().name}, ONNX Runtime)" if cuda else "cpu"
        self.inputs, self.outputs = self._session.get_inputs(), self._session.get_outputs()
        self._buffers = threading.local() if cuda else None

    def run(self, **inputs: np.ndarray) -> list[np.ndarray]:
        return self.compute_outputs(None, inputs)

    def compute_outputs(self, outputs: list[str] | None, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        try:
            feeds = {name: self._pin_input(name, array) for name, array in inputs.items()}
            return [np.asarray(output) for output in self._session.run(outputs, feeds)]
        except Exception as error:
            if is_out_of_memory(error):
                raise MemoryError(str(error)) from error
            raise

    def _pin_input(self, name: str, array: np.ndarray) -> np.ndarray:
        if self._buffers is None:
            return array
        buffers = vars(self._buffers)
        if name not in buffers or buffers[name].size < array.nbytes:
            buffers[name] = get_driver().allocate_pinned(array.nbytes)
        pinned = buffers[name][: array.nbytes].view(array.dtype).reshape(array.shape)
        np.copyto(pinned, array)
        return pinned


def bind_weights(graph: Path, weights: Mapping[str, bytes], destination: Path) -> None:
    """Join a graph to the weight files that it names, fold its constants, and save the result, ready to run."""
    partial = destination.with_name(f"{os.getpid()}.partial.onnx")
    options = ort.SessionOptions()
    options.add_external_initializers_from_files_in_memory(
        list(weights), list(weights.values()), [len(data) for data in weights.values()]
    )
    # Higher levels write operators that suit only this processor, and the store may be copied to another.
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(partial)
    ort.InferenceSession(graph.read_bytes(), options, ["CPUExecutionProvider"])
    with partial.open("r+b") as file:
        sync_file(file.fileno())
    replace_file(partial, destination)
