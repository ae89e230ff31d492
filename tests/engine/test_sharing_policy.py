import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgate.cluster.scheduler import NodeConstraints, Seat
from sgate.engine.policy import booking
from sgate.engine.policy.sharing import Candidate, Reach, guest_offer, leaves_idle, loan_s, may_join, reach_of
from sgate.engine.slots import JobSlots
from sgate.model.job import Job, Resources
from sgate.model.run import Attempt, Purpose
from sgate.protocol.allocation import Size, Start
from sgate.protocol.work import Step, Work
from tests.engine.test_allocation_policy import SENT

START = Start("7", 101, ("n1",), "gpu", Size(8, 8000, 2))
HELD = replace(SENT, resources=Resources(cpus=8, gpus=2), private=False, gpus=2, start=START, nodes=("n1",))
SMALL = Candidate(Attempt("k", 1, 100, limit_s=600), Job("k", "k", Work()), NodeConstraints(), shareable=True)


def test_nodes_to_avoid_and_private_allocations_keep_an_attempt_out():
    assert may_join(SMALL, HELD, False)
    for wanted in ({"never": ("n1",)}, {"rather_not": ("n1",)}, {"exactly": ("n2",)}):
        assert not may_join(replace(SMALL, constraints=NodeConstraints(**wanted)), HELD, False)
    assert not may_join(replace(SMALL, shareable=False), HELD, False)
    assert not may_join(replace(SMALL, attempt=replace(SMALL.attempt, borrows=False)), HELD, False)
    private = replace(HELD, private=True)
    assert not may_join(SMALL, private, True)
    assert may_join(replace(SMALL, for_base=True), private, True)
    assert may_join(replace(SMALL, attempt=Attempt("j", 2, 100, Purpose.EXPERIMENT)), private, False)


@pytest.mark.parametrize(
    ("work", "runtime", "reach"),
    [
        (Work((Step("s", "make"),), image="x"), "podman", Reach.OWN_STEP),
        (Work((Step("s", "make"),), image="x"), "pyxis", Reach.NODE),
        (Work((Step("s", "cd b && mpirun ./t"),)), None, Reach.ALLOCATION),
        (Work((Step("s", "t", ranks="2"),)), None, Reach.ALLOCATION),
    ],
)
def test_reach(work, runtime, reach):
    assert reach_of(Job("j", "j", work), runtime) is reach


@pytest.mark.parametrize(
    ("reach", "size", "is_alone"),
    [
        (Reach.OWN_STEP, Size(1, 1000, 1), False),
        (Reach.NODE, Size(1, 1000, 1), None),
        (Reach.NODE, Size(1, 1000, 0), True),
        (Reach.NODE, Size(1, 1000, 2), True),
        (Reach.ALLOCATION, Size(1, 1000, 2), None),
        (Reach.ALLOCATION, Size(8, 1000, 2), True),
    ],
)
def test_attempt_that_starts_steps_is_offered_only_what_those_would_get(reach, size, is_alone):
    offer = guest_offer(replace(SMALL, reach=reach), HELD, Seat(size, "gpu"))
    assert (offer and offer.size.alone) is is_alone
    assert not offer or leaves_idle(offer, HELD) is (size.gpus < 2)


@pytest.mark.parametrize(
    ("expected_s", "wait_s", "loan"),
    [(2, 0, math.inf), (60, 1, 0), (60, 20, math.inf), (7200, 20, 0), (None, 1, 0), (None, 3600, 10800)],
)
def test_gpus_idle_only_for_a_job_that_is_short_beside_the_wait(expected_s, wait_s, loan):
    assert loan_s(expected_s, wait_s) == loan


def test_only_small_jobs_that_may_be_short_get_few_and_wide_allocations():
    def shape(candidate, duration_s):
        width = booking.wanted_width(candidate, 300, booking.Outlook(), duration_s)
        return width, booking.most_allocations(candidate, 300, width, duration_s)

    on_gpu = replace(SMALL, job=replace(SMALL.job, resources=Resources(gpus=1)))
    assert shape(SMALL, None) == shape(SMALL, 1) == (25, booking.FEW)
    assert shape(SMALL, 600) == shape(on_gpu, None) == (1, math.inf)
    assert (shape(on_gpu, 1), shape(on_gpu, 30)) == ((1, booking.FEW), (1, 150))


@given(st.lists(st.integers(1, 4), max_size=5), st.lists(st.none() | st.integers(1, 5), max_size=12))
def test_bookings_seat_all_that_fit_and_give_up_the_newest_allocations(widths, booked_on):
    allocations = [replace(SENT, number=number, width=width) for number, width in enumerate(widths, 1)]
    waiting = [Attempt("j", number, 0, allocation=each) for number, each in enumerate(booked_on, 1)]
    found = booking.book(waiting, (), allocations)
    kept = allocations[: len(allocations) - len(found.surplus)]
    assert len(found.seated) == min(len(waiting), sum(widths)) == len(waiting) - len(found.unseated)
    assert {each.number for each in found.seated.values()} <= {each.number for each in kept}
    assert all(list(found.seated.values()).count(each) <= each.width for each in kept)
    assert not kept or sum(each.width for each in kept[:-1]) < len(waiting)


def test_run_with_all_slots_owes_newcomers_their_share():
    slots = JobSlots()
    assert slots.grant(1, held=0, wanted=300, most=12, now=0) == 12
    assert slots.owed(1, 12, 0) == 0
    assert slots.grant(2, held=0, wanted=2, most=12, now=1) == 0
    assert (slots.owed(1, 12, 1), slots.owed(2, 12, 1)) == (2, 0)
    slots.grant(3, held=0, wanted=300, most=12, now=1)
    assert slots.owed(1, 12, 1) == 7


def test_more_runs_than_slots_take_turns():
    slots = JobSlots()
    assert slots.grant(1, held=0, wanted=9, most=1, now=0) == 1
    assert slots.grant(2, held=0, wanted=1, most=1, now=0) == 0
    assert slots.owed(1, 1, 0) == 1
    assert slots.grant(1, held=0, wanted=9, most=1, now=1) == 0
    assert slots.grant(2, held=0, wanted=1, most=1, now=1) == 1
