"""What a BagIt bag states about its own files (RFC 8493)."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from ..fixity import Checksum
from .checksum_lists import BAG_MANIFEST_PATTERN, decode_bag_path, read_checksum_list

BAG_DECLARATION = "bagit.txt"


@dataclass
class BagContents:
    """Paths are relative to the bag."""

    checksums: dict[str, list[Checksum]] = field(default_factory=dict)
    """Of the payload and the tag files."""
    unlisted: list[str] = field(default_factory=list)
    """Payload files that a payload manifest omits."""
    defects: list[str] = field(default_factory=list)
    """A sentence for each other way in which the bag is invalid."""


def is_bag(directory: Path) -> bool:
    """A bag that has lost its declaration is still recognized, by its manifests."""
    has_manifest = any(BAG_MANIFEST_PATTERN.fullmatch(path.name) for path in directory.glob("*manifest-*.txt"))
    return (directory / BAG_DECLARATION).is_file() or (has_manifest and (directory / "data").is_dir())


def read_bag(directory: Path) -> BagContents:
    contents = BagContents()
    files = (path for path in (directory / "data").rglob("*") if not path.is_dir())
    payload = {path.relative_to(directory).as_posix(): path for path in files}
    if not re.match(rb"BagIt-Version: *\d+\.\d+", _read_tag_file(directory / BAG_DECLARATION)):
        contents.defects.append(f"The bag's {BAG_DECLARATION} is missing or declares no version.")
    matches = [match for name in sorted(os.listdir(directory)) if (match := BAG_MANIFEST_PATTERN.fullmatch(name))]  # noqa: PTH208
    if all(match["tag"] for match in matches):
        contents.defects.append("The bag has no payload manifest, so its payload was not checked.")
    unlisted = set[str]()
    for match in matches:
        names = _add_manifest(directory / match[0], contents)
        if not match["tag"]:
            unlisted |= payload.keys() - names
    contents.unlisted = sorted(unlisted)
    oxum = re.search(rb"^Payload-Oxum:\s*(\d+\.\d+)", _read_tag_file(directory / "bag-info.txt"), re.MULTILINE)
    actual_oxum = f"{sum(path.stat().st_size for path in payload.values() if path.is_file())}.{len(payload)}"
    if oxum and oxum[1].decode() != actual_oxum:
        contents.defects.append(f"The bag's Payload-Oxum is {oxum[1].decode()}, but its payload gives {actual_oxum}.")
    return contents


def _read_tag_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _add_manifest(path: Path, contents: BagContents) -> set[str]:
    """Return the paths that the manifest lists."""
    try:
        entries, bad_line_numbers = read_checksum_list(path)
    except (OSError, ValueError) as error:
        contents.defects.append(f"{path.name} cannot be read: {getattr(error, 'strerror', error)}.")
        return set()
    if bad_line_numbers:
        contents.defects.append(f"Line {bad_line_numbers[0]} of {path.name} is not a checksum and a path.")
    names = set[str]()
    for listed_name, checksum in entries:
        name = listed_name.removeprefix("./")
        if not name or PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
            contents.defects.append(f"{path.name} lists {name!r}, which is outside the bag and was not checked.")
            continue
        if "%" in name and not os.path.lexists(path.parent / name):
            name = decode_bag_path(name)
        names.add(name)
        contents.checksums.setdefault(name, []).append(checksum)
    return names
