"""COCO's detection format."""

import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, StringConstraints, ValidationError

from uq_perception.core.errors import InputError
from uq_perception.core.labels import DataSet, Labels, Sample
from uq_perception.core.settings import first_problem
from uq_perception.io.files import list_files, read_text

_Side = Annotated[FiniteFloat, Field(ge=0)]


class _Image(BaseModel):
    id: int | str
    file_name: str


class _Category(BaseModel):
    id: int | str
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, _Side, _Side]
    iscrowd: bool = False


class _Instances(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def find_annotations(path: Path, split: str | None) -> Path | None:
    if path.is_file():
        files = [path] * (path.suffix.lower() == ".json")
    else:
        files = list_files(path, [".json"]) + list_files(path / "annotations", [".json"])
        files = [file for file in files if file.name.startswith("instances")] or files
    if files and split is not None:
        files = [file for file in files if split.lower() in file.stem.lower()]
        if not files:
            raise InputError(f"{path}: no annotation file has the split {split!r} in its name")
    if len(files) > 1:
        raise InputError(f"{path}: has {len(files)} annotation files; name one, such as {files[0]}")
    return files[0] if files else None


def open_coco(path: Path) -> DataSet[Labels]:
    try:
        content = _Instances.model_validate_json(read_text(path))
    except ValidationError as error:
        raise InputError(f"{path}: not COCO's format: {first_problem(error)}") from error
    names = {str(c.id): unicodedata.normalize("NFC", c.name) for c in content.categories}
    by_image = defaultdict(list)
    for annotation in content.annotations:
        if str(annotation.category_id) not in names:
            raise InputError(f"{path}: a box has the unlisted category {annotation.category_id}")
        by_image[str(annotation.image_id)].append(annotation)

    root = path.resolve().parent
    root = root.parent if root.name == "annotations" else root
    subset = path.stem.rpartition("_")[2]
    folders = (root / "images", root / subset, root / "images" / subset, root)
    samples = []
    for image in content.images:
        file = next((f / image.file_name for f in folders if (f / image.file_name).is_file()), None)
        if file is None:
            raise InputError(f"{path}: its image {image.file_name} is not in {folders[0]}")
        samples.append(
            Sample(file, image.file_name, _labels(by_image.pop(str(image.id), []), names))
        )
    if by_image:
        raise InputError(f"{path}: a box has the unlisted image {next(iter(by_image))}")
    return DataSet(root.name, tuple(names.values()), samples)


def _labels(annotations: list[_Annotation], names: dict[str, str]) -> Labels:
    box = np.array([a.bbox for a in annotations]).reshape(-1, 4)
    box[:, 2:] += box[:, :2]
    name = np.array([names[str(a.category_id)] for a in annotations], str)
    crowd = np.array([a.iscrowd for a in annotations], bool)
    return Labels(name[~crowd], box[~crowd], crowd[~crowd], box[crowd], name[crowd])
