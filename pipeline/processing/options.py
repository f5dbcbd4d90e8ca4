"""Descriptions of the options, from which the command line and the window generate their flags and controls."""

from dataclasses import dataclass
from pathlib import Path
from types import NoneType
from typing import Any, Literal, TypeAliasType, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from ..stages.options import OptionTraits, get_traits
from ..stages.registry import STAGES
from .recipe import ClusterOptions

type OptionKind = Literal["boolean", "integer", "number", "choice", "text", "path", "list", "model"]

_KINDS: dict[Any, OptionKind] = {
    bool: "boolean",
    int: "integer",
    float: "number",
    Path: "path",
    tuple: "list",
    Literal: "choice",
}
_METAVARS = {"integer": "N", "number": "X", "path": "FILE"}


@dataclass(frozen=True, kw_only=True)
class OptionSpecification(OptionTraits):
    name: str
    title: str
    description: str
    kind: OptionKind
    value_type: type
    default: Any
    optional: bool
    minimum: float | None
    maximum: float | None
    group: str
    """A stage's name, `resources` or `cluster`."""

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"


def list_options(model: type[BaseModel]) -> list[OptionSpecification]:
    """The fields of `Recipe`, `Resources` or `Corrections` that were declared with `option`, in display order."""
    groups = {name: "resources" for name in model.model_fields if name not in ClusterOptions.model_fields}
    groups |= dict.fromkeys(ClusterOptions.model_fields, "cluster")
    for stage in STAGES:
        for name in stage.options_type.model_fields | stage.corrections_type.model_fields:
            groups.pop(name, None)
            groups[name] = stage.name
    fields = {name: field for name in groups if (field := model.model_fields.get(name)) and field.title}
    return [_describe_field(name, field, groups[name]) for name, field in fields.items()]


def _describe_field(name: str, field: FieldInfo, group: str) -> OptionSpecification:
    members: Any = get_args(field.annotation) if get_origin(field.annotation) is Union else [field.annotation]
    annotation = members[0].__value__ if isinstance(members[0], TypeAliasType) else members[0]
    traits = get_traits(field)
    kind = "model" if traits.model_output else _KINDS.get(get_origin(annotation) or annotation, "text")
    choices = get_args(annotation) if kind == "choice" else traits.choices
    bounds = {
        bound: getattr(item, bound) for item in field.metadata for bound in ("ge", "gt", "le") if hasattr(item, bound)
    }
    return OptionSpecification(
        **vars(traits) | {"choices": choices, "metavar": traits.metavar or _METAVARS.get(kind, "")},
        name=name,
        title=field.title or "",
        description=field.description or "",
        kind=kind,
        value_type=type(choices[0]) if kind == "choice" else annotation if annotation in _KINDS else str,
        default=field.default,
        optional=NoneType in members,
        minimum=bounds.get("ge", bounds.get("gt")),
        maximum=bounds.get("le"),
        group=group,
    )
