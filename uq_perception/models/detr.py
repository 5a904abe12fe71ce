"""A `transformers` DETR checkpoint as a network with taps."""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from uq_perception.features.heads import SLOPES, Hidden, Layer, Norm
from uq_perception.models.hub import load_pretrained, read_weights
from uq_perception.models.images import ImageInput, input_size
from uq_perception.models.queries import STRIDE, QueryDetector
from uq_perception.runtimes.network import Blueprint, Network


class Trunk(nn.Module):
    """Backbone and encoder, without the padding masks, which wait for the GPU: (batch, h, w, c)."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.backbone, self.project = model.backbone.model, model.input_projection
        self.layers, self.position = model.encoder.layers, model.position_embedding

    def forward(self, image: Tensor) -> Tensor:
        maps = self.backbone(image)
        cells = self.project(getattr(maps, "feature_maps", maps)[-1]).permute(0, 2, 3, 1)
        tokens, position = cells.flatten(1, 2), _position_code(self.position, cells)
        for layer in self.layers:
            tokens = layer(tokens, None, spatial_position_embeddings=position)
        return tokens.unflatten(1, cells.shape[1:3])


class Decoder(nn.Module):
    """The neck: in BF16 it would move small boxes enough to cost AP."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.decoder, self.position = model.decoder, model.position_embedding
        self.queries = model.query_position_embeddings

    def forward(self, cells: Tensor) -> Tensor:
        queries = self.queries.weight.expand(cells.shape[0], -1, -1)
        return self.decoder(
            inputs_embeds=torch.zeros_like(queries),
            spatial_position_embeddings=_position_code(self.position, cells),
            object_queries_position_embeddings=queries,
            encoder_hidden_states=cells.flatten(1, 2),
        ).last_hidden_state


def _position_code(embedding: Any, cells: Tensor) -> Tensor:
    # Computed in FP32, because reduced precision cannot tell neighbouring positions apart. The
    # fresh mask defeats a cache whose entries a CUDA graph would outlive.
    everywhere = torch.ones_like(cells[..., 0], dtype=torch.bool)
    code = embedding(cells.permute(0, 3, 1, 2).shape, cells.device, torch.float32, everywhere)
    return code.to(cells.dtype).flatten(2).transpose(1, 2)


class Head(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.classify, self.regress = model.class_labels_classifier, model.bbox_predictor.layers

    def forward(self, queries: Tensor) -> tuple[Tensor, ...]:
        hidden = relu(self.regress[1](before := relu(self.regress[0](queries))))
        return self.classify(queries), self.regress[2](hidden).sigmoid(), queries, hidden, before


def build_network(checkpoint: Path, pixels: int) -> Network:
    model = load_pretrained("DetrForObjectDetection", checkpoint)
    return Network(
        Trunk(model.model),
        Head(model),
        neck=Decoder(model.model),
        outputs=("logits", "boxes", "class_input", "box_input", "box_before"),
        example=(3, *input_size(9, 16, pixels, STRIDE)),
        side_step=STRIDE,
    )


def detr_detector(checkpoint: Path, pixels: int, digest: str) -> QueryDetector:
    """Reads only the head's weights, so that a cached export can spare us the rest."""
    parts = (
        "class_labels_classifier",
        "model.decoder.layernorm",
        *(f"bbox_predictor.layers.{n}" for n in (2, 1)),
    )
    classify, norm, regress, hidden = (read_weights(checkpoint, part) for part in parts)
    box = [Layer(*regress, before=Hidden(*hidden, SLOPES["relu"]))]
    layers = {"class": [Layer(*classify, before=Norm(*norm))], "l1": box, "giou": box}
    blueprint = Blueprint(digest, partial(build_network, checkpoint, pixels))
    return QueryDetector(
        len(classify[1]) - 1, True, layers, lambda _: blueprint, ImageInput(), pixels
    )
