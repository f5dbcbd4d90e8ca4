"""Build an ONNX graph layer by layer, streaming its weights to an external data file.

Images are channels-last, so that a 1×1 convolution is a matrix product.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx_ir as ir
from onnx_ir import Value

from ...control.durability import replace_file, sync_file, write_file_atomically

CONTRIB_DOMAIN = "com.microsoft"
_PAGE_BYTES = 4096
# Seven bits: with eight, the 16-bit sums of processors without VNNI saturate, and a store may be copied to one.
MAX_QUANTIZED_WEIGHT = 63

Arithmetic = Literal["float", "per-tensor", "per-pixel"]
"""The last two are int8, named by the granularity of the input's scale."""


class GraphWriter:
    def __init__(self, path: Path) -> None:
        self._path, self._data_path = path, path.with_suffix(".partial")
        self._data_file, self._digest = self._data_path.open("wb"), hashlib.sha256()
        self._graph = ir.Graph([], [], nodes=[], opset_imports={"": 17, CONTRIB_DOMAIN: 1}, name=path.stem)
        self._tape = ir.tape.Tape(self._graph)
        self._external_ranges: list[tuple[Value, int, int]] = []
        self._quantized: dict[Value, Sequence[Value]] = {}

    def add_input(self, name: str, shape: Sequence[str | int]) -> Value:
        self._graph.inputs.append(ir.val(name, ir.DataType.FLOAT, shape))
        return self._graph.inputs[-1]

    def add_node(self, operator: str, *inputs: Value | None, domain: str = "", **attributes: Any) -> Value:
        return self._tape.op(operator, inputs, attributes, domain=domain)

    def add_ints(self, *values: int) -> Value:
        return self._add_initializer(np.array(values, np.int64))

    def add_floats(self, values: Any) -> Value:
        return self._add_initializer(np.asarray(values, np.float32))

    def to_channels_first(self, x: Value) -> Value:
        return self.add_node("Transpose", x, perm=[0, 3, 1, 2])

    def to_channels_last(self, x: Value) -> Value:
        return self.add_node("Transpose", x, perm=[0, 2, 3, 1])

    def reshape_like(self, x: Value, other: Value, channel_count: int) -> Value:
        shape = self.add_node("Concat", self.add_node("Shape", other, end=-1), self.add_ints(channel_count), axis=0)
        return self.add_node("Reshape", x, shape)

    def add_norm(self, x: Value, gain: np.ndarray, bias: np.ndarray, epsilon: float) -> Value:
        return self.add_node("LayerNormalization", x, self.add_floats(gain), self.add_floats(bias), epsilon=epsilon)

    def add_conv(self, x: Value, weight: np.ndarray, bias: np.ndarray | None, **attributes: Any) -> Value:
        # ONNX Runtime merges both transposes into the layout changes that its convolutions make anyway.
        parameters = [self.add_floats(values) for values in (weight, bias) if values is not None]
        return self.to_channels_last(self.add_node("Conv", self.to_channels_first(x), *parameters, **attributes))

    def add_linear(self, x: Value, weight: np.ndarray, bias: np.ndarray, arithmetic: Arithmetic = "float") -> Value:
        """`weight` is (outputs, inputs), followed by any number of axes of length 1."""
        weight, add = weight.reshape(len(weight), -1), self.add_node
        if arithmetic == "per-tensor":
            return self._add_integer_product(self._quantize_value(x), weight, bias)
        if arithmetic == "per-pixel":
            # A trained ConvNeXt has a few outlier pixels, which would leave the others few quantization levels.
            peak = add("Add", add("ReduceMax", add("Abs", x), axes=[-1]), self.add_floats(1e-6))
            product = self._add_integer_product(self._quantize_value(add("Div", x, peak)), weight)
            return add("Add", add("Mul", product, peak), self.add_floats(bias))
        rows = add("Reshape", x, self.add_ints(-1, weight.shape[1]))
        return self.reshape_like(add("Gemm", rows, self.add_floats(weight.T), self.add_floats(bias)), x, len(weight))

    def add_conv3x3(self, x: Value, weight: np.ndarray, arithmetic: Arithmetic) -> Value:
        """`x` must be non-negative, so that the zero padding is also zero in int8."""
        if arithmetic == "float":
            return self.add_conv(x, weight, None, pads=[1] * 4)
        # One product over nine shifted copies is much faster than ONNX Runtime's ConvInteger.
        quantized, *scaling = self._quantize_value(x)
        padded = self.add_node("Pad", quantized, self.add_ints(0, 1, 1, 0, 0, 1, 1, 0))
        ranges = (0, -2), (1, -1), (2, 1 << 30)
        shifted = [
            self.add_node("Slice", padded, self.add_ints(top, left), self.add_ints(bottom, right), self.add_ints(1, 2))
            for top, bottom in ranges
            for left, right in ranges
        ]
        matrix = weight.transpose(0, 2, 3, 1).reshape(len(weight), -1)
        return self._add_integer_product([self.add_node("Concat", *shifted, axis=3), *scaling], matrix)

    def save_graph(self, output: Value, shape: Sequence[str | int]) -> str:
        """Return the name of the external data file, which starts with its digest, as staged copies do."""
        with self._data_file:
            self._data_file.flush()
            sync_file(self._data_file.fileno())
        data_name = f"{self._digest.hexdigest()[:16]}.weights"
        replace_file(self._data_path, self._path.with_name(data_name))
        for value, offset, length in self._external_ranges:
            assert value.name and value.dtype and value.shape
            value.const_value = ir.ExternalTensor(
                data_name, offset, length, value.dtype, shape=value.shape, name=value.name
            )
            self._graph.register_initializer(value)
        output.dtype, output.shape = ir.DataType.FLOAT, ir.Shape(shape)
        self._graph.outputs.append(output)
        write_file_atomically(self._path, ir.to_proto(ir.Model(self._graph, ir_version=9)).SerializeToString())
        return data_name

    def _quantize_value(self, x: Value) -> Sequence[Value]:
        """Return the uint8 tensor, its scale and its zero point, shared by all the consumers of `x`."""
        if x not in self._quantized:
            self._quantized[x] = self._tape.op_multi_out("DynamicQuantizeLinear", [x], num_outputs=3)
        return self._quantized[x]

    def _add_integer_product(
        self, inputs: Sequence[Value], weight: np.ndarray, bias: np.ndarray | None = None
    ) -> Value:
        quantized, scale, zero_point = inputs
        weight_scale = np.maximum(np.abs(weight).max(axis=1), 1e-20) / MAX_QUANTIZED_WEIGHT
        matrix = self._add_initializer(np.rint(weight / weight_scale[:, None]).astype(np.int8).T)
        operands = [quantized, matrix, scale, self.add_floats(weight_scale), zero_point]
        bias_operands = [] if bias is None else [None, self.add_floats(bias)]
        return self.add_node("MatMulIntegerToFloat", *operands, *bias_operands, domain=CONTRIB_DOMAIN)

    def _add_initializer(self, values: np.ndarray) -> Value:
        name = f"constant{len(self._graph.initializers) + len(self._external_ranges)}"
        if values.nbytes < _PAGE_BYTES:
            return self._tape.initializer(ir.tensor(values.copy(), name=name))
        value = ir.val(name, ir.DataType.from_numpy(values.dtype), values.shape)
        self._external_ranges.append((value, self._data_file.tell(), values.nbytes))
        # Page alignment lets each tensor be mapped alone, and the file be read directly into a GPU.
        for data in (np.ascontiguousarray(values).data, bytes(-values.nbytes % _PAGE_BYTES)):
            self._data_file.write(data)
            self._digest.update(data)
        return value
