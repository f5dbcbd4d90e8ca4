"""Events, pausing and cancelling."""

import threading

from output_files import hash_result_pixels, list_files, read_manifest_rows
from synthetic_scans import create_scan, create_scans

from albumen.pipeline import Collection, Job, Recipe, Resources
from albumen.pipeline.events import Activity, Finished, Started


def test_events_and_summary_describe_the_job(run_job, source_directory):
    create_scans(source_directory, 3)
    events = []
    summary = run_job(on_event=lambda job, event: events.append(event))
    assert Started("cpu") in events
    assert (
        min(event.photos[0].output_path.name for event in events if isinstance(event, Finished)) == "000_restored.jpg"
    )
    assert events[-1] == summary.counts and (summary.counts.to_do, summary.counts.finished) == (3, 3)
    assert summary.bottleneck in summary.steps and summary.latency.median > 0


def test_cancelled_job_resumes_when_run_again(workers, source_directory, output_directory):
    def cancel_first_run(event):
        if isinstance(event, Finished) and job.resources.pace:
            job.cancel()

    create_scans(source_directory, 12, 16, 16)
    recipe, collection = Recipe(colorize=False), Collection(output_directory)
    job = Job(
        source_directory, output_directory, recipe, Resources(pace=30), on_event=cancel_first_run, workers=workers
    )
    summary = job.run()
    assert summary.outcome == "cancelled" and 1 <= summary.counts.done < 12
    assert len(list_files(output_directory)) - 1 == len(read_manifest_rows(output_directory)) == summary.counts.done
    assert len(list(collection.photos(waiting=True))) == 12 and collection.has_unfinished_job()
    job.adjust(Resources())
    assert job.run().counts.done == 12 - summary.counts.done
    assert not collection.has_unfinished_job()


def test_cancel_before_the_first_run_is_not_lost(workers, source_directory, output_directory):
    job = Job(create_scan(source_directory / "a.jpg"), output_directory, Recipe(colorize=False), workers=workers)
    job.cancel()
    assert [job.run().outcome for _ in range(2)] == ["cancelled", "finished"]


def test_paused_job_starts_no_photos(run_job, source_directory, output_directory):
    create_scans(source_directory, 8, 16, 16)
    result_counts = []

    def resume_after_three_idle_samples(job, event):
        if isinstance(event, Activity) and not event.running and job._control.is_paused:
            result_counts.append(len(hash_result_pixels(output_directory)))
            if len(result_counts) == 3:
                job.adjust(Resources())
                job.resume()

    assert run_job(on_first_photo=Job.pause, on_event=resume_after_three_idle_samples, pace=60).counts.done == 8
    assert result_counts[1] == result_counts[2] < 8


def test_result_is_independent_of_its_batch(run_job, source_directory, tmp_path):
    paths = create_scans(source_directory, 4, suffix=".png")
    run_job(source_directory, tmp_path / "together", colorize=True, cutout=True, batch_size=4)
    run_job(paths[2], tmp_path / "alone", colorize=True, cutout=True)
    assert hash_result_pixels(tmp_path / "alone").items() < hash_result_pixels(tmp_path / "together").items()


def test_job_leaves_no_thread_running(run_job, source_directory):
    create_scan(source_directory / "a.jpg")
    threads = set(threading.enumerate())
    run_job(workers=None)
    for thread in set(threading.enumerate()) - threads:
        thread.join(10)
        assert not thread.is_alive()
