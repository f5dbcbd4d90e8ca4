"""Train the fading estimator on the color statistics of photos with generated fading."""

from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...networks.fading import apply_gamma, compute_statistics, measure_tonal_range
from ..loop import DEVICE, load_weights, train_network
from ..photo_sets import Photo, load_photos
from .fading import decode_srgb, fade_dyes

SET_LIMITS = {"sharp": 1500, "mixed": 4000, "people": 300, "duts": 6000}
FADED_VERSION_COUNT, UNFADED_VERSION_COUNT = 4, 2
SAMPLE_COUNT = 1200
SCORED_SAMPLE_COUNT = 40
STATISTIC_COUNT = 77
WIDTH = 192
BATCH_SIZE = 256
_OUTPUT_MEANS = (0.0, *[0.03] * 3, *[0.94] * 3, *[0.0] * 3)
_OUTPUT_DEVIATIONS = (3.0, *[0.05] * 3, *[0.1] * 3, *[0.3] * 3)
_RGB_TO_XYZ = ((0.434, 0.376, 0.190), (0.213, 0.715, 0.072), (0.018, 0.109, 0.873))


class FadingEstimator(nn.Module):
    """Maps statistics to the log-odds of fading, and each channel's black, white and log gamma."""

    def __init__(self) -> None:
        super().__init__()
        self.center, self.whitening = nn.Buffer(torch.zeros(STATISTIC_COUNT)), nn.Buffer(torch.eye(STATISTIC_COUNT))
        self.means, self.deviations = (nn.Buffer(torch.tensor(each)) for each in (_OUTPUT_MEANS, _OUTPUT_DEVIATIONS))
        self.first, self.second = nn.Linear(STATISTIC_COUNT, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.last = nn.Linear(WIDTH, len(_OUTPUT_MEANS))

    def forward(self, statistics: Tensor) -> Tensor:
        # Without dropout it memorizes the photos.
        hidden = F.dropout(self.first((statistics - self.center) @ self.whitening).relu(), 0.15, self.training)
        return self.means + self.deviations * self.last(self.second(hidden).relu())


def generate_examples(photos: Sequence[Photo]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, bool]]:
    """Yield a crop's statistics, some of its normalized colors, their originals, and whether it has faded."""
    random, version_count = np.random.default_rng(0), FADED_VERSION_COUNT + UNFADED_VERSION_COUNT
    for group in batched(photos, 32, strict=False):
        samples = []
        for photo in group:
            smooth = cv2.medianBlur(photo.rgb, 3)
            for _ in range(version_count):
                starts, stops = np.abs([[0], [1]] - random.uniform(0.02, 0.14, (2, 2))) * smooth.shape[:2]
                samples.append(smooth[*random.uniform(starts, stops, (SAMPLE_COUNT, 2)).astype(int).T])
        originals = random.permutation(np.array(samples)) / np.float32(255)
        faded_count = len(group) * FADED_VERSION_COUNT
        faded = fade_dyes(torch.tensor(originals[:faded_count], device=DEVICE).mT[..., None])[..., 0].mT.cpu().numpy()
        for index, (original, colors) in enumerate(zip(originals, [*faded, *originals[faded_count:]], strict=True)):
            low, high = measure_tonal_range(colors)
            if (high - low).min() > 0.1 and np.abs(original[:, 0] - original[:, 2]).mean() > 0.015:
                normalized = np.clip((colors[:SCORED_SAMPLE_COUNT] - low) / (high - low), 0, 1)
                statistics = compute_statistics(colors, low, high)
                yield statistics, normalized, original[:SCORED_SAMPLE_COUNT].copy(), index < faded_count


def _convert_to_lab(rgb: Tensor) -> Tensor:
    xyz = decode_srgb(rgb) @ rgb.new_tensor(_RGB_TO_XYZ).T
    x, y, z = torch.where(xyz > 0.008856, xyz.clamp(min=1e-4) ** (1 / 3), 7.787 * xyz + 16 / 116).unbind(-1)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], dim=-1)


def train_model(data_directory: Path, work_directory: Path, seconds: float) -> None:
    examples = [
        example
        for name, limit in SET_LIMITS.items()
        for example in generate_examples(load_photos(data_directory, [name], limit=limit))
    ]
    statistics, normalized, originals, is_faded = (
        torch.tensor(np.array(part, np.float32), device=DEVICE) for part in zip(*examples, strict=True)
    )
    # The differences between channels say the most and vary the least, so the input is whitened.
    network, targets = FadingEstimator(), _convert_to_lab(originals)
    variances, axes = torch.linalg.eigh(statistics.T.cov())
    network.center.copy_(statistics.mean(0))
    network.whitening.copy_(axes / (variances + 2e-3).sqrt())

    def compute_losses(progress: float) -> dict[str, Tensor]:
        batch = torch.randint(len(statistics), (BATCH_SIZE,), device=DEVICE)
        outputs = network(statistics[batch])
        black, white, log_gamma = outputs[:, None, 1:].chunk(3, dim=2)
        restored = black + (white - black) * apply_gamma(normalized[batch], log_gamma.exp())
        errors = (_convert_to_lab(restored) - targets[batch]).norm(dim=2).mean(1)
        return {
            "color": (errors * (0.2 + is_faded[batch])).mean(),
            "class": 5 * F.binary_cross_entropy_with_logits(outputs[:, 0], is_faded[batch]),
        }

    train_network(
        network, compute_losses, work_directory / "fade", seconds=seconds, learning_rate=4e-3, weight_decay=0.2
    )


def export_model(work_directory: Path) -> None:
    """Write fade.npz, with the whitening and the output scales folded into the layers."""
    load_weights(network := FadingEstimator(), work_directory / "fade")
    weight, deviations = network.first.weight @ network.whitening.T, network.deviations
    layers = (
        (weight, network.first.bias - weight @ network.center),
        (network.second.weight, network.second.bias),
        (deviations[:, None] * network.last.weight, network.means + deviations * network.last.bias),
    )
    np.savez(work_directory / "fade.npz", *(torch.column_stack(layer).detach().numpy() for layer in layers))
