"""Time the archive workflow: access copies, a large catalogue and a large checksum list.

PYTHONPATH=tests/helpers python tests/benchmarks/archive.py [copies] [catalog] [checksums]
"""

import csv
import hashlib
import sys
import tempfile
import time
from pathlib import Path

import openpyxl
from measurement import measure_job
from synthetic_scans import create_scans

from albumen.pipeline.sources.catalog import load_catalog
from albumen.pipeline.sources.checksums import ChecksumIndex

ROW_COUNT = 40_000
NAMES = [f"box{index // 500}/{index:05}.tif" for index in range(ROW_COUNT)]


def measure_copies(directory):
    create_scans(directory / "masters", 3, 6000, 4000, ".tif", bit_depth=16)
    for also in [[], ["jpeg:2000", "jpeg:400"]]:
        wall, cpu = measure_job(directory / "masters", directory / "output", also=also).get_seconds_per_photo()
        print(f"24 MP 48-bit TIFF with the copies {also}: {wall:.2f} s wall, {cpu:.2f} s CPU per photo", flush=True)


def measure_catalog(directory):
    rows = [["File", "Title", "Description", "Date", "Creator", "Rights", "Identifier", "Keywords", "Colorize"]]
    for index, name in enumerate(NAMES):
        date, colorize = f"c. {1880 + index % 90}", "no" if index % 7 else "yes"
        rows.append(
            [name, f"Title {index}", f"A view, number {index}", date, "Studio", "CC0", f"MS9/{index}", "a; b", colorize]
        )
    with (directory / "catalog.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in rows:
        sheet.append(row)
    workbook.save(directory / "catalog.xlsx")
    for file_name in ("catalog.csv", "catalog.xlsx"):
        start_time = time.process_time()
        catalog = load_catalog(directory / file_name)
        catalog.match_sources((name, f"/masters/{name}") for name in NAMES)
        assert not catalog.list_unmatched_rows()
        print(f"Reading and matching {ROW_COUNT:,} rows of {file_name}: {time.process_time() - start_time:.1f} s CPU")


def measure_checksums(directory):
    for name in NAMES:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).touch()
    (directory / "all.md5").write_text("".join(f"{hashlib.md5(name.encode()).hexdigest()}  {name}\n" for name in NAMES))
    start_time, index = time.process_time(), ChecksumIndex()
    index.add_directory(directory, ["all.md5"])
    assert index.get_checksums(directory / NAMES[-1])
    print(f"Indexing {ROW_COUNT:,} checksums: {time.process_time() - start_time:.1f} s CPU")


if __name__ == "__main__":
    for case_name in sys.argv[1:] or ("copies", "catalog", "checksums"):
        with tempfile.TemporaryDirectory() as work_directory:
            globals()[f"measure_{case_name}"](Path(work_directory))
