import itertools

from sgate.model.job import Job
from sgate.model.revision import Snapshot
from sgate.model.run import JobRun, Run
from sgate.model.run import TestRecord as Record
from sgate.model.trigger import Trigger, TriggerKind
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.protocol.work import Work
from sgate.store.store import Store

_numbers = itertools.count()


def add_run(store, repo, outsider=False):
    branch = f"branch {next(_numbers)}"
    trigger = Trigger(TriggerKind.MERGE, repo, branch, branch, outsider=outsider) if repo else Trigger()
    verdict = Verdict(Category.CODE, "test", Confidence.HIGH, "It broke.", fingerprint="f")
    run = Run("p", "sgate.yml", Snapshot("t", "c", "/", branch=branch), created=1, trigger=trigger)
    return store.runs.add(run, [JobRun(Job("job", "job", Work()), "local", verdict=verdict)])


def test_history_is_kept_by_repository_and_without_outsiders():
    store = Store()
    for test, repo, outsider in [
        ("a", "o/a", False),
        ("b", "o/b", False),
        ("c", "o/a", True),
        ("d", None, False),
    ]:
        records = [Record(test, "flaky", 1, False), Record(f"slow {test}", "passed", 9, True)]
        store.tests.record(add_run(store, repo, outsider), "job", records)
    run = add_run(store, "o/a")
    assert store.tests.durations(run.history_name, "job") == {"slow a": 9}
    assert {(row["test"], row["pipeline"]) for row in store.tests.flaky(9)} == {
        *(("a", "o/a:p"), ("b", "o/b:p"), ("d", "p"))
    }
    assert [each.id for each, _ in store.runs.seen_with("f", run.id, 9)] == [1]
    assert [each.id for each, _ in store.runs.seen_with("f", None, 9)] == [5, 4, 2, 1]
