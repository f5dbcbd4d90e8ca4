"""Run Albumen's own ONNX graphs with torch, which adds bfloat16, GPUDirect Storage and Apple's GPUs."""

import contextlib
import threading
from pathlib import Path

import numpy as np
import onnx_ir as ir
import torch

from ..errors import ModelError
from ..weights import staging
from . import gpudirect
from .onnx_runtime import is_out_of_memory
from .torch_operators import OPERATORS

# torch's MPS command queue is not thread-safe.
_MPS_LOCK = threading.Lock()


class TorchGraph:
    """With CUDA each thread has its own stream, so that copies overlap with computation."""

    def __init__(self, path: Path, device: str, *, data_path: Path | None = None) -> None:
        self.uses_bfloat16 = False
        """Whether products are computed in bfloat16. DDColor overflows float16."""
        self._device, self._streams = torch.device(device), threading.local()
        graph = ir.load(path if data_path else staging.get_fastest_copy(path)).graph
        if unsupported := sorted({node.op_type for node in graph} - set(OPERATORS)):
            raise ModelError(f"{path.name} cannot run through torch, because it uses {', '.join(unsupported)}.")
        self._outputs = list(graph.outputs)
        self._inputs = {value.name: value for value in graph.inputs}
        last_use = {value: node for node in graph for value in node.inputs}
        self._steps = [
            (
                OPERATORS[node.op_type],
                node.inputs,
                {name: attribute.value for name, attribute in node.attributes.items()},
                node.outputs[0],
                {value for value in node.inputs if value and last_use[value] is node and value not in self._outputs},
            )
            for node in graph
        ]
        try:
            with self._acquire_device():
                block = (
                    gpudirect.read_weights(staging.get_fastest_external_data(data_path), self._device)
                    if data_path
                    else torch.empty(0)
                )
                self._constants = {
                    value: self._load_constant(value.const_value, block)
                    for value in graph.initializers.values()
                    if value.const_value is not None
                }
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise MemoryError(str(error)) from error
            raise ModelError(f"{path.name} cannot be loaded on {device}: {error}") from error

    @property
    def device(self) -> str:
        name = f"{torch.cuda.get_device_name(self._device)}, " if self._device.type == "cuda" else ""
        return f"{self._device.type} ({name}PyTorch{', bfloat16' if self.uses_bfloat16 else ''})"

    @property
    def supports_bfloat16(self) -> bool:
        return self._device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)

    def run(self, **inputs: np.ndarray) -> list[np.ndarray]:
        try:
            with self._acquire_device():
                outputs = self._compute_outputs(inputs)
            return [output.numpy() for output in outputs]
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            message = str(error)
        # Outside the handler, the traceback no longer references the failed batch's tensors.
        if self._device.type != "cpu":
            getattr(torch, self._device.type).empty_cache()
        raise MemoryError(message)

    def _compute_outputs(self, inputs: dict[str, np.ndarray]) -> list[torch.Tensor]:
        cuda, values = self._device.type == "cuda", dict(self._constants)
        for name, array in inputs.items():
            tensor = torch.from_numpy(np.ascontiguousarray(array))
            values[self._inputs[name]] = (tensor.pin_memory() if cuda else tensor).to(self._device, non_blocking=cuda)
        precision = (
            torch.autocast(self._device.type, torch.bfloat16) if self.uses_bfloat16 else contextlib.nullcontext()
        )
        with torch.inference_mode(), precision:
            for operator, operands, attributes, result, released in self._steps:
                values[result] = operator(*(values[operand] if operand else None for operand in operands), **attributes)
                for operand in released:
                    del values[operand]
            # A non-blocking copy goes to pinned memory, and completes when the stream is synchronized.
            return [values[output].float().to("cpu", non_blocking=cuda) for output in self._outputs]

    def _acquire_device(self) -> contextlib.ExitStack:
        """Enter this thread's stream, and synchronize it on exit."""
        stack = contextlib.ExitStack()
        if self._device.type == "cuda":
            if not hasattr(self._streams, "stream"):
                self._streams.stream = torch.cuda.Stream(self._device)
            stack.enter_context(torch.cuda.stream(self._streams.stream))
            stack.callback(self._streams.stream.synchronize)
        elif self._device.type == "mps":
            stack.enter_context(_MPS_LOCK)
        return stack

    def _load_constant(self, tensor: ir.TensorProtocol, block: torch.Tensor) -> torch.Tensor:
        if isinstance(tensor, ir.ExternalTensor):
            start = (tensor.offset or 0) // 4
            return block[start : start + tensor.size].view(*tensor.shape.numpy())
        value = torch.from_numpy(tensor.numpy().copy())
        return value.to(self._device) if value.is_floating_point() else value
