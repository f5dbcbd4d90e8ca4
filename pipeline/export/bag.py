"""A BagIt bag of the results as they are, with the manifest and a PREMIS record.

The `bagit` library is not used: it changes the process's working directory, and would read every file twice.
"""

import hashlib
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ..errors import CannotStart, PhotoError
from ..layout import MANIFEST_NAME, escape_surrogates, fold_name, generate_numbered_names
from ..photo import Photo
from ..records import OutputFile
from ..stages.registry import FLAG_DESCRIPTIONS
from ..storage.manifest import generate_manifest_lines
from ..writers.registry import OUTPUT_FORMATS
from .bag_info import format_bag_info, read_bag_info
from .context import CHANGED_MESSAGE, ExportContext, get_export_time, get_version, translate_read_errors
from .destination import DirectoryDestination, FileRecord, WriteFile
from .selection import Selection
from .templates import render_template

CHUNK_BYTES = 1 << 22
_MEDIA_TYPES = {suffix: format.media_type for format in OUTPUT_FORMATS.values() for suffix in format.suffixes}
_UNSAFE_PATTERN = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029\\\\]|%(?=0[AD]|25)|\\s\\Z", re.IGNORECASE)
"""What validators take for a line break, a separator or an escape in a manifest's path."""


def _list_files(selection: Selection, photo: Photo) -> list[OutputFile]:
    return [*selection.list_files(photo), *(file for file in photo.copies.values() if file.state != "old")]


def estimate_files(selection: Selection) -> tuple[int, int]:
    sizes = [file.size for photo in selection.photos for file in _list_files(selection, photo)]
    if selection.options.masters:
        paths = {photo.source_path for photo in selection.photos if not photo.is_replaced}
        sizes += [path.stat().st_size for path in paths if path.is_file()]
    return len(sizes), sum(sizes)


def _add_hash_suffix(path: str, digest: str) -> str:
    return str(PurePosixPath(path).with_stem(f"{PurePosixPath(path).stem}_{digest[:8]}"))


def _get_payload_name(path: str) -> str:
    """Return `path`, or a unique variant of it without the characters of `_UNSAFE_PATTERN`."""
    safe_path = _UNSAFE_PATTERN.sub("_", path)
    return path if safe_path == path else _add_hash_suffix(safe_path, hashlib.sha256(path.encode()).hexdigest())


class _BagWriter:
    def __init__(self, context: ExportContext, destination: DirectoryDestination) -> None:
        self._context, self._destination, self._selection = context, destination, context.selection
        self.payload: dict[str, FileRecord] = {}
        self.masters: dict[str, str] = {}
        """The path in the bag of each master, by `photo_id`."""
        self.original_hashes: dict[str, str] = {}
        """For each edited result, by its path in the payload, the SHA-256 that it was written with."""
        photos = self._selection.photos
        taken = {
            fold_name(file.path.partition("/")[0]) for photo in photos for file in _list_files(self._selection, photo)
        }
        self._masters_directory = next(name for name in generate_numbered_names("masters") if name not in taken)
        self._first_photos = {photo.photo_id: photo for photo in reversed(photos)}
        # A replaced master keeps its name in the bag, where the last good copy of it may be.
        self._replaced_ids = {photo.source: photo.photo_id for photo in reversed(photos) if photo.is_replaced}

    def add_photo(self, photo: Photo) -> Photo:
        """Return `photo` as the bag's manifest describes it."""
        files = {file.path: self._add_result(photo, file) for file in _list_files(self._selection, photo)}
        if self._context.options.masters and self._first_photos[photo.photo_id] is photo:
            self._add_master(photo)
        problems = [
            f"{path} is not in this bag. {self._context.result.problems[path]}" for path in files if not files[path]
        ]
        return replace(
            photo,
            status="failed" if problems else photo.status,
            message=" ".join([photo.message, *problems]).strip(),
            restored=photo.restored and files.get(photo.restored.path),
            cutout=photo.cutout and files.get(photo.cutout.path),
            copies={role: bagged for role, file in photo.copies.items() if (bagged := files.get(file.path))},
        )

    def _add_result(self, photo: Photo, file: OutputFile) -> OutputFile | None:
        name = _get_payload_name(file.path)

        def copy_result(write_file: WriteFile, sha256: str) -> None:
            self._copy_file(photo.output_directory / file.path, write_file, f"data/{name}", sha256, CHANGED_MESSAGE)

        if not (entry := self._context.export_file(self._destination, photo, file, copy_result, rehash=True)):
            return None
        self.payload.update(entry.files)
        record = entry.files[f"data/{name}"]
        if record.sha256 != file.sha256:
            self.original_hashes[name] = file.sha256
        return file.model_copy(update={"path": name, "sha256": record.sha256, "size": record.size})

    def _add_master(self, photo: Photo) -> None:
        context, parts = self._context, self._selection.corrections.get(photo.photo_id, {}).values()
        if any(corrections.review == "reject" for corrections in parts):
            context.result.notes[photo.source] = "This master shows a rejected page or print, so it is left out."
            return
        if any(corrections.heals or corrections.crop for corrections in parts):
            context.result.notes[photo.source] = "This master shows what was healed or cropped away."
        name = f"data/{self._masters_directory}/{_get_payload_name(photo.source)}"
        if self._replaced_ids.get(photo.source, photo.photo_id) != photo.photo_id:
            name = _add_hash_suffix(name, photo.source_sha256)
        message = "This master has changed since it was restored."
        with context.record_problem(photo.source):
            key = context.compute_key(name, photo.source_sha256)
            entry = self._destination.reuse_entry(key, rehash=True) or self._destination.build_entry(
                key,
                lambda write_file: self._copy_file(photo.source_path, write_file, name, photo.source_sha256, message),
            )
            self.payload.update(entry.files)
            self.masters[photo.photo_id] = name

    def _copy_file(self, path: Path, write_file: WriteFile, name: str, sha256: str, mismatch_message: str) -> None:
        """The bytes are hashed as they are written, so that the bag's manifest describes the bag's own copy."""
        with translate_read_errors():
            file = path.open("rb")

        def read_chunks() -> Iterator[bytes]:
            with translate_read_errors():
                while chunk := file.read(CHUNK_BYTES):
                    self._context.check_cancelled()
                    yield chunk

        with file:
            status = os.fstat(file.fileno())
            if write_file(name, read_chunks(), status.st_mtime_ns, status.st_mode).sha256 != sha256:
                raise PhotoError(mismatch_message)


