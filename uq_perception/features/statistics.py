"""Statistics over each box's candidates."""

from collections.abc import Iterable

import torch
from torch import Tensor

from uq_perception.core.proposals import Candidates


def of_candidates(table: Tensor, candidates: Candidates) -> Tensor:
    """(proposals, columns) to (boxes, candidates, columns)."""
    return table.index_select(0, candidates.index.flatten()).unflatten(0, candidates.index.shape)


def spread_names(quantities: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{name}_{stat}" for name in quantities for stat in ("min", "max", "mean", "std"))


def spread(values: Tensor, valid: Tensor) -> Tensor:
    """Min, max, mean and population std of each quantity; zeros for a box with no candidate.

    values: (boxes, candidates, quantities). valid: (boxes, candidates).
    Returns (boxes, quantities * 4) in the order of `spread_names`.
    """
    # With the boxes last, every step works on long runs of memory.
    values, padding = values.permute(1, 2, 0).contiguous(), ~valid.T.contiguous()[:, None]
    low = values.masked_fill(padding, torch.inf).amin(0).nan_to_num_(posinf=0)
    high = values.masked_fill(padding, -torch.inf).amax(0).nan_to_num_(neginf=0)
    count = valid.sum(1).clamp(min=1)
    # Clamped, so that equal values have a std of exactly 0: trees would learn the rounding.
    mean = (values.masked_fill(padding, 0).sum(0) / count).clamp(low, high)
    variance = (values - mean).masked_fill_(padding, 0).square_().sum(0) / count
    return torch.stack([low, high, mean, variance.sqrt()], 1).flatten(0, 1).T
