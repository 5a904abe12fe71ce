import importlib.util
import json

import pytest

from support import REPOSITORY
from uq_perception.io import dds
from uq_perception.jobs.doctor_ros import examine_ros
from uq_perception.runtimes.checked import CheckedRuntime, Gap


def findings(uqp, *arguments, status=0):
    listing = json.loads(uqp("doctor", "--json", *arguments, status=status).out)
    assert all(entry["fix"] for entry in listing if entry["level"] != "ok")
    return {entry["subject"]: entry for entry in listing}


def test_a_sound_installation_passes_and_the_check_runs_anew(uqp, monkeypatch):
    found = findings(uqp, "--only", "lidar")
    assert {"GPU", "runtimes", "ROS", "lidar model", "lidar self-check"} <= set(found)
    assert "features" in found["lidar self-check"]["text"]
    monkeypatch.setattr(CheckedRuntime, "_gaps", lambda *_: [Gap("features", 1, 0.1)])
    assert findings(uqp, "--only", "lidar", status=1)["lidar self-check"]["level"] == "error"


def test_a_missing_model_is_reported_beside_the_rest(uqp, tmp_path):
    (tmp_path / "settings.yaml").write_text("segmenter: {model: /nowhere}")
    options = ("--only", "lidar,segmenter", "--config", tmp_path / "settings.yaml")
    found = findings(uqp, *options, status=1)
    assert "/nowhere" in found["segmenter model"]["text"]
    assert found["lidar model"]["level"] == "ok"


def test_a_cache_that_cannot_be_written_is_reported(uqp, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("UQP_CACHE", str(tmp_path / "file/cache"))
    assert "UQP_CACHE" in findings(uqp, status=1)["cache"]["fix"]


@pytest.mark.skipif(not importlib.util.find_spec("rclpy"), reason="needs ROS 2")
@pytest.mark.parametrize(
    ("change", "level"),
    [
        (lambda text: text, "ok"),
        (lambda text: text.replace("67108864", "524288"), "warning"),
        (lambda text: text[:300], "error"),
    ],
    ids=["ours", "small segment", "cut off"],
)
def test_the_users_dds_profile_is_read(tmp_path, monkeypatch, change, level):
    profile = tmp_path / "profile.xml"
    profile.write_text(change((REPOSITORY / "config/dds_vehicle.xml").read_text()))
    monkeypatch.setenv(dds.PROFILE_VARIABLES[0], str(profile))
    monkeypatch.delenv("RMW_IMPLEMENTATION", raising=False)
    assert [f.level for f in examine_ros() if f.subject == "DDS profile"] == [level]
