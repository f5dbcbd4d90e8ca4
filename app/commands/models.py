"""`albumen models`: list, get, import, export, remove and stage."""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..terminal import JsonFlag, format_size, print_json, print_line

if TYPE_CHECKING:
    from ...models.library import ModelStatus

application = typer.Typer(help="List, download, import, export and remove models.", no_args_is_help=True)


@application.command("list")
def list_models(as_json: JsonFlag = False) -> None:
    """Show each model's size, licence and state."""
    from ...models import library

    _print_statuses(library.list_model_statuses(), as_json)


@application.command("get")
def get_models(
    names: Annotated[list[str] | None, typer.Argument(help="Models to download.", show_default="builtin")] = None,
    token: Annotated[
        str | None, typer.Option(envvar="HF_TOKEN", help="Your Hugging Face token, for a gated model.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Download models. A download that was cut off carries on."""
    from ...models import library
    from ..progress import show_progress

    requested = [library.get_model_status(name) for name in names or ["builtin"]]
    for status in requested:
        if status.terms and status.state in ("absent", "partial"):
            for line in status.terms.splitlines():
                print_line(line, error=True)
            if not token and sys.stdin.isatty():
                token = typer.prompt(
                    "Token (empty for your saved one)", "", hide_input=True, show_default=False, err=True
                )
    with show_progress() as report:
        installed = [library.install_model(status.name, token=token, report=report) for status in requested]
    _print_statuses(installed, as_json)


@application.command("import")
def import_models(
    paths: Annotated[list[Path], typer.Argument(help="Model files, bundles, or folders that hold some.")],
    accept_as: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="Accept a file of your own as this model.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Install models with no network. A file is known by its content, whatever its name."""
    from ...models import library
    from ..progress import show_progress

    if accept_as and len(paths) > 1:
        raise typer.BadParameter("It goes with one file.", param_hint="--as")
    with show_progress() as report:
        installed = [
            status for path in paths for status in library.import_models(path, accept_as=accept_as, report=report)
        ]
    _print_statuses(installed, as_json)


@application.command("export")
def export_models(
    bundle: Annotated[Path, typer.Argument(help="The file to write, such as models.zip.")],
    names: Annotated[list[str] | None, typer.Argument(help="Models to pack.", show_default="all installed")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Pack models into one file, for `albumen models import` on a computer with no network."""
    from ...models import library
    from ..progress import show_progress

    with show_progress() as report:
        exported = library.export_bundle(bundle, names or (), report=report)
    _print_statuses(exported, as_json)
    print_line(f"Wrote {bundle} ({format_size(bundle.stat().st_size)}).", error=True)


@application.command("remove")
def remove_models(
    names: Annotated[list[str], typer.Argument(help="Models, or own-files for what was converted from paths.")],
    as_json: JsonFlag = False,
) -> None:
    """Delete models from this computer."""
    from ...models import library

    freed_bytes = {name: library.remove_model(name) for name in dict.fromkeys(names)}
    if as_json:
        print_json([{"name": name, "freed": count} for name, count in freed_bytes.items()])
        return
    for name, count in freed_bytes.items():
        print_line(f"Removed {name}, which frees {format_size(count)}." if count else f"{name} was not installed.")


@application.command("stage")
def stage_models(
    ram_disk: Annotated[bool | None, typer.Option(help="Whether a RAM disk may be used. It is remembered.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure the local disks, and copy the weights to the fastest if that is worth it."""
    from ...models import library
    from ...models.weights import staging, store

    if not (files := library.list_runtime_files()):
        print_line("No model is ready to stage. Run `albumen demo` or `albumen models get` first.", error=True)
    state, store_directory = staging.stage_files(files, remeasure=True, ram_disk=ram_disk), store.get_store_directory()
    speeds = {store_directory: state.store_speed, **{path.parent: speed for path, speed in state.speeds.items()}}
    if as_json:
        disks = [{"folder": path, "bytes_per_second": round(speed)} for path, speed in speeds.items() if speed]
        decisions = [{"file": file, "decision": decision} for file, decision in state.decisions.items()]
        print_json({"disks": disks, "ram_disk": state.ram_disk, "files": decisions})
    elif files:
        for path, speed in speeds.items():
            print_line(f"{format_size(speed):>9}/s  {path}{' (the store)' if path == store_directory else ''}")
        for file, decision in state.decisions.items():
            print_line(f"{file.relative_to(store_directory)}: {decision}")


def _print_statuses(statuses: Sequence[ModelStatus], as_json: bool) -> None:
    if as_json:
        print_json([dataclasses.asdict(status) for status in statuses])
        return
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(name, no_wrap=True) for name in ("Model", "Gives", "Size", "State")]
    table = Table(*columns, "Licence", box=None, pad_edge=False)
    for status in statuses:
        table.add_row(status.name, ", ".join(status.gives), format_size(status.size), status.state, status.licence)
    Console(markup=False, emoji=False, highlight=False).print(table)
    for status in statuses:
        if status.note:
            print_line(f"{status.name}: {status.note}")
