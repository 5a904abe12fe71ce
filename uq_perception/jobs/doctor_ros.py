"""What `uqp doctor` can tell of ROS and DDS without starting either."""

import importlib.util
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from uq_perception.io.dds import PROFILE_VARIABLES, user_chose_transport
from uq_perception.jobs.finding import Finding

_PACKAGES = ("uq_perception_ros", "uq_perception_msgs", "vision_msgs", "tf2_msgs")
_SHARED_MEMORY = Path("/dev/shm")
_LEAST_SEGMENT = 16 * 2**20  # two 1080p images, with room to spare
_LEAST_FREE = 6 * 64 * 2**20  # our segment for each of the nodes, the player and RViz


def examine_ros() -> Iterator[Finding]:
    if not importlib.util.find_spec("rclpy"):
        fix = "for the nodes, source /opt/ros/DISTRO/setup.bash; uqp itself needs no ROS"
        yield Finding("warning", "ROS", f"{sys.executable} finds no rclpy", fix)
        return
    distribution = os.environ.get("ROS_DISTRO", "rclpy")
    if missing := [name for name in _PACKAGES if not importlib.util.find_spec(name)]:
        fix = "in ros2_ws: rosdep install, colcon build, and source install/setup.bash"
        yield Finding("warning", "ROS", f"{distribution} without {', '.join(missing)}", fix)
    elif not importlib.util.find_spec("launch_ros"):
        fix = "enough for make demo; for a vehicle, install ROS 2 as in docs/install.md"
        yield Finding("warning", "ROS", f"{distribution} and our packages, but no ros2 launch", fix)
    else:
        yield Finding("ok", "ROS", f"{distribution} and our packages")

    middleware = os.environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp"
    if "fastrtps" not in middleware:
        fix = "raise its buffers for messages of several MB, or use rmw_fastrtps_cpp"
        yield Finding("warning", "DDS profile", f"{middleware} does not read our profile", fix)
        return
    yield _profile()
    if _SHARED_MEMORY.exists():
        free = shutil.disk_usage(_SHARED_MEMORY).free
        text = f"{free >> 20} MB free in {_SHARED_MEMORY}"
        fix = "enlarge it to 512 MB or more; with Docker, --shm-size=1g or --ipc=host"
        yield (
            Finding("warning", "shared memory", text, fix)
            if free < _LEAST_FREE
            else Finding("ok", "shared memory", text)
        )


def _profile() -> Finding:
    subject = "DDS profile"
    fix = f"start from config/dds_vehicle.xml, and set {PROFILE_VARIABLES[0]} for the drivers too"
    if not user_chose_transport():
        return Finding(
            "ok", subject, "the launch files bring their own; give it to the drivers too"
        )
    name = next(filter(None, map(os.environ.get, PROFILE_VARIABLES)), None)
    if name is None:
        text = "discovery is restricted, so ours is not used, and large messages can go missing"
        return Finding("warning", subject, text, fix)
    try:
        entries = ElementTree.parse(name).iterfind(".//{*}segment_size")
        segment = max((int(entry.text or "") for entry in entries), default=0)
    except (OSError, ValueError, LookupError, ElementTree.ParseError) as error:
        return Finding("error", subject, f"{name}: {error}", fix)
    if segment < _LEAST_SEGMENT:
        text = f"{name} has no segment_size of {_LEAST_SEGMENT >> 20} MB, so images can be lost"
        return Finding("warning", subject, text, fix)
    return Finding("ok", subject, f"{name}, with a segment of {segment >> 20} MB")
