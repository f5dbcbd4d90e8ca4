"""The Python API. Names are imported on first use, so that importing one submodule stays fast."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .errors import CannotStart, PhotoError
    from .executors.local.workers import Workers
    from .jobs.collection import Collection
    from .jobs.job import Job, restore
    from .photo import Photo
    from .processing.corrections import ColourHint, Corrections, MatteMark, Stroke
    from .processing.recipe import Recipe, Resources

__all__ = [
    "CannotStart",
    "Collection",
    "ColourHint",
    "Corrections",
    "Job",
    "MatteMark",
    "Photo",
    "PhotoError",
    "Recipe",
    "Resources",
    "Stroke",
    "Workers",
    "restore",
]

_NAMES_BY_MODULE = {
    ".errors": ("CannotStart", "PhotoError"),
    ".executors.local.workers": ("Workers",),
    ".jobs.collection": ("Collection",),
    ".jobs.job": ("Job", "restore"),
    ".photo": ("Photo",),
    ".processing.corrections": ("ColourHint", "Corrections", "MatteMark", "Stroke"),
    ".processing.recipe": ("Recipe", "Resources"),
}


def __getattr__(name: str) -> object:
    for module_name, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(importlib.import_module(module_name, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
