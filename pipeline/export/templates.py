"""Render the templates in `assets/export`, with every value escaped."""

import re
from collections.abc import Iterator

import jinja2
from markupsafe import Markup

from ..layout import escape_surrogates
from .context import get_version

_INVALID_XML_PATTERN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _replace_invalid_characters(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return _INVALID_XML_PATTERN.sub("\ufffd", escape_surrogates(value))
    return value


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("albumen.assets", "export"),
    autoescape=True,
    finalize=_replace_invalid_characters,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render_template(name: str, **values: object) -> Iterator[bytes]:
    stream = _ENVIRONMENT.get_template(name).stream(version=get_version(), **values)
    stream.enable_buffering(1024)
    return map(str.encode, stream)
