"""Select the result's file format and update its metadata."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import AfterValidator

from ..metadata.description import Description
from ..naming import validate_template
from .frame import Frame
from .options import StageCorrections, StageOptions, option
from .protocol import Stage, StageContext

type Format = Literal["same", "jpeg", "png", "tiff", "webp", "jp2"]


def _validate_name(template: str | None) -> str | None:
    return validate_template(template) if template and template != "{stem}_restored" else None


class OutputOptions(StageOptions):
    format: Format = option("same", "Format", "The results' format. The source's by default.")
    name: Annotated[str | None, AfterValidator(_validate_name)] = option(
        None,
        "File names",
        "A template such as {stem}_sv, with {folder}, {sequence} or catalogue columns. By default, {stem}_restored.",
        metavar="TEMPLATE",
        advanced=True,
        in_cache_key=False,
    )


class OutputCorrections(StageCorrections):
    description: Description = Description()
    """Its stated fields replace the scan's own."""


class OutputStage(Stage[OutputOptions, OutputCorrections]):
    name = "output"
    options_type = OutputOptions
    corrections_type = OutputCorrections
    frame_kinds = ("photo", "sheet", "document")
    interactive = True

    def process_frame(
        self, frame: Frame, options: OutputOptions, corrections: OutputCorrections, context: StageContext
    ) -> Iterator[Frame]:
        from ..writers.writing import select_format

        image, geometry, all_corrections = frame.image, frame.geometry, context.get_corrections(frame.part)
        frame.output_format = select_format(image, options.format)
        if not context.is_preview:
            if geometry.outline or all_corrections.crop or all_corrections.get_turns(geometry):
                image.metadata = image.metadata.transform_regions(all_corrections.get_transform(geometry).matrix)
            if corrections.description:
                image.metadata = image.metadata.with_description(corrections.description)
        yield frame
