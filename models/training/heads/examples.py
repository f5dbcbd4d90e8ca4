"""Age scenes, and cache the frozen backbone's tokens for them on disk."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ...networks.builtin.constants import DETAIL_SIZE, TOKEN_SCALE, TOKEN_WIDTH
from ...networks.builtin.inputs import create_detail, resize_image, stretch_levels
from .. import aging
from . import scenes, wear
from .scenes import Scene

Grid = tuple[int, int]
Backbone = Callable[[np.ndarray], np.ndarray]
"""Maps a float32 view in 0 to 1 to its tokens."""

# Wide, tall and square grids. Color needs many photos and mattes need many pixels; a few large color views
# adapt that head to its inference size.
SMALL_GRIDS = ((16, 22), (22, 16), (17, 17))
LARGE_GRIDS = ((20, 28), (28, 20), (23, 23))
HELD_OUT_INTERVAL = 16
"""One photo in this many is kept out of training, to choose settings on."""


def is_held_out(photo: Path) -> bool:
    return zlib.crc32(photo.stem.encode()) % HELD_OUT_INTERVAL == 0


def _create_record_type(grid: Grid) -> np.dtype:
    rows, columns = grid
    detail_shape = rows * DETAIL_SIZE, columns * DETAIL_SIZE
    return np.dtype(
        [
            ("tokens", np.int8, (1 + rows * columns, TOKEN_WIDTH)),
            ("detail", np.uint8, (1, *detail_shape)),
            ("mask", np.uint8, (1, *detail_shape)),
            ("chroma", np.int8, (2, detail_shape[0] // 2, detail_shape[1] // 2)),
        ]
    )


def open_examples(directory: Path) -> list[np.ndarray]:
    """Return the examples as memory-mapped arrays of one grid each."""
    shards = []
    for path in sorted(directory.glob("*.examples")):
        rows, columns = path.suffixes[0][1:].split("x")
        dtype = _create_record_type((int(rows), int(columns)))
        if count := path.stat().st_size // dtype.itemsize:
            shards.append(np.memmap(path, dtype, "r", shape=count))
    return shards


def cache_examples(
    directory: Path, name: str, source: Iterator[Scene], backbone: Backbone, random: Generator, aged_rate: float
) -> None:
    """Write the set `name` unless it is complete. The share `aged_rate` of its examples are old prints."""
    directory.mkdir(parents=True, exist_ok=True)
    if (directory / f"{name}.done").exists():
        return
    for path in directory.glob(f"{name}.*"):
        path.unlink()
    for scene in source:
        example = _create_example(scene, backbone, random, random.random() < aged_rate)
        rows, columns = (side // DETAIL_SIZE for side in example["detail"].shape[1:])
        with (directory / f"{name}.{rows}x{columns}.examples").open("ab") as file:
            file.write(example.tobytes())
    (directory / f"{name}.done").touch()


def _create_example(scene: Scene, backbone: Backbone, random: Generator, is_aged: bool) -> np.ndarray:
    gray = aging.convert_to_gray(
        scene.rgb, wear.sample_film_response(random) if is_aged and random.random() < 0.6 else aging.LUMINANCE
    )
    coverage = np.ones(gray.shape, np.float32)
    if is_aged:
        gray = aging.wear_gray(gray, random, scale=random.uniform(0.5, 1))
        if random.random() < 0.3:
            gray, coverage = wear.add_border(gray, random)
        if random.random() < 0.25:
            gray = wear.add_scratches(gray, random)
        if random.random() < 0.4:
            gray = aging.compress_jpeg(gray, int(random.integers(55, 95)))
    view = stretch_levels(gray)
    detail = create_detail(view)
    rows, columns = detail.shape
    example = np.zeros((), _create_record_type((rows // DETAIL_SIZE, columns // DETAIL_SIZE)))
    example["tokens"] = np.round(backbone(view / np.float32(255)) * TOKEN_SCALE)
    example["detail"] = detail
    example["mask"] = resize_image(scene.mask * coverage, rows, columns).round()
    chroma = _convert_to_lab(scene.rgb)[..., 1:] * coverage[..., None]
    example["chroma"] = resize_image(chroma, rows // 2, columns // 2).round().transpose(2, 0, 1)
    return example


def _convert_to_lab(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)


def _choose_grid(scene: Scene, grids: Sequence[Grid]) -> Grid:
    shape = np.log(scene.mask.shape[0] / scene.mask.shape[1])
    return min(grids, key=lambda grid: abs(np.log(grid[0] / grid[1]) - shape))


def _has_varied_color(scene: Scene) -> bool:
    """Gray and toned photos would teach the head to add no color."""
    return bool(_convert_to_lab(scene.rgb[::6, ::6])[..., 1:].std(axis=(0, 1)).max() > 3)


def generate_color_scenes(photos: Sequence[Path], random: Generator) -> Iterator[Scene]:
    for scene in filter(_has_varied_color, map(scenes.load_scene, photos)):
        is_large = min(scene.mask.shape) > 230 and random.random() < 0.25
        yield scenes.crop_scene(
            scene, _choose_grid(scene, LARGE_GRIDS if is_large else SMALL_GRIDS), random, 0.8 if is_large else 0.62
        )


def generate_matte_scenes(photos: Sequence[Path], random: Generator) -> Iterator[Scene]:
    for scene in map(scenes.load_scene, photos):
        yield scenes.crop_scene(scene, _choose_grid(scene, LARGE_GRIDS), random, 0.72)


def generate_plain_scenes(photos: Sequence[Path]) -> Iterator[Scene]:
    for scene in map(scenes.load_scene, photos):
        yield scenes.resize_scene(scene, _choose_grid(scene, LARGE_GRIDS))


def generate_people_scenes(
    people: Sequence[Path], backgrounds: Sequence[Path], count: int, random: Generator
) -> Iterator[Scene]:
    """Yield whole figures, portraits and groups in the proportions that a family album has them."""

    def sample_scene(photos: Sequence[Path]) -> Scene:
        return scenes.load_scene(photos[int(random.integers(len(photos)))])

    for draw in random.random(count):
        if draw < 0.17:
            yield scenes.crop_scene(sample_scene(people), LARGE_GRIDS[1], random, 0.8)
        elif draw < 0.37:
            yield scenes.crop_portrait(sample_scene(people), SMALL_GRIDS[random.integers(1, 3)], random)
        else:
            grid = LARGE_GRIDS[random.choice(3, p=(0.6, 0.2, 0.2))]
            scene = scenes.create_backdrop(sample_scene(backgrounds), grid, random)
            size = random.choice((1, 2, 3, 4, 6, 8, 12, 18), p=(0.14, 0.2, 0.16, 0.14, 0.14, 0.1, 0.07, 0.05))
            yield scenes.compose_group(scene, [sample_scene(people) for _ in range(size)], random)
