"""A directory of copies for sharing, laid out like the output directory."""

from ..photo import Photo
from ..records import OutputFile
from .context import ExportContext
from .destination import DirectoryDestination, WriteFile
from .selection import Selection

JPEG_BYTES_PER_PIXEL = 0.3
PNG_BYTES_PER_PIXEL = 1.0


def count_copy_pixels(photo: Photo, max_side: int | None) -> float:
    longer_side = max(photo.width, photo.height, 1)
    return photo.width * photo.height * min(1, (max_side or longer_side) / longer_side) ** 2


def estimate_files(selection: Selection) -> tuple[int, int]:
    """Return the number of files and their estimated size in bytes."""
    sizes = [
        count_copy_pixels(photo, selection.options.size)
        * (PNG_BYTES_PER_PIXEL if file is photo.cutout else JPEG_BYTES_PER_PIXEL)
        for photo in selection.photos
        for file in selection.list_files(photo)
    ]
    return len(sizes), round(sum(sizes))


def write_export(context: ExportContext, destination: DirectoryDestination) -> None:
    def export_photo(photo: Photo) -> bool:
        names = [export_copy(context, destination, photo, file) for file in context.selection.list_files(photo)]
        return any(names)

    context.result.exported = sum(context.map_photos(export_photo))


def export_copy(
    context: ExportContext, destination: DirectoryDestination, photo: Photo, file: OutputFile, prefix: str = ""
) -> str:
    """Return the copy's path in the destination, or `""` if it could not be made."""

    def build_copy(write_file: WriteFile, sha256: str) -> None:
        from .copies import create_copy  # An export with nothing to rebuild does not load the imaging libraries.

        copy = create_copy(photo, file, sha256, context.options)
        write_file(prefix + copy.name, copy.data, copy.modified_ns)

    entry = context.export_file(destination, photo, file, build_copy)
    return next(iter(entry.files)) if entry else ""
