"""Arguments and printing that several commands share."""

from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from uq_perception.core.errors import InputError
from uq_perception.core.tasks import Task

if TYPE_CHECKING:
    from uq_perception.core.settings import Settings
    from uq_perception.models.stored import Model


class TaskName(str, Enum):
    camera = "camera"
    lidar = "lidar"
    segmenter = "segmenter"


_MODEL_HELP = (
    "A model folder; for the camera also an ONNX file, torchvision's weights or a DETR checkpoint. "
    "Default: the shipped model."
)

Input = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT", help="A ROS 2 or ROS 1 bag, a KITTI folder, images, clouds or a video."
    ),
]
Out = Annotated[Path, typer.Option(help="The folder to write.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace what an earlier run wrote there.")
]
Config = Annotated[Path | None, typer.Option(help="A YAML file of settings.")]
Runtime = Annotated[
    str | None, typer.Option(help="auto, tensorrt, torch, openvino or onnxruntime.")
]
ImageSize = Annotated[
    str | None, typer.Option(help="The camera's WIDTHxHEIGHT, if not input.image_size.")
]
Only = Annotated[str, typer.Option(help="The pipelines to run.")]
Split = Annotated[str | None, typer.Option(help="Use only this split of the data, or `all`.")]
ModelName = Annotated[str | None, typer.Option(help=_MODEL_HELP, show_default=False)]
FolderName = Annotated[
    str | None, typer.Option(help="A model folder. Default: the shipped model.", show_default=False)
]
Features = Annotated[
    str,
    typer.Option(
        help="The camera's groups, such as metadetect,gradients. Default: those worth their time.",
        show_default=False,
    ),
]
Ensemble = Annotated[
    list[str] | None, typer.Option(help="A further camera model for a deep ensemble; repeat it.")
]
ClassMap = Annotated[Path | None, typer.Option(help="Lines of `model class: label class`.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def load_settings(
    config: Path | None, runtime: str | None, image_size: str | None = None, **models: str | None
) -> "Settings":
    from uq_perception.io.config import read_settings

    changes = {"runtime.name": runtime, "input.image_size": image_size}
    changes |= {f"{task}.model": name for task, name in models.items()}
    return read_settings(config).updated(changes, "the command line")


def load_model(
    task: Task, settings: "Settings", refit: bool, features: str, ensemble: list[str] | None
) -> "Model":
    from uq_perception.core.matching import plain_name
    from uq_perception.models.folder import open_model

    if (features or ensemble) and not (refit and task == "camera"):
        raise InputError(
            "--features and --ensemble are for `fit camera` and `evaluate camera --folds`"
        )
    model = open_model(task, getattr(settings, task).model, with_fit=not refit)
    if not ensemble:
        return model
    members = tuple(open_model(task, name, with_fit=False) for name in ensemble)
    for name, member in zip(ensemble, members, strict=True):
        if [*map(plain_name, member.manifest.classes)] != [
            *map(plain_name, model.manifest.classes)
        ]:
            raise InputError(f"{name}: a member of an ensemble needs the model's classes, in order")
    return replace(model, members=members)


def print_table(header: list[str], rows: list[list[Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in header), box=None)
    for row in rows:
        table.add_row(*map(str, row))
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)
