import base64
import io
import os
import re
from html import unescape

import pytest
from PIL import Image

from albumen.pipeline import CannotStart
from albumen.pipeline.export.report import write_report
from albumen.pipeline.jobs.review import apply_reviews


def read_text(path):
    return unescape(" ".join(re.sub("<[^>]*>", " ", path.read_text("utf-8")).split()))


def read_thumbnails(path):
    return [
        Image.open(io.BytesIO(base64.b64decode(data))) for data in re.findall('base64,([^"]+)', path.read_text("utf-8"))
    ]


def test_report_gives_counts_causes_flags_and_a_sample(album, destination):
    apply_reviews(album, reject=["master.tif"])
    text = read_text(write_report(album, destination))
    assert all(words in text for words in ("6 source files", "8 done", "1 failed", "1 rejected", "bad.jpg", "1 sheet"))
    assert "<b>50%41" in text and "<b>50%41" not in destination.read_text("utf-8") and "master_restored" not in text
    assert len(read_thumbnails(destination)) == 6 and "were not rehashed" in text
    assert not re.search("https?:", destination.read_text("utf-8"))
    assert len(read_thumbnails(write_report(album, destination, sample_size=2))) == 2


def test_report_names_damaged_files(album, destination):
    os.truncate(album / "master_restored.tif", 100)
    (album.with_name("scans") / "sheet.jpg").unlink()
    text = read_text(write_report(album, destination, check_fixity=True))
    assert "SHA-256: 6 of 7" in text and "2 not intact" in text and "sheet.jpg missing source" in text


def test_report_replaces_only_a_report(album):
    with pytest.raises(CannotStart, match="already exists"):
        write_report(album, album / "manifest.csv")
