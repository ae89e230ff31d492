"""A failure after a restored cache: which attempts follow, and whose scopes an attempt uses."""

from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from sgate.engine.loop.caches import cache_plan, with_cache_news
from sgate.engine.loop.state import RunState
from sgate.engine.policy.job import Settle, next_moves
from sgate.engine.policy.retry import Retry
from sgate.engine.policy.verdict import known
from sgate.model.job import Job, Need
from sgate.model.revision import Base
from sgate.model.run import Attempt, JobRun, Run, State
from sgate.model.site import ClusterSettings
from sgate.model.trigger import Trigger, TriggerKind
from sgate.model.verdict import Category
from sgate.protocol.blobs import Blobs
from sgate.protocol.caches import CacheReport
from sgate.protocol.result import Cause, Failure, Result, StepRecord
from sgate.protocol.testing import records
from sgate.protocol.work import Cache, Work
from sgate.source.snapshot.take import take_snapshot
from sgate.store.home import Home
from sgate.store.store import Store
from tests.source.repos import new_repository

WORK = Work(caches=(Cache("c"),))
PLAIN = JobRun(Job("j", "j", WORK, retries=1), "c", State.RUNNING)
SHARDED = JobRun(Job("j", "j", replace(WORK, tests=records.TestSettings("pytest", "", shards=2))), "c")
COLD, CONTROL = Retry(1, 0, without_cache=True), Retry(1, 0)


def attempt(kind=None, warm=True, shard=1, category=Category.CODE, cause=Cause.EXIT, steps=()):
    """One that passed, or failed with a verdict of this kind."""
    steps = tuple(StepRecord(name, 0, 0, True) for name in steps)
    result = Result("", kind and Failure(cause, "s", ""), steps, caches=CacheReport(("bad",) * warm))
    state, verdict = (State.FAILED, known(category, kind, "")) if kind else (State.PASSED, None)
    return Attempt(
        "j", 0, 0, shard=shard, without_cache=not warm, state=state, verdict=verdict, result=result
    )


def moves(*attempts, job=PLAIN, drained=False):
    """An ending is given as its state and the number of its decisive attempt."""
    numbered = [replace(each, number=number) for number, each in enumerate(attempts, 1)]
    found = next_moves(job, numbered, drained, 5)
    return [(it.state, it.decisive and it.decisive.number) if isinstance(it, Settle) else it for it in found]


def test_a_failure_is_tried_once_without_the_cache():
    assert moves(attempt("compile", warm=False)) == [(State.FAILED, 1)]
    assert moves(attempt("compile")) == [COLD]
    assert moves(attempt("compile"), attempt("compile", warm=False)) == [(State.FAILED, 2)]


@pytest.mark.parametrize("kind", ["compile", "exit", "test"])
def test_the_failure_must_come_back_with_the_cache_and_go_again_without(kind):
    tries = [attempt(kind), attempt(warm=False)]
    for _ in range(3):
        assert moves(*tries) == [CONTROL]
        for other in (attempt(), attempt(warm=False), attempt(kind, cause=Cause.SILENCE)):
            assert moves(*tries, other) == [(State.FAILED, 1)]
        assert moves(*tries, job=replace(PLAIN, stopping=True)) == [(State.FAILED, 1)]
        tries.append(attempt(kind))
    assert moves(*tries) == [COLD]
    assert moves(*tries, job=replace(PLAIN, stopping=True)) == [(State.FAILED, 1)]
    assert moves(*tries, attempt(kind, warm=False)) == [(State.FAILED, 1)]
    assert moves(*tries, attempt("node", warm=False, category=Category.NODE)) == [COLD]
    assert moves(*tries, attempt(warm=False)) == [(State.PASSED, 2)]


def test_a_step_that_fails_at_random_is_as_seldom_excused_as_the_manual_says():
    def chance_of_green(p, *tries):
        (move,) = moves(*tries)
        if not isinstance(move, Retry):
            return move[0] is State.PASSED
        passed, failed = (attempt(kind, warm=not move.without_cache) for kind in (None, "exit"))
        return (1 - p) * chance_of_green(p, *tries, passed) + p * chance_of_green(p, *tries, failed)

    chances = [chance_of_green(tenths / 10, attempt("exit")) for tenths in range(1, 10)]
    assert max(chances) == pytest.approx(0.035, abs=0.001) and chances[0] < 0.001


