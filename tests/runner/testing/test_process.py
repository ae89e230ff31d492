from sgate.protocol.testing.records import TestResult, TestStatus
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
