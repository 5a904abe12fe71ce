import threading
from itertools import count

import pytest

from uq_perception.core.background import in_background, read_ahead


def test_work_overlaps_and_comes_out_in_order():
    meeting = threading.Barrier(3, timeout=30)
    with in_background(lambda n: (meeting.wait(), n)[1], range(9), threads=3) as results:
        assert list(results) == list(range(9))


def test_reading_stays_a_few_items_ahead_and_ends_with_the_block():
    source, threads = count(), threading.active_count()
    with read_ahead(source) as items:
        assert [next(items) for _ in range(5)] == [0, 1, 2, 3, 4]
    assert next(source) < 10
    assert threading.active_count() == threads


def test_a_failure_arrives_after_the_items_before_it():
    with read_ahead(1 / n for n in (2, 1, 0, 4)) as items:
        assert [next(items), next(items)] == [0.5, 1]
        with pytest.raises(ZeroDivisionError):
            next(items)
