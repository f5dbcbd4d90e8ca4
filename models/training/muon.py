"""The Muon optimizer (Jordan et al.), which converges in fewer steps than Adam.

torch's implementation always computes in bfloat16, which is 40 times slower than float32 on a CPU without it.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95


def _orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Bring every singular value of `(N, rows, columns)` close to 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize_matrices(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    matrices = matrices.bfloat16() if matrices.is_cuda else matrices
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices.float()


class Muon(torch.optim.Optimizer):
    """For matrices and kernels. Updates have the magnitude of AdamW's, so the two can share a learning rate."""

    def __init__(self, parameter_groups: list[dict[str, Any]], weight_decay: float) -> None:
        super().__init__(parameter_groups, {"lr": 1e-3, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        for group in self.param_groups:
            # Weights of one shape are updated as a batch, which saves kernel launches on a GPU.
            weights_by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    weights_by_shape[weight.shape].append(weight)
            for weights in weights_by_shape.values():
                gradients = torch.stack([weight.grad for weight in weights])
                state = self.state[weights[0]]
                if "momentum" not in state:
                    state["momentum"] = torch.zeros_like(gradients)
                state["momentum"].lerp_(gradients, 1 - MOMENTUM)
                directions = _orthogonalize_matrices(gradients.lerp_(state["momentum"], MOMENTUM).flatten(2))
                step_size = group["lr"] * 0.2 * max(directions.shape[1:]) ** 0.5
                for weight, direction in zip(weights, directions.reshape(gradients.shape), strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction, alpha=step_size)
