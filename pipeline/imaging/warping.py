"""Rotation, and extraction of a quadrilateral as an upright rectangle."""

from dataclasses import replace

import cv2
import numpy as np

from ..geometry import Outline, fit_homography, measure_size, order_corners
from .image import QUARTER_TURN_ORIENTATIONS, DecodedImage, apply_orientation

_TILE_SIZE = 1024
"""OpenCV's warps address at most 32,767 pixels a side."""


def rotate_image(image: DecodedImage, quarter_turns: int) -> None:
    apply_orientation(image, QUARTER_TURN_ORIENTATIONS[quarter_turns % 4])


def crop_image(image: DecodedImage, outline: Outline, size: tuple[int, int] | None = None) -> DecodedImage:
    alpha, infrared = (
        None if plane is None else extract_quadrilateral(plane[..., None], outline, size)[..., 0]
        for plane in (image.alpha, image.infrared)
    )
    pixels = extract_quadrilateral(image.pixels, outline, size)
    return replace(image, pixels=pixels, alpha=alpha, infrared=infrared, original_bytes=None)


def extract_quadrilateral(pixels: np.ndarray, outline: Outline, size: tuple[int, int] | None = None) -> np.ndarray:
    """Resample `outline` once, at the source's resolution unless `size` is given, or copy it if it is axis-aligned.

    Outside the source, its edge is repeated.
    """
    corners = order_corners(outline, pixels.shape[1::-1])
    width, height = size or measure_size(corners)
    rectangle = np.array([(0, 0), (width, 0), (width, height), (0, height)])
    left, top = np.rint((corners - rectangle).mean(axis=0)).astype(int)
    is_inside = left >= 0 and top >= 0 and left + width <= pixels.shape[1] and top + height <= pixels.shape[0]
    if is_inside and np.abs(corners - rectangle - (left, top)).max() <= 0.75:
        return pixels[top : top + height, left : left + width].copy()
    result = np.empty((height, width, pixels.shape[2]), pixels.dtype)
    _warp_tiles(pixels, fit_homography(rectangle - 0.5, (corners - 0.5).astype(np.float32).astype(float)), result)
    return result


def _warp_tiles(pixels: np.ndarray, homography: np.ndarray, result: np.ndarray) -> None:
    size = np.array(pixels.shape[1::-1])
    for top in range(0, result.shape[0], _TILE_SIZE):
        for left in range(0, result.shape[1], _TILE_SIZE):
            tile = result[top : top + _TILE_SIZE, left : left + _TILE_SIZE]
            height, width = tile.shape[:2]
            matrix = homography @ np.array([[1, 0, left], [0, 1, top], [0, 0, 1]])
            corners = matrix @ np.array([[0, width - 1, width - 1, 0], [0, 0, height - 1, height - 1], [1, 1, 1, 1]])
            corners = corners[:2] / corners[2]
            low = np.clip(corners.min(axis=1) - 4, 0, size - 1).astype(int)
            high = np.clip(corners.max(axis=1) + 5, low + 1, size).astype(int)
            matrix = np.array([[1, 0, -low[0]], [0, 1, -low[1]], [0, 0, 1]]) @ matrix
            source, flags = pixels[low[1] : high[1], low[0] : high[0]], cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
            warped = cv2.warpPerspective(source, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
            tile[:] = warped.reshape(tile.shape)
