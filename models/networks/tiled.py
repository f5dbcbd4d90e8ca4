"""Tiled inference for fully convolutional networks: (N, C, H, W) to (N, C', H × scale, W × scale)."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..network import Backend, ModelOutput
from .base import BaseNetwork

if TYPE_CHECKING:
    from ..catalog.resolution import ModelReference

type TileRunner = Callable[[np.ndarray], np.ndarray]
"""Runs a `TiledNetwork` on a stack of tiles of equal shape."""

MAX_STACK_PIXELS = 1_500_000
"""Limits the input pixels of one `TileRunner` call, and thereby the memory of its inputs and outputs."""


@dataclass(frozen=True)
class TileLayout:
    size: int = 512
    margin: int = 32
    """Pixels of context on each side. If it covers the receptive field, tiling does not affect the result."""
    alignment: int = 16
    """The network's stride. `size`, `margin` and `overlap` must be multiples of it."""
    scale: int = 1
    overlap: int = 0
    """Pixels over which a tile is cross-faded with its top and left neighbors."""

    def list_tiles(self, height: int, width: int) -> list[Tile]:
        """Return the tiles in raster order, which is the order in which they must be pasted."""
        rows, columns = (
            [
                slice(max(start - self.overlap, 0), min(start + self.size, length))
                for start in range(0, length, self.size)
            ]
            for length in (height, width)
        )
        return [Tile(*ranges, self) for ranges in itertools.product(rows, columns)]


@dataclass(frozen=True)
class Tile:
    rows: slice
    columns: slice
    layout: TileLayout

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    @property
    def input_ranges(self) -> list[range]:
        """The rows and columns with the margin and the alignment padding. They can extend outside the image."""
        margin, alignment = self.layout.margin, self.layout.alignment
        return [
            range(part.start - margin, part.stop + margin + (part.start - part.stop) % alignment)
            for part in (self.rows, self.columns)
        ]

    def crop_input(self, image: np.ndarray) -> np.ndarray:
        """Return a contiguous copy of `input_ranges`, reflected at the borders of `image`."""
        rows, columns = self.input_ranges
        height, width = image.shape[:2]
        if rows.start >= 0 and columns.start >= 0 and rows.stop <= height and columns.stop <= width:
            return image[rows.start : rows.stop, columns.start : columns.stop].copy()
        row_indices, column_indices = _reflect_indices(rows, height), _reflect_indices(columns, width)
        left = column_indices.min()
        return image[row_indices, left : column_indices.max() + 1].take(column_indices - left, axis=1)

    def paste_output(self, destination: np.ndarray, output: np.ndarray) -> None:
        """Write `output`, (h, w[, c]) without margins, into `destination`, which is `scale` times the source's size."""
        scale, overlap = self.layout.scale, self.layout.overlap * self.layout.scale
        target = destination[tuple(slice(part.start * scale, part.stop * scale) for part in (self.rows, self.columns))]
        if overlap:
            row_weights, column_weights = (
                np.minimum((np.arange(length, dtype=np.float32) + 0.5) / overlap + (part.start == 0), 1)
                for part, length in zip((self.rows, self.columns), target.shape, strict=False)
            )
            weights = np.outer(row_weights, column_weights).reshape(target.shape[:2] + (1,) * (target.ndim - 2))
            output = target + weights * (output.astype(np.float32) - target)
        is_quantized = destination.dtype.kind in "iu" and output.dtype.kind == "f"
        np.copyto(target, np.rint(output) if is_quantized else output, casting="unsafe")


def _reflect_indices(indices: range, length: int) -> np.ndarray:
    period = max(2 * length - 2, 1)
    wrapped = np.arange(indices.start, indices.stop) % period
    return np.minimum(wrapped, period - wrapped)


def infer_tiles(
    run_tiles: TileRunner, tiles: Iterable[Tile], build_input: Callable[[Tile], np.ndarray]
) -> Iterator[tuple[Tile, np.ndarray]]:
    """Lazily yield each tile with its (C', h, w) output, without margins. Consecutive tiles of equal shape are stacked.

    `build_input` returns the float32 (C, H, W) input over `tile.input_ranges`.
    """
    for (height, width), group in itertools.groupby(tiles, lambda tile: tuple(map(len, tile.input_ranges))):
        for stack in itertools.batched(group, max(MAX_STACK_PIXELS // (height * width), 1), strict=False):
            for tile, output in zip(stack, run_tiles(np.stack([build_input(tile) for tile in stack])), strict=True):
                scale, start = tile.layout.scale, tile.layout.margin * tile.layout.scale
                yield tile, output[:, start : start + tile.shape[0] * scale, start : start + tile.shape[1] * scale]


def memoize_tiles(
    run_tiles: TileRunner, previous: Mapping[object, np.ndarray], current: dict[object, np.ndarray]
) -> TileRunner:
    """Return a runner that reuses the outputs in `previous` for identical tiles, and records all in `current`."""

    def run_changed_tiles(stack: np.ndarray) -> np.ndarray:
        keys = [(tile.shape, hash(tile.tobytes())) for tile in stack]
        current.update({key: previous[key] for key in keys if key in previous})
        if changed := [index for index, key in enumerate(keys) if key not in current]:
            current.update(zip((keys[index] for index in changed), run_tiles(stack[changed]), strict=True))
        return np.stack([current[key] for key in keys])

    return run_changed_tiles


class TiledNetwork(BaseNetwork[np.ndarray, np.ndarray]):
    """Runs stacks of tiles: as one batch on a GPU, and one tile per core on the CPU."""

    backends = ("onnx-cuda",)
    working_bytes = 120_000_000

    def __init__(
        self, reference: ModelReference, backend: Backend, core_count: int, *, full_precision: bool = False
    ) -> None:
        from ..runtimes.devices import get_max_concurrency
        from ..runtimes.onnx_runtime import OnnxGraph

        self._graph = OnnxGraph(reference.weights_path, cuda=backend == "onnx-cuda")
        self._pool = ThreadPoolExecutor(core_count, "tiles") if backend == "cpu" else None
        self.device = self._graph.device
        self.max_concurrency = core_count if self._pool else get_max_concurrency(backend)

    def prepare_input(self, source: np.ndarray, size: int | None = None) -> np.ndarray:
        return source

    def run_batch(
        self, inputs: Sequence[np.ndarray], outputs: frozenset[ModelOutput] = frozenset()
    ) -> list[np.ndarray]:
        if self._pool:
            return [np.concatenate(list(self._pool.map(self._run_graph, stack[:, None]))) for stack in inputs]
        return np.split(self._run_graph(np.concatenate(inputs)), len(inputs))

    def run_tiles(self, stack: np.ndarray) -> np.ndarray:
        return self.run_batch([stack])[0]

    def _run_graph(self, batch: np.ndarray) -> np.ndarray:
        return self._graph.compute_outputs([self._graph.outputs[0].name], {self._graph.inputs[0].name: batch})[0]
