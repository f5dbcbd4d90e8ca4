"""`albumen check-gpu`."""

import dataclasses
from typing import Annotated, Literal

import typer

from ..terminal import JsonFlag, print_json, print_line


def check_gpu(
    model: Annotated[str, typer.Option(help="The name of the model to check.")] = "builtin",
    device: Annotated[Literal["auto", "cuda", "mps"], typer.Option(help="The kind of GPU.")] = "auto",
    offline: Annotated[bool, typer.Option("--offline", help="Never download the model.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Check a GPU: agreement with the CPU, speed by batch size, and recovery from running out of memory.

    It fills the GPU's memory for a moment, so let other work on that GPU finish first.
    """
    from ...control import limits
    from ...models import gpu_check
    from ...models.runtimes.devices import describe_devices
    from ..progress import show_progress

    with show_progress() as report:
        result = gpu_check.check_gpu(model, device, limits.get_core_count(), offline=offline, report=report)
    if as_json:
        print_json(dataclasses.asdict(result) | {"passed": result.passed})
    else:
        print_line(f"{result.model} on {result.device}")
        for title, differences in (("from the CPU", result.from_cpu), ("within a batch", result.from_alone)):
            for output, difference in differences.items():
                print_line(
                    f"Mean difference in {output} {title}: {difference:.4f} (at most {gpu_check.TOLERANCES[output]})"
                )
        for batch_size, speed in result.photos_per_second.items():
            print_line(f"Batches of {batch_size}: {speed:.1f} photos a second")
        if not result.ran_out_at:
            print_line("Out of memory: could not be provoked, so recovery is untested")
        else:
            outcome = f"recovered at {result.recovered_at}" if result.recovered_at else "did not recover"
            print_line(f"Out of memory: at a batch of {result.ran_out_at}, and {outcome}")
        print_line(f"Weights load: {describe_devices()['Weights load']}")
        print_line("Passed." if result.passed else "Failed.")
    if not result.passed:
        raise typer.Exit(1)
