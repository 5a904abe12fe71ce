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
    """`Dinov2Model` without its attention mask, and with each size's position code kept."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self._positions: dict[torch.Size, Tensor] = {}

    def forward(self, image: Tensor) -> Tensor:
        model, sides = self.model, image.shape[2:]
        first = model.embeddings.cls_token.expand(image.shape[0], -1, -1)
        tokens = torch.cat([first, model.embeddings.patch_embeddings(image)], 1)
        tokens = model.encoder(tokens + self._position(tokens, sides)).last_hidden_state
        patches = model.layernorm(tokens)[:, 1:]
        return patches.unflatten(1, (sides[0] // PATCH, sides[1] // PATCH)).permute(0, 3, 1, 2)

    def _position(self, tokens: Tensor, sides: torch.Size) -> Tensor:
        resampled = self.model.embeddings.interpolate_pos_encoding
        if torch.compiler.is_compiling():
            return resampled(tokens, *sides)
        if sides not in self._positions:
            self._positions[sides] = resampled(tokens, *sides)
        return self._positions[sides]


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


def build_network(checkpoint: Path, classes: int, pixels: int) -> Network:
    """With an untrained head."""
    model = load_pretrained("Dinov2Model", checkpoint)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        head = Head(model.config.hidden_size, classes)
    return Network(
        Trunk(model),
        head,
        outputs=("logits", "class_input", "patches"),
        example=(3, *input_size(9, 16, pixels, PATCH)),
        side_step=PATCH,
    )
