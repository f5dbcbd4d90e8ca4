"""Remove a halftone screen or a scanner's dither."""

from collections.abc import Iterator

from .frame import Frame
from .options import StageCorrections, StageOptions, option
from .protocol import ImageShape, Stage, StageContext, StageCost


class DescreenOptions(StageOptions):
    descreen: bool = option(
        True,
        "Smooth printed dots",
        "Smooth the dots of a halftone or dithered scan. On by default.",
        per_photo=True,
        advanced=True,
    )


class DescreenStage(Stage[DescreenOptions, StageCorrections]):
    name = "descreen"
    options_type = DescreenOptions

    def estimate_cost(self, shape: ImageShape, options: DescreenOptions) -> StageCost:
        return StageCost(seconds=0.005)

    def process_frame(
        self, frame: Frame, options: DescreenOptions, corrections: StageCorrections, context: StageContext
    ) -> Iterator[Frame]:
        from ..imaging.descreen import detect_screen, remove_screen

        is_document = context.get_corrections(frame.part).apply_overrides(context.recipe).scan_type == "document"
        if options.descreen and not is_document and (screen := detect_screen(frame.pixels)):
            remove_screen(frame.pixels, screen)
            frame.decisions["screen"] = screen.name
            frame.record_change(f"{screen.name} pattern smoothed")
        yield frame
