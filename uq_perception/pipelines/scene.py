"""The pipelines of one process: a sensor message in, the result messages out."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from uq_perception.core.settings import Settings
from uq_perception.core.tasks import TASKS, Task
from uq_perception.core.types import Cloud, Detections, Frame, Segmentation
from uq_perception.io.codec import SENSOR_OF, Message
from uq_perception.io.examples import street_image, street_scan
from uq_perception.io.results import SENSOR_FOR, detection_messages, segmentation_messages
from uq_perception.io.sensors import decode_sensor
from uq_perception.models.folder import open_model
from uq_perception.models.stored import Model
from uq_perception.pipelines.camera import CameraPipeline
from uq_perception.pipelines.lidar import LidarPipeline
from uq_perception.pipelines.segmenter import SegmenterPipeline

AnyPipeline = CameraPipeline | LidarPipeline | SegmenterPipeline
Result = Detections | Segmentation
Started = dict[Task, Callable[[], list[Result]]]


@dataclass(frozen=True)
class Outcome:
    task: Task
    data: Frame | Cloud
    result: Result
    messages: list[Message]


class Scene:
    """Nodes and replay both go through here. Thresholds in `settings` may change at any time."""

    def __init__(self, settings: Settings, tasks: Collection[Task] = TASKS) -> None:
        self.settings = settings
        models = [
            open_model(task, getattr(settings, task).model) for task in TASKS if task in tasks
        ]
        self.pipelines: dict[Task, Any] = {
            model.task: load_pipeline(model, settings) for model in models
        }

    def warm_up(self) -> None:
        """Build, check and load all that the first frames will need."""
        for example in (street_image(self.settings.input.image_size), street_scan()):
            for wait in self.start([example]).values():
                wait()

    def process(self, message: Message) -> Iterator[Outcome]:
        """Decodes once, and yields each pipeline's outcome as soon as it is there."""
        if (data := self.decode(message)) is not None:
            for task, wait in self.start([data]).items():
                (result,) = wait()
                yield Outcome(task, data, result, self.encode(task, result, message.time_ns))

    def decode(self, message: Message) -> Frame | Cloud | None:
        """None if no pipeline reads that sensor."""
        read = any(SENSOR_FOR[task] == SENSOR_OF[message.type] for task in self.pipelines)
        return decode_sensor(message) if read else None

    def start(self, batch: Sequence[Any]) -> Started:
        """Hands images, or clouds, to all their pipelines, which a GPU then runs side by side."""
        sensor = "lidar" if isinstance(batch[0], Cloud) else "camera"
        return {
            task: cache(pipeline.submit(batch))
            for task, pipeline in self.pipelines.items()
            if SENSOR_FOR[task] == sensor
        }

    def encode(self, task: Task, result: Result, time_ns: int) -> list[Message]:
        if isinstance(result, Segmentation):
            return segmentation_messages(result, time_ns)
        return detection_messages(task, result, getattr(self.settings, task), time_ns)


def load_pipeline(model: Model, settings: Settings) -> AnyPipeline:
    if model.task == "segmenter":
        return SegmenterPipeline(model, settings.runtime, settings.segmenter.ood_score)
    return (CameraPipeline if model.task == "camera" else LidarPipeline)(model, settings.runtime)
