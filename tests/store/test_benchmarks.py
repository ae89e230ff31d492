"""The tables of the default branch's benchmarks: their migration, their bounds, and damage."""

from dataclasses import replace

from sgate.model.benchmark_history import BenchmarkHistory, BenchmarkPoint, Drift
from sgate.protocol.benchmarks.records import BenchmarkReport
from sgate.store import benchmarks
from sgate.store.home import Home
from sgate.store.store import Store
from tests.store.first_release import FirstRelease
from tests.support.history import add_run, job
from tests.support.metrics import metric

HISTORY = BenchmarkHistory("key", "demo", "bench", "1 node", "main", "sgate.yml")


def point(at, count=1):
    report = BenchmarkReport(tuple(metric(f"copy-{index}") for index in range(count)), 0.05)
    return BenchmarkPoint(f"c{at}", at, 1, True, report, f"c{at - 1}", at - 1)


def test_a_database_of_the_first_release_takes_a_history(tmp_path):
    add_run(FirstRelease(Home.find(), tmp_path), [job("unit")])
    store = Store()
    store.benchmarks.add(HISTORY, point(1), now=1)
    assert store.runs.view(1).jobs[0].name == "unit"
    assert [store.benchmarks.points(each, 9) for each in store.benchmarks.histories()] == [[point(1)]]


def test_many_metrics_keep_and_read_fewer_points_and_an_idle_history_goes(monkeypatch):
    monkeypatch.setattr(benchmarks, "_VALUES_KEPT", 300)
    monkeypatch.setattr(benchmarks, "_VALUES_READ", 250)
    store, other = Store(), replace(HISTORY, hardware="2 nodes")
    with store.transaction():
        store.benchmarks.add(other, point(1), now=1)
        for at in range(1, 41):
            store.benchmarks.add(HISTORY, point(at, count=10), now=1)
    assert [len(store.benchmarks.commits("key", each.hardware)) for each in (HISTORY, other)] == [30, 1]
    assert [each.position for each in store.benchmarks.points(HISTORY, 99)] == list(range(16, 41))
    store.benchmarks.add(other, point(2), now=400 * 86400)
    assert store.benchmarks.histories() == [other] and len(store.benchmarks.commits("key")) == 2


def test_two_runs_that_find_one_drift_store_it_once():
    store, drift = Store(), Drift(1, "c0", "c3", 0, 3, 0.05, {"copy": 0.06}, 1)
    for each in (drift, replace(drift, run=2, bad_position=4)):
        store.benchmarks.add_drift(HISTORY, each, now=1)
    store.benchmarks.add(HISTORY, point(5), now=1)
    assert store.benchmarks.drifts(HISTORY) == (drift,)


def test_a_damaged_point_is_named_and_left_out(caplog):
    store = Store()
    for at in (1, 2):
        store.benchmarks.add(HISTORY, point(at), now=1)
    store.database.execute("UPDATE benchmark_points SET record = substr(record, 2) WHERE position = 1")
    assert store.benchmarks.points(HISTORY, 9) == [point(2)]
    assert "the benchmark bench in run 1 is damaged" in caplog.text
