"""The bundled photos, as test inputs for comparing precisions and devices."""

import numpy as np
from PIL import Image

from .. import assets
from .network import Proxy


def load_sample_proxies() -> list[Proxy]:
    photos = (Image.open(path).convert("RGB") for path in sorted(assets.SAMPLES.glob("*.jpg")))
    return [Proxy(np.asarray(photo), np.asarray(photo.convert("L"))) for photo in photos]
