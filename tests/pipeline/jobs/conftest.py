import pytest

from albumen.pipeline import Job, Recipe, Resources, Workers
from albumen.pipeline.events import Finished


@pytest.fixture(scope="package")
def workers():
    with Workers() as shared_workers:
        yield shared_workers


@pytest.fixture
def source_directory(tmp_path):
    (tmp_path / "scans").mkdir()
    return tmp_path / "scans"


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "restored"


@pytest.fixture
def run_job(workers, source_directory, output_directory):
    """Run a job on the shared worker. Colorizing is off by default, since most of these tests concern files."""

    def run_job(sources=source_directory, output=output_directory, *, on_event=None, on_first_photo=None, **options):
        recipe = Recipe(**{"colorize": False} | {k: options.pop(k) for k in Recipe.model_fields if k in options})
        resources = Resources(**{name: options.pop(name) for name in Resources.model_fields if name in options})
        callbacks = [on_first_photo] if on_first_photo else []

        def handle_event(event):
            if on_event:
                on_event(job, event)
            if isinstance(event, Finished) and callbacks:
                callbacks.pop()(job)

        job = Job(sources, output, recipe, resources, on_event=handle_event, **{"workers": workers} | options)
        return job.run()

    return run_job
