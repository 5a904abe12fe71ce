"""The nodes on a bag or data set."""

from launch import LaunchDescription
from uq_perception_ros.launching import PLAYING, describe, playing


def generate_launch_description() -> LaunchDescription:
    arguments = {
        "input": (None, "A bag, a KITTI folder, images, clouds or a video."),
        "loop": ("false", "Start again at the end."),
    }
    return describe({**arguments, **PLAYING}, lambda values: playing(values, values["input"]))
