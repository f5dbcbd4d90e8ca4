"""Model alpha near a subject's boundary as local linear functions of gray, fitted at the working size.

One function gives the outline. A second finds strands that stand out from a plain background, beyond the coarse matte.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from .resampling import fit_guided_filter, resize_like

CONTRAST = 2.2
"""A model's matte is soft wherever it is uncertain. This gain leaves only real edges soft."""
STATISTICS_SIDE = 200
STRAND_REACH = 0.045
"""The longest strand beyond the coarse matte, relative to the photo's longer side."""
MIN_STRAND_PIXELS = 10
MIN_STRAND_CONTRAST = 0.16
NOISE_MARGIN = 2.0
"""Standard deviations of the background's texture and grain that a strand must exceed."""


@dataclass(frozen=True)
class AlphaModel:
    """Each map covers the working copy."""

    outline: tuple[np.ndarray, ...]
    """Slope, offset and the coarse matte."""
    strands: tuple[np.ndarray, ...]
    """Slope and offset, both 0 where there is no strand."""


def fit_alpha_model(gray: np.ndarray, samples: np.ndarray, matte: np.ndarray, erased: np.ndarray | None) -> AlphaModel:
    """`gray` is the uint8 working copy. `samples` is a float32 subsampling of the photo's gray, with all its grain.

    No strand is added where the map `erased` is above 0.
    """
    tones, coarse = gray * np.float32(1 / 255), resize_like(matte, gray, cv2.INTER_CUBIC)
    slope, offset = fit_guided_filter(tones, coarse, max(1, round(1.2 * gray.shape[0] / matte.shape[0])), 0.03)
    # The filter alone would blur an edge that has no contrast, so the model's own outline keeps some weight.
    outline = 0.75 * CONTRAST * slope, (0.75 * offset + 0.25 * coarse - 0.5) * CONTRAST + 0.5, coarse

    # A median removes strands, and leaves what is behind them.
    backdrop = cv2.medianBlur(_scale_image(gray, 0.5), 5)
    relief = cv2.morphologyEx(backdrop, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) * np.float32(0.35 / 255)
    backdrop = backdrop * np.float32(1 / 255)
    small = _scale_image(backdrop, min(STATISTICS_SIDE / max(backdrop.shape), 1))
    small_matte = resize_like(matte, small)
    distances = cv2.distanceTransform((small_matte < 0.5).view(np.uint8), cv2.DIST_L2, 3)
    reach = np.minimum(distances, max(small.shape)) / (STRAND_REACH * max(small.shape))
    deviations = resize_like(cv2.absdiff(samples, resize_like(backdrop, samples)), small)
    foreground = average_locally(small, np.clip(8 * small_matte - 7, 0, 1), 1.5)
    background = average_locally(small, np.clip(1 - 8 * small_matte, 0, 1), 1.5)
    noise = 1.25 * average_locally(deviations, ((reach > 0.6) & (small_matte < 0.1)).astype(np.float32), 4) + 0.003
    contrast = foreground - background
    magnitude = np.maximum(abs(contrast), MIN_STRAND_CONTRAST)
    weights = np.clip(magnitude / noise / 3 - 1.5, 0, 1)
    weights *= np.clip(3 - 3 * reach, 0, 1)
    if erased is not None:
        weights *= cv2.dilate(resize_like(erased, small), np.ones((3, 3), np.uint8)) < 0.1
    gain, threshold = (
        resize_like(plane, backdrop) for plane in (weights * np.tanh(40 * contrast) / magnitude, NOISE_MARGIN * noise)
    )
    slope, offset = resize_like(gain, tones), resize_like(-gain * backdrop - abs(gain) * (threshold + relief), tones)
    has_strands = _find_attached(slope * tones + offset > 0.02, cv2.dilate(coarse, np.ones((9, 9))) > 0.1) & (
        coarse < 0.97
    )
    return AlphaModel(outline, (slope * has_strands, offset * has_strands))


def evaluate_alpha(
    tones: np.ndarray, slope: np.ndarray, offset: np.ndarray, coarse: np.ndarray, *strands: np.ndarray
) -> np.ndarray:
    """The maps are those of an `AlphaModel`, at the size of the gray `tones`. `strands` is optional."""
    # Where the matte model is certain, the photo's texture has no effect on the outline.
    limit = 12 * coarse - 0.36
    alpha = cv2.max(cv2.min(slope * tones + offset, limit), limit - 10.28)
    if strands:
        alpha = cv2.max(alpha, 1.4 * (strands[0] * tones + strands[1]))
    return alpha.clip(0, 1)


def average_locally(values: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """Return the weighted local mean of one or three channels. Far from any weight, a much wider mean fills in."""
    channels = np.atleast_3d(values)
    weighted = np.dstack([channels * weights[..., None], weights])
    wide = cv2.GaussianBlur(cv2.resize(weighted, (24, 24), interpolation=cv2.INTER_AREA), (0, 0), 2)
    total = cv2.GaussianBlur(weighted, (0, 0), sigma) + 0.002 * resize_like(wide, weights)
    return ((total[..., :-1] + 1e-7 * channels) / (total[..., -1:] + 1e-7)).reshape(values.shape)


def _scale_image(image: np.ndarray, scale: float) -> np.ndarray:
    return cv2.resize(image, [max(round(side * scale), 1) for side in image.shape[::-1]], interpolation=cv2.INTER_AREA)


def _find_attached(candidates: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """Return the dilated `candidates` that are long and touch `subject`, which leaves out dust and grain."""
    dilated = cv2.dilate(candidates.view(np.uint8), np.ones((3, 3), np.uint8))
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(dilated)
    labels = np.asarray(labels, np.int32)
    is_attached = np.bincount(labels[subject & (dilated > 0)], minlength=count) > 0
    lengths = statistics[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1)
    return (is_attached & (lengths >= MIN_STRAND_PIXELS))[labels]
