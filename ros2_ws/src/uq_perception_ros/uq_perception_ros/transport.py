"""The environment that DDS needs for large messages, and for staying on one host."""

import os
from pathlib import Path

from ament_index_python.packages import get_package_share_directory

from uq_perception.io import dds

PACKAGE = "uq_perception_ros"


def config_file(name: str) -> Path:
    return Path(get_package_share_directory(PACKAGE), "config", name)


def vehicle_environment() -> dict[str, str]:
    """This environment with our transport, unless the user has set a profile or discovery."""
    ours = {dds.PROFILE_VARIABLES[0]: str(config_file("dds_vehicle.xml"))}
    return dict(os.environ) | ({} if dds.user_chose_transport() else ours)


def isolated_environment(domain: int) -> dict[str, str]:
    """This environment on shared memory alone, so that a replay cannot reach a vehicle."""
    discovery = (dds.RANGE_VARIABLE, *dds.PEER_VARIABLES)
    kept = {name: value for name, value in os.environ.items() if name not in discovery}
    isolation = {"RMW_IMPLEMENTATION": "rmw_fastrtps_cpp", "ROS_DOMAIN_ID": str(domain)}
    profiles = dict.fromkeys(dds.PROFILE_VARIABLES, str(config_file("dds_this_host.xml")))
    return kept | isolation | profiles
