"""The user's corrections: one JSON file per photo, outside the journal so that they can be saved while a job runs."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Literal, override

from pydantic import AfterValidator, BaseModel, ValidationError

from ...control.durability import write_file_atomically
from ..errors import CannotStart
from ..layout import get_state_directory
from ..processing.corrections import NO_CORRECTIONS, Corrections

type CorrectionsByPart = Mapping[str, Corrections]


@functools.lru_cache(64)
def _intern_corrections(corrections: Corrections) -> Corrections:
    """Share equal values: most of a reviewed collection holds only `review="keep"`."""
    return corrections


class _CorrectionsFile(BaseModel):
    version: Literal[2]
    photo_id: str
    parts: dict[str, Annotated[Corrections, AfterValidator(_intern_corrections)]]


def parse_corrections_file[T: BaseModel](path: Path, file_type: type[T]) -> T:
    try:
        return file_type.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise CannotStart(
            f"The corrections in {path} are damaged or were made by a newer Albumen. Update Albumen, or move "
            "that file away to go on without them."
        ) from error


def get_provisional_id(source: str) -> str:
    """Return the key for corrections of a source that no job has found yet. No `photo_id` starts with `/`."""
    return f"/{source}"


def _get_file_name(photo_id: str) -> str:
    return f"{hashlib.sha256(photo_id.encode()).hexdigest()[:24]}.json"


class CorrectionStore:
    def __init__(self, output_directory: Path) -> None:
        self.directory = get_state_directory(output_directory) / "photo-corrections"

    def load_all(self) -> dict[str, CorrectionsByPart]:
        files = (parse_corrections_file(path, _CorrectionsFile) for path in self.directory.glob("*.json"))
        return {file.photo_id: file.parts for file in files}

    def compute_signature(self) -> str:
        """Return a digest that changes whenever any correction does, without reading the files."""
        digest = hashlib.sha256()
        with contextlib.suppress(FileNotFoundError), os.scandir(self.directory) as entries:
            for entry in entries:
                with contextlib.suppress(FileNotFoundError):
                    digest.update(repr((entry.name, entry.inode(), entry.stat().st_mtime_ns)).encode())
        return digest.hexdigest()

    def load(self, photo_id: str) -> dict[str, Corrections]:
        path = self.directory / _get_file_name(photo_id)
        return parse_corrections_file(path, _CorrectionsFile).parts if path.exists() else {}

    def create_loader(self) -> Callable[[str], dict[str, Corrections]]:
        """Return a `load` for many photos, which reads only the files that exist at the time of this call."""
        names = set(os.listdir(self.directory)) if self.directory.is_dir() else set()  # noqa: PTH208 (10x faster)
        return lambda photo_id: self.load(photo_id) if names and _get_file_name(photo_id) in names else {}

    def replace(self, photo_id: str, parts: CorrectionsByPart) -> None:
        path = self.directory / _get_file_name(photo_id)
        if parts := {part: corrections for part, corrections in parts.items() if corrections != NO_CORRECTIONS}:
            self.directory.mkdir(parents=True, exist_ok=True)
            file = _CorrectionsFile(version=2, photo_id=photo_id, parts=parts)
            write_file_atomically(path, file.model_dump_json(exclude_defaults=True))
        else:
            path.unlink(missing_ok=True)


class ScratchCorrectionStore(CorrectionStore):
    """Reads the stored corrections, and keeps changes in memory."""

    def __init__(self, output_directory: Path) -> None:
        super().__init__(output_directory)
        self._changes: dict[str, CorrectionsByPart] = {}

    @override
    def load_all(self) -> dict[str, CorrectionsByPart]:
        return super().load_all() | self._changes

    @override
    def load(self, photo_id: str) -> dict[str, Corrections]:
        return dict(self._changes[photo_id]) if photo_id in self._changes else super().load(photo_id)

    @override
    def replace(self, photo_id: str, parts: CorrectionsByPart) -> None:
        self._changes[photo_id] = parts
