"""Decide which outputs of a photo are current, and why the others must be written."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from ..processing.cache_key import compute_cache_keys, explain_key_change, is_derived_from
from ..processing.corrections import NO_CORRECTIONS
from ..processing.migration import RELEASED_IMPLEMENTATION
from ..processing.recipe import Recipe
from ..processing.settings import Settings, resolve_settings
from ..records import UNKNOWN_CACHE_KEY, OutputFile, ResultRecord, SourceRecord
from ..storage.corrections import CorrectionsByPart

UpgradePolicy = Literal["auto", "unreviewed", "all", "none"]
"""Which results a new model or stage version redoes.

`unreviewed` spares every photo that has a review or a correction. `auto` also spares the results of journal version 1,
whose users never chose a policy, and those whose settings are unknown.
"""

_LEGACY_KEY_SUFFIXES = (f".{RELEASED_IMPLEMENTATION}", UNKNOWN_CACHE_KEY)
_list_roles = functools.lru_cache(Settings.list_roles)
REASON_DESCRIPTIONS = {
    "settings": "the settings changed",
    "corrections": "the corrections changed",
    "metadata": "a sidecar or catalogue row changed",
    "implementation": "this version of Albumen has newer models or methods",
    "missing": "the result is missing",
    "damaged": "the result is damaged",
}


@dataclass(slots=True)
class Assessment:
    current_outputs: set[tuple[str, str]] = field(default_factory=set)
    needs_work: bool = False
    reason: str = ""
    """A key of `REASON_DESCRIPTIONS`, if a file that was written before has to be written again."""
    is_spared: bool = False
    """A newer implementation exists, and the upgrade policy keeps the result as it is."""
    has_changed: bool = False
    """The record was modified."""


def _explain_staleness(file: OutputFile, expected_key: str) -> str | None:
    if file.cache_key == expected_key:
        return None
    return "implementation" if file.cache_key == UNKNOWN_CACHE_KEY else explain_key_change(file.cache_key, expected_key)


def assess_record(
    record: SourceRecord, settings: Settings, parts: CorrectionsByPart, upgrade: UpgradePolicy
) -> Assessment:
    """Read no files: the states in `record` must be fresh. Those that depend on `settings` are updated."""
    assessment = Assessment(
        needs_work=record.status != "done" or record.checksums not in ((), record.verified_checksums)
    )
    is_protected = upgrade == "none" or (upgrade != "all" and bool(parts))
    if upgrade == "auto" and not is_protected:
        is_protected = any(file.cache_key.endswith(_LEGACY_KEY_SUFFIXES) for file in record.iterate_files())
    for result in record.results:
        keys = compute_cache_keys(settings, result.part, parts, result.monochrome)
        roles = _list_roles(settings, "sheet" if result.outlines else result.kind)
        assessment.needs_work |= any(role not in result.files for role in roles)
        for role, file in result.files.items():
            previous = file.state, file.metadata_key
            if file.metadata_key is None:
                file.metadata_key = record.metadata_key.partition("+")[0]
            if role not in roles:
                if file.state in ("", "old"):
                    file.state = "" if is_derived_from(file.cache_key, result.files["restored"].cache_key) else "old"
            elif reason := _find_reason(record, file, keys[role], is_protected, assessment):
                assessment.needs_work, assessment.reason = True, assessment.reason or reason
            else:
                assessment.current_outputs.add((result.part, role))
            assessment.has_changed |= previous != (file.state, file.metadata_key)
    return assessment


def _find_reason(
    record: SourceRecord, file: OutputFile, expected_key: str, is_protected: bool, assessment: Assessment
) -> str | None:
    """Return why a requested `file` must be written again, if it must."""
    if file.state in ("missing", "damaged"):
        return file.state
    reason = _explain_staleness(file, expected_key)
    if reason == "implementation" and (is_protected or file.is_edited):
        assessment.is_spared, reason = True, None
    if not reason and file.metadata_key != record.metadata_key:
        reason = "metadata"
    if file.is_edited:
        file.state = "blocking" if reason else "edited"
        return None
    file.state = file.state if reason else ""
    return reason


def describe_recipe_change(old: Recipe | None, new: Recipe) -> str:
    names = [name for name in Recipe.model_fields if old and getattr(old, name) != getattr(new, name)]
    return REASON_DESCRIPTIONS["settings"] + (f" ({', '.join(names)})" if names else "")


class StaleFileFinder:
    """Compares files with their photo's corrections, under the recipe that the photo was last restored with."""

    def __init__(self, get_recipe: Callable[[int], Recipe | None]) -> None:
        @functools.cache
        def get_settings(recipe_id: int, has_cutout: bool) -> Settings:
            recipe = get_recipe(recipe_id) or Recipe()
            return resolve_settings(recipe.replace(cutout=True) if has_cutout else recipe)

        self._get_settings = get_settings

    def find_stale_files(
        self, record: SourceRecord, parts: CorrectionsByPart
    ) -> Iterator[tuple[ResultRecord, str, OutputFile, str]]:
        """Yield each stale file with its result, its role and the reason."""
        for result in record.results:
            settings = self._get_settings(record.recipe_id, "cutout" in result.files)
            keys = compute_cache_keys(settings, result.part, parts, result.monochrome)
            for role, file in result.files.items():
                reason = _explain_staleness(file, keys[role]) if role in keys else None
                is_corrected = parts.get(result.part, NO_CORRECTIONS).changes_result
                if file.cache_key == UNKNOWN_CACHE_KEY and is_corrected:
                    reason = "corrections"
                if reason in ("settings", "corrections"):
                    yield result, role, file, REASON_DESCRIPTIONS[reason]
                elif file.state == "old":
                    yield result, role, file, "it was made from an earlier version of the result"
