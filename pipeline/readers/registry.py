"""The formats that are read. A reader is the module `readers/NAME.py` and its line in `FORMATS`."""

import importlib
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, cast

if TYPE_CHECKING:
    from ..imaging.image import DecodedImage
    from ..metadata.metadata import Metadata
    from .header import ImageHeader
    from .source_file import SourceFile


class Reader(Protocol):
    """Thread-safe. `reading` enforces the limits, translates errors, and applies sidecars and orientation."""

    def read_header(self, source: SourceFile) -> ImageHeader:
        """Return the page sizes without allocating pixels."""
        ...

    def read_metadata(self, source: SourceFile, page_index: int) -> Metadata: ...

    def decode_page(self, source: SourceFile, page_index: int, max_side: int | None) -> DecodedImage:
        """Return the pixels as stored, with their metadata. The longer side may be reduced, down to `max_side`."""
        ...


@dataclass(frozen=True)
class Format:
    signature: bytes
    """A regular expression for the start of the file."""
    suffixes: tuple[str, ...]
    suffix_signature: bytes = b"(?!)"
    """A signature that other formats share, and that counts only with one of `suffixes`."""


_TIFF_SIGNATURE = rb"II[*+]\0|MM\0[*+]"
_RAW_SUFFIXES = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".kdc", ".mef", ".mos"),
    *(".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw"),
)
_RAW_SIGNATURE = rb"II\*\0....CR|....ftypcrx |II....HEAPCCDR|FUJIFILMCCD-RAW|IIR[OS]|MMOR|IIU\0|\0MRM"
FORMATS = {
    "raw": Format(_RAW_SIGNATURE, _RAW_SUFFIXES, suffix_signature=_TIFF_SIGNATURE + rb"|IIII|MMMM"),
    "jpeg": Format(rb"\xff\xd8\xff", (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo")),
    "png": Format(rb"\x89PNG\r\n", (".png",)),
    "tiff": Format(_TIFF_SIGNATURE, (".tif", ".tiff", ".btf", ".tf8")),
    "webp": Format(rb"RIFF....WEBP", (".webp",)),
    "jp2": Format(rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51", (".jp2", ".j2k", ".jpf", ".jpx", ".j2c")),
    "avif": Format(rb"....ftyp(....){0,6}avi[fs]", (".avif",)),
    "heic": Format(rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)", (".heic", ".heif", ".hif")),
    "bitmap": Format(rb"BM....\0\0\0\0|GIF8[79]a", (".bmp", ".dib", ".gif")),
    "jpeg_xl": Format(rb"\0\0\0\x0cJXL \r\n|\xff\x0a", (".jxl",)),
    "pnm": Format(rb"P[1-6]\s+[#\d]", (".pnm", ".pbm", ".pgm", ".ppm")),
    "psd": Format(rb"8BPS\0[\x01\x02]", (".psd", ".psb")),
    "pdf": Format(rb"(\xef\xbb\xbf)?\s*%PDF-", (".pdf",)),
}
SIGNATURE_BYTES = 40
SUFFIXES = frozenset(suffix for image_format in FORMATS.values() for suffix in image_format.suffixes)
UNSUPPORTED_SUFFIXES = dict.fromkeys(
    (".xcf", ".tga", ".pcx", ".pcd", ".pict", ".pct", ".exr", ".djvu", ".dpx", ".eip", ".sid", ".eps", ".x3f", ".jxr"),
    "This picture format is not read. Save it as TIFF or PNG first.",
)


def detect_format(signature: bytes, suffix: str = "") -> str | None:
    """Return the name of the first format that matches the file's first `SIGNATURE_BYTES` bytes."""
    for name, image_format in FORMATS.items():
        if re.match(image_format.signature, signature, re.DOTALL) or (
            suffix.lower() in image_format.suffixes and re.match(image_format.suffix_signature, signature, re.DOTALL)
        ):
            return name
    return None


def load_reader(format_name: str) -> Reader:
    """Import the reader on first use, which keeps codecs out of the start-up time."""
    return cast(Reader, importlib.import_module(f".{format_name}", __package__))
