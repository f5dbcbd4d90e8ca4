"""The data that describes a model."""

import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from ..network import ModelOutput

if TYPE_CHECKING:
    from ..networks.base import BaseNetwork


@dataclass(frozen=True)
class HubFile:
    """One file on the Hugging Face hub."""

    repository: str
    file: str
    revision: str
    size: int
    sha256: str


@dataclass(frozen=True)
class MatteContract:
    """The input and output conventions of a matte graph."""

    side: int = 1024
    """Used when the graph's input size is dynamic."""
    output: Literal["matte", "logits", "unknown"] = "unknown"
    normalizes_range: bool = False
    """The input is divided by its maximum, and the output is stretched to the range 0 to 1."""
    peak_bytes: int | None = None
    """The peak memory on a CPU, if it is known."""
    quantizable_sha256: str = ""
    """The file that is worth quantizing to int8: one whose time is spent in convolutions."""


@dataclass(frozen=True)
class ModelDescriptor:
    name: str
    title: str
    network: str
    """`module:class` in `models.networks`, imported on first use."""
    outputs: tuple[ModelOutput, ...] = ()
    weights: HubFile | None = None
    """The file to download. It is `None` for a model that ships with Albumen."""
    assets: tuple[str, ...] = ()
    """The names of the model's files in `assets/`."""
    license: str = "Apache-2.0"
    configuration: Any = None
    """A hashable value that only the network class interprets."""
    terms: str = ""
    """For a gated model, the terms to show before the download."""

    def import_network_type(self) -> type[BaseNetwork[Any, Any]]:
        return pkgutil.resolve_name(f"albumen.models.networks.{self.network}")
