"""Decide whether a photo is monochrome, and which part of the scan is the print."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from .classification import get_classification, is_obvious_color_photo
from .frame import Frame
from .options import StageCorrections, StageOptions
from .protocol import ModelRequest, Stage, StageContext

if TYPE_CHECKING:
    import numpy as np

_MAX_UNCERTAIN_VARIETY = 1.4
_MAX_NEUTRAL_SPREAD = 3
"""Between a pixel's channels, in 8-bit levels."""


class MonochromeStage(Stage[StageOptions, StageCorrections]):
    name = "monochrome"
    flags: ClassVar = {"unsure-monochrome": "It was hard to tell whether this is a colour photo or a toned print."}

    def process_frame(
        self, frame: Frame, options: StageOptions, corrections: StageCorrections, context: StageContext
    ) -> Iterator[Frame]:
        import numpy as np

        from ..imaging.surround import find_print_mask

        rgb, variety, mask = frame.get_analysis().proxy.rgb, 0, None
        if np.ptp(rgb[::6, ::6], axis=2).max() > _MAX_NEUTRAL_SPREAD:
            if not is_obvious_color_photo(frame):
                mask = find_print_mask(rgb, get_classification(frame, context).surround)
            variety = _measure_variety(frame, mask, context)
        frame.monochrome, is_forced = variety < 1, context.get_corrections(frame.part).colorize
        frame.decisions["colour"] = "monochrome" if frame.monochrome else "colour"
        if mask is not None and (frame.monochrome or is_forced):
            frame.color_mask, frame.decisions["surround"] = mask, "coloured"
        if 0.82 < variety < _MAX_UNCERTAIN_VARIETY and is_forced is None and context.recipe.colorize:
            frame.flags.append("unsure-monochrome")
        yield frame


def _measure_variety(frame: Frame, mask: np.ndarray | None, context: StageContext) -> float:
    """Below 1 for a monochrome print. With a `mask`, only the print is judged."""
    from ..imaging.monochrome import analyze_toning
    from ..imaging.surround import crop_to_mask

    toning, recipe = analyze_toning(crop_to_mask(frame.get_analysis().proxy.rgb, mask)), context.recipe
    if toning.is_conclusive or not recipe.colorize:
        return toning.variety
    chroma = context.get_estimate(frame, ModelRequest(recipe.colorizer, "chroma", recipe.model_size)).chroma
    assert chroma is not None
    return toning.weigh_estimate(crop_to_mask(chroma, mask))
