"""Scanned PDF, through PDFium: each page's embedded image at its own size. Any other page is rendered."""

# pypdfium2 has no type information.
# pyright: reportArgumentType=false, reportAttributeAccessIssue=false

import ctypes
import math
import threading
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pypdfium2 as pdfium

from ..errors import PhotoError
from ..imaging import profiles
from ..imaging.image import QUARTER_TURN_ORIENTATIONS, DecodedImage
from ..metadata.description import Description
from ..metadata.metadata import Metadata
from ..metadata.regions import ORIENTATION_MATRICES, compose_orientations
from . import jp2, jpeg
from .header import ImageHeader, PageHeader, check_page_count
from .source_file import SourceFile

LOCK = threading.RLock()
"""Held for every PDFium call, since the library is not thread-safe."""
_POINTS_PER_INCH = 72
_MIN_RENDER_DPI, _MAX_RENDER_DPI = 200, 1200
_CHANNEL_COUNTS = {
    pdfium.raw.FPDF_COLORSPACE_DEVICEGRAY: 1,
    pdfium.raw.FPDF_COLORSPACE_CALGRAY: 1,
    pdfium.raw.FPDF_COLORSPACE_DEVICERGB: 3,
    pdfium.raw.FPDF_COLORSPACE_CALRGB: 3,
}


class _PageLayout(NamedTuple):
    header: PageHeader
    dpi: tuple[float, float]
    orientation: int
    image_count: int
    is_rendered: bool


class _Document:
    def __init__(self, source: SourceFile) -> None:
        with LOCK:
            try:
                self.pdf = pdfium.PdfDocument(source.open_reader())
            except pdfium.PdfiumError as error:
                if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
                    raise PhotoError("The PDF is protected by a password. Save a copy without one first.") from error
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with LOCK:
            self.pdf.close()


def _list_images(page: Any) -> list[Any]:
    return list(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))


def _parse_layouts(source: SourceFile) -> list[_PageLayout]:
    pdf, layouts = source.parse_once(_Document).pdf, []
    with LOCK:
        check_page_count(len(pdf))
        for page in pdf:
            try:
                layouts.append(_measure_page(page))
            finally:
                page.close()
    if not any(layout.image_count for layout in layouts):
        raise PhotoError("The PDF holds no scanned picture.")
    return layouts


def _is_image_concealed(page: Any, bounds: tuple[float, ...]) -> bool:
    """Whether the page crops its one image or draws over it. Extracting the image would then undo a redaction."""

    def measure_overlap(other: tuple[float, ...]) -> float:
        sides = np.minimum(bounds[2:], other[2:]) - np.maximum(bounds[:2], other[:2])
        return float(sides.clip(0).prod())

    raw, objects = pdfium.raw, list(page.get_objects())
    if raw.FPDFPage_GetAnnotCount(page) or measure_overlap(page.get_bbox()) < 0.97 * measure_overlap(bounds):
        return True
    image_index = [item.type for item in objects].index(raw.FPDF_PAGEOBJ_IMAGE)
    # OCR text is invisible. The bounds of an object in a form are not in the page's coordinates.
    return any(
        item.container or measure_overlap(item.get_bounds())
        for item in objects[image_index + 1 :]
        if item.type != raw.FPDF_PAGEOBJ_FORM
        and raw.FPDFTextObj_GetTextRenderMode(item) != raw.FPDF_TEXTRENDERMODE_INVISIBLE
    )


