"""Turn a folder of results into something to share or to archive."""

import contextlib
import importlib
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import CannotStart, PhotoError
from ..jobs.collection import Collection
from ..photo import Photo
from .context import ExportCancelled, ExportContext, ExportResult
from .destination import DirectoryDestination, FileDestination, compute_anchors, is_same_origin, read_state
from .options import ExportOptions, Kind, infer_kind, resolve_options
from .selection import Selection, require_photos, select_photos
from .staging import create_staging_path

if TYPE_CHECKING:
    from ..executors.protocol import Executor

__all__ = ["KINDS", "ExportPlan", "ExportResult", "Kind", "export", "is_previous_export", "plan_export"]

KINDS: dict[Kind, tuple[str, type[DirectoryDestination | FileDestination]]] = {
    "folder": ("directory", DirectoryDestination),
    "zip": ("zip_file", FileDestination),
    "bagit": ("bag", DirectoryDestination),
    "gallery": ("gallery", DirectoryDestination),
    "iiif": ("iiif", DirectoryDestination),
    "pdf": ("book", FileDestination),
}
"""Each kind's module, which has `write_export(context, destination)` and `estimate_files(selection)`."""


@dataclass(frozen=True)
class ExportPlan:
    photos: list[Photo]
    file_count: int
    estimated_bytes: int
    rejected: int
    notes: dict[str, str]
    title: str
    selection: Selection

    @property
    def photo_count(self) -> int:
        return len(self.photos)

    @property
    def page_count(self) -> int:
        """Of a book."""
        return _import_kind("pdf").count_pages(self.selection)


def _import_kind(kind: Kind) -> Any:
    return importlib.import_module(f".{KINDS[kind][0]}", __name__)


def _list_anchors(photos: Iterable[Photo]) -> list[str]:
    return compute_anchors(photo.source_sha256 for photo in photos if photo.restored)


def is_previous_export(output: Path | str, destination: Path | str, kind: Kind) -> bool:
    """Return whether `export` would update `destination`."""
    state = read_state(Path(destination))
    return state is not None and is_same_origin(state, kind, _list_anchors(Collection(output).photos()))


def plan_export(output: Path | str, kind: Kind, *, photos: Iterable[Photo] | None = None, **options: Any) -> ExportPlan:
    """Return what `export` would publish. It reads only the journal and the corrections."""
    collection = Collection(output)
    selection = select_photos(collection, resolve_options(kind, options), photos)
    file_count, byte_count = _import_kind(kind).estimate_files(selection)
    title = selection.options.title or collection.output.name
    return ExportPlan(selection.photos, file_count, byte_count, selection.rejected, selection.notes, title, selection)


def prepare_selection(
    collection: Collection,
    options: ExportOptions,
    photos: Iterable[Photo] | None,
    workers: Executor | None,
    cancel: threading.Event | None = None,
) -> tuple[Selection, dict[str, str]]:
    """Redo the results that lag their corrections. Return the selection and the files that are still stale."""
    photos = None if photos is None else list(photos)
    collection.reconcile()
    selection, stale_files = select_photos(collection, options, photos), collection.find_stale_files()
    if not any(file.path in stale_files for photo in selection.photos for file in selection.list_files(photo)):
        return selection, stale_files
    from ..jobs.job import update_outdated_results

    # If the job cannot start, the files stay stale and are refused by name.
    with contextlib.suppress(CannotStart):
        update_outdated_results(collection.output, workers=workers, cancel=cancel)
    return select_photos(collection, options, photos), collection.find_stale_files()


def export(
    output: Path | str,
    destination: Path | str,
    kind: Kind | None = None,
    *,
    photos: Iterable[Photo] | None = None,
    workers: Executor | None = None,
    report: Callable[[int, int], None] = lambda done, total: None,
    cancel: threading.Event | None = None,
    **options: Any,
) -> ExportResult:
    """Create or update `destination`. Blocks, and calls `report` on the same thread with counts of photos.

    `options` are the fields of `ExportOptions`. After a cancel or `CannotStart`, which a full disk raises too, a new
    destination does not exist.
    """
    path, collection = Path(destination).absolute(), Collection(output)
    kind = kind or infer_kind(path)
    selection, stale_files = prepare_selection(collection, resolve_options(kind, options), photos, workers, cancel)
    result = ExportResult(path, rejected=selection.rejected, notes=dict(selection.notes))
    context = ExportContext(collection, selection, stale_files, result, report, cancel or threading.Event())
    if kind != "bagit" and (waiting_count := sum(photo.status == "waiting" for photo in selection.unrestored)):
        result.notes[collection.output.name] = f"Its job is unfinished. Photos not yet restored: {waiting_count:,}."
    anchors = _list_anchors(selection.all_photos)
    # An earlier export is emptied when everything in it has been rejected since.
    if not (selection.rejected and is_same_origin(read_state(path), kind, anchors)):
        require_photos(selection, collection)
    try:
        with create_staging_path(path) as staging_path:
            target = KINDS[kind][1](path, staging_path, kind, anchors)
            _import_kind(kind).write_export(context, target)
            context.check_cancelled()
            is_directory = isinstance(target, DirectoryDestination)
            if result.problems and not result.exported and not (is_directory and target.previous):
                name, problem = min(result.problems.items())
                raise CannotStart(f"No photo could be exported. The first is {name}: {problem}")
            target.commit()
    except ExportCancelled:
        return ExportResult(path, cancelled=True)
    except PhotoError as error:
        raise CannotStart(f"{path} cannot be updated. {error}") from error
    except OSError as error:
        raise CannotStart(
            f"{path} cannot be written: {error.strerror or error}. Correct that, and export again."
        ) from error
    if is_directory:
        result.problems, result.withdrawn = target.problems | result.problems, target.withdrawn
    result.problems, result.notes = dict(sorted(result.problems.items())), dict(sorted(result.notes.items()))
    return result
