import numpy as np
import pypdfium2
import pytest

from albumen.pipeline.export import export, plan_export
from albumen.pipeline.export.book import render_book_preview

POINTS_PER_MILLIMETER = 72 / 25.4


def list_images(page):
    return list(page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))


@pytest.mark.parametrize(("page_size", "photos_per_page"), [("a4", 1), ("a4-landscape", 2), ("square", 6)])
def test_each_photo_appears_once_undistorted_and_inside_the_margins(album, destination, page_size, photos_per_page):
    options = {"page_size": page_size, "photos_per_page": photos_per_page}
    export(album, path := destination.with_suffix(".pdf"), **options)
    with pypdfium2.PdfDocument(path) as pdf:
        assert len(pdf) == plan_export(album, "pdf", **options).page_count and len(pdf) % 2 == 0
        assert sum(len(list_images(page)) for page in pdf) == 7
        for page in pdf:
            boxes = [image.get_bounds() for image in list_images(page)]
            for image, (left, bottom, right, top) in zip(list_images(page), boxes, strict=True):
                width, height = image.get_px_size()
                assert (right - left) / (top - bottom) == pytest.approx(width / height, rel=0.01)
                assert min(left, bottom, page.get_width() - right, page.get_height() - top) > 17 * POINTS_PER_MILLIMETER
                assert sum(a < right and left < c and b < top and bottom < d for a, b, c, d in boxes) == 1


def test_captions_are_text_and_private_fields_stay_out(album, destination, correct_photo, workers):
    caption = "Żona i Ελένη {nb} **at** <b>home</b>"
    correct_photo("master.tif", description={"caption": caption, "date": "1935~", "place": "Placeville"})
    correct_photo("pages.tif", description={"caption": "\U000f0000 " + "word " * 900})
    result = export(album, destination, "pdf", title="Our box", workers=workers)
    with pypdfium2.PdfDocument(destination) as pdf:
        text = "\n".join(page.get_textpage().get_text_range() for page in pdf)
    assert all(expected in text for expected in ("Our box", caption, "c. 1935", "colourised"))
    assert "Placeville" not in text and b"private" not in destination.read_bytes()
    assert all(note in result.notes["pages_restored.tif"] for note in ("No installed font", "cut short"))


def test_bleed_surrounds_the_trimmed_page(album, destination):
    export(album, destination, "pdf", page_size="square", bleed=3)
    with pypdfium2.PdfDocument(destination) as pdf:
        assert np.divide(pdf[1].get_trimbox(), POINTS_PER_MILLIMETER) == pytest.approx((3, 3, 213, 213), abs=0.01)
    assert export(album, destination, "pdf", page_size="square", bleed=3).unchanged == 7


def test_preview_matches_the_printed_page(album, destination):
    export(album, destination, "pdf")
    plan = plan_export(album, "pdf")
    with pypdfium2.PdfDocument(destination) as pdf:
        for page_index in (0, 2, plan.page_count - 1):
            page = np.array(pdf[page_index].render(900 / pdf[page_index].get_height()).to_pil().convert("RGB"), int)
            assert np.abs(render_book_preview(plan, page_index, 900) - page).mean() < 1
