"""Read a DDColor checkpoint without executing code, validate its layout, and fold its norms."""

import pickle
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from ..errors import ModelError, describe_extra_installation

Encoder = Literal["tiny", "large"]
Layout = dict[str, tuple[int, ...]]

WIDTHS: dict[Encoder, tuple[int, ...]] = {"tiny": (96, 192, 384, 768), "large": (192, 384, 768, 1536)}
DEPTHS: dict[Encoder, tuple[int, ...]] = {"tiny": (3, 3, 9, 3), "large": (3, 3, 27, 3)}
DECODER_WIDTHS = (512, 512, 256)
QUERIES, QUERY_WIDTH, QUERY_LAYERS = 100, 256, 9

_STEM = "encoder.arch.downsample_layers.0.0.weight"
_CLASSIFIER = ("encoder.arch.head_cls.weight", "encoder.arch.head_cls.bias")
"""Unused tensors in the `.pth` files."""


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self._tensors = _load_tensors(path)
        stem = self._tensors.get(_STEM)
        if stem is None:
            raise ModelError(f"{path.name} is a PyTorch checkpoint, but not one of DDColor.")
        self.encoder: Encoder = "tiny" if stem.shape[:1] == WIDTHS["tiny"][:1] else "large"
        expected, actual = build_layout(self.encoder), {name: tuple(t.shape) for name, t in self._tensors.items()}
        mismatches = [f"{name} is missing" for name in expected if name not in actual]
        mismatches += [f"{name} is unexpected" for name in actual if name not in expected]
        mismatches += [
            f"{n} is {actual[n]}, not {shape}" for n, shape in expected.items() if actual.get(n, shape) != shape
        ]
        if mismatches:
            suffix = f", and {len(mismatches) - 3} more" if len(mismatches) > 3 else ""
            raise ModelError(
                f"{path.name} does not match the {self.encoder} DDColor: {'; '.join(mismatches[:3])}{suffix}."
            )

    def __getitem__(self, name: str) -> np.ndarray:
        return self._tensors[name].detach().float().numpy()

    def get_layer(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self[f"{name}.weight"], self[f"{name}.bias"]

    def fold_spectral_norm(self, name: str) -> np.ndarray:
        """Return the convolution's weight, divided by its stored largest singular value."""
        weight = self[f"{name}.weight_orig"]
        norm = self[f"{name}.weight_u"] @ (weight.reshape(len(weight), -1) @ self[f"{name}.weight_v"].astype(float))
        return weight / np.float32(norm)

    def fold_batch_norm(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the equivalent gain and offset."""
        gain = self[f"{name}.weight"] / np.sqrt(self[f"{name}.running_var"] + 1e-5)
        return gain, self[f"{name}.bias"] - gain * self[f"{name}.running_mean"]


def _load_tensors(path: Path) -> dict[str, torch.Tensor]:
    if torch.__version__ < (2, 10):  # pyright: ignore[reportOperatorIssue]
        raise ModelError(
            f"PyTorch {torch.__version__} cannot read a checkpoint safely: {describe_extra_installation('torch')}."
        )
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise ModelError(
                f"{path.name} is not in the zip format of PyTorch 1.6 and later, so it cannot be read safely."
            )
    try:
        # `weights_only` prevents code execution. Memory mapping needs a path.
        saved = torch.load(path, "cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise ModelError(f"{path.name} was not loaded: it is not a checkpoint that holds only weights.") from error
    except Exception as error:  # A damaged file can raise any exception type.
        raise ModelError(f"{path.name} is not a PyTorch checkpoint, or is damaged or truncated.") from error
    tensors = saved.get("params", saved) if isinstance(saved, dict) else None
    if not isinstance(tensors, dict) or not all(isinstance(value, torch.Tensor) for value in tensors.values()):
        raise ModelError(f"{path.name} is a PyTorch checkpoint, but not one of DDColor.")
    return {name: tensor for name, tensor in tensors.items() if name not in _CLASSIFIER}


def build_layout(encoder: Encoder) -> Layout:
    """Return the name and shape of every tensor in a checkpoint."""
    shapes: Layout = {"mean": (1, 3, 1, 1), "std": (1, 3, 1, 1)}
    widths, width = WIDTHS[encoder], QUERY_WIDTH

    def add_layer(name: str, *shape: int) -> None:
        shapes.update({f"{name}.weight": shape, f"{name}.bias": shape[:1]})

    def add_spectral_norm(name: str, outputs: int, inputs: int, side: int) -> None:
        shapes[f"{name}.weight_orig"] = (outputs, inputs, side, side)
        shapes.update({f"{name}.weight_u": (outputs,), f"{name}.weight_v": (inputs * side**2,)})

    def add_batch_norm(name: str, size: int) -> None:
        shapes.update({f"{name}.{part}": (size,) for part in ("weight", "bias", "running_mean", "running_var")})
        shapes[f"{name}.num_batches_tracked"] = ()

    add_layer("encoder.arch.downsample_layers.0.0", widths[0], 3, 4, 4)
    add_layer("encoder.arch.downsample_layers.0.1", widths[0])
    add_layer("encoder.arch.norm", widths[-1])
    for stage, size in enumerate(widths):
        add_layer(f"encoder.arch.norm{stage}", size)
        if stage:
            add_layer(f"encoder.arch.downsample_layers.{stage}.0", widths[stage - 1])
            add_layer(f"encoder.arch.downsample_layers.{stage}.1", size, widths[stage - 1], 2, 2)
        for index in range(DEPTHS[encoder][stage]):
            block = f"encoder.arch.stages.{stage}.{index}"
            shapes[f"{block}.gamma"] = (size,)
            add_layer(f"{block}.dwconv", size, 1, 7, 7)
            add_layer(f"{block}.norm", size)
            add_layer(f"{block}.pwconv1", 4 * size, size)
            add_layer(f"{block}.pwconv2", size, 4 * size)

    color_decoder = "decoder.color_decoder"
    for level, size in enumerate(DECODER_WIDTHS):
        block, skip = f"decoder.layers.{level}", widths[2 - level]
        add_spectral_norm(f"{block}.shuf.conv.0", 4 * size, DECODER_WIDTHS[level - 1] if level else widths[-1], 1)
        add_batch_norm(f"{block}.shuf.conv.1", 4 * size)
        add_batch_norm(f"{block}.bn", skip)
        add_spectral_norm(f"{block}.conv.0", size, size + skip, 3)
        add_batch_norm(f"{block}.conv.2", size)
        add_layer(f"{color_decoder}.input_proj.{level}", width, size, 1, 1)
        add_layer(f"{color_decoder}.color_embed.layers.{level}", width, width)
    for name, count in (("query_feat", QUERIES), ("query_embed", QUERIES), ("level_embed", len(DECODER_WIDTHS))):
        shapes[f"{color_decoder}.{name}.weight"] = (count, width)
    for index in range(QUERY_LAYERS):
        for kind, part in (("self", "self_attn"), ("cross", "multihead_attn")):
            block = f"{color_decoder}.transformer_{kind}_attention_layers.{index}"
            shapes[f"{block}.{part}.in_proj_weight"] = (3 * width, width)
            shapes[f"{block}.{part}.in_proj_bias"] = (3 * width,)
            add_layer(f"{block}.{part}.out_proj", width, width)
            add_layer(f"{block}.norm", width)
        block = f"{color_decoder}.transformer_ffn_layers.{index}"
        add_layer(f"{block}.linear1", 8 * width, width)
        add_layer(f"{block}.linear2", width, 8 * width)
        add_layer(f"{block}.norm", width)
    add_layer(f"{color_decoder}.decoder_norm", width)
    for name, outputs, inputs in (("decoder.last_shuf.conv.0", 16 * width, width), ("refine_net.0.0", 2, QUERIES + 3)):
        add_spectral_norm(name, outputs, inputs, 1)
        shapes[f"{name}.bias"] = (outputs,)
    return shapes
