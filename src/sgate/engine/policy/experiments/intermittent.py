"""Diagnoses a failure that comes and goes: is it an old flake, or did the change bring it?

The change and the base take turns on the node where it failed, and `Rates` compares how often each fails.
Failing 4 of 60 trials with the change and 5 of 60 at the base, in the same words, is `flaky`. Failing 20 of
60 against none is `code`.
"""

from __future__ import annotations

import math

from sgate.engine.policy.experiments.record import (
    ALONE,
    NEAR,
    NOT_REPRODUCED,
    REPLAY,
    SETTINGS,
    Diagnosis,
    Judgement,
    TrialRecord,
    TrialSite,
    TrialsNeeded,
    of_trials,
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

FIRST_REPLAYS = 4  # the most tries for a replay in which the test passes
SIGNIFICANT = 0.02  # a result less likely than this is not put down to chance


def judge_intermittent(record: TrialRecord, quick: str | None = None) -> Judgement:
    """Asks for a comparison of the change with the base, or diagnoses the test from those that have run.

    It starts in a cheap setting, `quick` if given, and moves to a costlier one where the test fails more
    often.
    """
    setting = quick or _cheapest_setting(record)
    while True:
        if _is_open(record, setting) and not record.why_blocked(TrialSite.SAME, setting):
            # The replay that an excuse needs comes first, since a comparison may use up the budget.
            replays = record.trials_up_to(TrialSite.SAME, REPLAY, FIRST_REPLAYS, passes=1)
            comparison = TrialsNeeded(TrialSite.SAME, setting, compared=True)
            return [comparison] if record.edited else [*replays, comparison]
        if not (costlier := _costlier_setting(record, setting)):
            break
        setting = costlier
    rates = record.rates.get(setting) or Rates(record.failure.symptom)
    return _diagnosis(record, rates, setting)


def _is_open(record: TrialRecord, setting: str) -> bool:
    """Whether the comparison in this setting has not run, or was cut short before it proved anything."""
    rates = record.rates.get(setting)
    return not rates or (setting in record.unfinished and rates.worse < PROVEN_WORSE)


def _cheapest_setting(record: TrialRecord) -> str:
    """The cheapest setting that the test works in. Alone, it may skip itself or lack what others prepare."""

    def works(setting: str) -> bool:
        count = record.count(TrialSite.SAME, setting)
        return bool(count.passed or record.recurs(TrialSite.SAME, setting))

    if record.quick_setting == NEAR or works(ALONE):
        return record.quick_setting
    return next(filter(works, record.settings), ALONE)


def _costlier_setting(record: TrialRecord, setting: str) -> str | None:
    """A costlier setting in which the test behaves in a way that the comparison in this one misses."""
    rates = record.rates.get(setting)
    if not rates or rates.worse >= PROVEN_WORSE:
        return None
    for other in (each for each in record.settings if SETTINGS.index(each) > SETTINGS.index(setting)):
        count = record.count(TrialSite.SAME, other)
        if other not in record.rates and record.why_blocked(TrialSite.SAME, other) and not count.failed:
            continue
        if other == REPLAY and not rates.change.passed and count.passed:
            return other  # it passes only after tests further back
        if count.failed and not rates.change.failed_alike:
            return other  # only there does it fail
        if count.failed and at_most(count.passed, count.total, 1 - highest_rate(rates.change)) < SIGNIFICANT:
            return other  # it fails there more often than chance explains
    return None


def _diagnosis(record: TrialRecord, rates: Rates, setting: str) -> Diagnosis:
    """What a finished comparison shows: `code`, `flaky`, not reproduced, or undecided."""
    change, base = rates.change, rates.base
    if not change.total:  # no comparison ran, so the first trials are all there is
        first = [record.count(TrialSite.SAME, setting) for setting in record.settings]
        change = Side(sum(each.passed for each in first), sum(each.failed for each in first))
    summary = f"failed {of_trials(change.failed, change.total)}"
    if not change.failed:
        summary = f"passed {of_trials(change.total, change.total)}"
    if record.edited or base.silent is TestStatus.ABSENT:
        if change.failed or record.symptoms(TrialSite.SAME):
            because = f"is new or edited, and {_recurrences(record)}"
            return Diagnosis(Category.CODE, Confidence.HIGH, because, "race")
        because = f"is new or edited, so nothing excuses its failure, though it {summary}"
        return _not_reproduced(because, change)
    if base.total:
        at_base = f"{base.failed or 'none'} of {base.total} at the base"
        summary += f", and {at_base}" if change.failed else f", and failed {at_base}"
    if rates.excusable:
        return _flaky(record, rates, summary, setting)
    if not base.total:
        blocked = record.why_blocked(TrialSite.BASE, setting) or record.why_blocked(TrialSite.SAME, setting)
        why = "it does not run at the base" if base.silent else blocked
        return _not_reproduced(f"{summary}; nothing outside the change explains that, as {why}", change)
    if rates.worse >= PROVEN_WORSE or (change.failed > 2 and chance_of_excess(change, base) < SIGNIFICANT):
        confidence = Confidence.PROVEN if rates.worse >= PROVEN_WORSE else Confidence.HIGH
        kind = (
            "race" if change.passed else "pollution" if record.count(TrialSite.SAME, ALONE).passed else None
        )
        because = summary + ": the change makes it fail more often" * bool(base.failed)
        return Diagnosis(Category.CODE, confidence, because, kind)
    if not rates.accounted_for and base.failed:
        because = f"{summary}, but the base does not fail in all the same words by itself"
        return _not_reproduced(because, change)
    if not rates.accounted_for:
        return _not_reproduced(f"{summary}, so nothing outside the change explains it", change)
    if change.passed >= FEWEST_PASSES:
        return _not_reproduced(f"{summary}; the change may have made it worse", change)
    return undecided(f"{summary}; it passes too seldom to be excused")


def _recurrences(record: TrialRecord) -> str:
    """How often it failed with the change on its node, over all settings and comparisons, as a phrase."""
    counts = [count for (site, _), count in record.counts.items() if site is TrialSite.SAME]
    sides = [Side(count.passed, count.failed) for count in counts]
    sides += [rates.change for rates in record.rates.values()]
    return f"failed {of_trials(sum(each.failed for each in sides), sum(each.total for each in sides))}"


def _flaky(record: TrialRecord, rates: Rates, summary: str, setting: str) -> Diagnosis:
    """The diagnosis `flaky`, which cites an earlier run if the base's trials did not show the failure.

    A comparison that was cut short, and could not go on, excuses nothing.
    """
    if setting in record.unfinished:
        return undecided(f"{summary}, and then {record.why_blocked(TrialSite.SAME, setting)}")

    def shows_it(symptom: str) -> bool:
        return resembles(symptom, record.failure.symptom)

    earlier = next((recalled for recalled in record.known if shows_it(recalled.symptom)), None)
    if earlier and not any(map(shows_it, rates.at_base)):
        because = f"{summary}, and has failed in the same words {earlier.where}, in run {earlier.run}"
        return Diagnosis(Category.FLAKY, Confidence.HIGH, because + _ruled_out(rates.change), "flaky")
    confidence = Confidence.PROVEN if rates.is_no_worse else Confidence.HIGH
    because = f"{summary}, in the same words{_ruled_out(rates.change)}"
    return Diagnosis(Category.FLAKY, confidence, because, "flaky")


def _not_reproduced(because: str, change: Side) -> Diagnosis:
    return Diagnosis(Category.UNKNOWN, Confidence.LOW, because + _ruled_out(change), NOT_REPRODUCED)


def _ruled_out(change: Side) -> str:
    """A sentence with the highest rate of failure that the trials leave possible; empty if that is 100%."""
    percent = math.ceil(100 * highest_rate(change))
    return f". That it fails more than {percent}% of the time with the change is ruled out" * (percent < 100)
