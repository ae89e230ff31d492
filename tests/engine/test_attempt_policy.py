from dataclasses import replace

import pytest

from sgate.cluster.scheduler import StepStatus
from sgate.cluster.slurm.states import meaning_of
from sgate.cluster.transport.interface import NoAnswer
from sgate.engine.policy import allocation as allocation_policy
from sgate.engine.policy import ending
from sgate.engine.policy.allocation import Act, Observation
from sgate.engine.policy.attempt import (
    ACCOUNTING_LAG_S,
    ACCOUNTING_OUTAGE_S,
    LATE_OUTPUT_S,
    Sighting,
    claimed,
    follow,
)
from sgate.engine.unavailable import unavailable
from sgate.model.run import Attempt, Phase
from sgate.protocol.allocation import AllocationFiles, AttemptFiles, Claim, End
from sgate.protocol.result import Cause, Failure, Progress, Result
from sgate.protocol.testing.records import TestReport
from tests.engine.test_allocation_policy import RUNNING, SENT, job

BOOKED = Attempt("j", 1, 100, phase=Phase.SENT, folder="/w", sent_at=100, waiting_since=100, allocation=1)
CLAIMED = replace(BOOKED, claim=Claim(1, "7"))
BEGUN = AttemptFiles(CLAIMED.claim, Progress("7", 101, ("n1",)))
FINISHED = replace(BEGUN, result=Result("t"))
SHARED = replace(SENT, private=False, taken=2)


def sighting(files, seen, now, allocation=SENT):
    allocation, act = allocation_policy.follow(allocation, seen, now)
    return Sighting(files, replace(allocation, ended=now) if act is Act.CONCLUDE else allocation, seen)


def acts(attempt, files, seen, *times, limit_s=None, allocation=SENT):
    taken, found = [], sighting(files, seen, times[0], allocation)
    for now in times:
        attempt, act = follow(attempt, found, limit_s, now)
        taken.append(act)
    return taken


def record(state, *steps):
    rows = (StepStatus(number, name, each, meaning_of(each)) for number, (name, each) in enumerate(steps))
    return replace(job(state), steps=tuple(rows))


def test_result_alone_does_not_end_an_attempt():
    for state in ("RUNNING", "COMPLETING", "UNKNOWN"):
        for files in (FINISHED, replace(FINISHED, end=End(0, in_batch=True))):
            assert Act.CONCLUDE not in acts(
                CLAIMED, files, Observation(RUNNING, (job(state),), 102), 103, 9999
            )


def test_step_ends_before_its_allocation_once_accounting_has_it_or_has_had_time():
    files, seen = replace(FINISHED, end=End(0)), Observation(RUNNING, record=record("RUNNING"), record_at=104)
    late = acts(CLAIMED, files, seen, 103, 104, 103 + ACCOUNTING_LAG_S, allocation=SHARED)
    assert late == [Act.ASK_ACCOUNTING, Act.ASK_ACCOUNTING, Act.CONCLUDE]
    seen = replace(seen, record=record("RUNNING", ("sgate:j/1", "COMPLETED")))
    assert acts(CLAIMED, files, seen, 104, allocation=SHARED) == [Act.CONCLUDE]


def test_late_output_is_awaited_only_without_a_result():
    ended = Observation(RUNNING, (job("FAILED"),), 102, job("FAILED"), 104)
    times = (104, 103 + LATE_OUTPUT_S, 104 + LATE_OUTPUT_S)
    assert acts(CLAIMED, BEGUN, ended, *times) == [Act.WAIT, Act.WAIT, Act.CONCLUDE]
    assert acts(CLAIMED, FINISHED, ended, 104) == [Act.CONCLUDE]
    assert acts(CLAIMED, BEGUN, replace(ended, files_at=104), *times) == [Act.WAIT] * 3


