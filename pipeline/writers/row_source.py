"""Pixels to encode, produced on demand, so that a result need not exist whole in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..imaging.image import DecodedImage
from ..imaging.pixels import convert_to_uint8
from ..imaging.profiles import is_srgb
from ..metadata.embedding import PixelProperties, embed_metadata
from ..metadata.lineage import Lineage


@dataclass(frozen=True)
class RowSource:
    image: DecodedImage
    """Gives the size, depth, resolution and metadata."""
    get_rows: Callable[[slice], np.ndarray]
    """Returns (rows, W, `channel_count`), alpha last. Called from the top down, in multiples of `row_multiple`."""
    channel_count: int
    profile: bytes | None
    row_multiple: int = 1
    lineage: Lineage | None = None
    quality: int = 95

    @classmethod
    def from_image(cls, image: DecodedImage, **fields: Any) -> Self:
        pixels, alpha = image.pixels, image.alpha
        if alpha is None:
            return cls(image, pixels.__getitem__, pixels.shape[2], image.profile, **fields)
        return cls(
            image, lambda rows: np.dstack([pixels[rows], alpha[rows]]), pixels.shape[2] + 1, image.profile, **fields
        )

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""
        return self.image.pixels.shape[0], self.image.pixels.shape[1]

    def read_all_rows(self) -> np.ndarray:
        """Return the whole image as uint8."""
        return convert_to_uint8(self.get_rows(slice(0, self.shape[0])))

    def embed_metadata(self, data: bytes, profile: bytes | None = None) -> bytes:
        """Return the encoded file `data` with the image's metadata and lineage, and `profile` if given."""
        (height, width), image = self.shape, self.image
        pixels = PixelProperties(width, height, image.dpi, is_srgb(self.profile) and not image.png_gamma)
        return embed_metadata(data, image.metadata, pixels, self.lineage, profile)


def compute_horizontal_differences(rows: np.ndarray) -> np.ndarray:
    """Subtract each sample's left neighbor: PNG's Sub filter on bytes, and TIFF's predictor on samples."""
    step, flat = rows.shape[2], rows.reshape(len(rows), -1)
    result = np.empty_like(flat)
    result[:, :step] = flat[:, :step]
    np.subtract(flat[:, step:], flat[:, :-step], out=result[:, step:])
    return result
