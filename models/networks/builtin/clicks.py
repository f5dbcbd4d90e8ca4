"""Propagate color clicks. The color head learns its `groups` through this rule, so it takes arrays or tensors."""

import math
from typing import Any

GROUP_WIDTH = 16


def propagate_clicks(
    chroma: Any, dissimilarity: Any, positions: Any, levels: Any, indices: Any, click_chroma: Any, barrier: Any = 0
) -> Any:
    """Return `chroma` after its rows `indices` are set to `click_chroma`.

    `chroma`, `positions` and `levels` have a row for each cell of a grid. Positions are shares of its longer side,
    and gray levels are in 0 to 1. `dissimilarity` and `barrier` are (clicks, cells): the squared distance between
    their groups, and the cost of the cheapest path between them.
    """
    dissimilarity = dissimilarity + 3 * compute_squared_distances(positions[indices], positions)
    # A small correction is probably a cast, and reaches far. A large one is the color of one object.
    errors = (((click_chroma - chroma[indices]) ** 2).sum(1) ** 0.5).clip(max=45)
    dissimilarity = (dissimilarity + barrier * (errors[:, None] / 45) ** 2).clip(min=0)
    rejection_logits = (dissimilarity * (0.5 + errors[:, None] / 30) - 4).clip(max=30)
    affinity = (dissimilarity + 0.1) ** -2
    weights = affinity / affinity.sum(0) / (1 + math.e**rejection_logits)
    # A fold in shadow has less chroma.
    shading = ((levels + 0.16) / (levels[indices, None] + 0.16)).clip(0.3, 1.25)
    return (weights * shading).T @ click_chroma + (1 - weights.sum(0))[:, None] * chroma


def compute_squared_distances(first: Any, second: Any) -> Any:
    """Return the distances between all rows of `first` and all rows of `second`."""
    return ((first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T).clip(min=0)
