"""Edits that span several fields of `Corrections`, or several parts of one source."""

from collections.abc import Sequence

from ....pipeline import Corrections
from ....pipeline.geometry import ColourHint, Geometry, Mark, Outline, Point, Stroke, Transform
from ....pipeline.layout import format_part_name, parse_part_name
from ....pipeline.metadata.description import Description
from ....pipeline.processing.corrections import NO_CORRECTIONS
from ....pipeline.processing.options import OptionSpecification, list_options
from .tile import CorrectionsByPart, Tile


def is_inside_frame(point: Point) -> bool:
    return 0 <= point[0] <= 1 and 0 <= point[1] <= 1


def select_rendering_corrections(parts: CorrectionsByPart) -> CorrectionsByPart:
    """Return `parts` without the fields that have no effect on the result's file."""
    return {
        part: corrections.model_copy(update={"review": "", "favorite": False})
        for part, corrections in parts.items()
        if corrections.changes_result
    }


def list_adjustments() -> list[OptionSpecification]:
    """Return the scalar corrections that have no tool of their own. They can be applied to several photos at once."""
    return [option for option in list_options(Corrections) if option.name != "turns"]


def update_description(corrections: Corrections, **fields: object) -> Corrections:
    description = (corrections.description or Description()).merge(Description.model_validate(fields))
    return corrections.replace(description=description)


def _format_print_part(sheet_part: str, index: int) -> str:
    return format_part_name(parse_part_name(sheet_part)[0], index + 1)


def _remove_page(parts: CorrectionsByPart, sheet_part: str) -> dict[str, Corrections]:
    page_index = parse_part_name(sheet_part)[0]
    return {part: corrections for part, corrections in parts.items() if parse_part_name(part)[0] != page_index}


def _derive_print_corrections(sheet: Corrections, outline: Outline, geometry: Geometry) -> Corrections:
    """Return the sheet's adjustments, and those of its marks that touch `outline`. Both use source coordinates."""
    transform = Transform.from_outline(outline, geometry.source_size)

    def touches_print(mark: ColourHint | Stroke) -> bool:
        points = [mark.point] if isinstance(mark, ColourHint) else mark.points
        return any(is_inside_frame(transform.to_frame(point)) for point in points)

    marks = {
        name: tuple(filter(touches_print, value))
        for name, value in sheet
        if isinstance(value, tuple) and value and isinstance(value[0], Mark)
    }
    return sheet.replace(outlines=None, crop=None, turns=NO_CORRECTIONS.turns, **marks)


def set_print_outlines(
    parts: CorrectionsByPart,
    sheet_part: str,
    geometry: Geometry,
    outlines: Sequence[Outline],
    previous_indexes: Sequence[int | None],
) -> CorrectionsByPart:
    """Replace the sheet's `outlines`, given in result coordinates, and renumber the corrections of its prints.

    `previous_indexes` has the former index of each outline, or `None` for a new one, which inherits from the sheet.
    """
    sheet = parts.get(sheet_part, NO_CORRECTIONS).set_outlines(geometry, outlines)
    result = _remove_page(parts, sheet_part) | {sheet_part: sheet}
    for index, (outline, previous_index) in enumerate(zip(sheet.outlines, previous_indexes, strict=True)):
        if previous_index is None:
            result[_format_print_part(sheet_part, index)] = _derive_print_corrections(sheet, outline, geometry)
        elif corrections := parts.get(_format_print_part(sheet_part, previous_index)):
            result[_format_print_part(sheet_part, index)] = corrections
    return result


def reset_print_outlines(parts: CorrectionsByPart, sheet_part: str) -> CorrectionsByPart:
    """The splitter numbers the prints again, so their corrections are removed too."""
    return _remove_page(parts, sheet_part) | {sheet_part: parts.get(sheet_part, NO_CORRECTIONS).replace(outlines=None)}


def rotate_photo(tile: Tile, corrections: Corrections, quarter_turns: int) -> Corrections:
    """A sheet's detected outlines are stored first, so that its prints keep their numbers."""
    if tile.outlines and corrections.outlines is None:
        corrections = corrections.set_outlines(tile.get_geometry(), tile.outlines)
    return corrections.rotate(tile.get_geometry(), quarter_turns)


def reset_photo(tile: Tile, parts: CorrectionsByPart) -> CorrectionsByPart:
    """Remove every edit of the picture. The review, the favorite mark and the description are kept."""
    current = parts.get(tile.part, NO_CORRECTIONS)
    parts = parts if current.outlines is None else reset_print_outlines(parts, tile.part)
    kept_fields = {name: getattr(current, name) for name in ("review", "favorite", "description")}
    return {**parts, tile.part: NO_CORRECTIONS.replace(**kept_fields)}
