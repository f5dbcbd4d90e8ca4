"""The interface between the runner and a stage."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from .frame import Frame, FrameKind
from .options import StageCorrections, StageOptions

if TYPE_CHECKING:
    from ...models.catalog.resolution import ModelReference
    from ...models.network import Estimate, ModelOutput

REPAIR_BYTES = 60_000_000
"""The scratch memory of a stage that analyzes a downsampled copy and edits tile by tile."""


@dataclass(frozen=True)
class ModelRequest:
    name: str
    """A model's name or path."""
    output: ModelOutput | None = None
    """`None` for a bundled network that the stage calls through `run_model`."""
    size: int | None = None
    prefetch: bool = False
    """Computed only if it shares a pass with another request. It loads no model and is not in the cache key."""


@dataclass(frozen=True)
class ImageShape:
    width: int
    height: int
    channel_count: int
    sample_bytes: int

    @property
    def pixel_count(self) -> int:
        return self.width * self.height

    @property
    def color_bytes(self) -> int:
        return 3 * self.pixel_count * self.sample_bytes

    @property
    def megasamples(self) -> float:
        """Megapixels, doubled at 16 bits."""
        return self.pixel_count * self.sample_bytes / 1e6


@dataclass(frozen=True)
class StageCost:
    peak_bytes: float = 0
    """Scratch memory, in addition to the frame."""
    seconds: float = 0
    """CPU time, without the passes of `get_estimate`."""
    output_shape: ImageShape | None = None
    retained_bytes: float = 0
    """Memory that stays allocated while the later stages run."""
    output_factor: float = 1
    """Scales the size of the restored files."""
    derived_bytes: float = 0
    """The size of the file of each of the stage's own roles."""


class StageContext(Protocol):
    recipe: Any
    is_preview: bool

    def get_estimate(self, frame: Frame, request: ModelRequest) -> Estimate:
        """Cached for the frame. All outputs that the enabled stages request of one model come from one pass."""
        ...

    def get_model(self, request: ModelRequest) -> ModelReference: ...

    def run_model(
        self, model: ModelReference, source: Any, size: int | None = None, outputs: frozenset[ModelOutput] = frozenset()
    ) -> Any: ...

    def is_requested(self, part: str, role: str = "restored") -> bool:
        """False for an output that nothing will use."""
        ...

    def get_corrections(self, part: str) -> Any: ...


class Stage[Options: StageOptions, Corrections: StageCorrections]:
    """Stateless, and called from several threads. `options` has the photo's overrides applied."""

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Increment it when a change should redo existing results."""
    options_type: ClassVar[type[StageOptions]] = StageOptions
    corrections_type: ClassVar[type[StageCorrections]] = StageCorrections
    flags: ClassVar[Mapping[str, str]] = {}
    """The sentence shown for each flag that the stage raises."""
    frame_kinds: ClassVar[tuple[FrameKind, ...]] = ("photo",)
    interactive: ClassVar[bool] = False
    """A preview runs it on a screen-size copy at each request, and caches the stages before the first such stage."""
    incremental_field: ClassVar[str] = ""
    """A correction tuple. A preview applies items appended to it to the cached screen-size copy."""

    def is_enabled(self, options: Options, corrections: Corrections) -> bool:
        return True

    def uses_options(self, options: Options, corrections: Corrections, monochrome: bool | None) -> bool:
        """False leaves the stage's options and models out of this photo's cache key."""
        return True

    def list_roles(self, options: Options) -> Sequence[str]:
        """The additional files that the stage derives from the restored frame, which it must not modify."""
        return ()

    def list_models(self, options: Options, corrections: Corrections) -> Sequence[ModelRequest]:
        return ()

    def estimate_cost(self, shape: ImageShape, options: Options) -> StageCost:
        """May raise `PhotoError` to refuse the photo before it is decoded."""
        return StageCost()

    def process_frame(
        self, frame: Frame, options: Options, corrections: Corrections, context: StageContext
    ) -> Iterator[Frame]:
        """Modify `frame` and yield it, then any new frames. `corrections` are in the frame's coordinates."""
        raise NotImplementedError
