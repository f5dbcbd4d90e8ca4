"""Random crops of the training photos, rotated by quarter turns."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..loop import DEVICE
from ..photo_sets import Photo
from .tensors import sample_uniform

PERSON_ASPECT_RATIO = 0.6


def frame_person(photo: Photo) -> Photo:
    """Crop a standing person so that they fill 90% of the height of a frame of `PERSON_ASPECT_RATIO`."""
    assert photo.mask is not None
    left, top, width, height = cv2.boundingRect(photo.mask)
    frame_height = round(height / 0.9)
    size = round(frame_height * PERSON_ASPECT_RATIO), frame_height
    shift = np.array([[1, 0, (size[0] - width) // 2 - left], [0, 1, (frame_height - height) // 2 - top]], np.float32)
    return replace(photo, rgb=cv2.warpAffine(photo.rgb, shift, size, borderMode=cv2.BORDER_REPLICATE), mask=None)


def _sample_values(count: int, low: float, high: float) -> Tensor:
    return sample_uniform(count, low, high).flatten()


def _get_crop_aspect_ratios(turns: Tensor, size: Sequence[int]) -> Tensor:
    return torch.where(turns % 2 == 1, size[0] / size[1], size[1] / size[0])


def _warp_squares(squares: Tensor, extent: Tensor, center: Tensor, turns: Tensor, size: Sequence[int]) -> Tensor:
    """Return sRGB crops in 0 to 1, with a random flip and tilt, rotated by `turns` quarter turns anticlockwise."""
    count = len(turns)
    extent = torch.stack([extent[:, 0] * _sample_values(count, -1, 1).sign(), extent[:, 1]], 1)
    angle = turns * math.pi / 2 + _sample_values(count, -0.04, 0.04)
    rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    transform = torch.cat([extent[..., None] * rotation, center[..., None]], 2)
    grid = functional.affine_grid(transform, [count, 1, *size], align_corners=False)
    return functional.grid_sample(squares[:, :3] / 255, grid, "bicubic", "border", align_corners=False).clamp(0, 1)


def crop_photos(squares: Tensor, aspect_ratios: Tensor, turns: Tensor, size: Sequence[int]) -> Tensor:
    """Return a crop of a random photo for each of `turns`. The first two arguments come from `stack_photos`."""
    count, indices = len(turns), torch.randint(len(squares), (len(turns),), device=DEVICE)
    ratio = _get_crop_aspect_ratios(turns, size) / aspect_ratios[indices] * _sample_values(count, -0.12, 0.12).exp()
    zoom = _sample_values(count, 0.72, 1.12).clamp_max(1)
    extent = torch.stack([ratio.clamp_max(1), (1 / ratio).clamp_max(1)], 1) * zoom[:, None]
    return _warp_squares(squares[indices], extent, (1 - extent) * torch.empty_like(extent).uniform_(-1, 1), turns, size)


def crop_portraits(people: Tensor, turns: Tensor, size: Sequence[int]) -> Tensor:
    """Return the upper part of a random person from `frame_person` for each of `turns`."""
    height, indices = _sample_values(len(turns), 0.22, 0.7), torch.randint(len(people), (len(turns),), device=DEVICE)
    extent = torch.stack([height * _get_crop_aspect_ratios(turns, size) / PERSON_ASPECT_RATIO, height], 1)
    center = torch.stack([0.2 * height * torch.randn_like(height), height * 0.85 - 0.9], 1)
    return _warp_squares(people[indices], extent, center, turns, size)
