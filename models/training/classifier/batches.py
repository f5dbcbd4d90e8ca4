"""Assemble batches of simulated scans."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...networks.builtin.constants import PATCH_SIZE
from ..loop import DEVICE
from ..photo_sets import load_photos, stack_photos
from . import paperwork, prints, scenes
from .scans import Originals
from .tensors import convert_to_gray, decode_srgb, sample_flags, sample_uniform

ROW_COUNTS = {"subjects": 4, "portraits": 2, "photos": 11, "coco": 11}
DOCUMENT_COUNT, TARGET_COUNT = 1, 1
TURNED_RATE, NEGATIVE_RATE = 0.5, 0.16


def _render_images(render: Callable[[np.random.Generator], np.ndarray], count: int) -> Tensor:
    images = np.stack([render(random) for random in np.random.default_rng(0).spawn(count)])
    return torch.from_numpy(images).to(DEVICE).permute(0, 3, 1, 2)


def _sample_images(images: Tensor, count: int, size: tuple[int, int]) -> Tensor:
    """Return `count` random images at `size`, some of them rotated."""
    images = images[torch.randint(len(images), (count,), device=DEVICE)] / 255
    images = torch.where(sample_flags(count, 0.25), images.mT.flip(2), images)
    images = torch.where(sample_flags(count, 0.25), images.flip(2, 3), images)
    return functional.interpolate(images, size, mode="bilinear", antialias=True)


class BatchBuilder:
    def __init__(self, data_directory: Path, photo_limit: int, rendered_count: int) -> None:
        """Load at most `photo_limit` photos of each set, and render `rendered_count` images of each synthetic kind."""
        self._subjects, self._photos, (coco, _) = (
            stack_photos(load_photos(data_directory, names, limit=photo_limit), 256)
            for names in (["duts", "ccp", "people"], ["mixed", "sharp", "flickr", "cars"], ["coco"])
        )
        # This copy of COCO is stretched to squares, and most of the originals are landscape.
        self._coco = coco, torch.full((len(coco),), 1.18, device=DEVICE)
        people = load_photos(data_directory, ["ccp"], limit=photo_limit)
        self._people = stack_photos(list(map(scenes.frame_person, people)), 448)[0]
        self._documents, self._targets, self._surrounds = (
            _render_images(render, rendered_count)
            for render in (paperwork.render_document, paperwork.render_target, paperwork.render_surround)
        )

    def build_batch(self, grid: tuple[int, int]) -> tuple[Tensor, Originals, Tensor]:
        """Return the backbone's inputs, what lay on the scanner, and the clockwise quarter turns that each needs."""
        size, photo_count = (grid[0] * PATCH_SIZE, grid[1] * PATCH_SIZE), sum(ROW_COUNTS.values())
        count = photo_count + DOCUMENT_COUNT + TARGET_COUNT
        row = torch.arange(count, device=DEVICE).view(-1, 1, 1, 1)
        is_photo, is_target = row < photo_count, row >= count - TARGET_COUNT
        turns = torch.randint(1, 4, (count,), device=DEVICE) * sample_flags(count, TURNED_RATE).flatten()
        subject_turns, portrait_turns, photo_turns, coco_turns = turns[:photo_count].split(list(ROW_COUNTS.values()))
        images = [
            scenes.crop_photos(*self._subjects, subject_turns, size),
            scenes.crop_portraits(self._people, portrait_turns, size),
            scenes.crop_photos(*self._photos, photo_turns, size),
            scenes.crop_photos(*self._coco, coco_turns, size),
            _sample_images(self._documents, DOCUMENT_COUNT, size),
            _sample_images(self._targets, TARGET_COUNT, size),
        ]
        light, is_aged = decode_srgb(torch.cat(images)), sample_flags(count, 0.62)
        window = torch.where(is_photo, prints.sample_window(light), 1)
        surround_light = decode_srgb(_sample_images(self._surrounds, count, size))
        gray = torch.lerp(convert_to_gray(surround_light), prints.expose_film(light, is_aged), window)
        gray = prints.wear_print(gray, is_aged)
        black, white = (sample_uniform(count) ** 2 * limit * is_aged for limit in (0.4, 0.25))
        is_negative = sample_flags(count, NEGATIVE_RATE) & is_photo
        gray = torch.where(is_negative, prints.invert_gray(gray), black + gray * (1 - black - white))
        planes = functional.avg_pool2d(torch.cat([gray, window, light, surround_light], 1), PATCH_SIZE)
        small_gray, small_window, small_light, small_surround = planes.split([1, 1, 3, 3], 1)
        originals = Originals(small_gray, small_window, small_light, small_surround, is_photo, is_target, is_negative)
        return prints.stretch_levels(gray), originals, turns
