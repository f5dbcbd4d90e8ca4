"""The user's brightness and contrast."""

from collections.abc import Iterator

from .frame import Frame
from .options import StageCorrections, StageOptions, option
from .protocol import Stage, StageContext


class ToneCorrections(StageCorrections):
    brightness: float = option(0.0, "Brightness", "Darker or lighter.", ge=-1, le=1)
    contrast: float = option(0.0, "Contrast", "Softer or harder.", ge=-1, le=1)


class ToneStage(Stage[StageOptions, ToneCorrections]):
    name = "tone"
    corrections_type = ToneCorrections
    frame_kinds = ("photo", "document")
    interactive = True

    def is_enabled(self, options: StageOptions, corrections: ToneCorrections) -> bool:
        return bool(corrections.brightness or corrections.contrast)

    def process_frame(
        self, frame: Frame, options: StageOptions, corrections: ToneCorrections, context: StageContext
    ) -> Iterator[Frame]:
        from ..imaging.tone import adjust_tone

        # The models see the unadjusted photo, so that a slider does not change the colors or the matte.
        frame.get_analysis()
        adjust_tone(frame.pixels, corrections.brightness, corrections.contrast)
        frame.record_change("brightness and contrast adjusted by the user", keep_estimates=True)
        yield frame
