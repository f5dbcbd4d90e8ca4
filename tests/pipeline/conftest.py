from pathlib import Path

import cv2
import numpy as np
import pytest


@pytest.fixture(scope="session")
def photos():
    """Three of the samples before they were aged, as uint8 RGB. assets/samples/CREDITS.md credits them."""
    paths = sorted(Path(__file__).with_name("photos").iterdir())
    return {path.stem: cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in paths}


@pytest.fixture(
    params=[(np.uint8, 3), (np.uint16, 3), (np.uint8, 1), (np.uint16, 1)], ids=lambda p: f"{p[0].__name__}x{p[1]}"
)
def stored(request):
    """Turns uint8 RGB into each kind of pixels that the stages take."""
    dtype, channels = request.param

    def convert(rgb):
        pixels = rgb if channels == 3 else cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)[..., None]
        return pixels.astype(dtype) * dtype(np.iinfo(dtype).max // 255)

    return convert
