"""What the experiments so far say about one failed test or step, and what follows: more trials, or blame."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import Enum

from sgate.model.experiments import Arm, Recalled
from sgate.model.verdict import Category, Confidence
from sgate.protocol.testing.rates import Rates
from sgate.protocol.testing.records import TestResult, TestStatus, Trial
from sgate.protocol.testing.similarity import accounted_for, resembles

# The settings of trials, from the least to the most like the run that failed.
ALONE = "alone"
NEAR = "after the tests just before it"
TOGETHER = "with the other failed tests"  # for those outside the sample
REPLAY = "in a full replay"
SETTINGS = (ALONE, NEAR, TOGETHER, REPLAY)
NEAR_TESTS = 12
_ABSENCES = {
    TestStatus.ABSENT: "is new",
    TestStatus.SKIPPED: "is skipped at the base",
    TestStatus.WAIVED: "is left out at the base",
}
NOT_REPRODUCED = "not-reproduced"


class TrialSite(Enum):
    """Which source is tried, and where."""

    SAME = Arm.SAME, False
    PEER = Arm.PEER, False
    BASE = Arm.BASE, True
    PEER_BASE = Arm.PEER, True  # before the change runs on that peer

    def __init__(self, place: Arm, at_base: bool) -> None:
        self.place = place
        self.at_base = at_base


@dataclass
class Count:
    passed: int = 0
    manners: list[str] = field(default_factory=list)  # of the failures
    absent: str = ""  # why the base has no say, as a phrase that follows the test's name
    left_behind: str = ""  # a path that a failure met, and that the change may have left
    stumbled: bool = False  # that path is the likely cause
    after_change: bool = False  # the change had run on the node before

    @property
    def failed(self) -> int:
        return len(self.manners)

    @property
    def total(self) -> int:
        return self.passed + self.failed

    def add(self, trial: Trial, after_change: bool) -> None:
        outcome, path = trial.outcome, trial.left_behind
        if outcome.status is TestStatus.PASSED:
            self.passed += 1
        elif outcome.status is TestStatus.FAILED:
            self.manners.append(outcome.manner)
            self.left_behind = self.left_behind or path
            self.stumbled |= bool(path) and (path in outcome.message or path.startswith("/dev/shm/"))
            self.after_change |= after_change
        elif trial.at_base and outcome.status in _ABSENCES:
            self.absent = _ABSENCES[outcome.status]


@dataclass
class TrialRecord:
    failure: TestResult
    settings: tuple[str, ...]  # in which to look for the failure
    quick: str  # the one most like the run that hardly costs more than ALONE
    ran_first: bool  # nothing ran before it
    has_base: bool
    edited: bool
    known: tuple[Recalled, ...]
    base_has_passed: bool
    is_step: bool = False
    counts: dict[tuple[TrialSite, str], Count] = field(default_factory=dict)  # without those in `rates`
    rates: dict[str, Rates] = field(default_factory=dict)  # by setting, once a comparison has been asked for
    obstacles: dict[tuple[TrialSite, str], str] = field(default_factory=dict)  # why asking again is no use
    closed: dict[TrialSite, str] = field(default_factory=dict)  # the same, for every setting
    clean: set[TrialSite] = field(default_factory=set)  # where its shard has passed as a whole
    tried_for_clean: bool = False
    replay_fault: str = ""  # what went wrong in a replay of the change, outside any test

    def count(self, arm: TrialSite, setting: str) -> Count:
        return self.counts.setdefault((arm, setting), Count())

    def obstacle(self, arm: TrialSite, setting: str) -> str | None:
        return self.obstacles.get((arm, setting)) or self.closed.get(arm)

    def manners(self, *arms: TrialSite) -> list[str]:
        return [each for (arm, _), count in self.counts.items() if arm in arms for each in count.manners]

    def recurs(self, arm: TrialSite, setting: str) -> bool:
        return any(resembles(each, self.failure.manner) for each in self.count(arm, setting).manners)

    def fails_alike(self, arm: TrialSite, setting: str) -> bool:
        """Whether the base failed there in the words in which the change failed the job."""
        at_base = self.manners(TrialSite.BASE, TrialSite.PEER_BASE)
        return self.recurs(arm, setting) and accounted_for([self.failure.manner], at_base)

    @property
    def fails_by_itself(self) -> bool:
        """Whether it always fails alone, and not over something that another test left on its node."""
        same, peer = self.count(TrialSite.SAME, ALONE), self.count(TrialSite.PEER, ALONE)
        is_steady = self.recurs(TrialSite.SAME, ALONE) and not (same.passed or peer.passed or self.rates)
        return is_steady and (self.recurs(TrialSite.PEER, ALONE) or not same.left_behind)

    @property
    def own_manners(self) -> tuple[str, ...]:
        """Of the change's failures in trials, less those in a setting that the test cannot work in."""
        counts = [(count, key) for key, count in self.counts.items() if not key[0].at_base]
        usable = (count for count, key in counts if count.passed or key[1] == REPLAY or self.recurs(*key))
        compared = (each for rates in self.rates.values() for each in sorted(rates.own))
        return tuple(dict.fromkeys([*(each for count in usable for each in count.manners), *compared]))

    @property
    def outside_manners(self) -> tuple[str, ...]:
        compared = (each for rates in self.rates.values() for each in sorted(rates.at_base))
        return () if self.edited else tuple(dict.fromkeys([*(each.manner for each in self.known), *compared]))


@dataclass(frozen=True)
class TrialsNeeded:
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
class Diagnosis:
    category: Category | None  # None: the trials do not tell
    confidence: Confidence
    because: str  # follows the test's name
    kind: str | None = None  # None is that of the failure


Step = Diagnosis | list[TrialsNeeded]


def undecided(because: str) -> Diagnosis:
    return Diagnosis(None, Confidence.LOW, because)


def top_up(
    record: TrialRecord,
    arm: TrialSite,
    setting: str,
    total: int,
    *,
    passes: int | None = None,
    failures: int | None = None,
) -> list[TrialsNeeded]:
    """Trials up to `total`, or until so many pass or fail. Empty if none is due or possible."""
    count = record.count(arm, setting)
    done = count.total >= total or count.passed >= (passes or total) or count.failed >= (failures or total)
    if done or record.obstacle(arm, setting):
        return []
    left_passes, left_failures = passes and passes - count.passed, failures and failures - count.failed
    return [TrialsNeeded(arm, setting, total - count.total, left_passes, left_failures)]


def unless_failed(needs: list[TrialsNeeded]) -> list[TrialsNeeded]:
    return [replace(need, unless_failed=True) for need in needs]


def unless_passed(needs: list[TrialsNeeded]) -> list[TrialsNeeded]:
    return [replace(need, unless_passed=True) for need in needs]


def of_trials(number: int, total: int) -> str:
    return f"{number} of {total} trial{'s' * (total != 1)}"
