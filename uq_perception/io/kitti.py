"""KITTI's object layout: image_2, velodyne, calib and label_2, and an optional frames.tsv."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uq_perception.core.errors import InputError
from uq_perception.core.labels import KITTI_MIN_HEIGHT, DataSet, Labels, Sample
from uq_perception.core.rig import Rig
from uq_perception.core.tasks import Task
from uq_perception.core.types import Array
from uq_perception.io.files import (
    IMAGE_SUFFIXES,
    SCAN_SUFFIXES,
    list_files,
    numbers,
    read_rows,
    read_table,
)
from uq_perception.io.labelled import image_labels, image_size

_UNLABELLED = "Dontcare"


@dataclass(frozen=True)
class FrameInfo:
    drive: str
    all_round: bool = False


@dataclass(frozen=True)
class KittiCalibration:
    """rectified_from_lidar: (4, 4), into the frame that KITTI's labels use."""

    projection: Array
    rectified_from_lidar: Array

    def rig(self, image: Path | None) -> Rig:
        intrinsics = self.projection[:, :3]
        camera_from_lidar = self.rectified_from_lidar.copy()
        camera_from_lidar[:3, 3] += np.linalg.solve(intrinsics, self.projection[:, 3])
        if image is None:
            return Rig(intrinsics, camera_from_lidar, tuple(2 * intrinsics[:2, 2].astype(int)))
        return Rig(intrinsics, camera_from_lidar, image_size(image))


def find_root(path: Path) -> Path | None:
    """The folder that holds image_2 or velodyne."""
    folders = (path, path / "training", path / "testing")
    return next((f for f in folders if (f / "image_2").is_dir() or (f / "velodyne").is_dir()), None)


@dataclass(frozen=True)
class KittiLabels:
    path: Path
    root: Path
    task: Task

    @property
    def splits(self) -> list[str]:
        rows = _frame_rows(self.root).values()
        listed = [file.stem for file in list_files(_top(self.root) / "ImageSets", [".txt"])]
        return [*dict.fromkeys(row.get("split", "") for row in rows), *listed]

    def open(self, split: str | None) -> DataSet[Labels]:
        return _open_kitti(self.path, self.root, self.task, split)


def _open_kitti(path: Path, root: Path, task: Task, split: str | None) -> DataSet[Labels]:
    images = {file.stem: file for file in list_files(root / "image_2", IMAGE_SUFFIXES)}
    label_files = {file.stem: file for file in list_files(root / "label_2", [".txt"])}
    files = list_files(root / "velodyne", SCAN_SUFFIXES) if task == "lidar" else [*images.values()]
    samples = []
    for file, info in select_frames(root, files, split):
        label_file = label_files.get(file.stem, root / "label_2" / f"{file.stem}.txt")
        names, values = _read_objects(label_file)
        if task == "lidar":
            calibration = read_calibration(root / "calib" / f"{file.stem}.txt")
            labels = _lidar_labels(names, values, calibration, images.get(file.stem), info)
        else:
            size, vague = image_size(file), [False] * len(names)
            labels = image_labels(names.tolist(), values[:, 3:7], vague, size, str(label_file))
        samples.append(Sample(file, info.drive, labels))
    # A class that no label names may not have been labelled at all, so it judges no box.
    found = {str(name) for sample in samples for name in sample.truth.name}
    return DataSet(path.resolve().name, tuple(sorted(found)), samples, root / "label_2")


def select_frames(root: Path, files: list[Path], split: str | None) -> list[tuple[Path, FrameInfo]]:
    """The files of a split, by frames.tsv or ImageSets."""
    top, rows = _top(root), _frame_rows(root)
    if rows and (unlisted := [file for file in files if _frame_key(file.stem) not in rows]):
        raise InputError(f"{top / 'frames.tsv'}: no row for frame {unlisted[0].stem}")
    if split is not None:
        wanted = {key for key, row in rows.items() if row.get("split", "").lower() == split.lower()}
        if not wanted and (listing := top / "ImageSets" / f"{split}.txt").exists():
            wanted = {_frame_key(cells[0]) for _, cells in read_rows(listing)}
        if not wanted:
            raise InputError(f"{top}: neither frames.tsv nor ImageSets has a split {split!r}")
        files = [file for file in files if _frame_key(file.stem) in wanted]
    chosen = [(file, rows.get(_frame_key(file.stem), {})) for file in files]
    return [
        (file, FrameInfo(row.get("drive", "").lower(), row.get("labelled_deg") == "360"))
        for file, row in chosen
    ]


