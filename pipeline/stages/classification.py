"""The built-in model's classification of a frame, which several stages share."""

from typing import TYPE_CHECKING

from .frame import Frame
from .protocol import ModelRequest, StageContext

if TYPE_CHECKING:
    from ...models.network import ScanClassification

CLASSIFICATION_REQUEST = ModelRequest("builtin", "classification")


def get_classification(frame: Frame, context: StageContext) -> ScanClassification:
    classification = context.get_estimate(frame, CLASSIFICATION_REQUEST).classification
    assert classification is not None
    return classification


def is_obvious_color_photo(frame: Frame) -> bool:
    """Such a photo is neither a negative, a document nor a mounted print, so it needs no encoder pass to say so."""
    from ..imaging.monochrome import has_color_throughout

    analysis = frame.get_analysis()
    if "is_obvious_color_photo" not in analysis.memo:
        is_obvious = frame.pixels.shape[2] == 3 and has_color_throughout(analysis.proxy.rgb)
        analysis.memo["is_obvious_color_photo"] = is_obvious
    return analysis.memo["is_obvious_color_photo"]
