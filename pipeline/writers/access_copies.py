"""Convert an image for viewing and sharing: 8-bit sRGB with square pixels."""

from dataclasses import replace

from ..imaging import profiles
from ..imaging.image import DecodedImage, resize_image
from ..imaging.pixels import convert_to_uint8, scale_by_alpha

_MAX_PIXEL_ASPECT = 4
"""A larger ratio between the two resolutions is taken for an error in the file."""


def create_srgb_copy(image: DecodedImage, max_side: int | None = None, *, transparent: bool = False) -> DecodedImage:
    return resize_to_srgb(image, compute_fitted_size(image, max_side), transparent=transparent)


def compute_fitted_size(image: DecodedImage, max_side: int | None = None) -> tuple[int, int]:
    """Return the width and height with square pixels. The coarser axis is stretched, so that no detail is lost."""
    height, width = image.pixels.shape[:2]
    aspect = image.dpi[1] / image.dpi[0] if image.dpi else 1
    if 1.005 < max(aspect, 1 / aspect) <= _MAX_PIXEL_ASPECT:
        width, height = width * max(aspect, 1), height / min(aspect, 1)
    scale = min(1, max_side / max(height, width)) if max_side else 1
    return max(1, round(width * scale)), max(1, round(height * scale))


def resize_to_srgb(image: DecodedImage, size: tuple[int, int], *, transparent: bool = False) -> DecodedImage:
    """Return `image` at `size` (width, height), on white unless `transparent`. It may share `image`'s arrays."""
    image = replace(image, infrared=None)
    if size != image.pixels.shape[1::-1]:
        # Premultiplied, or the black behind a cut-out would darken its edge.
        if image.alpha is not None:
            scale_by_alpha(pixels := image.pixels.copy(), image.alpha, 1)
            image.pixels = pixels
        image = resize_image(image, size)
        if image.alpha is not None:
            scale_by_alpha(image.pixels, image.alpha, -1)
    pixels = profiles.convert_to_srgb8(image.pixels, image.effective_profile)
    alpha = None if image.alpha is None else convert_to_uint8(image.alpha)
    if alpha is not None and not transparent:
        scale_by_alpha(pixels := ~pixels, alpha, 1)
        pixels, alpha = ~pixels, None
    return DecodedImage(pixels, alpha, profiles.SRGB, image.dpi, image.metadata)
