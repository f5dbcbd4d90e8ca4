"""The book's font, and installed fonts for the scripts that it lacks."""

import functools
import os
from pathlib import Path

from fontTools.ttLib import TTFont

from ... import assets

BOOK_FONT_PATH = Path(assets.__file__).parent / "export" / "DejaVuSerif.ttf"
_FONT_DIRECTORIES = (
    *("/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts"),
    *("/System/Library/Fonts", "/Library/Fonts", "~/Library/Fonts"),
    *("%WINDIR%/Fonts", "%LOCALAPPDATA%/Microsoft/Windows/Fonts"),
)
_RESTRICTED_EMBEDDING = 0x0002


@functools.lru_cache(16)
def list_characters(path: Path) -> frozenset[str]:
    """Return the characters of an upright outline font that may be embedded, and none for any other file."""
    try:
        with TTFont(path, fontNumber=0, lazy=True) as font:
            has_outlines = "glyf" in font or "CFF " in font
            if not has_outlines or font["head"].macStyle or font["OS/2"].fsType == _RESTRICTED_EMBEDDING:  # pyright: ignore
                return frozenset()
            return frozenset(map(chr, font.getBestCmap() or ()))
    except Exception:  # fontTools raises many types for a damaged font.
        return frozenset()


@functools.cache
def _index_installed_fonts() -> dict[str, Path]:
    directories = (Path(os.path.expandvars(directory)).expanduser() for directory in _FONT_DIRECTORIES)
    paths = [path for directory in directories for path in directory.rglob("*.[ot]t[cf]", case_sensitive=False)]
    index: dict[str, Path] = {}
    # Larger fonts come last and win, so that one script is set in one font.
    for path in sorted(filter(Path.is_file, paths), key=lambda path: (path.stat().st_size, path)):
        index |= dict.fromkeys(list_characters(path), path)
    return index


def find_fallback_font(character: str) -> Path | None:
    return _index_installed_fonts().get(character)
