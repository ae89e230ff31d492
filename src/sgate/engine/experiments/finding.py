"""The two things that can be said about a failed test: what to try next, or whose fault it is."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sgate.engine.experiments.record import Record, TrialSite
from sgate.model.verdict import Category, Confidence

NOT_REPRODUCED = "not-reproduced"


@dataclass(frozen=True)
class Need:
    arm: TrialSite
    setting: str
    times: int = 1
    enough_passes: int | None = None
    enough_failures: int | None = None
    unless_failed: bool = False
    unless_passed: bool = False
    until_clean: bool = False
    last: bool = False  # after the replays of its allocation
    compared: bool = False  # a comparison with the base, which ends by its own rule


@dataclass(frozen=True)
class Finding:
    category: Category | None  # None: the trials do not tell
    confidence: Confidence
    because: str  # follows the test's name
    kind: str | None = None  # None is that of the failure


Step = Finding | list[Need]


def undecided(because: str) -> Finding:
    return Finding(None, Confidence.LOW, because)


def top_up(
    record: Record,
    arm: TrialSite,
    setting: str,
    total: int,
    *,
    passes: int | None = None,
    failures: int | None = None,
) -> list[Need]:
    """Trials up to `total`, or until so many pass or fail. Empty if none is due or possible."""
    count = record.count(arm, setting)
    done = count.total >= total or count.passed >= (passes or total) or count.failed >= (failures or total)
    if done or record.obstacle(arm, setting):
        return []
    left_passes, left_failures = passes and passes - count.passed, failures and failures - count.failed
    return [Need(arm, setting, total - count.total, left_passes, left_failures)]


def unless_failed(needs: list[Need]) -> list[Need]:
    return [replace(need, unless_failed=True) for need in needs]


def unless_passed(needs: list[Need]) -> list[Need]:
    return [replace(need, unless_passed=True) for need in needs]


def of_trials(number: int, total: int) -> str:
    return f"{number} of {total} trial{'s' * (total != 1)}"