def test_vanished_job_waits_for_accounting_to_come_back():
    lost = Observation(RUNNING, (), 500, accounting_down=True)
    times = (500, 600, 500 + ACCOUNTING_OUTAGE_S)
    assert acts(CLAIMED, BEGUN, lost, *times) == [Act.ASK_ACCOUNTING] * 2 + [Act.CONCLUDE]


def waiting(reason, at):
    return sighting(AttemptFiles(), Observation(queue=(job("PENDING", reason),), queue_at=at), at)


def test_queue_timeout_needs_an_answer_from_after_it():
    assert follow(BOOKED, waiting("Priority", 105), 10, 120)[1] is Act.ASK_QUEUE
    attempt, act = follow(BOOKED, waiting("Priority", 111), 10, 120)
    assert (act, attempt.verdict.category) == (Act.WITHDRAW, "capacity")


def test_waiting_for_a_lock_or_a_turn_is_not_waiting_for_nodes():
    attempt, _ = follow(BOOKED, waiting("Dependency", 900), 10, 901)
    assert follow(attempt, waiting("Priority", 905), 10, 906)[1] is Act.WAIT
    assert acts(BOOKED, AttemptFiles(), Observation(RUNNING), 900, limit_s=10) == [Act.WAIT]


def test_job_that_pends_for_ever_is_config():
    attempt, act = follow(BOOKED, waiting("PartitionTimeLimit", 102), None, 103)
    assert (act, attempt.verdict.category) == (Act.WITHDRAW, "config")


def test_only_an_allocation_that_never_began_fails_the_attempts_that_wait_for_it():
    failed = Observation(AllocationFiles(), (job("FAILED"),), 102, job("FAILED"), 104)
    assert acts(BOOKED, AttemptFiles(), failed, 104) == [Act.WITHDRAW]
    for allocation in (replace(SENT, taken=1), replace(SENT, closing=True), replace(SENT, exit_code=0)):
        attempt, act = follow(BOOKED, sighting(AttemptFiles(), failed, 104, allocation), None, 104)
        assert (attempt.allocation, act) == (None, Act.WAIT)


def test_attempt_that_was_given_up_in_an_outage_goes_on_if_it_is_claimed():
    given_up = replace(BOOKED, stopping=True, verdict=unavailable("c", NoAnswer("sbatch timed out")))
    assert not claimed(given_up, Claim(1), {1}).stopping
    assert claimed(replace(given_up, verdict=None), Claim(1), {1}).stopping


def test_claim_that_names_no_allocation_is_a_withdrawal():
    assert claimed(BOOKED, Claim(2), {1, 2}).allocation == 2
    assert claimed(BOOKED, Claim(), {1}).allocation == 1
    for junk in (3, "1", [1]):
        assert claimed(BOOKED, Claim(junk), {1, 2}).claim.withdrawn


PASS, FAIL = Result("t"), Result("t", Failure(Cause.EXIT, "s", "It failed."))
STOPPED = Result("t", Failure(Cause.TERMINATED, "s", "It got SIGTERM."))
LATE = Result("t", Failure(Cause.CUT_SHORT, "s", "It was stopped."))
OWN, OTHER, OOM = ("sgate:j/1", "COMPLETED"), ("sgate:k/1", "COMPLETED"), "OUT_OF_MEMORY"


