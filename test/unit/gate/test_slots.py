from concurrent.futures import ThreadPoolExecutor

import pytest

from support.jobs import eventually
from traingate.checks.core.slots import Slots


def order_of_service(*arrivals):
    """Queue each (name, brief) behind the only slot, and then free it."""
    slots, served = Slots(1, cores=1), []

    def work(name, brief):
        with slots.take(brief=brief):
            served.append(name)

    with ThreadPoolExecutor(len(arrivals)) as threads, slots.take(brief=False):
        for count, arrival in enumerate(arrivals, 1):
            threads.submit(work, *arrival)
            eventually(lambda count=count: len(slots._waiting) == count)
        assert served == []
    return served


def test_brief_work_gives_way_to_long_work_that_came_later():
    served = order_of_service(("probe", True), ("another probe", True), ("training", False))
    assert served[0] == "training"
    assert set(served[1:]) == {"probe", "another probe"}


def test_work_that_fails_frees_its_slot():
    slots = Slots(2, cores=2)
    with pytest.raises(KeyError), slots.take(brief=False):
        raise KeyError
    with slots.take(brief=True), slots.take(brief=False):
        assert slots._free == 0


def test_brief_work_waits_for_an_idle_core_though_a_slot_is_free():
    slots = Slots(3, cores=2)

    def probe():
        with slots.take(brief=True):
            return "done"

    with ThreadPoolExecutor(1) as threads, slots.take(brief=False):
        assert threads.submit(probe).result(timeout=30) == "done"
        with slots.take(brief=False):
            waiting = threads.submit(probe)
            eventually(lambda: slots._waiting == [True])
            assert not waiting.done()
        assert waiting.result(timeout=30) == "done"
