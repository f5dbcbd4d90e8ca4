"""The formats that are written. A writer is the module `writers/NAME.py` and its line in `OUTPUT_FORMATS`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OutputFormat:
    suffixes: tuple[str, ...]
    """The first is the default."""
    media_type: str
    max_side: int = 2**31 - 1


OUTPUT_FORMATS = {
    "jpeg": OutputFormat((".jpg", ".jpeg"), "image/jpeg", 65_500),
    "png": OutputFormat((".png",), "image/png"),
    "tiff": OutputFormat((".tif", ".tiff"), "image/tiff"),
    "webp": OutputFormat((".webp",), "image/webp", 16_383),
    "jp2": OutputFormat((".jp2",), "image/jp2"),
}


def get_output_suffix(format_name: str, source_suffix: str = "") -> str:
    """Keep the source's spelling, such as `.jpeg`, where it is valid for the format."""
    suffixes = OUTPUT_FORMATS[format_name].suffixes
    return source_suffix.lower() if source_suffix.lower() in suffixes else suffixes[0]
