"""The syntax and the limits of a recipe file. Every fault is a `ValueError` with a short message."""

import codecs
import json
import re
import tomllib
from pathlib import Path
from typing import Any

MAX_FILE_BYTES = 10_000_000
MAX_TOML_CHARACTERS = 100_000
"""Only a ComfyUI workflow, which is JSON, has a reason to be longer."""
MAX_SETTING_COUNT = 200
MAX_VALUE_LENGTH = 4096
MAX_DEPTH = 64
MAX_MESSAGE_LENGTH = 400

_STRING_PATTERN = re.compile(r'"(?:[^"\\\n]|\\.)*+"?')
_SYNTAX_CAUSES = {
    r"^\s*```": "is a Markdown code fence (```). Delete it",
    r"[\u00a0\u2000-\u200b\u202f\u3000]": "has a non-breaking or other special space. Replace it with an ordinary one",
    r"[“”‘’]": 'has curly quotation marks. Replace them with straight ones (")',
}
_JSON_SYNTAX_CAUSES = _SYNTAX_CAUSES | {r"//|/\*|#": "has a comment, which JSON does not allow. Delete it"}


def read_recipe_file(path: Path) -> dict[str, Any]:
    from . import comfyui

    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"it is too large to be a recipe (the limit is {MAX_FILE_BYTES // 10**6} MB)")
    try:
        # Windows PowerShell writes UTF-16, and Notepad may write a byte order mark.
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
        document = _parse_document(text)
        settings = comfyui.convert_workflow(document) if comfyui.is_workflow(document) else document
    except UnicodeDecodeError as error:
        raise ValueError("it is not UTF-8 text. Save it again as UTF-8") from error
    except ValueError as error:
        raise ValueError(str(error)[:MAX_MESSAGE_LENGTH]) from error
    if not 0 < len(settings) <= MAX_SETTING_COUNT:
        raise ValueError(
            f"it has {len(settings):,} settings (the limit is {MAX_SETTING_COUNT})"
            if settings
            else "it holds no settings"
        )
    for name, value in settings.items():
        if isinstance(value, str | list | dict) and len(value) > MAX_VALUE_LENGTH:
            raise ValueError(f"the value of {name[:60]} is {len(value):,} long (the limit is {MAX_VALUE_LENGTH:,})")
    normalized = {name.replace("-", "_"): value for name, value in settings.items()}
    if len(normalized) < len(settings):
        raise ValueError("a setting is given twice, once with - and once with _")
    return normalized


def format_recipe_file(values: dict[str, Any], suffix: str) -> str:
    import tomli_w

    if suffix.lower() == ".json":
        return json.dumps(values, indent=2, ensure_ascii=False) + "\n"
    return "# An Albumen recipe, for `albumen restore --recipe`.\n" + tomli_w.dumps(values)


def _parse_document(text: str) -> dict[str, Any]:
    syntax = _STRING_PATTERN.sub('""', text)
    is_json = re.match(r"(?:\s|(?://|#|```).*+|/\*(?s:.*?)\*/)*+\{", syntax) is not None
    if not is_json and len(text) > MAX_TOML_CHARACTERS:
        raise ValueError(f"it is too large to be a recipe (the limit for TOML is {MAX_TOML_CHARACTERS:,} characters)")
    too_deep = ValueError(f"its values are nested too deeply (the limit is {MAX_DEPTH} levels)")
    try:
        document = json.loads(text, object_pairs_hook=_build_object) if is_json else tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except (json.JSONDecodeError, tomllib.TOMLDecodeError) as error:
        line = syntax.split("\n")[error.lineno - 1]
        for pattern, cause in (_JSON_SYNTAX_CAUSES if is_json else _SYNTAX_CAUSES).items():
            if re.search(pattern, line):
                raise ValueError(f"line {error.lineno} {cause}") from error
        expected = "JSON" if is_json else 'TOML, with lines such as format = "tiff"'
        raise ValueError(f"line {error.lineno} cannot be read: {error.msg[:200]}. It should be {expected}") from error
    except ValueError as error:
        raise error if "twice" in str(error) else ValueError("it has a number with too many digits") from None
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for value in level
            if isinstance(value, list | dict)
            for child in (value.values() if isinstance(value, dict) else value)
        ]
    if level:
        raise too_deep
    return document


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = {}
    for name, value in pairs:
        if result.setdefault(name, value) != value:
            raise ValueError(f"{name[:60]!r} is given twice, with different values")
    return result
