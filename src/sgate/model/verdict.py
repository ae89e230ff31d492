"""The verdict: why something failed, and whose fault that is."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum

MOST_TESTS = 200  # that a verdict names


class Category(str, Enum):
    """Whose fault a failure is, and so who must act."""

    CODE = "code"  # the change
    PREEXISTING = "preexisting"  # it fails at the base too
    FLAKY = "flaky"  # it comes and goes, also outside the change
    NODE = "node"  # a node's hardware or set-up
    CAPACITY = "capacity"  # the cluster had no room
    INFRA = "infra"  # a service, such as a registry or a file system
    CONFIG = "config"  # the pipeline or the site file
    MEMORY = "memory"
    TIMEOUT = "timeout"
    UNKNOWN = "unknown"
    NONE = "none"  # nothing failed

    @property
    def blames_cluster(self) -> bool:
        """Whether such a failure says nothing about the change, so that a retry is fair."""
        return self in (Category.NODE, Category.CAPACITY, Category.INFRA)


class Confidence(str, Enum):
    """How sure a verdict is, the surest first."""

    PROVEN = "proven"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


@dataclass(frozen=True)
class Evidence:
    """A line of the log that backs a verdict."""

    line: int  # from 1; only "\n" ends a line
    text: str


@dataclass(frozen=True)
class Verdict:
    """Why a job failed and whose fault that is, with the evidence and the fix."""

    category: Category
    kind: str  # a word within the category, such as "compile" or "ecc"
    confidence: Confidence
    summary: str
    evidence: tuple[Evidence, ...] = ()  # at most 10, the most telling first
    file: str | None = None  # "path:line"
    commit: str | None = None
    fix: str | None = None
    related: tuple[str, ...] = ()
    fingerprint: str = ""  # equal for the same failure in other runs
    step: str | None = None
    failed_tests: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()  # those to blame, when the evidence singles them out
    severity: str | None = None  # "transient" or "persistent", when a signature says
    places: tuple[str, ...] = ()  # each "path:line" that the failure names, as printed, the likeliest first
    touched: bool | None = None  # whether the change touches `file`; None without a base
    passages: tuple[Evidence, ...] = ()  # the evidence with the rest of its messages, in the log's order
    test: str | None = None  # the failed test that the summary, the evidence and the file are about
    attempt: int | None = None  # whose log to cite, if experiments chose another test than the log did

    @property
    def shown(self) -> tuple[Evidence, ...]:
        """The lines that people see. Verdicts that earlier releases stored have no passages."""
        return self.passages or tuple(sorted(self.evidence, key=lambda cited: cited.line))

    @property
    def tests(self) -> tuple[str, ...]:
        """The failed tests that it names, first the one that it is about."""
        return tuple(dict.fromkeys(filter(None, (self.test, *self.failed_tests))))

    def citing(self, other: Verdict) -> Verdict:
        """This verdict with the other's lines of the log."""
        return replace(self, evidence=other.evidence, passages=other.passages)
