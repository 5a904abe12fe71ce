"""One small data set in each layout that labelling tools save."""

import json

import cv2
import numpy as np
import pytest

from support import detections
from uq_perception.core.duplicates import near_duplicates, thumbnail
from uq_perception.core.errors import InputError
from uq_perception.core.matching import match
from uq_perception.io.files import read_frame
from uq_perception.io.inputs import open_boxes, split_to_fit_on

PNG = cv2.imencode(".png", np.zeros((100, 200), np.uint8))[1].tobytes()
YOLO = "1 0.25 0.5 0.3 0.4\n"
NAMES = "names: [person, traffic cone]\n"


def voc(box=(20, 30, 80, 70), name="traffic cone", more="", width=200):
    corners = "".join(
        f"<{n}>{v}</{n}>" for n, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=False)
    )
    entry = f"<object><name>{name}</name>{more}<bndbox>{corners}</bndbox></object>" * bool(box)
    return (
        f"<annotation><size><width>{width}</width><height>100</height></size>{entry}</annotation>"
    )


def coco(box=(20, 30, 60, 40), images=("a.png", "b.png")):
    return json.dumps(
        {
            "images": [{"id": n, "file_name": name} for n, name in enumerate(images)],
            "categories": [{"id": 4, "name": "traffic cone"}],
            "annotations": [{"image_id": 0, "category_id": 4, "bbox": box}],
        }
    )


def pictures(folder, train=None):
    return {f"{folder}/a.png": PNG, f"{folder}/b.png": PNG} | (
        {f"{train}/c.png": PNG} if train else {}
    )


LAYOUTS = {
    "Ultralytics": pictures("images/val", "images/train")
    | {"labels/val/a.txt": YOLO, "labels/train/c.txt": YOLO}
    | {
        "data.yaml": "path: /gone\ntrain: images/train\nval: images/val\n"
        "names: {1: traffic cone, 0: x}"
    },
    "Roboflow YOLO": pictures("valid/images", "train/images")
    | {"valid/labels/a.txt": YOLO, "valid/labels/b.txt": "", "train/labels/c.txt": YOLO}
    | {"data.yaml": f"train: ../train/images\nval: ../valid/images\ntest: ../test/images\n{NAMES}"},
    "lists of images": pictures("images")
    | {"labels/a.txt": YOLO, "val.txt": "./images/a.png\r\nC:\\my\\images\\b.png\r\n"}
    | {"data.yaml": f"val: val.txt\n{NAMES}"},
    "LabelImg": pictures(".")
    | {"a.txt": YOLO, "classes.txt": "\ufeffperson\r\ntraffic cone\r\n\r\n"},
    "outlines": pictures("images")
    | {"labels/a.txt": "1 0.1 0.3 0.4 0.5 0.2 0.7", "classes.txt": "person\ntraffic cone"},
    "VOCdevkit": pictures("JPEGImages", "JPEGImages")
    | {"Annotations/a.xml": voc(), "Annotations/b.xml": voc(()), "Annotations/c.xml": voc()}
    | {
        "ImageSets/Main/val.txt": "a\nb",
        "ImageSets/Main/train.txt": "c",
        "ImageSets/Main/x_val.txt": "c 1",
    },
    "VOC beside the images": pictures(".") | {"a.xml": voc(), "b.xml": voc(())},
    "COCO": pictures("val2017", "train2017")
    | {"annotations/instances_val2017.json": coco(), "annotations/captions_val2017.json": "{}"}
    | {"annotations/instances_train2017.json": coco(images=["c.png"])},
    "Roboflow COCO": pictures("valid", "train")
    | {
        "valid/_annotations.coco.json": coco(),
        "train/_annotations.coco.json": coco(images=["c.png"]),
    },
    "Label Studio": pictures("images")
    | {"result.json": coco(images=["images\\a.png", "/data/b.png"])},
}


