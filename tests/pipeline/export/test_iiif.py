import json
import math
import shutil

import numpy as np
import pytest
from PIL import Image
from synthetic_scans import create_scan

from albumen.pipeline import CannotStart, Job, Recipe
from albumen.pipeline.export import export

BASE_URL = "https://example.org/iiif"


def resolve_url(destination, url):
    assert url.startswith(f"{BASE_URL}/") and url.isascii() and " " not in url
    return destination / url.removeprefix(f"{BASE_URL}/")


def read_canvases(destination):
    collection = json.loads((destination / "collection.json").read_bytes())
    manifests = [json.loads(resolve_url(destination, item["id"]).read_bytes()) for item in collection["items"]]
    assert {manifest["@context"] for manifest in manifests} == {"http://iiif.io/api/presentation/3/context.json"}
    return [canvas for manifest in manifests for canvas in manifest["items"]]


def test_every_canvas_paints_an_image_of_its_size(album, destination):
    export(album, destination, "iiif", base_url=f"{BASE_URL}/")
    canvases = read_canvases(destination)
    assert len({canvas["id"] for canvas in canvases}) == 7
    for canvas in canvases:
        [annotation] = canvas["items"][0]["items"]
        assert (annotation["motivation"], annotation["target"]) == ("painting", canvas["id"])
        assert (annotation["body"]["width"], annotation["body"]["height"]) == (canvas["width"], canvas["height"])
        for image in (annotation["body"], *canvas["thumbnail"]):
            assert Image.open(resolve_url(destination, image["id"])).size == (image["width"], image["height"])
    assert "estimate" in str(canvases[-1]["metadata"])
    if shutil.which("exiftool"):
        assert canvases[-1]["requiredStatement"]["value"] == {"none": ["© The family"]}


def test_tiles_follow_the_image_api_and_reassemble_the_photo(tmp_path, destination, workers):
    Job(create_scan(tmp_path / "a.png", 1101, 525), tmp_path / "out", Recipe(colorize=False), workers=workers).run()
    export(tmp_path / "out", destination, "iiif", base_url=BASE_URL)
    [canvas] = read_canvases(destination)
    directory = resolve_url(destination, canvas["items"][0]["items"][0]["body"]["service"][0]["id"])
    information = json.loads((directory / "info.json").read_bytes())
    width, height, [tiles] = information["width"], information["height"], information["tiles"]
    assert (width, height, tiles["scaleFactors"], information["profile"]) == (1101, 525, [1, 2, 4], "level0")
    for scale in tiles["scaleFactors"]:
        step, mosaic = tiles["width"] * scale, Image.new("RGB", (math.ceil(width / scale), math.ceil(height / scale)))
        for x, y in ((x, y) for x in range(0, width, step) for y in range(0, height, step)):
            w, h = min(step, width - x), min(step, height - y)
            size = f"{math.ceil(w / scale)},{math.ceil(h / scale)}"
            mosaic.paste(Image.open(directory / f"{x},{y},{w},{h}/{size}/0/default.jpg"), (x // scale, y // scale))
        expected = Image.open(tmp_path / "a.png").resize(mosaic.size, Image.Resampling.BOX)
        assert np.abs(np.array(mosaic, int) - np.array(expected)).mean() < 4


def test_new_address_rewrites_only_the_json(album, destination):
    export(album, destination, "iiif")
    assert export(album, destination, "iiif", base_url=BASE_URL).unchanged == len(read_canvases(destination)) == 7
    assert not any(b"localhost" in path.read_bytes() for path in destination.rglob("*.json"))
    with pytest.raises(CannotStart, match="--base-url"):
        export(album, destination, "iiif", base_url="example.org")
