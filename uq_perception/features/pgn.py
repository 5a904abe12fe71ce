"""Pixel-wise gradient norms (thesis, chapter 4) and the scores that stand beside them."""

import math

import torch
from torch import Tensor

VERSION = 1


def log_pgn(logits: Tensor, inputs: Tensor, p: float = 0.5) -> Tensor:
    """The logarithm of PGN-uni for a last 1x1 convolution, as published: |S|p * |inputs|p.

    S is (C - 1) / C * softmax. The norms themselves overflow for small p.
    logits: (batch, classes, h, w). inputs: (batch, channels, h, w). Returns (batch, h, w).
    """
    errors = (p * logits.log_softmax(1)).logsumexp(1) / p + math.log(1 - 1 / logits.shape[1])
    return errors + inputs.abs().pow(p).sum(1).clamp(min=1e-12).log() / p


def above_background(score: Tensor) -> Tensor:
    """A (batch, h, w) score less its lower quartile in each image.

    Another camera, town or weather makes a whole image unfamiliar, which is no unknown object.
    """
    ordered = score.flatten(1).sort(1).values
    return score - ordered[:, ordered.shape[1] // 4, None, None]


def entropy(logits: Tensor) -> Tensor:
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1)


def prototype_distance(patches: Tensor, prototypes: Tensor) -> Tensor:
    """Cosine distance from (batch, channels, h, w) to the nearest of (n, channels) unit vectors."""
    directions = torch.nn.functional.normalize(patches.movedim(1, -1), dim=-1)
    return 1 - (directions @ prototypes.T).amax(-1)
