"""The messages of a preview. The caller's process imports them without OpenCV."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..geometry import Geometry, Outline
from .corrections import Corrections
from .recipe import Resources
from .settings import Settings

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class PreviewRequest:
    request_id: int
    source_path: Path
    part: str
    settings: Settings
    resources: Resources
    corrections: Mapping[str, Corrections]
    full_size: bool


@dataclass(frozen=True)
class Preview:
    """Images are uint8 sRGB of one size, with alpha as a fourth channel where there is any."""

    before: np.ndarray
    """Cropped and rotated like the result, and otherwise unchanged."""
    after: np.ndarray
    cutout: np.ndarray | None
    width: int
    """Of the full-size result."""
    height: int
    outlines: tuple[Outline, ...]
    """A sheet's prints, which are previewed by their own part names."""
    flags: tuple[str, ...]
    colourised: bool
    geometry: Geometry
    decisions: dict[str, str]
    overlays: dict[str, np.ndarray]
    """uint8 maps at the size of `after`."""
