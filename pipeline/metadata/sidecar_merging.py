"""Merge sidecar files into a photo's metadata. A sidecar is the later edit, so its values take precedence."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from . import exiv
from .description import Description
from .description_fields import read_description, write_description
from .extraction import remove_stale_keys
from .metadata import Metadata
from .regions import compose_orientations
from .sidecars import Sidecar
from .xmp_packets import merge_packet

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def merge_sidecars(metadata: Metadata, sidecars: Iterable[Sidecar], source_suffix: str) -> Metadata:
    for suffix, content in sidecars:
        try:
            if content is None:
                raise ValueError("the sidecar is unreadable")
            if suffix == ".xmp":
                metadata = _merge_xmp(metadata, content, source_suffix)
            else:
                metadata = (_merge_takeout if suffix == ".json" else _merge_picasa)(metadata, content)
        except exiv.ERRORS:
            metadata = replace(metadata, flags=(*metadata.flags, "metadata-lost"))
    return metadata


def _merge_xmp(metadata: Metadata, content: bytes, source_suffix: str) -> Metadata:
    with exiv.LOCK:
        sidecar = exiv.create_container()
        packet = content.decode("utf-16") if content.startswith((b"\xff\xfe", b"\xfe\xff")) else content
        is_complete = merge_packet(sidecar, packet)
        # `NAME.xmp` may be for the raw file beside this one, whose stored pixels lie differently.
        if exiv.get_text(sidecar, "Xmp.photoshop.SidecarForExtension").lower() not in ("", source_suffix[1:].lower()):
            exiv.erase_keys(sidecar, re.compile(r"Xmp\.(tiff\.Orientation|mwg-rs\.|MP\.)").match)
        orientation = exiv.get_text(sidecar, "Xmp.tiff.Orientation")
        exiv.erase_keys(sidecar, lambda key: key.startswith("Xmp.albumen."))
        is_complete &= remove_stale_keys(sidecar)

        def overlay_sidecar(container: exiv.Container) -> None:
            description = read_description(sidecar).model_copy(update={"place": None})
            write_description(container, description)
            # Editors write empty properties for fields that the user never filled in.
            keys = {
                exiv.get_property_key(datum.key()) for datum in sidecar.xmpData() if _has_value(sidecar, datum.key())
            }
            exiv.erase_keys(container, lambda key: exiv.get_property_key(key) in keys)
            for datum in sidecar.xmpData():
                if exiv.get_property_key(datum.key()) in keys:
                    container.xmpData().add(datum)

        metadata = metadata.edit(overlay_sidecar)
    return replace(
        metadata,
        orientation=int(orientation) if re.fullmatch("[1-8]", orientation) else metadata.orientation,
        flags=metadata.flags if is_complete else (*metadata.flags, "metadata-lost"),
    )


def _has_value(container: exiv.Container, key: str) -> bool:
    return "/" in key or bool(exiv.get_texts(container, key))


class _TakeoutModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, allow_inf_nan=False)


class _TakeoutTime(_TakeoutModel):
    timestamp: int


class _TakeoutPosition(_TakeoutModel):
    latitude: float = 0
    longitude: float = 0


class _TakeoutPerson(_TakeoutModel):
    name: str


class _TakeoutRecord(_TakeoutModel):
    description: str = ""
    photo_taken_time: _TakeoutTime | None = None
    creation_time: _TakeoutTime | None = None
    geo_data: _TakeoutPosition = _TakeoutPosition()
    people: list[_TakeoutPerson] = []


def _merge_takeout(metadata: Metadata, content: bytes) -> Metadata:
    if not re.search(rb'"(photoTakenTime|creationTime|imageViews)"', content):  # Another program's JSON.
        return metadata
    record, date = _TakeoutRecord.model_validate_json(content.decode("utf-8-sig")), None
    # Google gives an undated photo the time of its upload.
    if record.photo_taken_time and record.photo_taken_time != record.creation_time:
        taken = _EPOCH + timedelta(seconds=record.photo_taken_time.timestamp)
        own_date = metadata.description.date or ""
        # The file's own time is local, and so more exact than the same moment in UTC.
        own_time = datetime.fromisoformat(own_date[:19]).replace(tzinfo=UTC) if "T" in own_date else None
        if not own_time or abs(own_time - taken) > timedelta(hours=14):
            date = taken.isoformat()
    people = tuple(person.name for person in record.people)
    description = Description(caption=record.description.strip() or None, date=date, people=people or None)
    return _set_position(metadata.with_description(description), record.geo_data.latitude, record.geo_data.longitude)


def _merge_picasa(metadata: Metadata, section: bytes) -> Metadata:
    lines = re.findall(r"^(\w+)=(.*)", exiv.decode_text(section), re.MULTILINE)
    values = dict(lines)
    keywords = [keyword.strip() for keyword in values.get("keywords", "").split(",") if keyword.strip()]
    description = Description(
        caption=values.get("caption", "").strip() or None,
        keywords=tuple(dict.fromkeys([*(metadata.description.keywords or ()), *keywords])) if keywords else None,
        people=tuple(value for key, value in lines if key == "person") or None,
    )
    metadata = metadata.with_description(description)
    if turns := re.match(r"rotate\((-?\d{1,3})\)", values.get("rotate", "")):
        rotation = (1, 6, 3, 8)[int(turns[1]) % 4]
        metadata = replace(metadata, orientation=compose_orientations(metadata.orientation, rotation))
    position = re.fullmatch(r"(-?\d+\.?\d*),(-?\d+\.?\d*)", values.get("geotag", ""))
    return _set_position(metadata, float(position[1]), float(position[2])) if position else metadata


def _set_position(metadata: Metadata, latitude: float, longitude: float) -> Metadata:
    """Takeout writes 0, 0 for an unknown position."""
    if not (latitude or longitude) or abs(latitude) > 90 or abs(longitude) > 180:
        return metadata

    def write_position(container: exiv.Container) -> None:
        exif = container.exifData()
        exif["Exif.GPSInfo.GPSVersionID"] = "2 3 0 0"
        for name, degrees, directions in (("Latitude", latitude, "NS"), ("Longitude", longitude, "EW")):
            minutes, milliseconds = divmod(round(abs(degrees) * 3_600_000), 60_000)
            exif[f"Exif.GPSInfo.GPS{name}"] = f"{minutes // 60}/1 {minutes % 60}/1 {milliseconds}/1000"
            exif[f"Exif.GPSInfo.GPS{name}Ref"] = directions[degrees < 0]

    return metadata.edit(write_position)
