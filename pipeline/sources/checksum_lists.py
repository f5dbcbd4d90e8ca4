"""Parse checksum lists as md5sum, BSD's md5, OpenSSL, certutil, PowerShell and BagIt write them."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from ..fixity import Checksum

MAX_LIST_BYTES = 256_000_000
MAX_LINE_LENGTH = 5000
_ALGORITHMS = {32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512"}
_ALGORITHM_PATTERN = "|".join(_ALGORITHMS.values())
_LIST_NAME_PATTERN = re.compile(
    rf"(.*\.|(check)?sums?[-_.]?)?({_ALGORITHM_PATTERN})(sums?)?(\.txt)?|checksums?\.txt", re.IGNORECASE | re.DOTALL
)
BAG_MANIFEST_PATTERN = re.compile(rf"(?P<tag>tag)?manifest-({_ALGORITHM_PATTERN})\.txt")
_DIGEST = "(?P<digest>" + "|".join(f"[0-9a-f]{{{length}}}" for length in reversed(_ALGORITHMS)) + ")"
_LINE_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<escaped>\\)?{_DIGEST}(?:(?:[ \t]+\*?|[,;])(?P<name>.+))?",
        rf"(?P<escaped>\\)?(?:MD|SHA)[-0-9]+ ?\((?P<name>.+)\) ?= ?{_DIGEST}",
        rf'"?(?:MD|SHA)[0-9]+[ ",]+{_DIGEST}[ ",]+(?P<name>.+?)"?',
        rf'"?(?P<name>.*?[^\s",;:=])"?[ \t,;:=]{{1,80}}{_DIGEST}',
    )
]
_CERTUTIL_PATTERN = re.compile(r"^\w+ hash of (?:file )?(.+):\s+((?:[0-9a-f]{2} ?){16,64})\s+CertUtil:.*", re.I | re.M)
_IGNORED_LINE_PATTERN = re.compile(r'[#;].*|[-\s]*|"?Algorithm\W+Hash\W+Path"?')


class ListEntry(NamedTuple):
    name: str
    """As written. Empty if the line holds only a digest."""
    checksum: Checksum


class ChecksumList(NamedTuple):
    entries: list[ListEntry]
    bad_line_numbers: list[int]


def is_checksum_file(name: str) -> bool:
    return not name.startswith("._") and bool(_LIST_NAME_PATTERN.fullmatch(name))


def read_checksum_list(path: Path) -> ChecksumList:
    """Raises `OSError`, or `ValueError` for a file that is too large or is not text."""
    if not path.is_file() or path.stat().st_size > MAX_LIST_BYTES:
        raise ValueError(f"it is not a regular file of at most {MAX_LIST_BYTES // 10**6} MB")
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), "surrogateescape")
    text = _CERTUTIL_PATTERN.sub(lambda match: f"{match[2].replace(' ', '')}  {match[1]}", text)
    result = ChecksumList([], [])
    for line_number, raw_line in enumerate(re.split("\r\n|\r|\n", text), 1):
        line = raw_line.strip(" \t")
        if len(line) > MAX_LINE_LENGTH:
            result.bad_line_numbers.append(line_number)
        elif _IGNORED_LINE_PATTERN.fullmatch(line):
            continue
        elif match := next(filter(None, (pattern.fullmatch(line) for pattern in _LINE_PATTERNS)), None):
            name, digest = match["name"] or "", match["digest"].lower()
            if match.groupdict().get("escaped"):
                name = re.sub(r"\\(.)", lambda escape: {"n": "\n", "r": "\r"}.get(escape[1], escape[1]), name)
            result.entries.append(ListEntry(name, Checksum(_ALGORITHMS[len(digest)], digest, path.name)))
        else:
            result.bad_line_numbers.append(line_number)
    return result


def decode_bag_path(name: str) -> str:
    """Undo the percent-encoding of RFC 8493, section 2.1.3."""
    return re.sub("%(0[AD]|25)", lambda match: chr(int(match[1], 16)), name, flags=re.IGNORECASE)
