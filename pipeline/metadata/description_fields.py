"""Map a `Description` to and from its XMP, IPTC and EXIF keys."""

# pyright: reportAttributeAccessIssue=false

import contextlib
import re

import exiv2

from . import exiv
from .dates import get_sort_key, parse_date
from .description import Description

FIELD_KEYS = {
    "title": ("Xmp.dc.title", "Iptc.Application2.ObjectName", "Exif.Image.XPTitle"),
    "caption": ("Xmp.dc.description", "Iptc.Application2.Caption", "Exif.Image.ImageDescription"),
    "creator": ("Xmp.dc.creator", "Iptc.Application2.Byline", "Exif.Image.Artist"),
    "rights": ("Xmp.dc.rights", "Iptc.Application2.Copyright", "Exif.Image.Copyright"),
    "identifier": ("Xmp.dc.identifier",),
    "place": ("Xmp.iptc.Location", "Iptc.Application2.SubLocation"),
    "keywords": ("Xmp.dc.subject", "Iptc.Application2.Keywords", "Exif.Image.XPKeywords"),
    "people": ("Xmp.iptcExt.PersonInImage",),
}
"""In order of precedence."""
DATE_KEYS = (
    "Xmp.photoshop.DateCreated",
    "Xmp.exif.DateTimeOriginal",
    "Exif.Photo.DateTimeOriginal",
    "Exif.Image.DateTimeOriginal",
    "Iptc.Application2.DateCreated",
)
APPROXIMATE_DATE_KEY = "Xmp.dcterms.created"
"""Holds EDTF, since `photoshop:DateCreated` cannot say circa, a decade or a range."""
_PLACE_KEYS = (
    FIELD_KEYS["place"],
    ("Xmp.photoshop.City", "Iptc.Application2.City"),
    ("Xmp.photoshop.State", "Iptc.Application2.ProvinceState"),
    ("Xmp.photoshop.Country", "Iptc.Application2.CountryName"),
)
_DEPENDENT_KEYS = {
    "caption": ("Xmp.tiff.ImageDescription",),
    "creator": ("Xmp.tiff.Artist",),
    "rights": ("Xmp.tiff.Copyright",),
    "date": (*DATE_KEYS, APPROXIMATE_DATE_KEY, "Iptc.Application2.TimeCreated", "Exif.Photo.OffsetTimeOriginal"),
    "place": tuple(key for keys in _PLACE_KEYS for key in keys),
}
"""Further keys that would contradict a new value."""
_REGION_NAME = re.compile(r"Xmp\..*\[\d+\]/((mwg|acdsee)-rs:Name|MPReg:PersonDisplayName)")
_MAKERS = (
    "OLYMPUS|OM SYSTEM|SONY|KONICA|MINOLTA|KONICA MINOLTA|SAMSUNG|SANYO|KODAK|PENTAX|RICOH|CASIO|FUJIFILM|NIKON|CANON"
    "|PANASONIC|TOSHIBA|KYOCERA|EPSON|HP|GE|LG|BENQ|VIVITAR|POLAROID|AGFA|PRAKTICA|MEDION|TRAVELER|ROLLEI"
)
_BOILERPLATE = re.compile(
    rf"(({_MAKERS}) )?(DIGITAL (STILL )?CAMERA|DSC|DIGIMAX\b.{{0,20}}|CAMERA PICTURES|CSC)( PICTURES?)?|{_MAKERS}"
    r"|<[^<>]*(Digimax|Samsung|KENOX|VLUU)[^<>]*>|Exif_JPEG_\w+|LEAD Technologies Inc\. V[\d.]+"
    r"|DCIM[\\/]\d+\w+([\\/]\S*)?"
    r"|My beautiful picture|Processed with VSCO.*|Maker:.*,Date:.*,Ver:.*|Created with GIMP|default|dav|cof|sdr|smart"
    r'|\{"shape": \[.*\}|ImageJ=\d.*|<\?xml .*',
    re.IGNORECASE | re.DOTALL,
)
"""Text that cameras and libraries write into every file's caption."""


