"""A recipe with its models resolved."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ...models.catalog.resolution import ModelReference, resolve_bundled_model, resolve_model
from ...models.errors import ModelError
from ..errors import CannotStart
from ..stages.frame import FrameKind
from ..stages.protocol import ModelRequest, Stage
from ..stages.registry import STAGES
from .corrections import NO_CORRECTIONS, Corrections
from .recipe import Recipe


@dataclass(frozen=True)
class Settings:
    recipe: Recipe
    models: dict[tuple[str, str | None], ModelReference] = field(default_factory=dict, hash=False)
    """By name and output. Resolved once, so that every photo of a job and every worker uses the same weights."""

    @property
    def roles(self) -> tuple[str, ...]:
        return self.list_roles()

    def list_roles(self, kind: FrameKind = "photo") -> tuple[str, ...]:
        stages = [stage for stage in list_enabled_stages(self.recipe, NO_CORRECTIONS) if kind in stage.frame_kinds]
        return "restored", *(role for stage in stages for role in stage.list_roles(self.recipe))

    def get_model(self, request: ModelRequest) -> ModelReference:
        return self.models.get((request.name, request.output)) or _resolve_request(request)

    def list_models(self, corrections: Iterable[Corrections] = ()) -> list[ModelReference]:
        """The models that a job needs, given the corrections of its photos."""
        requests = [request for each in {NO_CORRECTIONS, *corrections} for request in list_requests(self.recipe, each)]
        return list(dict.fromkeys(self.get_model(request) for request in requests if not request.prefetch))


def resolve_settings(recipe: Recipe) -> Settings:
    requests = [request for stage in STAGES for request in stage.list_models(recipe, NO_CORRECTIONS)]
    return Settings(recipe, {(request.name, request.output): _resolve_request(request) for request in requests})


def list_enabled_stages(recipe: Recipe, corrections: Corrections) -> list[Stage[Any, Any]]:
    options = corrections.apply_overrides(recipe)
    return [stage for stage in STAGES if stage.is_enabled(options, corrections)]


def list_requests(recipe: Recipe, corrections: Corrections) -> list[ModelRequest]:
    options = corrections.apply_overrides(recipe)
    return [
        request
        for stage in list_enabled_stages(recipe, corrections)
        for request in stage.list_models(options, corrections)
    ]


def _resolve_request(request: ModelRequest) -> ModelReference:
    try:
        return resolve_model(request.name, request.output) if request.output else resolve_bundled_model(request.name)
    except ModelError as error:
        raise CannotStart(str(error)) from error
