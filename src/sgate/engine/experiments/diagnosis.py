"""Judges one failed test, in the simplest setting in which its failure recurs."""

from __future__ import annotations

from sgate.engine.experiments.finding import Need, Step, top_up, undecided, unless_failed
from sgate.engine.experiments.intermittent import judge_intermittent
from sgate.engine.experiments.record import ALONE, Record, TrialSite
from sgate.engine.experiments.steady import STEADY_TRIALS, judge_steady

FIRST_TRIALS = 5


def diagnose(record: Record) -> Step:
    # A test that needs those before it fails without them too, but in other words.
    setting = next((each for each in record.settings if record.recurs(TrialSite.SAME, each)), None)
    if setting is None:
        if needs := _search(record):
            return needs
        if any(record.count(TrialSite.SAME, each).passed for each in record.settings):
            return judge_intermittent(record)
        setting = next((each for each in record.settings if record.count(TrialSite.SAME, each).failed), None)
    if setting is None:
        return undecided(f"could not be tried on its node: {record.obstacle(TrialSite.SAME, ALONE)}")
    if record.count(TrialSite.SAME, setting).passed or record.rates:
        return judge_intermittent(record)
    return judge_steady(record, setting)


def _search(record: Record) -> list[Need]:
    needs = top_up(record, TrialSite.SAME, ALONE, FIRST_TRIALS, failures=STEADY_TRIALS)
    for setting in record.settings[1:]:
        needs += unless_failed(top_up(record, TrialSite.SAME, setting, 1))
    return needs
