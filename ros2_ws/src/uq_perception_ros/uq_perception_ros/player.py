"""The player node: a bag or data set on the input topics, with /clock."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from uq_perception.core.errors import InferenceError, InputError
from uq_perception.core.settings import InputSettings
from uq_perception.io.codec import CAMERA_INFO, SECOND, SENSOR_OF, Message, header_of
from uq_perception.io.results import OUTPUTS, RECORDER_EVENTS, SENSOR_FOR
from uq_perception.io.sensors import decode_sensor
from uq_perception.jobs.playback import Playback
from uq_perception_ros import wire

_START_TIMEOUT_S = 1800.0  # a first start downloads and exports networks
_FRAME_TIMEOUT_S = 600.0  # and a first frame may build an engine
_MATCHING_S = 0.5


class Player:
    """Publishes only what the pipelines and the recorder read, from the calling thread.

    `observe` gets each sensor message as it is played, and each result as it comes back.
    `check` is called while waiting, and may raise to stop.
    """

    def __init__(
        self,
        node: Node,
        playback: Playback,
        settings: InputSettings,
        observe: Callable[[Message], None] = lambda _: None,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        self._node, self._playback, self._observe, self._check = node, playback, observe, check
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._clock = node.create_publisher(Clock, "/clock", 10)
        inputs = wire.input_topics(settings)
        self._publishers: dict[str, Any] = {}
        for topic in playback.sensors + playback.context:
            role = "camera_info" if topic.type == CAMERA_INFO else SENSOR_OF.get(topic.type)
            name = inputs[role][0] if role else topic.name
            self._publishers[topic.name] = node.create_publisher(
                wire.message_class(topic.type), name, wire.qos(name, 10)
            )
        self._awaited: set[str] = set()
        self._header: object = None

    def in_time(self, rate: float, recorder: bool) -> Iterator[Message]:
        """At `rate` times the recorded speed; slow nodes drop frames. Yields what it played."""
        self._wait_for_nodes(recorder)
        origin = None
        for message in self._playback.messages():
            origin = origin or (time.monotonic(), message.time_ns)
            self._pause(
                origin[0] + (message.time_ns - origin[1]) / SECOND / rate - time.monotonic()
            )
            self._publish(message)
            yield message

    def in_step(self, recorder: bool) -> Iterator[tuple[Message, InputError | None]]:
        """Wait for each frame's results, so that none is dropped. Yields the sensor messages."""
        outputs = [
            (SENSOR_FOR[task], *entry)
            for task in self._playback.tasks
            for entry in OUTPUTS[task].items()
        ]
        results = wire.Subscriptions(self._node, self._receive)
        for _, topic, kind in outputs:
            results.add(topic, (kind,), wire.qos(topic, 10))
        self._wait_for_nodes(recorder)
        for message in self._playback.messages():
            self._publish(message)
            if message.type not in SENSOR_OF:
                continue
            try:
                self._header = decode_sensor(message).header
            except InputError as error:  # the nodes will reject it too
                yield message, error
                continue
            self._observe(message)
            self._awaited = {
                topic for sensor, topic, _ in outputs if sensor == SENSOR_OF[message.type]
            }
            self._wait(lambda: not self._awaited, _FRAME_TIMEOUT_S, f"results for {message.topic}")
            yield message, None
        self._pause(_MATCHING_S)  # for the recorder to get the last results
        results.close()

    def _publish(self, message: Message) -> None:
        self._clock.publish(Clock(clock=Time(nanoseconds=message.time_ns).to_msg()))
        self._publishers[message.topic].publish(message.data)

    def _receive(self, result: Message) -> None:
        if result.topic in self._awaited and header_of(result.decode()) == self._header:
            self._awaited.remove(result.topic)
            self._observe(result)

    def _wait_for_nodes(self, recorder: bool) -> None:
        """Until each node that publishes a result we need has subscribed to its sensor."""
        needs = [
            (output, self._publishers[topic.name])
            for topic in self._playback.sensors
            for output in (
                *(
                    [*OUTPUTS[task]][-1]
                    for task in self._playback.tasks
                    if SENSOR_FOR[task] == SENSOR_OF[topic.type]
                ),
                *[RECORDER_EVENTS] * recorder,
            )
        ]

        def listens(output: str, publisher: Any) -> bool:
            answering = {info.node_name for info in self._node.get_publishers_info_by_topic(output)}
            subscribed = self._node.get_subscriptions_info_by_topic(publisher.topic_name)
            return any(info.node_name in answering for info in subscribed)

        self._wait(
            lambda: all(listens(*need) for need in needs), _START_TIMEOUT_S, "the nodes to start"
        )
        if first := next(self._playback.messages(), None):
            self._pause(_MATCHING_S)
            self._clock.publish(Clock(clock=Time(nanoseconds=first.time_ns).to_msg()))
        self._pause(_MATCHING_S)

    def _pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=min(left, 0.1))

    def _wait(self, done: Callable[[], bool], timeout_s: float, what: str) -> None:
        deadline = time.monotonic() + timeout_s
        while not done():
            self._check()
            if time.monotonic() > deadline:
                raise InferenceError(f"waited {timeout_s:.0f} s in vain for {what}")
            self._executor.spin_once(timeout_sec=0.1)
