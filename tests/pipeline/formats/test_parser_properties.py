"""Seeded properties of our own parsers. `ALBUMEN_FUZZ_EXAMPLES` sets a number of random examples instead."""

import contextlib
import json
import os

from encoded_files import PHOTO, create_xmp_packet, decode_bytes, encode_image, encode_pnm, encode_psd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from albumen.pipeline import PhotoError
from albumen.pipeline.metadata import jpeg_segments
from albumen.pipeline.metadata.dates import format_date, parse_date
from albumen.pipeline.metadata.embedding import PixelProperties, embed_metadata
from albumen.pipeline.metadata.lineage import Lineage
from albumen.pipeline.metadata.metadata import Metadata
from albumen.pipeline.metadata.regions import ORIENTATION_MATRICES
from albumen.pipeline.metadata.sidecar_merging import merge_sidecars
from albumen.pipeline.metadata.sidecars import Sidecar, split_picasa_sections
from albumen.pipeline.readers.jpeg_repair import regularize_jpeg
from albumen.pipeline.readers.reading import read_header
from albumen.pipeline.readers.source_file import SourceFile

EXAMPLE_COUNT = int(os.environ.get("ALBUMEN_FUZZ_EXAMPLES", 0))
SETTINGS = settings(
    max_examples=EXAMPLE_COUNT or 100,
    derandomize=not EXAMPLE_COUNT,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
TILE = PHOTO[:16, :16]
XMP = create_xmp_packet(
    '<dc:title><rdf:Alt><rdf:li xml:lang="x-default">Barn</rdf:li></rdf:Alt></dc:title>'
    "<dc:subject><rdf:Bag><rdf:li>a</rdf:li></rdf:Bag></dc:subject>",
    'tiff:Orientation="6" photoshop:DateCreated="1935"',
).encode()
JPEG = encode_image("JPEG", TILE)
JPEGS = JPEG, encode_image("JPEG", TILE, progressive=True, xmp=XMP)
SIDECARS = {
    ".xmp": XMP,
    ".json": json.dumps(
        {"description": "a", "photoTakenTime": {"timestamp": "172584000"}, "geoData": {"latitude": 1.5}}
    ).encode(),
    ".ini": b"[a]\nrotate=rotate(1)\ncaption=a\nkeywords=b,c\ngeotag=1.5,2\nfaces=rect64(1),c\n[Contacts2]\nc=d;;",
}
EDITS = st.lists(
    st.tuples(
        st.integers(0, 2000),
        st.integers(0, 8),
        st.binary(max_size=6) | st.sampled_from([b"\xff\xda", b"\xff\xdc", b"9" * 12, b"<", b'"']),
    ),
    max_size=4,
)


def apply_edits(data, edits):
    data = bytearray(data)
    for offset, removed_count, inserted in edits:
        start = offset % (len(data) + 1)
        data[start : start + (removed_count or len(inserted))] = inserted
    return bytes(data)


@SETTINGS
@given(st.sampled_from(JPEGS), EDITS)
def test_jpeg_segment_parsers_accept_any_bytes(data, edits):
    data = apply_edits(data, edits)
    offsets = [offset for _, *bounds in jpeg_segments.iterate_segments(data) for offset in bounds]
    assert offsets == sorted(offsets) and regularize_jpeg(data).data.endswith(b"\xff\xd9")
    assert sum(map(len, jpeg_segments.list_xmp_packets(data) + jpeg_segments.list_exif_blocks(data))) <= len(data)


@SETTINGS
@given(st.binary(min_size=1, max_size=50), st.integers(1, 5000))
def test_extended_xmp_round_trips(chunk, count):
    main = encode_image(
        "JPEG", TILE, xmp=b'HasExtendedXMP="%b"' % jpeg_segments.compute_guid(extension := chunk * count)
    )
    assert jpeg_segments.list_xmp_packets(jpeg_segments.insert_extended_xmp(main, extension))[1:] == [extension]


@SETTINGS
@given(
    st.sampled_from(
        [*JPEGS, encode_pnm(TILE), encode_pnm(TILE, plain=True), encode_psd(TILE, compression=1, layer_count=1)]
    ),
    EDITS,
)
def test_damaged_file_decodes_or_raises_photo_error(data, edits):
    with contextlib.suppress(PhotoError):
        [page] = read_header(SourceFile.from_bytes(data := apply_edits(data, edits))).pages
        if page.byte_count < 1_000_000:
            assert decode_bytes(data).pixels[..., 0].size == page.pixel_count or b"\xff\xdc" in data


@SETTINGS
@given(st.sampled_from(list(SIDECARS)), EDITS)
def test_any_sidecar_gives_metadata_that_can_be_written(suffix, edits):
    content = apply_edits(SIDECARS[suffix], edits)
    content = split_picasa_sections(content).get("a", b"") if suffix == ".ini" else content
    metadata = merge_sidecars(Metadata(), [Sidecar(suffix, content)], ".jpg")
    metadata = metadata.transform_regions(ORIENTATION_MATRICES[metadata.orientation])
    for variant in (metadata, metadata.filter_for_sharing()):
        data = embed_metadata(JPEG, variant, PixelProperties(16, 16, None, True), Lineage("a", "0"))
        assert decode_bytes(data).metadata.lineage.source_name == "a"


@SETTINGS
@given(
    st.lists(
        st.sampled_from(["1935", "6", "21", "00", "June", "c.", "0s", "193", "10:30", "Z", *"-/~T ,X"])
        | st.text(max_size=2),
        max_size=7,
    )
)
def test_parsed_date_is_stable(tokens):
    try:
        date = parse_date("".join(tokens))
    except ValueError as error:
        assert "cannot be read as a date" in str(error)
    else:
        assert parse_date(date) == date and date.startswith(parse_date(format_date(date)))
