import contextlib
import functools

import numpy as np
import pytest
from PIL import Image

from albumen.models.loading import load_cpu_network
from albumen.pipeline import Recipe, Resources
from albumen.pipeline.processing.preview import Previewer
from albumen.pipeline.processing.preview_types import PreviewRequest
from albumen.pipeline.processing.settings import resolve_settings
from albumen.pipeline.processing.source import process_source
from albumen.pipeline.processing.task import Task


class InProcessContext:
    """A `TaskContext` that runs the real networks in the test's process and counts the work."""

    def __init__(self, directory):
        self.output_directory = self.temporary_directory = directory
        self.decode_count, self.model_calls, self.reported_pages = 0, [], []

    def measure_step(self, step):
        return contextlib.nullcontext()

    def reserve_memory(self, byte_count, pixel_count=0):
        self.decode_count += 1
        return contextlib.nullcontext()

    def run_model(self, reference, source, size=None, outputs=frozenset()):
        self.model_calls.append(reference.name)
        network = load_cpu_network(reference.name)
        return network.run_batch([network.prepare_input(source, size)], outputs)[0]

    def report_page(self, source_sha256, results):
        self.reported_pages.append(results)


@pytest.fixture
def context(tmp_path):
    (tmp_path / "temporary").mkdir()
    return InProcessContext(tmp_path / "temporary")


@pytest.fixture
def save_image(tmp_path):
    def save(pixels, name="scan.png"):
        Image.fromarray(pixels).save(tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def run_task(context):
    """Process a file, and return each part's record."""

    def run(path, corrections=None, **options):
        task = Task(1, path, path.name, path.stat().st_size, resolve_settings(Recipe(**options)), corrections or {})
        return {record.part: record for record in process_source(task, context).results}

    return run


@pytest.fixture
def read_output(context):
    return lambda record, role="restored": np.array(Image.open(context.temporary_directory / record.files[role].path))


@pytest.fixture
def render_preview(context):
    render = functools.partial(Previewer().render_preview, context=context)
    return lambda path, corrections, part="", full_size=False, **options: render(
        PreviewRequest(1, path, part, resolve_settings(Recipe(**options)), Resources(), corrections, full_size)
    )
