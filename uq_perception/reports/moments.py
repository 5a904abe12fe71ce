"""Pairing a stream's sensor messages with their results, and keeping a few pairs to draw."""

from collections import deque
from dataclasses import dataclass, field

from uq_perception.core.types import Header
from uq_perception.io.codec import SENSOR_OF, Message, header_of
from uq_perception.io.results import SENSOR_FOR, TASK_OF

_INPUTS_AWAITED = 64


@dataclass(frozen=True, eq=False)
class Moment:
    """One image or cloud, and the results for it by topic."""

    sensor: str
    source: Message
    header: Header
    results: dict[str, Message] = field(default_factory=dict)


class Pairing:
    def __init__(self) -> None:
        self._recent: deque[Moment] = deque(maxlen=_INPUTS_AWAITED)

    def add(self, message: Message) -> Moment | None:
        """For a result, the moment that it belongs to."""
        if message.topic in TASK_OF:
            key = (SENSOR_FOR[TASK_OF[message.topic]], header_of(message.decode()))
            moment = next((m for m in reversed(self._recent) if (m.sensor, m.header) == key), None)
            if moment is not None:
                moment.results[message.topic] = message
                # Older frames with this result are finished, and their maps are large.
                done = [m for m in self._recent if m is not moment and message.topic in m.results]
                self._recent = deque(
                    (m for m in self._recent if m not in done[:-1]), _INPUTS_AWAITED
                )
            return moment
        if message.type in SENSOR_OF:
            self._recent.append(
                Moment(SENSOR_OF[message.type], message, header_of(message.decode()))
            )
        return None


class Spaced:
    """At most `most` evenly spaced moments of a stream of unknown length, and its last."""

    def __init__(self, most: int) -> None:
        self._most, self._stride, self._seen = most, 1, 0
        self._kept: list[Moment] = []
        self._last: Moment | None = None

    def add(self, moment: Moment) -> None:
        if self._seen % self._stride == 0:
            self._kept.append(moment)
        if len(self._kept) > self._most:
            self._kept, self._stride = self._kept[::2], 2 * self._stride
        self._seen, self._last = self._seen + 1, moment

    @property
    def moments(self) -> list[Moment]:
        return self._kept + [m for m in [self._last] if m is not None and m not in self._kept]
