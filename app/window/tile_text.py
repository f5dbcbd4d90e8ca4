"""The titles and messages that describe a tile."""

import posixpath
import re

from ...pipeline.layout import parse_part_name
from ...pipeline.metadata.dates import format_date
from ...pipeline.metadata.description import Description
from ...pipeline.photo import STATE_FLAG_DESCRIPTIONS
from ...pipeline.stages.registry import FLAG_DESCRIPTIONS
from .state.tile import Tile
from .text import tr

FLAG_MESSAGES = FLAG_DESCRIPTIONS | STATE_FLAG_DESCRIPTIONS
_TECHNICAL_DETAIL = re.compile(r" \((?:(?!\. ).)*\)(?=\.(?: |$))")


def format_title(tile: Tile) -> str:
    page_index, print_number = parse_part_name(tile.part)
    name = posixpath.basename(tile.source_name)
    segments = [posixpath.splitext(name)[0] if tile.part else name]
    if page_index:
        segments.append(tr("page {}").format(page_index + 1))
    if print_number:
        segments.append(tr("print {}").format(print_number))
    return " · ".join(segments)


def format_failure(message: str) -> str:
    """Remove the decoder's own words, which a failure message gives in parentheses at the end of a sentence."""
    return _TECHNICAL_DETAIL.sub("", message)


def format_description(description: Description, max_length: int = 400) -> str:
    date = description.date and format_date(description.date)
    fields = description.caption or description.title, ", ".join(description.people or ()), description.place, date
    text = " · ".join(filter(None, fields))
    return text if len(text) <= max_length else f"{text[:max_length]}…"


def list_flag_messages(flags: tuple[str, ...]) -> list[str]:
    return [tr(FLAG_MESSAGES.get(flag, flag)) for flag in flags]
