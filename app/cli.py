"""The `albumen` command. Each command imports its dependencies when it runs, which keeps `--help` fast."""

import sys
from typing import Annotated

import typer

from .commands import check_gpu, doctor, evaluate, export, gui, models, report, restore, review, verify
from .commands.options import ExportCommand, JobCommand, RecipeCommand
from .terminal import print_line

application = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
application.command("restore", cls=JobCommand)(restore.restore_photos)
application.command("demo", cls=RecipeCommand)(restore.restore_samples)
application.command("gui", cls=JobCommand)(gui.run_gui)
application.command("review")(review.review_photos)
application.command("export", cls=ExportCommand)(export.export_photos)
application.command("verify")(verify.verify_files)
application.command("report")(report.create_report)
application.command("doctor")(doctor.print_diagnosis)
application.command("evaluate", cls=RecipeCommand)(evaluate.evaluate_model)
application.command("check-gpu")(check_gpu.check_gpu)
application.add_typer(models.application, name="models")


@application.callback(invoke_without_command=True)
def handle_global_options(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Restore folders of scanned photos, offline. With no command, open the window."""
    if version:
        from importlib import metadata

        print_line(f"Albumen {metadata.version('albumen')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        gui.open_window([], None, None, start=False)


def main() -> None:
    if sys.argv[1:2] in (["restore"], ["demo"]) and {"--help", "--dry-run", "--cluster"}.isdisjoint(sys.argv):
        from ..pipeline.executors.local.launcher import prelaunch_process

        prelaunch_process()  # The worker's imports then overlap this process's.
    try:
        application(prog_name="albumen")
    except Exception as error:
        from ..models.errors import ModelError
        from ..pipeline.errors import CannotStart, StorageLost

        if not isinstance(error, CannotStart | ModelError | StorageLost):
            raise
        print_line(str(error), error=True)
        sys.exit(2)
