"""The color and matte heads. Both take `tokens` from the backbone and `detail` (N, 1, 8 × rows, 8 × columns)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...networks.builtin.clicks import GROUP_WIDTH
from ...networks.builtin.constants import DETAIL_SIZE, ENCODER_WIDTH, TOKEN_WIDTH

BIN_COUNT = 13
"""Classes along each of a and b in the color head's training-only output."""
CHROMA_UNIT = 25.0


class AttentionBlock(nn.Module):
    """Global attention, which keeps an object consistent, then a depthwise convolution and a perceptron."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.head_count = width // 64
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.projection = nn.Linear(width, width)
        self.depthwise = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))

    def forward(self, x: Tensor) -> Tensor:
        """`x` is (N, rows, columns, width)."""
        normalized = self.attention_norm(x)
        # Keys and values are pooled 2 × 2, for a quarter of the work.
        pooled = functional.avg_pool2d(normalized.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
        query = self.query(normalized).reshape(x.shape[0], -1, self.head_count, 64).transpose(1, 2)
        key, value = self.key_value(pooled).reshape(x.shape[0], -1, 2, self.head_count, 64).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value)
        x = x + self._drop_path(self.projection(attended.transpose(1, 2).reshape_as(x)))
        normalized = self.mlp_norm(x)
        return x + self._drop_path(
            self.mlp(normalized + self.depthwise(normalized.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))
        )

    def _drop_path(self, branch: Tensor) -> Tensor:
        return branch * functional.dropout(branch.new_ones(len(branch), 1, 1, 1), 0.1) if self.training else branch


class Trunk(nn.Module):
    """Tokens to a feature map of (N, width, rows, columns)."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.patch, self.class_token = nn.Linear(TOKEN_WIDTH, width), nn.Linear(ENCODER_WIDTH, width)
        self.levels = nn.Conv2d(1, width, DETAIL_SIZE, DETAIL_SIZE)
        self.blocks = nn.Sequential(*(AttentionBlock(width) for _ in range(depth)), nn.LayerNorm(width))

    def forward(self, tokens: Tensor, detail: Tensor) -> Tensor:
        class_token = tokens[:, :1, -ENCODER_WIDTH:]
        if self.training:
            # The class token nearly identifies the photo, which would let the head memorize its colors.
            class_token = class_token * functional.dropout(torch.ones_like(class_token), 0.5)
            tokens = tokens * functional.dropout(torch.ones_like(tokens[:, :1]), 0.15)
        levels = self.levels(detail).permute(0, 2, 3, 1)
        x = (self.patch(tokens[:, 1:]) + self.class_token(class_token)).reshape_as(levels) + levels
        return self.blocks(x).permute(0, 3, 1, 2)


class UpsamplingBlock(nn.Module):
    """UpsamplingBlock a feature map's size, guided by the edges of `detail`."""

    def __init__(self, input_count: int, output_count: int, stride: int) -> None:
        super().__init__()
        self.expansion = nn.Conv2d(input_count, 4 * output_count, 1)
        self.stride = stride
        self.guide = nn.Conv2d(stride * stride, output_count, 3, padding=1)
        self.mix = nn.Conv2d(output_count, output_count, 3, padding=1)

    def forward(self, x: Tensor, detail: Tensor) -> Tensor:
        packed = functional.pixel_unshuffle(detail, self.stride).contiguous(memory_format=torch.channels_last)
        x = functional.pixel_shuffle(self.expansion(x), 2) + self.guide(packed)
        return x + self.mix(functional.relu(x))


def compute_affinity(tokens: Tensor) -> Tensor:
    """(N, patches, patches): each patch's weights for the patches with similar tokens."""
    patches = tokens[:, 1:, -2 * ENCODER_WIDTH :]
    patches = functional.normalize(patches - patches.mean(1, keepdim=True), dim=2)
    # Without the cap, a patch and its neighbors would get all of its weight.
    return (14 * (patches @ patches.transpose(1, 2)).clamp(max=0.5)).softmax(2)


class AffinitySmoothing(nn.Module):
    """Blend each patch's features with those of similar patches, so that an object gets one output."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Linear(width, width)

    def forward(self, features: Tensor, affinity: Tensor) -> Tensor:
        tokens = features.flatten(2).transpose(1, 2)
        smoothed = tokens + (self.gate(tokens) + 1).sigmoid() * (affinity @ tokens - tokens)
        return smoothed.transpose(1, 2).reshape_as(features)


def _upsample_map(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="bilinear")


class ColorHead(nn.Module):
    """Gives `chroma` (a and b), its predicted `error` and `groups`, at half the size of `detail`.

    The first two are in Lab units. `groups` is similar at positions that share a color.
    """

    def __init__(self) -> None:
        super().__init__()
        self.trunk, self.smoothing = Trunk(192, 3), AffinitySmoothing(192)
        self.to_half, self.to_quarter = UpsamplingBlock(192, 48, 4), UpsamplingBlock(48, 24, 2)
        self.coarse, self.fine = nn.Conv2d(48, 3, 1), nn.Conv2d(24, 3, 3, padding=1)
        self.classes = nn.Conv2d(192, BIN_COUNT * BIN_COUNT, 1)
        self.groups = nn.ModuleList([nn.Conv2d(width, GROUP_WIDTH, 1) for width in (192, 48, 24)])

    def forward(self, tokens: Tensor, detail: Tensor) -> tuple[Tensor, ...]:
        detail = detail * 4 - 2
        features, affinity = self.trunk(tokens, detail), compute_affinity(tokens)
        half = self.to_half(self.smoothing(features, affinity), detail)
        quarter = functional.relu(self.to_quarter(functional.relu(half), detail))
        output = CHROMA_UNIT * (_upsample_map(self.coarse(half)) + 0.25 * self.fine(quarter))
        groups = _upsample_map(_upsample_map(self.groups[0](features)) + self.groups[1](half)) + self.groups[2](quarter)
        outputs = output[:, :2], output[:, 2:].abs(), groups
        return (*outputs, self.classes(features), affinity) if self.training else outputs


class MatteHead(nn.Module):
    """Gives the subject's `logits` at the size of `detail`."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk, self.smoothing = Trunk(128, 3), AffinitySmoothing(128)
        self.stages = nn.ModuleList(
            [UpsamplingBlock(128, 48, 4), UpsamplingBlock(48, 24, 2), UpsamplingBlock(24, 16, 1)]
        )
        self.outputs = nn.ModuleList([nn.Conv2d(width, 1, 1) for width in (48, 24, 16)])

    def forward(self, tokens: Tensor, detail: Tensor) -> tuple[Tensor, ...]:
        detail = detail * 4 - 2
        x, scales = self.smoothing(self.trunk(tokens, detail), compute_affinity(tokens)), []
        for stage, output in zip(self.stages, self.outputs, strict=True):
            x = functional.relu(stage(x, detail))
            scales.append(3 * output(x) + (_upsample_map(scales[-1]) if scales else 0))
        return (scales[-1], scales[0]) if self.training else (scales[-1],)
