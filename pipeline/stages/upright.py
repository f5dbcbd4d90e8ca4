"""Rotate a sideways or upside-down scan from its content."""

from collections.abc import Iterator
from typing import ClassVar

from .classification import get_classification
from .frame import Analysis, Frame
from .options import StageCorrections, StageOptions, option
from .protocol import Stage, StageContext

MIN_TURN_PROBABILITY, MIN_UPRIGHT_PROBABILITY = 0.6, 0.8
"""For the turn that the scan needs, and for the scan being upright after it."""


class UprightOptions(StageOptions):
    upright: bool = option(
        False, "Turn upright", "Turn sideways and upside-down photos from their content.", per_photo=True
    )


class UprightStage(Stage[UprightOptions, StageCorrections]):
    name = "upright"
    options_type = UprightOptions
    flags: ClassVar = {"unsure-upright": "This may be sideways or upside down, but was not turned."}

    def is_enabled(self, options: UprightOptions, corrections: StageCorrections) -> bool:
        return options.upright

    def process_frame(
        self, frame: Frame, options: UprightOptions, corrections: StageCorrections, context: StageContext
    ) -> Iterator[Frame]:
        # The user's own rotation is final.
        if not context.get_corrections(frame.part).turns:
            _rotate_upright(frame, context)
        yield frame


def _rotate_upright(frame: Frame, context: StageContext) -> None:
    import numpy as np

    from ...models.network import Proxy
    from ..imaging.warping import rotate_image

    probabilities = get_classification(frame, context).turns
    turns = int(np.argmax(probabilities))
    if not turns:
        return
    # The later stages need a pass over the rotated frame anyway, so the confirmation is free.
    proxy = frame.get_analysis().proxy
    rotated = Analysis(Proxy(*(np.ascontiguousarray(np.rot90(plane, -turns)) for plane in (proxy.rgb, proxy.gray))))
    if (
        probabilities[turns] < MIN_TURN_PROBABILITY
        or get_classification(frame.copy(cached_analysis=rotated), context).turns[0] < MIN_UPRIGHT_PROBABILITY
    ):
        frame.flags.append("unsure-upright")
        return
    rotate_image(frame.image, turns)
    frame.record_change(f"turned {90 * turns} degrees clockwise to stand upright")
    frame.cached_analysis = rotated
    frame.geometry = frame.geometry.model_copy(update={"automatic_turns": turns})
    frame.decisions["turned"] = str(90 * turns)
