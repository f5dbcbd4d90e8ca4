"""The losses and scores of the color and matte heads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...networks.builtin.clicks import compute_squared_distances, propagate_clicks
from ...networks.builtin.constants import DETAIL_SIZE, TOKEN_SCALE
from ..loop import DEVICE, train_network
from .networks import BIN_COUNT, ColorHead, MatteHead

Batch = dict[str, Tensor]

CHROMA_REWARD = 0.3
"""Minimizing the error alone gives dull color. This adds chroma where it raises the error least."""
CONSISTENCY_WEIGHT = 1.0
MAX_BIN_CHROMA = 72.0


def _compute_norm(chroma: Tensor, softness: float = 1.0) -> Tensor:
    return (chroma.square().sum(1, keepdim=True) + softness**2).sqrt()


def _compute_roughness(chroma: Tensor, detail: Tensor) -> Tensor:
    """Penalize changes of color where the photo has no edge."""
    gray = functional.avg_pool2d(detail, 2)
    return torch.stack(
        [(_compute_norm(chroma.diff(dim=d), 0.3) * (-25 * gray.diff(dim=d).abs()).exp()).mean() for d in (2, 3)]
    ).sum()


def _compute_inconsistency(chroma: Tensor, expected: Tensor, affinity: Tensor) -> Tensor:
    """Penalize differences between similar patches that have the same true color."""
    predicted, expected = (functional.avg_pool2d(planes, DETAIL_SIZE // 2).flatten(2) for planes in (chroma, expected))
    partners = torch.searchsorted(affinity.cumsum(2), torch.rand_like(affinity[..., :4])).clamp(
        max=affinity.shape[2] - 1
    )
    partners = partners.flatten(1)[:, None].expand(-1, 2, -1)
    predicted, expected = (
        planes.repeat_interleave(4, dim=2) - planes.gather(2, partners) for planes in (predicted, expected)
    )
    return (_compute_norm(predicted - expected, 0.5) * (-_compute_norm(expected, 0) / 10).exp()).mean()


def _compute_error_after_clicks(chroma: Tensor, groups: Tensor, batch: Batch, counts: Tensor) -> Tensor:
    """Return each photo's mean error after `counts` clicks, sampled where the error is greatest."""
    positions = torch.cartesian_prod(*map(torch.arange, chroma.shape[2:])).to(DEVICE) / max(chroma.shape[2:])
    planes = chroma.detach(), batch["chroma"], groups, functional.avg_pool2d(batch["detail"], 2)
    photos, errors = zip(*(plane.flatten(2).transpose(1, 2) for plane in planes), counts, strict=True), []
    for predicted, expected, group, levels, count in photos:
        indices = torch.multinomial(_compute_norm(predicted - expected)[:, 0] ** 2, int(count))
        after = propagate_clicks(
            predicted,
            compute_squared_distances(group[indices], group),
            positions,
            levels[:, 0],
            indices,
            expected[indices],
        )
        errors.append(_compute_norm(after - expected).mean())
    return torch.stack(errors)


def compute_color_loss(outputs: tuple[Tensor, ...], batch: Batch) -> Tensor:
    chroma, predicted_error, groups, classes, affinity = outputs
    expected = batch["chroma"]
    error = _compute_norm(chroma - expected)
    # The reward is flat near gray, so that borders and white walls are not pushed off it.
    direct = (error - CHROMA_REWARD * _compute_norm(chroma, 4)).mean() + 0.15 * _compute_roughness(
        chroma, batch["detail"]
    )
    direct = direct + CONSISTENCY_WEIGHT * _compute_inconsistency(chroma, expected, affinity)
    direct = direct + _compute_error_after_clicks(chroma, groups, batch, torch.randint(1, 11, (len(expected),))).mean()
    # Classes can express "red or blue", a richer training signal than regression. Bins narrow near gray.
    bin_position = expected[..., 1::2, 1::2] / MAX_BIN_CHROMA
    bin_position = (bin_position.sign() * bin_position.abs().clamp(max=1) ** 0.7 + 1) * (BIN_COUNT - 1) / 2
    bin_weights = (
        1 - (bin_position[:, :, None] - torch.arange(BIN_COUNT, device=DEVICE).view(BIN_COUNT, 1, 1)).abs()
    ).clamp(min=0)
    target = functional.avg_pool2d((bin_weights[:, 0, :, None] * bin_weights[:, 1, None]).flatten(1, 2), 2)
    return (
        direct / 6
        + functional.cross_entropy(classes, target)
        + (predicted_error - error.detach()).square().mean() / 1000
    )


