"""Find, or create, the ONNX conversion of a DDColor checkpoint."""

import os
import threading
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, StringConstraints, ValidationError

from ...control.durability import write_file_atomically
from ..errors import ModelError, describe_extra_installation, has_torch_extra
from ..network import ProgressCallback
from ..weights import store
from .subprocesses import run_converter

VERSION = 1
"""Increment this when the graph changes, so that checkpoints are converted again."""
RECORD_NAME = "conversion.json"
TOLERANCE = 1.0
"""The largest mean ΔE from fp32 at which a lower precision is used."""

Precision = Literal["fp32", "int8", "int8-fine", "int8-encoder"]
LOWER_PRECISIONS: tuple[Precision, ...] = ("int8", "int8-fine", "int8-encoder")
"""In the order of trial: each is slower and more accurate than the previous one."""


class Conversion(BaseModel):
    encoder: Literal["tiny", "large"]
    weights: dict[Precision, Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16}\.weights$")]]
    """The external data file of each graph that was kept. The graph is `PRECISION.onnx`."""
    differences: dict[Precision, float]
    """The mean ΔE from fp32 of each precision that was tried."""

    @property
    def cpu_precision(self) -> Precision:
        lower: list[Precision] = [precision for precision in self.weights if precision != "fp32"]
        return lower[0] if lower and not is_full_precision_forced() else "fp32"

    def list_files(self) -> list[str]:
        return [name for precision, weights in self.weights.items() for name in (f"{precision}.onnx", weights)]

    def format_summary(self) -> str:
        trials = ", ".join(f"{precision} differs by {delta:.2f} ΔE" for precision, delta in self.differences.items())
        return f"runs in {self.cpu_precision} on a CPU ({trials})"

    def save_record(self, directory: Path) -> None:
        write_file_atomically(directory / RECORD_NAME, self.model_dump_json(indent=1))


def is_full_precision_forced() -> bool:
    return os.environ.get("ALBUMEN_FULL_PRECISION", "0") not in ("", "0")


def get_conversion_directory(store_name: str, digest: str) -> Path:
    return store.get_store_directory() / store_name / f"converted-{VERSION}-{digest[:16]}"


def read_conversion(directory: Path) -> Conversion | None:
    """Return `None` if the conversion is missing or incomplete."""
    try:
        conversion = Conversion.model_validate_json((directory / RECORD_NAME).read_bytes())
    except OSError, ValidationError:
        return None
    is_complete = "fp32" in conversion.weights and all((directory / name).is_file() for name in conversion.list_files())
    return conversion if is_complete else None


def list_converted_files() -> list[Path]:
    """Return the external data file that each conversion loads on a CPU."""
    directories = store.get_store_directory().glob(f"*/converted-{VERSION}-*")
    return [path / record.weights[record.cpu_precision] for path in directories if (record := read_conversion(path))]


def get_unavailability_reason() -> str | None:
    if has_torch_extra():
        return None
    return (
        f"DDColor is converted once with PyTorch, which is not installed: {describe_extra_installation('torch')}. "
        "A bundle from `albumen models export` on a computer with PyTorch needs none: `albumen models import BUNDLE`."
    )


def ensure_converted(
    checkpoint: Path, directory: Path, report: ProgressCallback, cancel: threading.Event
) -> Conversion:
    """Create `directory` atomically, unless it already holds a conversion."""
    if conversion := read_conversion(directory):
        return conversion
    if reason := get_unavailability_reason():
        raise ModelError(reason)
    run_converter("converter", checkpoint, directory, lambda: read_conversion(directory), report, cancel)
    return Conversion.model_validate_json((directory / RECORD_NAME).read_bytes())
