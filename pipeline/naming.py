"""Templates for the names of results, such as `{stem}_sv` or `{identifier}_{sequence:04}`."""

import ntpath
import re
import string
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from .errors import CannotStart
from .layout import MAX_STEM_BYTES, escape_surrogates, fold_name, truncate_name

MAX_NAMED_COUNT = 10
MAX_TEMPLATE_LENGTH = 500
_UNSAFE_PATTERN = re.compile('[\x00-\x1f\x7f\x85\u2028\u2029/\\\\<>:"|?*]')


class NameInputs(NamedTuple):
    source_name: str
    """As in the manifest."""
    source_path: Path
    sequence: int
    fields: Mapping[str, str]
    """The cells of its catalogue row."""


def fold_field_name(name: str) -> str:
    """Return `accession_no` for `Accession No.`."""
    return re.sub(r"[\W_]+", "_", fold_name(name)).strip("_")


def get_natural_sort_key(name: str) -> list[str | int]:
    """Return a key that sorts `2` before `10`."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split("([0-9]+)", name.casefold()))]


def validate_template(text: str) -> str:
    """Return `text`, or raise `ValueError` with the cause. Which fields exist depends on the catalogue."""
    if len(text) > MAX_TEMPLATE_LENGTH:
        raise ValueError(f"it is longer than {MAX_TEMPLATE_LENGTH} characters")
    try:
        pieces = list(string.Formatter().parse(text))
    except ValueError:
        raise ValueError("its braces do not match") from None
    for _, name, width, conversion in pieces:
        if name is not None and (conversion or not re.fullmatch(r"\w[\w -]*\.?", name)):
            raise ValueError("a field must be a name in braces, such as {stem}")
        if width and not (fold_field_name(name or "") == "sequence" and re.fullmatch(r"0?\d{1,2}d?", width)):
            raise ValueError("only the sequence takes a width, as in {sequence:04}")
    outline = "".join(literal + ("x" if name else "") for literal, name, _, _ in pieces)
    if ntpath.splitroot(outline)[2] != outline or ".." in re.split(r"[/\\]", outline):
        raise ValueError("the path would leave the output folder")
    if match := _UNSAFE_PATTERN.search(outline.replace("/", "")):
        raise ValueError(f"a file name cannot hold {match[0]!r}")
    if re.search(r"\.(jpe?g|png|tiff?|webp|jp2)\Z", outline, re.IGNORECASE):
        raise ValueError("leave out the extension, which --format decides")
    _check_components(outline.split("/"))
    return text


def _check_components(components: Iterable[str]) -> None:
    for component in components:
        if not component or component.startswith(".") or ntpath.isreserved(component):
            raise ValueError(f"{component!r} is an empty, hidden or reserved name")


class NameTemplate:
    def __init__(self, text: str) -> None:
        self.text = validate_template(text)
        self._pieces = [
            (literal, fold_field_name(name or ""), int((width or "0").rstrip("d")))
            for literal, name, width, _ in string.Formatter().parse(text)
        ]

    def format_stem(self, inputs: NameInputs) -> str:
        """Return the result's path in the output directory, without part and extension. Raises `ValueError`.

        A template without `/` keeps the source's subdirectory. One with `/` is the whole path.
        """
        source = PurePosixPath(inputs.source_name)
        values = {
            **inputs.fields,
            "stem": source.stem,
            "ext": source.suffix[1:],
            "folder": escape_surrogates(inputs.source_path.parent.name),
            "sequence": str(inputs.sequence),
        }
        text = "".join(
            literal + (_get_field(values, name).zfill(width) if name else "") for literal, name, width in self._pieces
        )
        components = [truncate_name(component, MAX_STEM_BYTES).strip().rstrip(".") for component in text.split("/")]
        _check_components(components)
        directories = () if "/" in self.text else source.parent.parts
        return "/".join([*(re.sub("[\n\r\x85\u2028\u2029]", "_", name) for name in directories), *components])

    def check_names(self, sources: Iterable[NameInputs], taken_stems: Mapping[str, str]) -> None:
        """Raise `CannotStart` unless each source gets its own stem. `taken_stems` maps stems in use to source names."""
        owners, errors = {fold_name(stem): name for stem, name in taken_stems.items()}, []
        for inputs in sources:
            try:
                stem = self.format_stem(inputs)
            except ValueError as error:
                errors.append(f"{inputs.source_name}: {error}")
                continue
            if (owner := owners.setdefault(fold_name(stem), inputs.source_name)) != inputs.source_name:
                errors.append(f"the names of {owner} and {inputs.source_name} clash as {stem}")
        if errors:
            excess = f"; and {len(errors) - MAX_NAMED_COUNT:,} more" if len(errors) > MAX_NAMED_COUNT else ""
            raise CannotStart(f"--name {self.text} cannot be used: {'; '.join(errors[:MAX_NAMED_COUNT])}{excess}.")


def _get_field(values: Mapping[str, str], name: str) -> str:
    if name not in values:
        raise ValueError(f"{{{name}}} is not stem, ext, folder, sequence or a filled cell of its catalogue row")
    if ".." in re.split(r"[/\\]", values[name]):
        raise ValueError(f"{{{name}}} is {values[name]!r}, a path that would leave the output folder")
    return _UNSAFE_PATTERN.sub("_", values[name].strip("/\\"))
