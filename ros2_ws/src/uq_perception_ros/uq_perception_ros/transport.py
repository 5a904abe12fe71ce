"""The environment that DDS needs for large messages, and for staying on one host."""

import os
from pathlib import Path

from ament_index_python.packages import get_package_share_directory

PACKAGE = "uq_perception_ros"

_PROFILES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_DISCOVERY = (
    "ROS_LOCALHOST_ONLY",
    "ROS_AUTOMATIC_DISCOVERY_RANGE",
    "ROS_DISCOVERY_SERVER",
    "ROS_STATIC_PEERS",
)


def config_file(name: str) -> Path:
    return Path(get_package_share_directory(PACKAGE), "config", name)


def vehicle_environment() -> dict[str, str]:
    """This environment with our transport, unless the user has set a profile or discovery."""
    ours = {}
    default_range = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET") == "SUBNET"
    chosen = (*_PROFILES, "ROS_LOCALHOST_ONLY", "ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS")
    if default_range and all(os.environ.get(name, "0") in ("", "0") for name in chosen):
        ours[_PROFILES[0]] = str(config_file("dds_vehicle.xml"))
    return ours | dict(os.environ)


def isolated_environment(domain: int) -> dict[str, str]:
    """This environment on shared memory alone, so that a replay cannot reach a vehicle."""
    kept = {name: value for name, value in os.environ.items() if name not in _DISCOVERY}
    isolation = {"RMW_IMPLEMENTATION": "rmw_fastrtps_cpp", "ROS_DOMAIN_ID": str(domain)}
    return kept | isolation | dict.fromkeys(_PROFILES, str(config_file("dds_this_host.xml")))
