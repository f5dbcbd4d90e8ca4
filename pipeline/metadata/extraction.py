"""Extract the metadata of a source file."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import PhotoError
from . import exiv
from .iptc_encoding import convert_iptc_to_utf8
from .metadata import Metadata
from .xmp_packets import merge_packet

MAX_METADATA_BYTES = 32_000_000
STORAGE_TAGS = (
    "NewSubfileType|SubfileType|ImageWidth|ImageLength|BitsPerSample|Compression|PhotometricInterpretation|FillOrder|"
    "Thresholding|Strip\\w+|Orientation|SamplesPerPixel|RowsPerStrip|[XY]Resolution|ResolutionUnit|PlanarConfiguration|"
    "T[46]Options|PageNumber|TransferFunction|Predictor|WhitePoint|PrimaryChromaticities|ColorMap|Tile\\w+|SubIFDs|"
    "Ink\\w+|NumberOfInks|DotRange|ExtraSamples|SampleFormat|S?M(in|ax)SampleValue|JPEG\\w+|YCbCr\\w+|GrayResponse\\w+|"
    "ReferenceBlackWhite|XMLPacket|IPTCNAA|ImageResources|InterColorProfile|ExifTag|GPSTag|0x935c|0x011[89]|0x012[01]|"
    "Pixel[XY]Dimension|ComponentsConfiguration|CompressedBitsPerPixel|InteroperabilityTag|NativeDigest|"
    "ColorSpace|Gamma|CFA\\w+|TIFFEPStandardID"
)
"""Tags that describe how the source's pixels are stored."""
_STALE_KEY = re.compile(
    r"Exif\.(Thumbnail|Image\d|Sub(Image|Thumb)\d|Mpf\w*|\w*Preview\w*|Iop|PanasonicRaw)\."
    rf"|Exif\.\w+\.(Preview|Thumbnail)|(Exif\.(Image|Photo)|Xmp\.(tiff|exif))\.({STORAGE_TAGS})\b"
    r"|Xmp\.(xmp\.Thumbnails|photoshop\.(ICCProfile|ColorMode|SidecarForExtension|\w+Digest)|xmpNote|xmpMM\.InstanceID)"
    r"|Xmp\.(GImage|GDepth|GAudio|GCamera|GContainer|Container|hdrgm)\.|Iptc\.Application2\.Preview"
    # An editor would apply these development settings a second time.
    r"|Xmp\.(crs|crss|crd|darktable(?!\.colorlabels))\."
)
_DNG_TAGS = range(0xC612, 0xCE00)
# Editors and scanners record where a file was saved, which contains the user name.
_PATH_KEY = re.compile(r"(DocumentName|ImageID|[Ff]ilePath|FileName|stEvt:parameters|photoshop\.History)$")
_DIRECTORY = re.compile(r"(?<![\w/:])(file:/*)?([A-Za-z]:[\\/]|\\\\|/(?=\w))[^\r\n\t]*[\\/]")
_PNG_TEXT_KEYS = {
    "Title": "Xmp.dc.title",
    "Author": "Xmp.dc.creator",
    "Description": "Xmp.dc.description",
    "Copyright": "Xmp.dc.rights",
    "Source": "Xmp.dc.source",
    "Comment": "Xmp.exif.UserComment",
}


def check_metadata_size(byte_count: int) -> None:
    if byte_count > MAX_METADATA_BYTES:
        raise PhotoError(f"Its {byte_count / 1e6:.0f} MB of metadata is over the limit of 32 MB.")


def extract_metadata(
    data: bytes | None,
    *,
    xmp_packets: Iterable[bytes | str] = (),
    exif_blocks: Iterable[bytes] = (),
    png_text: Mapping[Any, object] | None = None,
) -> Metadata:
    """Read `data`, a file that Exiv2 supports. The keywords add what Exiv2 may reject or overlook in it."""
    with exiv.LOCK:
        container, results = exiv.create_container(), []
        try:
            container = exiv.create_container(exiv.open_image(data) if data else None)
        except exiv.ERRORS:
            results.append(False)
        results += [_merge_exif(container, block) for block in exif_blocks]
        # Exiv2 has parsed the first packet if it returned any XMP.
        packets = list(xmp_packets)[not container.xmpData().empty() :]
        results += [merge_packet(container, packet) for packet in packets]
        for keyword, key in _PNG_TEXT_KEYS.items():
            if png_text and png_text.get(keyword) and key not in container.xmpData():
                exiv.set_xmp(container.xmpData(), key, str(png_text[keyword]))

        def get_number(tag: str) -> float | None:
            return exiv.get_number(container, f"Exif.{tag}")

        orientation, color_space = get_number("Image.Orientation"), get_number("Photo.ColorSpace")
        is_option_file = exiv.get_text(container, "Exif.Iop.InteroperabilityIndex") == "R03"
        properties: dict[str, Any] = {
            "orientation": int(orientation) if orientation and orientation in range(1, 9) else 1,
            "dpi": compute_dpi(*(get_number(f"Image.{t}") for t in ("XResolution", "YResolution", "ResolutionUnit"))),
            "software": exiv.get_text(container, "Exif.Image.Software"),
            "gamma": get_number("Photo.Gamma"),
            "is_adobe_rgb": color_space == 2 or (color_space == 0xFFFF and is_option_file),
        }
        flags = [] if convert_iptc_to_utf8(container) else ["unsure-encoding"]
        if not all([*results, remove_stale_keys(container)]):
            flags.append("metadata-lost")
        return Metadata(container, flags=tuple(flags), **properties)


def _merge_exif(container: exiv.Container, block: bytes) -> bool:
    """Add the tags of the TIFF-structured `block` that `container` lacks. Return whether it could be parsed."""
    try:
        other, exif = exiv.open_image(block), container.exifData()
    except exiv.ERRORS:
        return False
    if exiv.get_number(container, "Exif.Image.Orientation") == 1:  # Editors write 1 as a default.
        del exif["Exif.Image.Orientation"]
    existing_keys = {datum.key() for datum in exif}
    for datum in other.exifData():
        if datum.key() not in existing_keys:
            exif.add(datum)
    return True


def remove_stale_keys(container: exiv.Container) -> bool:
    """Remove what would be untrue of a result, and directory names. Return whether the XMP is still valid."""
    exif = container.exifData()
    dng_keys = {datum.key() for datum in exif if datum.groupName() == "Image" and datum.tag() in _DNG_TAGS}
    exiv.erase_keys(container, lambda key: key in dng_keys or _STALE_KEY.match(key))
    xmp = container.xmpData()
    for family in (exif, xmp):
        for datum in family:
            if _PATH_KEY.search(datum.key()) and _DIRECTORY.search(text := exiv.decode_text(datum.toString())):
                datum.setValue(_DIRECTORY.sub("", text))
    if is_valid := xmp.empty() or bool(exiv.serialize_xmp(xmp)):
        return is_valid
    container.clearXmpData()
    return False


def compute_dpi(x: float | None, y: float | None, unit: float | None) -> tuple[float, float] | None:
    """Convert TIFF's three resolution tags. An implausible value counts as no resolution."""
    dpi = [(value or x or 0) * (2.54 if unit == 3 else 1) for value in (x, y)]
    return (dpi[0], dpi[1]) if unit != 1 and all(0.01 < value < 1e6 for value in dpi) else None


def extract_profile(data: bytes) -> bytes | None:
    with exiv.LOCK, contextlib.suppress(*exiv.ERRORS):
        image = exiv.open_image(data)
        return bytes(image.iccProfile().data()) if image.iccProfileDefined() else None
    return None
