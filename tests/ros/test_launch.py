import os
import shutil
import subprocess

import pytest

from uq_perception.curation.clips import read_clips
from uq_perception_ros.transport import isolated_environment, vehicle_environment

PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"


@pytest.mark.skipif(not shutil.which("ros2"), reason="needs `ros2 launch`, which PyPI lacks")
@pytest.mark.parametrize("file", ["replay", "simulator"])
def test_a_launch_plays_to_the_end_and_records(drive, tmp_path, file):
    settings = tmp_path / "settings.yaml"
    settings.write_text(f"recorder: {{directory: {tmp_path / 'clips'}, lidar_errors: 0}}")
    source = f"input:={drive}" if file == "replay" else "frames:=3"
    arguments = [
        source,
        "only:=lidar",
        "rate:=0",
        f"params_file:={settings}",
        f"domain_id:={os.environ['ROS_DOMAIN_ID']}",
    ]
    arguments.append(f"one_process:={file == 'replay'}")
    output = subprocess.check_output(
        ["ros2", "launch", "uq_perception_ros", f"{file}.launch.py", *arguments],
        text=True,
        timeout=300,
    )
    assert "Traceback" not in output
    assert "[ERROR]" not in output
    assert len(read_clips(tmp_path / "clips")) == 1


def test_replays_stay_off_the_network_whatever_the_user_has_set(monkeypatch):
    for name in (PROFILE, "ROS_DISCOVERY_SERVER", "RMW_IMPLEMENTATION"):
        monkeypatch.setenv(name, "mine")
    environment = isolated_environment(87)
    assert "mine" not in environment.values()
    assert environment["ROS_DOMAIN_ID"] == "87"


@pytest.mark.parametrize(
    "own",
    [
        {},
        {PROFILE: "mine.xml"},
        {"ROS_LOCALHOST_ONLY": "1"},
        {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"},
    ],
)
def test_a_vehicle_gets_our_profile_unless_the_user_has_chosen(monkeypatch, own):
    monkeypatch.setattr(
        os, "environ", {"AMENT_PREFIX_PATH": os.environ["AMENT_PREFIX_PATH"], **own}
    )
    assert vehicle_environment().get(PROFILE, "").endswith("dds_vehicle.xml") == (not own)
