"""Remove blur, noise, JPEG blocks and paper texture, and enlarge."""

import cv2
import numpy as np

from ...models.networks.tiled import TileLayout, TileRunner, infer_tiles
from .network_io import convert_from_planes, convert_to_planes

_TILE_SIZES = {1: 384, 2: 384, 4: 256}
_MARGIN = 16
_RETAINED_TEXTURE = 0.15
"""The share of the interpolated source in the result. Without any of its grain, skin looks like wax."""


def enlarge_pixels(pixels: np.ndarray, factor: int, run_tiles: TileRunner) -> np.ndarray:
    height, width, channel_count = pixels.shape
    result = np.empty((height * factor, width * factor, channel_count), pixels.dtype)
    tiles = TileLayout(_TILE_SIZES[factor], _MARGIN, alignment=4, scale=factor).list_tiles(height, width)
    for tile, planes in infer_tiles(run_tiles, tiles, lambda tile: convert_to_planes(tile.crop_input(pixels))):
        restored = convert_from_planes(planes, pixels)
        interpolated = cv2.resize(tile.crop_input(pixels), None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)
        interpolated = interpolated[_MARGIN * factor :, _MARGIN * factor :][: len(restored), : restored.shape[1]]
        blended = cv2.addWeighted(restored, 1 - _RETAINED_TEXTURE, interpolated, _RETAINED_TEXTURE, 0)
        tile.paste_output(result, blended.reshape(restored.shape))
    return result
