"""The baselines of chapter 3 that need only a box's own class logits."""

from collections.abc import Iterable

import torch
from torch import Tensor

VERSION = 1


def probability_names(classes: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"probability_{index}_{name}" for index, name in enumerate(classes))


def probabilities(logits: Tensor, softmax: bool) -> Tensor:
    return logits.softmax(1) if softmax else logits.sigmoid()


def entropy(logits: Tensor, softmax: bool) -> Tensor:
    """(boxes, 1). Scores that are each a sigmoid are first scaled to a sum of one."""
    shares = probabilities(logits, softmax)
    shares = shares / shares.sum(1, keepdim=True).clamp(min=1e-12)
    return torch.special.entr(shares).sum(1, keepdim=True)


def energy(logits: Tensor) -> Tensor:
    return -logits.logsumexp(1, keepdim=True)
