"""Change the color of a photo that has its own, leaving its lightness and its fine color detail."""

import cv2
import numpy as np

from . import profiles
from .colorization import TILE_SIZE, apply_chroma
from .image import DecodedImage
from .pixels import get_max_value
from .resampling import UpsampledMap, WorkingCopy, create_working_copy, split_range


def compute_chroma(rgb: np.ndarray) -> np.ndarray:
    """Return Lab a and b of sRGB pixels, as `(H, W, 2)` float32."""
    return np.ascontiguousarray(cv2.cvtColor(rgb / np.float32(get_max_value(rgb)), cv2.COLOR_RGB2Lab)[..., 1:])


def adjust_chroma(image: DecodedImage, working_copy: WorkingCopy, saturation: float, shift: list[np.ndarray]) -> None:
    """Scale chroma, and add working-size a and b to it. The image becomes sRGB."""
    pixels = image.pixels = np.require(profiles.convert_to_srgb(image.pixels, image.profile), requirements=["C", "W"])
    image.profile, image.original_bytes = profiles.SRGB, None
    shifts = [UpsampledMap(plane, working_copy.factor) for plane in shift]
    side = max(1, TILE_SIZE // working_copy.factor) * working_copy.factor
    for rows in split_range(pixels.shape[0], side):
        for columns in split_range(pixels.shape[1], side):
            tile = DecodedImage(pixels[rows, columns])
            planes = cv2.split(compute_chroma(tile.pixels))
            a, b = (
                plane * saturation + offset.get_tile(rows, columns)
                for plane, offset in zip(planes, shifts, strict=True)
            )
            apply_chroma(tile, create_working_copy(tile), a, b)
