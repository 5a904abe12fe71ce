"""The three pipelines as processes that compete for the cores, against taking turns in one."""

import multiprocessing
from collections.abc import Iterator
from typing import Any

from benchmarks.setting import Setting, versus
from uq_perception.core.memory import keep_freed_memory
from uq_perception.core.tasks import TASKS, Task
from uq_perception.jobs.timing import interleaved
from uq_perception.pipelines.scene import Scene


def run(setting: Setting) -> Iterator[str]:
    setting.scene.warm_up()
    context, pipes = multiprocessing.get_context("spawn"), []
    for task in TASKS:
        ours, theirs = context.Pipe()
        own = Setting(setting.drive, setting.frames, setting.settings)
        context.Process(target=_serve, args=(own, task, theirs), daemon=True).start()
        pipes.append(ours)

    def apart(number: int) -> object:
        for pipe in pipes:
            pipe.send(number)
        return [pipe.recv() for pipe in pipes]

    def together(number: int) -> object:
        started = [setting.scene.start([data[number]]) for data in (setting.images, setting.clouds)]
        return [wait() for pipelines in started for wait in pipelines.values()]

    sides = {"three processes": apart, "one": together}
    yield versus(interleaved(sides, range(len(setting.images))), *sides)
    for pipe in pipes:
        pipe.send(None)


def _serve(setting: Setting, task: Task, pipe: Any) -> None:
    keep_freed_memory()
    pipeline = Scene(setting.settings, [task]).pipelines[task]
    frames = setting.clouds if task == "lidar" else setting.images
    for number in iter(pipe.recv, None):
        pipeline(frames[number])
        pipe.send(number)
