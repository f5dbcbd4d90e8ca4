"""Process one source file into synced temporary files."""

import contextlib
import hashlib
import io
import os
import secrets
import sys
from collections.abc import Buffer, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from ...control.durability import replace_file, sync_file
from ..filesystem import classify_read_error, classify_write_error
from ..fixity import verify_content
from ..metadata.description import Description
from ..metadata.lineage import Lineage
from ..readers.reading import read_header
from ..readers.source_file import SourceFile
from ..records import OutputFile, ResultRecord
from ..stages.frame import Frame
from ..stages.registry import STAGES
from ..writers.registry import get_output_suffix
from ..writers.writing import write_image
from .cache_key import compute_cache_keys
from .costs import estimate_peak_bytes
from .recipe import dump_portable_recipe
from .runner import StageRunner, decode_frame
from .task import Task, TaskCancelled, TaskContext, TaskResult

MAX_UNSYNCED_FILES = 4
"""Each stays open until it is synced."""


def process_source(task: Task, context: TaskContext) -> TaskResult:
    """Raises `PhotoError` or `StorageLost`, and then leaves no file that it has not reported."""
    result, recipe = TaskResult(task.task_id), task.settings.recipe
    runner = StageRunner(
        task.settings,
        task.corrections,
        context.run_model,
        lambda part, role: role == "restored" or (part, role) not in task.current_outputs,
    )
    with _OutputWriter(task, context) as writer:
        with SourceFile(task.source_path) as source, contextlib.ExitStack() as reservation:
            with _measure_reading(task, context):
                # The size and time are taken before the read, so that a file that is still growing is done again.
                result.size, result.modified_ns = source.stat.st_size, source.stat.st_mtime_ns
                header = read_header(source)
                byte_count = estimate_peak_bytes(header, source.size, recipe, task.corrections.values())
                pixel_count = max(page.pixel_count for page in header.pages)
                reservation.enter_context(context.reserve_memory(byte_count, pixel_count))
                result.source_sha256 = source.sha256
                if task.checksums:
                    verify_content(source.read_buffer(), task.checksums, source.sha256)
            for page_index in range(len(header.pages)):
                with _measure_reading(task, context, "decoding"):
                    page = decode_frame(source, page_index)
                if task.description:
                    page.image.metadata = page.image.metadata.with_description(task.description)
                description = page.image.metadata.description
                is_last = page_index == len(header.pages) - 1
                if is_last:
                    source.close()
                with context.measure_step("processing"):
                    for frame in runner.run_stages(page, STAGES):
                        writer.write_frame(frame, result, description)
                        del frame
                del page
                if not is_last:
                    context.report_page(result.source_sha256, writer.finish_page())
        # The memory reservation has ended, so the next photo is processed while this one waits for the disk.
        result.results = writer.finish_page()
    return result


@contextlib.contextmanager
def _measure_reading(task: Task, context: TaskContext, step: str = "reading") -> Iterator[None]:
    try:
        with context.measure_step(step):
            yield
    except OSError as error:
        raise classify_read_error(error, task.source_path) from error


class _TimedFile(io.FileIO):
    """Separates disk time from encoding time, and lets a cancellation interrupt a long write."""

    context: TaskContext

    def write(self, data: Buffer) -> int:
        with self.context.measure_step("saving"):
            return super().write(data)


