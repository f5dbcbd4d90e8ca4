"""Convert a DDColor checkpoint to ONNX, and keep an int8 graph too if its colors are within tolerance."""

from pathlib import Path

import numpy as np

from ...control import limits
from ..errors import ModelError
from ..network import Progress, ProgressCallback
from ..networks import ddcolor
from ..runtimes.onnx_runtime import OnnxGraph
from .cache import LOWER_PRECISIONS, TOLERANCE, Conversion, Precision
from .ddcolor_checkpoint import Checkpoint
from .ddcolor_graph import write_ddcolor_graph
from .subprocesses import serve_converter


def convert_checkpoint(path: Path, directory: Path, report: ProgressCallback, size: int = ddcolor.SIZE) -> Conversion:
    """The precisions are compared on the sample photos at `size`."""
    inputs = ddcolor.load_sample_inputs(size)
    conversion = Conversion(encoder=Checkpoint(path).encoder, weights={}, differences={})

    def write_and_run(precision: Precision) -> list[np.ndarray]:
        def report_fraction(fraction: float) -> None:
            report(Progress(f"Converting DDColor to {precision}, once", round(100 * fraction), 100))

        graph_path, results = directory / f"{precision}.onnx", []
        # The checkpoint is mapped again each time, so that it is released before the graph is loaded.
        conversion.weights[precision] = write_ddcolor_graph(Checkpoint(path), precision, graph_path, report_fraction)
        data_path = directory / conversion.weights[precision]
        graph = OnnxGraph(graph_path, limits.get_core_count(), data_path=data_path, arena=True)
        for gray in inputs:
            report(Progress(f"Testing DDColor in {precision} on the sample photos", len(results), len(inputs)))
            results.append(ddcolor.predict_chroma(graph, [gray]))
        return results

    expected = write_and_run("fp32")
    if not all(np.isfinite(chroma).all() for chroma in expected):
        raise ModelError(f"{path.name} is damaged: its output is not finite.")
    for precision in LOWER_PRECISIONS:
        conversion.differences[precision] = ddcolor.measure_difference(write_and_run(precision), expected)
        if conversion.differences[precision] <= TOLERANCE:
            break
        (directory / conversion.weights.pop(precision)).unlink()
        (directory / f"{precision}.onnx").unlink()
    conversion.save_record(directory)
    return conversion


if __name__ == "__main__":
    serve_converter(convert_checkpoint)
