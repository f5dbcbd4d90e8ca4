"""Cut each print out of a scanned sheet."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from ..geometry import Geometry, Outline, map_outline
from ..layout import format_part_name, parse_part_name
from .frame import Frame
from .options import StageCorrections, StageOptions, option
from .protocol import REPAIR_BYTES, ImageShape, Stage, StageContext, StageCost

if TYPE_CHECKING:
    import numpy as np


class SplitOptions(StageOptions):
    split: bool = option(False, "Split sheets", "Cut each print out of a scanned sheet.")
    split_strength: float = option(
        1.0, "Splitting strength", "How readily sheets are split, 0 to 2.", ge=0, le=2, implies="split", advanced=True
    )


class SplitCorrections(StageCorrections):
    outlines: tuple[Outline, ...] | None = None
    """The prints on this sheet. `None` leaves them to the recipe."""


class SplitStage(Stage[SplitOptions, SplitCorrections]):
    name = "split"
    options_type = SplitOptions
    corrections_type = SplitCorrections
    frame_kinds = ("photo", "sheet")
    flags: ClassVar = {
        "sheet": "This is the whole sheet that prints were cut from.",
        "unsure-split": "This may hold several prints, but was left whole.",
    }

    def is_enabled(self, options: SplitOptions, corrections: SplitCorrections) -> bool:
        return options.split or bool(corrections.outlines)

    def estimate_cost(self, shape: ImageShape, options: SplitOptions) -> StageCost:
        return StageCost(REPAIR_BYTES, 0.02 * shape.megasamples, retained_bytes=shape.color_bytes, output_factor=1.7)

    def process_frame(
        self, frame: Frame, options: SplitOptions, corrections: SplitCorrections, context: StageContext
    ) -> Iterator[Frame]:
        from ..imaging.split.detection import find_prints
        from ..imaging.split.perspective import estimate_illumination, has_strong_perspective

        if frame.geometry.outline:
            yield frame
            return
        if corrections.outlines is None:
            layout = find_prints(frame.pixels, options.split_strength)
            frame.outlines, is_photographed = layout.outlines, layout.is_photographed
            if layout.is_uncertain:
                frame.flags.append("unsure-split")
        else:
            frame.outlines = corrections.outlines
            is_photographed = any(has_strong_perspective(outline, frame.pixels.shape) for outline in frame.outlines)
        if frame.outlines:
            frame.kind = frame.decisions["kind"] = "sheet"
            frame.flags.append("sheet")
        metadata = frame.image.metadata
        # The later stages process the sheet before this generator resumes, so the prints inherit its healing.
        yield frame
        frame.image.metadata = metadata
        illumination = estimate_illumination(frame.pixels, frame.outlines) if is_photographed else None
        for number in range(1, len(frame.outlines) + 1):
            part = format_part_name(parse_part_name(frame.part)[0], number)
            if context.is_requested(part):
                yield _cut_print(frame, number, part, illumination, context)


def _cut_print(sheet: Frame, number: int, part: str, illumination: np.ndarray | None, context: StageContext) -> Frame:
    from ..imaging.split.perspective import flatten_illumination
    from ..imaging.warping import crop_image

    transform = context.get_corrections(sheet.part).get_transform(sheet.geometry)
    outline, crop = sheet.outlines[number - 1], context.get_corrections(part).crop
    geometry = Geometry(
        source_size=sheet.geometry.source_size,
        outline=map_outline(outline, transform.to_source),
        is_photographed=illumination is not None,
    )
    steps = [*sheet.steps, f"cut from a sheet and straightened (print {number} of {len(sheet.outlines)})"]
    outline = map_outline(crop, transform.to_frame) if crop else outline
    if illumination is None:
        image = crop_image(sheet.image, outline)
    else:
        size = context.get_corrections(part).replace(turns=0).get_transform(geometry).frame_size
        image = crop_image(sheet.image, outline, size)
        flatten_illumination(image.pixels, illumination, outline)
        steps.append("perspective and uneven light corrected")
    return Frame(image, part, geometry, steps=steps, flags=[*image.flags])