def write_export(context: ExportContext, destination: DirectoryDestination) -> None:
    selection, options = context.selection, context.options
    user_fields = read_bag_info(options.bag_info) if options.bag_info else []
    is_unfinished = _check_finished(context)
    if foreign_names := destination.list_foreign_files("data"):
        raise PhotoError(f"It holds {foreign_names[0]}, which Albumen did not write. Move it out of the bag.")
    writer = _BagWriter(context, destination)
    photos = list(context.map_photos(writer.add_photo))
    results = [(photo, file) for photo in photos for file in _list_files(selection, photo)]
    context.result.exported = len({(photo.photo_id, photo.part) for photo, _ in results})

    rows = sorted([*photos, *selection.unrestored], key=lambda photo: photo.source)
    name = f"data/{MANIFEST_NAME}"
    writer.payload[name] = destination.write_file(name, generate_manifest_lines(rows, selection.corrections))
    omissions = [f"{photo.source} ({photo.status})" for photo in rows if photo.status != "done" or not photo.restored]
    omissions += [
        f"{photo.source} (master)" for photo in photos if options.masters and photo.photo_id not in writer.masters
    ]
    fields = {
        "Bag-Software-Agent": f"Albumen {get_version()}",
        "Bagging-Date": str(get_export_time().date()),
        "External-Description": "Restored photographs. They are derivatives, and added colour is an estimate.",
        "Albumen-Scope": "selection" if selection.is_partial else "collection",
        "Albumen-Completeness": _describe_completeness(is_unfinished, bool(omissions)),
        "Payload-Oxum": f"{sum(record.size for record in writer.payload.values())}.{len(writer.payload)}",
    }
    # BagIt 1.0 requires `%` in a path to be escaped, which the Library of Congress's validator does not undo.
    # In 0.97 it is literal.
    bagit_version = "0.97" if any("%" in name for name in writer.payload) else "1.0"
    tag_files: dict[str, bytes | Iterable[bytes]] = {
        "bagit.txt": f"BagIt-Version: {bagit_version}\nTag-File-Character-Encoding: UTF-8\n".encode(),
        "bag-info.txt": format_bag_info(user_fields, fields),
        "manifest-sha256.txt": _format_manifest(writer.payload),
        "metadata/premis.xml": _render_premis(results, writer),
    }
    if omissions:
        context.result.notes["metadata/missing.txt"] = (
            f"The bag is incomplete. Files listed here: {len(set(omissions)):,}."
        )
        lines = (escape_surrogates(" ".join(omission.splitlines())) for omission in dict.fromkeys(omissions))
        tag_files["metadata/missing.txt"] = "".join(f"{line}\n" for line in lines).encode()
    records = {name: destination.write_file(name, content) for name, content in tag_files.items()}
    destination.write_file("tagmanifest-sha256.txt", _format_manifest(records))


def _check_finished(context: ExportContext) -> bool:
    """Return whether the job is unfinished, which is an error unless the options allow it."""
    selection = context.selection
    waiting = [photo.source for photo in (*selection.unrestored, *selection.photos) if photo.status == "waiting"]
    is_unfinished = bool(waiting) or context.collection.has_unfinished_job()
    if is_unfinished and not context.options.allow_incomplete:
        details = f", with {len(waiting):,} or more photos to go, such as {waiting[0]}" if waiting else ""
        raise CannotStart(
            f"The job in {context.collection.output} is unfinished{details}. Run it again to finish it, or add "
            "--allow-incomplete for a bag that lists what is missing."
        )
    return is_unfinished


def _describe_completeness(is_unfinished: bool, has_omissions: bool) -> str:
    if not is_unfinished and not has_omissions:
        return "complete"
    cause = "; the job was unfinished and may not have found every source" if is_unfinished else ""
    return f"incomplete{cause}{'; see metadata/missing.txt' if has_omissions else ''}"


def _format_manifest(records: dict[str, FileRecord]) -> bytes:
    return "".join(f"{record.sha256}  {name}\n" for name, record in sorted(records.items())).encode()


def _render_premis(results: list[tuple[Photo, OutputFile]], writer: _BagWriter) -> Iterator[bytes]:
    return render_template(
        "premis.xml",
        results=results,
        sources=list({photo.photo_id: photo for photo, _ in results}.values()),
        masters=writer.masters,
        payload=writer.payload,
        original_hashes=writer.original_hashes,
        create_uuid=lambda *names: uuid.uuid5(uuid.NAMESPACE_URL, f"urn:albumen:{names}"),
        get_media_type=lambda path: _MEDIA_TYPES.get(PurePosixPath(path).suffix.lower(), "application/octet-stream"),
        flag_descriptions=FLAG_DESCRIPTIONS,
    )
