"""One photo for the clipboard, a drag or a saved copy, under the same rules as an export."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from ..errors import CannotStart, PhotoError
from ..executors.protocol import Executor
from ..jobs.collection import Collection
from ..metadata.metadata import Metadata
from ..photo import Photo
from ..processing.corrections import Corrections
from ..records import OutputFile
from . import prepare_selection
from .context import approve_file
from .copies import MARK_TEXT, EncodedImage, create_copy, draw_label, encode_image, load_shared_image
from .options import ExportOptions, resolve_options
from .originals import load_before_image

GAP_FRACTION = 0.01
"""Of the longer side, between the two halves of a comparison."""


@contextlib.contextmanager
def _prepare_file(
    requested: Photo, cutout: bool, options: ExportOptions, workers: Executor | None
) -> Iterator[tuple[Photo, OutputFile, str, Corrections]]:
    """Yield the current photo, its file, the approved SHA-256 and the corrections. Errors become `CannotStart`."""
    selection, stale_files = prepare_selection(Collection(requested.output_directory), options, [requested], workers)
    try:
        if not selection.photos:
            default = "It is rejected." if selection.rejected else "It has no result."
            raise PhotoError(next(iter(selection.notes.values()), default))
        [photo] = selection.photos
        if not (file := photo.cutout if cutout else photo.restored):
            raise PhotoError("It has no cut-out.")
        yield (
            photo,
            file,
            approve_file(photo, file, stale_files, options.accept_edits),
            selection.get_corrections(photo),
        )
    except PhotoError as error:
        raise CannotStart(f"{requested.source} cannot be shared. {error}") from error


def render_copy(photo: Photo, *, cutout: bool = False, workers: Executor | None = None, **options: Any) -> EncodedImage:
    resolved = resolve_options("folder", {"sheets": True} | options)
    with _prepare_file(photo, cutout, resolved, workers) as (current, file, sha256, _):
        return create_copy(current, file, sha256, resolved)


def render_comparison(photo: Photo, *, workers: Executor | None = None, **options: Any) -> EncodedImage:
    """Return the source beside the result, or above it for a panorama. `size` is the longer side of each half."""
    resolved = resolve_options("folder", {"sheets": True} | options | {"mark": False})
    with _prepare_file(photo, False, resolved, workers) as (current, file, sha256, corrections):
        with load_shared_image(current, file, sha256, resolved) as (after, lineage):
            height, width = after.pixels.shape[:2]
        try:
            before = load_before_image(current, corrections, (width, height))
        except PhotoError as error:
            raise PhotoError(f"Its original is needed. {error}") from error
        draw_label(before, "before")
        draw_label(after, f"after, {MARK_TEXT}" if lineage.color_estimated else "after")
        gap = max(1, round(GAP_FRACTION * max(width, height)))
        axis, gap_shape = (0, (gap, width, 3)) if width > 2 * height else (1, (height, gap, 3))
        pixels = np.concatenate([before.pixels, np.full(gap_shape, 255, np.uint8), after.pixels], axis)
        # Face regions would be misplaced in the combined image.
        metadata = Metadata().with_description(after.metadata.description)
        path = PurePosixPath(file.path)
        name = path.with_stem(f"{path.stem.replace('_restored', '')}_before_and_after")
        return encode_image(replace(after, pixels=pixels, metadata=metadata, original_bytes=None), str(name), lineage)
