"""torchvision's architectures with seeded weights, against its own forward pass and autograd."""

import copy

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional
from torchvision import ops
from torchvision.models import detection
from torchvision.models.detection._utils import BoxCoder
from torchvision.models.detection.rpn import concat_box_prediction_layers

from detectors import assert_gradient
from uq_perception.core.errors import InputError
from uq_perception.core.settings import RuntimeSettings
from uq_perception.core.types import Frame
from uq_perception.models.folder import open_model
from uq_perception.pipelines.camera import CameraPipeline

TORCH = RuntimeSettings(name="torch", device="cpu")


@pytest.fixture(scope="module")
def rgb(inputs):
    return np.ascontiguousarray(inputs["camera"].rgb[:, 200:790])


def seeded(name, rgb):
    torch.manual_seed(0)
    model = getattr(detection, name)(
        weights=None, weights_backbone=None, num_classes=4, min_size=90, max_size=160
    )
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1
    with torch.no_grad():
        for key, weight in model.named_parameters():
            if key.endswith("bn3.weight"):  # as after training; otherwise it amplifies rounding
                weight.fill_(0.1)
        model.backbone(model.transform.eval()([as_tensor(rgb)])[0].tensors)
        for key, weight in model.named_parameters():
            if key.startswith(("head", "rpn")) and weight.dim() > 1:
                nn.init.kaiming_normal_(weight, a=8 if "bbox" in key else 1)
            elif key.endswith("cls_logits.bias") and key.startswith("head"):
                weight.fill_(-3 if "v2" in name else -1)
            elif key.endswith("cls_score.weight"):
                weight.mul_(10)
    return model.eval()


def as_tensor(rgb):
    return torch.tensor(rgb).permute(2, 0, 1) / 255


def measured(model, rgb, folder, settings=TORCH):
    save_file(model.state_dict(), folder / "a.safetensors")
    (folder / "a.uq.yaml").write_text("size: [90, 160]\nscore_floor: 0.3")
    pipeline = CameraPipeline(
        open_model("camera", str(folder / "a.safetensors")), settings, "both_layers"
    )
    found, table = pipeline.measure(Frame(rgb))
    assert len(found) > 3
    return found, table


def groups_of(box, score, label, count=4):
    """The best boxes' rows, each with its candidates."""
    for own in ops.batched_nms(box, score, label, 0.5)[:count]:
        alike = (ops.box_iou(box, box[own, None])[:, 0] > 0.5) & (label == label[own])
        yield own, torch.where(alike & (score > 0.3))[0]


def check(table, row, term, loss, last, before):
    weights = [last.weight, *([before.weight] if before else [])]
    for prefix, g in zip(
        ("", "deep_"), torch.autograd.grad(loss, weights, retain_graph=True), strict=False
    ):
        assert_gradient(table, row, f"{prefix}gradient_{term}", g)


def assert_among(box, theirs):
    assert np.abs(box[:, None] - theirs.detach().numpy()).max(2).min(1).max() < 0.1


@pytest.mark.parametrize("version", ["", "_v2"])
def test_retinanet(rgb, tmp_path, version):
    model = seeded(f"retinanet_resnet50_fpn{version}", rgb)
    found, table = measured(model, rgb, tmp_path)
    assert_among(found.box[:3], model([as_tensor(rgb)])[0]["boxes"])

    images, _ = model.transform([as_tensor(rgb)])
    levels = [level.detach() for level in model.backbone(images.tensors).values()]
    (anchors,), outputs = model.anchor_generator(images, levels), model.head(levels)
    logits, code = outputs["cls_logits"][0], outputs["bbox_regression"][0]
    box, (score, label) = model.box_coder.decode_single(code, anchors), logits.sigmoid().max(1)
    classify, regress = model.head.classification_head, model.head.regression_head
    groups = [*groups_of(ops.clip_boxes_to_image(box, images.image_sizes[0]), score, label)]
    for row, (own, members) in enumerate(groups):
        wanted, others = functional.one_hot(label[members], 4).float(), members[members != own]
        goal = box[own].detach().expand(len(others), 4)
        by_box = (
            ops.generalized_box_iou_loss(box[others], goal, "sum", eps=0)
            if version
            else (code[others] - model.box_coder.encode_single(goal, anchors[others])).abs().sum()
        )
        by_class = ops.sigmoid_focal_loss(logits[members], wanted, reduction="sum")
        check(
            table,
            row,
            "class",
            by_class,
            classify.cls_logits,
            None if version else classify.conv[-1][0],
        )
        check(table, row, "box", by_box, regress.bbox_reg, None if version else regress.conv[-1][0])
    assert max(len(members) for _, members in groups) > 1


