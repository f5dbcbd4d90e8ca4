"""A one-page gallery that opens from a disk, with no network."""

import itertools
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from ..metadata.dates import format_date
from ..photo import Photo
from ..records import OutputFile
from . import directory
from .context import ExportContext
from .destination import DirectoryDestination, WriteFile
from .selection import Selection, format_photo_name, get_directory_name, get_sort_key
from .templates import render_template

THUMBNAIL_SIDE = 400
THUMBNAIL_BYTES = 30_000


@dataclass
class Tile:
    """Its paths are relative to the gallery."""

    photo: Photo
    path: str
    thumbnail: str
    size: tuple[int, int]
    title: str
    caption: str
    details: str
    is_colorized: bool
    cutout: str = ""
    before: str = ""
    back: Tile | None = None


def estimate_files(selection: Selection) -> tuple[int, int]:
    file_count, byte_count = directory.estimate_files(selection)
    photo_count, multiplier = len(selection.photos), 2 if selection.options.before else 1
    return file_count + photo_count * multiplier + 1, byte_count * multiplier + photo_count * THUMBNAIL_BYTES


def write_export(context: ExportContext, destination: DirectoryDestination) -> None:
    photos = sorted(context.selection.photos, key=get_sort_key)
    tiles = list(filter(None, context.map_photos(lambda photo: _export_tile(context, destination, photo), photos)))
    context.result.exported = len(tiles)
    tiles = _attach_backs(tiles, context.selection)
    sections = [
        (name, list(group)) for name, group in itertools.groupby(tiles, lambda tile: get_directory_name(tile.photo))
    ]
    page = render_template(
        "gallery.html", title=context.title, sections=sections, tiles=tiles, format_photo_name=format_photo_name
    )
    destination.write_file("index.html", page)


def _attach_backs(tiles: list[Tile], selection: Selection) -> list[Tile]:
    """Return the tiles without the backs that their fronts' tiles now show."""
    by_key = {(tile.photo.photo_id, tile.photo.part): tile for tile in tiles}
    for tile in tiles:
        if back := selection.get_back(tile.photo):
            tile.back = by_key.get((back.photo_id, back.part))
    attached = {tile.back.path for tile in tiles if tile.back}
    return [tile for tile in tiles if tile.path not in attached]


def _export_tile(context: ExportContext, destination: DirectoryDestination, photo: Photo) -> Tile | None:
    file, *cutouts = context.selection.list_files(photo)

    def build_tile(write_file: WriteFile, sha256: str) -> dict[str, Any]:
        from .copies import create_copy_and_thumbnail

        copy, thumbnail = create_copy_and_thumbnail(photo, file, sha256, context.options, THUMBNAIL_SIDE)
        write_file(f"photos/{copy.name}", copy.data)
        write_file(f"thumbnails/{thumbnail.name}", thumbnail.data)
        description = copy.description
        date, people = format_date(description.date) if description.date else "", ", ".join(description.people or ())
        details = filter(None, (date, description.place, people, description.creator, description.rights))
        return {
            "size": copy.size,
            "title": description.title or "",
            "caption": description.caption or "",
            "details": " · ".join(details),
            "is_colorized": copy.is_colorized,
        }

    if not (entry := context.export_file(destination, photo, file, build_tile)):
        return None
    path, thumbnail_path = entry.files
    tile = Tile(photo, path, thumbnail_path, **entry.values)
    for cutout in cutouts:
        tile.cutout = directory.export_copy(context, destination, photo, cutout, "photos/")
    # The framing of a result that was edited in another program is unknown.
    is_edited = file.path in context.result.notes or file.path in context.result.problems
    if context.options.before and file.steps and not is_edited:
        tile.before = _export_before(context, destination, tile, file)
    return tile


def _export_before(context: ExportContext, destination: DirectoryDestination, tile: Tile, file: OutputFile) -> str:
    photo, name = tile.photo, f"before/{PurePosixPath(file.path).with_suffix('.jpg')}"
    corrections, errors = context.selection.get_corrections(photo), {}

    def build_before(write_file: WriteFile) -> None:
        from .copies import encode_image
        from .originals import load_before_image

        write_file(name, encode_image(load_before_image(photo, corrections, (tile.size[0], tile.size[1])), name).data)

    with context.record_problem(photo.source, errors):
        key = context.compute_key(name, file.sha256)
        if not destination.reuse_entry(key):
            destination.build_entry(key, build_before)
        if any(each.heals for each in context.selection.corrections.get(photo.photo_id, {}).values()):
            context.result.notes[file.path] = 'Its "before" picture shows what was healed away.'
        return name
    context.result.notes[file.path] = f"It has no slider, for want of {photo.source}. {errors[photo.source]}"
    return ""