def compute_matte_loss(outputs: tuple[Tensor, ...], batch: Batch) -> Tensor:
    logits, coarse = outputs
    expected = batch["mask"]
    small = functional.avg_pool2d(expected, 4)
    near_edge = functional.interpolate(
        (functional.avg_pool2d(small, 3, 1, 1, count_include_pad=False) - small).abs(), scale_factor=4.0
    )
    alpha = logits.sigmoid()
    intersection = (alpha * expected).sum((1, 2, 3))
    overlap = (intersection + 1) / ((alpha + expected).sum((1, 2, 3)) - intersection + 1)
    return (
        functional.binary_cross_entropy_with_logits(logits, expected, 1 + 5 * near_edge)
        + 0.3 * functional.binary_cross_entropy_with_logits(coarse, small)
        + (1 - overlap).mean()
    )


def compute_color_scores(outputs: tuple[Tensor, ...], batch: Batch) -> dict[str, Tensor]:
    lengths = {"error": outputs[0] - batch["chroma"], "chroma": outputs[0], "expected chroma": batch["chroma"]}
    clicked = _compute_error_after_clicks(outputs[0], outputs[2], batch, torch.full((len(outputs[0]),), 10))
    return {name: _compute_norm(chroma, 0).mean((1, 2, 3)) for name, chroma in lengths.items()} | {
        "ten clicks": clicked
    }


def compute_matte_scores(outputs: tuple[Tensor, ...], batch: Batch) -> dict[str, Tensor]:
    predicted, expected = outputs[0] > 0, batch["mask"] > 0.5
    return {
        "MAE": (outputs[0].sigmoid() - batch["mask"]).abs().mean((1, 2, 3)),
        "IoU": (predicted & expected).sum((1, 2, 3)) / (predicted | expected).sum((1, 2, 3)).clamp(min=1),
    }


@dataclass(frozen=True)
class Objective:
    create_head: Callable[[], nn.Module]
    output_names: tuple[str, ...]
    compute_loss: Callable[[tuple[Tensor, ...], Batch], Tensor]
    compute_scores: Callable[[tuple[Tensor, ...], Batch], dict[str, Tensor]]
    batch_size: int


OBJECTIVES = {
    "colour": Objective(ColorHead, ("chroma", "error", "groups"), compute_color_loss, compute_color_scores, 16),
    "matte": Objective(MatteHead, ("logits",), compute_matte_loss, compute_matte_scores, 8),
}


def _load_batch(examples: np.ndarray) -> Batch:
    scales = {"tokens": TOKEN_SCALE, "detail": 255, "mask": 255, "chroma": 1}
    return {name: torch.from_numpy(examples[name].copy()).to(DEVICE) / scale for name, scale in scales.items()}


def _plan_batches(shards: list[np.ndarray], size: int, pass_count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    random = np.random.default_rng(0)
    for _ in range(pass_count):
        batches = [(s, rows) for s in shards for rows in np.array_split(random.permutation(len(s)), -(-len(s) // size))]
        yield from (batches[i] for i in random.permutation(len(batches)))


def fit_head(
    objective: Objective, shards: list[np.ndarray], held_out: list[np.ndarray], pass_count: int, stem: Path
) -> nn.Module:
    torch.manual_seed(0)
    head, plan = objective.create_head(), list(_plan_batches(shards, objective.batch_size, pass_count))

    def compute_losses(progress: float) -> dict[str, Tensor]:
        shard, rows = plan[round(progress * len(plan))]
        batch = _load_batch(shard[rows])
        return {"loss": objective.compute_loss(head(batch["tokens"], batch["detail"]), batch)}

    def validate_head() -> dict[str, float]:
        batches = (_load_batch(shard[rows]) for shard, rows in _plan_batches(held_out, objective.batch_size, 1))
        scores = [objective.compute_scores(head(batch["tokens"], batch["detail"]), batch) for batch in batches]
        return {name: round(torch.cat([s[name] for s in scores]).mean().item(), 4) for name in (scores or [{}])[0]}

    train_network(
        head,
        compute_losses,
        stem,
        step_count=len(plan),
        validate=validate_head,
        learning_rate=1.5e-3,
        weight_decay=0.15,
    )
    return head
