"""The journal's record of one source file and of the files written for it."""

import os
from collections.abc import Iterator
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field

from .fixity import Checksum
from .geometry import Geometry, Outline
from .metadata.description import Description

type Status = Literal["waiting", "done", "failed", "skipped"]
type Outlines = tuple[Outline, ...]

STALE_CACHE_KEY = "stale."
"""Matches no settings."""
UNKNOWN_CACHE_KEY = "unknown."
"""For a result whose settings were lost with the journal. It counts as the work of an earlier release."""


class FileSignature(NamedTuple):
    """The `stat` fields that, while unchanged, stand in for a file's hash."""

    size: int = 0
    modified_ns: int = 0
    changed_ns: int = 0
    inode: int | None = None
    """`None` where it was never recorded. `changed_ns` is then an upper bound."""

    @classmethod
    def from_stat(cls, status: os.stat_result) -> Self:
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)

    def matches(self, current: Self) -> bool:
        if self.inode is None:
            return self[:2] == current[:2] and current.changed_ns <= self.changed_ns
        return self == current


class OutputFile(BaseModel):
    path: str
    """Relative to the output directory, with `/`. In a worker's result: a name in the temporary directory."""
    cache_key: str = ""
    sha256: str
    size: int = 0
    written: str = ""
    """The time of processing, in ISO 8601."""
    model: str = ""
    flags: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    metadata_key: str | None = ""
    """A digest of the sidecars and catalogue values that it embeds. `None` where it was never recorded."""
    signature: FileSignature = FileSignature()
    """Of the file at `path` when `state` was determined."""
    state: Literal["", "edited", "blocking", "damaged", "missing", "old"] = ""
    """`blocking` is edited and stale. `damaged` no longer decodes. `old` is stale and no longer requested."""
    preferred_path: str = ""
    """The path that it would have had, if a foreign file had not occupied it."""
    is_unverified: bool = False
    """`sha256` was taken when the journal was rebuilt, so the file may hold an edit."""

    @property
    def is_edited(self) -> bool:
        return self.state in ("edited", "blocking")


class ResultRecord(BaseModel):
    """One page, or one print cut from a page."""

    part: str = ""
    width: int = 0
    height: int = 0
    kind: Literal["photo", "sheet", "document"] = "photo"
    monochrome: bool | None = None
    outlines: Outlines = ()
    """The corners of its prints, if it is a sheet."""
    geometry: Geometry | None = None
    description: Description | None = None
    """The source's own, before the user's corrections."""
    decisions: dict[str, str] = Field(default_factory=dict)
    """What the stages decided. Each key is a column of the manifest."""
    fingerprint: str = ""
    """For finding other scans of the same print. `quality` ranks them."""
    quality: float = 0
    links: dict[str, str] = Field(default_factory=dict)
    """The source names of related photos, as `back`, `front` and `duplicate_of`. Each key is a manifest column."""
    files: dict[str, OutputFile] = Field(default_factory=dict)
    """By role: `restored`, `cutout`, or an access copy such as `jpeg:2000`."""


class CatalogValues(BaseModel):
    description: Description = Description()
    settings: tuple[tuple[str, str], ...] = ()
    """Overrides of the recipe, as the cells give them."""


class SourceRecord(BaseModel):
    """One photo. Its `sha256` never changes once it has results: other content at its path is another photo."""

    photo_id: str
    """The prefix of its result paths, which is unique and never changes."""
    source: str
    """Its current name in the manifest."""
    row_id: int = Field(default=0, exclude=True)
    root_id: int = Field(default=0, exclude=True)
    path: str = Field(default="", exclude=True)
    """Relative to the source root. It may hold surrogates, so it is stored outside the JSON."""
    signature: FileSignature = FileSignature()
    sha256: str = ""
    metadata_key: str = ""
    """The `OutputFile.metadata_key` that a file written now would have: the sidecars' digest, `+`, the catalogue's."""
    status: Status = "waiting"
    message: str = ""
    recipe_id: int = 0
    template: str | None = ""
    """The name template behind `photo_id`. `None` if the file was unusable when found, and so was given no stem."""
    catalog: CatalogValues | None = None
    checksums: tuple[Checksum, ...] = ()
    """What the lists beside the source state."""
    verified_checksums: tuple[Checksum, ...] = ()
    is_replaced: bool = False
    """`path` now holds other content."""
    predecessor: str = ""
    """The result of the photo that `path` held before this one."""
    results: list[ResultRecord] = Field(default_factory=list)
    superseded: list[OutputFile] = Field(default_factory=list)
    """Files that are no longer results, such as after a change of format. They are never deleted."""

    def iterate_files(self) -> Iterator[OutputFile]:
        return (file for result in self.results for file in result.files.values())
