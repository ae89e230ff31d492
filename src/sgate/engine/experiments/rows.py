"""The trials, summed up for a table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from sgate.engine.experiments.reading import trials_of, why_not
from sgate.engine.experiments.record import TOGETHER
from sgate.model.experiments import Arm, Investigation, TrialRow
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.records import TestStatus

OTHERS = "the other failed tests"
_NOTES = {
    TestStatus.ABSENT: "no such test",
    TestStatus.SKIPPED: "skipped",
    TestStatus.WAIVED: "waived or not listed",
    TestStatus.UNRUN: "did not run",
}


def rows_of(inquiry: Investigation, failed: Collection[str]) -> tuple[TrialRow, ...]:
    """Tests that were only tried together share their rows."""
    series = [each for done in inquiry.experiments for each in done.request.series]
    studied = {PROCESS, *(each.judged[0] for each in series if len(each.judged) == 1)}
    counts: dict[tuple[str, Arm, tuple[str, ...], str], Counter[TestStatus]] = {}
    untried: dict[Arm, TrialRow] = {}
    for experiment in inquiry.experiments:
        request, trials = experiment.request, trials_of(experiment)
        for trial in trials:
            test, place = trial.outcome.test, Arm.BASE if trial.at_base else request.place
            if test in failed or (test == PROCESS and not trial.at_base):
                setting = "together" if trial.setting == TOGETHER else trial.setting
                key = (test if test in studied else OTHERS, place, experiment.nodes, setting)
                counts.setdefault(key, Counter())[trial.outcome.status] += 1
        if not trials:
            note = why_not(experiment, request.place is Arm.BASE)
            untried[request.place] = TrialRow("", request.place, experiment.nodes, "", note=note)
        else:
            untried.pop(request.place, None)
    if inquiry.base_obstacle:
        untried[Arm.BASE] = TrialRow("", Arm.BASE, (), "", note=inquiry.base_obstacle)
    rows = [
        TrialRow(
            *key,
            count[TestStatus.PASSED],
            count[TestStatus.FAILED],
            ", ".join(_NOTES[each] for each in count if each in _NOTES),
        )
        for key, count in counts.items()
    ]
    rows.sort(key=lambda row: (row.test == OTHERS, row.test, list(Arm).index(row.place)))
    return (*rows, *untried.values())
