"""Encoders for test files, including the formats and irregularities that no installed library writes."""

import io
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import tifffile
from PIL import Image, PngImagePlugin

from albumen.pipeline.imaging.profiles import decode_srgb
from albumen.pipeline.readers.reading import decode_page
from albumen.pipeline.readers.source_file import SourceFile

PHOTO = cv2.resize(np.random.default_rng(0).integers(40, 220, (4, 6, 3), np.uint8), (96, 64))
_XMP_NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
}


def decode_bytes(data, name="", **options):
    with SourceFile.from_bytes(bytes(data), name) as source:
        return decode_page(source, **options)


def encode_image(format_name, pixels=PHOTO, **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(buffer := io.BytesIO(), format_name, **options)
    return buffer.getvalue()


def encode_tiff(pixels, **options):
    tifffile.imwrite(buffer := io.BytesIO(), pixels, **options)
    return buffer.getvalue()


def create_png_info(chunk_type, body):
    (chunks := PngImagePlugin.PngInfo()).add(chunk_type, body)
    return chunks


def create_xmp_packet(body, attributes=""):
    namespaces = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in _XMP_NAMESPACES.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" {namespaces} {attributes}>{body}</rdf:Description></rdf:RDF></x:xmpmeta>'
    )


def create_large_xmp(item_count):
    items = "".join(f"<rdf:li>xmp.did:{index:032}</rdf:li>" for index in range(item_count))
    return create_xmp_packet(
        f"<photoshop:DocumentAncestors><rdf:Bag>{items}</rdf:Bag></photoshop:DocumentAncestors>"
    ).encode()


def encode_pnm(pixels, max_value=None, *, plain=False):
    magic_number = (3 if pixels.ndim == 3 else 2) + (0 if plain else 3)
    max_value = max_value or np.iinfo(pixels.dtype).max
    header = f"P{magic_number}\n# SANE data follows\n{pixels.shape[1]} {pixels.shape[0]}\n{max_value}\n".encode()
    return header + (
        " ".join(map(str, pixels.flat)).encode() if plain else pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()
    )


def encode_psd(pixels, *, mode=3, compression=0, layer_count=0, version=1, resources=None):
    """A negative `layer_count` marks the last channel of `pixels` as transparency. The layers themselves are filler."""
    planes = np.moveaxis(np.atleast_3d(pixels), -1, 0)
    if compression == 3:
        planes = np.diff(planes, prepend=planes.dtype.type(0))
    rows = [row.astype(row.dtype.newbyteorder(">")).tobytes() for plane in planes for row in plane]
    if compression == 1:
        rows = [imagecodecs.packbits_encode(row) for row in rows]
        rows = [*(len(row).to_bytes(2 * version) for row in rows), *rows]
    body = zlib.compress(b"".join(rows)) if compression > 1 else b"".join(rows)
    resources = {1005: struct.pack(">IHHIHH", 300 << 16, 1, 1, 300 << 16, 1, 1), **(resources or {})}
    blocks = b"".join(
        struct.pack(">4sHHI", b"8BIM", key, 0, len(value)) + value + bytes(len(value) % 2)
        for key, value in resources.items()
    )
    layers = (42).to_bytes(4 * version) + struct.pack(">h40x", layer_count) + bytes(4) if layer_count else b""
    header = struct.pack(">4sH6xHIIHHII", b"8BPS", version, *planes.shape, 8 * planes.itemsize, mode, 0, len(blocks))
    return header + blocks + len(layers).to_bytes(4 * version) + layers + compression.to_bytes(2) + body


def encode_dng(rgb, *, bayer=True, orientation=1):
    """Encode the sRGB image as a sensor with white balance (0.5, 1, 0.6) records it, below a thumbnail."""
    neutral = np.array([0.5, 1, 0.6])
    samples = (decode_srgb(rgb / 255) * neutral * 4095).round().astype(np.uint16)
    matrix = neutral[:, None] * [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.204, 1.057]]
    tags = [
        (271, "s", 0, "Example"),
        (272, "s", 0, "Model 1"),
        (274, "H", 1, orientation),
        (315, "s", 0, "Studio A"),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, [part for value in matrix.flat for part in (round(value * 10_000), 10_000)]),
        (50728, "2I", 3, [part for value in neutral for part in (round(value * 10), 10)]),
        (50778, "H", 1, 21),
    ]
    raw_tags = [(50717, "H", 1, 4095)]
    if bayer:
        rows, columns = np.indices(rgb.shape[:2])
        samples = samples[rows, columns, rows % 2 + columns % 2]
        raw_tags += [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(buffer := io.BytesIO()) as tiff:
        tiff.write(rgb[::8, ::8], subfiletype=1, subifds=1, extratags=tags, metadata=None)
        photometric, planarconfig = ("cfa", None) if bayer else ("linear_raw", "contig")
        tiff.write(
            samples,
            photometric=photometric,
            planarconfig=planarconfig,
            subfiletype=0,
            extratags=raw_tags,
            metadata=None,
        )
    return buffer.getvalue()


def create_pdf_page(
    pixels, *, encoding="FlateDecode", rotate=0, content="{w} 0 0 {h} 0 0 cm /Im Do", entries=None, transpose_page=False
):
    """Return the page's entries, content stream, image entries and image stream, at 300 dpi."""
    height, width = pixels.shape[:2]
    if encoding == "FlateDecode":
        samples = np.packbits(pixels, 1) if pixels.dtype == bool else pixels.astype(pixels.dtype.newbyteorder(">"))
        data = zlib.compress(samples.tobytes(), 1)
    else:
        data = encode_image({"DCTDecode": "JPEG", "JPXDecode": "JPEG2000"}[encoding], pixels, quality=95)
    entries = entries or f"/ColorSpace /Device{'RGB' if pixels.ndim == 3 else 'Gray'}"
    entries += f" /BitsPerComponent {1 if pixels.dtype == bool else 8 * pixels.itemsize}"
    w, h = width * 72 / 300, height * 72 / 300
    image_entries = f"/Type /XObject /Subtype /Image /Width {width} /Height {height} /Filter /{encoding} {entries}"
    page_size = f"{h} {w}" if transpose_page else f"{w} {h}"
    return f"/MediaBox [0 0 {page_size}] /Rotate {rotate}", content.format(w=w, h=h).encode(), image_entries, data


def encode_pdf(pages, info=""):
    def encode_stream(entries, data):
        return f"<< {entries} /Length {len(data)} >>\nstream\n".encode() + data + b"\nendstream"

    kids = " ".join(f"{4 + 3 * index} 0 R" for index in range(len(pages)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>".encode(),
        f"<< {info} >>".encode(),
    ]
    for page_entries, content, image_entries, data in pages:
        references = f"/Contents {len(objects) + 2} 0 R /Resources << /XObject << /Im {len(objects) + 3} 0 R >> >>"
        page = f"<< /Type /Page /Parent 2 0 R {page_entries} {references} >>".encode()
        objects += [page, encode_stream("", content), encode_stream(image_entries, data)]
    result, table = bytearray(b"%PDF-1.5\n"), f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(result):010} 00000 n \n"
        result += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R /Info 3 0 R >>\nstartxref\n{len(result)}\n%%EOF\n"
    return bytes(result) + (table + trailer).encode()
