"""DDColor, run from its converted graph."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path
from threading import Event

import numpy as np

from .. import samples
from ..catalog.registry import MODELS
from ..catalog.resolution import ModelReference
from ..conversion import cache
from ..errors import ModelError
from ..network import Backend, Estimate, ModelOutput, ProgressCallback, Proxy
from ..runtimes import devices
from .base import BaseNetwork

SIZE = 512
STRIDE = 32
MAX_ASPECT_RATIO = 3.0
MAX_CHROMA = 110.0
"""The network's output can reach 175. In sRGB, only the purest blues and greens exceed this limit."""


def compute_input_shape(height: int, width: int, size: int) -> tuple[int, int]:
    """Return a shape with the area of a `size` square and the photo's aspect ratio, up to `MAX_ASPECT_RATIO`."""
    aspect_ratio = min(max(width / height, height / width), MAX_ASPECT_RATIO)
    side = max(round(size / STRIDE), 2)
    short = max(round(side / math.sqrt(aspect_ratio)), 2)
    long = max(side**2 // short, short)
    return (short * STRIDE, long * STRIDE) if width >= height else (long * STRIDE, short * STRIDE)


def resize_input(gray: np.ndarray, size: int) -> np.ndarray:
    import cv2  # The coordinator imports this module, and needs no OpenCV.

    height, width = compute_input_shape(gray.shape[0], gray.shape[1], size)
    return cv2.resize(
        gray, (width, height), interpolation=cv2.INTER_AREA if height * width < gray.size else cv2.INTER_CUBIC
    )


def load_sample_inputs(size: int) -> list[np.ndarray]:
    return [resize_input(proxy.gray, size) for proxy in samples.load_sample_proxies()]


def predict_chroma(graph: devices.Graph, inputs: Sequence[np.ndarray]) -> np.ndarray:
    """Return (N, H, W, 2) for uint8 gray `inputs`. Chroma is limited to `MAX_CHROMA` at constant hue."""
    chroma = graph.run(grey=np.stack(inputs)[:, None] / np.float32(255))[0]
    magnitude = np.hypot(chroma[:, :1], chroma[:, 1:])
    return np.ascontiguousarray((chroma * (MAX_CHROMA / np.maximum(magnitude, MAX_CHROMA))).transpose(0, 2, 3, 1))


def measure_difference(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> float:
    """Return the mean ΔE between corresponding chroma maps."""
    return float(np.mean([np.linalg.norm(a - b, axis=-1).mean() for a, b in zip(first, second, strict=True)]))


def get_conversion_directory(reference: ModelReference) -> Path:
    return cache.get_conversion_directory(reference.store_name, reference.digest)


class DDColorNetwork(BaseNetwork[Proxy, Estimate]):
    backends = ("torch-cuda", "onnx-cuda", "torch-mps")  # torch is first for bfloat16 and GPUDirect Storage.
    file_signatures = (b"PK", b"\x80")
    file_description = "a DDColor checkpoint (.bin or .pth)"

    def __init__(
        self, reference: ModelReference, backend: Backend, core_count: int, *, full_precision: bool = False
    ) -> None:
        directory = get_conversion_directory(reference)
        if not (conversion := cache.read_conversion(directory)):
            raise ModelError("DDColor was removed after the job started. Start the job again.")
        self.precision = conversion.cpu_precision if backend == "cpu" and not full_precision else "fp32"
        path, data_path = directory / f"{self.precision}.onnx", directory / conversion.weights[self.precision]
        self._graph = devices.open_graph(path, backend, core_count, data_path=data_path, arena=True)
        if backend.startswith("torch") and not full_precision:
            _enable_bfloat16_if_accurate(self._graph)
        self.device, self.max_concurrency = self._graph.device, devices.get_max_concurrency(backend)
        self._is_batched = backend != "cpu"
        self._bytes_per_pixel = 40 if self._is_batched else 1200
        self.working_bytes = self._bytes_per_pixel * SIZE**2

    def prepare_input(self, source: Proxy, size: int | None = None) -> np.ndarray:
        self.working_bytes = self._bytes_per_pixel * (size or SIZE) ** 2
        return resize_input(source.gray, size or SIZE)

    def run_batch(self, inputs: Sequence[np.ndarray], outputs: frozenset[ModelOutput] = frozenset()) -> list[Estimate]:
        # A CPU gains nothing from a batch, and in int8 a batch shares its quantization scales.
        batches = [inputs] if self._is_batched else [[gray] for gray in inputs]
        return [Estimate(chroma=chroma) for batch in batches for chroma in predict_chroma(self._graph, batch)]

    @classmethod
    def get_identity_suffix(cls) -> str:
        return f"-{cache.VERSION}{'-fp32' if cache.is_full_precision_forced() else ''}"

    @classmethod
    def check_requirements(cls, reference: ModelReference) -> None:
        if reason := cache.get_unavailability_reason():
            raise ModelError(f"{reference.descriptor.title} is not installed. {reason}")

    @classmethod
    def can_prepare_weights(cls) -> bool:
        return not cache.get_unavailability_reason()

    @classmethod
    def prepare_weights(cls, reference: ModelReference, report: ProgressCallback, cancel: Event) -> None:
        cache.ensure_converted(reference.weights_path, get_conversion_directory(reference), report, cancel)

    @classmethod
    def describe_preparation(cls, reference: ModelReference) -> tuple[bool, str]:
        if conversion := cache.read_conversion(get_conversion_directory(reference)):
            return True, conversion.format_summary()
        return False, cache.get_unavailability_reason() or "converted on first use"

    @classmethod
    def validate_weights(cls, reference: ModelReference, report: ProgressCallback, cancel: Event) -> None:
        path, directory = reference.weights_path, cache.get_conversion_directory(reference.name, reference.digest)
        encoder = cache.ensure_converted(path, directory, report, cancel).encoder
        if encoder != reference.descriptor.configuration:
            shutil.rmtree(directory)
            names = " or ".join(name for name, descriptor in MODELS.items() if descriptor.configuration == encoder)
            raise ModelError(f"{path} is a {encoder} DDColor, so it cannot be {reference.name}. Import it as {names}.")


def _enable_bfloat16_if_accurate(graph: devices.Graph) -> None:
    from ..runtimes.torch_runtime import TorchGraph

    if isinstance(graph, TorchGraph) and graph.supports_bfloat16:
        inputs = load_sample_inputs(SIZE)
        expected = [predict_chroma(graph, [gray]) for gray in inputs]
        graph.uses_bfloat16 = True
        actual = [predict_chroma(graph, [gray]) for gray in inputs]
        graph.uses_bfloat16 = measure_difference(actual, expected) <= cache.TOLERANCE
