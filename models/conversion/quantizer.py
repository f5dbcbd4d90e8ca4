"""Quantize U²-Net's convolutions to static int8, and keep the result only if its mattes are within tolerance."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization
from PIL import Image

from ...control import limits
from ...control.durability import write_file_atomically
from .. import samples
from ..network import Progress, ProgressCallback
from ..networks.matte import INT8_GRAPH_NAME, INT8_NOTE_NAME, normalize_input
from ..runtimes.onnx_runtime import OnnxGraph
from .subprocesses import serve_converter

TOLERANCE = 0.01
"""The largest mean difference from fp32, as a fraction of the matte's range."""
_OPERATORS = ["Conv", "Relu", "Add", "Concat", "MaxPool", "Resize"]


def quantize_matte_graph(source: Path, directory: Path, report: ProgressCallback) -> None:
    """Calibrate on the sample photos, and check on their mirror images."""
    report(Progress("Quantizing the matte model to int8, once"))
    model, path = onnx.load(source), directory / INT8_GRAPH_NAME
    del model.graph.output[1:]
    if model.opset_import[0].version < 13:  # Per-channel scales need it.
        model = onnx.version_converter.convert_version(model, 13)
    name, side = model.graph.input[0].name, model.graph.input[0].type.tensor_type.shape.dim[-1].dim_value
    photos = (Image.fromarray(proxy.rgb).resize((side, side)) for proxy in samples.load_sample_proxies())
    inputs = [normalize_input(np.asarray(photo), normalizes_range=True)[None] for photo in photos]
    feeds = ({name: batch} for batch in inputs)
    reader: Any = SimpleNamespace(get_next=lambda: next(feeds, None))
    quantization.quantize_static(
        model,
        path,
        reader,
        quantization.QuantFormat.QOperator,
        _OPERATORS,
        per_channel=True,
        reduce_range=True,  # Eight-bit weights saturate on processors without VNNI.
        activation_type=quantization.QuantType.QUInt8,
    )
    report(Progress("Testing the matte model in int8 on the sample photos"))
    expected, actual = (
        np.stack([graph.run(**{name: batch[..., ::-1].copy()})[0] for batch in inputs])
        for graph in (OnnxGraph(graph_path, limits.get_core_count()) for graph_path in (source, path))
    )
    difference, precision = float(abs(actual - expected).mean()), "int8"
    if not difference <= TOLERANCE:
        path.unlink()
        precision = "fp32"
    write_file_atomically(
        directory / INT8_NOTE_NAME, f"runs in {precision} on a CPU (int8 differs by {difference:.4f})"
    )


if __name__ == "__main__":
    serve_converter(quantize_matte_graph)
