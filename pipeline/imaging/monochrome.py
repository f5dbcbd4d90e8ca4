"""Distinguish a gray or toned print from a color photo.

In a toned print, chroma is a function of lightness plus a slow spatial drift. That model is fitted and subtracted,
and the decision is based on the residual.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from .resampling import resize_like

_SIDE = 160
_MARGIN = 0.1
"""Mounts, album pages and film rebates have their own colors, so this share of each side is ignored."""
_CERTAINLY_MONOCHROME, _CERTAINLY_COLOR = 0.5, 1.4
_MAX_TONING_CHROMA, _MAX_CYANOTYPE_CHROMA = 48, 66
_UNUSUAL_HUE_FACTOR = 1.7


@dataclass(frozen=True)
class Toning:
    variety: float
    """The residual chroma, divided by the largest that is typical of a print with this toning."""
    residual: np.ndarray
    basis: np.ndarray
    is_blue: bool

    @property
    def is_conclusive(self) -> bool:
        return not _CERTAINLY_MONOCHROME < self.variety < _CERTAINLY_COLOR

    def weigh_estimate(self, estimated_chroma: np.ndarray) -> float:
        """Below 1 for a monochrome photo. Real color correlates with the model's estimate, and stains do not."""
        # A sea resembles a cyanotype, but the model expects it to be blue.
        if self.is_blue and estimated_chroma[..., 1].mean() < -6:
            return self.variety * 2
        expected = _remove_toning(resize_like(_crop_margins(estimated_chroma), self.residual), self.basis)
        agreement = (expected * self.residual).sum() / (np.linalg.norm(expected) * np.linalg.norm(self.residual) + 1e-6)
        # Biased to color: replacing real color is worse than leaving a print in sepia.
        return self.variety * float(np.interp(agreement, (0.1, 0.22, 0.5), (1.18, 1.3, 2)))


def _crop_margins(values: np.ndarray) -> np.ndarray:
    rows, columns = (int(side * _MARGIN) for side in values.shape[:2])
    return values[rows : values.shape[0] - rows, columns : values.shape[1] - columns]


def _remove_toning(chroma: np.ndarray, basis: np.ndarray) -> np.ndarray:
    flat = chroma.reshape(-1, 2)
    fit = np.linalg.solve(basis.T @ basis + 1e-2 * np.eye(basis.shape[1]), basis.T @ flat)
    return cv2.GaussianBlur((flat - basis @ fit).astype(np.float32).reshape(chroma.shape), (0, 0), 0.8)


def has_color_throughout(rgb: np.ndarray) -> bool:
    """Whether uint8 `rgb` has texture, no orange mask, and no large region that could be a gray print or paper."""
    step = max(1, min(rgb.shape[:2]) // 192)
    small = cv2.resize(rgb[::step, ::step], (96, 96), interpolation=cv2.INTER_AREA)
    is_flat = cv2.morphologyEx(small[..., 1], cv2.MORPH_GRADIENT, np.ones((2, 2))) < 3
    is_orange = small[..., 2] < 0.85 * small[..., 0]
    if is_flat.mean() > 0.5 or is_orange[24:72, 24:72].mean() > 0.85:
        return False
    origins = (24, 24), (24, 4), (24, 44), (4, 24), (44, 24)
    return all(analyze_toning(small[top : top + 48, left : left + 48]).variety > 1 for top, left in origins)


def analyze_toning(rgb: np.ndarray) -> Toning:
    """`rgb` is uint8 sRGB."""
    center = _crop_margins(rgb)
    scale = min(1, _SIDE * (1 - 2 * _MARGIN) / max(center.shape))
    size = max(1, round(center.shape[1] * scale)), max(1, round(center.shape[0] * scale))
    lab = cv2.cvtColor(cv2.resize(center, size, interpolation=cv2.INTER_AREA) / np.float32(255), cv2.COLOR_RGB2Lab)
    lightness = lab[..., 0].ravel()
    low, high = np.percentile(lightness, (0.5, 99.5))
    knots = np.linspace(low, high + 1e-3, 6)
    y, x = (axis.ravel() for axis in np.mgrid[-1 : 1 : size[1] * 1j, -1 : 1 : size[0] * 1j])
    level = (lightness - lightness.mean()) / max(lightness.std(), 1)
    curve = [np.interp(lightness, knots, unit) for unit in np.eye(len(knots))]
    basis = np.stack([*curve, x, y, x * x, y * y, x * y, x * level, y * level], axis=1)
    residual = _remove_toning(lab[..., 1:], basis)

    a, b = lab[..., 1:].mean(axis=(0, 1))
    strength, hue = float(np.hypot(a, b)), float(np.degrees(np.arctan2(b, a)))
    # Paper yellows and foxes unevenly, but always towards brown. Faded dyes leave casts of every hue.
    warmth = float(np.interp(hue, (20, 50, 95, 120), (0, 1, 1, 0)))
    axis = np.array([a, b], np.float32) + np.array([0.8, 2.0], np.float32) * (warmth > 0 or strength < 2)
    axis /= np.linalg.norm(axis) + 1e-6
    along, across = np.abs(residual @ axis), np.abs(residual @ np.array([-axis[1], axis[0]], np.float32))
    # In a cyanotype's deep blue, JPEG's quantization steps are large in Lab.
    blueness = float(np.interp(hue, (-135, -120, -85, -70), (0, 1, 1, 0)) * np.interp(strength, (17, 23), (0, 1)))
    typical_residual = 1.3 + 0.9 * max(warmth * min(strength / 7, 1), blueness)
    # Toning has nearly one hue at every lightness, and scenes do not.
    hue_deviation = np.percentile(np.abs(lab[..., 1:] @ np.array([-axis[1], axis[0]], np.float32)), 90)
    variety = max(
        np.percentile(across, 90) / typical_residual,
        np.percentile(across, 98.5) / (1.9 * typical_residual),
        np.percentile(along, 90) / (2.4 + strength * (0.1 + 0.22 * warmth)),
        np.percentile(along, 98.5) / (7 + 0.55 * strength),
        hue_deviation / (4.5 + 0.16 * strength),
    )
    # A cast that is neither brown nor a cyanotype's blue is more often a faded slide or a sky than toning.
    is_brown = np.interp(hue, (20, 35, 105, 120), (0, 1, 1, 0))
    variety *= 1 + (_UNUSUAL_HUE_FACTOR - 1) * (1 - max(is_brown, blueness)) * np.interp(strength, (2.5, 5), (0, 1))
    # A sunset or a painted wall has one hue too, but can be more saturated than any toning.
    relative_chroma = np.percentile(np.hypot(lab[..., 1], lab[..., 2]), 95) / (
        _MAX_CYANOTYPE_CHROMA if -135 < hue < -55 else _MAX_TONING_CHROMA
    )
    return Toning(float(max(variety, relative_chroma * (relative_chroma > 1))), residual, basis, blueness > 0)
