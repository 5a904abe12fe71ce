"""Each pipeline with and without uncertainty, as `uqp bench` times them."""

from collections.abc import Iterator

from benchmarks.setting import Setting, spelled
from uq_perception.jobs.bench import plain_and_full


def run(setting: Setting) -> Iterator[str]:
    for task, pipeline in setting.scene.pipelines.items():
        times = plain_and_full(pipeline, setting.clouds if task == "lidar" else setting.images)
        plain, full = times["plain"], times["full"]
        added = full.median / plain.median - 1
        yield f"{task}: plain {spelled(plain)}, full {spelled(full)}: {added:+.1%}"
