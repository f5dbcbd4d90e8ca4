"""Apply the stages to a frame. Jobs and previews both run through here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..geometry import Geometry
from ..layout import format_part_name
from ..readers.reading import decode_page
from ..readers.source_file import SourceFile
from ..stages.frame import Frame
from ..stages.protocol import ModelRequest, Stage
from .corrections import NO_CORRECTIONS, Corrections
from .settings import Settings, list_requests

if TYPE_CHECKING:
    from ...models.catalog.resolution import ModelReference
    from ...models.network import Estimate, ModelOutput


def decode_frame(source: SourceFile, page_index: int) -> Frame:
    image = decode_page(source, page_index)
    geometry = Geometry(source_size=(image.pixels.shape[1], image.pixels.shape[0]))
    decisions = {"front_name": source.front_name} if source.front_name else {}
    return Frame(image, format_part_name(page_index), geometry, flags=[*image.flags], decisions=decisions)


@dataclass
class StageRunner:
    """Implements `StageContext`."""

    settings: Settings
    corrections_by_part: Mapping[str, Corrections]
    model_runner: Callable[..., Any]
    is_output_requested: Callable[[str, str], bool]
    is_preview: bool = False

    def __post_init__(self) -> None:
        self.recipe: Any = self.settings.recipe

    def run_stages(self, frame: Frame, stages: Sequence[Stage[Any, Any]], start: int = 0) -> Iterator[Frame]:
        """Yield each finished frame, depth first. A new part restarts at the first stage."""
        corrections = self.get_corrections(frame.part)
        options = corrections.apply_overrides(self.recipe)
        for index, stage in enumerate(stages[start:], start + 1):
            if frame.role == "restored" and frame.kind in stage.frame_kinds and stage.is_enabled(options, corrections):
                for output in stage.process_frame(frame, options, corrections.to_result(frame.geometry), self):
                    yield from self.run_stages(output, stages, index if output.part == frame.part else 0)
                    # Free a print before the next one is cut.
                    del output
                return
        yield frame

    def get_corrections(self, part: str) -> Corrections:
        return self.corrections_by_part.get(part, NO_CORRECTIONS)

    def is_requested(self, part: str, role: str = "restored") -> bool:
        return self.is_output_requested(part, role)

    def get_model(self, request: ModelRequest) -> ModelReference:
        return self.settings.get_model(request)

    def run_model(
        self, model: ModelReference, source: Any, size: int | None = None, outputs: frozenset[ModelOutput] = frozenset()
    ) -> Any:
        return self.model_runner(model, source, size, outputs)

    def get_estimate(self, frame: Frame, request: ModelRequest) -> Estimate:
        analysis, model = frame.get_analysis(), self.get_model(request)
        if (model, request.size, request.output) not in analysis.estimates:
            outputs = frozenset(
                other.output
                for other in (request, *list_requests(self.recipe, self.get_corrections(frame.part)))
                if other.output
                and (self.get_model(other), other.size) == (model, request.size)
                and (model, other.size, other.output) not in analysis.estimates
            )
            estimate = self.model_runner(model, analysis.proxy, request.size, outputs)
            analysis.estimates |= {(model, request.size, output): estimate for output in outputs}
        return analysis.estimates[model, request.size, request.output]
