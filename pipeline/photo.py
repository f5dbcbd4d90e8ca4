"""One result, or one source file that gave none: a row of the manifest."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .geometry import Geometry
from .metadata.description import Description
from .records import Outlines, OutputFile, ResultRecord, SourceRecord, Status

_STATE_MESSAGES = {
    "edited": "{path} was edited after Albumen wrote it, and is left as it is.",
    "blocking": "{path} was edited after Albumen wrote it, so it was not redone. Move it away to get a new result.",
    "damaged": "{path} is damaged. The next run sets it aside and writes it again.",
}
_STATE_FLAGS = {"edited": "edited", "blocking": "edited", "damaged": "damaged", "old": "old-cutout"}
REPLACED_FLAG, CHANGED_FLAG = "source-replaced", "source-changed"
STATE_FLAG_DESCRIPTIONS = {
    "edited": "The result was edited after Albumen wrote it.",
    "damaged": "The result's file is damaged, and the next run writes it again.",
    "old-cutout": "The cut-out was made from an earlier version of the result.",
    "duplicate": "Another scan of the same print is at least as good.",
    REPLACED_FLAG: "The scan that this was made from has since been replaced or damaged.",
    CHANGED_FLAG: "This scan replaced another of the same name. The earlier result is kept.",
}


@dataclass(frozen=True, slots=True)
class Photo:
    photo_id: str
    """With `part`, it identifies the photo, also after its source is renamed or moved."""
    source: str
    """The source's path within the tree that the output directory mirrors."""
    part: str
    """Empty, or which page or print of the source this is."""
    status: Status
    message: str
    flags: tuple[str, ...]
    source_sha256: str
    fixity: str
    """The algorithms of the delivered checksums that the source matched, such as `md5`."""
    restored: OutputFile | None
    cutout: OutputFile | None
    copies: Mapping[str, OutputFile]
    """Access copies, by a role such as `jpeg:2000`."""
    decisions: Mapping[str, str]
    width: int
    height: int
    outlines: Outlines
    geometry: Geometry | None
    description: Description | None
    recipe_id: int
    output_directory: Path
    source_directory: Path
    relative_path: str
    is_replaced: bool
    """`source_path` now holds another photo."""

    @property
    def source_path(self) -> Path:
        return self.source_directory / self.relative_path

    @property
    def output_path(self) -> Path | None:
        return self.output_directory / self.restored.path if self.restored else None

    @property
    def cutout_path(self) -> Path | None:
        return self.output_directory / self.cutout.path if self.cutout else None

    @property
    def colorizer(self) -> str:
        """Empty where no color was added."""
        return self.restored.model if self.restored else ""

    @property
    def matte(self) -> str:
        return self.cutout.model if self.cutout else ""


def create_photos(record: SourceRecord, output_directory: Path, source_directory: Path) -> tuple[Photo, ...]:
    results = record.results or [ResultRecord()]
    return tuple(create_photo(record, result, output_directory, source_directory) for result in results)


def create_photo(record: SourceRecord, result: ResultRecord, output_directory: Path, source_directory: Path) -> Photo:
    status, messages, flags = record.status, [record.message], []
    for role, file in result.files.items():
        flags += file.flags
        if file.state in _STATE_FLAGS and (file.state != "old" or role == "cutout"):
            flags.append(_STATE_FLAGS[file.state])
            messages.append(_STATE_MESSAGES.get(file.state, "").format(path=file.path))
        if file.state == "blocking" and status == "done":
            status = "skipped"
        if file.preferred_path:
            messages.append(
                f"{file.preferred_path} is not Albumen's and is left as it is, so the result is {file.path}."
            )
    if best_scan := result.links.get("duplicate_of"):
        flags.append("duplicate")
        messages.append(f"It seems to be the same print as {best_scan}, which is the better scan.")
    if record.is_replaced:
        flags.append(REPLACED_FLAG)
        messages.append(f"The source {record.source} has changed since this result was made. The result is kept.")
    elif record.predecessor:
        flags.append(CHANGED_FLAG)
        messages.append(
            f"The source {record.source} has changed, so it counts as a new photo. "
            f"The earlier result is kept as {record.predecessor}."
        )
    return Photo(
        record.photo_id,
        record.source,
        result.part,
        status,
        " ".join(filter(None, messages)),
        tuple(dict.fromkeys(flags)),
        record.sha256,
        ";".join(sorted({checksum.algorithm for checksum in record.verified_checksums})),
        result.files.get("restored"),
        result.files.get("cutout"),
        {role: file for role, file in result.files.items() if ":" in role},
        result.decisions | result.links,
        result.width,
        result.height,
        result.outlines,
        result.geometry,
        result.description,
        record.recipe_id,
        output_directory,
        source_directory,
        record.path,
        record.is_replaced,
    )
