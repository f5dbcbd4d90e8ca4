import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import albumen.pipeline
from albumen.pipeline import ColourHint, Corrections, Stroke
from albumen.pipeline.readers.reading import read_image

PACKAGE_DIRECTORY = Path(albumen.pipeline.__file__).resolve().parents[1]


@pytest.fixture
def gray_path(save_image, photos):
    return save_image(photos["astronaut"][..., 1])


def test_documented_stage_needs_one_file_and_one_line(tmp_path, gray_path):
    package = tmp_path / "site" / "albumen"
    ignore = shutil.ignore_patterns("__pycache__")
    for name in ("app", "control", "models", "pipeline"):
        shutil.copytree(PACKAGE_DIRECTORY / name, package / name, ignore=ignore)
    shutil.copytree(PACKAGE_DIRECTORY / "assets", package / "assets", ignore=ignore)
    (package / "__init__.py").touch()
    manual = (Path(__file__).parents[3] / "docs/architecture.md").read_text(encoding="utf-8")
    stage_source, registry_line = (block.partition("```")[0] for block in manual.split("```python\n")[1:3])
    (package / "pipeline/stages/posterize.py").write_text(stage_source)
    registry = package / "pipeline/stages/registry.py"
    anchor = "    tone.ToneStage(),\n"
    registry.write_text("from . import posterize\n" + registry.read_text().replace(anchor, registry_line + anchor))

    def run_restore(*options):
        arguments = ["restore", gray_path, "-o", tmp_path / "out", "--no-colorize", "--json", *options]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(package.parent), *sys.path])}
        process = subprocess.run(
            [sys.executable, "-m", "albumen.app", *arguments], env=environment, capture_output=True, check=False
        )
        assert process.returncode == 0, process.stderr
        assert json.loads(process.stdout)
        return len(np.unique(Image.open(tmp_path / "out/scan_restored.png")))

    assert [run_restore("--posterize-levels", "4"), run_restore("--posterize-levels", "8")] == [4, 8]


def test_preview_equals_the_jobs_result(gray_path, run_task, read_output, render_preview):
    hint = ColourHint(point=(0.3, 0.7), colour=(40, 70, 150))
    corrections = {
        "": Corrections(turns=1, brightness=0.3, hints=(hint,), heals=(Stroke(points=((0.2, 0.2),), radius=0.02),))
    }
    record = run_task(gray_path, corrections, cutout=True, fade=True)[""]
    for full_size in (False, True):
        preview = render_preview(gray_path, corrections, full_size=full_size, cutout=True, fade=True)
        assert np.array_equal(preview.after, read_output(record))
        assert np.array_equal(preview.cutout, read_output(record, "cutout"))
        assert np.array_equal(preview.before[..., 0], np.rot90(Image.open(gray_path), -1))


def test_interactive_edits_neither_decode_nor_repeat_the_encoder(gray_path, render_preview, context):
    strokes = tuple(Stroke(points=((x, 0.3),), radius=0.03) for x in (0.3, 0.6))
    first = render_preview(gray_path, {}, cutout=True)
    pass_count = context.model_calls.count("builtin")
    for fields in ({"warmth": 0.5}, {"contrast": 0.5}, {"heals": strokes[:1]}, {"heals": strokes}):
        assert not np.array_equal(
            render_preview(gray_path, {"": Corrections(**fields)}, cutout=True).after, first.after
        )
    render_preview(gray_path, {}, saturation=0.5, background="white")
    assert np.array_equal(render_preview(gray_path, {}, cutout=True).after, first.after)
    assert (context.decode_count, context.model_calls.count("builtin")) == (1, pass_count)
    assert render_preview(gray_path, {"": Corrections(turns=1)}).width == first.height


def test_all_outputs_come_from_one_decode_and_one_encoder_pass(gray_path, run_task, context):
    record = run_task(gray_path, cutout=True, also=["jpeg:200", "png:64"], format="tiff")[""]
    assert (context.decode_count, context.model_calls.count("builtin")) == (1, 1)
    images = {role: read_image(context.temporary_directory / file.path) for role, file in record.files.items()}
    side = max(record.width, record.height)
    assert {role: (image.format, max(image.pixels.shape)) for role, image in images.items()} == {
        "restored": ("tiff", side),
        "cutout": ("tiff", side),
        "jpeg:200": ("jpeg", 200),
        "png:64": ("png", 64),
    }
    assert len(list(context.temporary_directory.iterdir())) == 4


@pytest.mark.parametrize("shape", [(1, 60_000), (40_000, 8), (1, 1)])
def test_extreme_shape_gives_a_result(shape, save_image, run_task):
    path = save_image(np.random.default_rng(0).integers(40, 200, shape, np.uint8).reshape(*shape, 1).repeat(3, axis=2))
    record = run_task(
        path, {"": Corrections(colorize=True)}, cutout=True, split=True, fade=True, dust=True, also="jpeg:100"
    )[""]
    assert (record.height, record.width) == shape and len(record.files) == 3


def test_pages_are_reported_as_they_finish(tmp_path, run_task, context):
    tifffile.imwrite(tmp_path / "pages.tif", np.zeros((3, 20, 30), np.uint8), photometric="minisblack")
    assert list(run_task(tmp_path / "pages.tif", colorize=False)) == ["p3"]
    assert [[record.part for record in page] for page in context.reported_pages] == [[""], ["p2"]]
