"""Compose the rows of a cut-out on demand. Only the tiles on the subject's boundary cost more than a copy."""

import itertools

import cv2
import numpy as np
from PIL import ImageColor

from . import profiles
from .backgrounds import Background, blur_background
from .image import DecodedImage
from .matting import DETAIL_LAYOUT, EdgeNetworks, refine_matte
from .pixels import convert_to_rgb, get_max_value
from .resampling import split_range

TILE_SIZE = DETAIL_LAYOUT.size


class Cutout:
    def __init__(
        self,
        image: DecodedImage,
        matte: np.ndarray,
        background: str,
        networks: EdgeNetworks,
        fixed_weights: np.ndarray | None = None,
    ) -> None:
        """`background` is `transparent`, `blur` or a color. See `refine_matte` for `fixed_weights`."""
        self._image, self._max_value = image, get_max_value(image.pixels)
        # A gray profile cannot describe a colored background, so such an image is converted to sRGB.
        self._gray_profile = image.profile if image.pixels.shape[2] == 1 else None
        self.profile = profiles.SRGB if self._gray_profile else image.profile
        self._matte = refine_matte(image.pixels, self._convert_to_rgb, matte, networks, fixed_weights)
        self._background = None
        if background == "blur":
            self._background = Background(blur_background(self._matte), image.pixels)
        elif background != "transparent":
            color = profiles.convert_srgb_color(ImageColor.getrgb(background), self.profile, image.pixels.dtype)
            self._background = Background(np.float32(color / self._max_value).reshape(1, 1, 3), image.pixels)
        self.channel_count = 3 if self._background else 4

    def _convert_to_rgb(self, pixels: np.ndarray) -> np.ndarray:
        return profiles.convert_to_srgb(pixels, self._gray_profile) if self._gray_profile else convert_to_rgb(pixels)

    def compose_rows(self, rows: slice) -> np.ndarray:
        """`rows` starts and stops on multiples of `TILE_SIZE`, or at the last row."""
        pixels = self._image.pixels
        result = np.zeros((len(pixels[rows]), pixels.shape[1], self.channel_count), pixels.dtype)
        for band in split_range(rows.start + len(result), TILE_SIZE, rows.start):
            self._compose_band(result[band.start - rows.start : band.stop - rows.start], band)
        return result

    def _compose_band(self, band: np.ndarray, rows: slice) -> None:
        """Fill one row of tiles, a run of tiles of one kind at a time."""
        row_index, edge_tiles = rows.start // TILE_SIZE, self._matte.edge_tiles
        is_opaque = self._matte.is_opaque[row_index].tolist()

        def get_kind(index: int) -> str:
            return "edge" if (row_index, index) in edge_tiles else "opaque" if is_opaque[index] else "transparent"

        for kind, group in itertools.groupby(range(len(is_opaque)), get_kind):
            indices = list(group)
            columns = slice(indices[0] * TILE_SIZE, min((indices[-1] + 1) * TILE_SIZE, band.shape[1]))
            target, rgba = band[:, columns], None
            if kind == "edge":
                rgba = np.hstack([edge_tiles[row_index, index] for index in indices])
            elif kind == "opaque":
                rgb = self._convert_to_rgb(self._image.pixels[rows, columns])
                if self._image.alpha is None:
                    np.copyto(target, rgb) if self._background else cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA, target)
                    continue
                rgba = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)
            self._compose_region(target, rgba, rows, columns)

    def _compose_region(self, target: np.ndarray, rgba: np.ndarray | None, rows: slice, columns: slice) -> None:
        if self._background:
            target[:] = self._background.render_region(range(rows.start, rows.stop), range(columns.start, columns.stop))
        if rgba is None:
            return
        if self._image.alpha is not None:
            rgba[..., 3] = np.rint(rgba[..., 3] * (self._image.alpha[rows, columns] / np.float32(self._max_value)))
            rgba *= rgba[..., 3:] > 0
        if self._background:
            alpha = rgba[..., 3:] / np.float32(self._max_value)
            target[:] = np.rint(alpha * rgba[..., :3] + (1 - alpha) * target)
        else:
            target[:] = rgba
