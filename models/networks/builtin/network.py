"""Run the built-in model's encoder and heads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .... import assets
from ...catalog.resolution import ModelReference
from ...network import Backend, Estimate, ModelOutput, Proxy, ScanClassification
from ...runtimes import devices
from ...weights import store
from ..base import BaseNetwork
from . import inputs as model_inputs
from .cleanup import clean_matte_logits
from .color import ColorGraphs, ColorPredictor
from .constants import ENCODER_WIDTH, PATCH_CLASSES, PATCH_SIZE, SCAN_CLASSES

DEFAULT_PATCH_COUNT = 588
"""About 392 × 294 pixels."""
DIRECTORY = assets.FOLDER / "builtin"


def _get_encoder_data_path() -> Path:
    """Both encoder graphs read one file of int8 weights, which is named by its digest."""
    return next(DIRECTORY.glob("*.weights"))


def _get_float_encoder_path(reference: ModelReference) -> Path:
    """Return the encoder with its weights dequantized, which is written to the store on first use."""
    from ...runtimes.onnx_runtime import bind_weights

    path = store.get_model_directory(reference.descriptor) / f"encoder-float.{reference.identity[:8]}.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        data_path = _get_encoder_data_path()
        bind_weights(DIRECTORY / "encoder-float.onnx", {data_path.name: data_path.read_bytes()}, path)
    return path


def _apply_sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


class BuiltinNetwork(BaseNetwork[Proxy, Estimate]):
    """An input is `(H, W, 4)` uint8: the encoder's view, then the photo's own sRGB for the classifier."""

    backends = ("onnx-cuda", "torch-cuda", "torch-mps")
    # Importing torch takes longer than this model takes for a dozen photos.
    explicit_backends = ("torch-cuda", "torch-mps")
    working_bytes = 45_000_000

    def __init__(
        self, reference: ModelReference, backend: Backend, core_count: int, *, full_precision: bool = False
    ) -> None:
        self._is_batched = backend != "cpu"
        # On a CPU, one thread for each of several photos has more throughput than all threads on one.
        self.max_concurrency = devices.get_max_concurrency(backend) if self._is_batched else core_count
        if self._is_batched or full_precision:
            self._encoder = devices.open_graph(_get_float_encoder_path(reference), backend)
        else:
            self._encoder = devices.open_graph(DIRECTORY / "encoder.onnx", backend, data_path=_get_encoder_data_path())
        self.device = self._encoder.device
        # The torch runtime implements only the encoder's operators, so there the heads share out the CPU.
        thread_count, backend = (core_count, "cpu") if backend.startswith("torch") else (1, backend)
        self._matte, self._classifier = (
            devices.open_graph(DIRECTORY / f"{name}.onnx", backend, thread_count) for name in ("matte", "classifier")
        )
        # Choosing hints is a sequence of tiny steps, which each photo's own thread runs on the CPU.
        self._color_graphs = ColorGraphs(
            *(devices.open_graph(DIRECTORY / f"color-{name}.onnx", "cpu") for name in ColorGraphs._fields)
        )

    @classmethod
    def list_runtime_files(cls, reference: ModelReference) -> list[Path]:
        return [_get_encoder_data_path()]

    def prepare_input(self, source: Proxy, size: int | None = None) -> np.ndarray:
        patch_count = (size // PATCH_SIZE) ** 2 if size else DEFAULT_PATCH_COUNT
        view = model_inputs.create_view(source.gray, model_inputs.choose_grid(*source.gray.shape[:2], patch_count))
        return np.dstack([view, model_inputs.resize_image(source.rgb, *view.shape[:2])])

    def run_batch(self, inputs: Sequence[np.ndarray], outputs: frozenset[ModelOutput] = frozenset()) -> list[Estimate]:
        # Quantization takes its scale from the whole input, so on a CPU photos in one batch would affect each other.
        batches = [inputs] if self._is_batched else [[image] for image in inputs]
        estimates = []
        for batch in batches:
            tokens = self._encoder.run(gray=np.stack(batch)[:, None, ..., 0] / np.float32(255))[0]
            estimates += [self._run_heads(image, tokens[[index]], outputs) for index, image in enumerate(batch)]
        return estimates

    def _run_heads(self, image: np.ndarray, tokens: np.ndarray, outputs: frozenset[ModelOutput]) -> Estimate:
        grid, detail = model_inputs.get_grid(image), model_inputs.create_detail(np.ascontiguousarray(image[..., 0]))
        results = {}
        if outputs & {"chroma", "color_predictor"}:
            results["color_predictor"] = predictor = ColorPredictor(self._color_graphs, tokens, detail)
            if "chroma" in outputs:
                results["chroma"] = predictor.decode_chroma([])
        if "matte" in outputs:
            logits = self._matte.run(tokens=tokens, detail=detail)[0][0, 0]
            results["matte"] = _apply_sigmoid(clean_matte_logits(logits))
        if "features" in outputs:
            results["features"] = tokens[0, 1:].reshape(*grid, -1)
        if outputs & {"classification", "faces", "damage"}:
            thumbnail = model_inputs.create_thumbnail(np.ascontiguousarray(image[..., 1:]), grid)
            turns, classes, patches = (logits[0] for logits in self._classifier.run(tokens=tokens, thumbnail=thumbnail))
            maps = dict(zip(PATCH_CLASSES, _apply_sigmoid(patches), strict=True))
            classification = _create_classification(turns, classes, maps.pop("surround"), tokens)
            results |= maps | {"classification": classification}
        return Estimate(**results)


def _create_classification(
    turn_logits: np.ndarray, class_logits: np.ndarray, surround: np.ndarray, tokens: np.ndarray
) -> ScanClassification:
    probabilities = dict(zip(SCAN_CLASSES, _apply_sigmoid(class_logits).tolist(), strict=True))
    negative, orange_mask = probabilities.pop("negative"), probabilities.pop("orange_mask")
    turn_weights, class_token = np.exp(turn_logits - turn_logits.max()), tokens[0, 0, -ENCODER_WIDTH:]
    return ScanClassification(
        turns=tuple((turn_weights / turn_weights.sum()).tolist()),
        gray_negative=negative * (1 - orange_mask),
        color_negative=negative * orange_mask,
        surround=surround,
        embedding=class_token / np.linalg.norm(class_token),
        **probabilities,
    )
