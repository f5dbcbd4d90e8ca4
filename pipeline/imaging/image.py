"""A decoded image with the properties of its file."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import cv2
import numpy as np

from ..metadata.metadata import Metadata
from .pixels import get_max_value, has_values_above_white, normalize_depth
from .profiles import create_gamma_profile

QUARTER_TURN_ORIENTATIONS = 1, 6, 3, 8
"""The EXIF orientation for each number of clockwise quarter turns."""


@dataclass
class DecodedImage:
    pixels: np.ndarray
    """(H, W, 1) or (H, W, 3), uint8 or uint16, writable."""
    alpha: np.ndarray | None = None
    """(H, W), of the same dtype, not premultiplied."""
    profile: bytes | None = None
    """The ICC profile of `pixels`. `None` means sRGB."""
    dpi: tuple[float, float] | None = None
    metadata: Metadata = field(default_factory=Metadata)
    format: str = ""
    compressed: bool = True
    lossless: bool = True
    original_bytes: bytes | None = None
    """A lossy source's encoded image, for as long as it decodes to exactly `pixels`."""
    png_gamma: float | None = None
    """A PNG's gamma, where that is not sRGB's. Only some viewers apply it, so it is passed on unchanged."""
    infrared: np.ndarray | None = None
    """(H, W), of the same dtype: a film scanner's infrared channel, which is dark where dust blocks the light."""
    bilevel: bool = False
    flags: list[str] = field(default_factory=list)
    applied_orientation: int = 1
    """The EXIF orientation that the decoding library has already applied."""

    @classmethod
    def from_samples(cls, samples: np.ndarray, bit_depth: int | None = None) -> Self:
        """Create from gray or RGB `samples` with an optional last alpha channel, which is dropped if opaque."""
        is_clipped = has_values_above_white(samples)
        samples = np.atleast_3d(normalize_depth(samples, bit_depth or 8 * samples.itemsize))
        color_count = 3 if samples.shape[2] >= 3 else 1
        image = cls(np.require(samples[..., :color_count], requirements=["C", "W"]), bilevel=bit_depth == 1)
        if samples.shape[2] > color_count:
            image.set_alpha(samples[..., color_count])
        if is_clipped:
            image.flags.append("highlights-clipped")
        return image

    @property
    def effective_profile(self) -> bytes | None:
        return create_gamma_profile(self.png_gamma, self.pixels.shape[2]) if self.png_gamma else self.profile

    def set_alpha(self, alpha: np.ndarray) -> None:
        self.alpha = None if alpha.min() == get_max_value(alpha) else np.array(alpha)

    def transform_planes(self, transform: Callable[[np.ndarray], np.ndarray]) -> None:
        """Apply one geometric `transform` to `pixels`, `alpha` and `infrared`."""
        self.pixels, self.original_bytes = np.atleast_3d(transform(self.pixels)), None
        self.alpha = None if self.alpha is None else transform(self.alpha)
        self.infrared = None if self.infrared is None else transform(self.infrared)


def apply_orientation(image: DecodedImage, orientation: int) -> None:
    """Turn `image` upright in place, given its EXIF `orientation`. Face regions are not moved."""
    if orientation not in range(2, 9):
        return

    def orient_plane(samples: np.ndarray) -> np.ndarray:
        result = cv2.transpose(samples) if orientation > 4 else samples
        if orientation != 5:
            cv2.flip(result, {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}[orientation], result)
        return result

    image.transform_planes(orient_plane)
    if image.dpi and orientation > 4:
        image.dpi = image.dpi[1], image.dpi[0]


def resize_image(image: DecodedImage, size: tuple[int, int]) -> DecodedImage:
    """Return a copy of `size` (width, height) with the same physical size."""
    height, width = image.pixels.shape[:2]
    interpolation = cv2.INTER_AREA if size[0] <= width and size[1] <= height else cv2.INTER_LINEAR
    result = replace(image, dpi=image.dpi and (image.dpi[0] * size[0] / width, image.dpi[1] * size[1] / height))
    result.transform_planes(lambda samples: cv2.resize(samples, size, interpolation=interpolation))
    return result


def downscale_image(image: DecodedImage, max_side: int) -> DecodedImage:
    """Return `image` itself if it already fits in `max_side`."""
    height, width = image.pixels.shape[:2]
    scale = max_side / max(height, width)
    return image if scale >= 1 else resize_image(image, (max(1, round(width * scale)), max(1, round(height * scale))))
