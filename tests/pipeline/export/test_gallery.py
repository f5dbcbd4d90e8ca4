import json
import os
import re
import shutil
import subprocess
from html import unescape
from html.parser import HTMLParser
from urllib.parse import unquote

import numpy as np
import pytest
from output_files import list_files
from PIL import Image
from synthetic_scans import create_scan

from albumen.pipeline import Stroke
from albumen.pipeline.export import export

BROWSER_SCRIPT = """<script>addEventListener("load", () => {
  const states = {};
  const getState = () => [getElement("name").textContent, viewer.open, frame.classList.contains("compared")];
  states.thumbnail = tiles[0].firstChild.naturalWidth;
  tiles[0].click();
  states.first = getState();
  dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
  states.second = getState();
  search.value = "PRINT 2";
  search.dispatchEvent(new Event("input"));
  states.count = getElement("count").textContent;
  visibleTiles[0].click();
  slider.value = 25;
  slider.dispatchEvent(new Event("input"));
  states.print = [...getState(), getComputedStyle(getElement("before-layer")).clipPath];
  document.title = JSON.stringify(states);
})</script>"""


def parse_elements(gallery):
    elements, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: elements.append((tag, dict(attributes)))
    parser.feed((gallery / "index.html").read_text("utf-8"))
    return elements


def list_before_paths(gallery):
    links = (link for _, link in parse_elements(gallery) if "data-before" in link)
    return {unquote(link["href"]).removeprefix("photos/"): gallery / unquote(link["data-before"]) for link in links}


def test_gallery_needs_only_its_own_files_and_text_stays_text(album, destination):
    export(album, destination, "gallery", before=True, cutouts=True, title="<b>Box</b>")
    elements, link_attributes = parse_elements(destination), ("href", "src", "data-before", "data-cutout")
    links = {unquote(element[name]) for _, element in elements for name in link_attributes if name in element}
    assert links - {"data:,"} == set(list_files(destination)) - {"index.html"}
    assert "b" not in dict(elements) and not re.search("https?:", (destination / "index.html").read_text("utf-8"))


@pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is not installed")
def test_titles_captions_and_dates_are_shown(album, destination):
    export(album, destination, "gallery")
    page = unescape((destination / "index.html").read_text("utf-8"))
    assert all(text in page for text in ("<span>A <b>title</b></span>", "Babcia w Łodzi, 外婆", "1952", "© The family"))


def test_before_pictures_are_opt_in_and_say_what_they_reveal(album, destination, correct_photo, workers):
    correct_photo("box/gray.jpg", heals=(Stroke(points=((0.5, 0.5),), radius=0.05),))
    result = export(album, destination, "gallery", before=True, workers=workers)
    assert "shows what was healed away" in result.notes["box/gray_restored.jpg"]
    export(album, destination, "gallery")
    assert not (destination / "before").exists() and not list_before_paths(destination)


@pytest.mark.parametrize("size", [None, 100])
def test_each_before_picture_is_aligned_with_its_result(album, destination, size):
    export(album, destination, "gallery", size=size, before=True, sheets=True)
    paths = list_before_paths(destination)
    sheet_names = [f"sheet_restored{part}.jpg" for part in ("", "_print1", "_print2")]
    assert set(paths) == {"box/gray_restored.jpg", "pages_restored_p2.jpg", *sheet_names}
    for name, path in paths.items():
        before, after = (np.array(Image.open(p).convert("L"), int) for p in (path, destination / "photos" / name))
        assert np.abs(before - after).mean() < 4, name


def test_missing_or_changed_source_costs_only_the_slider(album, destination):
    (album.with_name("scans") / "sheet.jpg").unlink()
    create_scan(album.with_name("scans") / "box" / "gray.jpg")
    result = export(album, destination, "gallery", before=True)
    assert result.exported == 7 and not result.problems
    assert list(list_before_paths(destination)) == ["pages_restored_p2.jpg"]
    assert "changed" in result.notes["box/gray_restored.jpg"] and "missing" in result.notes["sheet_restored_print1.jpg"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_gallery_works_in_a_browser(album, destination, tmp_path):
    export(album, destination, "gallery", before=True)
    page = destination / "index.html"
    page.write_text(page.read_text("utf-8").replace('loading="lazy"', "") + BROWSER_SCRIPT, "utf-8")
    options = ["--headless", "--disable-background-networking", "--disable-gpu", f"--user-data-dir={tmp_path / 'data'}"]
    if os.name == "posix" and os.geteuid() == 0:
        options.append("--no-sandbox")
    document = subprocess.run(["chromium", *options, "--dump-dom", page.as_uri()], capture_output=True, timeout=120)
    assert json.loads(unescape(re.search("<title>(.*?)</title>", document.stdout.decode())[1])) == {
        "thumbnail": 96,
        "first": ["=1+1 #2 <b>50%41 è", True, False],
        "second": ["master", True, False],
        "count": "1 of 7 photos",
        "print": ["sheet, print 2", True, True, "inset(0px 75% 0px 0px)"],
    }
