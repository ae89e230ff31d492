"""The types that the trials of one failed test are counted in, and that say what follows from them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

from sgate.model.experiments import Arm, OutsideFailure
from sgate.model.verdict import Category, Confidence
from sgate.protocol.testing.rates import Rates
from sgate.protocol.testing.records import TestResult, TestStatus, Trial
from sgate.protocol.testing.similarity import accounted_for, resembles

# A trial's setting is what runs before the test. They go from the least to the most like the run that failed.
ALONE = "alone"
NEAR = "after the tests just before it"
TOGETHER = "with the other failed tests"  # for the tests that are not studied singly
REPLAY = "in a full replay"  # its whole shard, in the same processes and order
SETTINGS = (ALONE, NEAR, TOGETHER, REPLAY)
NEAR_TESTS = 12  # how many tests run before it in the setting NEAR
_ABSENCES = {
    TestStatus.ABSENT: "is new",
    TestStatus.SKIPPED: "is skipped at the base",
    TestStatus.WAIVED: "is left out at the base",
}
NOT_REPRODUCED = "not-reproduced"


class TrialSite(Enum):
    """Which source a trial runs, the change or the base, and on which nodes."""

    SAME = Arm.SAME, False  # the change, on the nodes where it failed
    PEER = Arm.PEER, False  # the change, on other nodes of the same hardware
    BASE = Arm.BASE, True  # the base, on the nodes where the change failed
    PEER_BASE = Arm.PEER, True  # the base on a peer, before the change runs there

    def __init__(self, arm: Arm, at_base: bool) -> None:
        self.arm = arm
        self.at_base = at_base


@dataclass
class TrialCount:
    """The passes and failures of one test at one trial site, in one setting."""

    passed: int = 0
    symptoms: list[str] = field(default_factory=list)  # one for each failure
    absent: str = ""  # why the base does not run it, as a phrase that follows the test's name: "is new"
    left_behind: str = ""  # a path that a failure met, and that the change may have left
    blames_leftover: bool = False  # the failure names that path, or it is shared memory
    after_change: bool = False  # the change had run on the node before

    @property
    def failed(self) -> int:
        return len(self.symptoms)

    @property
    def total(self) -> int:
        return self.passed + self.failed

    def add(self, trial: Trial, after_change: bool) -> None:
        result, path = trial.outcome, trial.left_behind
        if result.status is TestStatus.PASSED:
            self.passed += 1
        elif result.status is TestStatus.FAILED:
            self.symptoms.append(result.symptom)
            self.left_behind = self.left_behind or path
            self.blames_leftover |= bool(path) and (path in result.message or path.startswith("/dev/shm/"))
            self.after_change |= after_change
        elif trial.at_base and result.status in _ABSENCES:
            self.absent = _ABSENCES[result.status]


@dataclass
class TrialRecord:
    """All that is known about one failed test: how it failed the job, and its trials since.

    In a job without `tests`, the failed step takes the place of a test.
    """

    failure: TestResult
    settings: tuple[str, ...]  # in which to look for the failure
    quick_setting: (
        str  # NEAR if the tests before it take hardly any time, or others ran beside it; else ALONE
    )
    ran_first: bool  # nothing ran before it
    has_base: bool
    edited: bool  # the change adds or edits it, so that nothing excuses it
    known: tuple[OutsideFailure, ...]  # its remembered failures outside the change
    base_has_passed: bool  # this job, in an earlier run
    is_step: bool = False
    side_by_side: bool = False  # it failed in a process whose workers ran other tests meanwhile
    counts: dict[tuple[TrialSite, str], TrialCount] = field(default_factory=dict)  # without comparisons
    rates: dict[str, Rates] = field(default_factory=dict)  # of the comparisons with the base, by setting
    blocked: dict[tuple[TrialSite, str], str] = field(default_factory=dict)  # why no more trials can run
    closed_sites: dict[TrialSite, str] = field(default_factory=dict)  # the same, for every setting
    clean_replay_at: set[TrialSite] = field(default_factory=set)  # where its whole shard has passed
    tried_clean_replay: bool = False  # replays were run only to see the whole shard pass
    replay_failure: str = ""  # what went wrong in a replay of the change, outside any test
    unfinished: set[str] = field(default_factory=set)  # the settings whose comparison was cut short
    short_of_time: bool = False  # an experiment on its node has used up its share of the budget
    node_in_doubt: bool = False  # the base fails some test alike on its node

    def count(self, site: TrialSite, setting: str) -> TrialCount:
        return self.counts.setdefault((site, setting), TrialCount())

    def why_blocked(self, site: TrialSite, setting: str) -> str | None:
        """Why no more trials can run there in this setting; None if they can."""
        return self.blocked.get((site, setting)) or self.closed_sites.get(site)

    def trials_up_to(
        self, site: TrialSite, setting: str, total: int, *, passes: int = 0, failures: int = 0
    ) -> list[TrialsNeeded]:
        """The trials that bring a count up to `total`, stopping early at so many `passes` or `failures`.

        The list is empty if the count is there already, or if no more trials can run.
        """
        count = self.count(site, setting)
        is_enough = count.passed >= (passes or total) or count.failed >= (failures or total)
        if count.total >= total or is_enough or self.why_blocked(site, setting):
            return []
        left_passes = passes - count.passed if passes else None
        left_failures = failures - count.failed if failures else None
        return [TrialsNeeded(site, setting, total - count.total, left_passes, left_failures)]

    def symptoms(self, *sites: TrialSite) -> list[str]:
        """The symptoms of all its failures at these trial sites, in any setting."""
        return [each for (site, _), count in self.counts.items() if site in sites for each in count.symptoms]

    def recurs(self, site: TrialSite, setting: str) -> bool:
        """Whether a trial there failed in a way that resembles the failure in the job."""
        return any(resembles(symptom, self.failure.symptom) for symptom in self.count(site, setting).symptoms)

    def fails_alike(self, site: TrialSite, setting: str) -> bool:
        """Whether the failure recurs there, and the base has shown every line of it in the same words."""
        at_base = self.symptoms(TrialSite.BASE, TrialSite.PEER_BASE)
        return self.recurs(site, setting) and accounted_for([self.failure.symptom], at_base)

    @property
    def recurs_at_base(self) -> bool:
        """Whether the base has failed on the test's node as the job did, in any setting."""
        return any(resembles(symptom, self.failure.symptom) for symptom in self.symptoms(TrialSite.BASE))

    @property
    def fails_by_itself(self) -> bool:
        """Whether it always fails alone, and not over something that another test left on its node."""
        same, peer = self.count(TrialSite.SAME, ALONE), self.count(TrialSite.PEER, ALONE)
        is_steady = self.recurs(TrialSite.SAME, ALONE) and not (same.passed or peer.passed or self.rates)
        return is_steady and (self.recurs(TrialSite.PEER, ALONE) or not same.left_behind)

    @property
    def own_symptoms(self) -> tuple[str, ...]:
        """The symptoms in which it has failed in trials of the change.

        A setting that the test cannot work in is left out: one, short of a replay, in which it has neither
        passed nor failed as it did in the job.
        """
        counts = [(count, key) for key, count in self.counts.items() if not key[0].at_base]
        usable = (count for count, key in counts if count.passed or key[1] == REPLAY or self.recurs(*key))
        compared = (symptom for rates in self.rates.values() for symptom in sorted(rates.own))
        return tuple(dict.fromkeys([*(symptom for count in usable for symptom in count.symptoms), *compared]))

    @property
    def outside_symptoms(self) -> tuple[str, ...]:
        """The symptoms in which it has come and gone outside the change. An edited test has none."""
        compared = (symptom for rates in self.rates.values() for symptom in sorted(rates.at_base))
        known = (failure.symptom for failure in self.known)
        return () if self.edited else tuple(dict.fromkeys([*known, *compared]))


