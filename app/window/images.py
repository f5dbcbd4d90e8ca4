"""Convert arrays and files to `QImage`. The functions that decode files must not run on the main thread."""

from pathlib import Path

import numpy as np
from PySide6.QtGui import QImage

from ...pipeline.layout import parse_part_name
from .state.tile import Tile


def wrap_array(pixels: np.ndarray) -> QImage:
    """Return an image that shares, and keeps alive, the memory of uint8 `pixels` with 3 or 4 channels."""
    pixels = np.ascontiguousarray(pixels)
    height, width, channel_count = pixels.shape
    image_format = QImage.Format.Format_RGBA8888 if channel_count == 4 else QImage.Format.Format_RGB888
    return QImage(pixels.data, width, height, width * channel_count, image_format)


def load_image(path: Path, max_side: int, page_index: int = 0) -> QImage:
    # Imported lazily, because OpenCV would delay the first paint.
    from ...pipeline.processing.display import load_thumbnail

    return wrap_array(load_thumbnail(path, max_side, page_index))


def load_tile_image(tile: Tile, output_directory: Path, max_side: int) -> QImage:
    """Load the result of `tile`, or its source if it has none."""
    if tile.restored_path:
        return load_image(output_directory / tile.restored_path, max_side)
    return load_image(Path(tile.source_path), max_side, parse_part_name(tile.part)[0])
