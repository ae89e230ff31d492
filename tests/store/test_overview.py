from dataclasses import replace

import pytest

from sgate.model.experiments import Arm, ExperimentRequest, TrialRow
from sgate.model.job import ALL_GPUS
from sgate.model.page_rows import RunFilter
from sgate.model.run import Purpose, State
from sgate.model.trigger import Trigger, TriggerKind
from sgate.protocol.result import Result
from sgate.store.home import Home
from sgate.store.overview import Listings, Overview
from sgate.store.store import Store
from tests.store.first_release import FirstRelease
from tests.support.history import add_run, attempt, job, verdict

TRIALS = (TrialRow("test_a", Arm.SAME, ("n1",), "alone", 1, 1),)
DAY_S = 86400


@pytest.fixture
def store():
    return Store()


def gpu_hours(store, since=0):
    return {each.outcome: each.gpu_s / 3600 for each in Overview(store.database).usage(since)}


def outcomes(store, node):
    return [each.outcome for each in Overview(store.database).node_results([("local", node)])["local", node]]


def test_hours_count_once_however_often_an_attempt_is_saved(store):
    ended = attempt("a", nodes=("n1", "n2"))
    run = add_run(store, [job("a", gpus=4)], [replace(ended, ended=None, state=State.RUNNING)], "running")
    assert gpu_hours(store) == {}
    for _ in range(3):
        store.runs.save(run, [], [ended])
    assert Overview(store.database).usage(0) == [("local", "gpu", "passed", 1, 8 * 3600, 2 * 3600, 60)]
    assert outcomes(store, "n2") == ["passed"]


def test_a_conclusion_takes_over_the_failure_but_not_the_clusters_faults(store):
    endless = ExperimentRequest(Arm.SAME, 2, ("n1",), budget_s=float("inf"))
    attempts = [
        attempt("a", 1, verdict=verdict("infra")),
        attempt("a", 2, at=5000, verdict=verdict("code")),
        attempt("a", 3, at=9000, purpose=Purpose.EXPERIMENT, experiment=endless),
    ]
    run = add_run(store, [job("a", "running", gpus=1)], attempts, "running")
    assert gpu_hours(store) == {"infra": 1, "code": 1, "experiment": 1}
    store.runs.save(run, [job("a", gpus=1, verdict=verdict("flaky"), trials=TRIALS)], [])
    assert gpu_hours(store) == {"infra": 1, "flaky": 1, "experiment": 1}
    assert outcomes(store, "n1") == ["experiment", "flaky", "infra"]


def test_all_gpus_are_as_many_as_the_node_reported(store):
    result = Result("token", node_facts={"n1": {"gpus": "H100, H100, H100"}})
    add_run(store, [job("a", gpus=ALL_GPUS)], [attempt("a", result=result)])
    assert gpu_hours(store) == {"passed": 3}


def test_a_period_leaves_out_earlier_days(store):
    for at in (0, 5 * DAY_S):
        add_run(store, [job("a", "failed", gpus=1, verdict=verdict("code"))], [attempt("a", at=at)], at=at)
    assert (gpu_hours(store), gpu_hours(store, 2 * DAY_S)) == ({"passed": 2}, {"passed": 1})
    assert [[each.runs for each in Listings(store.database).failures(at, 9)] for at in (0, DAY_S)] == [
        [2],
        [1],
    ]


def test_only_the_blamed_node_is_marked_and_only_recent_results_stay(store):
    add_run(store, [job("a")], [attempt("a", nodes=("n1", "n2"), verdict=verdict("node", nodes=("n2",)))])
    assert (outcomes(store, "n1"), outcomes(store, "n2")) == (["bystander"], ["node"])
    add_run(store, [job("a")], [attempt("a", number, at=2000 + number) for number in range(40)])
    assert outcomes(store, "n1") == ["passed"] * 30
    assert Overview(store.database).node_faults() == {("local", "n1"): 0, ("local", "n2"): 1}


def test_an_outsiders_run_costs_hours_but_blames_nothing(store):
    blamed = verdict("node")
    trigger = Trigger(TriggerKind.PULL_REQUEST, "acme/transport", "request", "guest:main", 7, outsider=True)
    add_run(
        store, [job("a", "error", gpus=1, verdict=blamed)], [attempt("a", verdict=blamed)], trigger=trigger
    )
    assert gpu_hours(store) == {"node": 1}
    assert not Overview(store.database).node_faults()
    assert not Listings(store.database).failures(0, 9)
    assert len(Listings(store.database).runs(RunFilter(pull_request=7), 9)) == 1


def test_strange_records_fail_neither_the_write_nor_the_read(store):
    strange = [
        attempt("a", 1, nodes=("n\udc80", "n\udc80", 7, None), partition="p\udc80"),
        attempt("a", 2, limit_s=float("nan")),
    ]
    add_run(store, [job("a", note='"trials":[{ "ended":null')], strange)
    assert len(store.runs.view(1).attempts["a"]) == 2
    assert len(Overview(store.database).node_faults()) >= 1
    assert "passed" in gpu_hours(store)
    assert not Listings(store.database).with_trials(None, 9)


def test_runs_of_an_older_release_are_counted(tmp_path):
    add_run(FirstRelease(Home.find(), tmp_path), [job("a", gpus=2, trials=TRIALS)], [attempt("a")])
    store = Store()
    assert (gpu_hours(store), outcomes(store, "n1")) == ({"passed": 2}, ["passed"])
    assert [run for run, _, _ in Listings(store.database).with_trials(None, 9)] == [1]
