"""What to play of a source: the choice of topics and pipelines, for replay and the player node."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from uq_perception.core.errors import InputError
from uq_perception.core.settings import InputSettings
from uq_perception.core.tasks import TASKS, Task
from uq_perception.io.codec import SENSOR_OF, Message
from uq_perception.io.inputs import open_source
from uq_perception.io.results import SENSOR_FOR
from uq_perception.io.source import Source, Topic, select_topics


@dataclass(frozen=True)
class Playback:
    """limit: the most frames of each sensor."""

    source: Source
    tasks: list[Task]
    sensors: list[Topic]
    context: list[Topic]
    limit: int | None

    @property
    def frames(self) -> int:
        return sum(min(topic.messages, self.limit or topic.messages) for topic in self.sensors)

    def messages(self) -> Iterator[Message]:
        played: Counter[str] = Counter()
        for message in self.source.messages([topic.name for topic in self.sensors + self.context]):
            if message.type in SENSOR_OF:
                if played[message.topic] == self.limit:
                    continue
                played[message.topic] += 1
            yield message
            if self.limit and played.total() == self.frames:
                return


def plan_playback(
    path: Path, settings: InputSettings, only: Collection[Task] = TASKS, limit: int | None = None
) -> Playback:
    source = open_source(path)
    if not any(topic.messages for topic in source.topics):
        raise InputError(f"{path}: the bag is empty: it has no messages")
    selection = select_topics(source, settings)
    tasks = [task for task in TASKS if task in only and SENSOR_FOR[task] in selection.sensors]
    if not tasks:
        wanted = " or ".join(dict.fromkeys(SENSOR_FOR[task] for task in TASKS if task in only))
        there = [topic.name for topic in source.topics if topic.messages]
        listing = ", ".join(there[:8]) + (", …" if there[8:] else "")
        raise InputError(f"{path}: no {wanted} topic among {listing}")
    # A sensor that no pipeline reads still belongs in the clips.
    return Playback(source, tasks, list(selection.sensors.values()), selection.context, limit)
