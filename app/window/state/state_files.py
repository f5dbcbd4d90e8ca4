"""The versioned JSON files that store the queue and the preferences."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ....control.durability import write_file_atomically
from ....pipeline.layout import generate_numbered_names

FORMAT_VERSION = 1


class UnreadableStateFile(Exception):
    def __init__(self, backup_path: Path) -> None:
        super().__init__(f"The unreadable file was renamed to {backup_path}.")
        self.backup_path = backup_path


def write_state_file(path: Path, content: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # ASCII escapes preserve the surrogates of file names that are not UTF-8.
    write_file_atomically(path, json.dumps({"version": FORMAT_VERSION, **content}, indent=1, default=str))


def read_state_file[T](path: Path, parse: Callable[[dict[str, Any]], T]) -> T | None:
    """Return `None` if `path` is missing. Rename a damaged or newer file, so that it is never overwritten."""
    if not path.is_file():
        return None
    try:
        content = json.loads(path.read_bytes())
        if content.pop("version") == FORMAT_VERSION:
            return parse(content)
    except ValueError, KeyError, TypeError, AttributeError:
        pass
    backup_paths = (path.with_stem(stem) for stem in generate_numbered_names(f"{path.stem}_unreadable"))
    raise UnreadableStateFile(path.rename(next(backup for backup in backup_paths if not backup.exists())))
