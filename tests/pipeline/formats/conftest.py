import io

import pytest

from albumen.pipeline import Collection, Job, Recipe, Workers
from albumen.pipeline.metadata.lineage import Lineage
from albumen.pipeline.readers import reading
from albumen.pipeline.writers import writing
from albumen.pipeline.writers.registry import get_output_suffix
from albumen.pipeline.writers.row_source import RowSource


@pytest.fixture(scope="package")
def file_workers():
    with Workers() as workers:
        yield workers


@pytest.fixture
def source_directory(tmp_path):
    (tmp_path / "scans").mkdir()
    return tmp_path / "scans"


@pytest.fixture
def run_job(file_workers, source_directory, tmp_path):
    """Run a job, assert that every photo is done, and return the photos by source and part."""

    def run_job(source=source_directory, **recipe):
        Job(source, tmp_path / "out", Recipe(**{"colorize": False, **recipe}), workers=file_workers).run()
        photos = {"#".join(filter(None, (p.source, p.part))): p for p in Collection(tmp_path / "out").photos()}
        assert {name: photo.message for name, photo in photos.items() if photo.status != "done"} == {}
        return photos

    return run_job


@pytest.fixture
def rewrite_file(tmp_path):
    """Read a file and write it again, as a job does when no stage applies."""

    def rewrite_file(path, format_name="same", page=0):
        image, buffer = reading.read_image(path, page), io.BytesIO()
        row_source = RowSource.from_image(image, lineage=Lineage(path.name, "0" * 64))
        format_name = writing.write_image(buffer, row_source, writing.select_format(image, format_name))
        result = tmp_path / f"rewritten{get_output_suffix(format_name)}"
        result.write_bytes(buffer.getvalue())
        return result

    return rewrite_file
