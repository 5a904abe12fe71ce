"""Statistics over each box's candidates."""

from collections.abc import Iterable

import torch
from torch import Tensor


def spread_names(quantities: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{name}_{stat}" for name in quantities for stat in ("min", "max", "mean", "std"))


def spread(values: Tensor, valid: Tensor) -> Tensor:
    """Min, max, mean and population std of each quantity; zeros for a box with no candidate.

    values: (boxes, candidates, quantities). valid: (boxes, candidates).
    Returns (boxes, quantities * 4) in the order of `spread_names`.
    """
    valid = valid[..., None]
    count = valid.sum(1)
    mean = values.where(valid, 0).sum(1) / count.clamp(min=1)
    variance = (values - mean[:, None]).square().where(valid, 0).sum(1) / count.clamp(min=1)
    low, high = values.where(valid, torch.inf).amin(1), values.where(valid, -torch.inf).amax(1)
    table = torch.stack([low, high, mean, variance.sqrt()], -1)
    return table.where(count[..., None] > 0, 0).flatten(1)
