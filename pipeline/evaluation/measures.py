"""The measures of color quality. `docs/model-card.md` defines each."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

HUE_BIN_COUNT = 24
BLOTCH_DISTANCE = 8


@dataclass(frozen=True)
class ColorStatistics:
    """Of one image."""

    colorfulness: float
    variety: float
    chroma: float
    hue_histogram: np.ndarray


@dataclass(frozen=True)
class ColorComparison:
    expected: ColorStatistics
    actual: ColorStatistics
    error: float
    has_wash: bool
    blotch_share: float


def _measure_length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def _compute_statistics(rgb: np.ndarray, chroma: np.ndarray) -> ColorStatistics:
    opponents = rgb.reshape(-1, 3) @ np.array([[1, 0.5], [-1, 0.5], [0, -1]], np.float32)
    mean, deviation = (np.linalg.norm(values) for values in cv2.meanStdDev(opponents[None]))
    magnitude, hue = _measure_length(chroma), np.arctan2(chroma[..., 1], chroma[..., 0])
    return ColorStatistics(
        colorfulness=float(deviation + 0.3 * mean),
        variety=float(_measure_length(chroma - np.array(cv2.mean(chroma)[:2], np.float32)).mean()),
        chroma=float(magnitude.mean()),
        hue_histogram=np.histogram(hue, HUE_BIN_COUNT, (-np.pi, np.pi), weights=magnitude)[0],
    )


def _measure_blotches(expected_lab: np.ndarray, actual_chroma: np.ndarray) -> float:
    step, pair_count, blotch_count = BLOTCH_DISTANCE, 0, 0
    for first, second in ((np.s_[step:], np.s_[:-step]), (np.s_[:, step:], np.s_[:, :-step])):
        difference = expected_lab[first] - expected_lab[second]
        is_alike = (_measure_length(difference) < 3) & (_measure_length(difference[..., 1:]) < 1.5)
        pair_count += is_alike.sum()
        blotch_count += (is_alike & (_measure_length(actual_chroma[first] - actual_chroma[second]) > 6)).sum()
    return float(blotch_count / max(pair_count, 1))


def compare_colors(expected_rgb: np.ndarray, actual_rgb: np.ndarray) -> ColorComparison:
    """Both images are uint8 sRGB of one size."""
    expected_lab, actual_lab = (
        cv2.cvtColor(rgb / np.float32(255), cv2.COLOR_RGB2Lab) for rgb in (expected_rgb, actual_rgb)
    )
    expected, actual = (np.ascontiguousarray(lab[..., 1:]) for lab in (expected_lab, actual_lab))
    return ColorComparison(
        _compute_statistics(expected_rgb, expected),
        _compute_statistics(actual_rgb, actual),
        error=float(_measure_length(actual - expected).mean()),
        has_wash=bool(((_measure_length(actual) > 20) & (_measure_length(expected) < 6)).mean() > 0.05),
        blotch_share=_measure_blotches(expected_lab, actual),
    )


def summarize_comparisons(comparisons: Sequence[ColorComparison]) -> dict[str, float]:
    """The keys are those of `albumen evaluate --json`."""

    def sum_statistic(name: str) -> np.ndarray:
        """Return the sums over the expected and the actual images."""
        return np.array([(getattr(item.expected, name), getattr(item.actual, name)) for item in comparisons]).sum(0)

    def compute_share(name: str) -> float:
        expected, actual = sum_statistic(name)
        return float(actual / max(expected, 1e-6))

    error = float(np.mean([item.error for item in comparisons]))
    expected_hues, actual_hues = (hues / max(hues.sum(), 1e-6) for hues in sum_statistic("hue_histogram"))
    return {
        "photos": len(comparisons),
        "error": error,
        "error_share": error * len(comparisons) / float(sum_statistic("chroma")[0]),
        "chroma_share": compute_share("chroma"),
        "colourfulness": compute_share("colorfulness"),
        "variety": compute_share("variety"),
        "hue_overlap": float(np.minimum(expected_hues, actual_hues).sum()),
        "washes": float(np.mean([item.has_wash for item in comparisons])),
        "blotches": float(np.mean([item.blotch_share for item in comparisons])),
    }
