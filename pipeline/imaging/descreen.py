"""Detect and remove a halftone screen or a scanner's dither."""

import itertools
from dataclasses import dataclass

import cv2
import numpy as np

from .pixels import convert_to_uint8
from .resampling import split_range

_PATCH_SIZE = 128
_MAX_PERIOD = 20
_MIN_AMPLITUDE = 5.0
"""Of the screen's fundamental, in 8-bit levels. JPEG blocks and paper texture are weaker."""
_MIN_PROMINENCE = 7.0
"""A peak's amplitude over the median at its spatial frequency."""
_MIN_COVERAGE = 0.7
"""The share of the mid-tone patches that must show the pattern. Brickwork or a fabric covers only part of a photo."""
_DITHER_SIGMA = 1.5


@dataclass(frozen=True)
class Screen:
    name: str
    sigma: float
    """Of the Gaussian filter that removes it, in pixels."""


def detect_screen(pixels: np.ndarray) -> Screen | None:
    height, width = pixels.shape[:2]
    if min(height, width) < _PATCH_SIZE:
        return None
    origins = (np.linspace(0.1, 0.9, 4) * (side - _PATCH_SIZE) for side in (height, width))
    patches = [
        convert_to_uint8(pixels[top : top + _PATCH_SIZE, left : left + _PATCH_SIZE])[..., pixels.shape[2] // 2]
        for top, left in itertools.product(*(axis.astype(int) for axis in origins))
    ]
    # Solid black and bare paper carry no dots.
    patches = [patch for patch in patches if patch.std() > _MIN_AMPLITUDE]
    if len(patches) < 6:
        return None
    period = _measure_period(patches)
    if np.mean(list(map(_is_dithered, patches))) >= _MIN_COVERAGE and (period or 0) < 4:
        return Screen("dither", _DITHER_SIGMA)
    return Screen("halftone", 0.48 * period) if period else None


def remove_screen(pixels: np.ndarray, screen: Screen) -> None:
    """Low-pass filter in place. An unsharp mask restores contrast below the screen's frequency."""
    margin, pending = round(8 * screen.sigma), []
    for rows in split_range(len(pixels), 8 * margin):
        start = max(rows.start - margin, 0)
        smooth = cv2.GaussianBlur(pixels[start : rows.stop + margin], (0, 0), screen.sigma)
        sharpened = cv2.addWeighted(smooth, 1.7, cv2.GaussianBlur(smooth, (0, 0), 1.2 * screen.sigma), -0.7, 0)
        pending.append((rows, np.atleast_3d(sharpened)[rows.start - start : rows.stop - start]))
        # A strip is written only after the next one has read its margin.
        while len(pending) > (rows.stop < len(pixels)):
            written_rows, strip = pending.pop(0)
            pixels[written_rows] = strip


def _is_dithered(patch: np.ndarray) -> bool:
    """Two levels, with mostly isolated pixels of the rarer one. Text and line art have runs."""
    if np.mean((patch > 40) & (patch < 215)) > 0.05:
        return False
    is_white = patch > 127
    minority_share = min(is_white.mean(), 1 - is_white.mean())
    transition_share = min((is_white[1:] != is_white[:-1]).mean(), (is_white[:, 1:] != is_white[:, :-1]).mean())
    return bool(minority_share > 0.02 and transition_share > 0.9 * minority_share)


def _measure_period(patches: list[np.ndarray]) -> float | None:
    """The period in pixels of a square lattice that most patches share."""
    window = cv2.createHanningWindow((_PATCH_SIZE, _PATCH_SIZE), cv2.CV_32F)
    spectra = [cv2.dft((patch - np.float32(patch.mean())) * window, flags=cv2.DFT_COMPLEX_OUTPUT) for patch in patches]
    amplitudes = np.array([cv2.magnitude(*cv2.split(spectrum)) for spectrum in spectra])
    rank = int((1 - _MIN_COVERAGE) * len(patches))
    frequencies = np.fft.fftfreq(_PATCH_SIZE, 1 / _PATCH_SIZE)
    radii = np.hypot(frequencies[:, None], frequencies)
    is_candidate = (amplitudes.mean(axis=0) * 2 / window.sum() > _MIN_AMPLITUDE) & (radii >= _PATCH_SIZE / _MAX_PERIOD)
    if not is_candidate.any():
        return None
    shared = np.partition(amplitudes, rank, axis=0)[rank] * 2 / window.sum()
    # The second axis of the lattice gives the same peak, rotated by a quarter turn.
    rotated = np.roll(shared.T[::-1], 1, axis=0)
    paired = np.minimum(shared, cv2.dilate(rotated, np.ones((3, 3)))) * is_candidate
    # Lines of text are periodic too, but much more strongly in one direction.
    if paired.max() < 0.5 * shared[radii >= 3].max():
        return None
    peaks = [
        radii.flat[index]
        for index in np.argsort(-paired, axis=None)[:24]
        if paired.flat[index] > max(0.6 * _MIN_AMPLITUDE, 0.5 * paired.max())
        and paired.flat[index] > _MIN_PROMINENCE * np.median(shared[np.abs(radii - radii.flat[index]) < 1])
    ]
    fundamentals = [radius for radius in peaks if radius < 1.2 * min(peaks)]
    return _PATCH_SIZE / float(np.mean(fundamentals)) if peaks else None
