"""`albumen verify`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from ..terminal import JsonFlag, format_count, print_json, print_line


def verify_files(
    directory: Annotated[Path, typer.Argument(metavar="OUT|BAG", help="A folder of Albumen's results, or a bag.")],
    as_json: JsonFlag = False,
) -> None:
    """Recheck the hash of every result and source, and name what is missing, changed or could not be checked."""
    from ...pipeline.verify import verify
    from ..progress import show_count_progress

    with show_count_progress() as report:
        result = verify(directory, report=report)
    if as_json:
        print_json(dataclasses.asdict(result))
    else:
        for finding in result.findings:
            detail = f" ({finding.detail})" if finding.detail else ""
            print_line(f"{finding.state} {finding.role}: {finding.path}{detail}")
        for path, count in result.unreached.items():
            print_line(f"{format_count(count, 'source')} could not be checked, since {path} cannot be reached.")
        for message in result.unchecked:
            print_line(message)
        verdict = "all intact" if result.succeeded else "the check is incomplete"
        if result.findings:
            verdict = f"{len(result.findings):,} not intact"
        print_line(f"Checked {format_count(result.intact + len(result.findings), 'file')}: {verdict}.")
    if not result.succeeded:
        raise typer.Exit(1)
