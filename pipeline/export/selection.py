"""Decide which photos an export may publish."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from ..errors import CannotStart
from ..jobs.collection import Collection
from ..layout import parse_part_name
from ..naming import get_natural_sort_key
from ..patterns import match_photos
from ..photo import Photo
from ..processing.corrections import NO_CORRECTIONS, Corrections
from ..records import OutputFile
from .options import ExportOptions


@dataclass
class Selection:
    options: ExportOptions
    corrections: Mapping[str, Mapping[str, Corrections]]
    """By `photo_id`, then by part."""
    all_photos: list[Photo]
    is_partial: bool
    """Whether a filter applies."""
    photos: list[Photo] = field(default_factory=list)
    """To publish, in the order requested or else by name."""
    unrestored: list[Photo] = field(default_factory=list)
    rejected: int = 0
    notes: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        fronts = [photo for photo in self.all_photos if photo.decisions.get("back")]
        by_source = {photo.source: photo for photo in reversed(self.all_photos) if fronts and not photo.is_replaced}
        pairs = [(front, back) for front in fronts if (back := by_source.get(front.decisions["back"]))]
        self._backs = {_get_key(front): back for front, back in pairs}
        self._fronts = {_get_key(back): front for front, back in pairs}

    def get_back(self, photo: Photo) -> Photo | None:
        return self._backs.get(_get_key(photo))

    def get_front(self, photo: Photo) -> Photo | None:
        return self._fronts.get(_get_key(photo))

    def get_corrections(self, photo: Photo) -> Corrections:
        return self.corrections.get(photo.photo_id, {}).get(photo.part, NO_CORRECTIONS)

    def list_files(self, photo: Photo) -> list[OutputFile]:
        """Return the result, and the cut-out if cut-outs are requested and it is not left from an earlier recipe."""
        has_cutout = self.options.cutouts and photo.cutout and photo.cutout.state != "old"
        return [file for file in (photo.restored, photo.cutout if has_cutout else None) if file]


def get_directory_name(photo: Photo) -> str:
    return photo.source.rpartition("/")[0]


def format_photo_name(photo: Photo) -> str:
    """Return a name such as `album, page 2, print 1`."""
    page_index, print_number = parse_part_name(photo.part)
    page, number = f", page {page_index + 1}" if page_index else "", f", print {print_number}" if print_number else ""
    return PurePosixPath(photo.source).stem + page + number


def get_sort_key(photo: Photo) -> tuple[object, ...]:
    directory, _, name = photo.source.rpartition("/")
    return (
        get_natural_sort_key(directory),
        directory,
        get_natural_sort_key(name),
        photo.photo_id,
        parse_part_name(photo.part),
    )


def select_photos(collection: Collection, options: ExportOptions, requested: Iterable[Photo] | None) -> Selection:
    all_photos = list(collection.photos(waiting=True))
    is_partial = requested is not None or bool(options.only) or options.kept or options.favorites
    selection = Selection(options, collection.corrections.load_all(), all_photos, is_partial)
    candidates = match_photos(all_photos, options.only) if options.only else all_photos
    if requested is None:
        candidates = sorted(candidates, key=get_sort_key)
    else:
        by_key = {_get_key(photo): photo for photo in candidates}
        candidates = list(filter(None, (by_key.pop(_get_key(photo), None) for photo in requested)))
    candidates = [photo for photo in candidates if options.sheets or not photo.outlines]
    selection.rejected = sum(selection.get_corrections(photo).review == "reject" for photo in candidates)
    chosen = {
        _get_key(photo): photo for photo in candidates if _passes_filters(selection.get_corrections(photo), options)
    }
    for photo in _add_backs(chosen, selection) if options.backs else chosen.values():
        if not photo.restored:
            selection.unrestored.append(photo)
        elif reason := _explain_exclusion(photo, selection):
            selection.rejected += 1
            selection.notes[photo.restored.path] = reason
        else:
            selection.photos.append(photo)
    return selection


def _get_key(photo: Photo) -> tuple[str, str]:
    return photo.photo_id, photo.part


def _passes_filters(corrections: Corrections, options: ExportOptions) -> bool:
    has_review = corrections.review == "keep" if options.kept else corrections.review != "reject"
    return has_review and (corrections.favorite or not options.favorites)


def _add_backs(photos: Mapping[tuple[str, str], Photo], selection: Selection) -> Iterator[Photo]:
    added = set(photos)
    for photo in photos.values():
        yield photo
        back = selection.get_back(photo)
        if back and _get_key(back) not in added and selection.get_corrections(back).review != "reject":
            added.add(_get_key(back))
            yield back


def _explain_exclusion(photo: Photo, selection: Selection) -> str:
    """Return why its front or another part of its page rules out `photo`, or `""`. That part need no longer exist."""
    is_kept, front = selection.get_corrections(photo).review == "keep", selection.get_front(photo)
    if front and selection.get_corrections(front).review == "reject" and not is_kept:
        return "It is the back of a rejected print, so it is left out. Mark it as kept to export it."
    if not (parts := selection.corrections.get(photo.photo_id)):
        return ""
    page_index, print_number = parse_part_name(photo.part)
    for part, corrections in parts.items():
        other_page_index, other_print_number = parse_part_name(part)
        if other_page_index != page_index or bool(other_print_number) == bool(print_number):
            continue
        if print_number:
            if corrections.review == "reject" and not is_kept:
                return "It was cut from a rejected scan, so it is left out. Mark it as kept to export it."
        elif corrections.review == "reject":
            return f"It shows print {other_print_number}, which is rejected, so it is left out."
        elif corrections.heals or corrections.crop:
            return f"It shows what was healed or cropped out of print {other_print_number}, so it is left out."
    return ""


def require_photos(selection: Selection, collection: Collection) -> None:
    if selection.photos:
        return
    if selection.notes or (selection.rejected and not (selection.options.kept or selection.options.favorites)):
        cause = "every selected photo is rejected" if selection.is_partial else "every photo is rejected"
    else:
        cause = "no restored photo is selected" if selection.is_partial else "no photo has been restored"
    details = "".join(f" {path}: {note}" for path, note in itertools.islice(selection.notes.items(), 3))
    raise CannotStart(f"There is nothing to export from {collection.output}: {cause}.{details}")
