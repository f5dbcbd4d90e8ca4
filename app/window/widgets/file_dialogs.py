"""The system's file dialogs. Each function returns `None` or an empty list if the user cancels."""

from collections.abc import Iterable
from pathlib import Path

from PySide6.QtCore import QStandardPaths
from PySide6.QtWidgets import QFileDialog, QWidget

from ..text import tr


def select_directory(parent: QWidget, title: str, initial_directory: Path | str = "") -> Path | None:
    path = QFileDialog.getExistingDirectory(parent, title, str(initial_directory))
    return Path(path) if path else None


def select_file(parent: QWidget, title: str) -> Path | None:
    path = QFileDialog.getOpenFileName(parent, title)[0]
    return Path(path) if path else None


def select_photos(parent: QWidget, suffixes: Iterable[str], initial_directory: str) -> list[Path]:
    name_filters = f"{tr('Photos')} ({' '.join(f'*{suffix}' for suffix in suffixes)});;{tr('All files')} (*)"
    return [*map(Path, QFileDialog.getOpenFileNames(parent, tr("Choose photos"), initial_directory, name_filters)[0])]


def select_save_path(parent: QWidget, title: str, default_name: str) -> Path | None:
    """The dialog asks before it returns an existing path."""
    directory = Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.HomeLocation))
    path = QFileDialog.getSaveFileName(parent, title, str(directory / default_name))[0]
    return Path(path) if path else None
