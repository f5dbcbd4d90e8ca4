"""The "before" picture: a source, cropped and rotated like its result, with nothing repaired."""

from ..errors import PhotoError
from ..imaging.image import DecodedImage
from ..imaging.profiles import SRGB
from ..layout import parse_part_name
from ..photo import Photo
from ..processing.corrections import Corrections
from ..processing.display import load_original
from ..writers.access_copies import resize_to_srgb
from .copies import open_verified_file

_CHANGED_MESSAGE = "It has changed since it was restored."


def load_before_image(photo: Photo, corrections: Corrections, size: tuple[int, int]) -> DecodedImage:
    """Return 8-bit sRGB of `size` with no metadata. `corrections` must be those that the result shows."""
    if photo.is_replaced:
        raise PhotoError(_CHANGED_MESSAGE)
    with open_verified_file(photo.source_path, photo.source_sha256, max(size), _CHANGED_MESSAGE) as source:
        source.close()
        page_index, _ = parse_part_name(photo.part)
        image = DecodedImage.from_samples(
            load_original(photo.source_path, max(size), photo.geometry, corrections, page_index)
        )
        image.profile = SRGB
        return resize_to_srgb(image, size)
