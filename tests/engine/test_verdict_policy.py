"""Whether an attempt passed. Above all, each way in which it did not."""

from dataclasses import replace

import pytest

from sgate.cluster.scheduler import AllocationStatus
from sgate.cluster.slurm.states import meaning_of
from sgate.engine.policy.ending import BROKE_OFF
from sgate.engine.policy.verdict import AttemptEvidence, Missing, decide, known, queue_timeout, run_timeout
from sgate.model.run import Attempt, State
from sgate.model.scheduler import SchedulerState
from sgate.model.verdict import Category
from sgate.protocol.allocation import End
from sgate.protocol.full_disk import FullDisk
from sgate.protocol.result import Cause, Failure, Result, StepRecord

PASS = Result("t")
UNCLEAR, CODE, NODE = (known(Category(name), "log", "") for name in ("unknown", "code", "node"))
NOTHING = AttemptEvidence("c", 200)
ALL = replace(
    NOTHING,
    memory_kill="",
    log=UNCLEAR,
    scheduler_output="",
    full_disk=False,
    failed_nodes=(),
    why_waiting="",
)


def attempt(state, result=None, **fields):
    seen = {"job_id": "7", "nodes": ("n1",), "allocation_state": state and meaning_of(state), **fields}
    return Attempt("j", 1, 100, state=State.RUNNING, scheduler_state=state, result=result, **seen)


def failure(cause, **fields):
    return Result("t", Failure(cause, "step", "It broke.", **fields))


def record(state, **fields):
    return AllocationStatus("7", "t", state, meaning_of(state), **fields)


KILL = {"record": record("FAILED", exit_code=137)}
KILLED = attempt("FAILED", verdict=known(Category.INFRA, "killed", ""))


def ended(attempt, **evidence):
    return decide(attempt, replace(ALL, **evidence)).attempt


def outcome(attempt, **evidence):
    attempt = ended(attempt, **evidence)
    verdict = attempt.verdict
    return (
        f"{attempt.state.value} {verdict.category.value} {verdict.kind}" if verdict else attempt.state.value
    )


def test_a_pass_that_accounting_confirms_needs_no_more_evidence():
    decision = decide(attempt("COMPLETED", PASS), replace(NOTHING, record=record("COMPLETED")))
    assert (decision.attempt.state, decision.attempt.exit_code, decision.attempt.ended) == ("passed", 0, 200)


@pytest.mark.parametrize("state", [None, "PENDING", "RUNNING", "SUSPENDED", "COMPLETING", "COMPLETED"])
@pytest.mark.parametrize("stale", [None, record("RUNNING")])
def test_without_accounting_a_pass_waits_for_the_search_for_a_memory_kill(state, stale):
    passing, evidence = attempt(state, PASS), replace(NOTHING, record=stale)
    assert decide(passing, evidence) is Missing.MEMORY_KILL
    assert decide(passing, replace(evidence, memory_kill="")).attempt.state is State.PASSED
    killed = ended(passing, memory_kill="OUT_OF_MEMORY")
    assert (killed.state, killed.scheduler_state) == (State.FAILED, "OUT_OF_MEMORY")


@pytest.mark.parametrize("stopping", [False, True])
@pytest.mark.parametrize("state", [None, *SchedulerState])
def test_only_a_clean_result_that_the_scheduler_does_not_contradict_passes(state, stopping):
    contradicts = state in "failed cancelled out-of-memory timed-out node-lost evicted".split()  # noqa: SIM905
    for result in (None, PASS, *map(failure, Cause)):
        passed = outcome(attempt(None, result, allocation_state=state, stopping=stopping)) == "passed"
        assert passed == (result is PASS and not contradicts), result


