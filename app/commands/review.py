"""`albumen review`."""

from typing import Annotated

import typer

from ..terminal import JsonFlag, format_count, print_json, print_line
from .options import OutputArgument


def review_photos(
    output: OutputArgument,
    keep: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Mark these photos as kept.")] = None,
    reject: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Leave these out of exports.")] = None,
    clear: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Remove either mark.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Keep or reject photos by their source or result paths, such as 'box1/*'.

    Each option may be repeated. Where patterns overlap, --reject wins over --keep, and --keep over --clear.
    """
    from ...pipeline.jobs.review import apply_reviews

    if not (keep or reject or clear):
        raise typer.BadParameter("Give --keep, --reject or --clear.")
    photos, notice = apply_reviews(output, keep=keep or (), reject=reject or (), clear=clear or ())
    if notice:
        print_line(notice, error=True)
    if as_json:
        print_json({action: [{"source": p.source, "part": p.part} for p in items] for action, items in photos.items()})
        return
    for action, verb in (("keep", "Kept"), ("reject", "Rejected"), ("clear", "Cleared")):
        if photos[action]:
            print_line(f"{verb} {format_count(len(photos[action]), 'photo')}.")
