"""Dates that keep their precision, stored in the Extended Date/Time Format (EDTF, ISO 8601-2).

The forms are `1935`, `1935-06`, `1935-06-21`, `1935-06-21T10:30:00`, `1935~` (circa), `193X` (decade) and `1935/1938`.
"""

import re
from datetime import datetime

_MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_CIRCA = re.compile(r"(?:circa|ca?\.?|about|around|approx\.?|~)\s*(.+)|(.+?)\s*[~?]", re.IGNORECASE)
_RANGE = re.compile(r"(\d{4})\s*(?:[-–/]|to)\s*(\d{4})")
_DECADE = re.compile(r"(\d{3})(?:0['’]?s|[Xx-])")
_TIME = re.compile(r"(.+?)(?:T|,? )(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?([AaPp][Mm])?(Z|[+-]\d\d:\d\d)?")
_MAX_LENGTH = 64


def parse_date(text: str) -> str:
    """Convert a date as people type it to EDTF. Raise `ValueError` if it is ambiguous or invalid."""
    normalized = " ".join(text.split()).strip("[]")
    try:
        if len(normalized) > _MAX_LENGTH:
            raise ValueError("it is too long")
        if circa := _CIRCA.fullmatch(normalized):
            date = _parse_exact_date(circa[1] or circa[2]).partition("T")[0]
            return "/".join(f"{bound}~" for bound in date.split("/"))
        return _parse_exact_date(normalized)
    except ValueError as error:
        message = f'"{text[:_MAX_LENGTH]}" cannot be read as a date: {error}.'
        raise ValueError(f"{message} Write it like 1935, c. 1935, 1930s, June 1935 or 1935-06-21.") from None


def _parse_exact_date(text: str) -> str:
    if decade := _DECADE.fullmatch(text):
        return f"{decade[1]}X"
    if years := _RANGE.fullmatch(text.replace("~/", "/")):
        if years[1] > years[2]:
            raise ValueError("the range ends before it starts")
        return f"{years[1]}/{years[2]}"
    time = _TIME.fullmatch(text)
    numbers = _parse_calendar_date(time[1] if time else text)
    date = datetime(*(*numbers, 1, 1)[:3])  # pyright: ignore[reportArgumentType]
    if not time:
        return date.isoformat()[: 1 + 3 * len(numbers)]
    if len(numbers) < 3:
        raise ValueError("it has a time but no day")
    hour = int(time[2]) % 12 + 12 * (time[5].lower() == "pm") if time[5] else int(time[2])
    return date.replace(hour=hour, minute=int(time[3]), second=int(time[4] or 0)).isoformat() + (time[6] or "")


def _parse_calendar_date(text: str) -> list[int]:
    """Return the year, then the month and the day where they are stated."""
    if re.fullmatch(r"\d{8}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    tokens = re.split(r"[-/.:, ]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b( of\b)?", "", text.lower()).strip(". "))
    years = [token for token in tokens if re.fullmatch(r"\d{4}", token)]
    if len(years) != 1 or len(tokens) > 3:
        raise ValueError("it needs exactly one four-digit year")
    is_year_first = tokens[0] == years[0]
    tokens.remove(years[0])
    if not all(token.isdecimal() for token in tokens):
        tokens.sort(key=str.isdecimal)
        months = [index for index, name in enumerate(_MONTH_NAMES, 1) if name.lower().startswith(tokens[0])]
        if len(tokens[0]) < 3 or not months:
            raise ValueError(f'"{tokens[0]}" is not a month')
        tokens[0] = str(months[0])
    elif len(tokens) == 2 and not is_year_first:
        tokens.sort(key=int)
        if int(tokens[0]) < int(tokens[1]) <= 12:
            raise ValueError("the order of day and month is ambiguous")
    if not all(re.fullmatch(r"\d\d?", token) for token in tokens):
        raise ValueError("the month or the day is invalid")
    numbers = [int(token) for token in (*years, *tokens)]
    while len(numbers) > 1 and numbers[-1] == 0:  # IPTC and EXIF write an unknown month or day as 00.
        numbers.pop()
    return numbers


def format_date(date: str) -> str:
    """Format an EDTF date for display, in a form that `parse_date` accepts."""
    if date.endswith("~"):
        return f"c. {format_date(date.replace('~', ''))}"
    if date.endswith("X"):
        return f"{date[:3]}0s"
    if "/" in date or len(date) <= 4:
        return date.replace("/", "–")
    text = f"{date[8:10].lstrip('0')} {_MONTH_NAMES[int(date[5:7]) - 1]} {date[:4]}".lstrip()
    return f"{text}, {date[11:19].removesuffix(':00')}" if "T" in date else text


def get_sort_key(date: str) -> str:
    """Return the earliest date that the EDTF `date` covers, in plain ISO 8601 at its own precision."""
    return date.partition("/")[0].removesuffix("~").replace("X", "0")
