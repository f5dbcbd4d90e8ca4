"""Train the scan classifier on cached tokens of the frozen backbone."""

import itertools
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...networks.builtin.constants import SCAN_CLASSES, TOKEN_SCALE, TOKEN_WIDTH
from ..export import export_network
from ..heads.recipe import load_backbone
from ..loop import DEVICE, load_weights, train_network
from .batches import BatchBuilder
from .scans import Originals, scan_originals

BATCH_COUNT, PHOTO_LIMIT, RENDERED_COUNT = 170, 1800, 600
HELD_OUT_INTERVAL = 12
GRID = 14, 18
SAMPLED_PATCH_COUNT = 64
STEP_COUNT = 900
"""Longer training memorizes the cached scans."""
TURN_COUNT = 4


class ScanClassifier(nn.Module):
    """Every patch votes on the classes, which gives hundreds of training examples for each cached scan."""

    def __init__(self) -> None:
        super().__init__()
        vote_count = TURN_COUNT + len(SCAN_CLASSES)
        self.patches = nn.Sequential(nn.Linear(TOKEN_WIDTH, 96), nn.GELU(), nn.Linear(96, vote_count + 1))
        self.summary = nn.Sequential(nn.Dropout(0.6), nn.Linear(TOKEN_WIDTH, vote_count))
        self.vote_gain = nn.Parameter(torch.full((vote_count,), 2.0))
        self.colors = nn.Sequential(nn.Linear(6, 32), nn.GELU(), nn.Linear(32, 2))

    def forward(self, tokens: Tensor, thumbnail: Tensor) -> tuple[Tensor, ...]:
        """Return the logits of the clockwise quarter turns, of `SCAN_CLASSES`, and of each patch being surround."""
        if self.training:
            tokens = tokens * functional.dropout(torch.ones_like(tokens[:, :1]), 0.35)
        patches = self.patches(tokens[:, 1:])
        votes, surround = patches[..., :-1], patches[..., -1]
        logits = self.vote_gain * votes.mean(1) + 0.3 * self.summary(tokens[:, 0])
        mean = thumbnail.mean((2, 3), keepdim=True)
        colors = 3 * self.colors(torch.cat([mean, (thumbnail - mean).abs().mean((2, 3), True)], 1).flatten(1) / 20)
        # The backbone sees only gray, so the orange mask is judged from the colors alone.
        negative = logits[:, TURN_COUNT : TURN_COUNT + 1] + colors[:, :1]
        classes = torch.cat([negative, colors[:, 1:], logits[:, TURN_COUNT + 2 :]], 1)
        outputs = logits[:, :TURN_COUNT], classes, surround
        return (*outputs, votes) if self.training else outputs


def _cache_batches(data_directory: Path, cache_directory: Path) -> list[Path]:
    paths = [cache_directory / f"{index:03}.pt" for index in range(BATCH_COUNT)]
    if missing := [(index, path) for index, path in enumerate(paths) if not path.exists()]:
        cache_directory.mkdir(parents=True, exist_ok=True)
        builder, backbone = BatchBuilder(data_directory, PHOTO_LIMIT, RENDERED_COUNT), load_backbone(2)
        for index, path in missing:
            torch.manual_seed(index)
            views, originals, turns = builder.build_batch((GRID[1], GRID[0]) if index % 3 == 2 else GRID)
            tokens = np.rint(TOKEN_SCALE * np.stack([backbone(view) for view in views[:, 0].cpu().numpy()]))
            torch.save((torch.from_numpy(tokens.astype(np.int8)), list(originals), turns), path.with_suffix(".partial"))
            path.with_suffix(".partial").replace(path)
    return paths


def _compute_losses(network: ScanClassifier, path: Path) -> dict[str, Tensor]:
    tokens, planes, expected_turns = torch.load(path, DEVICE, weights_only=True, mmap=True)
    originals = Originals(*planes)
    thumbnails, labels, weights = scan_originals(originals)
    expected_surround = 1 - originals.window.flatten(1)
    if network.training:
        patches = torch.randperm(expected_surround.shape[1])[:SAMPLED_PATCH_COUNT]
        tokens, expected_surround = tokens[:, [0, *(1 + patches).tolist()]], expected_surround[:, patches]
    turns, classes, surround, *patch_votes = network(tokens / TOKEN_SCALE, thumbnails)
    is_photo = originals.is_photo.flatten(1)
    expected_turns = torch.where(is_photo[:, 0], expected_turns, -100)
    binary_loss = functional.binary_cross_entropy_with_logits
    losses = {
        "turns": functional.cross_entropy(turns, expected_turns),
        "classes": 4 * binary_loss(classes, labels, weights),
        "surround": 2 * binary_loss(surround, expected_surround, is_photo.float()),
    }
    for votes in patch_votes:
        turn_votes, class_votes = votes.split(TURN_COUNT, 2)
        losses["turn_votes"] = functional.cross_entropy(turn_votes.mT, expected_turns[:, None].expand(surround.shape))
        losses["class_votes"] = 2 * binary_loss(class_votes, labels[:, None].expand_as(class_votes))
    return losses


def train_model(data_directory: Path, work_directory: Path, seconds: float) -> None:
    paths, network = _cache_batches(data_directory, work_directory / "classifier"), ScanClassifier()
    held_out, random = paths[::HELD_OUT_INTERVAL], np.random.default_rng(0)
    training = [path for path in paths if path not in held_out]
    order = (training[index] for _ in itertools.count() for index in random.permutation(len(training)))

    def validate_network() -> dict[str, float]:
        losses = [_compute_losses(network, path) for path in held_out]
        return {name: round(float(np.mean([loss[name].item() for loss in losses])), 3) for name in losses[0]}

    stem = work_directory / "classifier"
    train_network(
        network,
        lambda _: _compute_losses(network, next(order)),
        stem,
        seconds=seconds,
        step_count=STEP_COUNT,
        weight_decay=0.5,
        validate=validate_network,
    )


def export_model(work_directory: Path) -> None:
    load_weights(network := ScanClassifier(), work_directory / "classifier")
    samples = {"tokens": torch.zeros(2, 9, TOKEN_WIDTH), "thumbnail": torch.zeros(2, 3, 8, 16)}
    axes = {"tokens": (0, 1), "thumbnail": (0, 2, 3)}
    export_network(network, samples, ("turns", "classes", "surround"), work_directory / "classifier.onnx", axes)
