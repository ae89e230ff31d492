import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgate.cluster.local import Local
from sgate.engine.server.service import RunServer
from sgate.engine.server.shared_clusters import QueryBatcher
from sgate.engine.slots import JobSlots, shares
from sgate.host import commands
from sgate.model.job import Job
from sgate.model.site import BUILT_IN_CLUSTERS, ClusterSettings, Site
from sgate.protocol.work import Work
from sgate.store.home import Home
from tests.support.tools import wait_for

COUNTS = st.dictionaries(st.integers(1, 6), st.integers(0, 9))


@given(st.integers(-3, 30), COUNTS, COUNTS)
def test_shares_use_all_free_slots_and_favour_the_runs_with_fewest(free, held, wanted):
    given = shares(free, held, wanted)
    assert sum(given.values()) == max(0, min(free, sum(wanted.values())))
    assert all(given[run] <= wanted[run] for run in wanted)
    after = {run: held.get(run, 0) + given[run] for run in wanted}
    hungry = [after[run] for run in wanted if given[run] < wanted[run]]
    assert all(after[run] <= fewest + 1 for run in wanted if given[run] for fewest in hungry)


def test_a_large_run_leaves_the_next_slot_to_a_newcomer_unless_that_is_stuck():
    slots = JobSlots()
    assert slots.grant(1, held=0, wanted=1000, most=4, now=0) == 4
    assert slots.grant(2, held=0, wanted=1, most=4, now=0) == 0
    slots.report(2, held=0)
    assert slots.grant(1, held=3, wanted=996, most=4, now=1) == 0
    assert slots.grant(1, held=3, wanted=996, most=4, now=60) == 1


def test_questions_asked_during_a_query_share_the_next_one():
    batcher, queries, may_answer = QueryBatcher(0), [], threading.Event()

    def query(ids):
        queries.append(ids)
        may_answer.wait()
        return ids

    with ThreadPoolExecutor(3) as threads:
        answers = [threads.submit(batcher.ask, "queue", "1", query)]
        wait_for(lambda: queries)
        answers += [threads.submit(batcher.ask, "queue", each, query) for each in "23"]
        wait_for(lambda: len(batcher._waiting.get("queue", [()])[0]) == 2)
        may_answer.set()
    assert [each.result() for each in answers] == [["1"], ["2", "3"], ["2", "3"]]
    assert len(queries) == 2


def test_a_failed_query_does_not_block_the_next():
    batcher = QueryBatcher(0)
    with pytest.raises(ZeroDivisionError):
        batcher.ask("queue", (), lambda _: 1 / 0)
    assert batcher.ask("queue", "1", list) == ["1"]


def test_the_server_lends_its_connection_and_a_borrower_cannot_close_it(tmp_path):
    gateway = ("sh", "-c", f'echo >> {tmp_path}/logins; exec "$@"', "sh")
    site = Site(clusters={"far": ClusterSettings("far", "local", command=gateway)})
    with RunServer(site, Home(tmp_path / "home"), print) as server:
        for _ in range(2):
            with server.clusters() as clusters:
                assert clusters["far"].call(commands.run, ["true"]).returncode == 0
    assert (tmp_path / "logins").read_text() == "\n"


def test_asking_for_a_queues_depth_takes_a_turn_of_the_runs_queries(tmp_path, monkeypatch):
    monkeypatch.setattr(Local, "query_gap_s", 0.3)
    with RunServer(Site(clusters=BUILT_IN_CLUSTERS), Home(tmp_path), print) as server:
        scheduler, began = server.clusters()["local"].scheduler, time.monotonic()
        assert scheduler.queue([]) == []
        assert scheduler.queue_depth(Job("j", "j", Work())) == {"": 0}
        assert time.monotonic() - began >= 0.3
