"""Plan and write exports and single copies. The export package is imported lazily, to keep startup fast."""

import functools
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from ....control.durability import write_file_atomically
from ....pipeline import Collection, Photo
from ....pipeline.layout import generate_numbered_names
from ..dispatcher import Dispatcher, ErrorHandler
from ..state.tile import Tile
from .review import Review

if TYPE_CHECKING:
    from ....pipeline.export import ExportPlan, ExportResult, Kind
    from ....pipeline.export.copies import EncodedImage

_FILE_SUFFIXES = {"zip": ".zip", "pdf": ".pdf"}


@dataclass(frozen=True)
class ExportRequest:
    kind: Kind
    tiles: Sequence[Tile] | None
    """`None` selects every photo."""
    options: Mapping[str, Any]
    parent_directory: Path
    name: str
    """Of the destination, which is numbered if it exists and is not updated."""
    updates_previous: bool


@dataclass(frozen=True)
class ExportPreview:
    plan: ExportPlan
    destination: Path
    has_previous_export: bool


def _load_photos(output_directory: Path, tiles: Sequence[Tile]) -> list[Photo]:
    """Return the photos of `tiles`, in the same order."""
    photos: dict[tuple[str, str], Photo | None] = dict.fromkeys((tile.photo_id, tile.part) for tile in tiles)
    for photo in Collection(output_directory).photos():
        if (photo.photo_id, photo.part) in photos:
            photos[photo.photo_id, photo.part] = photo
    return [*filter(None, photos.values())]


def _select_destination(output_directory: Path, request: ExportRequest) -> tuple[Path, bool]:
    """Return the destination, and whether an earlier export of this name exists."""
    from ....pipeline.export import is_previous_export

    has_previous_export = False
    for name in generate_numbered_names(request.name):
        if not (path := request.parent_directory / (name + _FILE_SUFFIXES.get(request.kind, ""))).exists():
            return path, has_previous_export
        has_previous_export |= (is_previous := is_previous_export(output_directory, path, request.kind))
        if is_previous and request.updates_previous:
            return path, True
    raise AssertionError("generate_numbered_names is infinite")


def render_photo(output_directory: Path, tile: Tile, *, comparison: bool = False, **options: Any) -> EncodedImage:
    """Return a copy with the metadata that an export keeps. Blocks."""
    from ....pipeline.export.single import render_comparison, render_copy

    [photo] = _load_photos(output_directory, [tile])
    return render_comparison(photo, **options) if comparison else render_copy(photo, **options)


class Sharing:
    def __init__(self, dispatcher: Dispatcher, review: Review) -> None:
        self._dispatcher, self._review = dispatcher, review
        self._temporary_directory: tempfile.TemporaryDirectory[str] | None = None

    def submit_task[T](
        self, task: Callable[[Path], T], on_result: Callable[[T], object], on_error: ErrorHandler | None = None
    ) -> None:
        """Run `task(output_directory)` in the background, after every correction has been written to its result."""
        bound_task = functools.partial(task, self._review.output_directory)
        self._review.run_when_current(lambda: self._dispatcher.submit_task("general", bound_task, on_result, on_error))

    def plan_export(
        self, request: ExportRequest, on_result: Callable[[ExportPreview], object], on_error: ErrorHandler
    ) -> None:
        def create_preview(output_directory: Path) -> ExportPreview:
            from ....pipeline.export import plan_export

            photos = None if request.tiles is None else _load_photos(output_directory, request.tiles)
            plan = plan_export(output_directory, request.kind, photos=photos, **request.options)
            return ExportPreview(plan, *_select_destination(output_directory, request))

        self.submit_task(create_preview, on_result, on_error)

    def start_export(
        self,
        request: ExportRequest,
        cancel_event: threading.Event,
        on_progress: Callable[[int, int], object],
        on_done: Callable[[ExportResult | BaseException], object],
    ) -> None:
        def write_export(output_directory: Path) -> ExportResult:
            from ....pipeline.export import export

            return export(
                output_directory,
                _select_destination(output_directory, request)[0],
                request.kind,
                photos=None if request.tiles is None else _load_photos(output_directory, request.tiles),
                report=functools.partial(self._dispatcher.post_call, on_progress),
                cancel=cancel_event,
                **request.options,
            )

        self.submit_task(write_export, on_done, on_done)

    def create_temporary_copy(self, tile: Tile, on_result: Callable[[Path], object], **options: Any) -> None:
        """The file is deleted by `close`."""
        self._temporary_directory = self._temporary_directory or tempfile.TemporaryDirectory(prefix="albumen-")
        parent_directory = self._temporary_directory.name

        def write_copy(output_directory: Path) -> Path:
            image = render_photo(output_directory, tile, **options)
            path = Path(tempfile.mkdtemp(dir=parent_directory)) / PurePosixPath(image.name).name
            write_file_atomically(path, image.data)
            return path

        self.submit_task(write_copy, on_result)

    def close(self) -> None:
        if self._temporary_directory:
            self._temporary_directory.cleanup()
