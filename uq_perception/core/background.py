"""Work done in threads a few items ahead of its consumer, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import repeat, takewhile
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_SPARE_ITEMS = 2
_END: Any = object()


@contextmanager
def in_background(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int = 1
) -> Iterator[Iterator[Result]]:
    """Yields `map(function, items)`. A failure is raised where its result was due."""
    pool = ThreadPoolExecutor(threads)

    def results() -> Iterator[Result]:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads + _SPARE_ITEMS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    try:
        yield results()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def read_ahead(items: Iterator[Item]) -> Iterator[Iterator[Item]]:
    with in_background(lambda source: next(source, _END), repeat(items)) as taken:
        yield takewhile(lambda item: item is not _END, taken)