@dataclass(frozen=True)
class TrialsNeeded:
    """A request for more trials of one test at one trial site, in one setting."""

    site: TrialSite
    setting: str
    times: int = 1  # at most
    enough_passes: int | None = None  # stop early after so many
    enough_failures: int | None = None
    unless_failed: bool = False  # skip them if the test has failed earlier in the same experiment
    unless_passed: bool = False
    until_clean: bool = False  # stop at the first replay in which nothing fails
    last: bool = False  # after the replays of its experiment
    compared: bool = False  # a comparison with the base, which ends by its own rule

    @property
    def is_cheap(self) -> bool:
        return self.setting == ALONE and not self.compared and self.site.arm is not Arm.PEER


@dataclass(frozen=True)
class Diagnosis:
    """Whose fault one test's failure is, according to its trials."""

    category: Category | None  # None: the trials do not tell
    confidence: Confidence
    because: str  # follows the test's name: "failed 5 of 5 trials; it passes at the base"
    kind: str | None = None  # None keeps the kind of the failure


Records = Mapping[str, TrialRecord]  # by test
Judgement = Diagnosis | list[TrialsNeeded]  # an answer, or the trials that it takes to get one


def diagnosed(judgements: Mapping[str, Judgement]) -> dict[str, Diagnosis]:
    """The diagnoses of the tests that need no more trials."""
    return {test: judgement for test, judgement in judgements.items() if isinstance(judgement, Diagnosis)}


def undecided(because: str) -> Diagnosis:
    return Diagnosis(None, Confidence.LOW, because)


def unless_failed(needs: list[TrialsNeeded]) -> list[TrialsNeeded]:
    return [replace(need, unless_failed=True) for need in needs]


def unless_passed(needs: list[TrialsNeeded]) -> list[TrialsNeeded]:
    return [replace(need, unless_passed=True) for need in needs]


def of_trials(number: int, total: int) -> str:
    return f"{number} of {total} trial{'s' * (total != 1)}"
