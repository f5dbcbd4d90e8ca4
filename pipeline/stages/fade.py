"""Correct fading, color casts, stains and silver mirroring."""

from collections.abc import Iterator, Sequence

from .filling import bind_network
from .frame import Frame
from .options import StageCorrections, StageOptions, option
from .protocol import REPAIR_BYTES, ImageShape, ModelRequest, Stage, StageContext, StageCost


class FadeOptions(StageOptions):
    fade: bool = option(False, "Lift fading", "Lift fading, colour casts and stains.", per_photo=True)
    fade_strength: float = option(
        1.0,
        "Fading strength",
        "How far fading is lifted, 0 to 2.",
        ge=0,
        le=2,
        implies="fade",
        per_photo=True,
        advanced=True,
    )


class FadeStage(Stage[FadeOptions, StageCorrections]):
    name = "fade"
    options_type = FadeOptions

    def is_enabled(self, options: FadeOptions, corrections: StageCorrections) -> bool:
        return options.fade

    def list_models(self, options: FadeOptions, corrections: StageCorrections) -> Sequence[ModelRequest]:
        return [ModelRequest("fade")]

    def estimate_cost(self, shape: ImageShape, options: FadeOptions) -> StageCost:
        return StageCost(REPAIR_BYTES, 0.02 * shape.megasamples)

    def process_frame(
        self, frame: Frame, options: FadeOptions, corrections: StageCorrections, context: StageContext
    ) -> Iterator[Frame]:
        from ..imaging.fade import correct_fading

        estimate = bind_network(context, ModelRequest("fade"))
        if correct_fading(frame.pixels, options.fade_strength, frame.monochrome, estimate):
            frame.record_change(f"fading lifted (strength {options.fade_strength:g})")
        yield frame
