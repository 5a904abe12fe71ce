"""A thread that works off messages, so that the executor only ever stores them."""

import threading
from collections import Counter, deque
from collections.abc import Callable

from uq_perception.io.codec import Message


class Worker:
    """Holds at most `depth` messages of each topic; beyond that the oldest is dropped and counted.

    With `drain`, `close` first finishes all that is held.
    """

    def __init__(self, handle: Callable[[Message], None], depth: int, drain: bool) -> None:
        self.dropped: Counter[str] = Counter()
        self._handle, self._depth, self._drain = handle, depth, drain
        self._turns: deque[str] = deque()
        self._held: dict[str, deque[Message]] = {}
        self._changed = threading.Condition()
        self._closing = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def put(self, message: Message) -> None:
        with self._changed:
            held = self._held.setdefault(message.topic, deque(maxlen=self._depth))
            if len(held) == self._depth:
                # The newer message inherits the turn, so a fast sensor cannot starve itself.
                self.dropped[message.topic] += 1
            else:
                self._turns.append(message.topic)
            held.append(message)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            if not self._drain:
                self._turns.clear()
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._turns or self._closing)
                if not self._turns:
                    return
                message = self._held[self._turns.popleft()].popleft()
            self._handle(message)
