"""Images with masks: images/ beside labels/, or KITTI's layout with semantic/ and anomaly/."""

from pathlib import Path

import numpy as np
from PIL import Image

from uq_perception.core.errors import InputError
from uq_perception.core.labels import VOID, DataSet, Sample
from uq_perception.core.types import Array
from uq_perception.io import kitti
from uq_perception.io.files import IMAGE_SUFFIXES, list_files, read_table, require

ANOMALY_CLASSES = ("known", "anomaly")

_VOID_NAMES = ("void", "unlabelled", "unlabeled", "ignore")


def open_images(path: Path, split: str | None) -> DataSet[None]:
    """Just the images: of one split, or of all."""
    require(path)
    if root := kitti.find_root(path):
        chosen = kitti.select_frames(root, list_files(root / "image_2", IMAGE_SUFFIXES), split)
        samples = [Sample(file, info.drive, None) for file, info in chosen]
    else:
        parts = (
            [path / split] if split else [path, *sorted(f.parent for f in path.glob("*/images"))]
        )
        folders = [part / "images" if (part / "images").is_dir() else part for part in parts]
        samples = [
            Sample(f, f.stem, None)
            for folder in folders
            for f in list_files(folder, IMAGE_SUFFIXES)
        ]
    if not samples:
        raise InputError(f"{path}: no images" + (f" in the split {split!r}" if split else ""))
    return DataSet(path.resolve().name, (), samples)


def open_masks(path: Path, split: str | None, *, anomalies: bool = False) -> DataSet[Path]:
    """Each sample's truth is the path of its mask. Void classes are named ""."""
    images = open_images(path, split)
    kitti_folder = "anomaly" if anomalies else "semantic"
    samples = []
    for image in images.samples:
        folder = kitti_folder if image.path.parent.name == "image_2" else "labels"
        mask = image.path.parent.parent / folder / f"{image.path.stem}.png"
        if not mask.is_file():
            raise InputError(f"{image.path}: its mask {mask} is missing")
        samples.append(Sample(image.path, image.drive, mask))
    return DataSet(images.name, ANOMALY_CLASSES if anomalies else _read_classes(path), samples)


def read_mask(
    path: Path, size: tuple[int, ...], theirs: tuple[str, ...], ours: tuple[str, ...]
) -> Array:
    """A mask of the classes `theirs` as indices into `ours`, with VOID for all others."""
    try:
        mask = np.asarray(Image.open(path, formats=["PNG"]))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a readable PNG image") from error
    if mask.shape != size[:2]:
        raise InputError(
            f"{path}: expected one channel of {size[:2]}, like its image, found {mask.shape}"
        )
    if (strange := mask[(mask >= len(theirs)) & (mask != VOID)]).size:
        raise InputError(
            f"{path}: has the value {strange[0]}; expected 0 to {len(theirs) - 1}, or {VOID}"
        )
    table = np.full(VOID + 1, VOID, np.uint8)
    table[: len(theirs)] = [ours.index(name) if name in ours else VOID for name in theirs]
    return table[mask.astype(np.uint8)]


def _read_classes(path: Path) -> tuple[str, ...]:
    beside, above = path / "classes.tsv", path.resolve().parent / "classes.tsv"
    table = above if above.exists() and not beside.exists() else beside
    names: dict[int, str] = {}
    for row in read_table(table, ["id", "name"]):
        if not row["id"].isdecimal() or int(row["id"]) > VOID or int(row["id"]) in names:
            raise InputError(f"{table}: the id {row['id']!r} is repeated or not from 0 to {VOID}")
        names[int(row["id"])] = "" if row["name"].lower() in _VOID_NAMES else row["name"].lower()
    return tuple(
        names.get(index, "") for index in range(max(names.keys() - {VOID}, default=-1) + 1)
    )
