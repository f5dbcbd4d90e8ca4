"""The training loop of every network: a fixed duration, with a checkpoint to resume from."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from .muon import Muon

logger = logging.getLogger(__name__)

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
CHECKPOINT_SECONDS = 45
WARMUP_STEPS = 60


def enable_autocast() -> torch.autocast:
    """Use bfloat16 on a GPU, and float32 on a CPU."""
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=DEVICE.type == "cuda")


def load_weights(network: nn.Module, stem: Path) -> None:
    """Load the weights that `train_network` saved under `stem`, and switch `network` to evaluation mode."""
    network.load_state_dict(load_file(stem.with_suffix(".safetensors")))
    network.eval()


def _create_optimizers(
    network: nn.Module, get_rate_factor: Callable[[str], float], weight_decay: float
) -> list[torch.optim.Optimizer]:
    """Muon takes the weights that map many channels to many. AdamW takes the rest, and those being fine-tuned."""
    matrices, others = defaultdict(list), defaultdict(list)
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            factor = get_rate_factor(name)
            is_matrix = parameter.ndim > 1 and min(parameter.shape[:2]) >= 16 and factor >= 1
            (matrices if is_matrix else others)[factor].append(parameter)
    matrix_groups, other_groups = (
        [{"params": parameters, "rate_factor": factor} for factor, parameters in groups.items()]
        for groups in (matrices, others)
    )
    adam = torch.optim.AdamW(other_groups, weight_decay=0.01, betas=(0.9, 0.98), foreach=True)
    return [adam, Muon(matrix_groups, weight_decay)] if matrix_groups else [adam]


def train_network(
    network: nn.Module,
    compute_losses: Callable[[float], dict[str, Tensor]],
    stem: Path,
    *,
    seconds: float,
    learning_rate: float = 2e-3,
    weight_decay: float = 0.03,
    get_rate_factor: Callable[[str], float] = lambda name: 1,
    validate: Callable[[], object] | None = None,
) -> None:
    """Minimize the sum of `compute_losses(progress)` for `seconds`, as `progress` goes from 0 to 1.

    Writes the weights to `stem.safetensors` and the state to resume from to `stem.pt`.
    `get_rate_factor` scales `learning_rate` by parameter name, below 1 for pretrained weights.
    The result of `validate` is logged.
    """
    torch.backends.cudnn.benchmark = True
    network.to(DEVICE, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
    optimizers = _create_optimizers(network, get_rate_factor, weight_decay)
    stateful_parts, checkpoint_path = [network, *optimizers], stem.with_suffix(".pt")
    step, elapsed = 0, 0.0
    if checkpoint_path.exists():
        step, elapsed, states = torch.load(checkpoint_path, DEVICE, weights_only=True)
        for part, state in zip(stateful_parts, states, strict=True):
            part.load_state_dict(state)
    stem.parent.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(step)
    start_time, checkpoint_time, history = time.monotonic() - elapsed, elapsed, []
    network.train()
    while elapsed < seconds:
        step, progress = step + 1, elapsed / seconds
        network.zero_grad()
        losses = compute_losses(progress)
        history.append(torch.stack([loss.float() for loss in losses.values()]))
        history[-1].sum().backward()
        history[-1] = history[-1].detach()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate * group["rate_factor"] * min(step / WARMUP_STEPS, 1, 1.26 - 1.25 * progress)
            optimizer.step()
        elapsed = time.monotonic() - start_time
        if elapsed >= min(checkpoint_time + CHECKPOINT_SECONDS, seconds):
            means = dict(zip(losses, torch.stack(history).mean(0).tolist(), strict=True))
            if not torch.stack(history).isfinite().all():
                raise FloatingPointError(f"The losses of {stem.name} diverged by step {step}: {means}")
            _save_checkpoint(stem, network, (step, elapsed, [part.state_dict() for part in stateful_parts]))
            network.eval()
            with torch.no_grad():
                scores = validate() if validate else ""
            network.train()
            summary = " ".join(f"{name} {mean:.4f}" for name, mean in means.items())
            logger.info("%s: %.0f s, step %d: %s %s", stem.name, elapsed, step, summary, scores)
            checkpoint_time, history = elapsed, []
    network.eval()


def _save_checkpoint(stem: Path, network: nn.Module, state: object) -> None:
    temporary_path = stem.with_suffix(".partial")
    torch.save(state, temporary_path)
    temporary_path.replace(stem.with_suffix(".pt"))
    save_file({name: value.contiguous() for name, value in network.state_dict().items()}, temporary_path)
    temporary_path.replace(stem.with_suffix(".safetensors"))
