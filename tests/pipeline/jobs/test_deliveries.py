"""Checksum lists, catalogues, name templates, access copies and sidecars, as a job applies them."""

import hashlib
import shutil

import pytest
from collection_changes import list_rewritten_files, read_columns
from output_files import hash_file, list_files, read_manifest_rows, read_rows_by_source
from PIL import Image
from synthetic_scans import create_scan, create_scans

from albumen.pipeline import CannotStart, Collection
from albumen.pipeline.readers.reading import read_metadata
from albumen.pipeline.verify import verify

XMP_SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title><rdf:Alt>
<rdf:li xml:lang="x-default">{}</rdf:li></rdf:Alt></dc:title></rdf:Description></rdf:RDF></x:xmpmeta>"""


def write_md5_list(path, sources, extra_lines=""):
    path.write_text("".join(f"{hashlib.md5(p.read_bytes()).hexdigest()} *{p.name}\r\n" for p in sources) + extra_lines)


def read_title(path):
    return read_metadata(path, ()).description.title


def test_checksum_mismatch_and_missing_file_fail_alone(run_job, source_directory, output_directory):
    paths = create_scans(source_directory, 3)
    write_md5_list(source_directory / "delivery.md5", paths)
    contents = [path.read_bytes() for path in paths]
    create_scan(paths[1], seed=9)
    paths[2].unlink()
    assert run_job().counts.failed == 2
    assert read_columns(output_directory, "status", "fixity") == [("done", "md5"), ("failed", ""), ("failed", "")]
    assert [row["message"][:12] for row in read_manifest_rows(output_directory)] == ["", "Checksum mis", "It is listed"]
    for path, content in zip(paths[1:], contents[1:], strict=True):
        path.write_bytes(content)
    assert run_job().counts.done == 2
    assert read_columns(output_directory, "output") == [(f"00{index}_restored.jpg",) for index in range(3)]


def test_checksum_list_that_arrives_later_is_checked(run_job, source_directory, output_directory):
    paths = create_scans(source_directory, 2)
    run_job()
    write_md5_list(source_directory / "delivery.md5", paths[:1], f"{'0' * 32} *001.jpg\n")
    assert list_rewritten_files(output_directory, run_job) == set()
    assert read_columns(output_directory, "status", "fixity") == [("done", "md5"), ("failed", "")]
    assert run_job(checksums=False).succeeded


def test_catalog_is_embedded_remembered_and_followed(run_job, source_directory, output_directory, tmp_path):
    paths = create_scans(source_directory, 2)
    rows = "File,Title,Format,Shelf\n000.jpg,{},,A\n001.JPG,Barn,png,B\nlost.jpg,,,\n"
    (catalog_path := tmp_path / "catalog.csv").write_text(rows.format("Mill"))
    notices = run_job(catalogue=catalog_path).notices
    assert "Shelf" in notices[0] and "lost.jpg" in notices[1]
    assert [read_title(output_directory / name) for name in ("000_restored.jpg", "001_restored.png")] == [
        "Mill",
        "Barn",
    ]
    assert run_job().counts.up_to_date == 2 and run_job(paths[1]).counts.up_to_date == 1
    catalog_path.write_text(rows.format("Old mill"))
    assert list_rewritten_files(output_directory, run_job) == {"000_restored.jpg"}
    assert read_title(output_directory / "000_restored.jpg") == "Old mill"
    catalog_path.unlink()
    assert run_job().counts.up_to_date == 2
    shutil.rmtree(output_directory / ".albumen")
    assert run_job().counts.up_to_date == 2
    run_job(catalogue="none")
    assert not read_title(output_directory / "000_restored.jpg")


def test_template_numbers_in_natural_order_and_never_renames(run_job, source_directory, output_directory):
    for name in ("10.jpg", "9.jpg"):
        create_scan(source_directory / name)
    run_job(name="ms_{sequence:03}", cutout=True)
    create_scan(source_directory / "1.jpg")
    run_job(name="ms_{sequence:03}")
    assert read_columns(output_directory, "source", "output", "cutout") == [
        ("1.jpg", "ms_003.jpg", ""),
        ("10.jpg", "ms_002.jpg", "ms_002_cutout.png"),
        ("9.jpg", "ms_001.jpg", "ms_001_cutout.png"),
    ]
    summary = run_job(name="{stem}_sv")
    assert summary.counts.up_to_date == 3 and "keep their names" in summary.notices[0]


def test_clashing_template_is_refused_and_not_remembered(run_job, source_directory, output_directory):
    create_scans(source_directory, 2)
    with pytest.raises(CannotStart, match="clash"):
        run_job(name="{folder}")
    assert not list_files(output_directory)
    assert Collection(output_directory).get_last_recipe() is None


def test_templated_results_inside_the_source_are_not_sources(run_job, source_directory):
    create_scan(source_directory / "a.jpg")
    for _ in range(2):
        run_job(output=source_directory / "done", name="{stem}_sv")
    assert list(read_rows_by_source(source_directory / "done")) == ["a.jpg"]


def test_access_copies_are_journaled(run_job, source_directory, output_directory):
    create_scan(source_directory / "a|b.tif")
    run_job()
    names = ["a|b_restored_48.jpg", "a|b_restored_24.png"]
    assert list_rewritten_files(output_directory, lambda: run_job(also=("jpeg:48", "png:24"))) == set(names)
    assert [Image.open(output_directory / name).width for name in names] == [48, 24]
    assert all(
        hash_file(output_directory / name) in read_columns(output_directory, "copies_sha256")[0][0] for name in names
    )
    (output_directory / names[1]).unlink()
    assert [finding.path for finding in verify(output_directory).findings] == names[1:]
    shutil.rmtree(output_directory / ".albumen")
    assert [finding.path for finding in verify(output_directory).findings] == names[1:]
    assert list_rewritten_files(output_directory, lambda: run_job(also=("jpeg:48", "png:24"))) == {names[1]}


def test_changed_sidecar_makes_its_result_stale(run_job, source_directory, output_directory):
    create_scans(source_directory, 2)
    run_job()
    for title in ("Mill", "Barn"):
        (source_directory / "000.xmp").write_text(XMP_SIDECAR.format(title))
        assert list_rewritten_files(output_directory, run_job) == {"000_restored.jpg"}
        assert read_title(output_directory / "000_restored.jpg") == title
    assert run_job().counts.up_to_date == 2
