"""`albumen restore` and `albumen demo`."""

import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from ... import assets
from ..terminal import JsonFlag
from .options import OUTPUT_OPTION, DryRunFlag, resolve_command_recipe


def restore_photos(
    context: typer.Context,
    sources: Annotated[list[Path], typer.Argument(metavar="SRC...", help="Photos, or folders to search.")],
    output: Annotated[Path, OUTPUT_OPTION],
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Restore photos. Sources are never changed, and a stopped run carries on where it was.

    Settings that are not typed keep the values that OUT was last restored with.
    """
    _run_job(sources, output, context.obj, dry_run, as_json)


def restore_samples(
    context: typer.Context,
    output: Annotated[Path, OUTPUT_OPTION] = Path("albumen-demo"),
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Colourise and cut out the bundled sample photos."""
    _run_job([assets.SAMPLES], output, {"cutout": True} | context.obj, dry_run, as_json)


def _run_job(sources: list[Path], output: Path, options: dict[str, Any], dry_run: bool, as_json: bool) -> None:
    from ...pipeline import Job
    from ...pipeline.jobs.options import JobOptions
    from ...pipeline.presets import resolve_resources
    from ..progress import show_progress
    from ..summary import print_plan, print_summary

    recipe, resources = resolve_command_recipe(options, output), resolve_resources(options)
    job_options = {name: options[name] for name in JobOptions.model_fields if name in options}
    if dry_run:
        with show_progress() as on_event:
            plan = Job(sources, output, recipe, resources, on_event=on_event, **job_options).plan()
        print_plan(plan, as_json)
        raise typer.Exit(0 if plan.fits else 2)
    with show_progress() as on_event:
        job = Job(sources, output, recipe, resources, on_event=on_event, **job_options)
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, lambda *_: job.cancel())
        summary = job.run()
    print_summary(summary, output, as_json)
    raise typer.Exit(130 if summary.outcome == "cancelled" else 0 if summary.succeeded else 1)
