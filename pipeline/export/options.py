"""The options of an export. Each field generates its flag and its Python keyword."""

from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, HttpUrl, ValidationError, field_validator

from ..errors import CannotStart
from ..stages.options import option

Kind = Literal["folder", "zip", "bagit", "gallery", "iiif", "pdf"]
PageSize = Literal["a4", "a4-landscape", "letter", "square"]


class ExportOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    only: tuple[str, ...] = option((), "Only these", "Only sources that match, such as 'box1/*'.", metavar="GLOB")
    kept: bool = option(False, "Only kept photos", "Only photos that are marked as kept.")
    favorites: bool = option(False, "Only favourites", "Only favourites.")
    sheets: bool = option(
        False, "Whole sheets", "Also the sheets that prints were cut from. A bag has them by default."
    )
    cutouts: bool = option(False, "Cut-outs", "Also the cut-outs. A bag has them by default.")
    backs: bool = option(
        False, "Backs of prints", "Also the back of each selected print. A gallery and a bag have them by default."
    )
    accept_edits: bool = option(
        False, "Include my own edits", "Export results that were edited in another program, as they are now."
    )
    size: int | None = option(
        2048, "Size", "The copies' longer side in pixels: 2048 by default, and full for IIIF.", ge=1, metavar="N|full"
    )
    mark: bool = option(False, "Mark estimated colour", 'Write "colourised" on colourised photos.')
    keep_location: bool = option(False, "Keep places", "Keep where the photos were taken.")
    keep_people: bool = option(False, "Keep people's names", "Keep the names of the people in the photos.")
    before: bool = option(
        False, "Before-and-after sliders", "Gallery: add each scan as it was. It shows whatever was healed away."
    )
    title: str | None = option(None, "Title", "The title of a gallery, collection or book.", metavar="TEXT")
    masters: bool = option(False, "Include the masters", "Bag: also hold the sources.")
    bag_info: Path | None = option(None, "Bag fields", "Bag: a file of 'Label: value' lines to add.", metavar="FILE")
    allow_incomplete: bool = option(
        False, "Allow an unfinished job", "Bag: accept an unfinished job, and list what is missing."
    )
    base_url: str = option(
        "http://localhost:8000", "Address", "IIIF: the address that DEST will be served from.", metavar="URL"
    )
    page_size: PageSize = option("a4", "Page size", "Book: the trimmed page. Square is 210 mm.")
    photos_per_page: int = option(2, "Photos on a page", "Book: how many photos share a page.", ge=1, le=6, metavar="N")
    bleed: float = option(0.0, "Bleed", "Book: millimetres to add round each page.", ge=0, le=20, metavar="MM")

    @field_validator("size", mode="before")
    @classmethod
    def _parse_size(cls, value: object) -> object:
        return None if value == "full" else value

    @field_validator("only", mode="before")
    @classmethod
    def _wrap_pattern(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @field_validator("base_url")
    @classmethod
    def _normalize_url(cls, value: str) -> str:
        if (url := HttpUrl(value)).query or url.fragment or url.username:
            raise ValueError("it must have no user name, query or fragment")
        return str(url).rstrip("/")


_COMMON_OPTIONS = ("only", "kept", "favorites", "sheets", "accept_edits", "keep_location", "keep_people")
_KIND_OPTIONS: dict[Kind, tuple[str, ...]] = {
    "folder": ("cutouts", "backs", "size", "mark"),
    "zip": ("cutouts", "backs", "size", "mark"),
    "gallery": ("cutouts", "backs", "size", "mark", "before", "title"),
    "iiif": ("backs", "size", "mark", "title", "base_url"),
    "pdf": ("mark", "title", "page_size", "photos_per_page", "bleed"),
    "bagit": ("cutouts", "backs", "masters", "bag_info", "allow_incomplete"),
}
_KIND_DEFAULTS: dict[Kind, dict[str, object]] = {
    "bagit": {"sheets": True, "cutouts": True, "backs": True},
    "gallery": {"backs": True},
    "iiif": {"size": None},
}


def list_options(kind: Kind) -> tuple[str, ...]:
    """Return the names of the options that apply to `kind`."""
    return (*_COMMON_OPTIONS, *_KIND_OPTIONS[kind])


def infer_kind(destination: Path) -> Kind:
    kinds: dict[str, Kind] = {".zip": "zip", ".pdf": "pdf"}
    return kinds.get(destination.suffix.lower(), "folder")


def resolve_options(kind: Kind, values: dict[str, Any]) -> ExportOptions:
    """Validate `values`. Options that do not apply to `kind` are reset to their defaults."""
    if kind not in get_args(Kind):
        raise CannotStart(f"There is no kind of export called {kind!r}. Choose one of: {', '.join(get_args(Kind))}.")
    if unknown_names := values.keys() - ExportOptions.model_fields:
        raise TypeError(f"unknown export option {min(unknown_names)!r}")
    applicable = {name: value for name, value in values.items() if name in list_options(kind)}
    try:
        return ExportOptions.model_validate(_KIND_DEFAULTS.get(kind, {}) | applicable)
    except ValidationError as error:
        detail = error.errors()[0]
        flag, message = str(detail["loc"][0]).replace("_", "-"), detail["msg"].removeprefix("Value error, ")
        raise CannotStart(f"--{flag} {detail['input']} cannot be used: {message[0].lower()}{message[1:]}.") from error
