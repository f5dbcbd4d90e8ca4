"""Operations on Exiv2 images. An in-memory `exv` image serves as the container for EXIF, IPTC, XMP and a comment."""

# Exiv2's bindings have no type information.
# pyright: reportAttributeAccessIssue=false

import re
import threading
from collections.abc import Callable, Iterable
from typing import Any

import exiv2

exiv2.LogMsg.setLevel(exiv2.LogMsg.Level.mute)
exiv2.XmpParser.initialize()
exiv2.XmpProperties.registerNs("urn:albumen:ns:1/", "albumen")
exiv2.XmpProperties.registerNs("http://ns.adobe.com/xmp/note/", "xmpNote")

type Container = Any
type XmpData = Any

LOCK = threading.RLock()
"""Held for every Exiv2 call: Adobe's XMP toolkit has one namespace table for the whole process."""
ERRORS = exiv2.Exiv2Error, RuntimeError, ValueError, OverflowError, IndexError
"""The bindings translate the C++ exceptions into these."""
IPTC_UTF8 = "\x1b%G"
_INVALID_XML_CHARACTER = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def open_image(data: bytes) -> Container:
    image = exiv2.ImageFactory.open(data)
    image.readMetadata()
    return image


def create_container(source: Container = None) -> Container:
    """Return an empty container, or a copy of `source`."""
    container = exiv2.ImageFactory.create(exiv2.ImageType.exv)
    if source is not None:
        copy_metadata(source, container)
    return container


def copy_metadata(source: Container, target: Container) -> None:
    target.setExifData(source.exifData())
    target.setXmpData(source.xmpData())
    if target.checkMode(exiv2.MetadataId.Iptc) == exiv2.AccessMode.ReadWrite:
        target.setIptcData(source.iptcData())
    if target.checkMode(exiv2.MetadataId.Comment) == exiv2.AccessMode.ReadWrite:
        target.setComment(decode_text(source.comment()))


def decode_text(stored: bytes | str) -> str:
    """Decode as UTF-8 or, like ExifTool, as Windows-1252. Characters that XML forbids become spaces."""
    stored = stored.encode(errors="surrogateescape") if isinstance(stored, str) else stored
    try:
        text = stored.decode()
    except UnicodeDecodeError:
        text = stored.decode("cp1252", "replace")
    return _INVALID_XML_CHARACTER.sub(" ", text)


def get_family(container: Container, key: str) -> Any:
    return {"E": container.exifData, "I": container.iptcData, "X": container.xmpData}[key[0]]()


def get_texts(container: Container, key: str) -> list[str]:
    """Return the non-empty values of `key`: array items, IPTC repeats, or translations with the default first."""
    family = get_family(container, key)
    if key not in family:
        return []
    if key.startswith("Iptc"):
        values = [datum.toString() for datum in family if datum.key() == key]
    elif isinstance(value := family[key].value(), exiv2.LangAltValue):
        values = [value[language] for language in sorted(value, key=lambda language: language != "x-default")]
    elif isinstance(value, exiv2.XmpArrayValue):
        values = list(value)
    else:
        values = [family[key].toString()]
    return [text for value in values if (text := decode_text(value).strip())]


def get_text(container: Container, key: str) -> str:
    return next(iter(get_texts(container, key)), "")


def get_number(container: Container, key: str) -> float | None:
    family = get_family(container, key)
    return max(family[key].toFloat(), 0) if key in family and family[key].count() else None


def set_xmp(xmp: XmpData, key: str, value: str | Iterable[str]) -> None:
    """Store `value` literally, in the property's XMP type. Exiv2 would parse a leading `type=` or `lang=`."""
    texts = [decode_text(text) for text in ([value] if isinstance(value, str) else value)]
    value_type = exiv2.TypeId.xmpText if "/" in key else exiv2.XmpProperties.propertyType(exiv2.XmpKey(key))
    if value_type == exiv2.TypeId.langAlt:
        xmp[key] = exiv2.LangAltValue({"x-default": texts[0]})
    elif value_type in (exiv2.TypeId.xmpBag, exiv2.TypeId.xmpSeq):
        xmp[key] = exiv2.XmpArrayValue(texts, value_type)
    else:
        xmp[key] = exiv2.XmpTextValue(f'type="" {texts[0]}')


def get_property_key(key: str) -> str:
    """Return the key of the top-level XMP property that `key` is part of."""
    return re.split(r"[\[/]", key, maxsplit=1)[0]


def serialize_xmp(xmp: XmpData) -> str:
    """Return the packet, which is empty if `xmp` is empty or invalid."""
    container = create_container()
    container.setXmpData(xmp)
    return container.xmpPacket()


def erase_keys(container: Container, predicate: Callable[[str], object]) -> None:
    for family in (container.exifData(), container.iptcData()):
        iterator = family.begin()
        while iterator != family.end():
            if predicate(iterator.key()):
                iterator = family.erase(iterator)
            else:
                next(iterator)
    _rewrite_xmp_keys(container, lambda key: None if predicate(key) else key)


def filter_array(container: Container, array_key: str, indexes: Iterable[int]) -> None:
    """Keep only the items at the 1-based `indexes` of an XMP array of structures."""
    new_indexes = {index: new_index for new_index, index in enumerate(sorted(indexes), 1)}
    pattern = re.compile(rf"{re.escape(array_key)}\[(\d+)\](.*)")

    def renumber_key(key: str) -> str | None:
        if not (match := pattern.fullmatch(key)):
            return key
        return f"{array_key}[{new_indexes[int(match[1])]}]{match[2]}" if int(match[1]) in new_indexes else None

    _rewrite_xmp_keys(container, renumber_key)


def _rewrite_xmp_keys(container: Container, map_key: Callable[[str], str | None]) -> None:
    """Rebuild the data, since erasing from Exiv2's vector takes quadratic time."""
    xmp = exiv2.XmpData()
    for datum in container.xmpData():
        if (key := map_key(datum.key())) == datum.key():
            xmp.add(datum)
        elif key:
            xmp.add(exiv2.XmpKey(key), datum.value())
    container.setXmpData(xmp)
