"""The images that the built-in model reads, derived from a photo's proxy."""

import math

import cv2
import numpy as np

from .constants import DETAIL_SIZE, PATCH_SIZE, THUMBNAIL_SIZE

MIN_GRID_SIDE = 8
MAX_ASPECT_RATIO = 8
MAX_LEVEL_GAIN = 3.0


def choose_grid(height: int, width: int, patch_count: int) -> tuple[int, int]:
    """Return rows and columns in the photo's shape. A panorama gets more patches, so its short side keeps detail."""
    aspect_ratio = min(max(width / height, 1 / MAX_ASPECT_RATIO), MAX_ASPECT_RATIO)
    patch_count = round(patch_count * max(1.0, max(aspect_ratio, 1 / aspect_ratio) / 1.6) ** 0.5)
    rows = max(MIN_GRID_SIDE, round(math.sqrt(patch_count / aspect_ratio)))
    return rows, max(MIN_GRID_SIDE, round(patch_count / rows))


def resize_image(image: np.ndarray, height: int, width: int) -> np.ndarray:
    is_reduction = height * width < image.shape[0] * image.shape[1]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if is_reduction else cv2.INTER_CUBIC)


def stretch_levels(gray: np.ndarray) -> np.ndarray:
    """Stretch uint8 `gray` to the full range, measured without the outer tenth, where borders and mounts lie."""
    rows, columns = gray.shape[0] // 10, gray.shape[1] // 10
    low, high = np.percentile(gray[rows:-rows:2, columns:-columns:2], (0.3, 99.7))
    gain = min(245 / max(high - low, 1), MAX_LEVEL_GAIN)
    # Where the gain is capped, the image keeps its relative position between black and white.
    floor = 5 + (245 - gain * (high - low)) * low / max(255 - (high - low), 1)
    return cv2.LUT(gray, np.clip((np.arange(256) - low) * gain + floor, 0, 255).round().astype(np.uint8))


def create_view(gray: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """Return the encoder's uint8 input, from uint8 sRGB `gray` of any size."""
    return stretch_levels(resize_image(gray, grid[0] * PATCH_SIZE, grid[1] * PATCH_SIZE))


def get_grid(view: np.ndarray) -> tuple[int, int]:
    return view.shape[0] // PATCH_SIZE, view.shape[1] // PATCH_SIZE


def create_detail(view: np.ndarray) -> np.ndarray:
    """Return the `(1, 1, H, W)` float32 image that shows the decoders where edges lie within a patch."""
    rows, columns = get_grid(view)
    return resize_image(view, rows * DETAIL_SIZE, columns * DETAIL_SIZE)[None, None] / np.float32(255)


def create_thumbnail(rgb: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """Return the classifier's `(1, 3, H, W)` Lab input, from uint8 sRGB."""
    small = resize_image(rgb, grid[0] * THUMBNAIL_SIZE, grid[1] * THUMBNAIL_SIZE) / np.float32(255)
    return cv2.cvtColor(cv2.GaussianBlur(small, (0, 0), 0.45), cv2.COLOR_RGB2Lab).transpose(2, 0, 1)[None].copy()
