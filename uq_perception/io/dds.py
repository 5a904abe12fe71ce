"""What the environment says about DDS."""

import os

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
RANGE_VARIABLE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
PEER_VARIABLES = ("ROS_LOCALHOST_ONLY", "ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS")


def user_chose_transport() -> bool:
    """With a profile, or by restricting discovery, which a profile of ours could undo."""
    return os.environ.get(RANGE_VARIABLE, "SUBNET") != "SUBNET" or any(
        os.environ.get(name, "") not in ("", "0") for name in PROFILE_VARIABLES + PEER_VARIABLES
    )
