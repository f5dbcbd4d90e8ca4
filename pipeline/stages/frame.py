"""The image that passes through the stages, with the record of what they did."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

from ..geometry import Geometry, Outline

if TYPE_CHECKING:
    import numpy as np

    from ...models.network import Estimate, Proxy
    from ..imaging.image import DecodedImage
    from ..imaging.resampling import WorkingCopy
    from ..writers.row_source import RowSource

type FrameKind = Literal["photo", "sheet", "document"]


@dataclass
class Analysis:
    """The models' input and their cached outputs. Copies of a frame share it."""

    proxy: Proxy
    estimates: dict[object, Estimate] = field(default_factory=dict)
    memo: dict[str, Any] = field(default_factory=dict)
    """Values that a stage derives from the estimates and reuses between previews."""


@dataclass
class Frame:
    image: DecodedImage
    part: str
    geometry: Geometry
    kind: FrameKind = "photo"
    role: str = "restored"
    monochrome: bool = False
    color_mask: np.ndarray | None = None
    """A float32 map of any size: 1 where color may be added."""
    outlines: tuple[Outline, ...] = ()
    """A sheet's prints, in the frame's coordinates."""
    steps: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    decisions: dict[str, str] = field(default_factory=dict)
    """Each key is a column of the manifest."""
    overlays: dict[str, np.ndarray] = field(default_factory=dict)
    """uint8 maps of any size, for previews."""
    fingerprint: str = ""
    quality: float = 0
    """With `fingerprint`, it finds duplicates and ranks them."""
    colorizer: str = ""
    """The model that estimated the color, if any."""
    output_format: str = ""
    row_source: RowSource | None = None
    """Replaces `image` as the output, for pixels that are computed as they are written."""
    cached_working_copy: WorkingCopy | None = None
    cached_analysis: Analysis | None = None

    @property
    def pixels(self) -> np.ndarray:
        return self.image.pixels

    @property
    def working_copy(self) -> WorkingCopy:
        from ..imaging.resampling import create_working_copy

        self.cached_working_copy = self.cached_working_copy or create_working_copy(self.image)
        return self.cached_working_copy

    def get_analysis(self) -> Analysis:
        self.cached_analysis = self.cached_analysis or Analysis(self.working_copy.proxy)
        return self.cached_analysis

    def get_row_source(self) -> RowSource:
        from ..writers.row_source import RowSource

        return self.row_source or RowSource.from_image(self.image)

    def record_change(self, step: str, *, keep_estimates: bool = False) -> None:
        """Call after modifying pixels. `keep_estimates` is for changes too small to alter the models' outputs."""
        self.steps.append(step)
        self.image.original_bytes = self.cached_working_copy = None
        if not keep_estimates:
            self.cached_analysis = None

    def copy(self, **changes: Any) -> Self:
        """A copy with its own lists and dictionaries. Pixels are shared."""
        containers = {name: value.copy() for name, value in vars(self).items() if isinstance(value, list | dict)}
        return replace(self, **containers | changes)
