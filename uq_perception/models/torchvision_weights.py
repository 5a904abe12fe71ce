"""torchvision's RetinaNet and Faster R-CNN on a ResNet-50, and a cascade of its box heads."""

import copy
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import detection

from uq_perception.core.errors import InputError
from uq_perception.models.detector import Detector
from uq_perception.models.retinanet import retinanet_detector
from uq_perception.models.two_stage import two_stage_detector

_SIDES = (800, 1333)
_ANCHORS = 9
_COCO_IDS = 91
_RETINANET_CLASSES = "head.classification_head.cls_logits.bias"


def class_names_in(path: Path, stated: list[str] | None) -> tuple[int, list[str]]:
    """How many classes there are, and their names. Faster R-CNN's background is none of them."""
    tensors, names = _tensors(path), stated or []
    count = _outputs(path, tensors)
    if _RETINANET_CLASSES in tensors:
        return count, ["N/A", *names] if len(names) == count - 1 else names
    return count - 1, names[1:] if len(names) == count else names


def torchvision_detector(path: Path, sha256: str, sides: tuple[int, int] | None) -> Detector:
    build = partial(_model, path)
    model = build()
    make = retinanet_detector if isinstance(model, detection.RetinaNet) else two_stage_detector
    return make(model, build, sha256, sides or _SIDES)


def _tensors(path: Path) -> dict[str, Tensor]:
    try:
        return {key.removeprefix("module."): tensor for key, tensor in load_file(path).items()}
    except SafetensorError as error:
        raise InputError(f"{path}: damaged: {error}") from error


def _outputs(path: Path, tensors: dict[str, Tensor]) -> int:
    for key, tensor in tensors.items():
        if key == _RETINANET_CLASSES:
            return len(tensor) // _ANCHORS
        if key.startswith("roi_heads.box_predictor") and key.endswith("cls_score.bias"):
            return len(tensor)
    raise InputError(f"{path}: not the weights of torchvision's RetinaNet or Faster R-CNN")


def _model(path: Path) -> Any:
    tensors = _tensors(path)
    name = "retinanet" if _RETINANET_CLASSES in tensors else "fasterrcnn"
    norms = ("head.classification_head.conv.0.1.weight", "backbone.fpn.inner_blocks.0.1.weight")
    second_version = any(key in tensors for key in norms)
    builder = getattr(detection, f"{name}_resnet50_fpn{'_v2' * second_version}")
    with torch.random.fork_rng([]):
        model = builder(weights=None, weights_backbone=None, num_classes=_outputs(path, tensors))
        _add_stages(model, tensors)
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: not the weights of {builder.__name__}: {cause:.300}") from error
    frozen = not any(key.endswith("num_batches_tracked") for key in tensors)
    if frozen and _outputs(path, tensors) == _COCO_IDS:  # as torchvision loads its first weights
        for module in model.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eps = 0.0
    return model.eval().requires_grad_(False)


def _add_stages(model: Any, tensors: dict[str, Tensor]) -> None:
    """A cascade numbers its box heads and predictors, each with one box for all classes."""
    stages = sum(f"roi_heads.box_predictor.{n}.cls_score.bias" in tensors for n in range(3))
    if stages:
        heads = model.roi_heads
        heads.box_predictor.bbox_pred = nn.Linear(heads.box_predictor.cls_score.in_features, 4)
        for part in ("box_head", "box_predictor"):
            copies = (copy.deepcopy(getattr(heads, part)) for _ in range(stages))
            setattr(heads, part, nn.ModuleList(copies))
