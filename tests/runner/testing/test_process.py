from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.runner import clock
from sgate.runner.testing.process import RANKS_APPEAR_WITHIN_S, ResultTracker


class Ranks:
    def __init__(self):
        self.now = 0
        self.tracker = ResultTracker(several_ranks=True, clock=lambda: self.now)

    def run(self, test, status=TestStatus.PASSED):
        self.tracker.start(test)
        self.tracker.end(TestResult(test, status))

    def settle(self, **options):
        return [(result.test, result.status) for result in self.tracker.settle(**options)]


def test_a_pass_waits_for_every_rank():
    ranks = Ranks()
    ranks.run("a")
    ranks.run("b")
    assert ranks.settle() == []
    ranks.run("a", TestStatus.SKIPPED)
    ranks.now += RANKS_APPEAR_WITHIN_S
    assert ranks.settle() == [("a", TestStatus.PASSED)]
    assert ranks.settle(ended=True) == []


def test_a_rank_that_comes_late_can_still_fail_a_test():
    ranks = Ranks()
    ranks.run("a")
    ranks.now += RANKS_APPEAR_WITHIN_S
    assert ranks.settle() == [("a", TestStatus.PASSED)]
    ranks.run("a", TestStatus.FAILED)
    assert ranks.settle() == [("a", TestStatus.FAILED)]


def test_a_short_suspension_does_not_excuse_a_long_hang(monkeypatch):
    ranks, hang = Ranks(), TestResult("a", TestStatus.FAILED, 600)
    ranks.tracker.start("a")
    monkeypatch.setattr(clock, "_suspended_s", clock.suspended_s() + 1)
    ranks.now = 300
    assert ranks.tracker.lacked_time(hang)
    ranks.now = 599
    assert not ranks.tracker.lacked_time(hang)