@pytest.mark.parametrize(
    ("result", "end", "accounted", "borrowed", "expected"),
    [
        (PASS, End(0), record("TIMEOUT", OWN, OTHER), True, "COMPLETED"),
        (PASS, End(0), record(OOM, OWN, ("sgate:k/1", OOM)), False, "COMPLETED"),
        (PASS, End(0), record(OOM, OWN, OTHER, ("make", OOM)), False, "COMPLETED"),
        (PASS, End(0), record("RUNNING", OWN, ("make", OOM), OTHER), False, OOM),
        (PASS, End(0), record("RUNNING", ("sgate:j/1", OOM), OTHER), True, OOM),
        (
            PASS,
            End(0, alone=False),
            record("RUNNING", OWN, OTHER, ("make", OOM)),
            False,
            ending.MEMORY_IN_DOUBT,
        ),
        (PASS, End(0), record("COMPLETED", ("sgate:j/1", "CANCELLED")), True, "COMPLETED"),
        (PASS, End(0), record("RUNNING", ("sgate:j/1", "FAILED")), True, ending.BROKE_OFF),
        (PASS, End(1), record("RUNNING", OTHER), True, ending.BROKE_OFF),
        (PASS, None, record("FAILED", OTHER), True, ending.ALLOCATION_ENDED),
        (FAIL, End(1), record("PREEMPTED", OWN, OTHER), True, "FAILED"),
        (FAIL, End(1, interrupted=True), record("PREEMPTED", OWN, OTHER), True, "FAILED"),
        (FAIL, None, record("NODE_FAIL", OTHER), False, "NODE_FAIL"),
        (FAIL, End(1, alone=False), record("RUNNING", OWN, OTHER, ("make", OOM)), False, "FAILED"),
        (replace(LATE, tests=TestReport(failed=("t",))), End(1), record("RUNNING", OTHER), True, "FAILED"),
        (PASS, End(1, in_batch=True), record("RUNNING"), False, "FAILED"),
        (PASS, End(1, in_batch=True), record("FAILED", OTHER), False, ending.ALLOCATION_ENDED),
        (PASS, End(0, in_batch=True), record("FAILED", OTHER), False, "COMPLETED"),
        (STOPPED, End(0), record("NODE_FAIL", OTHER), False, "NODE_FAIL"),
        (STOPPED, End(1), record("PREEMPTED", OTHER), True, ending.ALLOCATION_ENDED),
        (STOPPED, End(1), record("PREEMPTED", OTHER), False, "PREEMPTED"),
        (LATE, End(1), record("RUNNING", OTHER), True, ending.ALLOCATION_ENDED),
        (None, None, record("NODE_FAIL", OTHER), True, ending.ALLOCATION_ENDED),
        (None, None, record("NODE_FAIL", OTHER), False, "NODE_FAIL"),
        (None, None, record(OOM, ("sgate:k/1", OOM)), False, ending.ALLOCATION_ENDED),
        (None, End(137, reported=False), record("FAILED", ("sgate:j/1", OOM), OTHER), True, OOM),
        (None, End(1, began=False, reported=False), record("FAILED"), False, ending.NO_STEP),
    ],
)
def test_ending_in_a_shared_allocation(result, end, accounted, borrowed, expected):
    state = {"scheduler_state": accounted.state, "allocation_state": accounted.meaning}
    attempt = replace(CLAIMED, claim=Claim(1, "7", borrowed), result=result, end=end, **state)
    found = ending.ending_of(attempt, replace(SHARED, ended=200 if accounted.ended else None), accounted)
    assert (found.cut_short or found.name) == expected


@pytest.mark.parametrize("state", ["FAILED", "COMPLETED", "CANCELLED", "PREEMPTED"])
@pytest.mark.parametrize(
    ("result", "expected"), [(STOPPED, "PREEMPTED"), (None, "PREEMPTED"), (FAIL, "FAILED")]
)
def test_notice_of_preemption_counts_in_any_state_unless_a_failure_came_first(state, result, expected):
    end = End(1, interrupted=True, in_batch=True, reported=bool(result), preempted=True)
    attempt = replace(
        CLAIMED, result=result, end=end, scheduler_state=state, allocation_state=meaning_of(state)
    )
    assert ending.ending_of(attempt, replace(SHARED, taken=1, ended=200), record(state)).name == expected


def test_failure_stands_though_the_runner_was_killed_before_its_result():
    attempt = replace(CLAIMED, claim=Claim(1, "7", borrowed=True), has_failed=True)
    assert ending.ending_of(attempt, replace(SHARED, ended=200), None) == ending.Ending(
        "FAILED", meaning_of("FAILED"), shared=True
    )
