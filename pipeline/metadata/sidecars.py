"""Find and load the files beside a photo that describe it: XMP, Google Takeout JSON and Picasa's ini."""

import functools
import hashlib
import re
from collections.abc import Container, Iterable
from pathlib import Path
from typing import NamedTuple

SIDECAR_SUFFIXES = frozenset({".xmp", ".json", ".ini"})
MAX_SIDECAR_BYTES = 8_000_000
_PICASA_NAMES = ".picasa.ini", "Picasa.ini", "picasa.ini"
_TAKEOUT_STEM_LENGTH = 46
"""Takeout truncates a sidecar's name to this many characters before `.json`."""


class Sidecar(NamedTuple):
    suffix: str
    content: bytes | None
    """For Picasa, only the photo's own section. `None` if the file is unreadable or too large."""


def find_sidecars(name: str, sibling_names: Container[str]) -> tuple[str, ...]:
    """Return the names of the files that affect the photo `name`, in increasing precedence."""
    stem, dot, suffix = name.rpartition(".")
    stem, suffix = (stem, dot + suffix) if dot else (name, "")
    # Takeout names the sidecar of `a(1).jpg` `a.jpg(1).json`, and gives `a-edited.jpg` that of `a.jpg`.
    base, counter = re.fullmatch(r"(.*?)(?:-edited)?(\(\d+\))?", stem, re.DOTALL).groups("")  # pyright: ignore[reportOptionalMemberAccess]
    takeout_names = [
        f"{(photo_name + infix)[:_TAKEOUT_STEM_LENGTH]}{number}.json"
        for photo_name, number in ((name, ""), (base + suffix, counter))
        for infix in (".supplemental-metadata", "")
    ]
    groups = (
        _PICASA_NAMES,
        (f"{name}.supplemental-metadata.json", f"{name}.json", *takeout_names),
        (f"{name}.xmp", f"{name}.XMP", f"{stem}.xmp", f"{stem}.XMP"),
        (f"{stem[:-2]}{suffix}", f"{stem[:-2]}_a{suffix}") if stem.endswith("_b") else (),
    )
    found = (next((candidate for candidate in group if candidate in sibling_names), None) for group in groups)
    return tuple(filter(None, found))


def get_front_name(sidecar_names: Iterable[str]) -> str | None:
    """Return the photo among `sidecar_names`: FastFoto scans the back of `NAME.jpg` as `NAME_b.jpg`."""
    return next((name for name in sidecar_names if Path(name).suffix.lower() not in SIDECAR_SUFFIXES), None)


def load_sidecars(path: Path, sidecar_names: Iterable[str]) -> list[Sidecar]:
    sidecars = []
    for name in sidecar_names:
        sidecar_path = path.with_name(name)
        if (suffix := sidecar_path.suffix.lower()) not in SIDECAR_SUFFIXES:
            continue
        try:
            status = sidecar_path.stat()
            if status.st_size > MAX_SIDECAR_BYTES:
                sidecars.append(Sidecar(suffix, None))
            elif suffix != ".ini":
                sidecars.append(Sidecar(suffix, sidecar_path.read_bytes()))
            elif section := _load_picasa_sections(sidecar_path, status.st_size, status.st_ctime_ns).get(
                path.name.casefold()
            ):
                sidecars.append(Sidecar(suffix, section))
        except FileNotFoundError, IsADirectoryError:
            continue
        except PermissionError:
            sidecars.append(Sidecar(suffix, None))
    return sidecars


@functools.lru_cache(4)
def _load_picasa_sections(path: Path, *_cache_key: int) -> dict[str, bytes]:
    return split_picasa_sections(path.read_bytes())


def split_picasa_sections(content: bytes) -> dict[str, bytes]:
    """Return each section's lines by case-folded name, with a `person=` line for each face that has a contact."""
    _, *pieces = re.split(r"^\[(.*)\][ \t\r]*$", content.decode("utf-8-sig", "surrogateescape"), flags=re.MULTILINE)
    sections: dict[str, str] = {}
    for name, body in zip(pieces[::2], pieces[1::2], strict=True):
        sections[name.casefold()] = sections.get(name.casefold(), "") + body
    contacts = dict(re.findall(r"^(\w+)=([^;\r\n]+)", sections.get("contacts2", ""), re.MULTILINE))
    result = {}
    for name, body in sections.items():
        lines = re.findall(r"^(?:rotate|caption|keywords|geotag)=[^\r\n]*", body, re.MULTILINE)
        lines += [f"person={contacts[key]}" for key in re.findall(r"rect64\(\w+\),(\w+)", body) if key in contacts]
        result[name] = "\n".join(lines).encode(errors="surrogateescape")
    return result


def compute_sidecar_digest(path: Path, sidecar_names: tuple[str, ...]) -> str:
    """Hash what the sidecars contribute to the photo at `path`. Return an empty string if that is nothing."""
    inputs = load_sidecars(path, sidecar_names), get_front_name(sidecar_names) is not None
    return hashlib.sha256(repr(inputs).encode()).hexdigest() if any(inputs) else ""
