"""The worker's decisions, on real folders. Its job steps are tested on the lab, in e2e/test_sharing.py."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from sgate.protocol import codec
from sgate.protocol.allocation import (
    IDLE_S,
    INVESTIGATION_S,
    WITHDRAWN,
    End,
    Offer,
    Offers,
    Size,
    Start,
    read_claim,
    take,
)
from sgate.protocol.layout import WorkDir
from sgate.protocol.result import Cause
from sgate.protocol.spec import Spec
from sgate.protocol.work import Work
from sgate.runner.failure import Failed
from sgate.runner.grant import Grant
from sgate.runner.limits import time_limit
from sgate.runner.worker.dispatch import Dispatcher


def offer(job, cpus=1, memory_mb=100, gpus=0, alone=False, **terms):
    return Offer(job, 1, Size(cpus, memory_mb, gpus, alone), **terms)


class Allocation:
    """Four CPUs, 1000 MB, two GPUs and ten minutes."""

    def __init__(self, root, *offers):
        self.folder, self.now = WorkDir(root).allocation("1-a", 1), 0
        self.running, self.stopped, self._ended = [], [], []
        self.folder.root.mkdir(parents=True)
        self.offers = Offers(1, 1, 600, 2, wait_s=IDLE_S)
        self.tell(offers=offers)
        start = Start("7", 0, ("n1",), "p", Size(4, 1000, 2))
        self.dispatcher = Dispatcher(self.folder, self.offers, start, self, lambda: self.now)

    def tell(self, **news):
        self.offers = replace(self.offers, **news)
        for each in self.offers.offers:
            self.attempt(each.job).root.mkdir(parents=True, exist_ok=True)
        self.folder.offers.write_text(codec.dumps(self.offers))

    def attempt(self, job):
        return self.folder.attempt(job, 1)

    def after(self, seconds=0, began=True, **exit_codes):
        """The jobs that run by then, or None if the allocation ends."""
        self.now += seconds
        for job, code in exit_codes.items():
            self.running.remove(job)
            for path in (self.attempt(job).progress, self.attempt(job).result) * began:
                path.touch()
            self._ended.append((f"{job}/1", code))
        return None if self.dispatcher.poll() is None else "".join(self.running)

    def start(self, offers, offer, left_s, borrowed):
        self.running.append(offer.job)

    def stop(self, offer, at_once):
        self.stopped.append((offer.key, at_once))

    def is_preempted(self):
        return False

    def collect(self):
        ended, self._ended = self._ended, []
        return ended


@pytest.mark.parametrize("size", [{"cpus": 2}, {"memory_mb": 500}, {"gpus": 1}])
def test_attempts_run_side_by_side_as_far_as_each_resource_allows(tmp_path, size):
    allocation = Allocation(tmp_path, *(offer(job, **size) for job in "abc"))
    assert (allocation.after(), allocation.after(1, a=0)) == ("ab", "bc")
    assert codec.loads(End, allocation.attempt("a").end.read_text()) == End(0, alone=False)


def test_nothing_runs_beside_one_that_needs_to_be_alone_or_overtakes_an_urgent_one(tmp_path):
    allocation = Allocation(tmp_path, offer("a"), offer("b", alone=True, urgent=True), offer("c"))
    assert [allocation.after(), allocation.after(1, a=0), allocation.after(1, b=0)] == ["a", "b", "c"]


def test_claimed_and_withdrawn_attempts_are_left_alone(tmp_path):
    allocation = Allocation(tmp_path, offer("a"), offer("b", own=True), offer("c"))
    take(allocation.attempt("a").claim, WITHDRAWN)
    assert allocation.after() == "bc"
    assert [read_claim(allocation.attempt(job).claim).borrowed for job in "bc"] == [False, True]


def test_attempt_that_needs_more_time_than_is_left_is_not_taken(tmp_path):
    offers = (
        offer("a", cpus=4, own=True, least_s=9999),
        offer("b", own=True, least_s=200),
        offer("c", least_s=50),
    )
    allocation = Allocation(tmp_path, *offers)
    assert (allocation.after(), allocation.after(500, a=0)) == ("a", "c")


def test_step_that_fails_to_start_is_tried_three_times(tmp_path):
    allocation = Allocation(tmp_path, offer("a"))
    for _ in range(3):
        assert (allocation.after(3), allocation.attempt("a").end.exists()) == ("a", False)
        assert allocation.after(began=False, a=1) == ""
    assert not codec.loads(End, allocation.attempt("a").end.read_text()).began


def test_after_a_failure_nothing_starts_until_the_engine_answers(tmp_path):
    allocation = Allocation(tmp_path, offer("a", cpus=4), offer("b"))
    assert (allocation.after(), allocation.after(1, a=1), allocation.after(5)) == ("a", "", "")
    allocation.tell(answered=("a/1",))
    assert (allocation.after(), allocation.after(1, b=0), allocation.after(IDLE_S)) == ("b", "", None)
    assert allocation.dispatcher.finish() == 1


@pytest.mark.parametrize(("code", "wait_s"), [(0, IDLE_S), (1, INVESTIGATION_S)])
def test_it_ends_within_seconds_without_an_engine(tmp_path, code, wait_s):
    allocation = Allocation(tmp_path, offer("a", investigated=True))
    assert [allocation.after(), allocation.after(100, a=code), allocation.after(wait_s - 1)] == ["a", "", ""]
    assert allocation.after(1) is None


def test_attempt_that_ignores_a_stop_is_killed_and_a_closed_allocation_takes_nothing(tmp_path):
    allocation = Allocation(tmp_path, offer("a", cpus=4), offer("b"))
    allocation.after()
    allocation.tell(stop=("a/1",), closed=True)
    assert [allocation.after(seconds) for seconds in (1, 1, 60, 60)] == ["a"] * 4
    assert allocation.stopped == [("a/1", False), ("a/1", True)]
    assert allocation.after(1, a=137) is None


@pytest.mark.parametrize(
    ("grant", "stops_at", "cause"),
    [
        (None, 540, Cause.TIME_LIMIT),
        (Grant(9000, borrowed=True), 540, Cause.TIME_LIMIT),
        (Grant(580, borrowed=True), 540, Cause.TIME_LIMIT),
        (Grant(300, borrowed=True), 270, Cause.CUT_SHORT),
    ],
)
def test_steps_have_their_full_time_or_are_cut_short(monkeypatch, grant, stops_at, cause):
    clock = SimpleNamespace(now=lambda: 0)
    monkeypatch.setattr(time_limit, "clock", clock)
    spec = Spec(1, "j", 1, "t", "/w", "s", Work(), limit_s=600, margin_s=60)
    limit = time_limit.TimeLimit(spec, SimpleNamespace(check=lambda _: None), grant)
    assert limit.left_s() == stops_at
    clock.now = lambda: stops_at
    with pytest.raises(Failed) as stop:
        limit.check("step")
    assert stop.value.failure.cause is cause
