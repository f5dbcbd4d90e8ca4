"""Generated fading. Images are (N, 3, H, W) float32 sRGB from 0 to 1."""

import torch
from torch import Tensor

from ..loop import DEVICE

# Magenta, rose, violet, blue, red, green, and the yellow-green of fluorescent light.
_CASTS = ((1, -1, 1), (1, -1, 0), (0, -1, 1), (-1, -1, 1), (1, -1, -1), (-1, 1, -1), (0, 1, -2))


def _create_constant(*values: float) -> Tensor:
    return torch.tensor(values, device=DEVICE).view(1, -1, 1, 1)


def _sample_uniform(count: int, low: float = 0, high: float = 1, channels: int = 1) -> Tensor:
    return torch.empty(count, channels, 1, 1, device=DEVICE).uniform_(low, high)


def decode_srgb(rgb: Tensor) -> Tensor:
    return torch.where(rgb <= 0.04045, rgb / 12.92, ((rgb.clamp(min=0.04) + 0.055) / 1.055) ** 2.4)


def _encode_srgb(light: Tensor) -> Tensor:
    return torch.where(light <= 0.0031308, light * 12.92, 1.055 * light.clamp(0.003, 1) ** (1 / 2.4) - 0.055)


def _mix_channels(matrices: Tensor, images: Tensor) -> Tensor:
    return (matrices[..., None, None] * images[:, None]).sum(2)


def _sample_dye_losses(count: int) -> Tensor:
    """Return the shares of cyan, magenta and yellow lost. Dark storage mostly takes the cyan, light the magenta."""
    choice = _sample_uniform(count)
    is_worst = (choice >= _create_constant(0.0, 0.55, 0.8)) & (choice < _create_constant(0.55, 0.8, 1.0))
    return _sample_uniform(count, 0.15, 0.68) * torch.maximum(is_worst.float(), _sample_uniform(count, 0.05, 0.85, 3))


def _reduce_dyes(images: Tensor) -> Tensor:
    """Each dye keeps a share of its density. Light takes more from thin tones, and dyes absorb outside their band."""
    count, losses = len(images), _sample_dye_losses(len(images))
    floor = 10 ** -_sample_uniform(count, 1.7, 3.6)
    density = -(decode_srgb(images) * (1 - floor) + floor).log10()
    crosstalk = torch.rand(count, 3, 3, device=DEVICE) * (0.16 * (_sample_uniform(count) < 0.5)[..., 0])
    absorption = crosstalk + torch.diag_embed(1 - crosstalk.sum(2))
    dyes = _mix_channels(absorption.inverse(), density)
    exponent = losses * _sample_uniform(count, -0.1, 0.6) * (_sample_uniform(count) < 0.55)
    density = _mix_channels(absorption, dyes * (1 - losses) * ((dyes.clamp(min=0) + 0.05) / 1.5) ** exponent)
    stain = _sample_uniform(count, -0.03, 0.22).clamp(min=0) * _create_constant(0.15, 0.45, 1.0)
    stain = (
        stain
        * _sample_uniform(count, 0.6, 1.4, 3)
        * (-density.mean(1, keepdim=True) * _sample_uniform(count) ** 2).exp()
    )
    flare = _sample_uniform(count, -0.03, 0.03).clamp(min=0)
    return _encode_srgb(flare + (1 - flare) * 10 ** -(density + stain))


def _compress_range(images: Tensor) -> Tensor:
    count = len(images)
    black = 0.7 * _sample_dye_losses(count)
    white = 1 - _sample_uniform(count, 0, 0.22) * _sample_uniform(count, 0.2, 1, 3)
    images = torch.lerp(images, images.mean(1, keepdim=True), _sample_uniform(count, -0.3, 0.3).clamp(min=0))
    return black + (white - black) * images ** _sample_uniform(count, 0.75, 1.2, 3)


def _shift_balance(images: Tensor) -> Tensor:
    """A scanned slide keeps its black, but is dim, with tinted mid-tones."""
    count = len(images)
    hue = torch.tensor(_CASTS)[torch.randint(len(_CASTS), (count,)), :, None, None].to(DEVICE) + 0.3 * torch.randn(
        count, 3, 1, 1, device=DEVICE
    )
    tint = (_sample_uniform(count, 0.08, 0.2) + 0.22 * _sample_uniform(count) ** 3) * hue
    black = (_sample_uniform(count, 0, 0.07) + _sample_uniform(count, 0, 0.25) * tint).clamp(min=0)
    white = (_sample_uniform(count, 0.68, 1) * (_sample_uniform(count) * tint).exp()).clamp(max=1)
    return black + (white - black) * images ** (_sample_uniform(count, 0.9, 1.35) * (-tint).exp())


def fade_dyes(images: Tensor) -> Tensor:
    dye_count, range_count = round(0.64 * len(images)), round(0.18 * len(images))
    parts = images.tensor_split((dye_count, dye_count + range_count))
    models = (_reduce_dyes, _compress_range, _shift_balance)
    return torch.cat([model(part) for model, part in zip(models, parts, strict=True)]).clamp(0, 1)