@pytest.mark.parametrize(
    ("attempt", "evidence", "expected"),
    [
        # The scheduler contradicts the runner, or the runner left no result.
        (attempt("FAILED", PASS), {}, "failed unknown lost"),
        (attempt("COMPLETED"), {}, "failed unknown lost"),
        (attempt(None), {}, "failed unknown lost"),
        (attempt("FAILED"), {"log": NODE}, "failed unknown lost"),
        (attempt("FAILED"), {"log": CODE}, "failed code log"),
        (attempt("FAILED"), {"scheduler_output": "1 oom_kill event"}, "failed memory host-memory"),
        (attempt("FAILED", job_id=None), {}, "failed infra not-started"),
        (attempt("FAILED", job_id=None), {"scheduler_output": "python3: not found"}, "failed config python"),
        # A kill outranks what the runner says.
        (attempt("NODE_FAIL"), {"log": NODE}, "failed node log"),
        (attempt("TIMEOUT", failure(Cause.WORKDIR)), {}, "failed unknown log"),
        (attempt("FAILED", failure(Cause.WORKDIR)), {"runner_saw_memory_kill": True}, "failed unknown log"),
        # The runner tells what failed.
        (attempt("FAILED", failure(Cause.EXIT)), {"log": CODE}, "failed code log"),
        (attempt("COMPLETED", failure(Cause.EXIT)), {}, "failed unknown log"),
        (attempt("FAILED", failure(Cause.SERVICE)), {}, "failed unknown service"),
        (attempt("FAILED", failure(Cause.PREFLIGHT)), {"log": CODE}, "failed node preflight"),
        (attempt("FAILED", failure(Cause.CONFIG)), {"log": NODE}, "failed config config"),
        (attempt("FAILED", failure(Cause.INTERNAL)), {"log": NODE}, "failed unknown internal"),
        (attempt("FAILED", failure(Cause.WORKDIR)), {}, "failed infra workdir"),
        # Somebody killed the runner.
        (attempt("FAILED"), KILL, "failed infra killed"),
        (attempt("FAILED"), {"queued": record("FAILED", was_signalled=True)}, "failed infra killed"),
        (attempt("FAILED", end=End(137)), {"log": CODE}, "failed infra killed"),
        (attempt("FAILED", failure(Cause.TERMINATED)), {}, "failed infra killed"),
        (attempt("FAILED"), {**KILL, "earlier": (KILLED,), "retries": 2}, "failed infra killed"),
        (attempt("FAILED"), {**KILL, "earlier": (KILLED,), "retries": 1}, "failed unknown killed"),
        (
            attempt("FAILED"),
            {**KILL, "earlier": (attempt(None, cut_short=BROKE_OFF),)},
            "failed unknown killed",
        ),
        (attempt("FAILED", has_failed=True), {**KILL, "log": CODE}, "failed code log"),
        (
            attempt("FAILED"),
            {**KILL, "scheduler_output": "Exceeded job memory limit"},
            "failed memory host-memory",
        ),
        # Somebody stopped it.
        (attempt("COMPLETED", failure(Cause.TERMINATED)), {}, "failed capacity requeued"),
        (attempt("CANCELLED", PASS), {}, "cancelled unknown cancelled"),
        (attempt("CANCELLED", failure(Cause.TERMINATED)), {}, "cancelled unknown cancelled"),
        (attempt("CANCELLED", failure(Cause.TERMINATED), stopping=True), {}, "cancelled"),
        (attempt("CANCELLED", failure(Cause.WORKDIR), stopping=True), {}, "cancelled"),
        (attempt("CANCELLED", failure(Cause.EXIT), stopping=True), {"log": CODE}, "failed code log"),
        (attempt("CANCELLED", stopping=True, verdict=run_timeout(60, True)), {}, "failed timeout unclear"),
    ],
)
def test_what_is_not_a_pass(attempt, evidence, expected):
    assert outcome(attempt, **evidence) == expected


@pytest.mark.parametrize(
    ("attempt", "missing"),
    [
        (attempt("FAILED", failure(Cause.EXIT)), Missing.MEMORY_KILL),
        (attempt("FAILED", failure(Cause.EXIT)), Missing.LOG),
        (attempt("FAILED"), Missing.SCHEDULER_OUTPUT),
        (attempt("FAILED"), Missing.FULL_DISK),
        (attempt(None, stopping=True, verdict=queue_timeout(60, "")), Missing.WHY_WAITING),
    ],
)
def test_no_verdict_is_given_on_missing_evidence(attempt, missing):
    assert decide(attempt, replace(ALL, **{missing.name.lower(): None})) is missing


def test_of_several_nodes_the_one_that_is_down_is_blamed():
    lost = attempt("NODE_FAIL", nodes=("n1", "n2"))
    assert decide(lost, replace(ALL, log=NODE, failed_nodes=None)) is Missing.FAILED_NODES
    assert ended(lost, log=NODE, failed_nodes=("n2", "elsewhere")).verdict.nodes == ("n2",)
    assert ended(lost, log=NODE).verdict.nodes == ("n1", "n2")


@pytest.mark.parametrize(
    ("full_disk", "category", "frees"),
    [(False, "unknown", False), (FullDisk(1, 10), "infra", True), (FullDisk(6, 10), "config", True)],
)
def test_a_full_disk_is_the_jobs_fault_if_its_workspace_takes_most(full_disk, category, frees):
    decision = decide(attempt("FAILED"), replace(ALL, full_disk=full_disk))
    assert (decision.attempt.verdict.category, decision.free_workspace) == (category, frees)


def test_a_full_disk_excuses_no_failure_of_the_code():
    decision = decide(
        attempt("FAILED", failure(Cause.EXIT)), replace(ALL, log=CODE, full_disk=FullDisk(1, 10))
    )
    assert (decision.attempt.verdict, decision.free_workspace) == (CODE, False)


def test_a_queue_timeout_tells_of_the_queue():
    waited = attempt(None, stopping=True, verdict=queue_timeout(60, "Priority"))
    assert ended(waited, why_waiting="Queue depth: 3.").verdict.summary.endswith(
        "'Priority'. Queue depth: 3."
    )
    assert ended(waited).verdict == waited.verdict


def test_the_exit_code_is_the_runners_or_else_the_schedulers_but_never_zero():
    three = record("FAILED", exit_code=3)
    assert ended(attempt("FAILED", failure(Cause.EXIT, exit_code=2)), record=three).exit_code == 2
    assert ended(attempt("FAILED"), queued=three).exit_code == 3
    assert ended(attempt("TIMEOUT"), record=record("TIMEOUT", exit_code=0)).exit_code is None


@pytest.mark.parametrize("step_ended", [5, float("-inf"), float("nan")])
def test_an_attempt_never_ends_before_it_started(step_ended):
    result = Result("t", steps=(StepRecord("step", 1000, step_ended, True),))
    assert ended(attempt("COMPLETED", result, started=150)).ended == 150
