"""On a busy machine, Docker's `OOMKilled` flag misses a few out-of-memory kills in every hundred."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.jobs import short_of_memory
from traingate.daemon.containers import start_container, wait_for_exit


@pytest.mark.parametrize(("script", "out_of_memory"), [("exec tail /dev/zero", True), ("kill -9 $$", False)])
def test_every_ending_is_told_rightly_on_a_busy_daemon(script, out_of_memory, base_image):
    def ending(_):
        with short_of_memory(base_image, script) as container:
            start_container(container)
            return wait_for_exit(container)

    with ThreadPoolExecutor(8) as pool:
        assert Counter(pool.map(ending, range(400))) == {(137, out_of_memory): 400}
