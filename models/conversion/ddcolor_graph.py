"""DDColor (Kang et al., ICCV 2023) for inference, written directly from a checkpoint as an ONNX graph.

A ConvNeXt encodes the photo, and a U-Net decoder upsamples its features to a quarter of the input size. 100 color
queries attend to the decoder's three levels. A pixel's color is a linear function of its similarity to each query.
"""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx_ir import Value

from .cache import Precision
from .ddcolor_checkpoint import DEPTHS, QUERIES, QUERY_LAYERS, QUERY_WIDTH, Checkpoint
from .graph_writer import CONTRIB_DOMAIN, Arithmetic, GraphWriter

_ENCODER, _COLOR_DECODER = "encoder.arch", "decoder.color_decoder"
_HEAD_COUNT = 8
_MAX_SIDE = 2048
"""The limit for a decoder level, whose sides are at most a quarter of the input's."""
_ARITHMETIC: dict[Precision, tuple[Arithmetic, Arithmetic]] = {
    "fp32": ("float", "float"),
    "int8": ("per-tensor", "per-tensor"),
    "int8-fine": ("per-pixel", "per-pixel"),
    "int8-encoder": ("per-pixel", "float"),
}
"""The arithmetic of the encoder and of the decoder."""


def write_ddcolor_graph(
    checkpoint: Checkpoint, precision: Precision, path: Path, report_fraction: Callable[[float], None]
) -> str:
    """`grey` (N, 1, H, W) in 0 to 1, with sides that are multiples of 32, gives a and b as (N, 2, H, W).

    Returns the name of the external data file. In int8, N must be 1, because a batch shares its quantization scales.
    """
    writer = GraphWriter(path)
    gray = writer.add_input("grey", ["photos", 1, "height", "width"])
    chroma = _NetworkBuilder(checkpoint, writer, precision).add_network(gray, report_fraction)
    return writer.save_graph(chroma, ["photos", 2, "height", "width"])


