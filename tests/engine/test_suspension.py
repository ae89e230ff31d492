"""Suspended time, as the engine's own deadlines count it."""

from types import SimpleNamespace

from sgate.engine.policy.run import Stop, reason_to_stop
from sgate.engine.policy.suspension import noted, suspended_s
from sgate.model.allocation import Allocation
from sgate.model.job import Resources
from sgate.model.run import State


def allocation(*seen, ended=None):
    found = Allocation(1, "c", 0, "/w", "j", "g", Resources(), ended=ended)
    for at, is_suspended in seen:
        found = noted(found, is_suspended, at)
    return found


def test_suspensions_at_the_same_time_count_once():
    one = allocation((5, False), (10, True), (15, True), (30, False), (90, True))
    other = allocation((20, True), ended=40)
    assert suspended_s([one, other], 0, 100) == 40
    assert suspended_s([one], 25, 50) == 5


def test_runs_timeout_waits_for_as_long_as_a_job_was_suspended():
    run = SimpleNamespace(created=0, timeout_s=60, fail_fast=True)
    jobs = [SimpleNamespace(state=State.RUNNING, for_base=False, is_required=True)]
    assert reason_to_stop(run, jobs, False, 9000, [allocation((50, True))]) is None
    resumed = [allocation((50, True), (150, False))]
    assert [reason_to_stop(run, jobs, False, now, resumed) for now in (159, 160)] == [None, Stop.TIMEOUT]
