"""Turn a color photo into an old print, for training and evaluation. Images are uint8 sRGB, and torch is not needed."""

import cv2
import numpy as np
from numpy.random import Generator

_LEVELS = np.arange(256, dtype=np.float32) / 255
_LIGHT = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)


def quantize_levels(levels: np.ndarray) -> np.ndarray:
    return np.clip(255 * levels + 0.5, 0, 255).astype(np.uint8)


def convert_to_gray(rgb: np.ndarray, weights: np.ndarray = LUMINANCE) -> np.ndarray:
    """Return the gray that a film with these RGB `weights` records. The default keeps L*."""
    light = cv2.transform(cv2.LUT(rgb, _LIGHT), weights[None])
    return quantize_levels(np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055))


def sample_smooth_noise(shape: tuple[int, ...], cell_count: int, random: Generator) -> np.ndarray:
    """Return noise of about unit deviation, with `cell_count` features a side."""
    noise = random.standard_normal((cell_count, cell_count), np.float32)
    return cv2.resize(noise, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def wear_gray(gray: np.ndarray, random: Generator, scale: float) -> np.ndarray:
    """Add blur, fading, uneven density and grain. `scale` is the size of the blur and the grain, in pixels."""
    levels = cv2.GaussianBlur(gray.astype(np.float32) / 255, (0, 0), scale * random.uniform(0.3, 1.1))
    levels = levels ** random.uniform(0.7, 1.4)
    levels += random.uniform(-0.2, 0.7) * (levels * levels * (3 - 2 * levels) - levels)
    levels *= 1 + random.uniform(0, 0.07) * sample_smooth_noise(gray.shape, 4, random)
    grain = cv2.GaussianBlur(random.standard_normal(gray.shape, np.float32), (0, 0), scale * random.uniform(0.3, 0.8))
    levels += grain * (random.uniform(0.005, 0.04) / grain.std())
    black, white = random.uniform(0, 0.22), random.uniform(0.78, 1)
    return quantize_levels(black + levels * (white - black))


def tone_gray(gray: np.ndarray, a: float = 7.0, b: float = 19.0) -> np.ndarray:
    """Tint `gray` with Lab `a` and `b`, most in the mid-tones. The default is sepia."""
    lightness = cv2.cvtColor(np.repeat(_LEVELS[None, :, None], 3, axis=2), cv2.COLOR_RGB2Lab)[0, :, 0]
    amount = np.sin(np.pi * (0.04 + 0.0086 * lightness)) ** 0.8
    lab = np.stack([lightness, a * amount, b * amount], axis=1)[None].astype(np.float32)
    return quantize_levels(cv2.cvtColor(lab, cv2.COLOR_Lab2RGB)[0])[gray]


def compress_jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    _, data = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_UNCHANGED))


def age_photo(rgb: np.ndarray, random: Generator) -> np.ndarray:
    """Return a grainy, blurred, faded, sepia JPEG of `rgb`."""
    gray = wear_gray(convert_to_gray(rgb), random, scale=max(1.0, max(rgb.shape) / 640))
    return compress_jpeg(tone_gray(gray, random.uniform(2, 10), random.uniform(10, 24)), int(random.integers(60, 90)))
