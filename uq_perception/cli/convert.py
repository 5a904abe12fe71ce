from pathlib import Path
from typing import Annotated

import typer

from uq_perception.cli import options


def convert(
    path: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A KITTI folder, images, clouds or a video.")
    ],
    out: Annotated[Path, typer.Argument(help="The bag folder to write.")],
    overwrite: options.Overwrite = False,
) -> None:
    """Write a data set as a ROS 2 bag in MCAP."""
    from uq_perception.core.errors import InputError
    from uq_perception.io.bags import Bag
    from uq_perception.io.inputs import open_source
    from uq_perception.io.output import output_folder
    from uq_perception.jobs.convert import convert

    source = open_source(path)
    if isinstance(source, Bag):
        raise InputError(f"{path}: is a bag already, which replay and the player read as it is")
    with output_folder(out, overwrite=overwrite, inputs=[path]) as folder:
        messages = convert(source, folder)
    print(f"{messages} messages in {out}")
