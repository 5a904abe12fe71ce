"""The DETR family: decoding, taps, and the derivatives of its loss terms."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from uq_perception.core.proposals import Candidates, Limits, Proposals, best_rows
from uq_perception.features.gradients import LossTerm, giou_derivative
from uq_perception.models.hub import load_pretrained
from uq_perception.models.images import input_size
from uq_perception.runtimes.network import Network

STRIDE = 32
LOSS_TERMS = ("class", "l1", "giou")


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
        hidden = relu(self.regress[1](relu(self.regress[0](queries))))
        return self.classify(queries), self.regress[2](hidden).sigmoid(), queries, hidden


def build_network(checkpoint: Path, pixels: int) -> Network:
    model = load_pretrained("DetrForObjectDetection", checkpoint)
    return Network(
        Trunk(model.model),
        Head(model),
        neck=Decoder(model.model),
        outputs=("logits", "boxes", "class_input", "box_input"),
        example=(3, *input_size(9, 16, pixels, STRIDE)),
        side_step=STRIDE,
    )


def by_query(outputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """One frame's outputs as the functions below take them, with a row for each query."""
    return tuple(output[0] for output in outputs)


def propose(outputs: tuple[Tensor, ...], floor: float, limits: Limits) -> Proposals:
    """Each query proposes its best class, with corners in shares of the image's sides."""
    logits, boxes, _, _ = outputs
    score, label = logits.softmax(1)[:, :-1].max(1)
    rows = best_rows(score, floor, limits)
    return Proposals(_corners(boxes[rows.index]), score[rows.index], label[rows.index], rows)


def probabilities(outputs: tuple[Tensor, ...], proposals: Proposals) -> Tensor:
    """(proposals, classes + 1); the last column is "no object"."""
    return outputs[0][proposals.rows.index].softmax(1)


def loss_terms(
    outputs: tuple[Tensor, ...], proposals: Proposals, candidates: Candidates
) -> list[LossTerm]:
    """Cross-entropy, L1 and GIoU of each box's candidates, with that box as the label."""
    logits, boxes, class_input, box_input = (output[proposals.rows.index] for output in outputs)
    own = candidates.boxes.index
    wanted = proposals.label[own, None] == torch.arange(logits.shape[1], device=logits.device)
    class_errors = logits.softmax(1)[candidates.index] - wanted[:, None].to(logits.dtype)

    theirs, target = boxes[candidates.index], boxes[own, None]
    by_corner = giou_derivative(_corners(theirs), _corners(target))
    low, high = by_corner[..., :2], by_corner[..., 2:]
    by_centre_and_size = torch.cat([low + high, (high - low) / 2], -1)
    # Against itself a box has no error, whatever rounding makes of the derivative there.
    l1_errors, giou_errors = (
        (errors * theirs * (1 - theirs)).where(candidates.others[..., None], 0)
        for errors in ((theirs - target).sign(), by_centre_and_size)
    )
    return [
        LossTerm(class_errors, class_input),
        LossTerm(l1_errors, box_input),
        LossTerm(giou_errors, box_input),
    ]


def _corners(boxes: Tensor) -> Tensor:
    centre, half = boxes[..., :2], boxes[..., 2:] / 2
    return torch.cat([centre - half, centre + half], -1)
