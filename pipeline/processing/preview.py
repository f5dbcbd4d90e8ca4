"""Render one result as a job would, quickly enough to follow a slider."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from ...models.networks.builtin.inputs import resize_image
from ..errors import PhotoError
from ..imaging import profiles
from ..imaging.image import DecodedImage
from ..imaging.pixels import convert_to_uint8
from ..imaging.resampling import resize_like
from ..imaging.warping import rotate_image
from ..layout import parse_part_name
from ..readers.reading import read_header
from ..readers.source_file import SourceFile
from ..stages.frame import Frame
from ..stages.protocol import Stage, StageContext
from ..stages.registry import STAGES
from ..writers.row_source import RowSource
from .cache_key import describe_inputs, get_sheet_corrections
from .corrections import NO_CORRECTIONS
from .costs import estimate_peak_bytes
from .preview_types import Preview, PreviewRequest
from .runner import StageRunner, decode_frame
from .task import PreviewContext

SCREEN_PIXELS = 1_100_000
_FULL_SIZE_BYTES_PER_PIXEL = 20

_PREFIX_LENGTH = next(index for index, stage in enumerate(STAGES) if stage.interactive)
_PREFIX, _SUFFIX = STAGES[:_PREFIX_LENGTH], STAGES[_PREFIX_LENGTH:]
_INCREMENTAL_STAGES = [stage for stage in _PREFIX if stage.incremental_field]
_GEOMETRY_LENGTH = 1 + next(index for index, stage in enumerate(STAGES) if stage.name == "split")

type _Increments = dict[str, tuple[Any, ...]]


@dataclass(frozen=True)
class _Snapshot:
    """A frame after the stages that are not interactive."""

    frame: Frame
    increments: _Increments
    """The values of the incremental fields that `frame` includes."""
    before: np.ndarray
    size: tuple[int, int]

    def precedes(self, increments: _Increments) -> bool:
        return all(increments[name][: len(items)] == items for name, items in self.increments.items())


class _CaptureStage(Stage[Any, Any]):
    """Copies the requested part once it is cut and rotated."""

    name = "capture"
    frame_kinds = ("photo", "sheet")
    image: DecodedImage

    def __init__(self, request: PreviewRequest) -> None:
        self._request = request

    def process_frame(self, frame: Frame, options: Any, corrections: Any, context: StageContext) -> Iterator[Frame]:
        if frame.part == self._request.part:
            self.image = _copy_image(frame.image if self._request.full_size else _fit_to_screen(frame.image))
        yield frame


class Previewer:
    """Caches the latest photo's stage prefix at screen size. Called from one thread."""

    def __init__(self) -> None:
        self._key: object = None
        self._snapshots: list[_Snapshot] = []
        """The prefix, which makes an undo cheap, and then the same with the latest increments applied."""

    def render_preview(self, request: PreviewRequest, context: PreviewContext) -> Preview:
        runner = StageRunner(
            request.settings,
            request.corrections,
            context.run_model,
            lambda part, role: part == request.part and role in ("restored", "cutout"),
            is_preview=True,
        )
        with contextlib.ExitStack() as stack:
            if request.full_size:
                snapshot = _run_prefix(request, runner, context, stack)
                frame = snapshot.frame
            else:
                snapshot = self._get_snapshot(request, runner, context, stack)
                frame = snapshot.frame.copy(image=_copy_image(snapshot.frame.image))
            outputs = {output.role: output for output in runner.run_stages(frame, _SUFFIX)}
            images = {role: _convert_for_screen(output.get_row_source()) for role, output in outputs.items()}
            after = images["restored"]
            return Preview(
                snapshot.before,
                after,
                images.get("cutout"),
                *snapshot.size,
                frame.outlines,
                tuple(flag for output in outputs.values() for flag in output.flags),
                bool(frame.colorizer),
                frame.geometry,
                frame.decisions,
                {name: resize_like(overlay, after) for name, overlay in frame.overlays.items()},
            )

    def _get_snapshot(
        self, request: PreviewRequest, runner: StageRunner, context: PreviewContext, stack: contextlib.ExitStack
    ) -> _Snapshot:
        key, corrections = _compute_prefix_key(request), runner.get_corrections(request.part)
        usable = [
            snapshot
            for snapshot in self._snapshots
            if key == self._key and snapshot.precedes(_get_increments(snapshot.frame, runner))
        ]
        if not usable:
            self._snapshots = []
            usable = [_run_prefix(request, runner, context, stack)]
        snapshot = usable[-1]
        if (increments := _get_increments(snapshot.frame, runner)) != snapshot.increments:
            remainder = {name: items[len(snapshot.increments[name]) :] for name, items in increments.items()}
            remaining = corrections.to_result(snapshot.frame.geometry).replace(**remainder)
            frame = snapshot.frame.copy(image=_copy_image(snapshot.frame.image))
            [frame] = replace(runner, corrections_by_part={frame.part: remaining}).run_stages(
                frame, _INCREMENTAL_STAGES
            )
            frame.cached_analysis = snapshot.frame.cached_analysis
            frame.cached_working_copy = frame.working_copy
            snapshot = replace(snapshot, frame=frame, increments=increments)
        self._key, self._snapshots = key, [usable[0], snapshot]
        return snapshot


