"""ONNX files of the one-stage families, against the torch models that they were exported from."""

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torchvision import ops

from detectors import CLASSES, SIZE, OneStage, assert_gradient, export, joined
from support import SHARED
from uq_perception.core.errors import InputError
from uq_perception.core.proposals import Limits
from uq_perception.core.settings import RuntimeSettings
from uq_perception.core.types import Frame
from uq_perception.models.folder import open_model
from uq_perception.pipelines.camera import CameraPipeline

PLAIN = RuntimeSettings(name="onnxruntime")
FORMS = [
    *((family, form) for family in ("yolov3", "yolov5", "yolox") for form in ("decoded", "raw")),
    *(("yolov8", "decoded"), ("nanodet", "raw"), ("nanodet_plus", "raw")),
]
BGR_MEAN, BGR_STD = np.array([103.53, 116.28, 123.675]), np.array([57.375, 57.12, 58.395])


def pipeline_of(path, features="", settings=PLAIN):
    return CameraPipeline(open_model("camera", str(path)), settings, features)


def usual_input(family, rgb, size):
    """As each family's own demo does it. Also the scale and the padding to undo."""
    if family == "nanodet_plus":
        image = (cv2.resize(rgb, size[::-1])[..., ::-1] - BGR_MEAN) / BGR_STD
        return image, np.divide(size[::-1], rgb.shape[1::-1]), (0, 0)
    scale = min(size[0] / rgb.shape[0], size[1] / rgb.shape[1])
    whole = int if family in ("yolox", "nanodet") else round
    width, height = (whole(side * scale + 1e-9) for side in rgb.shape[1::-1])
    left, top = (0, 0) if family == "yolox" else ((size[1] - width) // 2, (size[0] - height) // 2)
    image = np.full((*size, 3), 0 if family == "nanodet" else 114, float)
    how = cv2.INTER_AREA if family == "nanodet" else cv2.INTER_LINEAR
    image[top : top + height, left : left + width] = cv2.resize(
        rgb, (width, height), interpolation=how
    )
    forms = {"yolox": image[..., ::-1], "nanodet": (image[..., ::-1] - BGR_MEAN) / BGR_STD}
    gains = (scale, scale) if whole is int else np.divide((width, height), rgb.shape[1::-1])
    return forms.get(family, image / 255), gains, (left, top)


def as_batch(image):
    return torch.tensor(image.transpose(2, 0, 1).copy())[None]


def usual_boxes(box, scores, rgb, scale, padding, iou=0.5):
    """The rows that suppression keeps, and their boxes in the image."""
    score, label = scores.max(1)
    (above,) = torch.where(score > 0.01)
    kept = above[ops.batched_nms(box[above], score[above], label[above], iou)]
    placed = (box[kept].detach().numpy() - np.tile(padding, 2)) / np.tile(scale, 2)
    return kept, placed.clip(0, [*rgb.shape[1::-1]] * 2)


@pytest.mark.parametrize(("family", "form"), FORMS)
def test_boxes_and_both_layers_gradients_are_those_of_the_torch_model(
    inputs, tmp_path, family, form
):
    model = OneStage(family, form)
    pipeline = pipeline_of(export(model, tmp_path / "my model (1).ONNX"), "both_layers")
    assert pipeline.detector.layout.family == family
    model.double()
    # The last crop fills the input, so that no scores tie, as they do on padding.
    for crop in (np.s_[:, 100:330], np.s_[60:, :], np.s_[:, 100:676]):
        rgb = np.ascontiguousarray(inputs["camera"].rgb[crop])
        image, scale, padding = usual_input(family, rgb, SIZE)
        rows = joined(model.rows(as_batch(image)))
        scores = rows["class"].sigmoid() * rows.get("objectness", torch.tensor(torch.inf)).sigmoid()
        _, every = usual_boxes(rows["box"], scores, rgb, scale, padding, iou=1)
        found, table = pipeline.measure(Frame(rgb))
        assert np.abs(found.box[:, None] - every).max(2).min(1).max() < 0.1
    kept, boxes = usual_boxes(rows["box"], scores, rgb, scale, padding)
    np.testing.assert_allclose(found.box[:12], boxes[:12], atol=0.1)

    score, label = scores.max(1)
    with_others = 0
    for row, own in enumerate(kept[:12]):
        goal, level = rows["box"][own].detach(), int(rows["level"][own])
        alike = (ops.box_iou(rows["box"], goal[None])[:, 0] > 0.5) & (label == label[own])
        (members,) = torch.where(alike & (score > 0.01) & (rows["level"][:, 0] == level))
        with_others += len(members) > 1
        chosen = {key: column[members] for key, column in rows.items()}
        for term, loss in model.losses(chosen, members != own, goal, label[own]).items():
            last, seen, before = model.layers_of(term, level)
            first, second = torch.autograd.grad(loss, (last, before), retain_graph=True)
            assert_gradient(table, row, f"gradient_{term}", first[seen])
            assert_gradient(table, row, f"deep_gradient_{term}", second)
    assert with_others


def real_rows(name, outputs):
    """Boxes and scores as the two projects' demos decode them."""
    strides = torch.cat([torch.full(((416 // s) ** 2, 1), s) for s in (8, 16, 32)])
    cells = torch.cat(
        [torch.cartesian_prod(*[torch.arange(416 // s)] * 2).flip(1) for s in (8, 16, 32)]
    )
    outputs = [torch.tensor(output[0]) for output in outputs]
    if name == "yolox":
        (rows,) = outputs
        centred = torch.cat([rows[:, :2] + cells, rows[:, 2:4].exp()], 1) * strides
        return ops.box_convert(centred, "cxcywh", "xyxy"), rows[:, 4:5] * rows[:, 5:]
    sides = torch.cat(outputs[3:]).view(-1, 4, 8).softmax(2) @ torch.arange(8.0) * strides
    centre = cells * strides + (strides - 1) / 2
    return torch.cat([centre - sides[:, :2], centre + sides[:, 2:]], 1), torch.cat(outputs[:3])


@pytest.fixture(params=["yolox_nano", "nanodet_m_416"])
def real_file(request, data):
    return SHARED / "models" / f"{request.param}.onnx"


def test_real_files_give_their_usual_boxes_at_any_aspect_ratio(real_file, data):
    from uq_perception.io.files import read_frame

    family, pipeline = (
        real_file.stem.split("_")[0],
        pipeline_of(real_file, "all", RuntimeSettings(device="cpu")),
    )
    assert pipeline.model.manifest.classes[:3] == ["person", "bicycle", "car"]
    assert len(pipeline.detector.deep_terms) == 3
    session = onnxruntime.InferenceSession(real_file)
    street = read_frame(sorted((data / "kitti_object/training/image_2").iterdir())[3]).rgb
    for rgb in (street, street[:, 400:651], cv2.resize(street[:, 300:967], (1921, 1081))):
        image, scale, padding = usual_input(family, rgb, (416, 416))
        outputs = session.run(None, {session.get_inputs()[0].name: as_batch(image).float().numpy()})
        _, boxes = usual_boxes(*real_rows(family, outputs), rgb, scale, padding)
        found = pipeline(Frame(rgb))
        assert found.calibration == "none"
        np.testing.assert_allclose(found.box[:8], boxes[:8], atol=0.1)


def test_fixed_shapes_give_the_same_features_in_every_group(real_file, inputs):
    pipeline = pipeline_of(real_file, "all, mirror")
    _, trimmed = pipeline.measure(inputs["camera"])
    pipeline.limits = pipeline._members[0].limits = Limits(padded=True)
    _, padded = pipeline.measure(inputs["camera"])
    np.testing.assert_allclose(padded.features, trimmed.features, rtol=2e-3, atol=2e-3)


def in_fp16(model, path):
    export(model.half(), path, (torch.zeros(1, 3, *SIZE).half(),))
    model.float()


def of_any_size(model, path):
    export(model, path, input_names=["x"], dynamic_axes={"x": {0: "n", 2: "h", 3: "w"}})
    with_metadata(path, imgsz=str([*SIZE]))


def channels_last(model, path):
    class Permuted(torch.nn.Sequential):
        def forward(self, x):
            return super().forward(x.permute(0, 3, 1, 2))

    export(Permuted(model).eval(), path, (torch.zeros(1, *SIZE, 3),))


def weights_beside(model, path):
    onnx.save(onnx.load(export(model, path)), path, save_as_external_data=True, size_threshold=0)


def with_metadata(path, **entries):
    content = onnx.load(path)
    onnx.helper.set_model_props(content, entries)
    onnx.save(content, path)


@pytest.mark.parametrize("save", [in_fp16, of_any_size, channels_last, weights_beside])
def test_every_way_of_saving_gives_the_same_table(inputs, tmp_path, save):
    model = OneStage("yolov8", "decoded").half().float()
    export(model, tmp_path / "plain.onnx")
    save(model, tmp_path / "other.onnx")
    plain, other = (
        pipeline_of(tmp_path / name, "both_layers").measure(inputs["camera"])[1]
        for name in ("plain.onnx", "other.onnx")
    )
    assert other.names == plain.names
    np.testing.assert_allclose(other.features[:9], plain.features[:9], rtol=0.02, atol=0.01)


def test_names_come_from_the_metadata_or_a_short_manifest(tmp_path):
    path = export(OneStage("yolov8", "decoded"), tmp_path / "a.onnx")
    assert open_model("camera", str(path)).manifest.classes[-1] == "class_4"
    with_metadata(path, names=str(dict(enumerate(["it's", *"bcde"]))))
    assert open_model("camera", str(path)).manifest.classes[0] == "it's"
    (short := tmp_path / "a.uq.yaml").write_text("Names: [v, w, x, y, 7]\r\nColor: BGR\r\n")
    manifest = open_model("camera", str(path)).manifest
    assert (manifest.classes[-1], manifest.processing.image.colour) == ("7", "bgr")
    for text, cause in (
        ("classes: [v]", "names 1 classes, but the network has 5"),
        ("valeus: raw", "valeus"),
    ):
        short.write_text(text)
        with pytest.raises(InputError, match=f"a.uq.yaml: {cause}"):
            open_model("camera", str(path))


class Suppressing(torch.nn.Sequential):
    def forward(self, x):
        rows = super().forward(x)[0].T
        box, (score, label) = ops.box_convert(rows[:, :4], "cxcywh", "xyxy"), rows[:, 4:].max(1)
        kept = ops.nms(box + 1000 * label[:, None], score, 0.5)
        return torch.cat([box, score[:, None], label[:, None].float()], 1)[kept][None]


@pytest.mark.parametrize("kind", ["picks the boxes", "quantised"])
def test_a_head_out_of_reach_is_reported_and_the_rest_still_works(inputs, tmp_path, caplog, kind):
    from onnxruntime.quantization import QuantType, quantize_dynamic

    model = OneStage("yolov8", "decoded")
    plain, path = export(model, tmp_path / "plain.onnx"), tmp_path / "other.onnx"
    if kind == "quantised":
        quantize_dynamic(plain, path, weight_type=QuantType.QUInt8)
    else:
        export(Suppressing(model).eval(), path)
    pipeline = pipeline_of(path, "all", RuntimeSettings(device="cpu"))
    assert kind in caplog.text
    assert "context" in pipeline.feature_sets
    assert "gradients" not in pipeline.feature_sets
    found, expected = pipeline(inputs["camera"]), pipeline_of(plain)(inputs["camera"])
    assert np.abs(found.box - expected.box[0]).max(1).min() < (20 if kind == "quantised" else 0.1)
    with pytest.raises(InputError, match="no group 'gradients'"):
        pipeline_of(path, "gradients")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no graph"),
        (b"version https://git-lfs", "not a whole ONNX"),
        (None, "no detector family"),
    ],
)
def test_a_file_that_is_no_detector_is_named(tmp_path, content, cause):
    path = export(torch.nn.Conv2d(3, CLASSES, 1), tmp_path / "a.onnx")
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=f"a.onnx: .*{cause}"):
        open_model("camera", str(path))
