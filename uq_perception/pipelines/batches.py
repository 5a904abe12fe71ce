"""A stream of images and clouds through a scene in batches, coming out in the same order."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from uq_perception.core.tasks import Task
from uq_perception.core.types import Cloud, Frame
from uq_perception.pipelines.scene import Result, Scene, Started

Tag = TypeVar("Tag")

_GPU_BATCH = 4
_BATCHES_HELD = 4  # enough to fill each sensor's next batch while the device works on the last


@dataclass
class _Held(Generic[Tag]):
    tag: Tag
    data: Frame | Cloud | None
    started: Started | None = None
    row: int = 0


def in_batches(
    scene: Scene, stream: Iterable[tuple[Tag, Frame | Cloud | None]]
) -> Iterator[tuple[Tag, dict[Task, Result]]]:
    """A frame whose batch does not fill in time goes alone, so only two batch sizes ever run."""
    on_gpu = any(pipeline.device.type == "cuda" for pipeline in scene.pipelines.values())
    size = scene.settings.runtime.batch or (_GPU_BATCH if on_gpu else 1)
    held: deque[_Held[Tag]] = deque()
    filling: dict[type, list[_Held[Tag]]] = defaultdict(list)

    def start(batch: list[_Held[Tag]]) -> None:
        started = scene.start([entry.data for entry in batch])
        for row, entry in enumerate(batch):
            entry.started, entry.row = started, row

    def finish() -> tuple[Tag, dict[Task, Result]]:
        entry = held.popleft()
        if entry.data is not None and entry.started is None:
            start([filling[type(entry.data)].pop(0)])
        return entry.tag, {task: wait()[entry.row] for task, wait in (entry.started or {}).items()}

    for tag, data in stream:
        held.append(_Held(tag, data))
        if data is not None:
            filling[type(data)].append(held[-1])
            if len(filling[type(data)]) == size:
                start(filling.pop(type(data)))
        if len(held) == _BATCHES_HELD * size:
            yield finish()
    while held:
        yield finish()
