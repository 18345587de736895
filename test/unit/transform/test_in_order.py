import itertools
import threading
from contextlib import closing

import pytest

from traingate.jobs.transform.in_order import in_order


def test_it_reads_only_a_little_ahead():
    endless = itertools.count()
    with closing(in_order(lambda _: None, endless, 3, lambda: None)) as results:
        assert list(itertools.islice(results, 50)) == list(range(50))
    assert next(endless) <= 50 + 6


def test_a_workers_error_comes_in_its_turn():
    results = in_order(lambda number: 1 / number, [2, 1, 0, 3], 4, lambda: None)
    assert (next(results), next(results)) == (2, 1)
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_work_that_is_stuck_can_be_given_up():
    def give_up():
        raise TimeoutError

    freed = threading.Event()
    with pytest.raises(TimeoutError):
        next(in_order(lambda _: freed.wait(), [1], 1, give_up))
    freed.set()
