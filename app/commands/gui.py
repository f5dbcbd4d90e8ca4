"""`albumen gui`."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ..terminal import print_line
from .options import OUTPUT_OPTION, resolve_command_recipe


def run_gui(
    context: typer.Context,
    sources: Annotated[list[Path] | None, typer.Argument(metavar="[SRC...]", help="Folders to queue.")] = None,
    output: Annotated[Path | None, OUTPUT_OPTION] = None,
    start: Annotated[bool, typer.Option("--start", help="Start at once, and ask no questions.")] = False,
) -> None:
    """Open the window."""
    from ...pipeline.presets import resolve_resources

    options = None
    # A command that starts work uses the settings that `restore` would, and not the window's preferences.
    if context.obj or (start and sources):
        options = context.obj
        # Report invalid options before the window opens.
        resolve_command_recipe(options, output)
        resolve_resources(options)
    open_window(sources or [], output, options, start=start)


def open_window(sources: list[Path], output: Path | None, options: dict[str, Any] | None, *, start: bool) -> None:
    # Without a display, Qt aborts the process with a misleading message.
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        print_line("There is no screen to open the window on. `albumen --help` lists the commands.", error=True)
        raise typer.Exit(2)
    from ..window.launch import launch_window

    raise typer.Exit(launch_window(sources, output, options, start))
