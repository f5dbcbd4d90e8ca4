"""`albumen export`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..terminal import JsonFlag, format_count, format_size, print_json, print_line
from .options import DryRunFlag, OutputArgument


def export_photos(
    context: typer.Context,
    output: OutputArgument,
    destination: Annotated[
        Path, typer.Option("--to", metavar="DEST", help="A new folder or file, or an earlier export to update.")
    ],
    kind: Annotated[
        Literal["folder", "zip", "bagit", "gallery", "iiif", "pdf"] | None,
        typer.Option("--as", help="What to make.", show_default="zip or pdf by DEST's ending, else folder"),
    ] = None,
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Make copies to share, a gallery, a photo book, or a bag to archive. Rejected photos are left out."""
    from ...pipeline.export import export
    from ...pipeline.export.options import infer_kind, list_options
    from ..progress import show_count_progress

    kind, options = kind or infer_kind(destination), context.obj
    for name in options.keys() - list_options(kind):
        if (name, options[name]) not in (("size", "full"), ("size", "2048")):
            raise typer.BadParameter(f"It does not apply to --as {kind}.", param_hint=f"--{name.replace('_', '-')}")
    if dry_run:
        _print_plan(output, kind, options, as_json)
        return
    with show_count_progress() as report:
        result = export(output, destination, kind, report=report, **options)
    if as_json:
        print_json(dataclasses.asdict(result))
    else:
        for path, message in [*result.notes.items(), *result.problems.items()]:
            print_line(f"{path}: {message}", error=True)
        sentences = [f"Exported {format_count(result.exported, 'photo')} to {result.destination}."]
        for count, noun, sentence in (
            (result.unchanged, "file", "Already there: {}."),
            (len(result.withdrawn), "file", "Withdrew {}."),
            (result.rejected, "rejected photo", "Left out {}."),
            (len(result.problems), "file", "{} could not be exported."),
        ):
            if count:
                sentences.append(sentence.format(format_count(count, noun)))
        print_line(" ".join(sentences))
    if result.problems:
        raise typer.Exit(1)


def _print_plan(output: Path, kind: Any, options: dict[str, Any], as_json: bool) -> None:
    from ...pipeline.export import plan_export

    plan = plan_export(output, kind, **options)
    paths = [photo.restored.path for photo in plan.photos if photo.restored]
    if as_json:
        fields = {name: getattr(plan, name) for name in ("file_count", "estimated_bytes", "rejected", "notes")}
        print_json({"photos": paths, **fields})
        return
    for path in paths:
        print_line(f"Would export {path}")
    for path, note in plan.notes.items():
        print_line(f"{path}: {note}")
    print_line(
        f"{format_count(plan.photo_count, 'photo')} in {format_count(plan.file_count, 'file')}, about "
        f"{format_size(plan.estimated_bytes)}. {format_count(plan.rejected, 'rejected photo')} would be left out."
    )