def _measure_page(page: Any) -> _PageLayout:
    images, render_dpi = _list_images(page), _MIN_RENDER_DPI
    for image in images:
        matrix, container = image.get_matrix(), image.container
        while container:
            matrix, container = matrix.multiply(container.get_matrix()), container.container
        (width, height), (a, b, c, d, _, _) = image.get_px_size(), matrix.get()
        dpi = width * _POINTS_PER_INCH / (math.hypot(a, b) or 1), height * _POINTS_PER_INCH / (math.hypot(c, d) or 1)
        render_dpi = min(max(render_dpi, *dpi), _MAX_RENDER_DPI)
        if len(images) == 1 and not _is_image_concealed(page, matrix.on_rect(0, 0, 1, 1)):
            # PDF's y axes point up. A scanner's deskewing is ignored, since the pixels are not resampled.
            axes = np.array([[a, -c], [-b, d]])
            placement = max(ORIENTATION_MATRICES, key=lambda key: (ORIENTATION_MATRICES[key][:2, :2] * axes).sum())
            orientation = compose_orientations(placement, QUARTER_TURN_ORIENTATIONS[page.get_rotation() // 90])
            return _PageLayout(PageHeader(width, height, 3, 2, 4), dpi, orientation, 1, is_rendered=False)
    width, height = (round(side * render_dpi / _POINTS_PER_INCH) for side in page.get_size())
    return _PageLayout(PageHeader(width, height, 3, 1, 5), (render_dpi, render_dpi), 1, len(images), is_rendered=True)


def read_header(source: SourceFile) -> ImageHeader:
    return ImageHeader("pdf", [layout.header for layout in source.parse_once(_parse_layouts)])


def read_metadata(source: SourceFile, page_index: int) -> Metadata:
    return _add_document_metadata(Metadata(), source, page_index)


def _add_document_metadata(metadata: Metadata, source: SourceFile, page_index: int) -> Metadata:
    with LOCK:
        fields = source.parse_once(_Document).pdf.get_metadata_dict(skip_empty=True)
    # Libraries write these placeholders.
    fields = {key: text for key, text in fields.items() if text.lower() not in ("untitled", "anonymous", "unspecified")}
    keywords = [word.strip() for word in fields.get("Keywords", "").replace(";", ",").split(",") if word.strip()]
    description = Description(
        title=fields.get("Title"),
        caption=fields.get("Subject"),
        creator=fields.get("Author"),
        keywords=tuple(keywords) or None,
    )
    own_fields = metadata.description.model_dump(exclude_none=True)
    metadata = metadata.with_description(description.model_copy(update=dict.fromkeys(own_fields)))
    # Viewers ignore the orientation inside an embedded JPEG.
    return replace(metadata, orientation=source.parse_once(_parse_layouts)[page_index].orientation)


def decode_page(source: SourceFile, page_index: int, max_side: int | None) -> DecodedImage:
    layout = source.parse_once(_parse_layouts)[page_index]
    with LOCK:
        page = source.parse_once(_Document).pdf[page_index]
        try:
            if layout.is_rendered:
                side = min(max_side or math.inf, max(layout.header.width, layout.header.height))
                content = _convert_bitmap(page.render((side - 0.001) / max(page.get_size())))  # It rounds up.
                content.flags, profile = ["page-rendered"], None
            else:
                content, profile = _extract_image(_list_images(page)[0])
        finally:
            page.close()
    image = jpeg.decode_page(content, 0, max_side) if isinstance(content, SourceFile) else content
    image.profile = profiles.validate_profile(profile, image.pixels.shape[2]) or image.profile
    image.metadata = _add_document_metadata(image.metadata, source, page_index)
    scale = image.pixels.shape[1] / layout.header.width
    image.dpi = round(layout.dpi[0] * scale, 2), round(layout.dpi[1] * scale, 2)
    return image


def _extract_image(image: Any) -> tuple[SourceFile | DecodedImage, bytes | None]:
    """Return an embedded JPEG file or the decoded image, and the profile that still has to be applied."""
    (width, height), info, size = image.get_px_size(), image.get_metadata(), ctypes.c_size_t()
    profile, channel_count = None, _CHANNEL_COUNTS.get(info.colorspace)
    if info.colorspace == pdfium.raw.FPDF_COLORSPACE_ICCBASED:
        pdfium.raw.FPDFImageObj_GetIccProfileDataDecoded(image, image.page, None, 0, size)
        buffer = (ctypes.c_uint8 * size.value)()
        pdfium.raw.FPDFImageObj_GetIccProfileDataDecoded(image, image.page, buffer, size.value, size)
        profile = bytes(buffer)
        channel_count = {b"GRAY": 1, b"RGB ": 3}.get(profile[16:20])
    filters = image.get_filters(skip_simple=True)
    if channel_count and filters == ["DCTDecode"]:
        return SourceFile.from_bytes(bytes(image.get_data(decode_simple=True))), profile
    if channel_count and not filters and info.bits_per_pixel > 1:
        samples = np.frombuffer(image.get_data(decode_simple=True), np.uint8)
        if samples.size == 2 * width * height * channel_count:  # PDFium would reduce 16 bits to 8.
            return DecodedImage(samples.view(">u2").astype(np.uint16).reshape(height, width, -1)), profile
    if filters == ["JPXDecode"] and (channel_count or info.colorspace == pdfium.raw.FPDF_COLORSPACE_UNKNOWN):
        return jp2.decode_page(SourceFile.from_bytes(bytes(image.get_data(decode_simple=True))), 0, None), profile
    decoded = _convert_bitmap(image.get_bitmap())
    decoded.bilevel = info.bits_per_pixel == 1
    if decoded.bilevel and info.colorspace == pdfium.raw.FPDF_COLORSPACE_UNKNOWN:  # A stencil mask: 255 is ink.
        np.invert(decoded.pixels, out=decoded.pixels)
    return decoded, None


def _convert_bitmap(bitmap: Any) -> DecodedImage:
    try:
        samples = np.atleast_3d(bitmap.to_numpy())
        return DecodedImage(np.array(samples[..., 2::-1] if samples.shape[2] > 1 else samples, order="C"))
    finally:
        bitmap.close()