class _NetworkBuilder:
    def __init__(self, checkpoint: Checkpoint, writer: GraphWriter, precision: Precision) -> None:
        self.checkpoint, self.writer = checkpoint, writer
        self.encoding: Arithmetic = _ARITHMETIC[precision][0]
        self.decoding: Arithmetic = _ARITHMETIC[precision][1]

    def add_network(self, gray: Value, report_fraction: Callable[[float], None]) -> Value:
        writer, weights = self.writer, self.checkpoint
        photo = writer.add_node(
            "Div", writer.add_node("Sub", gray, writer.add_floats(weights["mean"])), writer.add_floats(weights["std"])
        )
        *skips, x = self._add_encoder(writer.to_channels_last(photo), report_fraction)
        x, levels = writer.add_norm(x, *weights.get_layer(f"{_ENCODER}.norm3"), 1e-6), []
        for level, skip in enumerate(reversed(skips)):
            levels.append(x := self._add_decoder_level(x, skip, level))
        return self._add_output_head(photo, x, self._add_color_queries(levels))

    def _add_encoder(self, x: Value, report_fraction: Callable[[float], None]) -> list[Value]:
        writer, weights, depths, stages = self.writer, self.checkpoint, DEPTHS[self.checkpoint.encoder], []
        for stage, depth in enumerate(depths):
            first, second = (weights.get_layer(f"{_ENCODER}.downsample_layers.{stage}.{part}") for part in (0, 1))
            if stage:
                x = writer.add_conv(writer.add_norm(x, *first, 1e-6), *second, strides=[2, 2])
            else:
                x = writer.add_norm(writer.add_conv(x, *first, strides=[4, 4]), *second, 1e-6)
            for index in range(depth):
                x = self._add_convnext_block(x, f"{_ENCODER}.stages.{stage}.{index}")
                report_fraction((sum(depths[:stage]) + index) / sum(depths))
            stages.append(x)
        return stages

    def _add_convnext_block(self, x: Value, name: str) -> Value:
        writer, weights, gain = self.writer, self.checkpoint, self.checkpoint[f"{name}.gamma"]
        y = writer.add_conv(x, *weights.get_layer(f"{name}.dwconv"), pads=[3] * 4, group=len(gain))
        y = writer.add_linear(
            writer.add_norm(y, *weights.get_layer(f"{name}.norm"), 1e-6),
            *weights.get_layer(f"{name}.pwconv1"),
            self.encoding,
        )
        weight, bias = weights.get_layer(f"{name}.pwconv2")
        y = writer.add_linear(
            writer.add_node("Gelu", y, domain=CONTRIB_DOMAIN), gain[:, None] * weight, gain * bias, self.encoding
        )
        return writer.add_node("Add", x, y)

    def _add_decoder_level(self, x: Value, skip: Value, level: int) -> Value:
        writer, weights, name = self.writer, self.checkpoint, f"decoder.layers.{level}"
        gain, offset = weights.fold_batch_norm(f"{name}.shuf.conv.1")
        weight = gain[:, None, None, None] * weights.fold_spectral_norm(f"{name}.shuf.conv.0")
        x = writer.add_node("Relu", writer.add_linear(x, weight, offset, self.decoding))
        x = writer.to_channels_last(self._add_pixel_shuffle(x, 2, "CRD"))

        # The encoder's layer norm and the batch norm that follows it fold into one layer norm.
        (gain, offset), (weight, bias) = (
            weights.fold_batch_norm(f"{name}.bn"),
            weights.get_layer(f"{_ENCODER}.norm{2 - level}"),
        )
        skip = writer.add_node("Relu", writer.add_norm(skip, gain * weight, gain * bias + offset, 1e-6))
        x = writer.add_conv3x3(
            writer.add_node("Concat", x, skip, axis=3), weights.fold_spectral_norm(f"{name}.conv.0"), self.decoding
        )
        gain, offset = weights.fold_batch_norm(f"{name}.conv.2")
        return writer.add_node(
            "Add",
            writer.add_node("Mul", writer.add_node("Relu", x), writer.add_floats(gain)),
            writer.add_floats(offset),
        )

    def _add_pixel_shuffle(self, x: Value, scale: int, order: str) -> Value:
        """Apply a pixel shuffle, and a blur against checkerboard artifacts. The result is channels-first."""
        writer = self.writer
        x = writer.add_node("DepthToSpace", writer.to_channels_first(x), blocksize=scale, mode=order)
        return writer.add_node(
            "AveragePool",
            writer.add_node("Pad", x, writer.add_ints(0, 0, 1, 1, 0, 0, 0, 0), mode="edge"),
            kernel_shape=[2, 2],
        )

    def _add_color_queries(self, levels: list[Value]) -> Value:
        """Return the color queries, (N, 100, 256), after attention to `levels`."""
        writer, weights, memories = self.writer, self.checkpoint, []
        for level, x in enumerate(levels):
            weight, bias = weights.get_layer(f"{_COLOR_DECODER}.input_proj.{level}")
            values = writer.add_linear(
                x, weight, bias + weights[f"{_COLOR_DECODER}.level_embed.weight"][level], self.decoding
            )
            keys = writer.add_node("Add", values, self._add_position_encoding(x))
            memories.append(
                [writer.add_node("Reshape", part, writer.add_ints(0, -1, QUERY_WIDTH)) for part in (keys, values)]
            )

        batch_shape = writer.add_node(
            "Concat", writer.add_node("Shape", levels[0], end=1), writer.add_ints(1, 1), axis=0
        )
        x = writer.add_node(
            "Expand", writer.add_floats(weights[f"{_COLOR_DECODER}.query_feat.weight"][None]), batch_shape
        )
        embedding = writer.add_floats(weights[f"{_COLOR_DECODER}.query_embed.weight"])
        for index in range(QUERY_LAYERS):
            name = f"{_COLOR_DECODER}.transformer_cross_attention_layers.{index}"
            keys, values = memories[index % len(memories)]
            attended = self._add_attention(
                writer.add_node("Add", x, embedding), keys, values, f"{name}.multihead_attn", self.decoding
            )
            x = self._add_residual_norm(x, attended, name)
            name, queries = (
                f"{_COLOR_DECODER}.transformer_self_attention_layers.{index}",
                writer.add_node("Add", x, embedding),
            )
            x = self._add_residual_norm(x, self._add_attention(queries, queries, x, f"{name}.self_attn", "float"), name)
            name = f"{_COLOR_DECODER}.transformer_ffn_layers.{index}"
            hidden = writer.add_node("Relu", writer.add_linear(x, *weights.get_layer(f"{name}.linear1")))
            x = self._add_residual_norm(x, writer.add_linear(hidden, *weights.get_layer(f"{name}.linear2")), name)

        x = writer.add_norm(x, *weights.get_layer(f"{_COLOR_DECODER}.decoder_norm"), 1e-5)
        for index in range(3):
            x = writer.add_linear(
                writer.add_node("Relu", x) if index else x,
                *weights.get_layer(f"{_COLOR_DECODER}.color_embed.layers.{index}"),
            )
        return x

    def _add_position_encoding(self, x: Value) -> Value:
        """Return the sinusoidal encoding, (H, W, 256): 128 channels for the row, then 128 for the column."""
        writer, half, waves = self.writer, QUERY_WIDTH // 2, []
        frequency = 2 * math.pi / 10_000 ** (np.arange(half) // 2 * 2 / half)
        phase, counts = np.arange(half) % 2 * math.pi / 2, writer.add_floats(np.arange(1, _MAX_SIDE + 1))
        for axis, shape, padding in ((1, (-1, 1, 1), (0, half)), (2, (1, -1, 1), (half, 0))):
            indices = writer.add_node(
                "Slice",
                counts,
                writer.add_ints(0),
                writer.add_node("Shape", x, start=axis, end=axis + 1),
                writer.add_ints(0),
            )
            length = writer.add_node(
                "Add",
                writer.add_node("Slice", indices, writer.add_ints(-1), writer.add_ints(_MAX_SIDE), writer.add_ints(0)),
                writer.add_floats(1e-6),
            )
            position = writer.add_node("Reshape", writer.add_node("Div", indices, length), writer.add_ints(*shape))
            angle = writer.add_node(
                "Add",
                writer.add_node("Mul", position, writer.add_floats(np.pad(frequency, padding))),
                writer.add_floats(np.pad(phase, padding)),
            )
            waves.append(writer.add_node("Sin", angle))
        return writer.add_node("Add", *waves)

    def _add_attention(self, queries: Value, keys: Value, values: Value, name: str, arithmetic: Arithmetic) -> Value:
        writer, weights = self.writer, self.checkpoint
        matrices, biases = np.split(weights[f"{name}.in_proj_weight"], 3), np.split(weights[f"{name}.in_proj_bias"], 3)
        parts = [
            writer.add_linear(x, matrices[part], biases[part], arithmetic if part else "float")
            for part, x in enumerate((queries, keys, values))
        ]
        return writer.add_linear(
            writer.add_node("MultiHeadAttention", *parts, num_heads=_HEAD_COUNT, domain=CONTRIB_DOMAIN),
            *weights.get_layer(f"{name}.out_proj"),
        )

    def _add_residual_norm(self, x: Value, residual: Value, name: str) -> Value:
        return self.writer.add_norm(
            self.writer.add_node("Add", x, residual), *self.checkpoint.get_layer(f"{name}.norm"), 1e-5
        )

    def _add_output_head(self, photo: Value, x: Value, queries: Value) -> Value:
        """Add the final layers, reordered: everything after the last ReLU is linear.

        The last convolution is folded into the queries, giving a 256×2 matrix per photo. That is applied
        to each of the 16 sub-pixels in turn, before the shuffle, so no full-size tensor has more than two channels.
        """
        writer, weights = self.writer, self.checkpoint
        final = weights.fold_spectral_norm("refine_net.0.0")
        mix = writer.add_node(
            "MatMul",
            writer.add_node("Transpose", queries, perm=[0, 2, 1]),
            writer.add_floats(final[:, :QUERIES, 0, 0].T),
        )
        weight, bias = weights.fold_spectral_norm("decoder.last_shuf.conv.0"), weights["decoder.last_shuf.conv.0.bias"]
        pixels = writer.add_node("Reshape", x, writer.add_ints(0, -1, QUERY_WIDTH))
        parts = [
            writer.add_node(
                "MatMul",
                writer.add_node("Relu", writer.add_linear(pixels, weight[offset::16], bias[offset::16], self.decoding)),
                mix,
            )
            for offset in range(16)
        ]
        chroma = self._add_pixel_shuffle(
            writer.reshape_like(writer.add_node("Concat", *parts, axis=2), x, 32), 4, "DCR"
        )
        direct = writer.add_node(
            "Conv", photo, writer.add_floats(final[:, QUERIES:]), writer.add_floats(weights["refine_net.0.0.bias"])
        )
        return writer.add_node("Add", chroma, direct)
