import pytest

from support import everything_in, read_json, read_lines
from uq_perception.core.settings import Settings
from uq_perception.curation.clips import read_clips
from uq_perception.io.results import TYPE_OF
from uq_perception.jobs.playback import plan_playback
from uq_perception_ros.demo import play_live


def outputs(folder):
    return {
        topic: [m.data for m in messages if m.topic == topic]
        for messages in [everything_in(folder / "results")]
        for topic in TYPE_OF
    }


def decoded_alike(live, replayed):
    """DDS may pad a message to a multiple of four bytes."""
    return len(live) == len(replayed) and all(
        a[4 : len(b)] == b[4:] for a, b in zip(live, replayed, strict=True)
    )


@pytest.mark.parametrize("case", ["simulated, separate processes", "real, one process"])
def test_the_live_nodes_give_what_replay_gives(uqp, request, tmp_path, case):
    real = case.startswith("real")
    source = (
        request.getfixturevalue("data") / "kitti_raw" if real else request.getfixturevalue("drive")
    )
    bag, replayed, live = tmp_path / "bag", tmp_path / "replayed", tmp_path / "live"
    uqp("convert", source, bag)
    uqp("replay", bag, "--out", replayed)
    live.mkdir()
    play_live(plan_playback(bag, Settings().input), live, Settings(), one_process=real)

    assert read_json(live / "summary.json")["frames"] == dict.fromkeys(
        ("camera", "lidar", "segmenter"), 40 if real else 6
    )
    assert read_lines(live) == read_lines(replayed)
    theirs, ours = outputs(live), outputs(replayed)
    assert [topic for topic in TYPE_OF if not decoded_alike(theirs[topic], ours[topic])] == []
    reasons = [
        [
            sorted((r.stamp_ns, r.trigger, r.value) for r in clip.reasons)[0]
            for clip in read_clips(folder / "recorded")
        ]
        for folder in (live, replayed)
    ]
    assert reasons[0] == reasons[1] != []
