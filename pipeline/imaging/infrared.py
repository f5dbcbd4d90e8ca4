"""Find dust in a film scanner's infrared channel, to which dyes are nearly transparent."""

import cv2
import numpy as np

from .pixels import get_max_value

_MAX_IMAGE_DENSITY = 0.45
"""Natural-log density. More of the picture than this in the channel means silver or Kodachrome dyes."""
_MIN_DEFECT_DENSITY = 0.05
_MAX_DEFECT_SHARE = 0.15
_SAMPLE_COUNT = 50_000
_BACKGROUND_FACTOR = 8


def detect_infrared_defects(infrared: np.ndarray, pixels: np.ndarray, strength: float) -> np.ndarray | None:
    """Return a uint8 mask of what blocks infrared light, or `None` if the channel is blank or shows the picture."""
    density = -np.log(infrared / np.float32(get_max_value(infrared)) + np.float32(0.01))
    red = pixels[..., 0] / np.float32(get_max_value(pixels))
    # The cyan dye absorbs some infrared. The fit omits the opaque film holder.
    step = 1 + density.size // _SAMPLE_COUNT
    sampled_red, sampled_density = red.ravel()[::step], density.ravel()[::step]
    is_film = sampled_density < np.quantile(sampled_density, 0.1) + 2
    if np.ptp(density) == 0 or np.median(sampled_density) > 3:
        return None
    terms = np.vander(sampled_red[is_film], 4)
    coefficients = np.linalg.lstsq(terms, sampled_density[is_film])[0]
    is_inlier = (errors := np.abs(terms @ coefficients - sampled_density[is_film])) <= np.quantile(errors, 0.9)
    coefficients = np.linalg.lstsq(terms[is_inlier], sampled_density[is_film][is_inlier])[0]
    if np.ptp(np.quantile(terms[is_inlier] @ coefficients, (0.02, 0.98))) > _MAX_IMAGE_DENSITY:
        return None
    # Dust has colors that the picture lacks, to which the fit must not be extrapolated.
    density -= np.polyval(coefficients, red.clip(*np.quantile(terms[is_inlier, 2], (0.005, 0.995))))
    coarse = cv2.medianBlur(density[::_BACKGROUND_FACTOR, ::_BACKGROUND_FACTOR].copy(), 5)
    background = cv2.morphologyEx(coarse, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    density -= cv2.resize(cv2.dilate(background, np.ones((3, 3), np.uint8)), density.shape[::-1])
    center = np.median(samples := density.ravel()[::step])
    noise = 1.48 * np.median(np.abs(samples - center))
    mask = (density > center + max(_MIN_DEFECT_DENSITY / strength, 5 * noise)).view(np.uint8)
    return mask if mask.mean() < _MAX_DEFECT_SHARE else None
