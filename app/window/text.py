"""Translation, and the formatting of values for display."""

import gettext
import html
import itertools
from pathlib import Path

from PySide6.QtCore import QLocale

from ...models.home import get_home_directory
from ...models.network import Progress
from ...pipeline.layout import escape_surrogates

_UI_LANGUAGES = [language.replace("-", "_") for language in QLocale.system().uiLanguages()]
# English has no catalog, and must not fall back to a language with a lower priority.
_CATALOG_LANGUAGES = [*itertools.takewhile(lambda language: not language.startswith("en"), _UI_LANGUAGES)]
_CATALOG = gettext.translation("albumen", get_home_directory() / "locale", _CATALOG_LANGUAGES, fallback=True)


def tr(text: str) -> str:
    return text and _CATALOG.gettext(text)


def trn(singular: str, plural: str, count: int) -> str:
    """Select the plural form for `count`, and substitute `count` for `{n}`."""
    return _CATALOG.ngettext(singular, plural, count).replace("{n}", f"{count:,}")


def format_tooltip(text: str) -> str:
    """Escape `text`, because Qt interprets a tooltip as HTML whenever it resembles HTML."""
    return text and "<qt>{}</qt>".format(html.escape(escape_surrogates(text)).replace("\n", "<br>"))


def format_path(path: Path) -> str:
    """A path inside the home directory is shown as a file manager's breadcrumbs."""
    if not path.is_relative_to(Path.home()):
        return escape_surrogates(str(path))
    return escape_surrogates(" › ".join([tr("Home"), *path.relative_to(Path.home()).parts]))


def format_size(byte_count: float) -> str:
    if byte_count >= 1e9:
        return tr("{:.1f} GB").format(byte_count / 1e9)
    return tr("{:.0f} MB").format(byte_count / 1e6) if byte_count >= 1e6 else tr("{:.0f} kB").format(byte_count / 1e3)


def format_position(position: int, total: int) -> str:
    return tr("{position:,} of {total:,}").format(position=position, total=total)


def format_byte_progress(progress: Progress) -> str:
    """Return an empty string if `progress.total` is too small to be a byte count."""
    if progress.total <= 1e6:
        return ""
    return tr("{done} of {total}").format(done=format_size(progress.done), total=format_size(progress.total))


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return trn("{n} second", "{n} seconds", max(1, round(seconds)))
    if seconds < 5400:
        return trn("{n} minute", "{n} minutes", round(seconds / 60))
    return trn("{n} hour", "{n} hours", round(seconds / 3600))


def format_photo_count(count: int) -> str:
    return trn("{n} photo", "{n} photos", count)
