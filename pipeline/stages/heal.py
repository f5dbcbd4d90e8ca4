"""The heal brush."""

from collections.abc import Iterator, Sequence

from ..geometry import Stroke
from .filling import INPAINTER, bind_network, record_fill
from .frame import Frame
from .options import StageCorrections, StageOptions
from .protocol import REPAIR_BYTES, ImageShape, ModelRequest, Stage, StageContext, StageCost


class HealCorrections(StageCorrections):
    heals: tuple[Stroke, ...] = ()


class HealStage(Stage[StageOptions, HealCorrections]):
    name = "heal"
    corrections_type = HealCorrections
    frame_kinds = ("photo", "sheet", "document")
    incremental_field = "heals"

    def is_enabled(self, options: StageOptions, corrections: HealCorrections) -> bool:
        return bool(corrections.heals)

    def list_models(self, options: StageOptions, corrections: HealCorrections) -> Sequence[ModelRequest]:
        return [INPAINTER]

    def estimate_cost(self, shape: ImageShape, options: StageOptions) -> StageCost:
        return StageCost(REPAIR_BYTES + 2 * shape.color_bytes + 6 * shape.pixel_count, 0.4, retained_bytes=shape.pixel_count)

    def process_frame(
        self, frame: Frame, options: StageOptions, corrections: HealCorrections, context: StageContext
    ) -> Iterator[Frame]:
        from ..imaging.heal import heal_strokes

        changed = heal_strokes(frame.pixels, corrections.heals, bind_network(context, INPAINTER))
        record_fill(frame, changed, "damage marked by the user filled in", keep_estimates=False)
        del changed
        yield frame
