from pathlib import Path
from typing import Annotated

import typer

from uq_perception.cli import options


def fit(
    task: options.TaskName,
    datasets: Annotated[
        list[Path], typer.Argument(help="KITTI or COCO labels; for the segmenter, ordinary images.")
    ],
    out: options.Out,
    model: options.ModelName = None,
    split: options.Split = None,
    generic: Annotated[
        bool, typer.Option("--generic", help="Mark it as meant for other people's sensors.")
    ] = False,
    config: options.Config = None,
    runtime: options.Runtime = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fit a detector's meta models, or a segmenter's threshold for unknown objects."""
    from uq_perception.io.output import output_folder
    from uq_perception.jobs.fit import fit
    from uq_perception.models.folder import open_model

    settings = options.load_settings(config, runtime, **{task.value: model})
    base = open_model(task.value, getattr(settings, task.value).model, with_fit=False)
    with output_folder(out, overwrite=overwrite, inputs=datasets) as folder:
        fit(base, datasets, folder, settings, split=split, generic=generic)
    print(out)
