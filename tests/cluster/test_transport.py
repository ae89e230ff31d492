"""One transport under many threads, with a deadline, and without a terminal."""

import contextlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from sgate.cluster.cluster import Cluster, open_transport
from sgate.cluster.transport.deadline import DeadlineExceeded, WithDeadline
from sgate.cluster.transport.interface import NoAnswer
from sgate.host import commands
from sgate.model.site import ClusterSettings
from tests.support.lab import is_alive
from tests.support.tools import wait_for

pytestmark = pytest.mark.slow


def link_of(call, deadline_s=60):
    return WithDeadline(SimpleNamespace(call=call), deadline_s, most_calls=1)


def behind_gateway(script):
    """A cluster whose gateway runs this, and then the agent on this machine."""
    return ClusterSettings("far", "local", command=("sh", "-c", f'{script}; exec "$@"', "sh"))


def test_a_hanging_link_holds_up_nobody_and_is_not_asked_twice():
    released, asked = threading.Event(), []
    link = link_of(lambda function: asked.append(function) or released.wait(), deadline_s=0.05)
    for _ in range(2):
        with pytest.raises(NoAnswer):
            link.call(print)
    released.set()
    assert len(asked) <= 1


def test_only_a_link_that_worked_before_is_tried_again():
    answers = iter([None, "first", None, "second", None, None, "unasked"])

    def call(_):
        if answer := next(answers):
            return answer
        raise NoAnswer("lost")

    link = link_of(call)
    with pytest.raises(NoAnswer):
        link.call(print)
    assert [link.call(print), link.call(print)] == ["first", "second"]
    with pytest.raises(NoAnswer):
        link.call(print)


@pytest.mark.parametrize("deadline_s", [None, 120])
def test_many_threads_share_one_connection_and_each_gets_its_own_answer(tmp_path, deadline_s):
    cluster = Cluster(behind_gateway(f"echo >> {tmp_path}/logins"), tmp_path, deadline_s)
    texts = [b"%d " % number * 30_000 for number in range(48)]  # each fills a pipe
    with contextlib.closing(cluster.transport), ThreadPoolExecutor(16) as threads:
        assert (
            list(threads.map(lambda text: cluster.call(commands.run, ["cat"], text).stdout, texts)) == texts
        )
    with pytest.raises(NoAnswer):
        cluster.call(commands.run, ["true"])
    assert (tmp_path / "logins").read_text() == "\n"


def test_a_hanging_disk_is_given_up_without_piling_up_threads():
    transport, released, began = open_transport(ClusterSettings("here"), 0.2), threading.Event(), []

    def read_from_hanging_disk():
        began.append(1)
        released.wait(60)

    with ThreadPoolExecutor(30) as threads:
        calls = [threads.submit(transport.call, read_from_hanging_disk) for _ in range(30)]
    try:
        assert {type(call.exception()) for call in calls} == {DeadlineExceeded}
        assert 1 < len(began) <= 8
    finally:
        released.set()

    def answers_again():
        with contextlib.suppress(DeadlineExceeded):
            return transport.call(lambda: True)

    wait_for(answers_again)


@pytest.mark.parametrize("may_prompt", [True, False])
def test_only_a_link_that_may_prompt_stays_in_the_terminals_session(tmp_path, may_prompt):
    settings = behind_gateway(f"echo $$ > {tmp_path}/pid")
    with contextlib.closing(open_transport(settings, may_prompt=may_prompt)) as transport:
        transport.call(commands.run, ["true"])
        assert (os.getsid(int((tmp_path / "pid").read_text())) == os.getsid(0)) is may_prompt


def test_closing_a_link_that_cannot_prompt_ends_its_call_and_its_children(tmp_path):
    pids = tmp_path / "pids"
    transport = open_transport(behind_gateway(f"sleep 60 & echo $$ $! >> {pids}; wait"), may_prompt=False)
    with ThreadPoolExecutor(1) as threads:
        call = threads.submit(transport.call, commands.run, ["true"])
        wait_for(lambda: pids.exists() and pids.read_text())
        transport.close()
        assert isinstance(call.exception(30), NoAnswer)
    gateway, child = map(int, pids.read_text().split())
    wait_for(lambda: not is_alive(gateway) and not is_alive(child))


def test_a_silent_cluster_does_not_hold_up_the_first_use_of_another(tmp_path):
    silent = Cluster(
        behind_gateway(f"touch {tmp_path}/asked; until test -e {tmp_path}/over; do sleep 0.1; done; exit"),
        tmp_path,
    )
    with ThreadPoolExecutor(2) as threads:
        try:
            threads.submit(lambda: silent.host)
            wait_for((tmp_path / "asked").exists)
            assert threads.submit(lambda: Cluster(ClusterSettings("here"), tmp_path / "work").host).result(30)
        finally:
            (tmp_path / "over").touch()
