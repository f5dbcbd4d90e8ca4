"""Remove dust, hairs, scratches, mold and foxing."""

from collections.abc import Iterator, Sequence

from .filling import FACE_FLAGS, FACES, INPAINTER, RevertCorrections, bind_network, flag_face_repair, record_fill
from .frame import Frame
from .options import StageOptions, option
from .protocol import REPAIR_BYTES, ImageShape, ModelRequest, Stage, StageContext, StageCost

_DETECTOR = ModelRequest("dust")


class DustOptions(StageOptions):
    dust: bool = option(False, "Remove dust", "Remove dust, hairs, scratches, mould and foxing.", per_photo=True)
    dust_strength: float = option(
        1.0,
        "Dust strength",
        "How readily a speck is taken for dust, 0 to 2.",
        ge=0,
        le=2,
        implies="dust",
        per_photo=True,
        advanced=True,
    )


class DustStage(Stage[DustOptions, RevertCorrections]):
    name = "dust"
    options_type = DustOptions
    corrections_type = RevertCorrections
    flags = FACE_FLAGS

    def is_enabled(self, options: DustOptions, corrections: RevertCorrections) -> bool:
        return options.dust

    def list_models(self, options: DustOptions, corrections: RevertCorrections) -> Sequence[ModelRequest]:
        return [_DETECTOR, INPAINTER, FACES]

    def estimate_cost(self, shape: ImageShape, options: DustOptions) -> StageCost:
        seconds = 0.35 * min(shape.pixel_count / 1e6, 3)
        return StageCost(2 * REPAIR_BYTES + 2 * shape.pixel_count, seconds, retained_bytes=shape.pixel_count)

    def process_frame(
        self, frame: Frame, options: DustOptions, corrections: RevertCorrections, context: StageContext
    ) -> Iterator[Frame]:
        from ..imaging.dust import remove_dust

        changed = remove_dust(
            frame.pixels,
            options.dust_strength,
            bind_network(context, _DETECTOR),
            bind_network(context, INPAINTER),
            frame.image.infrared,
            corrections.reverts,
        )
        flag_face_repair(frame, changed, context)
        record_fill(frame, changed, f"dust and scratches filled in (strength {options.dust_strength:g})")
        del changed
        yield frame
