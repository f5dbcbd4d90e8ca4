import threading

import pytest

from albumen.pipeline import Job, Recipe, Resources

JOB_TIMEOUT_SECONDS = 180


@pytest.fixture
def source_directory(tmp_path):
    (directory := tmp_path / "scans").mkdir()
    return directory


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "restored"


@pytest.fixture
def run_job(source_directory, output_directory):
    """`on_event` receives the job and the event. Colorizing is off unless `recipe` enables it."""

    def run_job(executor=None, on_event=lambda job, event: None, recipe=None, output=output_directory, **resources):
        recipe, resources = recipe or Recipe(colorize=False), Resources(**resources)
        job = Job(source_directory, output, recipe, resources, on_event=lambda e: on_event(job, e), workers=executor)
        (timer := threading.Timer(JOB_TIMEOUT_SECONDS, job.cancel)).start()
        try:
            return job.run()
        finally:
            timer.cancel()

    return run_job
