"""The interface between the pipeline and every model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    import numpy as np

    from .networks.builtin.color import ColorPredictor

Device = Literal["auto", "cpu", "cuda", "mps"]
Backend = Literal["cpu", "onnx-cuda", "torch-cuda", "torch-mps", "torch-cpu"]
"""`torch-cpu` is never selected automatically. It lets tests run the GPU code path without a GPU."""
ModelOutput = Literal["chroma", "color_predictor", "matte", "features", "classification", "faces", "damage"]


@dataclass(frozen=True)
class Progress:
    """The progress of a long operation. `total` is 0 when it is unknown."""

    message: str
    done: int = 0
    total: int = 0


type ProgressCallback = Callable[[Progress], None]


@dataclass(frozen=True)
class Proxy:
    """A downsampled photo in uint8 sRGB: `rgb` is (H, W, 3), and `gray` is (H, W) with the same lightness."""

    rgb: np.ndarray
    gray: np.ndarray


@dataclass(frozen=True)
class ScanClassification:
    """The probabilities of what a scan is."""

    turns: tuple[float, ...]
    """By the number of clockwise quarter turns that make it upright."""
    gray_negative: float
    color_negative: float
    document: float
    """The back of a print, a letter or a blank sheet."""
    target: float
    """A step wedge or a color chart."""
    monochrome: float
    """A gray or toned print, as opposed to real color, however faded. The surround does not count."""
    surround: np.ndarray
    """(rows, columns): a mount, a border or a chart around the print."""
    embedding: np.ndarray
    """A unit vector. Scans of one print have similar vectors."""


@dataclass(frozen=True)
class Estimate:
    """A model's outputs for one photo. Each map is float32, has any size, and covers the whole photo."""

    chroma: np.ndarray | None = None
    """(H, W, 2): a and b in Lab units."""
    color_predictor: ColorPredictor | None = None
    """Gives the chroma for any set of hints, without another pass of the encoder."""
    matte: np.ndarray | None = None
    """(H, W): 1 on the subject, 0 on the background."""
    features: np.ndarray | None = None
    """(rows, columns, depth): patches of one object have similar vectors."""
    classification: ScanClassification | None = None
    faces: np.ndarray | None = None
    """(rows, columns): the probability that a patch is part of a face."""
    damage: np.ndarray | None = None
    """(rows, columns): the probability that a crease, a tear or a flake touches a patch."""


class Network[Source, Result](Protocol):
    """A loaded model. Both methods are thread-safe."""

    device: str
    """The device in use: `cpu`, or a description that starts with `cuda` or `mps`."""
    max_concurrency: int
    """The number of `run_batch` calls that may overlap. If it is 1, a call may use every core."""
    working_bytes: int
    """The memory that `run_batch` needs for one input. On the CPU, a batch runs one input at a time."""

    def prepare_input(self, source: Source, size: int | None = None) -> np.ndarray:
        """`size` is the working size that the user chose. Inputs of equal shape can be batched."""
        ...

    def run_batch(self, inputs: Sequence[np.ndarray], outputs: frozenset[ModelOutput] = frozenset()) -> list[Result]:
        """Return an independent result for each input. Raises `MemoryError` when the batch is too large."""
        ...
