"""Our segmenter: a frozen DINOv2 and a small convolutional head."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from uq_perception.models.hub import load_pretrained
from uq_perception.models.images import input_size
from uq_perception.runtimes.network import Network

PATCH = 14


class Trunk(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> Tensor:
        tokens = self.model(image).last_hidden_state[:, 1:]
        return tokens.unflatten(1, (image.shape[2] // PATCH, image.shape[3] // PATCH)).permute(
            0, 3, 1, 2
        )


class Head(nn.Module):
    """Logits at twice the patches' resolution, the last layer's input, and the patches."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.decode = nn.Sequential(
            nn.Dropout2d(0.1),
            nn.Conv2d(channels, 128, 3, padding=1, padding_mode="replicate"),
            nn.ReLU(),
            nn.Upsample(scale_factor=2.0, mode="bilinear"),
            nn.Conv2d(128, 64, 3, padding=1, padding_mode="replicate"),
        )
        # Unnormalised, the last layer's input grows with certainty, and PGN with it.
        self.normalise = nn.LayerNorm(64)
        self.classify = nn.Conv2d(64, classes, 1)

    def forward(self, patches: Tensor) -> tuple[Tensor, ...]:
        hidden = self.normalise(self.decode(patches).permute(0, 2, 3, 1)).relu().permute(0, 3, 1, 2)
        return self.classify(hidden), hidden, patches


def build_network(checkpoint: Path, classes: int, pixels: int, digest: str) -> Network:
    """With an untrained head."""
    model = load_pretrained("Dinov2Model", checkpoint)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        head = Head(model.config.hidden_size, classes)
    return Network(
        Trunk(model),
        head,
        outputs=("logits", "class_input", "patches"),
        example=(1, 3, *input_size(9, 16, pixels, PATCH)),
        side_step=PATCH,
        digest=digest,
    )
