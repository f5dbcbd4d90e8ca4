"""`albumen doctor`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from ..terminal import JsonFlag, format_count, format_size, print_json, print_line


def print_diagnosis(
    source: Annotated[Path | None, typer.Argument(metavar="[SRC]", help="A folder of photos to time.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Report devices, disks, models and a folder's read speed, and say what would help."""
    from ...pipeline.diagnosis import diagnose_system

    diagnosis = diagnose_system(source)
    if as_json:
        print_json(dataclasses.asdict(diagnosis))
        return
    sections = {
        "Computer": [
            diagnosis.system,
            f"{format_count(diagnosis.cores, 'core')}, {format_size(diagnosis.free_memory)} of memory free",
        ],
        "Devices": [f"{name}: {state}" for name, state in diagnosis.devices.items()],
        "Local disks": [
            f"{disk.folder}: {format_size(disk.free)} free, reads {format_size(disk.speed)}/s"
            for disk in diagnosis.disks
        ],
        "Models": [f"{name}: {state}" for name, state in (diagnosis.models | diagnosis.staging).items()],
    }
    if statistics := diagnosis.source:
        sections[str(source)] = [
            f"{'' if statistics.listed_all else 'at least '}{format_count(statistics.photos, 'photo')}, "
            f"{format_size(statistics.bytes)}",
            f"reads {format_size(statistics.speed)}/s, "
            f"and takes {1000 * statistics.seconds_to_open:.1f} ms to open a file",
        ]
    for title, lines in {**sections, "What would help": diagnosis.advice}.items():
        print_line(title)
        for line in lines:
            print_line(f"  {line}")