class _OutputWriter(contextlib.AbstractContextManager["_OutputWriter"]):
    """Writes the frames of one page at a time. On exit it deletes the files of an unfinished page."""

    def __init__(self, task: Task, context: TaskContext) -> None:
        self._task, self._context = task, context
        self._records: dict[str, ResultRecord] = {}
        self._paths: list[Path] = []
        self._unsynced_files: list[IO[bytes]] = []
        self._renames: list[tuple[Path, Path, int | None]] = []

    def __exit__(self, *exception: object) -> None:
        for file in self._unsynced_files:
            with contextlib.suppress(OSError, TaskCancelled):
                file.close()
        for path in self._paths:
            with contextlib.suppress(OSError):
                path.unlink()

    def write_frame(self, frame: Frame, source: TaskResult, description: Description) -> None:
        if frame.role == "restored":
            self._records[frame.part] = ResultRecord(
                part=frame.part,
                width=frame.pixels.shape[1],
                height=frame.pixels.shape[0],
                kind=frame.kind,
                fingerprint=frame.fingerprint,
                quality=frame.quality,
                monochrome=frame.monochrome,
                outlines=frame.outlines,
                geometry=frame.geometry,
                description=description or None,
                decisions=frame.decisions,
            )
        if (frame.part, frame.role) not in self._task.current_outputs:
            with self._measure_saving():
                self._records[frame.part].files[frame.role] = self._write_file(frame, source)

    def finish_page(self) -> list[ResultRecord]:
        with self._measure_saving():
            self._sync_files()
        records, self._records, self._paths = list(self._records.values()), {}, []
        return records

    def _write_file(self, frame: Frame, source: TaskResult) -> OutputFile:
        task, metadata = self._task, frame.image.metadata
        cache_key = compute_cache_keys(task.settings, frame.part, task.corrections, frame.monochrome)[frame.role]
        lineage = Lineage(
            source_name=task.source_name,
            source_sha256=source.source_sha256,
            steps=tuple(frame.steps),
            models=tuple(dict.fromkeys(frame.models)),
            color_estimated=bool(frame.colorizer) or metadata.is_color_estimated,
            filled_share=float(frame.decisions.get("filled", 0)),
            part=frame.part,
            role=frame.role,
            cache_key=cache_key,
            recipe=dump_portable_recipe(task.settings.recipe),
        )
        path = self._context.temporary_directory / secrets.token_hex(8)
        file = self._create_file(path)
        with self._context.measure_step("encoding"):
            format_name = write_image(file, replace(frame.get_row_source(), lineage=lineage), frame.output_format)
        file.seek(0)
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()  # pyright: ignore[reportArgumentType]
        if sys.platform == "linux":
            # Starts the write-back without waiting for it.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        # Only the writer knows the final format, since it falls back to PNG when the metadata does not fit.
        suffix = get_output_suffix(format_name, task.source_path.suffix if frame.role == "restored" else "")
        # A scan with no date in its metadata is dated by its file.
        self._renames.append(
            (path, path.with_suffix(suffix), None if metadata.description.date else source.modified_ns)
        )
        return OutputFile(
            path=path.name + suffix,
            cache_key=cache_key,
            sha256=sha256,
            size=file.seek(0, os.SEEK_END),
            written=datetime.now(UTC).isoformat(timespec="seconds"),
            model=frame.models[-1] if frame.role == "cutout" else frame.colorizer,
            flags=tuple(frame.flags),
            steps=tuple(frame.steps),
        )

    def _create_file(self, path: Path) -> IO[bytes]:
        if len(self._unsynced_files) >= MAX_UNSYNCED_FILES:
            self._sync_files()
        raw_file = _TimedFile(path, "x+")
        raw_file.context = self._context
        self._paths.append(path)
        self._unsynced_files.append(io.BufferedRandom(raw_file, 1 << 20))
        return self._unsynced_files[-1]

    def _sync_files(self) -> None:
        for file, (path, final_path, modified_ns) in zip(self._unsynced_files, self._renames, strict=True):
            sync_file(file.fileno())
            file.close()
            self._paths.append(final_path)
            replace_file(path, final_path)
            if modified_ns is not None:
                # Some shares refuse to set times.
                with contextlib.suppress(OSError):
                    os.utime(final_path, ns=(modified_ns, modified_ns))
        self._unsynced_files, self._renames = [], []

    @contextlib.contextmanager
    def _measure_saving(self) -> Iterator[None]:
        try:
            with self._context.measure_step("saving"):
                yield
        except OSError as error:
            raise classify_write_error(error, self._context.output_directory) from error
