"""Training scenes: crops of real photos, and groups and portraits composited from masked people."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ...networks.builtin.constants import PATCH_SIZE
from ...networks.builtin.inputs import resize_image
from ..aging import sample_smooth_noise

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".webp", ".png", ".tif", ".tiff"}


@dataclass
class Scene:
    rgb: np.ndarray
    """uint8, a whole number of patches on each side."""
    mask: np.ndarray
    """uint8, 255 on the subject."""


def get_mask_path(path: Path) -> Path:
    return path.with_suffix(".png")


def list_photos(directories: Sequence[Path]) -> list[Path]:
    """`NAME.png` beside another `NAME` is a mask, and is left out."""
    files = sorted(path for root in directories for path in root.rglob("*") if path.suffix.lower() in PHOTO_SUFFIXES)
    masks = {get_mask_path(path) for path in files if path.suffix != ".png"}
    return [path for path in files if path not in masks]


def load_scene(path: Path) -> Scene:
    rgb = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB)
    if rgb is None:
        raise ValueError(f"{path} is not a readable image.")
    if get_mask_path(path) == path or not get_mask_path(path).exists():
        return Scene(rgb, np.zeros(rgb.shape[:2], np.uint8))
    return Scene(rgb, np.asarray(cv2.imdecode(np.fromfile(get_mask_path(path), np.uint8), cv2.IMREAD_GRAYSCALE)))


def _resize_window(scene: Scene, window: tuple[slice, slice], height: int, width: int) -> Scene:
    return Scene(resize_image(scene.rgb[window], height, width), resize_image(scene.mask[window], height, width))


def resize_scene(scene: Scene, grid: tuple[int, int]) -> Scene:
    return _resize_window(scene, np.s_[:, :], grid[0] * PATCH_SIZE, grid[1] * PATCH_SIZE)


def crop_scene(scene: Scene, grid: tuple[int, int], random: Generator, min_zoom: float) -> Scene:
    """Return a random crop of at min_zoom `min_zoom` times each side, flipped half the time."""
    height, width = scene.mask.shape
    zoom = random.uniform(min_zoom, 1)
    rows, columns = (round(side * min(1, zoom * random.uniform(0.92, 1.15))) for side in (height, width))
    top, left = random.integers(height - rows + 1), random.integers(width - columns + 1)
    crop = _resize_window(
        scene, np.s_[top : top + rows, left : left + columns], grid[0] * PATCH_SIZE, grid[1] * PATCH_SIZE
    )
    return Scene(cv2.flip(crop.rgb, 1), cv2.flip(crop.mask, 1)) if random.random() < 0.5 else crop


def crop_portrait(person: Scene, grid: tuple[int, int], random: Generator) -> Scene:
    """Return the head and shoulders, or the upper half, of a standing person in their own surroundings."""
    _, top, _, person_height = cv2.boundingRect(person.mask)
    rows = min(round(person_height * random.uniform(0.28, 0.7)), person.mask.shape[1] * grid[0] // grid[1])
    columns = rows * grid[1] // grid[0]
    center = np.nonzero(person.mask[top : top + person_height // 4])[1].mean() + random.normal(0, 0.07) * columns
    left = int(np.clip(center - columns / 2, 0, person.mask.shape[1] - columns))
    top = max(0, top - round(rows * random.uniform(0.03, 0.2)))
    return _resize_window(
        person, np.s_[top : top + rows, left : left + columns], grid[0] * PATCH_SIZE, grid[1] * PATCH_SIZE
    )


def create_backdrop(background: Scene, grid: tuple[int, int], random: Generator) -> Scene:
    """Return an empty background, sharp or out of focus, or a studio's plain cloth."""
    rgb = crop_scene(background, grid, random, 0.45).rgb
    if random.random() < 0.25:
        level = random.uniform(25, 235) + sample_smooth_noise(
            rgb.shape, int(random.integers(2, 7)), random
        ) * random.uniform(3, 22)
        rgb = np.clip(level[..., None] + random.normal(0, 6, 3), 0, 255).astype(np.uint8)
    elif random.random() < 0.4:
        rgb = cv2.GaussianBlur(rgb, (0, 0), random.uniform(0.5, 3))
    return Scene(rgb, np.zeros(rgb.shape[:2], np.uint8))


def compose_group(scene: Scene, people: Sequence[Scene], random: Generator) -> Scene:
    """Composite `people` over `scene` in one or two rows."""
    height, width = scene.mask.shape
    rows = 2 if len(people) > 4 and random.random() < 0.7 else 1
    row_length = -(-len(people) // rows)
    person_height = min(height * random.uniform(0.6, 2.6), width / row_length * random.uniform(2.6, 5.0))
    spacing = min(person_height * random.uniform(0.17, 0.33), width * 0.95 / row_length)
    head_top = max(
        height * random.uniform(0.03, 0.18), (height - person_height * (0.8 + 0.2 * rows)) * random.uniform(0.5, 1)
    )
    center = width / 2 + random.uniform(-0.4, 0.4) * (width - spacing * row_length)
    rgb, mask = scene.rgb.astype(np.float32), scene.mask.astype(np.float32)
    for row in range(rows):
        for column, person in zip(random.permutation(row_length), people[row::rows], strict=False):
            left, top, box_width, box_height = cv2.boundingRect(person.mask)
            height_factor = random.uniform(0.6, 0.8) if random.random() < 0.15 else random.uniform(0.92, 1.05)
            zoom = person_height * height_factor / box_height
            x_scale = zoom * random.choice((-1, 1)) * random.uniform(1, 1.25)
            x = center + (column - (row_length - 1) / 2 + random.normal(0, 0.15)) * spacing
            y = head_top + row * person_height * 0.2 + person_height * (1 - height_factor)
            matrix = np.array(
                [[x_scale, 0, x - x_scale * (left + box_width / 2)], [0, zoom, y - zoom * top]], np.float32
            )
            blurred_mask = cv2.GaussianBlur(person.mask, (0, 0), 0.7)
            alpha = np.clip(cv2.warpAffine(blurred_mask, matrix, (width, height)) / np.float32(200) - 0.275, 0, 1)
            source = cv2.GaussianBlur(person.rgb, (0, 0), 0.35 / zoom) if zoom < 0.8 else person.rgb
            rgb += alpha[..., None] * (cv2.warpAffine(source, matrix, (width, height), flags=cv2.INTER_CUBIC) - rgb)
            mask += alpha * (255 - mask)
    return Scene(rgb.round().astype(np.uint8), mask.round().astype(np.uint8))
