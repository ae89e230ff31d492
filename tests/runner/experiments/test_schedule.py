"""What is left of an experiment when its borrowed allocation ends."""

import random

import pytest

from sgate.protocol.result import Cause, Failure
from sgate.protocol.testing import records
from sgate.protocol.testing.records import Series, TestResult, TestStatus, Trial
from sgate.runner.experiments.schedule import CutShort, TrialSchedule


class Borrowed:
    """Passes two trials of a second each, and is cut short `into_s` into the third."""

    set_up_s = 0

    def __init__(self, into_s):
        self.into_s, self.clock = into_s, 0

    def now(self):
        return self.clock

    def trial(self, series, judged):
        if self.clock == 2:
            self.clock += self.into_s
            raise CutShort(Failure(Cause.CUT_SHORT, "trials", "The allocation is ending."))
        self.clock += 1
        return [Trial(series.setting, TestResult(judged[0], TestStatus.PASSED))]


@pytest.mark.parametrize(("into_s", "last"), [(0.5, []), (15, []), (600, ["hang"])])
def test_a_cut_is_no_result_and_no_spent_budget_but_hides_no_hang(into_s, last):
    spec = records.TestSpec(series=(Series("alone", ("t",), (("t",),), times=5),))
    schedule = TrialSchedule(Borrowed(into_s), spec, random.Random(0))
    with pytest.raises(CutShort):
        schedule.run()
    report = schedule.report()
    assert [each.outcome.kind or each.outcome.status.value for each in report.trials] == ["passed"] * 2 + last
    assert (report.trial_error, report.base_error) == (None, None)
