"""`uqp bench`: what a frame costs on this hardware, with and without uncertainty."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from uq_perception.core.progress import progress
from uq_perception.core.settings import Settings
from uq_perception.core.tasks import Task
from uq_perception.io.codec import SENSOR_OF, Message
from uq_perception.io.results import SENSOR_FOR
from uq_perception.io.sensors import decode_sensor
from uq_perception.jobs.playback import Playback
from uq_perception.pipelines.scene import Scene
from uq_perception.runtimes.graphs import DeviceStep

_WARM_UP = 3


def bench(playback: Playback, settings: Settings, runs: int) -> dict[str, dict[str, Any]]:
    scene, messages = Scene(settings, playback.tasks), list(playback.messages())
    results: dict[str, dict[str, Any]] = {}
    for task in scene.pipelines:
        frames = [m for m in messages if SENSOR_OF.get(m.type) == SENSOR_FOR[task]]
        results[task] = _bench_pipeline(
            scene, task, [frames[n % len(frames)] for n in range(_WARM_UP + runs)]
        )
    return results


def _bench_pipeline(scene: Scene, task: Task, messages: list[Message]) -> dict[str, Any]:
    pipeline: Any = scene.pipelines[task]
    device = pipeline.runtime.device
    plain_step = DeviceStep(pipeline.plain_step, device)
    sides: dict[str, Callable[[Any], object]] = {
        "plain": lambda data: plain_step(pipeline.source(data)),
        "full": pipeline,
    }
    totals, stages = _Stopwatch(device), _Stopwatch(device)
    for number, message in enumerate(progress(messages, f"Timing {task}")):
        data = decode_sensor(message)
        # Taking turns to go first keeps warm caches from favouring either side.
        for name in sorted(sides, reverse=number % 2 == 1):
            totals.start()
            sides[name](data)
            totals.lap(name)

    # A CUDA graph cannot be timed from inside, so the stages run without one.
    pipeline.on_device, pipeline.lap = DeviceStep(pipeline.step, device, capture=False), stages.lap
    for message in progress(messages, f"Timing {task} stages"):
        stages.start()
        data = decode_sensor(message)
        stages.lap("decode")
        scene.encode(task, pipeline(data), message.time_ns)
        stages.lap("messages")
    medians = totals.medians()
    return {
        "plain_ms": medians["plain"],
        "full_ms": medians["full"],
        "stages_ms": stages.medians(),
        "runtime": pipeline.runtime.name,
        "threads": torch.get_num_threads(),
    }


class _Stopwatch:
    def __init__(self, device: torch.device) -> None:
        self._device, self._last = device, 0.0
        self._laps: dict[str, list[float]] = defaultdict(list)

    def start(self) -> None:
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)
        self._last = time.perf_counter()

    def lap(self, name: str) -> None:
        before = self._last
        self.start()
        self._laps[name].append(1000 * (self._last - before))

    def medians(self) -> dict[str, float]:
        return {
            name: round(float(np.median(laps[_WARM_UP:])), 2) for name, laps in self._laps.items()
        }
