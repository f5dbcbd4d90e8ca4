"""Train the network that removes blur, noise, JPEG blocks and paper texture, and enlarges by 1, 2 or 4."""

from __future__ import annotations

import math
import random
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..export import export_network
from ..loop import DEVICE, enable_autocast, load_weights, train_network
from . import synthesis
from .banks import load_crop_bank, sample_crops
from .layers import create_zero_convolution
from .synthesis import sample_gate, sample_log_uniform, sample_uniform

WIDTHS = (16, 32, 48)
SOURCE_SIDES = {1: 48, 2: 48, 4: 32}
BATCH_SIZE = 8 if DEVICE.type == "cpu" else 192


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1),
            nn.LeakyReLU(0.1, inplace=True),
            nn.Conv2d(width, width, 3, padding=1),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layers(features)


class Enlarger(nn.Module):
    """Predicts what to add to a bicubic enlargement. The factors share every layer but the head."""

    def __init__(self) -> None:
        super().__init__()
        full, half, quarter = WIDTHS
        self.factor = 2
        self.stem = nn.Conv2d(3, full, 5, padding=2)
        self.half_encoder = nn.Sequential(nn.Conv2d(3, half, 4, 2, 1), ResidualBlock(half))
        self.quarter = nn.Sequential(
            nn.Conv2d(half, quarter, 2, 2),
            ResidualBlock(quarter),
            ResidualBlock(quarter),
            nn.ConvTranspose2d(quarter, half, 2, 2),
        )
        self.half_decoder = nn.Sequential(ResidualBlock(half), nn.ConvTranspose2d(half, full, 2, 2))
        self.heads = nn.ModuleDict({str(factor): create_zero_convolution(full, 3 * factor**2) for factor in SOURCE_SIDES})

    def forward(self, rgb: Tensor) -> Tensor:
        # Most of an image's variance is its local mean, which would slow the learning of its detail.
        centered = 10 * rgb - 9 * F.avg_pool2d(rgb, 5, 1, 2, count_include_pad=False) - 0.5
        half = self.half_encoder(centered)
        features = F.leaky_relu(self.stem(centered) + self.half_decoder(half + self.quarter(half)), 0.1)
        return F.pixel_shuffle(self.heads[str(self.factor)](features), self.factor).float() / 10


def _sample_paper_texture(count: int, side: int) -> Tensor:
    """Return the shading of silk or honeycomb paper: a sum of slightly warped gratings."""
    coordinates = torch.arange(side, device=DEVICE)
    spacing = torch.where(sample_gate(count, 0.5) > 0, math.pi / 3, math.pi / 2)
    angles = sample_uniform(count, 0, math.pi) + spacing * synthesis.get_channel_constant(0.0, 1.0, 2.0)
    distances = angles.cos() * coordinates + angles.sin() * coordinates[:, None]
    phases = distances * (2 * math.pi / sample_log_uniform(count, 3, 10)) + 0.6 * synthesis.sample_field(
        count, 6, side, 3
    )
    return phases.sin().sum(1, keepdim=True)


def sample_batch(photos: Tensor, count: int, factor: int) -> tuple[Tensor, Tensor]:
    """Return degraded sources, and their targets `factor` times as large."""
    side = SOURCE_SIDES[factor]
    # Reduction hides the training photos' own compression. It is possible where the crop is small enough.
    reduction = 2 if factor == 1 and random.random() < 0.5 else 1
    target = sample_crops(photos, torch.ones(count, 1, 1, 1, device=DEVICE), side * factor * reduction)
    target, is_monochrome = synthesis.vary_tones(F.avg_pool2d(target, reduction), 0.45)
    is_degraded = sample_gate(count, 0.92)
    sigma = (0.15 + 1.45 * sample_uniform(count) ** 1.5) * (1.4 if factor == 1 else factor) * is_degraded
    source = synthesis.blur_images(target, sigma, 3 + 3 * factor, sigma * synthesis.sample_normal(count, 0.12).exp())
    if random.random() < 0.5:
        source = F.avg_pool2d(source, factor)
    else:
        source = F.interpolate(source, (side, side), mode="bicubic", antialias=True)
    texture = _sample_paper_texture(count, side) * sample_log_uniform(count, 0.004, 0.025) * sample_gate(count, 0.1)
    deviation = sample_uniform(count) ** 1.5 * 0.055 * sample_gate(count, 0.9) * is_degraded
    source = synthesis.add_grain(source + texture * is_degraded, deviation, is_monochrome, 1.0)
    return synthesis.compress_images(source, 35, 0.75), target


def train_model(data_directory: Path, work_directory: Path, seconds: float) -> None:
    network, photos = Enlarger(), load_crop_bank(data_directory, {"sharp": 1500, "people": 300}, 192, crop_count=6)

    def compute_losses(progress: float) -> dict[str, Tensor]:
        network.factor = random.choice((1, 2, 2, 2, 4))
        source, target = sample_batch(photos, BATCH_SIZE, network.factor)
        with enable_autocast():
            residual = network(source.contiguous(memory_format=torch.channels_last))
        error = F.interpolate(source, scale_factor=network.factor, mode="bicubic") + residual - target
        # The root of each image's squared error, so that a hopeless image does not outweigh an easy one.
        return {"absolute": 15 * error.abs().mean(), "root": 15 * (error.square().mean((1, 2, 3)) + 1e-6).sqrt().mean()}

    train_network(
        network, compute_losses, work_directory / "enlarge", seconds=seconds, learning_rate=3e-3, weight_decay=0.01
    )


def export_model(work_directory: Path) -> None:
    load_weights(network := Enlarger(), work_directory / "enlarge")
    for network.factor in SOURCE_SIDES:
        destination = work_directory / f"enlarge-{network.factor}.onnx"
        export_network(network, {"rgb": torch.rand(2, 3, 96, 128)}, ("residual",), destination)
