"""From an ONNX file to a detector, by what its graph shows and by its family's conventions."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor

from uq_perception.core.errors import InputError
from uq_perception.models.dense import DenseDetector
from uq_perception.models.detector import Detector
from uq_perception.models.images import ImageInput
from uq_perception.models.onnx_files.dense_head import dense_head
from uq_perception.models.onnx_files.graph import Graph, read_onnx
from uq_perception.models.onnx_files.layers import last_layers
from uq_perception.models.onnx_files.layouts import Clues, dense_layout
from uq_perception.models.onnx_files.listed import ListDetector, list_entries
from uq_perception.models.onnx_files.query_head import QueryHead, query_head, query_outputs
from uq_perception.models.queries import QueryDetector
from uq_perception.runtimes.network import Blueprint

_LETTERBOX = ImageInput(values="unit", placement="centre", resampling="linear")
CONVENTIONS = {
    **dict.fromkeys(["yolov3", "yolov5", "yolov8", "list"], _LETTERBOX),
    "yolox": ImageInput(colour="bgr", values="raw", placement="corner", resampling="linear"),
    "nanodet": ImageInput(colour="bgr", placement="centre", fill=0, resampling="area"),
    "nanodet_plus": ImageInput(colour="bgr", resampling="linear"),
    "picodet": ImageInput(resampling="linear"),
    "detr": ImageInput(),
    "rtdetr": ImageInput(values="unit", resampling="linear"),
}
_QUANTISED = frozenset({"QuantizeLinear", "DynamicQuantizeLinear", "QLinearConv", "ConvInteger"})
_DETR_PIXELS = 480_000


@dataclass(frozen=True)
class Analysis:
    """names: the classes in the file's metadata, if any. `make` takes the image's preparation,
    and the number of classes that have names."""

    family: str
    classes: int | None
    names: list[str]
    image: ImageInput
    make: Callable[[ImageInput, int], Detector]


@lru_cache(4)
def analyse(
    path: Path, sha256: str, size: tuple[int, int] | None, anchors: tuple[float, ...] | None
) -> Analysis:
    """`size` is for a file that leaves it open, and `anchors` for one that does not decode."""
    model = read_onnx(path)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if (task := metadata.get("task", "detect")) != "detect":
        raise InputError(f"{path}: was exported for the task {task!r}, and not for detection")
    names = _literal(metadata, "names")
    names = [str(n) for n in (names.values() if isinstance(names, dict) else names or [])]
    stated = _literal(metadata, "imgsz")
    graph = Graph(path, model, size or (stated if isinstance(stated, list) else None))
    network = partial(_blueprint, graph, sha256)
    family, classes, make = _recognised(graph, network, len(names), anchors, bool(size or stated))
    image = CONVENTIONS[family]
    if graph.takes_bytes:
        image = image.model_copy(update={"values": "raw"})
    return Analysis(family, classes, names, image, make)


def _recognised(
    graph: Graph,
    network: Callable[..., Blueprint],
    named: int,
    anchors: tuple[float, ...] | None,
    sized: bool,
) -> tuple[str, int | None, Callable[[ImageInput, int], Detector]]:
    outputs, from_paddle = graph.values(graph.outputs), "paddle" in graph.maker
    quantised = bool(_QUANTISED & graph.operations)
    found = [] if quantised else last_layers(graph)
    limitation = "it is quantised" if quantised else "its head is of no kind that we know"

    clues = Clues(outputs, graph.size, named or None, list(anchors or ()), from_paddle)
    if layout := dense_layout(clues):
        columns = layout.columns(tuple(outputs[name] for name in layout.outputs))
        head, classes = dense_head(layout, columns, found), columns.scores.shape[1]
        parts = (head.layers, head.layout, head.taps) if head else ({}, layout, {})
        dense = partial(DenseDetector, classes, False, *parts, network)
        note = "" if head else limitation
        return parts[1].family, classes, lambda image, _: dense(image, graph.size, limitation=note)

    if queries := query_head(graph, found, outputs) or query_outputs(outputs):
        return _of_queries(graph, queries, network, "" if queries.layers else limitation, sized)

    if entries := list_entries(outputs, graph.size, from_paddle):
        listed = ListDetector(
            None, False, {}, entries, 0, network(graph.outputs), _LETTERBOX, graph.size,
            limitation="the graph itself picks the boxes",
        )  # fmt: skip
        family = (
            "picodet" if from_paddle else "rtdetr" if "GridSample" in graph.operations else "list"
        )
        return family, None, lambda image, labels: replace(listed, image=image, labels=labels)

    shapes = ", ".join(f"{name} {list(output.shape)}" for name, output in outputs.items())
    raise InputError(
        f"{graph.path}: its outputs are those of no detector family that we know: {shapes}. "
        "docs/detectors.md lists the families"
    )


def _of_queries(
    graph: Graph, head: QueryHead, network: Callable[..., Blueprint], limitation: str, sized: bool
) -> tuple[str, int, Callable[[ImageInput, int], Detector]]:
    classes = head.logits.shape[-1] - head.softmax
    any_size = head.softmax and graph.any_size and not sized
    make = partial(
        QueryDetector,
        classes,
        head.softmax,
        head.layers,
        lambda _: network(head.outputs, any_size),
        size=_DETR_PIXELS if any_size else graph.size,
        limitation=limitation,
    )
    return "detr" if head.softmax else "rtdetr", classes, lambda image, _: make(image)


def _blueprint(graph: Graph, sha256: str, outputs: list[str], any_size: bool = False) -> Blueprint:
    def write(path: Path) -> None:
        examples: dict[str, Tensor | None] = {**graph.values(outputs)}
        onnx.save(graph.cut(examples, any_size), path)

    digest = repr((sha256, graph.size, outputs, any_size))
    # Not BF16: in small convolutional networks it moves boxes by whole pixels.
    fixed = graph.has_fixed_shapes(outputs)
    return Blueprint(digest, write=write, fixed_shapes=fixed, bears=(torch.float16,))


def _literal(metadata: dict[str, str], key: str) -> Any:
    """Ultralytics writes its metadata as Python literals."""
    try:
        value = ast.literal_eval(metadata.get(key, "None"))
    except (ValueError, SyntaxError):
        return None
    return value if isinstance(value, dict | list) else None
