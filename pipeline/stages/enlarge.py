"""Sharpen, denoise and enlarge."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from ..errors import PhotoError
from .filling import bind_network
from .frame import Frame
from .options import StageCorrections, StageOptions, option
from .protocol import REPAIR_BYTES, ImageShape, ModelRequest, Stage, StageContext, StageCost

_SECONDS_PER_MEGAPIXEL = {1: 1.4, 2: 1.5, 4: 2.6}


class EnlargeOptions(StageOptions):
    enlarge: Literal[1, 2, 4] | None = option(
        None, "Sharpen and enlarge", "Remove blur, noise and JPEG blocks, and enlarge this many times. 1 keeps the size."
    )


class EnlargeStage(Stage[EnlargeOptions, StageCorrections]):
    name = "enlarge"
    options_type = EnlargeOptions

    def is_enabled(self, options: EnlargeOptions, corrections: StageCorrections) -> bool:
        return options.enlarge is not None

    def list_models(self, options: EnlargeOptions, corrections: StageCorrections) -> Sequence[ModelRequest]:
        return [ModelRequest(f"enlarge-{options.enlarge}")] if options.enlarge else []

    def estimate_cost(self, shape: ImageShape, options: EnlargeOptions) -> StageCost:
        from ..readers.reading import MAX_PIXELS

        factor = options.enlarge or 1
        enlarged = replace(shape, width=shape.width * factor, height=shape.height * factor)
        if enlarged.pixel_count > MAX_PIXELS:
            raise PhotoError(
                f"With --enlarge {factor} it would have {enlarged.pixel_count / 1e6:,.0f} megapixels, "
                f"and the limit is {MAX_PIXELS / 1e6:,.0f}. Choose a smaller factor."
            )
        seconds = _SECONDS_PER_MEGAPIXEL[factor] * shape.pixel_count / 1e6
        # One stack of float32 tiles is held twice while its outputs are concatenated.
        scratch_bytes = REPAIR_BYTES + 24 * factor**2 * min(shape.pixel_count, 1_500_000)
        return StageCost(scratch_bytes + shape.color_bytes, seconds, enlarged)

    def process_frame(
        self, frame: Frame, options: EnlargeOptions, corrections: StageCorrections, context: StageContext
    ) -> Iterator[Frame]:
        import cv2

        from ..imaging.enlargement import enlarge_pixels
        from ..imaging.resampling import resize_like

        image, factor, [request] = frame.image, options.enlarge or 1, self.list_models(options, corrections)
        image.pixels, image.infrared = enlarge_pixels(image.pixels, factor, bind_network(context, request)), None
        if image.alpha is not None:
            image.alpha = resize_like(image.alpha, image.pixels, cv2.INTER_LINEAR)
        if image.dpi:
            image.dpi = image.dpi[0] * factor, image.dpi[1] * factor
        step = "sharpened and denoised" if factor == 1 else f"sharpened, denoised and enlarged {factor} times"
        frame.record_change(step, keep_estimates=True)
        yield frame
