"""The fields of `bag-info.txt`, as in RFC 8493, section 2.2.2."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from ..errors import CannotStart

MAX_FILE_BYTES = 1_000_000
_COMPUTED_LABELS = {"payload-oxum", "bag-size", "albumen-scope", "albumen-completeness"}
"""Values from an older bag's file would be false of the new bag."""


def read_bag_info(path: Path) -> list[tuple[str, str]]:
    """Return the labels and values in order. A label may repeat, and an indented line continues a value."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise CannotStart(f"--bag-info {path} is larger than {MAX_FILE_BYTES:,} bytes.")
        lines = data.decode(json.detect_encoding(data)).splitlines()
    except OSError as error:
        raise CannotStart(f"--bag-info {path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise CannotStart(f"--bag-info {path} is not UTF-8 text. Save it again as UTF-8.") from error
    fields: list[tuple[str, list[str]]] = []
    for line_number, line in enumerate(lines, 1):
        if not line.strip() or line.startswith("#"):
            continue
        if fields and line[0].isspace():
            fields[-1][1].append(line.strip())
        elif match := re.fullmatch(r"([^:]+):(.*)", line.strip()):
            fields.append((match[1].strip(), [match[2].strip()]))
        else:
            raise CannotStart(f"Line {line_number} of --bag-info {path} is not of the form 'Label: value'.")
    return [(label, "\n  ".join(values)) for label, values in fields if label.lower() not in _COMPUTED_LABELS]


def format_bag_info(user_fields: list[tuple[str, str]], default_fields: Mapping[str, str]) -> bytes:
    user_labels = {label.lower() for label, _ in user_fields}
    fields = [*user_fields, *(field for field in default_fields.items() if field[0].lower() not in user_labels)]
    return "".join(f"{label}: {value}\n" for label, value in fields).encode()
