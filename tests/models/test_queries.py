"""DETR and RT-DETR, as checkpoints and as ONNX files, against `transformers` and autograd."""

import numpy as np
import pytest
import torch
import transformers
from torch.nn import functional
from torchvision import ops

from detectors import assert_gradient, export
from uq_perception.core.settings import RuntimeSettings
from uq_perception.models.folder import open_model
from uq_perception.pipelines.camera import CameraPipeline


def small_detr():
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 8, 16, 16], depths=[1] * 4, out_features=["stage4"]
    )
    sizes = {
        f"{part}_{key}": value
        for part in ("encoder", "decoder")
        for key, value in (("layers", 1), ("ffn_dim", 32))
    }
    # As many queries as a grid has cells, so that it must not be taken for one.
    config = transformers.DetrConfig(
        backbone_config=backbone, num_labels=3, d_model=32, num_queries=12, init_std=0.15, **sizes
    )
    model = transformers.DetrForObjectDetection(config)
    return (
        model,
        model.class_labels_classifier,
        model.model.decoder.layernorm,
        model.bbox_predictor.layers,
    )


def small_rtdetr():
    backbone = transformers.RTDetrResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16, 16, 16], depths=[1] * 4, out_indices=[2, 3, 4]
    )
    config = transformers.RTDetrConfig(
        backbone_config=backbone,
        num_labels=3,
        encoder_in_channels=[16] * 3,
        decoder_in_channels=[32] * 3,
        **dict.fromkeys(
            ["encoder_hidden_dim", "encoder_ffn_dim", "d_model", "decoder_ffn_dim"], 32
        ),
        decoder_layers=2,
        num_queries=60,
    )
    model = transformers.RTDetrForObjectDetection(config)
    decoder = model.model.decoder
    with torch.no_grad():
        decoder.bbox_embed[-1].layers[2].weight.normal_(0, 1)
        decoder.bbox_embed[-1].layers[2].bias[2:] = 2
        decoder.class_embed[-1].weight.normal_(0, 0.1)
        for module in model.modules():  # or all cells would look alike, and tie
            if isinstance(module, torch.nn.Conv2d):
                torch.nn.init.kaiming_normal_(module.weight, a=0.5)
    return (
        model,
        decoder.class_embed[-1],
        decoder.layers[-1].final_layer_norm,
        decoder.bbox_embed[-1].layers,
    )


class Exported(torch.nn.Module):
    """With DETR's padding mask as its second input, or with the choice of RT-DETR's authors."""

    def __init__(self, model, form):
        super().__init__()
        self.model, self.form = model, form

    def forward(self, image, second=None):
        outputs = self.model(image, second if self.form == "masked" else None)
        if self.form != "listed":
            return outputs.logits, outputs.pred_boxes
        score, best = outputs.logits.sigmoid().flatten(1).topk(30)
        boxes = ops.box_convert(outputs.pred_boxes, "cxcywh", "xyxy") * second.repeat(1, 2)[:, None]
        return best % 3, boxes.gather(1, (best // 3)[..., None].expand(-1, -1, 4)), score


@pytest.mark.parametrize(
    ("make", "form"),
    [
        (small_detr, "checkpoint"),
        (small_detr, "masked"),
        (small_detr, "old"),
        (small_rtdetr, "plain"),
        (small_rtdetr, "listed"),
    ],
)
def test_boxes_and_both_layers_gradients_are_those_of_transformers(inputs, tmp_path, make, form):
    torch.manual_seed(0)
    model, classify, norm, regress = make()
    with torch.no_grad():
        norm.weight.uniform_(0.5, 1.5)
        norm.bias.normal_(0, 0.2)
    model.eval()
    if form == "checkpoint":
        model.save_pretrained(path := tmp_path)
    else:
        second = {"masked": [torch.ones(1, 96, 128).long()], "listed": [torch.tensor([[128, 96]])]}
        example = (torch.rand(1, 3, 96, 128), *second.get(form, []))
        options = {"input_names": ["images", "orig_target_sizes"]} if form == "listed" else {}
        options |= {"opset_version": 14} if form == "old" else {}
        path = export(Exported(model, form).eval(), tmp_path / "a.onnx", example, **options)
    runtime = RuntimeSettings(
        name="torch" if form == "checkpoint" else "onnxruntime", device="cpu", precision="fp32"
    )
    pipeline = CameraPipeline(open_model("camera", str(path)), runtime, "both_layers")
    found, table = pipeline.measure(frame := inputs["camera"])

    outputs = model(pipeline.detector.prepare(torch.tensor(frame.rgb))[0])
    logits, centred = outputs.logits[0], outputs.pred_boxes[0]
    corners, softmax = ops.box_convert(centred, "cxcywh", "xyxy"), make is small_detr
    score, label = (logits.softmax(1)[:, :-1] if softmax else logits.sigmoid()).max(1)
    kept = ops.batched_nms(corners, score, label, 0.5)[:10]
    expected = corners[kept].detach().clamp(0, 1).numpy() * np.tile(frame.rgb.shape[1::-1], 2)
    np.testing.assert_allclose(found.box[:10], expected, atol=0.1)

    with_others = 0
    for row, own in enumerate(kept):
        iou = ops.box_iou(corners, corners[own, None])[:, 0].detach()
        (members,) = torch.where((iou > 0.5) & (label == label[own]) & (score > 0.01))
        others = members[members != own]
        with_others += len(others)
        if softmax:
            by_class = functional.cross_entropy(logits[members], label[members], reduction="sum")
        else:
            wanted = functional.one_hot(label[members], 3)
            target = wanted * iou[members, None]
            weight = 0.75 * logits[members].sigmoid().detach() ** 2 * (1 - wanted) + target
            by_class = functional.binary_cross_entropy_with_logits(
                logits[members], target, weight, reduction="sum"
            )
        losses = {
            "class": by_class,
            "l1": (centred[others] - centred[own].detach()).abs().sum(),
            "giou": ops.generalized_box_iou_loss(
                corners[others], corners[own].detach(), "sum", eps=0
            ),
        }
        for term, loss in losses.items():
            layers = (classify, norm) if term == "class" else (regress[2], regress[1])
            last, before = torch.autograd.grad(loss, [x.weight for x in layers], retain_graph=True)
            assert_gradient(table, row, f"gradient_{term}", last)
            assert_gradient(table, row, f"deep_gradient_{term}", before)
    assert with_others
