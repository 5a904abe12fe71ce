"""The nodes on a simulated drive, which is made once and then cached."""

import sys
from typing import Any

from launch.actions import ExecuteProcess

from launch import LaunchDescription
from uq_perception.core.cache import cache_path
from uq_perception_ros.launching import PLAYING, Arguments, describe, is_on, playing


def _simulate_and_play(arguments: Arguments) -> list[Any]:
    options = ["--seed", arguments["seed"], "--frames", arguments["frames"]]
    options += ["--fog"] * is_on(arguments, "fog")
    drive = cache_path("drives", options, "")
    nodes = playing(arguments, str(drive))
    if (drive / "frames.tsv").exists():
        return nodes
    simulate = ExecuteProcess(
        cmd=[sys.executable, "-m", "uq_perception", "simulate", str(drive), *options],
        output="screen",
        on_exit=lambda event, _: [] if event.returncode else nodes,
    )
    return [simulate]


def generate_launch_description() -> LaunchDescription:
    arguments = {
        "seed": ("0", "Which street."),
        "frames": ("40", "The drive's length, at ten frames a second."),
        "fog": ("false", "Drive in fog."),
        "loop": ("false", "Start again at the end."),
    }
    return describe({**arguments, **PLAYING}, _simulate_and_play)
