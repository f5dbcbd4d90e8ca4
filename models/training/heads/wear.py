"""The variations of old prints that only training adds. Images are uint8 gray."""

import cv2
import numpy as np
from numpy.random import Generator

from ..aging import quantize_levels, sample_smooth_noise


def sample_film_response(random: Generator) -> np.ndarray:
    """Return RGB weights of panchromatic film, or of orthochromatic film or a plate, which do not record red."""
    response = ((0.3, 0.45, 0.25), (0.04, 0.5, 0.46), (0.02, 0.18, 0.8))[random.choice(3, p=(0.6, 0.28, 0.12))]
    weights = np.multiply(response, random.uniform(0.7, 1.3, 3))
    return weights / weights.sum()


def add_scratches(gray: np.ndarray, random: Generator) -> np.ndarray:
    gray, size = gray.copy(), np.array(gray.shape[::-1])
    for _ in range(random.integers(1, 7)):
        steps = random.normal(0, 0.05, 2) + random.normal(0, 0.015, (random.integers(3, 14), 2))
        path = (random.random(2) + steps.cumsum(axis=0)) * size
        cv2.polylines(gray, [path.astype(np.int32)], False, int(random.choice((20, 220, 245))), 1, cv2.LINE_AA)
    for x, y in random.random((random.integers(40), 2)) * size:
        cv2.circle(gray, (int(x), int(y)), int(random.integers(2)), int(random.choice((15, 240))), -1, cv2.LINE_AA)
    return gray


def add_border(gray: np.ndarray, random: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Add a film rebate, a paper margin or an oval mount. Also return the photo's coverage, in 0 to 1."""
    (height, width), window = gray.shape, np.zeros_like(gray)
    margins = random.uniform(0.015, 0.09) * min(height, width) * random.uniform(0.3, 1.7, 4)
    left, top, right, bottom = margins * (1, 1, 1, random.choice((1, 1, 2)))
    box = ((left + width - right) / 2, (top + height - bottom) / 2), (width - left - right, height - top - bottom)
    if random.random() < 0.12:
        cv2.ellipse(window, (*box, 0), 255, -1, cv2.LINE_AA)
    else:
        cv2.fillConvexPoly(window, cv2.boxPoints((*box, random.normal(0, 0.6))).astype(np.int32), 255, cv2.LINE_AA)
    coverage = cv2.GaussianBlur(window, (0, 0), random.uniform(0.4, 1.4)).astype(np.float32) / 255
    level = random.uniform(0, 35) if random.random() < 0.5 else random.uniform(170, 255)
    texture = sample_smooth_noise(gray.shape, 9, random) * random.uniform(0, 5) + random.normal(0, 1.5, gray.shape)
    mount = quantize_levels((level + texture) / 255)
    if random.random() < 0.5:
        caption = "".join(random.choice(list("ABEHKMSaeilnorst0123456789-  "), random.integers(5, 22)))
        origin = int(random.uniform(0, 0.5) * width), int(height - bottom * 0.25)
        cv2.putText(mount, caption, origin, cv2.FONT_HERSHEY_SIMPLEX, bottom / 45, 230 if level < 128 else 60, 1)
    return quantize_levels((gray * coverage + mount * (1 - coverage)) / 255), coverage
