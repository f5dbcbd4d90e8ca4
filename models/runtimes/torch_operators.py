"""The ONNX operators of the backbone and of DDColor, in torch. Each takes its node's inputs, then its attributes.

Only the forms that Albumen's own graphs use are supported. Shapes are tensors that stay on the CPU.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def _apply_attention(query: Tensor, key: Tensor, value: Tensor, *, num_heads: int, **_: Any) -> Tensor:
    query, key, value = (x.unflatten(2, (num_heads, -1)).transpose(1, 2) for x in (query, key, value))
    return functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)


def _apply_convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    strides: Sequence[int] = (1, 1),
    pads: Sequence[int] = (0, 0, 0, 0),
    group: int = 1,
    **_: Any,
) -> Tensor:
    return functional.conv2d(x, weight, bias, tuple(strides), tuple(pads[:2]), groups=group)


def _move_depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    if mode == "DCR":
        x = x.unflatten(1, (blocksize**2, -1)).transpose(1, 2).flatten(1, 2)
    return functional.pixel_shuffle(x, blocksize)


def _expand_tensor(x: Tensor, shape: Tensor) -> Tensor:
    return x.expand(torch.broadcast_shapes(x.shape, shape.tolist()))


def _apply_layer_norm(
    x: Tensor, gain: Tensor, bias: Tensor | None = None, *, epsilon: float = 1e-5, **_: Any
) -> Tensor:
    return functional.layer_norm(x, gain.shape, gain, bias, epsilon)


def _pad_edge(x: Tensor, pads: Tensor, **_: Any) -> Tensor:
    (top, left), (bottom, right) = pads[2:4].tolist(), pads[6:].tolist()
    return functional.pad(x, (left, right, top, bottom), mode="replicate")


def _reshape_tensor(x: Tensor, shape: Tensor, **_: Any) -> Tensor:
    return x.reshape([size or x.shape[axis] for axis, size in enumerate(shape.tolist())])


def _resize_linear(x: Tensor, region: None, scales: None, size: Tensor, **_: Any) -> Tensor:
    return functional.interpolate(x, size[2:].tolist(), mode="bilinear")


def _slice_tensor(x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor) -> Tensor:
    parts = [slice(None)] * x.ndim
    for start, end, axis in zip(starts.tolist(), ends.tolist(), axes.tolist(), strict=True):
        parts[axis] = slice(start, end)
    return x[tuple(parts)]


OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "AveragePool": lambda x, *, kernel_shape: functional.avg_pool2d(x, kernel_shape, stride=1),
    "Clip": torch.clamp,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _apply_convolution,
    "DepthToSpace": _move_depth_to_space,
    "Div": torch.div,
    "Expand": _expand_tensor,
    "Gelu": functional.gelu,
    "Gemm": lambda x, matrix, bias: torch.addmm(bias, x, matrix),
    "LayerNormalization": _apply_layer_norm,
    "MatMul": torch.matmul,
    "Mul": torch.mul,
    "MultiHeadAttention": _apply_attention,
    "Pad": _pad_edge,
    "Relu": torch.relu,
    "Reshape": _reshape_tensor,
    "Resize": _resize_linear,
    "Shape": lambda x, *, start=0, end=None: torch.tensor(x.shape[start:end]),
    "Sin": torch.sin,
    "Slice": _slice_tensor,
    "Sub": torch.sub,
    "Transpose": lambda x, *, perm: x.permute(perm),
}
