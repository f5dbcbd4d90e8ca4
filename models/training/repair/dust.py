"""Train the detector of dust, hairs and scratches."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from ...networks.damage_features import FEATURE_COUNT, compute_features
from ..aging import compress_jpeg
from ..export import export_network
from ..loop import DEVICE, load_weights, train_network
from ..photo_sets import load_photos
from .distractors import render_distractor
from .drawing import sample_log_uniform
from .surface_damage import render_surface_damage

WIDTHS = (24, 48, 64, 64)
SIDE = 128
BATCH_SIZE = 8
SET_LIMITS = {"sharp": 500, "mixed": 1500, "people": 300, "faces": 150}
OVERLAY_SIDES = (144, 176)
MAX_OVERLAY_COUNT = 4000


def _create_convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2), nn.ReLU(inplace=True))


class Detector(nn.Module):
    """A U-Net for the log-odds of damage. No layer runs at full resolution, which would take most of the time."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            nn.Sequential(_create_convolution(fine, coarse, size, 2), _create_convolution(coarse, coarse))
            for (fine, coarse), size in zip(pairwise((FEATURE_COUNT, *WIDTHS)), (4, 3, 3, 3), strict=True)
        )
        self.context = nn.Sequential(*(_create_convolution(WIDTHS[-1], WIDTHS[-1]) for _ in range(2)))
        self.decoder = nn.ModuleList(
            nn.Sequential(nn.Conv2d(coarse, fine, 1), _create_convolution(fine, fine))
            for coarse, fine in pairwise(reversed(WIDTHS))
        )
        self.head = nn.Conv2d(WIDTHS[0], 4, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        skips = [features := stage(features) for stage in self.encoder]
        features = features + self.context(skips.pop())
        for stage in self.decoder:
            projection, convolution = stage.children()
            features = convolution(skips.pop() + F.interpolate(projection(features), scale_factor=2.0))
        return F.pixel_shuffle(2 * self.head(features), 2) - 5


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def _composite_overlay(random: Generator, image: np.ndarray, bank: Sequence[np.ndarray], *, rotate: bool) -> np.ndarray:
    planes = bank[int(random.integers(len(bank)))]
    slack = planes.shape[1] - SIDE
    top, left = random.integers(2, size=2) * slack if random.random() < 0.6 else random.integers(slack + 1, size=2)
    planes = planes[:, top : top + SIDE, left : left + SIDE][:, :, :: random.choice((-1, 1))]
    alpha, tone, stain = np.rot90(planes, int(random.integers(4)) * rotate, (1, 2)) / np.float32(255)
    return image * (1 - 0.6 * stain) * (1 - alpha) + alpha * tone


def _measure_thin_highlights(crop: np.ndarray) -> float:
    return float(np.square(cv2.subtract(crop, cv2.medianBlur(crop, 5)), dtype=np.float32).mean())


def train_model(data_directory: Path, work_directory: Path, seconds: float) -> None:
    network, random, damage = Detector(), np.random.default_rng(), []
    photos = [
        cv2.cvtColor(photo.rgb, cv2.COLOR_RGB2GRAY)
        for set_name, limit in SET_LIMITS.items()
        for photo in load_photos(data_directory, [set_name], limit=limit)
    ]
    distractors = [render_distractor(random, 160, 160).encode_planes() for _ in range(min(len(photos), 300))]

    def compute_losses(progress: float) -> dict[str, Tensor]:
        side = int(random.choice(OVERLAY_SIDES))
        damage[:] = [
            render_surface_damage(random, side, side, sample_log_uniform(random, 0.65, 2)).encode_planes(),
            *damage[: MAX_OVERLAY_COUNT - 1],
        ]
        examples = [_generate_example(random, photos, distractors, damage) for _ in range(BATCH_SIZE)]
        features, labels, weights = (
            torch.tensor(np.stack(part), device=DEVICE) for part in zip(*examples, strict=True)
        )
        logits = network(features.contiguous(memory_format=torch.channels_last))[:, 0]
        errors = 10 * F.binary_cross_entropy_with_logits(logits, labels, weights, reduction="none")
        return {"missed": (errors * labels).mean(), "false": (errors * (1 - labels)).mean()}

    train_network(network, compute_losses, work_directory / "dust", seconds=seconds, learning_rate=3e-3)


def export_model(work_directory: Path) -> None:
    load_weights(network := Detector(), work_directory / "dust")
    samples = {"features": torch.zeros(2, FEATURE_COUNT, 64, 96)}
    export_network(network, samples, ("logits",), work_directory / "dust.onnx")


def _sample_clean_image(random: Generator, photos: Sequence[np.ndarray]) -> np.ndarray:
    zoom, crops = sample_log_uniform(random, 0.6, 5) if random.random() < 0.65 else 1, []
    # The best of several crops has real detail that resembles damage, which chance seldom finds.
    for index in random.integers(len(photos), size=random.choice((1, 1, 4))):
        side = min(round(SIDE / zoom), *photos[index].shape)
        top, left = random.integers(np.subtract(photos[index].shape, side - 1))
        crop, method = photos[index][top : top + side, left : left + side], cv2.INTER_AREA
        crops.append(cv2.resize(crop, (SIDE, SIDE), interpolation=method if side > SIDE else cv2.INTER_CUBIC))
    image = max(crops, key=_measure_thin_highlights)[:, :: random.choice((-1, 1))] / np.float32(255)
    black, white = 0.3 * random.random() ** 3, 1 - 0.3 * random.random() ** 3
    return black + (white - black) * image ** sample_log_uniform(random, 0.7, 1.5)


def _generate_example(
    random: Generator,
    photos: Sequence[np.ndarray],
    distractors: Sequence[np.ndarray],
    damage: Sequence[np.ndarray],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the features of a scan that is usually damaged, its labels, and each pixel's weight in the loss."""
    clean = _sample_clean_image(random, photos)
    if random.random() < 0.25:
        clean = _composite_overlay(random, clean, distractors, rotate=False)
    if random.random() < 0.3:
        clean = _blur(clean, random.uniform(0.3, 1.2))
    if random.random() < 0.5:
        grain = _blur(random.standard_normal(clean.shape, np.float32), sample_log_uniform(random, 0.3, 1.3))
        clean = clean + grain * (sample_log_uniform(random, 0.004, 0.08) / grain.std())
    damaged = clean = clean.clip(0, 1)
    for _ in range(random.choice(3, p=(0.2, 0.53, 0.27))):
        damaged = _composite_overlay(random, damaged, damage, rotate=True)
    # A copy of a dusty print has the damage within its own range, and as soft as the picture.
    sigma = random.uniform(0.4, 1.1) if random.random() < 0.25 else 0.1
    gain = random.uniform(0.7, 1) if random.random() < 0.3 else 1
    clean, damaged = gain * _blur(clean, sigma), gain * _blur(damaged, sigma)
    labels, weights = _label_damage(clean, damaged)
    if random.random() < 0.25:
        damaged += sample_log_uniform(random, 0.2, 1.5) * (damaged - _blur(damaged, random.uniform(0.6, 1.4)))
    scan = cv2.convertScaleAbs(np.maximum(damaged, 0), alpha=255)
    scan = compress_jpeg(scan, int(random.integers(55, 98))) if random.random() < 0.6 else scan
    return compute_features(scan), labels, weights


def _label_damage(clean: np.ndarray, damaged: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return 1 where the difference is visible, and each pixel's weight."""
    change = np.abs(damaged - clean)
    peak = cv2.dilate(change, np.ones((5, 5), np.uint8))
    labels = ((change > np.clip(0.2 * peak, 0.018, 0.06)) & (peak > 0.035)).astype(np.float32)
    # A thin mark has few pixels, and would otherwise count for nothing beside a flake.
    positive_weights = np.clip(change / 0.15, 0.8, 2.2) * (1.5 - 1.2 * cv2.blur(labels, (15, 15)))
    # Removing real detail does harm in proportion to its contrast. Where exactly a mark ends matters little.
    negative_weights = np.where(peak > 0.018, 0.4, 1 + np.minimum(np.abs(clean - cv2.blur(clean, (9, 9))) / 0.08, 3))
    return labels, np.where(labels, positive_weights, negative_weights).astype(np.float32)
