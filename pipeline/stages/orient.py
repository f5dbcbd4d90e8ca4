"""The user's crop, straightening and rotation."""

from collections.abc import Iterator

from ..geometry import Outline
from .frame import Frame
from .options import StageCorrections, StageOptions, option
from .protocol import ImageShape, Stage, StageContext, StageCost


class OrientCorrections(StageCorrections):
    turns: int = option(0, "Turn", "Quarter turns clockwise.", ge=0, le=3)
    crop: Outline | None = None
    """Always in source coordinates, and ordered for the unrotated frame."""


class OrientStage(Stage[StageOptions, OrientCorrections]):
    name = "orient"
    corrections_type = OrientCorrections
    frame_kinds = ("photo", "sheet")

    def is_enabled(self, options: StageOptions, corrections: OrientCorrections) -> bool:
        return bool(corrections.turns or corrections.crop)

    def estimate_cost(self, shape: ImageShape, options: StageOptions) -> StageCost:
        return StageCost(peak_bytes=shape.color_bytes, seconds=0.01 * shape.megasamples)

    def process_frame(
        self, frame: Frame, options: StageOptions, corrections: OrientCorrections, context: StageContext
    ) -> Iterator[Frame]:
        from ..imaging.warping import crop_image, rotate_image

        if corrections.crop:
            # The split stage has applied a print's crop, so that it is resampled only once.
            if not frame.geometry.outline:
                frame.image = crop_image(frame.image, corrections.crop)
            frame.record_change("cropped by the user")
        if corrections.turns:
            rotate_image(frame.image, corrections.turns)
            frame.record_change(f"turned {90 * corrections.turns} degrees clockwise")
        yield frame
