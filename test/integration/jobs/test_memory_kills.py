"""Docker's events tell of an out-of-memory kill even when its `OOMKilled` flag does not."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.jobs import short_of_memory
from traingate.daemon.client import connect
from traingate.daemon.containers import signal_container, start_container, wait_for_exit
from traingate.daemon.memory_kills import hears_of_memory_kill

UNTIL_IT_IS_EXPLAINED = 120


@pytest.mark.parametrize(
    ("script", "ending"),
    [
        ("exec tail /dev/zero", (137, True)),
        ("tail /dev/zero; sleep 1; exit 1", (1, True)),
        ("kill -9 $$", (137, False)),
        ("exit 1", (1, False)),
    ],
)
def test_the_events_tell_a_memory_kill_from_other_failures(script, ending, base_image):
    with short_of_memory(base_image, script) as container:
        start_container(container)
        assert wait_for_exit(container) == ending
        assert hears_of_memory_kill(container, 0) == ending[1]


def test_news_that_comes_after_the_question_is_heard(base_image):
    with short_of_memory(base_image, "sleep 1; exec tail /dev/zero") as container:
        start_container(container)
        assert hears_of_memory_kill(container, UNTIL_IT_IS_EXPLAINED)


def test_another_signal_does_not_hide_a_later_memory_kill(base_image):
    with short_of_memory(base_image, "sleep 2; exec tail /dev/zero") as container:
        start_container(container)
        signal_container(container, "SIGCONT")
        assert hears_of_memory_kill(container, UNTIL_IT_IS_EXPLAINED)


def test_a_kill_through_docker_needs_no_wait(base_image):
    with short_of_memory(base_image, "sleep 600") as container, ThreadPoolExecutor() as pool:
        start_container(container)
        connect().kill(container)
        assert not pool.submit(hears_of_memory_kill, container, UNTIL_IT_IS_EXPLAINED).result(timeout=60)


def test_another_containers_memory_kill_is_not_ours(base_image):
    with (
        short_of_memory(base_image, "exec tail /dev/zero") as other,
        short_of_memory(base_image, "kill -9 $$") as ours,
    ):
        start_container(other)
        start_container(ours)
        assert (wait_for_exit(other), wait_for_exit(ours)) == ((137, True), (137, False))
