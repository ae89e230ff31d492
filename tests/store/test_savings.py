"""What reuse and sharing are said to have saved, on runs whose right figures are known."""

from dataclasses import replace

from sgate.model.allocation import Allocation
from sgate.model.job import Resources
from sgate.model.page_rows import Savings, UsageFilter
from sgate.model.run import State
from sgate.model.run import TestRecord as Record
from sgate.model.run import TestSummary as Summary
from sgate.store.savings import count_savings
from sgate.store.spending import Spending
from sgate.store.store import Store
from tests.support.history import add_run, attempt, job, verdict


def allocation(number=1, gpus=4, started=1000.0, ended=2000.0, **fields):
    made = Allocation(number, "local", 0, "", "a", "", Resources(gpus=gpus), False, gpus=gpus, nodes=("n1",))
    return replace(made, started=started, ended=ended, **fields)


def saved(store, run, *allocations):
    store.allocations.save(run.id, allocations)
    for _ in range(2):
        count_savings(store.database, store.runs.view(run.id), allocations)
    return Spending(store.database).savings(UsageFilter(0, run=run.id))


def test_a_reused_job_saves_its_pass_and_not_the_failures_before_it():
    store = Store()
    tries = [attempt("a", 1, work_s=900, verdict=verdict("node")), attempt("a", 2, work_s=100)]
    first = add_run(store, [job("a", gpus=4, reuse_key="k")], tries)
    jobs = [job(name, "reused", 4, reuses=first.id, reuse_key="k") for name in ("a", "a@base")]
    assert saved(store, first) == Savings()
    assert saved(store, add_run(store, jobs)) == Savings(2, 0, 800, 200)


def test_reused_tests_save_no_more_than_the_job_got_shorter():
    store = Store()
    first = add_run(store, [job("a", "failed", 2)], [attempt("a", work_s=100, verdict=verdict("code"))])
    store.tests.record(first, "a", [Record(name, "passed", 30, True) for name in "xy"])
    for work_s, node_s in ((10, 60), (70, 30), (500, 0)):
        again = job("a", gpus=2, reuses=first.id, tests=Summary(3, reused=2))
        run = add_run(store, [again], [attempt("a", work_s=work_s)])
        store.tests.record(run, "a", [Record(name, "reused", 0, True) for name in "xy"])
        assert saved(store, run) == Savings(0, 2, 2 * node_s, node_s)


def test_sharing_spares_waits_and_costs_idle_time_and_what_is_cut_short():
    store = Store()
    jobs = [job("a", gpus=4), job("b", gpus=1), job("cpu"), job("c", gpus=4)]
    attempts = [
        attempt("a", 1, 400, 600, 400, allocation=1),
        attempt("b", 1, 1400, 10, 300, allocation=1),
        attempt("cpu", 1, 1400, 10, 100, allocation=1),  # beside b. Its own queue's wait is not known
        attempt("c", 1, 1710, 0, 280, allocation=1, cut_short="time ran out", state=State.CANCELLED),
        attempt("c", 2, 2000, 5000, 300, allocation=2),
    ]
    alone = allocation(2, started=7000.0, ended=7350.0, wait_s=5000.0, private=True)
    assert saved(store, add_run(store, jobs, attempts), allocation(wait_s=600.0), alone) == Savings(
        spared_waits=2,
        spared_wait_s=590,
        idle_gpu_s=4 * 1000 - (4 * 400 + 300 + 4 * 280),
        idle_node_s=20,
        cut_short_gpu_s=4 * 280,
        cut_short_node_s=280,
    )


def test_an_end_that_was_seen_days_later_is_no_idle_time():
    store = Store()
    run = add_run(store, [job("a", gpus=4)], [attempt("a", 1, 1000, 0, 100, allocation=1)])
    assert saved(store, run, allocation(ended=500_000.0)) == Savings(idle_gpu_s=280, idle_node_s=70)
