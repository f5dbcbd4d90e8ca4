"""Describe a photo so that the job can find its duplicates."""

from collections.abc import Iterator

from .frame import Frame
from .options import StageCorrections, StageOptions
from .protocol import Stage, StageContext


class FingerprintStage(Stage[StageOptions, StageCorrections]):
    name = "fingerprint"

    def process_frame(
        self, frame: Frame, options: StageOptions, corrections: StageCorrections, context: StageContext
    ) -> Iterator[Frame]:
        from ..imaging.duplicates import compute_fingerprint, measure_quality

        if not context.is_preview:
            gray = frame.get_analysis().proxy.gray
            frame.fingerprint, frame.quality = compute_fingerprint(gray), measure_quality(gray, frame.pixels)
        yield frame
