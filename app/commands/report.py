"""`albumen report`."""

from pathlib import Path
from typing import Annotated

import typer

from ..terminal import print_line
from .options import OutputArgument


def create_report(
    output: OutputArgument,
    destination: Annotated[
        Path | None, typer.Option("--to", metavar="FILE", help="The page to write.", show_default="OUT/report.html")
    ] = None,
    sample_size: Annotated[int, typer.Option("--sample", metavar="N", help="Photos on the contact sheet.")] = 48,
    check_fixity: Annotated[bool, typer.Option("--verify", help="Rehash every file, not only the sample.")] = False,
) -> None:
    """Write one HTML page for sign-off: counts, failures by cause, flags, fixity and a contact sheet."""
    from ...pipeline.export.report import write_report
    from ..progress import show_count_progress

    destination = destination or output / "report.html"
    with show_count_progress() as report:
        write_report(output, destination, sample_size=sample_size, check_fixity=check_fixity, report=report)
    print_line(f"The report is in {destination}.")
