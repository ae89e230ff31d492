"""A failure that comes and goes: an old flake, or something that the change brought?"""

from __future__ import annotations

import math

from sgate.engine.policy.experiments.record import (
    ALONE,
    NEAR,
    NOT_REPRODUCED,
    REPLAY,
    SETTINGS,
    Diagnosis,
    Step,
    TrialRecord,
    TrialSite,
    TrialsNeeded,
    of_trials,
    top_up,
    undecided,
)
from sgate.model.verdict import Category, Confidence
from sgate.protocol.testing.rates import (
    FEWEST_PASSES,
    PROVEN_WORSE,
    Rates,
    Side,
    at_most,
    chance_of_excess,
    highest_rate,
)
from sgate.protocol.testing.records import TestStatus
from sgate.protocol.testing.similarity import resembles

FIRST_REPLAYS = 4
SIGNIFICANT = 0.02


def judge_intermittent(record: TrialRecord, quick: str | None = None) -> Step:
    """Compares change and base in a quick setting, and in a costly one if that does not tell it all."""
    setting = quick or _quick(record)
    while True:
        if setting not in record.rates and not record.obstacle(TrialSite.SAME, setting):
            # The replay that an excuse needs comes first, since a comparison may use up the budget.
            replays = [] if record.edited else top_up(record, TrialSite.SAME, REPLAY, FIRST_REPLAYS, passes=1)
            return [*replays, TrialsNeeded(TrialSite.SAME, setting, compared=True)]
        if not (costlier := _costlier(record, setting)):
            break
        setting = costlier
    rates = record.rates.get(setting) or Rates(record.failure.manner)
    return _finding(record, rates, setting)


def _quick(record: TrialRecord) -> str:
    """The first that the test can work in: alone, it may skip itself or lack what others prepare."""

    def works(setting: str) -> bool:
        count = record.count(TrialSite.SAME, setting)
        return bool(count.passed or record.recurs(TrialSite.SAME, setting))

    if record.quick == NEAR or works(ALONE):
        return record.quick
    return next(filter(works, record.settings), ALONE)


def _costlier(record: TrialRecord, setting: str) -> str | None:
    """A setting in which the test failed more often than the comparison in this one would explain."""
    rates = record.rates.get(setting)
    if not rates or rates.worse >= PROVEN_WORSE:
        return None
    for other in (each for each in record.settings if SETTINGS.index(each) > SETTINGS.index(setting)):
        count = record.count(TrialSite.SAME, other)
        if other not in record.rates and record.obstacle(TrialSite.SAME, other) and not count.failed:
            continue
        if other == REPLAY and not rates.change.passed and count.passed:
            return other  # it needs tests further back
        if count.failed and not rates.change.failed_alike:
            return other
        if count.failed and at_most(count.passed, count.total, 1 - highest_rate(rates.change)) < SIGNIFICANT:
            return other
    return None


def _finding(record: TrialRecord, rates: Rates, setting: str) -> Diagnosis:
    change, base = rates.change, rates.base
    if not change.total:  # no comparison ran, so the first trials are all there is
        first = [record.count(TrialSite.SAME, each) for each in record.settings]
        change = Side(sum(each.passed for each in first), sum(each.failed for each in first))
    seen = f"failed {of_trials(change.failed, change.total)}"
    if not change.failed:
        seen = f"passed {of_trials(change.total, change.total)}"
    if record.edited or base.silent is TestStatus.ABSENT:
        if change.failed or record.manners(TrialSite.SAME):
            return Diagnosis(
                Category.CODE, Confidence.HIGH, f"is new or edited, and {_recurrences(record)}", "race"
            )
        return _not_reproduced(f"is new or edited, so nothing excuses its failure, though it {seen}", change)
    if not base.total:
        why = "it does not run at the base" if base.silent else _why_no_base(record, setting)
        if rates.excusable:
            return _flaky(record, rates, seen)
        return _not_reproduced(f"{seen}; nothing outside the change explains that, as {why}", change)
    seen += f", and {'' if change.failed else 'failed '}{base.failed or 'none'} of {base.total} at the base"
    if rates.excusable:
        return _flaky(record, rates, seen)
    if rates.worse >= PROVEN_WORSE or (change.failed > 2 and chance_of_excess(change, base) < SIGNIFICANT):
        sure = Confidence.PROVEN if rates.worse >= PROVEN_WORSE else Confidence.HIGH
        kind = (
            "race" if change.passed else "pollution" if record.count(TrialSite.SAME, ALONE).passed else None
        )
        return Diagnosis(
            Category.CODE, sure, seen + ": the change makes it fail more often" * bool(base.failed), kind
        )
    if not rates.accounted_for:
        how = (
            "the base does not fail in all the same words by itself"
            if base.failed
            else "nothing outside the change explains it"
        )
        return _not_reproduced(f"{seen}, so {how}" if not base.failed else f"{seen}, but {how}", change)
    if change.passed >= FEWEST_PASSES:
        return _not_reproduced(f"{seen}; the change may have made it worse", change)
    return undecided(f"{seen}; it passes too seldom to be excused")


def _why_no_base(record: TrialRecord, setting: str) -> str | None:
    return record.obstacle(TrialSite.BASE, setting) or record.obstacle(TrialSite.SAME, setting)


def _recurrences(record: TrialRecord) -> str:
    counts = [count for (arm, _), count in record.counts.items() if arm is TrialSite.SAME]
    sides = [
        *(Side(each.passed, each.failed) for each in counts),
        *(each.change for each in record.rates.values()),
    ]
    return f"failed {of_trials(sum(each.failed for each in sides), sum(each.total for each in sides))}"


def _flaky(record: TrialRecord, rates: Rates, seen: str) -> Diagnosis:
    def shows_it(manner: str) -> bool:
        return resembles(manner, record.failure.manner)

    earlier = next((each for each in record.known if shows_it(each.manner)), None)
    if earlier and not any(map(shows_it, rates.at_base)):
        because = f"{seen}, and has failed in the same words {earlier.where}, in run {earlier.run}"
        return Diagnosis(Category.FLAKY, Confidence.HIGH, because + _ruled_out(rates.change), "flaky")
    sure = Confidence.PROVEN if rates.is_no_worse else Confidence.HIGH
    return Diagnosis(Category.FLAKY, sure, f"{seen}, in the same words{_ruled_out(rates.change)}", "flaky")


def _not_reproduced(because: str, change: Side) -> Diagnosis:
    return Diagnosis(Category.UNKNOWN, Confidence.LOW, because + _ruled_out(change), NOT_REPRODUCED)


def _ruled_out(change: Side) -> str:
    percent = math.ceil(100 * highest_rate(change))
    return f". That it fails more than {percent}% of the time with the change is ruled out" * (percent < 100)
