"""One ZIP file of copies for sharing."""

import contextlib
import stat
import time
import zipfile

from ..photo import Photo
from .context import ExportContext, get_export_time
from .copies import EncodedImage, create_copy
from .destination import FileDestination
from .directory import estimate_files
from .selection import Selection

__all__ = ["estimate_files", "write_export"]
MIN_TIMESTAMP, MAX_TIMESTAMP = (1980, 1, 1, 0, 0, 0), (2107, 1, 1, 0, 0, 0)
"""The range that ZIP can store."""


def write_export(context: ExportContext, destination: FileDestination) -> None:
    hashes, key = context.approve_all_files()
    if destination.previous and destination.previous.key == key:
        context.result.unchanged = len(hashes)
        context.result.exported = _count_approved_photos(context.selection, hashes)
        return

    def create_copies(photo: Photo) -> list[EncodedImage]:
        copies = []
        for file in context.selection.list_files(photo):
            if file.path in hashes:
                with context.record_problem(file.path):
                    copies.append(create_copy(photo, file, hashes[file.path], context.options))
        return copies

    export_time = get_export_time().timetuple()
    with destination.open_file() as file:
        # Entries are stored, since JPEG and PNG do not deflate.
        with zipfile.ZipFile(file, "w") as archive, contextlib.closing(context.map_photos(create_copies)) as batches:
            for copies in batches:
                context.result.exported += bool(copies)
                for copy in copies:
                    timestamp = time.localtime(copy.modified_ns / 1e9) if copy.modified_ns > 0 else export_time
                    entry = zipfile.ZipInfo(copy.name, min(max(timestamp[:6], MIN_TIMESTAMP), MAX_TIMESTAMP))
                    entry.external_attr = (stat.S_IFREG | 0o644) << 16
                    archive.writestr(entry, copy.data)
            names = set(archive.namelist())
        # The trailer is the archive's comment, whose length is the last field of the file.
        trailer = destination.format_trailer("" if context.result.problems else key, file.seek(0, 2))
        file.seek(-2, 2)
        file.write(len(trailer).to_bytes(2, "little") + trailer)
    if destination.previous:
        with zipfile.ZipFile(destination.path) as previous_archive:
            context.result.withdrawn = sorted(set(previous_archive.namelist()) - names)


def _count_approved_photos(selection: Selection, hashes: dict[str, str]) -> int:
    return sum(any(file.path in hashes for file in selection.list_files(photo)) for photo in selection.photos)
