"""Derive access copies and thumbnails in sRGB from the restored frame."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from ..writers.registry import OUTPUT_FORMATS
from .frame import Frame
from .options import StageCorrections, StageOptions, option
from .protocol import ImageShape, Stage, StageContext, StageCost

MIN_SIDE, MAX_SIDE = 16, 16_000
MAX_COPY_COUNT = 8
JPEG_QUALITY = 90


def _split_text(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _normalize_roles(values: tuple[str, ...]) -> tuple[str, ...]:
    roles = {}
    for value in values if values != ("none",) else ():
        match = re.fullmatch(r"\.?(\w+)\s*:\s*([0-9]{1,6})", value.strip().lower())
        names = [
            name for name, kind in OUTPUT_FORMATS.items() if match and f".{match[1]}" in (f".{name}", *kind.suffixes)
        ]
        if not (match and names and MIN_SIDE <= int(match[2]) <= MAX_SIDE):
            raise ValueError(
                f"should be FORMAT:SIDE, such as jpeg:2000, with one of {', '.join(OUTPUT_FORMATS)} "
                f"and a side from {MIN_SIDE} to {MAX_SIDE}"
            )
        roles[f"{names[0]}:{int(match[2])}"] = int(match[2])
    if len(roles) > MAX_COPY_COUNT:
        raise ValueError(f"should be at most {MAX_COPY_COUNT} copies")
    return tuple(sorted(roles, key=lambda role: (-roles[role], role)))


class AccessCopyOptions(StageOptions):
    also: Annotated[tuple[str, ...], BeforeValidator(_split_text), AfterValidator(_normalize_roles)] = option(
        (),
        "Access copies",
        "Also write an sRGB copy of at most this size, such as jpeg:2000. Repeatable; none clears them.",
        metavar="FORMAT:SIDE",
        advanced=True,
        in_cache_key=False,
    )


class AccessCopyStage(Stage[AccessCopyOptions, StageCorrections]):
    name = "access_copies"
    options_type = AccessCopyOptions
    frame_kinds = ("photo", "sheet", "document")
    interactive = True

    def is_enabled(self, options: AccessCopyOptions, corrections: StageCorrections) -> bool:
        return bool(options.also)

    def list_roles(self, options: AccessCopyOptions) -> Sequence[str]:
        return options.also

    def estimate_cost(self, shape: ImageShape, options: AccessCopyOptions) -> StageCost:
        counts = [min(shape.pixel_count, int(role.partition(":")[2]) ** 2) for role in options.also]
        return StageCost(
            16 * max(counts),
            0.004 * shape.megasamples + 2e-8 * sum(counts),
            derived_bytes=0.5 * sum(counts) / len(counts),
        )

    def process_frame(
        self, frame: Frame, options: AccessCopyOptions, corrections: StageCorrections, context: StageContext
    ) -> Iterator[Frame]:
        from ..writers.access_copies import create_srgb_copy
        from ..writers.row_source import RowSource

        yield frame
        for role in options.also:
            if context.is_requested(frame.part, role):
                format_name, _, side = role.partition(":")
                image = replace(
                    create_srgb_copy(frame.image, int(side), transparent=format_name != "jpeg"), compressed=True
                )
                row_source = RowSource.from_image(image, quality=JPEG_QUALITY)
                yield frame.copy(role=role, image=image, row_source=row_source, output_format=format_name, flags=[])