def saved(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_frames_to_fit_on(tmp_path, layout):
    path = saved(tmp_path, LAYOUTS[layout])
    first, empty = open_boxes(path, "camera", split_to_fit_on(path)).samples
    assert (first.path.name, first.truth.name.tolist()) == ("a.png", ["traffic cone"])
    assert first.truth.box[0] == pytest.approx([20, 30, 80, 70])
    assert (empty.path.name, len(empty.truth.box)) == ("b.png", 0)
    everything = open_boxes(path, "camera", "all").samples
    assert len(everything) == sum(name.endswith("png") for name in LAYOUTS[layout])


def test_a_training_split_is_fitted_on_only_when_asked_for(tmp_path):
    files = pictures("images/train") | {"labels/train/a.txt": YOLO, "data.yaml": NAMES}
    with pytest.raises(InputError, match=r"only a training split.*--split train"):
        split_to_fit_on(saved(tmp_path, files))
    assert len(open_boxes(tmp_path, "camera", "Train").samples) == 2


@pytest.mark.parametrize(
    ("layout", "change", "cause"),
    [
        (
            "LabelImg",
            {"a.txt": "\n2 0.5 0.5 0.1 0.1"},
            r"a.txt, line 2: unknown class 2.*classes.txt",
        ),
        ("LabelImg", {"a.txt": "1 50 50 60 40"}, "a.txt, line 1: .*outside.*in shares"),
        ("LabelImg", {"a.txt": "1 1.5 0.5 0.1 0.1"}, "a.txt: .*outside the 200x100 image"),
        ("LabelImg", {"a.txt": "1 0,5 0,5 0,1 0,1"}, "a.txt, line 1: .*decimal comma"),
        ("LabelImg", {"a.txt": "1 0.5 0.5"}, "a.txt, line 1: expected a class and 4"),
        (
            "Ultralytics",
            {"data.yaml": f"val: gone/val\n{NAMES}"},
            "data.yaml: gone/val is not there",
        ),
        ("Ultralytics", {"data.yaml": "names: {1: a}"}, "data.yaml: .*count from 0"),
        ("Ultralytics", {"data.yaml": "names: {0: a, 1: }"}, "data.yaml: .*class 1 has no name"),
        ("VOCdevkit", {"Annotations/a.xml": voc((300, 9, 320, 20))}, "a.xml: .*outside"),
        ("VOCdevkit", {"Annotations/a.xml": voc((90, 9, 20, 20))}, "a.xml: .*ends before"),
        ("VOCdevkit", {"Annotations/a.xml": voc(width=400)}, "a.xml: says that a.png is 400x100"),
        ("VOCdevkit", {"Annotations/a.xml": voc()[:50]}, "a.xml: not XML"),
        ("VOCdevkit", {"Annotations/z.xml": voc()}, "z.xml: its image is neither"),
        (
            "Label Studio",
            {"result.json": coco((20, 130, 5, 5))},
            "result.json, image a.png: .*outside",
        ),
    ],
)
def test_a_fault_is_named_with_its_file(tmp_path, layout, change, cause):
    with pytest.raises(InputError, match=cause):
        open_boxes(saved(tmp_path, LAYOUTS[layout] | change), "camera", None)


@pytest.mark.parametrize("vague", [voc(more="<difficult>1</difficult>"), voc(name="Dont_Care")])
def test_a_box_in_an_ignore_region_is_not_judged(tmp_path, vague):
    files = pictures(".") | {"a.xml": vague, "b.xml": voc((150, -9, 230, 50))}
    data = open_boxes(saved(tmp_path, files), "camera", None)
    found = detections([[25, 35, 60, 60], [100, 0, 120, 20]], ["Traffic-Cone"] * 2)
    assert match(found, data.samples[0].truth, data).judged.tolist() == [False, True]
    assert data.samples[1].truth.box.tolist() == [[150, 0, 200, 50]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("map.yaml", "Car: [auto, VAN]\nignore: tram"),
        ("map.csv", "Model;Label\r\ncar;auto\r\ncar;van\r\nignore;tram\r\n"),
    ],
)
def test_a_class_map_joins_and_ignores_classes(tmp_path, name, text):
    labels = {
        f"{n}.xml": voc(name=label) for n, label in zip("abc", ("auto", "van", "tram"), strict=True)
    }
    path = saved(tmp_path, pictures(".", ".") | labels | {name: text})
    data, found = (
        open_boxes(path, "camera", None, path / name),
        detections([[20, 30, 80, 70]], ["car"]),
    )
    matches = [match(found, sample.truth, data) for sample in data.samples]
    assert [(m.judged[0], m.iou[0]) for m in matches] == [(True, 1), (True, 1), (False, 0)]
    (path / name).write_text(text.replace("auto", "otto"))
    with pytest.raises(InputError, match=f"{name}: .*no class 'otto'"):
        open_boxes(path, "camera", None, path / name)
    (path / name).write_text("model,label\n" if name.endswith("csv") else "")
    with pytest.raises(InputError, match=f"{name}: maps no class"):
        open_boxes(path, "camera", None, path / name)


def test_neighbouring_frames_stay_together_and_other_photographs_do_not(data):
    clip = sorted(data.glob("kitti_raw/*/*/image_02/data/*"))[:10]
    photographs = sorted((data / "coco_val2017/images").iterdir())[:100]
    groups = near_duplicates(np.stack([thumbnail(read_frame(p).rgb) for p in clip + photographs]))
    assert len(set(groups[:10])) == 1
    assert len(set(groups[10:])) > 97