def test_it_uses_up_no_retry_and_survives_one():
    lost = attempt("node", warm=False, category=Category.NODE)
    assert moves(attempt("compile"), lost) == [COLD]
    assert moves(attempt("compile"), lost, lost) == [(State.FAILED, 1)]
    assert moves(attempt("exit"), attempt(warm=False), replace(lost, without_cache=False)) == [CONTROL]
    assert moves(attempt("network", category=Category.INFRA)) == [Retry(1, 5, without_cache=True)]


def test_a_cold_attempt_that_is_too_slow_does_not_hide_the_failure():
    assert moves(attempt("compile"), attempt("slow", False, cause=Cause.TIME_LIMIT)) == [(State.FAILED, 1)]


def test_a_second_cold_attempt_that_is_too_slow_does_not_clear_the_cache():
    failed, slow = attempt("compile"), attempt("slow", False, cause=Cause.TIME_LIMIT)
    ended = with_cache_news(PLAIN, [failed, attempt(warm=False), failed, failed, failed, slow])
    assert ended.warnings == (
        "It passed without its cache, but may be flaky: it could not be tried often enough to tell.",
    )


def test_tests_are_repeated_by_one_shard_at_a_time_unless_experiments_try_them():
    first, second = (attempt("crash", shard=shard, steps=["tests"]) for shard in (1, 2))
    assert moves(first, Attempt("j", 0, 0, shard=2, started=1), job=SHARDED) == []
    assert moves(first, second, job=SHARDED) == [COLD]
    assert moves(first, attempt(shard=2), job=SHARDED, drained=True) == [COLD]
    proven = (attempt(warm=False), first, first, first, attempt(warm=False))
    assert moves(first, second, *proven, job=SHARDED) == [replace(COLD, shard=2)]
    tried = replace(SHARDED, definition=replace(SHARDED.definition, experiments=True))
    assert moves(first, job=tried) == [(State.FAILED, 1)]


def test_other_shards_undo_no_failure():
    failed, other = attempt("compile"), attempt(shard=2, warm=False)
    assert moves(failed, other, job=SHARDED, drained=True) == [COLD]
    assert moves(failed, other, Attempt("j", 0, 0), job=SHARDED, drained=True) == []
    assert moves(failed, other, attempt(warm=False), job=SHARDED, drained=True) == [CONTROL]
    tries = (failed, other, attempt(warm=False), failed, failed, failed)
    assert moves(*tries, job=SHARDED, drained=True) == [COLD]
    assert moves(*tries, attempt(warm=False), job=SHARDED, drained=True) == [(State.PASSED, None)]
    assert moves(failed, attempt(shard=2), job=SHARDED, drained=True) == [(State.FAILED, 1)]


@pytest.fixture
def plan(tmp_path):
    root = new_repository(tmp_path / "repo", {"lib": ""})
    with closing(Store(Home(tmp_path / "home"))) as store:
        snapshot = take_snapshot(root, Blobs(store.home.work.blobs), store.home.digests)
        cluster = SimpleNamespace(settings=ClusterSettings("c"))

        def plan(trigger, job=PLAIN, secrets=()):
            needed = JobRun(Job("needed", "needed", Work(), secrets=secrets), "c")
            job = replace(job, definition=replace(job.definition, needs=(Need("needed"),)))
            base = Base("origin/main", "") if trigger.pull_request else None
            run = store.runs.add(
                Run("ci", f"{root}/sgate.yml", snapshot, 0, base=base, trigger=trigger), [needed, job]
            )
            context = SimpleNamespace(
                store=store, state=RunState(store, run.id), cluster_of=lambda _: cluster
            )
            return cache_plan(context, Attempt(job.name, 1, 0), job.definition)

        yield plan


def test_a_pull_request_is_never_main_and_outsiders_and_bases_write_nothing(plan):
    main = plan(Trigger(TriggerKind.MERGE, "a/b", branch="main"))
    trigger = Trigger(TriggerKind.PULL_REQUEST, "a/b", branch="main", pull_request=1)
    pull = plan(trigger)
    assert pull.reads == (pull.writes, main.writes) and pull.writes != main.writes
    assert plan(replace(trigger, outsider=True)).writes is None
    base = plan(trigger, replace(PLAIN, definition=replace(PLAIN.definition, name="j@base"), for_base=True))
    assert (base.job, base.reads, base.writes) == (main.job, (main.writes,), None)
    for other in (Trigger(), Trigger(TriggerKind.MERGE, "a/c", branch="main")):
        assert main.writes not in plan(other).reads
    assert plan(trigger, secrets=("TOKEN",)).job != pull.job
