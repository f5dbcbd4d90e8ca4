"""What to do to the photos, and how much of the computer to use for it."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ByteSize, Field, model_validator

from ..geometry import FrozenModel
from ..stages.options import StageOptions, get_traits, option
from ..stages.registry import STAGES

_OPTION_TYPES = [stage.options_type for stage in STAGES if stage.options_type is not StageOptions]


class Recipe(*_OPTION_TYPES):
    """The options of every stage. They decide what a result looks like."""

    if TYPE_CHECKING:

        def __init__(self, **options: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...

    @model_validator(mode="before")
    @classmethod
    def _add_implied_switches(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        switches = {get_traits(field).implies for name, field in cls.model_fields.items() if name in values}
        return dict.fromkeys(switches - {""}, True) | dict(values)

    def replace(self, **changes: Any) -> Self:
        """A validated copy. `changes` imply their switches, as `dust_strength` does `dust`."""
        return self.model_copy(update=self.model_validate(changes).model_dump(exclude_unset=True))


@functools.lru_cache(16)
def dump_portable_recipe(recipe: Recipe) -> str:
    """JSON for a result's metadata, in which a model's path is reduced to its file name."""
    names = {name: Path(getattr(recipe, name)).name for name in MODEL_OPTIONS}
    return recipe.model_copy(update=names).model_dump_json()


MODEL_OPTIONS = [name for name, field in Recipe.model_fields.items() if get_traits(field).model_output]


def _parse_auto(value: object) -> object:
    return None if isinstance(value, str) and value.strip().lower() == "auto" else value


class ClusterOptions(FrozenModel):
    cluster: str | None = option(None, "Scheduler", "Run on the Dask cluster at this address.", metavar="ADDRESS")
    tls_ca_file: Path | None = option(None, "Certificate authority", "The cluster's certificate authority.")
    tls_cert: Path | None = option(None, "Certificate", "This computer's certificate for the cluster.")
    tls_key: Path | None = option(None, "Private key", "The private key of that certificate.")
    allow_insecure_cluster: bool = option(
        False, "Allow no TLS", "Connect to a cluster on another computer without TLS."
    )
    path_map: tuple[str, ...] = option(
        (),
        "Path mapping",
        "Where the cluster's workers see a folder of this computer. Repeatable.",
        metavar="HERE=THERE",
    )


class Resources(ClusterOptions):
    """The options that decide how a job runs. They never make a result stale."""

    device: Literal["auto", "cpu", "cuda", "mps"] = option("auto", "Device", "Where the models run.")
    batch_size: Annotated[int | None, BeforeValidator(_parse_auto)] = option(
        None, "Batch size", "auto, or a fixed number of photos at once.", ge=1, le=64, metavar="auto|N"
    )
    memory: Annotated[ByteSize | None, Field(gt=0)] = option(
        None, "Memory limit", "A ceiling such as 2GB. By default it follows what is free.", metavar="SIZE"
    )
    pace: Annotated[float | None, Field(gt=0)] = option(None, "Pace", "At most this many photos a minute.", metavar="N")
    offline: bool = option(False, "Offline", "Never download a model.")
