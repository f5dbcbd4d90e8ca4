"""The base class of every network. Its class methods let `loading` and `library` treat all models alike."""

from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, ClassVar

from ..errors import ModelError
from ..network import Backend, Network, ProgressCallback

if TYPE_CHECKING:
    from ..catalog.resolution import ModelReference


class BaseNetwork[Source, Result](Network[Source, Result]):
    """A subclass implements `__init__`, `prepare_input` and `run_batch`, and imports its runtime lazily."""

    backends: ClassVar[tuple[Backend, ...]] = ()
    """The GPU backends, in order of preference."""
    explicit_backends: ClassVar[tuple[Backend, ...]] = ()
    """The members of `backends` that `--device auto` does not select."""
    file_signatures: ClassVar[tuple[bytes, ...]] = ()
    """The possible first bytes of a weights file that a user selects by path."""
    file_description: ClassVar[str] = ""

    device, max_concurrency, working_bytes = "cpu", 1, 0

    def __init__(
        self, reference: ModelReference, backend: Backend, core_count: int, *, full_precision: bool = False
    ) -> None:
        """`full_precision` disables int8 and bfloat16."""

    @classmethod
    def get_identity_suffix(cls) -> str:
        """Identify whatever affects the results, other than the weights."""
        return ""

    @classmethod
    def check_requirements(cls, reference: ModelReference) -> None:
        """Raise `ModelError` if the model could not run here. It is called before a download."""

    @classmethod
    def can_prepare_weights(cls) -> bool:
        return True

    @classmethod
    def prepare_weights(cls, reference: ModelReference, report: ProgressCallback, cancel: Event) -> None:
        """Derive the files that `__init__` loads from the installed weights, unless they exist."""

    @classmethod
    def describe_preparation(cls, reference: ModelReference) -> tuple[bool, str]:
        """Return whether `prepare_weights` has completed, and a note for the user."""
        return True, ""

    @classmethod
    def validate_weights(cls, reference: ModelReference, report: ProgressCallback, cancel: Event) -> None:
        """Raise `ModelError` unless the file at `reference.custom_path` can replace the published weights."""
        raise ModelError(f"{reference.descriptor.title} works only with its published file.")

    @classmethod
    def list_runtime_files(cls, reference: ModelReference) -> list[Path]:
        """Return the installed files that a run on the CPU loads, other than conversions."""
        return []
