import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from albumen.pipeline.imaging import profiles
from albumen.pipeline.imaging.image import DecodedImage
from albumen.pipeline.metadata.lineage import Lineage
from albumen.pipeline.readers import reading
from albumen.pipeline.readers.source_file import SourceFile
from albumen.pipeline.writers import writing
from albumen.pipeline.writers.row_source import RowSource

SIZES = st.tuples(st.integers(1, 70), st.integers(1, 70)) | st.sampled_from([(500, 300), (3, 70_000), (2100, 65)])
DPI = st.none() | st.tuples(st.floats(20, 9600), st.floats(20, 9600))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    format_name=st.sampled_from(["png", "tiff", "webp", "jpeg", "jp2"]),
    size=SIZES,
    color_count=st.sampled_from([1, 3]),
    depth=st.sampled_from([np.uint8, np.uint16]),
    flags=st.tuples(st.booleans(), st.booleans(), st.booleans()),
    dpi=DPI,
    name=st.text(min_size=1),
)
def test_written_image_round_trips(format_name, size, color_count, depth, flags, dpi, name):
    (transparent, profiled, compressed), max_value = flags, np.iinfo(depth).max
    samples = np.random.default_rng(size).integers(1, max_value, (*size, color_count + 1), depth)
    profile = profiles.create_gamma_profile(1 / 1.8, color_count) if profiled else None
    alpha = samples[..., -1].copy() if transparent else None
    image = DecodedImage(samples[..., :color_count].copy(), alpha, profile, dpi, compressed=compressed)
    if (format_name := writing.select_format(image, format_name)) in ("jpeg", "webp"):
        image.pixels[:] = image.pixels[0, 0]
    writing.write_image(file := io.BytesIO(), RowSource.from_image(image, lineage=Lineage(name, "0" * 64)), format_name)

    data = file.getvalue()
    header = reading.read_header(source := SourceFile.from_bytes(data))
    decoded = reading.decode_page(source)
    assert header.format == format_name and decoded.dpi == (
        dpi and pytest.approx(dpi, abs=0.5 if format_name == "jpeg" else 0.02, rel=1e-4 * (format_name == "jp2"))
    )
    assert decoded.metadata.lineage.source_name == name and not decoded.flags
    assert Image.open(file).size[::-1] == size and Image.open(file).tobytes()
    if format_name in ("png", "tiff", "jp2"):
        assert np.array_equal(decoded.pixels, image.pixels) and decoded.pixels.dtype == depth
        assert np.array_equal(decoded.alpha, alpha) and decoded.profile == profile
    else:
        actual, expected = (profiles.convert_to_srgb8(p.pixels, p.profile).astype(int) for p in (decoded, image))
        assert np.abs(actual - expected).max() <= 6
