"""Files as uint8 sRGB arrays for a screen: (H, W, 3), or (H, W, 4) with alpha. Never enlarged."""

from pathlib import Path

import numpy as np

from ..geometry import Geometry, Transform
from ..imaging import profiles
from ..imaging.image import DecodedImage, downscale_image
from ..imaging.pixels import convert_to_uint8
from ..imaging.warping import crop_image, rotate_image
from ..readers.thumbnails import read_thumbnail
from .corrections import Corrections

MAX_SIDE = 8192


def load_thumbnail(path: Path, max_side: int = MAX_SIDE, page_index: int = 0) -> np.ndarray:
    return _convert_to_array(read_thumbnail(path, min(max_side, MAX_SIDE), page_index))


def load_original(
    path: Path, max_side: int, geometry: Geometry | None, corrections: Corrections, page_index: int = 0
) -> np.ndarray:
    """A source, cropped and rotated like the result that has this `geometry` and these `corrections`."""
    geometry = geometry or Geometry(source_size=(max_side, max_side))
    outline = corrections.crop or geometry.outline
    scale = corrections.get_transform(geometry).radius_scale
    image = read_thumbnail(path, min(round(max_side * max(scale, 1)), MAX_SIDE), page_index)
    if outline:
        size = Transform.from_outline(
            outline, (image.pixels.shape[1], image.pixels.shape[0]), geometry.is_photographed
        ).frame_size
        image = crop_image(image, outline, size)
    rotate_image(image, corrections.get_turns(geometry))
    return _convert_to_array(downscale_image(image, max_side))


def _convert_to_array(image: DecodedImage) -> np.ndarray:
    rgb = profiles.convert_to_srgb8(image.pixels, image.profile)
    return np.ascontiguousarray(rgb) if image.alpha is None else np.dstack([rgb, convert_to_uint8(image.alpha)])
