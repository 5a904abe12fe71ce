"""Recognising what a path holds."""

from pathlib import Path

from uq_perception.core.errors import InputError
from uq_perception.core.labels import DataSet, Labels
from uq_perception.core.tasks import Task
from uq_perception.io import coco, kitti
from uq_perception.io.bags import Bag, is_bag
from uq_perception.io.drives import VIDEO_SUFFIXES, Video, open_drive
from uq_perception.io.files import require
from uq_perception.io.source import Source


def open_source(path: Path) -> Source:
    require(path)
    if is_bag(path):
        return Bag(path)
    return (
        Video(path)
        if path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES
        else open_drive(path)
    )


def open_boxes(path: Path, task: Task, split: str | None) -> DataSet[Labels]:
    """A data set of labelled boxes for the camera or the lidar."""
    require(path)
    if root := kitti.find_root(path):
        data = kitti.open_kitti(path, root, task, split)
    elif task == "camera" and (annotations := coco.find_annotations(path, split)):
        data = coco.open_coco(annotations)
    else:
        formats = "a KITTI object folder" + (" or COCO annotations" if task == "camera" else "")
        raise InputError(f"{path}: not {formats}")
    if not data.samples:
        raise InputError(f"{path}: has no {task} frames")
    return data
