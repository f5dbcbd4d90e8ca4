"""Keys that determine whether an output file is current, and if not, why.

A key is `<settings>.<implementation>`, and each half is a run of digests of canonical JSON. `settings` has one digest
of the options and one of the corrections. `implementation` has one of the stages' versions and the models' weights.
A derived file, such as a cut-out, appends its own digests to each half of the restored file's key.
"""

import functools
import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from ..layout import format_part_name, parse_part_name
from ..stages.options import get_traits
from ..stages.protocol import Stage
from ..stages.registry import STAGES
from .corrections import NO_CORRECTIONS, Corrections
from .settings import Settings, list_enabled_stages

DIGEST_LENGTH = 12
_INHERITED_FIELDS = {
    name
    for stage in STAGES
    if "sheet" in stage.frame_kinds and not stage.interactive
    for name in stage.corrections_type.model_fields
}
"""The corrections of a sheet that change its prints."""


def compute_cache_keys(
    settings: Settings, part: str, corrections_by_part: Mapping[str, Corrections], monochrome: bool | None
) -> Mapping[str, str]:
    """The key of each role. It covers only the inputs that affect that file."""
    if not corrections_by_part:
        return _compute_keys(settings, NO_CORRECTIONS, NO_CORRECTIONS, monochrome)
    own = corrections_by_part.get(part, NO_CORRECTIONS)
    return _compute_keys(settings, own, get_sheet_corrections(part, corrections_by_part), monochrome)


def explain_key_change(old_key: str, new_key: str) -> Literal["corrections", "settings", "implementation"] | None:
    if old_key == new_key:
        return None
    old, new = (_split_digests(key.partition(".")[0]) for key in (old_key, new_key))
    return (
        "implementation"
        if old == new
        else "corrections"
        if len(old) == len(new) and old[1::2] != new[1::2]
        else "settings"
    )


def is_derived_from(derived_key: str, restored_key: str) -> bool:
    return all(map(str.startswith, derived_key.split("."), restored_key.split("."), strict=False))


def get_sheet_corrections(part: str, corrections_by_part: Mapping[str, Corrections]) -> Corrections:
    page_index, print_number = parse_part_name(part)
    return corrections_by_part.get(format_part_name(page_index), NO_CORRECTIONS) if print_number else NO_CORRECTIONS


def describe_inputs(
    settings: Settings, stages: Sequence[Stage[Any, Any]], own: Corrections, sheet: Corrections, monochrome: bool | None
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """The options, the corrections and the implementation on which the output of `stages` depends.

    Default values are omitted, so that a new option or stage leaves existing keys valid.
    """
    recipe, enabled_stages = own.apply_overrides(settings.recipe), list_enabled_stages(settings.recipe, own)
    options, implementation, correction_names = {}, {}, set()
    for stage in stages:
        traits = {name: get_traits(field) for name, field in stage.options_type.model_fields.items()}
        correction_names |= {*stage.corrections_type.model_fields, *(name for name in traits if traits[name].per_photo)}
        if stage not in enabled_stages or not stage.uses_options(recipe, own, monochrome):
            continue
        names = {name for name in traits if traits[name].in_cache_key and not traits[name].model_output}
        values = recipe.model_dump(mode="json", include=names, exclude_defaults=True)
        requests = [request for request in stage.list_models(recipe, own) if not request.prefetch]
        for request, model in zip(requests, map(settings.get_model, requests), strict=True):
            if request.output and any(trait.model_output == request.output for trait in traits.values()):
                values[request.output] = model.digest if model.custom_path else model.name
            implementation[f"{stage.name}.{model.name}"] = model.identity
        if values:
            options[stage.name] = values
        if stage.version > 1:
            implementation[stage.name] = stage.version
    corrections = {
        "own": _dump_fields(own, correction_names),
        "sheet": _dump_fields(sheet, _INHERITED_FIELDS & correction_names),
    }
    return options, corrections, implementation


@functools.lru_cache(256)
def _compute_keys(settings: Settings, own: Corrections, sheet: Corrections, monochrome: bool | None) -> dict[str, str]:
    def compute_digests(stages: Sequence[Stage[Any, Any]]) -> list[str]:
        return [_compute_digest(inputs) for inputs in describe_inputs(settings, stages, own, sheet, monochrome)]

    derived_stages = [stage for stage in STAGES if type(stage).list_roles is not Stage.list_roles]
    options, corrections, implementation = compute_digests([stage for stage in STAGES if stage not in derived_stages])
    keys = {"restored": f"{options}{corrections}.{implementation}"}
    for stage in derived_stages:
        digests = compute_digests([stage])
        for role in stage.list_roles(settings.recipe):
            keys[role] = f"{options}{corrections}{digests[0]}{digests[1]}.{implementation}{digests[2]}"
    return keys


def _dump_fields(corrections: Corrections, names: set[str]) -> dict[str, Any]:
    values = corrections.model_dump(mode="json", include=names, exclude_defaults=True)
    if any(isinstance(value, list) and value and name != "crop" for name, value in values.items()):
        values["coordinates"] = corrections.coordinates
    return values


def _compute_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:DIGEST_LENGTH]


def _split_digests(text: str) -> list[str]:
    return [text[start : start + DIGEST_LENGTH] for start in range(0, len(text), DIGEST_LENGTH)]
