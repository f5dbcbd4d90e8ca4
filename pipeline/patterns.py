"""Select photos by the glob patterns that `export --only` and `review` take."""

import fnmatch
import os
import re
from collections.abc import Iterable, Sequence

from .errors import CannotStart
from .layout import fold_name
from .photo import Photo


def match_photos(photos: Sequence[Photo], patterns: Iterable[str]) -> list[Photo]:
    """Return the photos that match any of `patterns`, in order. Raise `CannotStart` if a pattern matches none."""
    indices = {index for pattern in patterns for index in _match_pattern(photos, pattern)}
    return [photos[index] for index in sorted(indices)]


def _match_pattern(photos: Sequence[Photo], pattern: str) -> list[int]:
    """Take the strictest reading that matches: a literal path, a directory, a glob, then a glob in any case."""
    text = pattern.replace(os.sep, "/").removeprefix("./").rstrip("/")
    glob, folded_glob = re.compile(fnmatch.translate(text)), re.compile(fnmatch.translate(fold_name(text)))
    # The path of a replaced source names the photo that is there now.
    exact = [index for index, photo in enumerate(photos) if photo.source == text and not photo.is_replaced]
    if exact:
        return exact
    for paths in (
        [photo.source for photo in photos],
        [photo.restored.path if photo.restored else "" for photo in photos],
    ):
        for matches in (
            lambda path: path == text or path.startswith(f"{text}/"),
            glob.match,
            lambda path: folded_glob.match(fold_name(path)),
        ):
            if indices := [index for index, path in enumerate(paths) if path and matches(path)]:
                return indices
    raise CannotStart(
        f"No photo matches {pattern!r}. Give a path from the manifest's source or output column, or a pattern such "
        "as 'box1/*' or '*/012.tif'."
    )
