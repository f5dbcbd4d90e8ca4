"""Print the gettext template of the window: `python -m albumen.app.window.translation_template > albumen.pot`."""

import ast
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from ...pipeline import Corrections, Recipe, Resources
from ...pipeline.export.options import ExportOptions
from ...pipeline.jobs.options import JobOptions
from ...pipeline.processing.options import list_options
from .tile_text import FLAG_MESSAGES
from .widgets.option_form import format_choice

_HEADER = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n'


def _generate_messages() -> Iterator[tuple[str, ...]]:
    """Yield the literal arguments of every `tr` and `trn` call, and the texts that the pipeline declares."""
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Call(ast.Name("tr"), [ast.Constant(str(text))]):
                    yield (text,)
                case ast.Call(ast.Name("trn"), [ast.Constant(str(singular)), ast.Constant(str(plural)), _]):
                    yield singular, plural
    for model in (Recipe, Resources, Corrections, JobOptions, ExportOptions):
        for option in list_options(model):
            yield from ((text,) for text in (option.title, option.description, *map(format_choice, option.choices)))
    yield from ((text,) for text in FLAG_MESSAGES.values())


def create_template() -> str:
    entries = [_HEADER]
    for message in {message[0]: message for message in _generate_messages()}.values():
        singular, *plural = (json.dumps(text, ensure_ascii=False) for text in message)
        translation = f'msgid_plural {plural[0]}\nmsgstr[0] ""\nmsgstr[1] ""' if plural else 'msgstr ""'
        entries.append(f"msgid {singular}\n{translation}\n")
    return "\n".join(entries)


if __name__ == "__main__":
    sys.stdout.buffer.write(create_template().encode())
