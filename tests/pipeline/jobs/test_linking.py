"""Backs and duplicates in the manifest. The stages' own tests cover how scans are classified and compared."""

import shutil

import pytest
from collection_changes import read_columns
from output_files import read_manifest_rows
from PIL import Image
from stub_executor import CopyingExecutor
from synthetic_scans import create_scan

from albumen import assets


class ClassifyingExecutor(CopyingExecutor):
    def __init__(self, decisions_by_name):
        self.decisions_by_name = decisions_by_name

    def create_result(self, task, part=""):
        result = super().create_result(task, part)
        result.results[0].decisions = self.decisions_by_name[task.source_name]
        result.results[0].width, result.results[0].height = Image.open(task.source_path).size
        return result


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ({"9.png": "photo", "10.png": "back", "11.png": "photo"}, {"9.png": "10.png"}),
        ({"1_front.png": "photo", "2_front.png": "photo", "2_back.png": "back"}, {"2_front.png": "2_back.png"}),
        ({"1.png": "photo", "1_a.png": "photo", "1_b.png": "named back"}, {"1.png": "1_b.png"}),
        ({"1.png": "photo", "2.png": "document", "3.png": "photo", "4 letter.png": "document"}, {"1.png": "2.png"}),
        ({"1.png": "back", "2.png": "target", "3.png": "back", "a/1.png": "photo", "b/1.png": "back"}, {}),
    ],
)
def test_back_is_paired_with_its_front(run_job, source_directory, output_directory, kinds, expected):
    for name in kinds:
        create_scan(source_directory / name, 16, 22 if "letter" in name else 24)
    named_back = {"kind": "back", "front_name": "1.png"}
    decisions = {name: named_back if kind == "named back" else {"kind": kind} for name, kind in kinds.items()}
    run_job(workers=ClassifyingExecutor(decisions))
    rows = read_manifest_rows(output_directory)
    assert {row["source"]: row["back"] for row in rows if row.get("back")} == expected
    assert {row["front"]: row["source"] for row in rows if row.get("front")} == expected
    assert {row["source"]: row["kind"] for row in rows} == {name: each["kind"] for name, each in decisions.items()}


def test_duplicate_names_the_better_scan_also_after_a_rename(run_job, source_directory, output_directory):
    shutil.copy(assets.SAMPLES / "cat.jpg", source_directory / "sharp.jpg")
    shutil.copy(assets.SAMPLES / "coffee.jpg", source_directory / "other.jpg")
    run_job()
    Image.open(assets.SAMPLES / "cat.jpg").reduce(3).save(source_directory / "a.jpg")
    run_job()
    assert read_columns(output_directory, "duplicate_of") == [("sharp.jpg",), ("",), ("",)]
    assert "duplicate" in read_columns(output_directory, "flags")[0][0]
    (source_directory / "sharp.jpg").rename(source_directory / "z.jpg")
    run_job()
    assert read_columns(output_directory, "duplicate_of") == [("z.jpg",), ("",), ("",)]
