"""The allow-list of metadata in copies for sharing."""

import re

from . import exiv
from .description import Description
from .description_fields import APPROXIMATE_DATE_KEY, DATE_KEYS, FIELD_KEYS, read_description, write_description
from .lineage import HISTORY_KEY, LABEL_KEY, list_own_history_indexes

_ALLOWED_KEYS = {
    *(key for field in ("title", "caption", "creator", "rights", "keywords") for key in FIELD_KEYS[field]),
    *DATE_KEYS,
    APPROXIMATE_DATE_KEY,
    *("Exif.Photo.OffsetTimeOriginal", "Iptc.Application2.TimeCreated"),
    *("Iptc.Envelope.CharacterSet", "Iptc.Envelope.ModelVersion", "Iptc.Application2.RecordVersion"),
    *("Xmp.xmpRights.Marked", "Xmp.xmpRights.UsageTerms", "Xmp.xmpRights.WebStatement"),
    *("Xmp.photoshop.Credit", "Iptc.Application2.Credit"),
}
_PEOPLE_KEY = re.compile(r"Xmp\.(iptcExt\.PersonInImage$|mwg-rs\.Regions(?!.*Extensions))")
_PLACE_KEY = re.compile(
    r"Exif\.GPSInfo\.|Iptc\.\w+\.(City|SubLocation|Province|Country|Location)"
    r"|Xmp\.(exif\.GPS|iptc\.(Location|CountryCode)|iptcExt\.Location|photoshop\.(City|State|Country))"
    r"|Xmp\.(dc\.coverage|prism\.location)"
)


def apply_allow_list(container: exiv.Container, *, people: bool, places: bool) -> None:
    description = read_description(container)
    # Photo managers repeat the names of people and places as keywords.
    private_names = {
        *(() if people else description.people or ()),
        *(() if places else (description.place or "").split(", ")),
    }
    keywords = tuple(keyword for keyword in description.keywords or () if keyword not in private_names)
    exiv.filter_array(container, HISTORY_KEY, list_own_history_indexes(container))

    def is_allowed(key: str) -> bool:
        is_label = LABEL_KEY.match(key) or key.startswith(HISTORY_KEY)
        is_opted_in = (people and _PEOPLE_KEY.match(key)) or (places and _PLACE_KEY.match(key))
        return bool(key in _ALLOWED_KEYS or is_label or is_opted_in)

    exiv.erase_keys(container, lambda key: not is_allowed(key))
    container.clearComment()
    # This also removes boilerplate, and older values that IPTC or EXIF still hold behind the XMP.
    replacement = Description(
        title=description.title or "",
        caption=description.caption or "",
        keywords=keywords,
        people=description.people if people else None,
    )
    write_description(container, replacement)
