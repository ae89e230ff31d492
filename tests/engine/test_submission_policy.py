import pytest

from sgate.cluster.scheduler import SubmissionRefused
from sgate.engine.policy.submission import OUTAGE_TIMEOUT_S, after_refusal, sits_out_outage
from sgate.model.run import Attempt
from sgate.model.verdict import Category

WAITING = Attempt("j", 1, 100, waiting_since=100, unanswered_since=100)


@pytest.mark.parametrize(
    ("category", "may_wait", "expected"),
    [
        (Category.CAPACITY, True, (False, None, None, 116)),
        (Category.CAPACITY, False, (True, "capacity", None, 0)),
        (Category.CONFIG, True, (True, "config", None, 0)),
        (Category.NODE, True, (True, None, "No.", 0)),
    ],
)
def test_a_refused_attempt_waits_fails_or_is_dropped(category, may_wait, expected):
    after = after_refusal(WAITING, SubmissionRefused(category, "kind", "No."), may_wait, 110)
    category = after.verdict and after.verdict.category
    assert (after.stopping, category, after.submit_error, after.not_before) == expected


def test_only_a_passing_outage_of_a_cluster_that_has_answered_is_sat_out():
    assert sits_out_outage(WAITING, True, False, 99 + OUTAGE_TIMEOUT_S)
    assert not sits_out_outage(WAITING, True, False, 100 + OUTAGE_TIMEOUT_S)
    assert not sits_out_outage(WAITING, False, False, 100)
    assert not sits_out_outage(WAITING, True, True, 100)
