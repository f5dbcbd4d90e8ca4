"""Colorize a monochrome photo, and apply the user's color corrections to any photo."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar

from ..geometry import ColourHint
from .frame import Frame
from .options import StageCorrections, StageOptions, option
from .protocol import ModelRequest, Stage, StageContext

if TYPE_CHECKING:
    from ...models.network import Estimate

WARMTH, TINT = (3, 14), (12, -3)
"""The Lab a and b that a correction of 1 adds."""


class ColorizeOptions(StageOptions):
    colorize: bool = option(
        True, "Colourise", "Colourise grey and toned photos. On by default; colour photos keep their colour."
    )
    colorizer: str = option(
        "builtin",
        "Colour model",
        "builtin, ddcolor, ddcolor-artistic, ddcolor-tiny, or a file.",
        model_output="chroma",
        metavar="MODEL",
        advanced=True,
    )
    saturation: float = option(1.0, "Saturation", "Scale the estimated colour, 0 to 3.", ge=0, le=3)
    model_size: int | None = option(
        None,
        "Working size",
        "The colouriser's working size in pixels. Each model has its own default.",
        ge=128,
        le=1536,
        advanced=True,
    )


class ColorizeCorrections(StageCorrections):
    colorize: bool | None = option(None, "Colourise", "Force or skip colourising. By default the photo decides.")
    saturation: float = option(1.0, "Saturation", "Scale this photo's colour.", ge=0, le=3)
    warmth: float = option(0.0, "Warmth", "Bluer or yellower.", ge=-1, le=1)
    tint: float = option(0.0, "Tint", "Greener or pinker.", ge=-1, le=1)
    hints: tuple[ColourHint, ...] = ()


class ColorizeStage(Stage[ColorizeOptions, ColorizeCorrections]):
    name = "colorize"
    options_type = ColorizeOptions
    corrections_type = ColorizeCorrections
    interactive = True
    flags: ClassVar = {
        "little-colour": "Little colour was added.",
        "unsure-colour": "The colour of a large area is a guess.",
    }

    def is_enabled(self, options: ColorizeOptions, corrections: ColorizeCorrections) -> bool:
        return self.uses_options(options, corrections, None) or _is_corrected(corrections)

    def uses_options(self, options: ColorizeOptions, corrections: ColorizeCorrections, monochrome: bool | None) -> bool:
        return (options.colorize and monochrome is not False) if corrections.colorize is None else corrections.colorize

    def list_models(self, options: ColorizeOptions, corrections: ColorizeCorrections) -> Sequence[ModelRequest]:
        is_estimated = self.uses_options(options, corrections, None)
        return [
            ModelRequest(options.colorizer, "chroma", options.model_size, prefetch=not is_estimated),
            ModelRequest("builtin", "groups", prefetch=not corrections.hints),
        ]

    def process_frame(
        self, frame: Frame, options: ColorizeOptions, corrections: ColorizeCorrections, context: StageContext
    ) -> Iterator[Frame]:
        import cv2
        import numpy as np

        from ..imaging.color_adjustment import adjust_chroma, compute_chroma
        from ..imaging.colorization import apply_chroma, upsample_chroma
        from ..imaging.hints import compute_hint_offsets

        is_estimated = self.uses_options(options, corrections, frame.monochrome)
        if not (is_estimated or _is_corrected(corrections)):
            yield frame
            return
        chroma_request, groups_request = self.list_models(options, corrections)
        proxy = frame.working_copy.proxy
        shift = corrections.warmth * np.array(WARMTH, np.float32) + corrections.tint * np.array(TINT, np.float32)
        if is_estimated:
            estimate = context.get_estimate(frame, chroma_request)
            assert estimate.chroma is not None
            chroma = estimate.chroma * (options.saturation * corrections.saturation) + shift
            planes = upsample_chroma(chroma, proxy.gray)
            frame.colorizer = context.get_model(chroma_request).name
            frame.models.append(frame.colorizer)
            frame.steps.append(f"colourised with the {frame.colorizer} model; the colours are estimates")
            frame.flags += _list_flags(estimate)
        else:
            chroma = compute_chroma(proxy.rgb[::3, ::3]) * corrections.saturation + shift
            planes = [np.full(proxy.gray.shape, amount, np.float32) for amount in shift]
        if corrections.hints:
            groups = context.get_estimate(frame, groups_request).groups
            assert groups is not None
            change = compute_hint_offsets(chroma, corrections.hints, groups, proxy.gray)
            planes = list(map(cv2.add, planes, upsample_chroma(change, proxy.gray), strict=True))
        if _is_corrected(corrections):
            frame.steps.append("colour corrected by the user")
        # Lightness is unchanged, so the working copy stays valid for the cut-out.
        if is_estimated:
            apply_chroma(frame.image, frame.working_copy, planes[0], planes[1], frame.color_mask)
        else:
            adjust_chroma(frame.image, frame.working_copy, corrections.saturation, planes)
        yield frame


def _is_corrected(corrections: ColorizeCorrections) -> bool:
    return bool(corrections.hints or corrections.warmth or corrections.tint or corrections.saturation != 1)


def _list_flags(estimate: Estimate) -> Iterator[str]:
    import numpy as np

    assert estimate.chroma is not None
    sparse = estimate.chroma[::2, ::2]
    # A uniform tint counts as no color.
    if np.percentile(np.hypot(*sparse.T), 95) < 7 or np.hypot(*sparse.std(axis=(0, 1))) < 3:
        yield "little-colour"
    if estimate.chroma_error is not None and (estimate.chroma_error > 17).mean() > 0.25:
        yield "unsure-colour"
