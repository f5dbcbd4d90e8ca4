"""Estimate whether a color photo has faded, and each channel's original range, from statistics of its colors.

Values are gamma-encoded, from 0 to 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..network import Backend, ModelOutput
from .base import BaseNetwork

if TYPE_CHECKING:
    from ..catalog.resolution import ModelReference

_TAIL_SHARE = 0.002
_OPPONENT_AXES = np.array([(0.5, 1), (-1, 0), (0.5, -1)])
"""Magenta against green, and warm against cold."""
_QUANTILES = np.array([0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99])
_BAND_STARTS = np.array([0, 0.02, 0.25, 0.8, 0.98])


@dataclass(frozen=True)
class FadingEstimate:
    logit: float
    """The log-odds that the photo has faded."""
    black: np.ndarray
    white: np.ndarray
    gamma: np.ndarray


def measure_tonal_range(colors: np.ndarray) -> np.ndarray:
    """Return the low and the high end of each channel."""
    return np.quantile(colors, (_TAIL_SHARE, 1 - _TAIL_SHARE), axis=0)


def apply_gamma(values: Any, gamma: Any) -> Any:
    """Apply a power curve from 0 to 1 whose slope at 0 is finite, to an array or a tensor."""
    return ((values + 0.03) ** gamma - 0.03**gamma) / (1.03**gamma - 0.03**gamma)


def _estimate_casts(colors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return, for shadows, mid-tones and highlights, the tint and the density of the cluster nearest to gray."""
    tones = colors @ np.full(3, 1 / 3)
    weights = weights * (np.maximum(1 - np.abs(tones - [[0.25], [0.5], [0.8]]) / 0.25, 0) + 1e-3)
    tints, casts, kernel = (np.log(colors + 0.05) @ _OPPONENT_AXES).T, np.zeros((3, 2)), weights
    for _ in range(4):
        kernel = weights / (1 + 70 * (tints[0] - casts[:, :1]) ** 2 + 17 * (tints[1] - casts[:, 1:]) ** 2) ** 2
        casts = kernel @ tints.T / kernel.sum(axis=1, keepdims=True)
    return np.append(casts, kernel.sum(axis=1) / weights.sum(axis=1))


def compute_statistics(colors: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the network's input for (N, 3) `colors` whose channels run from `low` to `high`."""
    normalized = np.clip((colors - low) / (high - low), 0, 1)
    # Common colors weigh less, so that a lawn or a sky is not mistaken for a cast.
    bins = np.dot((normalized * 20).astype(int), (1, 21, 441))
    weights = np.bincount(bins).take(bins) ** -0.5
    starts, ranks = (np.ceil(shares * (len(colors) - 1)).astype(int) for shares in (_BAND_STARTS, _QUANTILES))
    band_sums = np.add.reduceat(normalized[np.argsort(normalized @ np.ones(3))], starts)
    band_means = band_sums / np.maximum(np.diff(starts, append=len(colors)), 1)[:, None]
    quantiles = np.sort(np.column_stack([normalized, normalized @ _OPPONENT_AXES]), axis=0)[ranks]
    casts = _estimate_casts(colors, weights), _estimate_casts(normalized, weights)
    return np.concatenate((low, high, *casts, band_means, quantiles, weights @ normalized / weights.sum()), axis=None)


class FadingNetwork(BaseNetwork[np.ndarray, FadingEstimate]):
    """Takes (N, 3) colors. The multilayer perceptron is small enough for NumPy."""

    def __init__(
        self, reference: ModelReference, backend: Backend, core_count: int, *, full_precision: bool = False
    ) -> None:
        self.max_concurrency = core_count
        with np.load(reference.weights_path) as layers:
            self._layers = list(layers.values())  # The last column of each layer is its bias.

    def prepare_input(self, source: np.ndarray, size: int | None = None) -> np.ndarray:
        return compute_statistics(source, *measure_tonal_range(source))

    def run_batch(
        self, inputs: Sequence[np.ndarray], outputs: frozenset[ModelOutput] = frozenset()
    ) -> list[FadingEstimate]:
        return list(map(self._estimate_fading, inputs))

    def _estimate_fading(self, values: np.ndarray) -> FadingEstimate:
        *hidden_layers, last_layer = self._layers
        for layer in hidden_layers:
            values = np.maximum(layer @ np.append(values, 1), 0)
        output = last_layer @ np.append(values, 1)
        black, white, log_gamma = output[1:].reshape(3, 3)
        gamma = np.exp(log_gamma.clip(-0.9, 0.9))
        return FadingEstimate(output[0], black.clip(0.008, 0.25), white.clip(0.5, 0.992), gamma)