@pytest.mark.parametrize("kind", ["", "_v2", "cascade"])
def test_two_stages(rgb, tmp_path, kind):
    model = seeded(f"fasterrcnn_resnet50_fpn{kind.removeprefix('cascade')}", rgb)
    heads, rpn = model.roi_heads, model.rpn
    stages, usual = [(heads.box_head, heads.box_predictor)], model([as_tensor(rgb)])[0]["boxes"]
    if kind == "cascade":
        heads.box_predictor.bbox_pred = nn.Linear(1024, 4)
        stages = [copy.deepcopy(stages[0]) for _ in range(3)]
        for head, _ in stages:
            head.fc7.reset_parameters()
        heads.box_head, heads.box_predictor = map(nn.ModuleList, zip(*stages, strict=True))
    found, table = measured(model, rgb, tmp_path)
    if kind != "cascade":
        assert_among(found.box[:3], usual)

    images, _ = model.transform([as_tensor(rgb)])
    size, maps = (
        images.image_sizes[0],
        {k: v.detach() for k, v in model.backbone(images.tensors).items()},
    )
    (anchors,), (box,) = rpn.anchor_generator(images, [*maps.values()]), rpn(images, maps)[0]
    objectness, rpn_code = concat_box_prediction_layers(*rpn.head([*maps.values()]))
    every = ops.clip_boxes_to_image(rpn.box_coder.decode_single(rpn_code.detach(), anchors), size)
    anchor = ((box[:, None] - every).abs().sum(2) * 1e3 - objectness.detach().T).argmin(1)
    steps = []
    for number, (head, predictor) in enumerate(stages, 1):
        logits, code = predictor(head(heads.box_roi_pool(maps, [box], [size])))
        code = code.unflatten(1, (-1, 4))
        code = (
            code[torch.arange(len(box)), logits[:, 1:].argmax(1) + 1]
            if code.shape[1] > 1
            else code[:, 0]
        )
        coder = BoxCoder([number * weight for weight in (10, 10, 5, 5)])
        steps.append((box, logits, code, coder))
        box = ops.clip_boxes_to_image(coder.decode_single(code.detach(), box), size)
    score, label = torch.stack([step[1].softmax(1) for step in steps]).mean(0)[:, 1:].max(1)

    def smooth(code, wanted):
        return functional.smooth_l1_loss(code, wanted, reduction="sum", beta=1 / 9)

    for row, (own, members) in enumerate(groups_of(box, score, label, 3)):
        goal, theirs, hidden = (
            box[own].expand(len(members), 4),
            anchor[members],
            rpn.head.conv[-1][0],
        )
        check(
            table,
            row,
            "objectness",
            functional.softplus(-objectness[theirs]).sum(),
            rpn.head.cls_logits,
            hidden,
        )
        by_box = smooth(rpn_code[theirs], rpn.box_coder.encode_single(goal, anchors[theirs]))
        check(table, row, "rpn_box", by_box, rpn.head.bbox_pred, hidden)
        for number, ((head, predictor), (regions, logits, code, coder)) in enumerate(
            zip(stages, steps, strict=True), 1
        ):
            stage, hidden = (
                f"_stage{number}" * (number < len(stages)),
                head[-2] if kind == "_v2" else head.fc7,
            )
            by_class = functional.cross_entropy(
                logits[members], label[members] + 1, reduction="sum"
            )
            check(table, row, f"class{stage}", by_class, predictor.cls_score, hidden)
            by_box = smooth(code[members], coder.encode_single(goal, regions[members]))
            check(table, row, f"box{stage}", by_box, predictor.bbox_pred, hidden)


def test_pickled_weights_and_those_of_other_networks_are_refused(tmp_path):
    (tmp_path / "a.pth").touch()
    with pytest.raises(InputError, match=r"never loaded.*safetensors"):
        open_model("camera", str(tmp_path / "a.pth"))
    save_file({"weight": torch.ones(2)}, tmp_path / "a.safetensors")
    with pytest.raises(InputError, match="not the weights of"):
        open_model("camera", str(tmp_path / "a.safetensors"))
