"""Finding a DETR's class and box layers. The graph is cut there, whatever comes after them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from uq_perception.core.boxes import from_centre
from uq_perception.models.detector import Layers
from uq_perception.models.images import scaled
from uq_perception.models.onnx_files.graph import Graph
from uq_perception.models.onnx_files.layers import FoundLayer
from uq_perception.models.onnx_files.layouts import is_share
from uq_perception.runtimes.onnx_nodes import REARRANGING


@dataclass(frozen=True)
class QueryHead:
    """outputs: as `QueryDetector` takes them. logits: an example of the first."""

    outputs: list[str]
    logits: Tensor
    softmax: bool
    layers: Layers


def query_head(
    graph: Graph, found: list[FoundLayer], outputs: dict[str, Tensor]
) -> QueryHead | None:
    linear = [layer for layer in found if layer.is_linear]
    ends = [
        (f, end) for f in linear if len(f.layer.weight) == 4 and (end := _sigmoid_after(graph, f))
    ]
    if not ends:
        return None
    box, (boxes, refines) = ends[-1]
    classifiers = [f for f in linear if not any(f is layer for layer, _ in ends)]
    if not classifiers or not _reach_outputs(graph.values([boxes])[boxes], outputs, graph.size):
        return None
    classify = classifiers[-1]
    layers = {"class": [classify.layer], "l1": [box.layer], "giou": [box.layer]}
    if len(classify.taps) > 1:
        return None  # a class head of several layers is no DETR's
    # Those that refine a reference box score each class by a sigmoid.
    names = [classify.name, boxes, classify.taps[0], *box.taps]
    return QueryHead(names, classify.values, not refines, layers)


def query_outputs(outputs: dict[str, Tensor]) -> QueryHead | None:
    """Logits beside boxes, where the layers cannot be had."""
    names = sorted(outputs, key=lambda name: is_share(outputs[name]))
    if len(names) != 2:
        return None
    logits, boxes = (outputs[name] for name in names)
    if logits.dim() != 3 or boxes.shape != (*logits.shape[:2], 4) or not is_share(boxes):
        return None
    # Under a softmax, the last class is "no object", and wins most of the queries.
    softmax = (logits[0].argmax(1) == logits.shape[2] - 1).float().mean() > 0.5
    return QueryHead(names, logits, bool(softmax), {})


def _sigmoid_after(graph: Graph, found: FoundLayer) -> tuple[str, bool] | None:
    """Its name, and whether a reference was added on the way."""
    name, refines = found.name, False
    while readers := graph.readers_of(name):
        node = readers[0]
        if node.op_type == "Sigmoid":
            return node.output[0], refines
        if node.op_type not in REARRANGING | {"Add", "Cast"}:
            break
        name, refines = node.output[0], refines or node.op_type == "Add"
    return None


def _reach_outputs(boxes: Tensor, outputs: dict[str, Tensor], size: tuple[int, int]) -> bool:
    """Whether most of the boxes in some output are among these, in any of the usual forms."""
    centred = boxes.flatten(0, -2)
    forms = [centred, from_centre(centred)]
    known = torch.cat([*forms, *(scaled(form, size) for form in forms)])
    for output in outputs.values():
        if output.dim() > 1 and output.shape[-1] >= 4 and output.is_floating_point():
            listed = output.flatten(0, -2)[:50, None, :4]
            if (
                torch.isclose(listed, known, rtol=1e-4, atol=1e-4).all(2).any(1).float().mean()
                > 0.5
            ):
                return True
    return False
