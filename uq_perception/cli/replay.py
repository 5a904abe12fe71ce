from typing import Annotated

import typer

from uq_perception.cli import options
from uq_perception.core.tasks import ALL_TASKS, parse_tasks


def replay(
    path: options.Input,
    out: options.Out,
    only: options.Only = ALL_TASKS,
    camera: options.ModelName = None,
    lidar: options.FolderName = None,
    segmenter: options.FolderName = None,
    config: options.Config = None,
    runtime: options.Runtime = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Stop after this many frames of each sensor.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Run every frame of a drive through the pipelines and the recorder."""
    from uq_perception.io.output import output_folder
    from uq_perception.jobs.playback import plan_playback

    settings = options.load_settings(
        config, runtime, camera=camera, lidar=lidar, segmenter=segmenter
    )
    playback = plan_playback(path, settings.input, parse_tasks(only), limit)
    with output_folder(out, overwrite=overwrite, inputs=[path]) as folder:
        from uq_perception.jobs.replay import replay

        summary = replay(playback, folder, settings)
    print(summary.line())
    print(out / "report.html")
