"""Convert IPTC text to UTF-8. Most old files do not state their encoding."""

# pyright: reportAttributeAccessIssue=false

import contextlib
import itertools
import re

import exiv2

from . import exiv

_WESTERN = "äöüßé", "àâçèéêëîïôùûüœæ", "áéíóúüñ", "áàâãçéêíóôõú", "àèéìíòóùúçï", "åäöé", "åæøé", "áðéíóúýþæö", "éëïöèü"
_ALPHABETS = {
    "cp1252": _WESTERN,
    "cp1250": ("ąćęłńóśźż", "áčďéěíňóřšťúůýž", "áäčďéíĺľňóôŕšťúýž", "áéíóöőúüű", "ăâîşţ", "čćđšž"),
    "mac_roman": _WESTERN,
    "cp1251": ("абвгдеёжзийклмнопрстуфхцчшщъыьэюяєіїґўђјљњћџ",),
}
"""By encoding, in order of preference: the non-ASCII letters of each language that uses it."""
_PUNCTUATION = "‘’‚“”„«»–—…•·©®™°€£§¿¡№ºª½¼¾×\xa0"


def convert_iptc_to_utf8(container: exiv.Container) -> bool:
    """Return whether the encoding is certain: UTF-8, or Windows-1252 that reads as plausible text."""
    datums = [datum for datum in container.iptcData() if datum.typeId() == exiv2.TypeId.string]
    values = [datum.toString().encode(errors="surrogateescape") for datum in datums]
    if (joined := b" ".join(values)).isascii():
        return True
    encoding, is_certain = detect_encoding(joined)
    for datum, value in zip(datums, values, strict=True):
        datum.setValue(value.decode(encoding, "replace"))
    container.iptcData()["Iptc.Envelope.CharacterSet"] = exiv.IPTC_UTF8
    return is_certain


def detect_encoding(data: bytes) -> tuple[str, bool]:
    """Return the most likely encoding, and whether it is certain."""
    for encoding in ("utf-8", *_ALPHABETS):
        with contextlib.suppress(UnicodeDecodeError):
            text = data.decode(encoding)
            letters = {character for character in text.lower() if not character.isascii()} - set(_PUNCTUATION)
            fits_language = any(letters <= set(alphabet) for alphabet in _ALPHABETS.get(encoding, ()))
            if encoding == "utf-8" or (fits_language and _has_plausible_words(text, encoding == "cp1251")):
                return encoding, encoding in ("utf-8", "cp1252")
    # A caption may mix languages.
    return "cp1252", _has_plausible_words(data.decode("cp1252", "replace"), is_cyrillic=False)


def _has_plausible_words(text: str, is_cyrillic: bool) -> bool:
    """A wrong encoding puts symbols and capitals inside words, or mixes scripts."""
    if re.search(r"\ufffd|£[^\W\d]|[^\W\d][^\w\0-\x7f’–—…·´\xa0][^\W\d]", text):
        return False
    for word in re.findall(r"[^\W\d_]+", text):
        if any(a.islower() and b.isupper() and not (a + b).isascii() for a, b in itertools.pairwise(word)):
            return False
        if not word.isascii() and re.search(r"[A-Za-z]" if is_cyrillic else r"[^A-Za-z]{5}|^[^A-Za-z]{3,}$", word):
            return False
    return True
