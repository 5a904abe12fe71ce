"""Timing for `uqp bench` and the benchmarks."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np
import torch

Item = TypeVar("Item")

WARM_UP = 3


class Milliseconds(NamedTuple):
    median: float
    p99: float


class Stopwatch:
    """Waits for the GPU at each lap, and leaves out the first WARM_UP laps of each name."""

    def __init__(self) -> None:
        self._last = 0.0
        self._laps: dict[str, list[float]] = defaultdict(list)

    def start(self) -> None:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        self._last = time.perf_counter()

    def lap(self, name: str) -> None:
        before = self._last
        self.start()
        self._laps[name].append(1000 * (self._last - before))

    def times(self) -> dict[str, Milliseconds]:
        return {
            name: Milliseconds(*np.percentile(laps[WARM_UP:], [50, 99]).round(2).tolist())
            for name, laps in self._laps.items()
            if laps[WARM_UP:]  # a frame without boxes skips some stages
        }


def interleaved(
    sides: Mapping[str, Callable[[Item], object]], items: Iterable[Item]
) -> dict[str, Milliseconds]:
    """Each side on each item. They take turns to go first, so that warm caches favour none."""
    watch = Stopwatch()
    for number, item in enumerate(items):
        for name in list(sides)[:: -1 if number % 2 else 1]:
            watch.start()
            sides[name](item)
            watch.lap(name)
    return watch.times()
