from dataclasses import replace

from sgate.cluster.scheduler import AllocationStatus
from sgate.cluster.slurm.states import meaning_of
from sgate.engine.policy.allocation import (
    DOUBT_S,
    ID_TRUSTED_S,
    Act,
    Observation,
    follow,
    has_come_back,
    unwanted_jobs,
)
from sgate.model.allocation import Allocation
from sgate.model.job import Resources
from sgate.protocol.allocation import AllocationFiles, End, Start

SENT = Allocation(
    1, "c", 100, "/w/r/.allocations/1", "j", "g", Resources(), sent_at=100, in_doubt=False, job_ids=("7",)
)
RUNNING = AllocationFiles(True, Start("7", 101, ("n1",)))


def job(state, reason="", job_id="7"):
    return AllocationStatus(job_id, "t", state, meaning_of(state, reason), reason=reason)


def acts(allocation, seen, *times):
    taken = []
    for now in times:
        allocation, act = follow(allocation, seen, now)
        taken.append(act)
    return taken


def test_doubt_ends_only_with_a_later_answer_that_lacks_the_token():
    doubtful = replace(SENT, in_doubt=True, job_ids=())
    assert acts(doubtful, Observation(queue_at=101), 9999) == [Act.ASK_QUEUE]
    lost, act = follow(doubtful, Observation(queue_at=100 + DOUBT_S), 104)
    assert (act, lost.closing) == (Act.CONCLUDE, True)
    assert follow(doubtful, Observation(RUNNING), 104)[0].job_ids == ("7",)


def test_accounting_alone_does_not_end_one_whose_submissions_are_in_doubt():
    seen = Observation(RUNNING, record=job("COMPLETED"), record_at=110)
    assert acts(replace(SENT, in_doubt=True, job_ids=()), seen, 111, 112) == [Act.ASK_QUEUE] * 2
    assert acts(SENT, seen, 111) == [Act.CONCLUDE]


def test_submission_that_arrives_after_the_queue_answered_is_not_taken_for_ended():
    doubtful, early = replace(SENT, in_doubt=True, job_ids=()), Observation(RUNNING, queue_at=101)
    started, act = follow(doubtful, early, 102)
    assert [act, *acts(started, early, 103)] == [Act.ASK_QUEUE, Act.WAIT]
    assert acts(started, Observation(RUNNING, queue_at=110), 111) == [Act.CONCLUDE]


def test_answer_from_before_the_submission_says_nothing():
    assert acts(SENT, Observation(queue_at=99), 9999) == [Act.WAIT]


def test_workers_word_alone_does_not_end_an_allocation():
    exited = replace(RUNNING, end=End(0))
    for state in ("RUNNING", "COMPLETING", "UNKNOWN"):
        assert Act.CONCLUDE not in acts(SENT, Observation(exited, (job(state),), 102), 103, 9999)
    assert acts(SENT, Observation(exited, (job("COMPLETED"),), 102), 103) == [Act.CONCLUDE]


def test_only_the_submission_that_lost_is_cancelled():
    seen = Observation(RUNNING, (job("RUNNING"), job("PENDING", job_id="8")), 102)
    allocation, act = follow(SENT, seen, 103)
    assert (act, [each.id for each in unwanted_jobs(allocation, seen)]) == (Act.CANCEL, ["8"])


def test_it_is_refused_only_if_no_submission_can_start():
    never = job("PENDING", "AssocMaxCpuPerJobLimit")
    competing = Observation(queue=(never, job("PENDING", "Resources", job_id="8")), queue_at=102)
    assert not follow(SENT, competing, 103)[0].refused
    assert follow(SENT, Observation(queue=(never,), queue_at=102), 103)[0].refused


def test_enlarged_one_that_can_never_start_is_withdrawn():
    seen = Observation(queue=(job("PENDING", "QOSMaxCpuPerJobLimit"),), queue_at=102)
    assert acts(replace(SENT, enlarged=True), seen, 103) == [Act.WITHDRAW]


def test_one_that_has_started_is_not_withdrawn():
    closing = replace(SENT, closing=True)
    assert acts(closing, Observation(), 103) == [Act.WITHDRAW]
    assert acts(closing, Observation(RUNNING), 103) == [Act.WAIT]


def test_winner_is_remembered_after_it_has_left_the_queue():
    seen = Observation(RUNNING, (job("PENDING", job_id="8"),), 900)
    assert set(follow(replace(SENT, job_ids=()), seen, 901)[0].job_ids) == {"7", "8"}


def test_job_is_not_cancelled_by_an_id_that_may_be_anothers_by_now():
    cancelling = replace(SENT, closing=True, cancelling=True)
    for seen in (Observation(RUNNING, (job("RUNNING"),), 102), Observation()):
        assert acts(cancelling, seen, 103, 103 + ID_TRUSTED_S) == [Act.CANCEL, Act.ASK_QUEUE]


def test_submission_that_was_taken_for_lost_comes_back_with_a_later_answer():
    ended = replace(SENT, ended=110)
    assert has_come_back(ended, Observation(queue=(job("PENDING"),), queue_at=111))
    assert not has_come_back(ended, Observation(queue=(job("RUNNING"),), queue_at=109))
    assert not has_come_back(replace(ended, kept=True), Observation(queue=(job("RUNNING"),), queue_at=111))


def test_wait_for_a_lock_is_not_measured_as_the_queues():
    assert follow(SENT, Observation(RUNNING), 103)[0].wait_s == 1
    assert follow(replace(SENT, lock="fabric"), Observation(RUNNING), 103)[0].wait_s is None
