"""The bot's records of the default branch: its history, its failures, and the bisections for them."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from sgate.model.bisection import BrokenJob
from sgate.model.verdict import Verdict

PIPELINE = ""  # stands for a job's name where the pipeline itself cannot run
STEPS = ""  # stands for a test's name where a job fails outside any test
SLOWER_THAN_BASE = "It is slower than its base."  # the symptom of every slowdown
NEW_WAIVES_FILE = "waives.txt"  # what the bot suggests for a job that names none


@dataclass(frozen=True)
class BranchPipeline:
    """A pipeline on a branch, as a merge or a schedule runs it."""

    branch: str
    path: str
    params: dict[str, str] = field(default_factory=dict)  # the schedule's
    schedule: str | None = None


@dataclass(frozen=True)
class BranchPoint:
    """A commit of the default branch, as one run request found it."""

    commit: str
    order: int = 0  # the request's id: runs may end in another order than their commits came
    run: int | None = None


@dataclass(frozen=True)
class GoodEnd:
    """The commit from which a bisection starts."""

    commit: str = ""  # empty if none is known
    order: int = 0
    has_passed: bool = False  # else it is a guess, which the bisection checks
    was_red: bool = False  # the job failed there in another way, which a bisection cannot tell from this


@dataclass(frozen=True)
class BranchHistory:
    """What is known of one pipeline on the default branch, with one set of parameters."""

    key: str
    newest: BranchPoint | None = None  # of the runs that have ended
    good_ends: dict[str, GoodEnd] = field(default_factory=dict)  # by job, for a failure that is yet to come
    failures: tuple[str, ...] = ()  # the keys of the open ones, and of the latest that have ended


class Standing(str, Enum):
    """What has become of a test or job that failed."""

    FAILING = "failing"
    SKIPPED = "skipped"  # it skips itself now, which mends nothing
    PASSED = "passed"
    WAIVED = "waived"
    ALLOWED = "allowed"  # its job has got `allow_failure`
    REMOVED = "removed"
    ACCEPTED = "accepted"  # a commit has accepted its benchmark's numbers

    @property
    def is_open(self) -> bool:
        return self in (Standing.FAILING, Standing.SKIPPED)


@dataclass(frozen=True)
class BrokenTest:
    """One test of one job that has failed on the default branch, or that job's `STEPS`."""

    job: str
    stage: str
    test: str
    seen: BranchPoint  # where it got its standing
    symptoms: tuple[str, ...] = ()  # the latest few
    fingerprint: str = ""  # the job's, if the test has no symptom of its own
    standing: Standing = Standing.FAILING


@dataclass(frozen=True)
class FailedJob:
    """What a job showed when it first had a part in a failure."""

    name: str
    stage: str
    verdict: Verdict | None = None
    run: int | None = None
    attempt: int | None = None  # whose log the verdict cites
    nodes: tuple[str, ...] = ()
    names_tests: bool = False  # by `tests` or `junit`, so that they can be run singly
    waives: str | None = None  # the file in which waives would make it pass, from the repository's top
    lacks_waives: bool = False  # it does not name that file yet
    good_end: GoodEnd = GoodEnd()
    slower: tuple[str, ...] = ()  # the metrics that have got slower, if that is why it fails


@dataclass(frozen=True)
class BranchFailure:
    """One failure of the default branch, from the run that showed it until none of its tests fails."""

    key: str
    pipeline: BranchPipeline
    first: BranchPoint
    tests: tuple[BrokenTest, ...]
    jobs: tuple[FailedJob, ...]
    error: str = ""  # why the pipeline cannot run
    episode: int = 1  # one more each time that it comes back
    bisection: str = ""  # the key of the latest
    checked: str = ""  # the last failing commit for which that one was found to hold
    issue: int | None = None
    issue_url: str = ""
    shown: str = ""  # a digest of the text that the issue last got in this episode
    shown_phase: str = ""  # the `phase` for which the issue was last opened or closed

    @property
    def open_tests(self) -> list[BrokenTest]:
        return [each for each in self.tests if each.standing.is_open]

    @property
    def is_open(self) -> bool:
        return any(each.standing.is_open for each in self.tests)

    @property
    def last(self) -> BranchPoint:
        """Where it was last seen to fail or, once it has ended, where it ended."""
        return max((each.seen for each in self.open_tests or self.tests), key=lambda seen: seen.order)

    @property
    def phase(self) -> str:
        """Names its latest beginning or end. Each is announced once."""
        return f"{self.key}-{self.episode}-{'open' if self.is_open else 'ended'}"


@dataclass(frozen=True)
class BisectAsk:
    """A `/bot bisect` that a bisection answers."""

    pull: int
    key: str  # of the answer
    bisections: tuple[str, ...] = ()  # the keys of all that it waits for


@dataclass(frozen=True)
class BotBisection:
    """A bisection that the bot wants. Its run holds the probes and the result."""

    key: str  # names its checkout and run too
    pipeline: BranchPipeline
    good_end: GoodEnd
    bad: str
    broken: tuple[BrokenJob, ...]
    created: float
    failure: str = ""  # the key of the failure of the default branch that it is for, if any
    asks: tuple[BisectAsk, ...] = ()
    run: int | None = None
    error: str = ""  # why there is no run, as plain text
    unneeded: bool = False  # it is to be cancelled
    is_blind: bool = False  # no good end was known, so it starts a fixed way back
    ended: bool = False  # and all that follows is filled in
    culprit: str | None = None  # only one that may be blamed
    culprit_pull: int | None = None


@dataclass(frozen=True)
class BlamedPull:
    """A pull request that brought culprits to the default branch. It gets one comment for them all."""

    bisections: tuple[str, ...] = ()
