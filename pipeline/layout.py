"""Paths within an output directory, and the naming rules for results."""

import itertools
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

STATE_DIRECTORY_NAME = ".albumen"
MANIFEST_NAME = "manifest.csv"
MAX_STEM_BYTES = 200
"""Leaves room for every suffix within the 255 bytes that file systems allow."""
RESULT_NAME_PATTERN = re.compile(
    r"_(?P<role>restored|cutout)(_(?P<part>p\d+(_print\d+)?|print\d+))?(_\d+)*\.(jpe?g|png|tiff?|webp|jp2)$",
    re.IGNORECASE,
)
_LINE_BREAK_PATTERN = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


def get_state_directory(output_directory: Path) -> Path:
    return output_directory / STATE_DIRECTORY_NAME


def get_journal_path(output_directory: Path) -> Path:
    return get_state_directory(output_directory) / "journal.sqlite"


def escape_surrogates(name: str) -> str:
    """Spell each byte of `name` that is not UTF-8 as in `%E9`."""
    return re.sub("[\ud800-\udfff]", lambda match: f"%{ord(match[0]) & 0xFF:02X}", name)


def fold_name(name: str) -> str:
    """Return a key that is equal for names that a case- or normalization-insensitive file system would confuse."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


def truncate_name(name: str, max_bytes: int) -> str:
    return name.encode()[:max_bytes].decode(errors="ignore")


def generate_numbered_names(name: str) -> Iterator[str]:
    return itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))


def generate_stems(source: str) -> Iterator[str]:
    """Yield candidate prefixes for the result paths of `source`: `a/001`, `a/001_tif`, `a/001_tif_2`, and so on."""
    path = PurePosixPath(_LINE_BREAK_PATTERN.sub("_", source))
    directories = [truncate_name(name, 255) for name in path.parent.parts]
    yield (stem := "/".join([*directories, truncate_name(path.stem, MAX_STEM_BYTES)]))
    yield from generate_numbered_names(f"{stem}_{path.suffix[1:6].lower() or 'file'}")


def format_part_name(page_index: int, print_number: int = 0) -> str:
    """Return `""` for the first page, otherwise a name such as `p2`, `print1` or `p2_print1`."""
    page = f"p{page_index + 1}" if page_index else ""
    return "_".join(filter(None, (page, f"print{print_number}" if print_number else "")))


def parse_part_name(part: str) -> tuple[int, int]:
    """Return `(page_index, print_number)`. `print_number` is 0 for a whole page."""
    page, number = re.search(r"p(\d+)", part), re.search(r"print(\d+)", part)
    return int(page[1]) - 1 if page else 0, int(number[1]) if number else 0


def generate_result_names(stem: str, role: str, part: str, suffix: str, *, has_template: bool) -> Iterator[str]:
    """Yield candidate paths, such as `a_restored_p2.tif`, `a_cutout.png` or `a_restored_2000.jpg` for `jpeg:2000`.

    A stem that came from a name template gets no `_restored`.
    """
    restored_stem = stem if has_template else f"{stem}_restored"
    role_stem = f"{restored_stem.removesuffix('_restored')}_cutout" if role == "cutout" else restored_stem
    base_name = "_".join(filter(None, (role_stem, part, role.partition(":")[2])))
    return (name + suffix for name in generate_numbered_names(base_name))
