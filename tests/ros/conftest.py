import os
import random

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, or the wheels that `make setup` installs")
pytest.importorskip("uq_perception_ros", reason="needs the workspace that `make setup` builds")


@pytest.fixture(autouse=True)
def _shared_memory_only(tmp_path):
    from uq_perception_ros.transport import isolated_environment

    before = dict(os.environ)
    isolated = isolated_environment(random.randrange(30, 100)) | {
        "ROS_LOG_DIR": str(tmp_path / "ros_log")
    }
    os.environ.clear()
    os.environ.update(isolated)
    yield
    os.environ.clear()
    os.environ.update(before)
