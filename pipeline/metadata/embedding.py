"""Embed metadata in an encoded file."""

# pyright: reportAttributeAccessIssue=false

import re
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

import exiv2

from . import exiv, jpeg_segments
from .extraction import STORAGE_TAGS
from .lineage import LABEL_KEY, Lineage, write_lineage
from .metadata import Metadata
from .regions import set_region_dimensions

_COMMENT_KEY = "Xmp.exif.UserComment"


class MetadataOverflowError(Exception):
    """The output format cannot hold this much metadata."""


@dataclass(frozen=True)
class PixelProperties:
    """What the metadata has to say about the new pixels."""

    width: int
    height: int
    dpi: tuple[float, float] | None
    is_srgb: bool


def embed_metadata(
    data: bytes, metadata: Metadata, pixels: PixelProperties, lineage: Lineage | None, profile: bytes | None = None
) -> bytes:
    """Return the file `data` with `metadata` and `profile`. A TIFF keeps its own storage tags."""
    with exiv.LOCK:
        target, container = exiv.open_image(data), exiv.create_container(metadata.container)
        image_type = target.imageType()
        if lineage:
            write_lineage(container, lineage, f"{image_type} {pixels}")
        if image_type == exiv2.ImageType.webp:
            _translate_to_xmp(container)
        if container.comment() and image_type != exiv2.ImageType.jpeg and _COMMENT_KEY not in container.xmpData():
            exiv.set_xmp(container.xmpData(), _COMMENT_KEY, container.comment())
        if image_type == exiv2.ImageType.tiff:
            for datum in target.exifData():
                container.exifData().add(datum)
        _set_required_tags(container, pixels, is_tiff=image_type == exiv2.ImageType.tiff)
        set_region_dimensions(container, pixels.width, pixels.height)
        extension = _split_extended_xmp(container) if image_type == exiv2.ImageType.jpeg else b""
        exiv.copy_metadata(container, target)
        if profile:
            target.setIccProfile(exiv2.DataBuf(profile), False)
        try:
            target.writeMetadata()
        except exiv2.Exiv2Error as error:
            raise MetadataOverflowError(str(error)) from error
        data = bytes(target.data())
    return jpeg_segments.insert_extended_xmp(data, extension) if extension else data


def _set_required_tags(container: exiv.Container, pixels: PixelProperties, *, is_tiff: bool) -> None:
    """Set the tags that EXIF 2.32 makes mandatory. A TIFF without an EXIF directory needs none."""
    exif = container.exifData()
    exif["Exif.Image.Orientation"] = 1
    if is_tiff and not any(datum.groupName() == "Photo" for datum in exif):
        return
    for key, version in {"Exif.Photo.ExifVersion": b"0232", "Exif.Photo.FlashpixVersion": b"0100"}.items():
        if key not in exif:
            exif[key] = " ".join(map(str, version))
    exif["Exif.Photo.ColorSpace"] = 1 if pixels.is_srgb else 0xFFFF
    if is_tiff:
        return
    exif["Exif.Image.ResolutionUnit"] = 2 if pixels.dpi else 1
    for axis, resolution, size in zip("XY", pixels.dpi or (1, 1), (pixels.width, pixels.height), strict=True):
        ratio = Fraction(resolution).limit_denominator(1000)
        exif[f"Exif.Image.{axis}Resolution"] = f"{ratio.numerator}/{ratio.denominator}"
        exif[f"Exif.Photo.Pixel{axis}Dimension"] = size
    exif["Exif.Image.YCbCrPositioning"] = 1
    exif["Exif.Photo.ComponentsConfiguration"] = "1 2 3 0"


def _split_extended_xmp(container: exiv.Container) -> bytes:
    """Remove the largest properties until the rest fits in a JPEG segment, and return them as extended XMP."""
    extended = exiv2.XmpData()
    # The segment also holds Exiv2's padding and the extension's GUID.
    while (excess := len(exiv.serialize_xmp(container.xmpData()).encode()) - jpeg_segments.MAX_XMP_BYTES + 3000) > 0:
        sizes, moved_keys = Counter[str](), set[str]()
        for datum in container.xmpData():
            is_label = LABEL_KEY.match(datum.key()) or datum.key().startswith("Xmp.xmpMM.DerivedFrom")
            size = 0 if is_label else len(datum.key()) + datum.size() + 9 * datum.count()
            sizes[exiv.get_property_key(datum.key())] += size
        for key, size in sizes.most_common():
            moved_keys.add(key)
            if (excess := excess - size) <= 0 or not size:
                break
        for datum in container.xmpData():
            if exiv.get_property_key(datum.key()) in moved_keys:
                extended.add(datum)
        exiv.erase_keys(container, lambda key, moved=moved_keys: exiv.get_property_key(key) in moved)
    if extended.empty():
        return b""
    extension = re.sub(r"<\?xpacket.*?\?>", "", exiv.serialize_xmp(extended)).strip().encode()
    container.xmpData()["Xmp.xmpNote.HasExtendedXMP"] = jpeg_segments.compute_guid(extension).decode()
    return extension


def translate_file_to_xmp(data: bytes) -> bytes:
    """Return the file `data` with its EXIF and IPTC repeated in XMP."""
    with exiv.LOCK:
        image = exiv.open_image(data)
        _translate_to_xmp(image)
        image.writeMetadata()
        return bytes(image.data())


def _translate_to_xmp(container: exiv.Container) -> None:
    """For formats without IPTC or EXIF. Exiv2 translates both into XMP when it writes a sidecar."""
    sidecar = exiv2.ImageFactory.create(exiv2.ImageType.xmp)
    sidecar.setExifData(container.exifData())
    sidecar.setIptcData(container.iptcData())
    sidecar.setXmpData(container.xmpData())
    for datum in (*sidecar.exifData(), *sidecar.iptcData()):
        if datum.typeId() in (exiv2.TypeId.asciiString, exiv2.TypeId.string):
            datum.setValue(exiv.decode_text(datum.toString()))
    sidecar.iptcData()["Iptc.Envelope.CharacterSet"] = exiv.IPTC_UTF8
    sidecar.writeMetadata()
    exiv.erase_keys(sidecar, re.compile(rf"Xmp\.(tiff|exif)\.({STORAGE_TAGS})\b").match)
    if exiv.serialize_xmp(sidecar.xmpData()):
        container.setXmpData(sidecar.xmpData())
