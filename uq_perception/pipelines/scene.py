"""The pipelines of one process: a sensor message in, the result messages out."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from uq_perception.core.settings import Settings
from uq_perception.core.tasks import TASKS, Task
from uq_perception.core.types import Cloud, Detections, Frame, Segmentation
from uq_perception.io.codec import SENSOR_OF, Message
from uq_perception.io.results import SENSOR_FOR, detection_messages, segmentation_messages
from uq_perception.io.sensors import decode_sensor
from uq_perception.models.folder import Model, open_model
from uq_perception.pipelines.camera import CameraPipeline
from uq_perception.pipelines.lidar import LidarPipeline
from uq_perception.pipelines.segmenter import SegmenterPipeline

AnyPipeline = CameraPipeline | LidarPipeline | SegmenterPipeline


@dataclass(frozen=True)
class Outcome:
    task: Task
    data: Frame | Cloud
    result: Detections | Segmentation
    messages: list[Message]


class Scene:
    """Nodes and replay both go through here. Thresholds in `settings` may change at any time."""

    def __init__(self, settings: Settings, tasks: Collection[Task] = TASKS) -> None:
        self.settings = settings
        models = [
            open_model(task, getattr(settings, task).model) for task in TASKS if task in tasks
        ]
        self.pipelines = {model.task: load_pipeline(model, settings) for model in models}

    def process(self, message: Message) -> Iterator[Outcome]:
        """Decodes once, and yields each pipeline's outcome as soon as it is there."""
        tasks = [task for task in self.pipelines if SENSOR_FOR[task] == SENSOR_OF[message.type]]
        data: Any = decode_sensor(message) if tasks else None
        for task in tasks:
            result = self.pipelines[task](data)
            yield Outcome(task, data, result, self.encode(task, result, message.time_ns))

    def encode(self, task: Task, result: Detections | Segmentation, time_ns: int) -> list[Message]:
        if isinstance(result, Segmentation):
            return segmentation_messages(result, time_ns)
        return detection_messages(task, result, getattr(self.settings, task), time_ns)


def load_pipeline(model: Model, settings: Settings) -> AnyPipeline:
    if model.task == "segmenter":
        return SegmenterPipeline(model, settings.runtime, settings.segmenter.ood_score)
    return load_detector(model, settings)


def load_detector(model: Model, settings: Settings) -> CameraPipeline | LidarPipeline:
    return (CameraPipeline if model.task == "camera" else LidarPipeline)(model, settings.runtime)
