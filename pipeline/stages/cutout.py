"""Derive a copy without its background."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator

from ..geometry import MatteMark
from .frame import Frame
from .options import StageCorrections, StageOptions, option
from .protocol import REPAIR_BYTES, ImageShape, ModelRequest, Stage, StageContext, StageCost

if TYPE_CHECKING:
    import numpy as np

    from ..imaging.matte_marks import MarkedMatte
    from ..imaging.matting import EdgeNetworks

_EDGE_REQUESTS = ModelRequest("edge-context"), ModelRequest("edge-detail")


def _normalize_background(value: str) -> str:
    from PIL import ImageColor

    if value.lower() in ("transparent", "blur"):
        return value.lower()
    try:
        return "#{:02x}{:02x}{:02x}".format(*ImageColor.getrgb(value))
    except ValueError:
        raise ValueError("should be transparent, blur, or a colour such as white or #e8dcc8") from None


class CutoutOptions(StageOptions):
    cutout: bool = option(False, "Cut out the subject", "Also write a copy without its background.")
    background: Annotated[str, AfterValidator(_normalize_background)] = option(
        "transparent",
        "Background",
        "Behind the cut-out: transparent, blur, or a colour such as white.",
        implies="cutout",
        metavar="KIND",
        choices=("transparent", "blur", "white", "black"),
    )
    matte: str = option(
        "builtin",
        "Cut-out model",
        "builtin, birefnet-lite, birefnet, rmbg-2.0, u2net, or a file.",
        implies="cutout",
        model_output="matte",
        metavar="MODEL",
        advanced=True,
    )


class CutoutCorrections(StageCorrections):
    marks: tuple[MatteMark, ...] = ()


class CutoutStage(Stage[CutoutOptions, CutoutCorrections]):
    name = "cutout"
    options_type = CutoutOptions
    corrections_type = CutoutCorrections
    interactive = True
    flags = {"no-subject": "There is no clear subject to cut out."}

    def is_enabled(self, options: CutoutOptions, corrections: CutoutCorrections) -> bool:
        return options.cutout

    def list_roles(self, options: CutoutOptions) -> Sequence[str]:
        return ["cutout"]

    def list_models(self, options: CutoutOptions, corrections: CutoutCorrections) -> Sequence[ModelRequest]:
        has_clicks = any(not mark.radius for mark in corrections.marks)
        return [
            ModelRequest(options.matte, "matte"),
            *_EDGE_REQUESTS,
            *_list_selection_requests(prefetch=not has_clicks),
        ]

    def estimate_cost(self, shape: ImageShape, options: CutoutOptions) -> StageCost:
        compression = 0.5 if shape.sample_bytes == 1 else 0.85
        return StageCost(
            REPAIR_BYTES, 0.1 + 0.02 * shape.megasamples, derived_bytes=0.4 * compression * shape.color_bytes
        )

    def process_frame(
        self, frame: Frame, options: CutoutOptions, corrections: CutoutCorrections, context: StageContext
    ) -> Iterator[Frame]:
        from ..imaging.cutout import TILE_SIZE, Cutout
        from ..writers.row_source import RowSource

        yield frame
        if not context.is_requested(frame.part, "cutout"):
            return
        matte_request, brushed = ModelRequest(options.matte, "matte"), None
        matte, model_name = context.get_estimate(frame, matte_request).matte, context.get_model(matte_request).name
        assert matte is not None
        if corrections.marks:
            marked = _get_marked_matte(frame, matte, corrections.marks, context)
            matte, brushed = marked.matte, marked.brushed
        cutout = Cutout(frame.image, matte, options.background, _create_edge_networks(frame, context), brushed)
        yield frame.copy(
            role="cutout",
            row_source=RowSource(frame.image, cutout.compose_rows, cutout.channel_count, cutout.profile, TILE_SIZE),
            output_format="tiff" if frame.output_format == "tiff" else "png",
            steps=[*frame.steps, f"background removed with the {model_name} model"],
            models=[*frame.models, model_name],
            flags=list_matte_flags(matte),
        )


def _create_edge_networks(frame: Frame, context: StageContext) -> EdgeNetworks:
    """A preview refines only the tiles that have changed since the previous one."""
    from ...models.networks.tiled import memoize_tiles
    from ..imaging.matting import EdgeNetworks

    runners = [partial(context.run_model, context.get_model(request)) for request in _EDGE_REQUESTS]
    if not context.is_preview:
        return EdgeNetworks(*runners)
    memo = frame.get_analysis().memo
    previous, memo["edge_tiles"] = memo.get("edge_tiles", {}), {}
    return EdgeNetworks(*(memoize_tiles(runner, previous, memo["edge_tiles"]) for runner in runners))


def _list_selection_requests(*, prefetch: bool) -> list[ModelRequest]:
    return [ModelRequest("builtin", "features", prefetch=prefetch), ModelRequest("face-probe", prefetch=prefetch)]


def _get_marked_matte(
    frame: Frame, matte: np.ndarray, marks: tuple[MatteMark, ...], context: StageContext
) -> MarkedMatte:
    """Continue from the previous preview's matte, so that the time does not grow with the number of marks."""
    from ..imaging.matte_marks import apply_marks, create_marked_matte
    from ..imaging.selection import ObjectSelector

    analysis = frame.get_analysis()
    gray, memo = analysis.proxy.gray, analysis.memo

    def get_selector() -> ObjectSelector:
        if "object_selector" not in memo:
            features_request, probe_request = _list_selection_requests(prefetch=False)
            features = context.get_estimate(frame, features_request).features
            assert features is not None
            faces = context.run_model(context.get_model(probe_request), features)
            memo["object_selector"] = ObjectSelector(features, faces, gray)
        return memo["object_selector"]

    source, previous = memo.get("marked_matte", (None, None))
    if not previous or source is not matte or marks[: len(previous.marks)] != previous.marks:
        previous = create_marked_matte(matte, gray.shape)
    memo["marked_matte"] = matte, (result := apply_marks(previous, marks[len(previous.marks) :], get_selector))
    return result


def list_matte_flags(matte: np.ndarray) -> list[str]:
    subject_fraction, uncertain_fraction = (matte > 0.5).mean(), (abs(matte - 0.5) < 0.35).mean()
    return ["no-subject"] if not 0.015 < subject_fraction < 0.96 or uncertain_fraction > 0.4 * subject_fraction else []
