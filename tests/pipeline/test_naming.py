from pathlib import Path

import pytest
from output_files import list_files
from synthetic_scans import create_scan

from albumen.pipeline import CannotStart, restore
from albumen.pipeline.naming import NameInputs, NameTemplate


def create_inputs(name="box 1/a.b.tif", **fields):
    return NameInputs(name, Path("/masters", name), 7, fields)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{stem}_sv", "box 1/a.b_sv"),
        ("{folder}-{sequence:04}-{ext}", "box 1/box 1-0007-tif"),
        ("{Accession No.}", "box 1/MS9_Box 2_ {stem}_"),
        ("{folder}/sv/{sequence}", "box 1/sv/7"),
    ],
)
def test_template_gives_the_stem(template, expected):
    assert NameTemplate(template).format_stem(create_inputs(accession_no="/MS9/Box 2: {stem}?")) == expected


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        *((template, "leave the output folder") for template in ("../{stem}", "/tmp/{stem}", "C:{stem}", "a\\..\\b")),
        *((template, "name in braces") for template in ("{stem.upper}", "{stem!r}", "{}")),
        *((template, "hidden or reserved") for template in (".albumen/{stem}", "a//{stem}", "CON", "")),
        ("{stem", "braces"),
        ("{sequence:0999}", "width"),
        ("{stem}.tif", "extension"),
    ],
)
def test_bad_template_is_refused(template, cause):
    with pytest.raises(ValueError, match=cause):
        NameTemplate(template)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"title": "ONE"}, "clash"), ({"title": "old"}, "clash"), ({}, "filled cell"), ({"title": "../x"}, "leave")],
)
def test_bad_names_are_refused_with_their_sources(fields, cause):
    sources = [create_inputs("a.tif", title="One"), create_inputs("b.tif", **fields)]
    with pytest.raises(CannotStart, match=rf"b\.tif.*{cause}"):
        NameTemplate("{title}").check_names(sources, {"Old": "earlier.tif"})


def test_job_refuses_a_clash_before_work_and_never_reuses_a_sequence_number(tmp_path):
    for name in ("10.jpg", "9.jpg"):
        create_scan(tmp_path / "in" / name)
    with pytest.raises(CannotStart, match="clash"):
        restore(tmp_path / "in", output := tmp_path / "out", colorize=False, name="{folder}")
    assert not list(output.glob("*.jpg"))
    restore(tmp_path / "in", output, colorize=False, name="{sequence:02}_{stem}")
    create_scan(tmp_path / "in" / "1.jpg")
    restore(tmp_path / "in", output)
    assert set(list_files(output)) == {"01_9.jpg", "02_10.jpg", "03_1.jpg", "manifest.csv"}
