"""Export a trained network as the ONNX file that ships in `assets/`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor, nn

MIN_HALF_PRECISION_SIZE = 256


def export_network(
    network: nn.Module,
    samples: Mapping[str, Tensor],
    output_names: Sequence[str],
    destination: Path,
    dynamic_axes: Mapping[str, Sequence[int]] | None = None,
) -> None:
    """Write `network`, with its weights stored as float16, which ONNX Runtime widens on loading.

    `samples` names the arguments of `forward` in order. `dynamic_axes` lists each input's variable axes, by default
    the batch, height and width of NCHW. Give every variable axis a sample size of at least 2.
    """
    axes = [(0, 2, 3) if dynamic_axes is None else dynamic_axes.get(name, ()) for name in samples]
    program = torch.onnx.export(
        network.cpu().eval(),
        tuple(samples.values()),
        input_names=list(samples),
        output_names=list(output_names),
        dynamic_shapes=tuple(dict.fromkeys(input_axes, torch.export.Dim.DYNAMIC) for input_axes in axes),
        opset_version=20,
        verbose=False,
    )
    assert program is not None
    graph = program.model.graph
    for node in graph.all_nodes():
        node.metadata_props.clear()  # The exporter records stack traces, with the paths of this checkout.
    for name, value in list(graph.initializers.items()):
        assert value.const_value is not None
        weights = value.const_value.numpy()
        if weights.dtype == np.float32 and weights.size >= MIN_HALF_PRECISION_SIZE:
            half = ir.val(f"{name}.half", const_value=ir.tensor(weights.astype(np.float16), name=f"{name}.half"))
            cast = ir.node("Cast", [half], {"to": ir.DataType.FLOAT}, name=f"{name}.cast")
            cast.outputs[0].name = f"{name}.float"
            graph.register_initializer(half)
            graph.insert_before(graph[0], cast)
            value.replace_all_uses_with(cast.outputs[0])
            del graph.initializers[name]
    ir.save(program.model, destination)
