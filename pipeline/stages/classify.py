"""Decide what a scan is. Negatives are inverted here, and documents skip the later stages."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal

from .classification import CLASSIFICATION_REQUEST, get_classification, is_obvious_color_photo
from .frame import Frame
from .options import StageCorrections, StageOptions, option
from .protocol import ModelRequest, Stage, StageContext

MIN_NEGATIVE_PROBABILITY, CERTAIN_NEGATIVE_PROBABILITY = 0.08, 0.97
MIN_ODDS_RATIO, MIN_MASKED_ODDS_RATIO = 4, 2
"""Between those probabilities, the scan must look this much more like a negative than its inverse does."""
DOCUMENT_THRESHOLD, UNCERTAIN_THRESHOLD = 0.65, 0.4
_MAX_BACK_INK_SHARE = 0.3

type ScanType = Literal["auto", "photo", "negative", "colour-negative", "document"]


class ClassifyOptions(StageOptions):
    scan_type: ScanType = option(
        "auto",
        "Kind of scan",
        "What the scans are. By default negatives are inverted, and backs, letters and targets are left as they are.",
        per_photo=True,
        advanced=True,
    )


class ClassifyStage(Stage[ClassifyOptions, StageCorrections]):
    name = "classify"
    options_type = ClassifyOptions
    flags: ClassVar = {
        "inverted": "This was a negative, and has been inverted.",
        "unsure-negative": "This may be a negative, but was not inverted.",
        "unsure-document": "This may be a document or the back of a print, but was treated as a photo.",
        "document": "This is a document, a test target or the back of a print, so it is left as it is.",
    }

    def list_models(self, options: ClassifyOptions, corrections: StageCorrections) -> Sequence[ModelRequest]:
        return [CLASSIFICATION_REQUEST]

    def process_frame(
        self, frame: Frame, options: ClassifyOptions, corrections: StageCorrections, context: StageContext
    ) -> Iterator[Frame]:
        from ..imaging.negative import invert_negative

        kind = _decide_kind(frame, context) if options.scan_type == "auto" else options.scan_type
        frame.decisions["kind"] = kind
        if kind in ("negative", "colour-negative"):
            invert_negative(frame.image, is_color=kind == "colour-negative")
            frame.record_change(f"{kind.replace('-', ' ')} inverted through its density curve")
            frame.flags.append("inverted")
        elif kind != "photo":
            frame.kind = "document"
            frame.flags.append("document")
        yield frame


def _decide_kind(frame: Frame, context: StageContext) -> str:
    is_color_requested = context.get_corrections(frame.part).colorize
    if "front_name" in frame.decisions and not is_color_requested:
        return "back"
    if is_obvious_color_photo(frame):
        return "photo"
    scan = get_classification(frame, context)
    document = 0 if is_color_requested else max(scan.document, scan.target)
    negative = scan.gray_negative + scan.color_negative
    if document > DOCUMENT_THRESHOLD:
        is_back = _measure_ink_share(frame) < _MAX_BACK_INK_SHARE
        return "target" if scan.target > scan.document else "back" if is_back else "document"
    if kind := _confirm_negative(frame, negative, context):
        return kind
    if max(negative, document) > UNCERTAIN_THRESHOLD:
        frame.flags.append("unsure-negative" if negative > document else "unsure-document")
    return "photo"


def _confirm_negative(frame: Frame, probability: float, context: StageContext) -> str | None:
    """The kind of negative, if the scan's inverse is a much more plausible photo than the scan."""
    import numpy as np

    from ..imaging.image import DecodedImage
    from ..imaging.monochrome import analyze_toning
    from ..imaging.negative import invert_negative

    rgb = frame.get_analysis().proxy.rgb
    center = rgb[len(rgb) // 4 : len(rgb) - len(rgb) // 4 : 4, rgb.shape[1] // 4 : rgb.shape[1] - rgb.shape[1] // 4 : 4]
    red, green, blue = np.percentile(center, 98, axis=(0, 1))
    # The classifier sees only the mean color. A positive's highlights are seldom as orange as a color film's base.
    # A film's densest parts still pass red, which tells it from a warm positive with black shadows.
    has_mask = blue < 0.78 * red and green < 0.94 * red and np.percentile(center[..., 0], 10) > 0.22 * red
    if probability < MIN_NEGATIVE_PROBABILITY and not has_mask:
        return None
    has_dyes = analyze_toning(rgb).variety > 1
    if probability < CERTAIN_NEGATIVE_PROBABILITY:
        if has_dyes and not has_mask:
            return None
        invert_negative(inverse := DecodedImage(rgb.copy()), is_color=has_mask)
        scan = get_classification(frame.copy(image=inverse, cached_working_copy=None, cached_analysis=None), context)
        inverse_probability = scan.gray_negative + scan.color_negative
        min_ratio = MIN_MASKED_ODDS_RATIO if has_mask else MIN_ODDS_RATIO
        if probability * (1 - inverse_probability) < min_ratio * inverse_probability * (1 - probability):
            return None
    return "colour-negative" if has_mask or has_dyes else "negative"


def _measure_ink_share(frame: Frame) -> float:
    """The share of the scan's cells that hold writing."""
    import cv2
    import numpy as np

    gray = frame.working_copy.proxy.gray
    strokes = cv2.morphologyEx(
        cv2.resize(gray, (384, 384), interpolation=cv2.INTER_AREA), cv2.MORPH_BLACKHAT, np.ones((7, 7))
    )
    return float((strokes.reshape(48, 8, 48, 8).max(axis=(1, 3)) > 30).mean())
