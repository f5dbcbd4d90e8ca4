"""Write DINOv2-small as an ONNX graph that holds no weights.

Each weight is a reference into the published safetensors file. Transposing, concatenating and quantizing are constant
subgraphs, which ONNX Runtime folds on first use, so the installed product needs no torch.
"""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir import Value

from ...conversion.graph_writer import CONTRIB_DOMAIN, MAX_QUANTIZED_WEIGHT
from ...networks.builtin.constants import ENCODER_WIDTH, PATCH_SIZE, TAP_DEPTHS, TOKEN_SCALE, TOKEN_WIDTH

HEAD_COUNT = 6
POSITION_GRID_SIDE = 37


class _BackboneBuilder:
    def __init__(self, weights_path: Path, is_quantized: bool) -> None:
        with weights_path.open("rb") as file:
            (header_length,) = struct.unpack("<Q", file.read(8))
            self._header = json.loads(file.read(header_length))
        self._data_offset, self._file_name, self._is_quantized = 8 + header_length, weights_path.name, is_quantized
        gray = ir.val("gray", ir.DataType.FLOAT, ["photos", 1, "height", "width"])
        self.graph = ir.Graph([gray], [], nodes=[], opset_imports={"": 17, CONTRIB_DOMAIN: 1}, name="dinov2-small")
        self._tape = ir.tape.Tape(self.graph)

    def add_node(self, operator: str, *inputs: Value | None, domain: str = "", **attributes: Any) -> Value:
        return self._tape.op(operator, inputs, attributes, domain=domain)

    def add_constant(self, values: Any, dtype: type = np.float32) -> Value:
        return self._tape.initializer(ir.tensor(np.asarray(values, dtype), name=f"c{len(self.graph.initializers)}"))

    def _add_ints(self, *values: int) -> Value:
        return self.add_constant(values, np.int64)

    def _add_weight(self, name: str) -> Value:
        (start, stop), shape = self._header[name]["data_offsets"], ir.Shape(self._header[name]["shape"])
        location = self._file_name, self._data_offset + start, stop - start
        return self._tape.initializer(ir.ExternalTensor(*location, ir.DataType.FLOAT, shape=shape, name=name))

    def _add_linear(self, x: Value, layer: str, gain_name: str = "") -> Value:
        add = self.add_node
        matrix, bias = add("Transpose", self._add_weight(f"{layer}.weight")), self._add_weight(f"{layer}.bias")
        if gain_name:
            gain = self._add_weight(gain_name)
            matrix, bias = add("Mul", matrix, gain), add("Mul", bias, gain)
        if not self._is_quantized:
            return add("Add", add("MatMul", x, matrix), bias)
        peak = add("ReduceMax", add("Abs", matrix), axes=[0], keepdims=0)
        scale = add("Div", add("Max", peak, self.add_constant(1e-12)), self.add_constant(MAX_QUANTIZED_WEIGHT))
        quantized = add("Cast", add("Round", add("Div", matrix, scale)), to=ir.DataType.INT8)
        return add("DynamicQuantizeMatMul", x, quantized, scale, None, bias, domain=CONTRIB_DOMAIN)

    def _add_norm(self, x: Value, layer: str) -> Value:
        parameters = (self._add_weight(f"{layer}.{kind}") for kind in ("weight", "bias"))
        return self.add_node("LayerNormalization", x, *parameters, epsilon=1e-6)

    def add_embedding(self) -> Value:
        add, gray, one = self.add_node, self.graph.inputs[0], self._add_ints(1)
        mean, deviation = np.reshape([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], (2, 1, 3, 1, 1))
        rgb = add("Div", add("Sub", gray, self.add_constant(mean)), self.add_constant(deviation))
        parameters = (self._add_weight(f"embeddings.patch_embeddings.projection.{kind}") for kind in ("weight", "bias"))
        patches = add("Conv", rgb, *parameters, strides=[PATCH_SIZE] * 2)

        positions, side = self._add_weight("embeddings.position_embeddings"), POSITION_GRID_SIDE
        grid = add("Transpose", add("Slice", positions, one, self._add_ints(1 + side**2), one), perm=[0, 2, 1])
        grid = add("Reshape", grid, self._add_ints(1, ENCODER_WIDTH, side, side))
        size = add("Concat", one, add("Shape", patches, start=1), axis=0)
        patches = add("Add", patches, add("Resize", grid, None, None, size, mode="linear"))
        patches = add("Transpose", add("Reshape", patches, self._add_ints(0, ENCODER_WIDTH, -1)), perm=[0, 2, 1])

        class_position = add("Slice", positions, self._add_ints(0), one, one)
        class_token = add("Add", self._add_weight("embeddings.cls_token"), class_position)
        class_token = add("Expand", class_token, add("Concat", add("Shape", gray, end=1), one, one, axis=0))
        return add("Concat", class_token, patches, axis=1)

    def add_block(self, x: Value, layer: str) -> Value:
        add, linear, normalized = self.add_node, self._add_linear, self._add_norm(x, f"{layer}.norm1")
        projections = [linear(normalized, f"{layer}.attention.attention.{part}") for part in ("query", "key", "value")]
        attended = add("MultiHeadAttention", *projections, num_heads=HEAD_COUNT, domain=CONTRIB_DOMAIN)
        x = add("Add", x, linear(attended, f"{layer}.attention.output.dense", f"{layer}.layer_scale1.lambda1"))
        hidden = add("Gelu", linear(self._add_norm(x, f"{layer}.norm2"), f"{layer}.mlp.fc1"), domain=CONTRIB_DOMAIN)
        return add("Add", x, linear(hidden, f"{layer}.mlp.fc2", f"{layer}.layer_scale2.lambda1"))


def write_backbone(weights_path: Path, destination: Path, *, is_quantized: bool) -> None:
    """The graph maps `gray` (N, 1, H, W) in 0 to 1 to (N, 1 + patches, `TOKEN_WIDTH`), the class token first."""
    builder, taps = _BackboneBuilder(weights_path, is_quantized), []
    x = builder.add_embedding()
    for depth in range(1, max(TAP_DEPTHS) + 1):
        x = builder.add_block(x, f"encoder.layer.{depth - 1}")
        if depth in TAP_DEPTHS:
            taps.append(
                builder.add_node("LayerNormalization", x, builder.add_constant([1] * ENCODER_WIDTH), epsilon=1e-6)
            )
    limits = (builder.add_constant(limit / TOKEN_SCALE) for limit in (-127, 127))
    tokens = builder.add_node("Clip", builder.add_node("Concat", *taps, axis=2), *limits)
    tokens.dtype, tokens.shape = ir.DataType.FLOAT, ir.Shape(["photos", "tokens", TOKEN_WIDTH])
    builder.graph.outputs.append(tokens)
    destination.write_bytes(ir.to_proto(ir.Model(builder.graph, ir_version=9)).SerializeToString())
