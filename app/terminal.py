"""Terminal output. File names are never interpreted as markup, escape codes or line breaks."""

import json
import re
import sys
from typing import Annotated

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def escape_control_characters(text: str) -> str:
    return re.sub("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def print_line(text: str = "", *, error: bool = False) -> None:
    stream = sys.stderr if error else sys.stdout
    encoded = escape_control_characters(text).encode(stream.encoding, "backslashreplace")
    print(encoded.decode(stream.encoding), file=stream, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=str), flush=True)


def format_size(byte_count: float) -> str:
    if byte_count >= 1e9:
        return f"{byte_count / 1e9:,.1f} GB"
    return f"{byte_count / 1e6:,.{0 if byte_count >= 1e7 else 1}f} MB"


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.{0 if seconds >= 10 else 1}f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
