"""Run a real job on gray or aged copies of photos, and score its results."""

import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from ...models.training import aging
from .. import CannotStart, Collection, Job, PhotoError, Recipe, Resources
from ..events import Event
from ..imaging.image import DecodedImage
from ..imaging.pixels import get_max_value
from ..imaging.profiles import convert_to_srgb8
from ..readers.reading import read_image
from ..readers.registry import SUFFIXES
from .measures import compare_colors, summarize_comparisons

type EventHandler = Callable[[Event], None]


def list_photos(directory: Path) -> list[Path]:
    """List the photos below `directory`. `NAME.png` beside another `NAME` is a mask, and is left out."""
    paths = {path for path in directory.rglob("*") if path.suffix.lower() in SUFFIXES}
    return sorted(paths - {path.with_suffix(".png") for path in paths if path.suffix != ".png"})


def read_srgb(path: Path) -> np.ndarray:
    try:
        image = read_image(path)
    except (OSError, PhotoError) as error:
        raise CannotStart(f"{path}: {error}") from error
    return convert_to_srgb8(image.pixels, image.profile)


def write_old_copy(photo_path: Path, destination: Path, is_aged: bool) -> None:
    """Write a PNG of the same lightness, or an aged print that is seeded by the photo's name."""
    rgb, random = read_srgb(photo_path), np.random.default_rng(zlib.crc32(photo_path.stem.encode()))
    pixels = aging.age_photo(rgb, random)[..., ::-1] if is_aged else aging.convert_to_gray(rgb)
    cv2.imencode(".png", pixels)[1].tofile(destination)


def restore_old_copies(
    photo_paths: Sequence[Path], recipe: Recipe, resources: Resources, is_aged: bool, on_event: EventHandler
) -> Iterator[tuple[Path, DecodedImage]]:
    """Yield each photo's path with the result of its old copy, which is the cut-out if `recipe` makes one."""
    with tempfile.TemporaryDirectory(prefix="albumen-") as directory:
        source_directory, output_directory = Path(directory, "old"), Path(directory, "new")
        source_directory.mkdir()
        for index, path in enumerate(photo_paths):
            write_old_copy(path, source_directory / f"{index}.png", is_aged)
        summary = Job(source_directory, output_directory, recipe, resources, on_event=on_event).run()
        if not summary.succeeded:
            raise CannotStart(summary.message or summary.failures[0].message)
        for result in Collection(output_directory).photos():
            if path := result.cutout_path or result.output_path:
                yield photo_paths[int(Path(result.source).stem)], read_image(path)


def _compare_mattes(mask_path: Path, cutout: DecodedImage) -> tuple[float, float]:
    """Return the mean absolute error, and the intersection over union."""
    expected = read_srgb(mask_path)[..., 1] / 255
    actual = np.ones(cutout.pixels.shape[:2]) if cutout.alpha is None else cutout.alpha / get_max_value(cutout.alpha)
    if expected.shape != actual.shape:
        raise CannotStart(f"{mask_path} is not the size of its photo.")
    intersection, union = ((expected > 0.5) & (actual > 0.5)).sum(), ((expected > 0.5) | (actual > 0.5)).sum()
    return np.abs(actual - expected).mean(), intersection / union if union else 1


def evaluate_directory(
    directory: Path, recipe: Recipe, resources: Resources, is_aged: bool, on_event: EventHandler
) -> dict[str, float]:
    """Score the matte against `NAME.png` beside each photo if `recipe` makes a cut-out, and otherwise the color."""
    paths = list_photos(directory)
    if recipe.cutout:
        paths = [path for path in paths if path.suffix != ".png" and path.with_suffix(".png").exists()]
    if not paths:
        qualifier = " with masks named NAME.png" if recipe.cutout else ""
        raise CannotStart(f"There are no photos{qualifier} in {directory}.")
    recipe = recipe.replace(
        colorize=not recipe.cutout, cutout=recipe.cutout, background="transparent", format="png", split=False
    )
    results = restore_old_copies(paths, recipe, resources, is_aged, on_event)
    if recipe.cutout:
        scores = [_compare_mattes(path.with_suffix(".png"), image) for path, image in results]
        error, overlap = np.mean(scores, axis=0).tolist()
        return {"photos": len(paths), "mae": error, "iou": overlap}
    comparisons = [
        compare_colors(read_srgb(path), convert_to_srgb8(image.pixels, image.profile)) for path, image in results
    ]
    if np.mean([comparison.expected.chroma for comparison in comparisons]) < 1:
        raise CannotStart(f"The photos in {directory} have no colour to compare with.")
    return summarize_comparisons(comparisons)
