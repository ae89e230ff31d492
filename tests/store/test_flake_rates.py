"""Each test's totals: what counts, and that a migration fills them as saving does."""

import contextlib
import sqlite3

from sgate.model.page_rows import FlakeRate, UsageFilter
from sgate.model.page_rows import TestKey as Key
from sgate.model.run import TestRecord as Record
from sgate.model.trigger import Trigger, TriggerKind
from sgate.store.home import Home
from sgate.store.spending import Spending
from sgate.store.store import Store
from tests.compatibility.archive import STATES, unpack
from tests.support.history import add_run, job

KEY = Key("transport", "unit", "t")


def record(store, status, name="unit", **fields):
    run = add_run(store, [job(name)], **fields)
    store.tests.record(run, name, [Record("t", status, 1, False)])
    return run


def test_only_runs_of_the_test_in_its_own_job_and_pipeline_count():
    store = Store()
    for status in ("reused", "passed", "flaky", "failed", "skipped", "waived", "unrun", "passed", "reused"):
        record(store, status)
    record(store, "flaky", "other")
    record(store, "flaky", trigger=Trigger(TriggerKind.PULL_REQUEST, "o/r", "1"))
    record(store, "flaky", trigger=Trigger(TriggerKind.PULL_REQUEST, "o/r", "2", outsider=True))
    assert store.tests.rate(KEY) == FlakeRate(runs=4, flakes=1, failures=1, first_run=2, last_run=8)
    assert store.tests.rate(Key("o/r:transport", "unit", "t")) == FlakeRate(1, 1, 0, 11, 11)
    assert [each.run for each in store.tests.results(KEY, 9, statuses=("failed", "flaky"))] == [4, 3]


def test_a_job_that_a_resumed_driver_records_again_counts_once():
    store = Store()
    store.tests.record(record(store, "failed"), "unit", [Record("t", "flaky", 1, False)])
    assert store.tests.rate(KEY) == FlakeRate(1, 1, 0, 1, 1)


def test_the_first_release_s_state_gets_its_totals(tmp_path):
    home = Home(unpack(STATES / "0.1.0" / "home.tar.xz", tmp_path))
    with contextlib.closing(sqlite3.connect(home.database)) as old:
        results = old.execute("SELECT job, test, status FROM test_results").fetchall()
        [(attempts,)] = old.execute("SELECT sum(attempts) FROM usage")
    store = Store(home)
    rates = [row["rate"] for row in store.tests.search("*", -1)]
    statuses = [status for _, _, status in results]
    assert sum(rate["flakes"] for rate in rates) == statuses.count("flaky") > 0
    assert sum(rate["runs"] for rate in rates) == sum(map(statuses.count, ("passed", "failed", "flaky")))
    spending = Spending(store.database)
    spent = spending.by_job(UsageFilter(0))
    assert sum(each.attempts for each in spent) == attempts
    assert {each.part for each in spent} >= {"passes", "failures", "flakes", "experiments", "cluster"}
    assert all(all(each.group) for each in spent) and spending.savings(UsageFilter(0)).reused_node_s > 0
