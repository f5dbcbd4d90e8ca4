import shutil

import exiftool
import numpy as np
import pytest
import tifffile
from PIL import Image
from synthetic_scans import create_scan

from albumen.pipeline import Collection, Corrections, Job, Recipe, Workers
from albumen.pipeline.imaging import profiles

PRINT_OUTLINES = (
    ((0.05, 0.1), (0.45, 0.06), (0.47, 0.6), (0.07, 0.64)),
    ((0.55, 0.5), (0.95, 0.5), (0.95, 0.9), (0.55, 0.9)),
)
PRIVATE_TAGS = {
    "XMP-iptcCore:CreatorWorkEmail": "private@example.org",
    "XMP-photoshop:Instructions": "private instructions",
    "ExifIFD:SerialNumber": "private-serial",
    "IFD0:HostComputer": "private-host",
    "ExifIFD:UserComment": "/home/private/scan.tif",
    "XMP-dc:Coverage": "Placeville",
    "XMP-iptcExt:PersonInImage": "Personname",
    "XMP-dc:Title": "A <b>title</b>",
}


@pytest.fixture(scope="package")
def workers():
    with Workers() as shared_workers:
        yield shared_workers


@pytest.fixture(scope="package")
def project_template(tmp_path_factory, workers):
    """Real jobs: a colorized print with a cut-out, a color master, pages, a rotated sheet and a bad file."""
    root = tmp_path_factory.mktemp("project")
    sources, output = root / "scans", root / "album"
    gray_path = create_scan(sources / "box" / "gray.jpg", 600, 400, seed=1)
    Image.open(gray_path).convert("L").save(gray_path, dpi=(600, 600))
    if shutil.which("exiftool"):
        exiftool.write_tags(gray_path, exiftool.DESCRIPTIVE_TAGS | exiftool.LOCATION_TAGS | PRIVATE_TAGS)
    Job(sources, output, Recipe(cutout=True), workers=workers).run()
    linear_profile = profiles.create_gamma_profile(1.0, 3)
    pixels = np.full((200, 300, 3), (14146, 3360, 0), np.uint16)
    tifffile.imwrite(sources / "master.tif", pixels, iccprofile=linear_profile)
    pages = [Image.open(create_scan(root / "page.png", 150, 100, seed=seed)).copy() for seed in (2, 3)]
    pages[0].save(sources / "pages.tif", save_all=True, append_images=pages[1:])
    create_scan(sources / "sheet.jpg", 800, 600, seed=4)
    create_scan(sources / "=1+1 #2 <b>50%41 è.png", seed=5)
    (sources / "bad.jpg").write_text("no picture")
    store = Collection(output).corrections
    store.save("pages.tif", "p2", Corrections(turns=1))
    store.save("sheet.jpg", "", Corrections(turns=3, outlines=PRINT_OUTLINES))
    store.save("sheet.jpg", "print2", Corrections(turns=2))
    Job([path for path in sources.iterdir() if path.is_file()], output, Recipe(colorize=False), workers=workers).run()
    return root


@pytest.fixture
def album(project_template, tmp_path):
    """The output directory of a copy that the test may change. Its sources are in `scans` beside it."""
    return shutil.copytree(project_template, tmp_path / "project") / "album"


@pytest.fixture
def destination(tmp_path):
    (tmp_path / "stick").mkdir()
    return tmp_path / "stick" / "export"


@pytest.fixture
def correct_photo(album):
    def save_corrections(source, part="", **changes):
        collection = Collection(album)
        photo = next(photo for photo in collection.photos() if photo.source == source)
        current = collection.corrections.load(photo.photo_id).get(part, Corrections())
        collection.corrections.save(source, part, current.replace(**changes))

    return save_corrections
