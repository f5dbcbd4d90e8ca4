"""A logistic regression that scores each of the encoder's patches as part of a face."""

from collections.abc import Sequence

import numpy as np

from ..catalog.resolution import ModelReference
from ..network import Backend, ModelOutput
from .base import BaseNetwork


class FaceProbeNetwork(BaseNetwork[np.ndarray, np.ndarray]):
    """Maps `Estimate.features` to (rows, columns) probabilities."""

    def __init__(
        self, reference: ModelReference, backend: Backend, core_count: int, *, full_precision: bool = False
    ) -> None:
        coefficients = np.load(reference.weights_path)
        self._weights, self._bias = coefficients[:-1], coefficients[-1]

    def prepare_input(self, source: np.ndarray, size: int | None = None) -> np.ndarray:
        return source[..., -len(self._weights) :]

    def run_batch(self, inputs: Sequence[np.ndarray], outputs: frozenset[ModelOutput] = frozenset()) -> list[np.ndarray]:
        return [0.5 + 0.5 * np.tanh((features @ self._weights + self._bias) / 2) for features in inputs]
