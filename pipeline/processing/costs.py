"""Estimates of the memory, time and disk space that a source needs, from its header and the stages' costs."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from ..readers.header import ImageHeader, PageHeader
from ..stages.protocol import ImageShape, Stage, StageCost
from .corrections import NO_CORRECTIONS, Corrections
from .recipe import Recipe
from .settings import Settings, list_enabled_stages

_WORKING_BYTES_PER_PIXEL = 90
"""Float maps at the working size."""
_MODEL_SECONDS = {"builtin": 0.2, "ddcolor-tiny": 2.2, "u2net": 1.2, "birefnet-lite": 8.0, "chroma": 5.0, "matte": 60.0}
"""CPU time for one photo, by the model's name or else its output."""


def estimate_peak_bytes(
    header: ImageHeader, file_size: int, recipe: Recipe, corrections: Iterable[Corrections] = ()
) -> int:
    from ..imaging.resampling import WORKING_PIXELS

    def estimate_page(page: PageHeader, part_corrections: Corrections) -> float:
        costs, shape = _list_costs(page, recipe, part_corrections)
        # JPEG and WebP are encoded whole, from 8 bits. The other formats are written in strips.
        encoding_factors = {
            "jpeg": 2 + 3 * (page.sample_bytes > 1),
            "webp": 14,
            "jp2": 24 + 10 * (page.sample_bytes > 1),
        }
        encoding = encoding_factors.get(_get_format(header, recipe), 0) * shape.pixel_count
        file_bytes = file_size if len(header.pages) > 1 or header.format in ("jpeg", "webp") else 0
        # Colorizing a gray image or correcting any image allocates a second one.
        second_image = (
            shape.color_bytes if part_corrections.changes_result else page.byte_count * (page.channel_count < 3)
        )
        processing = (
            file_bytes
            + max(page.byte_count, shape.color_bytes)
            + max(second_image, encoding)
            + sum(cost.retained_bytes for cost in costs.values())
            + max(cost.peak_bytes for cost in costs.values())
            + _WORKING_BYTES_PER_PIXEL * min(shape.pixel_count, WORKING_PIXELS)
        )
        return max(file_size + page.byte_count * page.memory_factor, processing)

    variants = {NO_CORRECTIONS, *corrections}
    return header.metadata_bytes + round(
        max(estimate_page(page, each) for page in set(header.pages) for each in variants)
    )


def estimate_seconds(header: ImageHeader, settings: Settings) -> float:
    """CPU time, including the models."""
    recipe, models = settings.recipe, settings.list_models()
    outputs = {model: output for (_, output), model in settings.models.items() if output and model in models}
    seconds = len(header.pages) * sum(
        _MODEL_SECONDS.get(model.name) or _MODEL_SECONDS.get(output, 0) for model, output in outputs.items()
    )
    is_codec_slow = header.format not in ("jpeg", "tiff") or recipe.format not in ("same", "jpeg", "tiff")
    for page, count in Counter(header.pages).items():
        costs, shape = _list_costs(page, recipe, NO_CORRECTIONS)
        seconds += count * (
            shape.megasamples * (0.12 if is_codec_slow else 0.02) + sum(cost.seconds for cost in costs.values())
        )
    return seconds


def estimate_output_bytes(header: ImageHeader, file_size: int, recipe: Recipe) -> dict[str, float]:
    sizes: dict[str, float] = defaultdict(float)
    format_name, decoded_bytes = _get_format(header, recipe), sum(page.byte_count for page in header.pages)
    for page, count in Counter(header.pages).items():
        costs, shape = _list_costs(page, recipe, NO_CORRECTIONS)
        if format_name in ("jpeg", "webp"):
            size = 0.35 * shape.pixel_count
        elif format_name == header.format:
            size = shape.color_bytes * (1 if recipe.colorize else page.channel_count / 3) * file_size / decoded_bytes
        else:
            size = shape.color_bytes * (0.5 if page.sample_bytes == 1 else 0.85)
        for stage, cost in costs.items():
            size *= cost.output_factor
            for role in stage.list_roles(recipe):
                sizes[role] += count * cost.derived_bytes
        sizes["restored"] += count * size
    return dict(sizes)


def _get_format(header: ImageHeader, recipe: Recipe) -> str:
    return header.format if recipe.format == "same" else recipe.format


def _list_costs(
    page: PageHeader, recipe: Recipe, corrections: Corrections
) -> tuple[dict[Stage[Any, Any], StageCost], ImageShape]:
    """The cost of each enabled stage, and the shape of the result."""
    shape, costs = ImageShape(page.width, page.height, page.channel_count, page.sample_bytes), {}
    for stage in list_enabled_stages(recipe, corrections):
        costs[stage] = stage.estimate_cost(shape, corrections.apply_overrides(recipe))
        shape = costs[stage].output_shape or shape
    return costs, shape
