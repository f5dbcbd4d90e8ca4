"""Conversion of the cache keys of journal version 1, and of the coordinates of corrections version 1."""

import functools
import hashlib
from collections.abc import Mapping, Sequence

from pydantic_core import to_json

from ..errors import CannotStart
from ..geometry import Geometry, Outline, map_outline
from ..layout import format_part_name, parse_part_name
from ..stages.protocol import ModelRequest
from .cache_key import DIGEST_LENGTH, compute_cache_keys, get_sheet_corrections
from .corrections import NO_CORRECTIONS, Corrections
from .recipe import Recipe
from .settings import Settings, resolve_settings

RELEASED_IMPLEMENTATION = "released"
"""The implementation half of a migrated key."""
_VERSION_1_BUILTIN_IDENTITY = "773a4cf535057d9a"

_resolve_settings = functools.lru_cache(64)(resolve_settings)


def derive_geometries(
    results: Mapping[str, tuple[int, int, Sequence[Outline]]], corrections_by_part: Mapping[str, Corrections]
) -> dict[str, Geometry]:
    """`results` has each part's recorded width, height and outlines, which version 1 gave in the rotated frame."""
    geometries = {}
    for part, (width, height, outlines) in results.items():
        page_index, print_number = parse_part_name(part)
        if print_number or not width:
            continue
        corrections = corrections_by_part.get(part, NO_CORRECTIONS)
        page = geometries[part] = Geometry(source_size=(height, width) if corrections.turns % 2 else (width, height))
        to_source = corrections.get_transform(page).to_source
        for number, outline in enumerate(corrections.outlines or outlines, 1):
            geometry = Geometry(source_size=page.source_size, outline=map_outline(outline, to_source))
            geometries[format_part_name(page_index, number)] = geometry
    return geometries


def migrate_cache_key(
    old_key: str,
    role: str,
    recipe: Recipe,
    part: str,
    old_corrections: Mapping[str, Corrections],
    new_corrections: Mapping[str, Corrections],
    monochrome: bool | None,
) -> str:
    """A key that is current for `recipe` and `new_corrections` exactly if `old_key` was for `old_corrections`."""
    try:
        settings = _resolve_settings(recipe)
    except CannotStart:
        return old_key
    own, sheet = old_corrections.get(part, NO_CORRECTIONS), get_sheet_corrections(part, old_corrections)
    expected = _compute_version_1_digests(settings, own, sheet, monochrome)
    key, segments = compute_cache_keys(settings, part, new_corrections, monochrome)[role], []
    for index in range(len(old_key) // 16):
        recorded, segment = old_key[16 * index :][:16], key[2 * DIGEST_LENGTH * index :][: 2 * DIGEST_LENGTH]
        segments.append(segment if recorded == expected[index] else segment[:DIGEST_LENGTH] + recorded[:DIGEST_LENGTH])
    return f"{''.join(segments)}.{RELEASED_IMPLEMENTATION}"


@functools.lru_cache(256)
def _compute_version_1_digests(
    settings: Settings, own: Corrections, sheet: Corrections, monochrome: bool | None
) -> list[str]:
    def get_identity(request: ModelRequest) -> str:
        return _VERSION_1_BUILTIN_IDENTITY if request.name == "builtin" else settings.get_model(request).identity

    def dump_fields(corrections: Corrections, *names: str) -> str:
        values = corrections.model_dump(exclude_defaults=True)
        return to_json({name: values[name] for name in names if name in values}).decode()

    recipe = settings.recipe
    is_colorized = (recipe.colorize and monochrome) if own.colorize is None else own.colorize
    restored = (
        1,
        recipe.format,
        recipe.split and recipe.split_strength,
        recipe.fade and recipe.fade_strength,
        recipe.dust and recipe.dust_strength,
        is_colorized and (get_identity(ModelRequest(recipe.colorizer, "chroma")), recipe.saturation, recipe.model_size),
        dump_fields(own, "saturation", "warmth", "turns", "hints", "heals", "outlines"),
        dump_fields(sheet, "turns", "heals", "outlines"),
    )
    marks = to_json(own.model_dump(include={"marks": {"__all__": {"points", "radius", "keep"}}})).decode()
    cutout = get_identity(ModelRequest(recipe.matte, "matte")), recipe.background, marks
    return [hashlib.sha256(repr(value).encode()).hexdigest()[:16] for value in (restored, cutout)]