def _run_prefix(
    request: PreviewRequest, runner: StageRunner, context: PreviewContext, stack: contextlib.ExitStack
) -> _Snapshot:
    page_index, capture = parse_part_name(request.part)[0], _CaptureStage(request)
    with SourceFile(request.source_path) as source:
        header = read_header(source)
        pixel_count = max(page.pixel_count for page in header.pages)
        byte_count = estimate_peak_bytes(header, source.size, runner.recipe, request.corrections.values())
        byte_count += _FULL_SIZE_BYTES_PER_PIXEL * pixel_count if request.full_size else 0
        stack.enter_context(context.reserve_memory(byte_count, pixel_count))
        page = decode_frame(source, page_index)
    stages: Sequence[Stage[Any, Any]] = [*_PREFIX[:_GEOMETRY_LENGTH], capture, *_PREFIX[_GEOMETRY_LENGTH:]]
    frame = next((frame for frame in runner.run_stages(page, stages) if frame.part == request.part), None)
    if not frame:
        raise PhotoError("With these settings, that print is no longer cut from its sheet.")
    size = frame.pixels.shape[1], frame.pixels.shape[0]
    if not request.full_size:
        # The models' input comes from the full-size frame, as in a job.
        frame.get_analysis()
        frame.image, frame.cached_working_copy = _fit_to_screen(frame.image), None
        frame.cached_working_copy = frame.working_copy
        frame.overlays = {name: resize_like(overlay, frame.pixels) for name, overlay in frame.overlays.items()}
    rotate_image(capture.image, frame.geometry.automatic_turns)
    before = _convert_for_screen(RowSource.from_image(capture.image))
    if before.shape[:2] != frame.pixels.shape[:2]:
        before = resize_like(before, frame.pixels, cv2.INTER_CUBIC)
    return _Snapshot(frame, _get_increments(frame, runner), before, size)


def _get_increments(frame: Frame, runner: StageRunner) -> _Increments:
    corrections = runner.get_corrections(frame.part).to_result(frame.geometry)
    return {stage.incremental_field: getattr(corrections, stage.incremental_field) for stage in _INCREMENTAL_STAGES}


def _compute_prefix_key(request: PreviewRequest) -> object:
    own = request.corrections.get(request.part, NO_CORRECTIONS)
    own = own.replace(**{stage.incremental_field: () for stage in _INCREMENTAL_STAGES})
    inputs = describe_inputs(
        request.settings, _PREFIX, own, get_sheet_corrections(request.part, request.corrections), None
    )
    # Forcing color overrides the classification, which is in the prefix.
    inputs = *inputs, own.colorize is True
    status = request.source_path.stat()
    return request.source_path, status.st_size, status.st_mtime_ns, request.part, request.resources.device, inputs


def _copy_image(image: DecodedImage) -> DecodedImage:
    return replace(image, pixels=image.pixels.copy(), alpha=None if image.alpha is None else image.alpha.copy())


def _fit_to_screen(image: DecodedImage) -> DecodedImage:
    height, width, channel_count = image.pixels.shape
    scale = min(1, (SCREEN_PIXELS / (height * width)) ** 0.5)
    size = max(1, round(height * scale)), max(1, round(width * scale))
    alpha = None if image.alpha is None else resize_image(image.alpha, *size)
    pixels = resize_image(image.pixels, *size).reshape(*size, channel_count)
    return replace(image, pixels=pixels, alpha=alpha, infrared=None, original_bytes=None)


def _convert_for_screen(source: RowSource) -> np.ndarray:
    pixels, color_count = source.get_rows(slice(0, source.shape[0])), 1 if source.channel_count < 3 else 3
    if color_count == 3 and source.profile in (None, profiles.SRGB):
        return convert_to_uint8(pixels)
    rgb = profiles.convert_to_srgb8(np.ascontiguousarray(pixels[..., :color_count]), source.profile)
    return rgb if source.channel_count == color_count else np.dstack([rgb, convert_to_uint8(pixels[..., color_count:])])