def read_matrices(path: Path, shapes: dict[str, tuple[int, int]]) -> list[Array]:
    """The named matrices of a calibration file, each in the corner of a 4x4 identity."""
    rows = {cells[0].rstrip(":").lower(): (line, cells[1:]) for line, cells in read_rows(path)}
    matrices = []
    for name, (height, width) in shapes.items():
        if name.lower() not in rows:
            raise InputError(f"{path}: no line for {name}")
        line, cells = rows[name.lower()]
        where = f"{path}, line {line}"
        if len(cells) != height * width:
            raise InputError(f"{where}: expected {height * width} numbers, found {len(cells)}")
        matrices.append(np.eye(4))
        matrices[-1][:height, :width] = numbers(cells, where).reshape(height, width)
        if width > 1 and np.linalg.matrix_rank(matrices[-1]) < 4:
            raise InputError(f"{where}: {name} cannot be inverted")
    return matrices


def read_calibration(path: Path) -> KittiCalibration:
    shapes = {"P2": (3, 4), "R0_rect": (3, 3), "Tr_velo_to_cam": (3, 4)}
    projection, rectify, camera_from_lidar = read_matrices(path, shapes)
    return KittiCalibration(projection[:3], rectify @ camera_from_lidar)


def calibration_text(rig: Rig) -> str:
    projection = rig.intrinsics @ np.eye(3, 4)
    matrices = {f"P{camera}": projection for camera in range(4)} | {
        "R0_rect": np.eye(3),
        "Tr_velo_to_cam": rig.camera_from_lidar[:3],
        "Tr_imu_to_velo": np.eye(3, 4),
    }
    return "".join(
        f"{name}: {' '.join(f'{value:.9e}' for value in matrix.flat)}\n"
        for name, matrix in matrices.items()
    )


def label_line(
    name: str, box: Array, image_box: Array, truncation: float, occlusion: int, rig: Rig
) -> str:
    """A lidar box as a line of label_2, for the calibration of `calibration_text`."""
    x, y, z, length, width, height, yaw = box
    bottom = (rig.camera_from_lidar @ [x, y, z - height / 2, 1])[:3]
    heading = rig.camera_from_lidar[:3, :3] @ [np.cos(yaw), np.sin(yaw), 0]
    rotation = np.arctan2(-heading[2], heading[0])
    alpha = (rotation - np.arctan2(bottom[0], bottom[2]) + np.pi) % (2 * np.pi) - np.pi
    values = (alpha, *image_box, height, width, length, *bottom, rotation)
    return f"{name} {truncation:.2f} {occlusion} {' '.join(f'{v:.3f}' for v in values)}\n"


def _top(root: Path) -> Path:
    return root.resolve().parent if root.resolve().name in ("training", "testing") else root


def _frame_rows(root: Path) -> dict[str, dict[str, str]]:
    table = _top(root) / "frames.tsv"
    rows = read_table(table, ["frame", "drive"]) if table.exists() else []
    return {_frame_key(row["frame"]): row for row in rows}


def _frame_key(name: str) -> str:
    return name.lstrip("0")  # spreadsheets drop leading zeros


def _read_objects(path: Path) -> tuple[Array, Array]:
    """Class names, and (objects, 14): truncation, occlusion, alpha, box, h w l, x y z, rotation."""
    names, values = [], []
    for line, cells in read_rows(path):
        where = f"{path}, line {line}"
        if len(cells) not in (15, 16):  # result files add a score
            raise InputError(f"{where}: expected 15 columns, found {len(cells)}")
        row = numbers(cells[1:15], where)
        if not row[1].is_integer() or row[5] < row[3] or row[6] < row[4]:
            raise InputError(f"{where}: the occlusion or the image box is not in KITTI's order")
        names.append(cells[0].capitalize())
        values.append(row)
    return np.array(names, dtype=str), np.array(values).reshape(-1, 14)


def _lidar_labels(
    names: Array, values: Array, calibration: KittiCalibration, image: Path | None, info: FrameInfo
) -> Labels:
    unlabelled = names == _UNLABELLED
    truncation, occlusion, _, _, top, _, bottom, h, w, length, x, y, z, turn = values[~unlabelled].T
    to_lidar = np.linalg.inv(calibration.rectified_from_lidar)
    centre = to_lidar @ np.stack([x, y - h / 2, z, np.ones_like(x)])
    heading = to_lidar[:3, :3] @ np.stack([np.cos(turn), np.zeros_like(turn), -np.sin(turn)])
    return Labels(
        name=names[~unlabelled],
        box=np.stack([*centre[:3], length, w, h, np.arctan2(heading[1], heading[0])], axis=1),
        hard=(bottom - top < KITTI_MIN_HEIGHT) | (occlusion > 1) | (truncation > 0.3),
        regions=values[unlabelled, 3:7],
        region_class=np.full(unlabelled.sum(), ""),
        rig=calibration.rig(image),
        all_round=info.all_round,
    )
