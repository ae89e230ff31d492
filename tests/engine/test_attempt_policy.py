from dataclasses import replace

from sgate.cluster.scheduler import AllocationStatus
from sgate.cluster.slurm.states import meaning_of
from sgate.engine.policy.attempt import (
    ACCOUNTING_OUTAGE_S,
    DOUBT_S,
    ID_TRUSTED_S,
    LATE_OUTPUT_S,
    Act,
    Observation,
    follow,
    unwanted_jobs,
)
from sgate.model.run import Attempt, Phase
from sgate.protocol.allocation import AttemptFiles
from sgate.protocol.result import Progress, Result

SENT = Attempt("j", 1, 100, phase=Phase.SENT, sent_at=100, waiting_since=100, job_ids=("7",))
RUNNING = AttemptFiles(True, Progress("7", 101, ("n1",)))
FINISHED = replace(RUNNING, result=Result("t"))


def job(state, reason="", job_id="7"):
    return AllocationStatus(job_id, "t", state, meaning_of(state, reason), reason=reason)


def acts(attempt, seen, *times, limit_s=None):
    taken = []
    for now in times:
        attempt, act = follow(attempt, seen, limit_s, now)
        taken.append(act)
    return taken


def test_doubt_ends_only_with_a_later_answer_that_lacks_the_token():
    doubtful = replace(SENT, phase=Phase.IN_DOUBT, job_ids=())
    assert acts(doubtful, Observation(queue_at=101), 9999) == [Act.ASK_QUEUE]
    assert acts(doubtful, Observation(queue_at=100 + DOUBT_S), 104, 105) == [Act.WAIT, Act.SUBMIT]
    assert follow(doubtful, Observation(RUNNING), None, 104)[0].job_ids == ("7",)


def test_answer_from_before_the_submission_says_nothing():
    assert acts(SENT, Observation(queue_at=99), 9999) == [Act.WAIT]


def test_result_alone_does_not_end_an_attempt():
    for state in ("RUNNING", "COMPLETING", "UNKNOWN"):
        assert Act.CONCLUDE not in acts(SENT, Observation(FINISHED, (job(state),), 102), 103, 9999)


def test_late_output_is_awaited_only_without_a_result():
    ended = Observation(RUNNING, (job("FAILED"),), 102, job("FAILED"), 103)
    assert acts(SENT, ended, 104, 103 + LATE_OUTPUT_S, 104 + LATE_OUTPUT_S) == [
        Act.WAIT,
        Act.WAIT,
        Act.CONCLUDE,
    ]
    assert acts(SENT, replace(ended, files=FINISHED), 104) == [Act.CONCLUDE]


def test_vanished_job_waits_for_accounting_to_come_back():
    lost = Observation(RUNNING, (), 500, accounting_down=True)
    assert acts(SENT, lost, 500, 600, 500 + ACCOUNTING_OUTAGE_S) == [Act.ASK_ACCOUNTING] * 2 + [Act.CONCLUDE]


def test_queue_timeout_needs_an_answer_from_after_it():
    waiting = (job("PENDING", "Priority"),)
    assert acts(SENT, Observation(queue=waiting, queue_at=105), 120, limit_s=10) == [Act.ASK_QUEUE]
    attempt, act = follow(SENT, Observation(queue=waiting, queue_at=111), 10, 120)
    assert (act, attempt.verdict.category) == (Act.CANCEL, "capacity")


def test_waiting_for_a_lock_is_not_waiting_for_nodes():
    attempt, _ = follow(SENT, Observation(queue=(job("PENDING", "Dependency"),), queue_at=900), 10, 901)
    assert acts(attempt, Observation(queue=(job("PENDING", "Priority"),), queue_at=905), 906, limit_s=10) == [
        Act.WAIT
    ]


def test_job_that_pends_for_ever_is_config():
    attempt, act = follow(
        SENT, Observation(queue=(job("PENDING", "PartitionTimeLimit"),), queue_at=102), None, 103
    )
    assert (act, attempt.verdict.category) == (Act.CANCEL, "config")


def test_only_the_submission_that_lost_is_cancelled():
    seen = Observation(RUNNING, (job("RUNNING"), job("PENDING", job_id="8")), 102)
    attempt, act = follow(SENT, seen, None, 103)
    assert (act, [each.id for each in unwanted_jobs(attempt, seen)]) == (Act.CANCEL, ["8"])


def test_one_submission_that_can_never_start_does_not_end_the_attempt():
    competing = (job("PENDING", "AssocMaxCpuPerJobLimit"), job("PENDING", "Resources", job_id="8"))
    assert acts(SENT, Observation(queue=competing, queue_at=102), 103) == [Act.WAIT]


def test_winner_is_remembered_after_it_has_left_the_queue():
    attempt, _ = follow(
        replace(SENT, job_ids=()), Observation(FINISHED, (job("PENDING", job_id="8"),), 900), None, 901
    )
    assert set(attempt.job_ids) == {"7", "8"}


def test_job_is_not_cancelled_by_an_id_that_may_be_anothers_by_now():
    seen = Observation(RUNNING, (job("RUNNING"),), 102)
    assert acts(replace(SENT, stopping=True), seen, 103, 103 + ID_TRUSTED_S) == [Act.CANCEL, Act.ASK_QUEUE]


def test_submission_that_was_taken_for_lost_is_looked_for_before_it_is_given_up():
    never_sent = Attempt("j", 1, 100, stopping=True)
    assert acts(never_sent, Observation(), 110) == [Act.CONCLUDE]
    attempt, act = follow(replace(never_sent, sent_at=100), Observation(), None, 110)
    assert act is Act.ASK_QUEUE
    assert acts(attempt, Observation(queue=(job("PENDING"),), queue_at=111), 112) == [Act.CANCEL]
