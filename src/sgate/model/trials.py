"""Experiments on a failure: what is asked for, what came of it, and what that shows."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from sgate.model.verdict import Verdict
from sgate.protocol.merge import Course
from sgate.protocol.testing import Outcome, Series, TestReport


class Place(str, Enum):
    SAME = "same"  # the change, on the nodes where it failed
    PEER = "peer"  # the change, on other nodes of the same hardware
    BASE = "base"  # the merge base, on the nodes where the change failed


@dataclass(frozen=True)
class Request:
    """One allocation."""

    place: Place
    origin: int  # the attempt whose failure it is about
    nodes: tuple[str, ...]  # that attempt's: required for SAME and BASE, the model of hardware for PEER
    avoid: tuple[str, ...] = ()  # for PEER
    budget_s: float | None = None  # its share of what is left
    series: tuple[Series, ...] = ()  # for TestOrders; empty for plain steps, which just run once more
    failed_tests: tuple[str, ...] = ()  # for plain steps: SGATE_FAILED_TESTS, one a line; unset if empty


@dataclass(frozen=True)
class Experiment:
    """A request that has ended."""

    request: Request
    nodes: tuple[str, ...] = ()  # where it ran
    report: TestReport | None = None
    verdict: Verdict | None = None  # of its attempt; None if that passed
    obstacle: str | None = None  # why it could not run, as a phrase: "the base does not build"


@dataclass(frozen=True)
class Inquiry:
    """All that is known about a job's failure."""

    first: Verdict
    attempt: int  # the one that `first` is about
    nodes: tuple[str, ...]  # that attempt's
    failed: tuple[Outcome, ...] = ()  # from `tests`; empty when a plain step failed
    courses: tuple[Course, ...] = ()
    report: TestReport | None = None  # of a plain step, from `junit`
    experiments: tuple[Experiment, ...] = ()
    has_base: bool = False
    flaked_elsewhere: frozenset[str] = frozenset()  # on other branches
    budget_left_s: float = float("inf")


@dataclass(frozen=True)
class Row:
    """A line of the table of trials."""

    test: str
    place: Place
    nodes: tuple[str, ...]
    setting: str  # "alone", or how much of what ran before it was replayed
    passed: int = 0
    failed: int = 0
    note: str = ""  # why there is no trial


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict  # `flaky` or `node` only if that accounts for every failed test
    rows: tuple[Row, ...] = ()
    flaky: tuple[str, ...] = ()  # these three are filled in even when the job stays red
    bad_nodes: tuple[str, ...] = ()
    excused: dict[str, str] = field(default_factory=dict)  # the flaky tests and bad nodes' victims, with why
    suspects: tuple[str, ...] = ()  # these passed, but one may have broken a later test: never reuse them
    independent: bool = False  # trials showed that no failure depends on a passed test outside `suspects`