def read_description(container: exiv.Container) -> Description:
    values = {field: _read_values(container, keys) for field, keys in FIELD_KEYS.items()}
    place = [name for keys in _PLACE_KEYS for name in _read_values(container, keys)[:1]]
    names = [datum.toString() for datum in container.xmpData() if _REGION_NAME.fullmatch(datum.key())]
    return Description(
        **{field: next(iter(values[field]), None) for field in ("title", "caption", "rights", "identifier")},
        date=_read_date(container),
        creator="; ".join(values["creator"]) or None,
        place=", ".join(dict.fromkeys(place)) or None,
        keywords=tuple(dict.fromkeys(values["keywords"])) or None,
        people=tuple(dict.fromkeys(values["people"] or filter(None, names))) or None,
    )


def _read_values(container: exiv.Container, keys: tuple[str, ...]) -> list[str]:
    for key in keys:
        texts = exiv.get_texts(container, key)
        if texts and ".XP" in key:  # Windows Explorer's tags are UTF-16.
            text = exiv.decode_text(container.exifData()[key].print()).strip()
            texts = re.split(r"\s*;\s*", text) if key.endswith("Keywords") else [text]
        is_free_text = keys in (FIELD_KEYS["title"], FIELD_KEYS["caption"])
        if texts := [text for text in texts if text and not (is_free_text and _BOILERPLATE.fullmatch(text))]:
            return texts
    return []


def _read_date(container: exiv.Container) -> str | None:
    dates = {}
    for key in (*DATE_KEYS, APPROXIMATE_DATE_KEY):
        with contextlib.suppress(ValueError):
            dates[key] = parse_date(exiv.get_text(container, key))
    date, approximate = next(iter(dates.values()), None), dates.get(APPROXIMATE_DATE_KEY)
    # An editor that changes the date leaves the approximate one behind.
    return approximate if approximate and get_sort_key(approximate) == date else date


def write_description(container: exiv.Container, description: Description) -> None:
    """Write the stated fields to XMP and EXIF, and to IPTC where the container already has that field."""
    for field, value in description.model_dump(exclude_none=True).items():
        keys = FIELD_KEYS.get(field, ())
        iptc_keys = [key for key in keys if key.startswith("Iptc") and key in container.iptcData()]
        obsolete_keys = {*keys, *_DEPENDENT_KEYS.get(field, ())}
        exiv.erase_keys(container, lambda key, obsolete=obsolete_keys: exiv.get_property_key(key) in obsolete)
        if value and field == "date":
            _write_date(container, value)
        elif value:
            exiv.set_xmp(container.xmpData(), keys[0], value)
            _write_legacy_keys(container, [*iptc_keys, *keys[2:]], [value] if isinstance(value, str) else value)


def _write_legacy_keys(container: exiv.Container, keys: list[str], texts: list[str]) -> None:
    texts = [exiv.decode_text(text) for text in texts]
    for key in keys:
        # EXIF and IPTC have 64 kB each in a JPEG. XMP has the value in any case.
        if ".XP" in key or sum(len(text.encode()) for text in texts) > 2000:
            continue
        if key.startswith("Exif"):
            container.exifData()[key] = exiv2.AsciiValue(texts[0])
            continue
        container.iptcData()["Iptc.Envelope.CharacterSet"] = exiv.IPTC_UTF8
        for text in texts:
            container.iptcData().add(exiv2.IptcKey(key), exiv2.StringValue(text))


def _write_date(container: exiv.Container, date: str) -> None:
    exiv.set_xmp(container.xmpData(), DATE_KEYS[0], get_sort_key(date))
    if date != get_sort_key(date):
        exiv.set_xmp(container.xmpData(), APPROXIMATE_DATE_KEY, date)
    if "T" in date:  # EXIF cannot hold less than a full date and time.
        container.exifData()["Exif.Photo.DateTimeOriginal"] = date[:19].replace("-", ":").replace("T", " ")
        if offset := date[19:].replace("Z", "+00:00"):
            container.exifData()["Exif.Photo.OffsetTimeOriginal"] = offset
