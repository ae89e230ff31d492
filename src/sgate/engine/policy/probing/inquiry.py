"""The course of a bisection: learn what fails at the bad commit, then search for each failure's culprit.

It is written as a generator, which yields the probes to run and is sent their results. It depends on nothing
else, so a new driver gets back to where the last one was by sending it the stored probes again.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from sgate.engine.policy.bisect.search import next_probes
from sgate.engine.policy.bisect.types import ProbeRequest, Search
from sgate.engine.policy.probing.comparing import as_shown, compare
from sgate.engine.policy.probing.reading import Reading, failures_of, shortened, trials_of
from sgate.model.bisection import Bisection, BisectOutcome, BisectResult, BrokenJob, CommitProbe
from sgate.model.job import Job
from sgate.model.probing import EndedProbe, ProbeEnd, ProbeOrder
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.protocol.durations import format_duration
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.records import MOST_PROBED_TESTS, STEP_FAILURE, ProbeSpec, TestResult, TestStatus
from sgate.protocol.testing.tally import without_tally

T = TypeVar("T")
_HUNT_TRIALS, _HUNT_S = 60, 1800  # of a whole job, to see it fail once
_FEWEST_FOR_FLAKY = 15  # passes of a whole job
_ALONE_TRIALS = 18  # without a failure, before the tests are tried after the others
_SUITE_TRIALS = _PEER_TRIALS = 3
_MOST_MOVES = 2
_GRAVEST_FIRST = (BisectOutcome.UNDECIDED, BisectOutcome.ENVIRONMENT, BisectOutcome.NODE, BisectOutcome.FLAKY)


@dataclass(frozen=True)
class Turn:
    """The probes to run next, side by side."""

    orders: tuple[ProbeOrder, ...]
    purpose: str


Course = Generator[Turn, Sequence[EndedProbe], T]


@dataclass(frozen=True)
class _Lead:
    """A failure to follow: the job, what its trials run, and where."""

    job: str
    spec: ProbeSpec
    nodes: tuple[str, ...] = ()
    avoid: tuple[str, ...] = ()
    metrics: tuple[str, ...] | None = None  # for a slowdown: the patterns of its metrics, if any are known


class _Stuck(Exception):
    """No probe can run any more. The message is a sentence that says why."""


class Inquiry:
    """One bisection. `jobs` are the definitions at the bad commit, and `course` gives the result."""

    def __init__(self, bisection: Bisection, jobs: Mapping[str, Job]) -> None:
        self._bisection, self._request, self._jobs = bisection, bisection.request, jobs
        self._bad = bisection.commits[-1]
        self._turns, self._spent_s = 0, 0.0
        self._results: dict[str, BisectResult] = {}  # by job
        self._surveyed: dict[str, int] = {}  # by job: the trials in which nothing failed
        self._passed_on: dict[str, tuple[str, ...]] = {}  # and their nodes
        self._not_slower: dict[str, BisectResult] = {}  # by job. They have no failure to explain
        self._job: str | None = None
        self.range = bisection.commits[1:]  # these two are of the job that is being searched
        self.probes: tuple[CommitProbe, ...] = ()

    def course(self) -> Course[BisectResult]:
        try:
            return (yield from self._course())
        except _Stuck as stuck:
            return self.given_up(str(stuck))

    def given_up(self, summary: str) -> BisectResult:
        """The result if no further probe is run."""
        evidence = _of_others(self._results, self._job)
        return BisectResult(BisectOutcome.UNDECIDED, summary, None, self.range, self._job, evidence=evidence)

    def _course(self) -> Course[BisectResult]:
        for broken in sorted(self._request.broken, key=self._is_slowdown):
            if found := (yield from self._first_culprit((yield from self._leads([broken])))):
                return found
        group = [BrokenJob(job) for job in self._bisection.unexamined]
        if benchmarks := [self._slowdown(each) for each in group if self._is_slowdown(each)]:
            # One run of the other jobs comes before any comparison, and the hunt for a rare failure after.
            tested = [each for each in group if self._has_tests(each.job) or not self._is_slowdown(each)]
            leads, quiet = (yield from self._survey(tested, 1)) if tested else ([], [])
            if found := (yield from self._first_culprit([*leads, *benchmarks])):
                return found
            group = [] if self._results else [each for each in quiet if not self._is_slowdown(each)]
        if group and (found := (yield from self._first_culprit((yield from self._leads(group))))):
            return found
        if found := (yield from self._first_culprit((yield from self._leads_behind_flakes()))):
            return found
        results = self._results or ({} if group and self._surveyed else self._not_slower)
        gravest = min(results.values(), key=lambda each: _GRAVEST_FIRST.index(each.outcome), default=None)
        result = gravest or self._nothing_failed()
        others = _of_others(self._results | self._not_slower, result.job)
        return replace(result, evidence=(*result.evidence, *others))

    def _has_tests(self, job: str) -> bool:
        return bool(self._jobs[job].work.tests or self._jobs[job].work.junit)

    def _is_slowdown(self, broken: BrokenJob) -> bool:
        """Whether a job is searched by comparisons. With `junit`, what is known to have failed is a test."""
        return bool(self._jobs[broken.job].work.benchmark) and not (
            broken.tests and self._has_tests(broken.job)
        )

    def _slowdown(self, broken: BrokenJob) -> _Lead:
        return _Lead(broken.job, ProbeSpec(), broken.nodes, metrics=broken.tests or self._request.tests)

    def _first_culprit(self, leads: Sequence[_Lead]) -> Course[BisectResult | None]:
        for lead in leads:
            if (
                lead.job not in self._results
                and (result := (yield from self._follow(lead)))
                and result.culprit
            ):
                failing = [each.job for each in leads] + [each.job for each in self._request.broken]
                searched = {lead.job, *self._results, *self._not_slower}
                left = (job for job in dict.fromkeys(failing) if job not in searched)
                remarks = (f"{job} was not searched, and may have another culprit." for job in left)
                others = _of_others(self._results, result.job)
                return replace(result, evidence=(*result.evidence, *others, *remarks))
        return None

    def _leads_behind_flakes(self) -> Course[list[_Lead]]:
        """What else fails now and then, if all that was found to fail is an old flake."""
        results, budget_s = self._results, self._request.budget_s or math.inf
        only_flakes = {each.outcome for each in results.values()} == {BisectOutcome.FLAKY}
        jobs = [job for job in self._bisection.unexamined if job not in results or results[job].tests]
        jobs = [job for job in jobs if not self._jobs[job].work.benchmark]
        if not (only_flakes and jobs) or self._request.tests or self._spent_s >= budget_s:
            return []
        group = [BrokenJob(job, results[job].tests if job in results else ()) for job in jobs]
        leads, _ = yield from self._survey(group, _FEWEST_FOR_FLAKY)
        for lead in leads:
            results.pop(lead.job, None)
        return leads

    def _leads(self, group: Sequence[BrokenJob]) -> Course[list[_Lead]]:
        """What fails in these jobs. They are run at the bad commit, unless there is nothing to learn."""
        first, has_tests = group[0], self._has_tests(group[0].job)
        if self._is_slowdown(first):
            return [self._slowdown(first)]
        if len(group) == 1 and (first.tests or not has_tests):
            tests = first.tests[:MOST_PROBED_TESTS] if has_tests else ()
            return [_Lead(first.job, ProbeSpec(tests=tests), first.nodes)]
        leads, quiet = yield from self._survey(group, 1)
        is_known = first in self._request.broken
        if not leads and quiet and (is_known or not self._job):
            leads, quiet = yield from self._survey(quiet, _HUNT_TRIALS)
            leads = leads or (yield from self._leads_on_peers(quiet))
        if is_known and not leads and first.job not in self._results:
            self._results[first.job] = replace(self._nothing_failed([first.job]), job=first.job)
        return leads

    def _leads_on_peers(self, group: Sequence[BrokenJob]) -> Course[list[_Lead]]:
        """What fails at the bad commit on other nodes, in jobs that have only passed on theirs."""
        spec = ProbeSpec(_PEER_TRIALS, until_failure=True, most_s=_HUNT_S)
        places = {each.job: self._passed_on[each.job] for each in group}
        orders = [ProbeOrder(job, self._bad, spec, avoid=own, peer_of=own) for job, own in places.items()]
        if not orders or self._spent_s >= (self._request.budget_s or math.inf):
            return []
        ended = yield from self._run(orders, "looking for what fails on a peer")
        return [lead for each in ended if (lead := self._lead_in([each]))]

    def _survey(self, group: Sequence[BrokenJob], times: int) -> Course[tuple[list[_Lead], list[BrokenJob]]]:
        """Run the jobs at the bad commit until they fail. Gives the leads, and the jobs that passed.

        Tests that are known to fail are left out.
        """
        patterns, budget_s, orders = self._request.tests, self._request.budget_s, []
        most_s = _HUNT_S if budget_s is None else min(_HUNT_S, (budget_s - self._spent_s) / 2 / len(group))
        whole = ProbeSpec(times, patterns=patterns, until_failure=True, most_s=int(most_s))
        for broken in group:
            tests = self._jobs[broken.job].work.tests
            parts = tests.shards if tests and not patterns else 1
            specs = (replace(whole, known=broken.tests, part=part, parts=parts) for part in range(parts))
            orders += [ProbeOrder(broken.job, self._bad, spec, broken.nodes) for spec in specs]
        purpose = "looking for what fails at the bad commit"
        ended = list((yield from self._run(orders, purpose)))
        if lost := [replace(each.order, nodes=()) for each in ended if each.end is ProbeEnd.NO_NODES]:
            ended = [each for each in ended if each.end is not ProbeEnd.NO_NODES]
            ended += yield from self._run(lost, purpose)
        leads, unproven, quiet = [], [], []
        for broken in group:
            own = [each for each in ended if each.order.job == broken.job]
            results = [trial.outcome for each in own for trial in each.trials]
            passed = dict.fromkeys(each.test for each in results if each.status is TestStatus.PASSED)
            if lead := self._lead_in(own):
                leads.append(lead)
            elif why := _why_untried(own, bool(patterns or broken.tests)):
                summary = f"{broken.job} cannot be tested at the bad commit: {why}."
                self._results[broken.job] = replace(self.given_up(summary), job=broken.job, evidence=())
            elif named := tuple(test for test in passed if test != PROCESS):
                unproven.append(_Lead(broken.job, ProbeSpec(tests=named), own[0].nodes))
            elif passed:
                trials = min(len(trials_of(each)) for each in own if _has_run(each))
                self._surveyed[broken.job] = self._surveyed.get(broken.job, 0) + trials
                self._passed_on[broken.job] = own[0].nodes
                quiet.append(broken)
        return leads + unproven, quiet

    def _lead_in(self, probes: Sequence[EndedProbe]) -> _Lead | None:
        """The failure that a job's probes at the bad commit show. Failed tests come before any other."""
        job, patterns = probes[0].order.job, self._request.tests
        if need := next((each.failed_need for each in probes if each.failed_need), None):
            return None if patterns else _Lead(need, ProbeSpec())
        failed = [(probe, result) for probe in probes for result in failures_of([probe])]
        if in_tests := [(probe, result) for probe, result in failed if result.test != PROCESS]:
            tests = tuple(dict.fromkeys(result.test for _, result in in_tests))[:MOST_PROBED_TESTS]
            return _Lead(job, ProbeSpec(tests=tests), in_tests[0][0].nodes)
        if not failed or (patterns and failed[0][1].kind == STEP_FAILURE):
            return None
        probe, result = failed[0]
        return _Lead(job, ProbeSpec(patterns=patterns, steps_only=result.kind == STEP_FAILURE), probe.nodes)

    def _follow(self, lead: _Lead) -> Course[BisectResult | None]:
        """Search for a failure's culprit, anew each time that the lead changes. None if there is none."""
        if lead.metrics is not None:
            if not isinstance(compared := (yield from self._compare(lead)), _Lead):
                if compared:
                    is_sound = compared.outcome is BisectOutcome.FLAKY
                    (self._not_slower if is_sound else self._results)[lead.job] = compared
                return compared
            lead = compared
        while isinstance(found := (yield from self._search(lead)), _Lead):
            if found.job in self._results:
                return self._results[found.job]
            lead = found
        self._results[lead.job] = found
        return found

    def _compare(self, lead: _Lead) -> Course[BisectResult | _Lead | None]:
        """Carry out a benchmark's comparisons. Gives a new lead if the job fails instead."""
        before = self._job, self.probes, self.range
        asking, self._job, self.probes = compare(self._bisection, lead.metrics or ()), lead.job, ()
        try:
            ask = next(asking)
            while True:
                self.range = ask.range
                order = ProbeOrder(
                    lead.job, ask.commit, lead.spec, lead.nodes, lead.avoid, pairing=ask.pairing
                )
                [probe] = yield from self._run([order], ask.purpose)
                if probe.end is ProbeEnd.NO_NODES:  # the ratios so far hold on other nodes too
                    lead = _moved(lead, probe)
                    continue
                if not (lead.nodes or probe.displaced):
                    lead = replace(lead, nodes=probe.nodes)
                self.probes += (as_shown(probe),)
                ask = asking.send(probe)
        except StopIteration as end:
            found: BisectResult | ProbeSpec | None = end.value
        if not isinstance(found, ProbeSpec):
            if not found:
                self._job, self.probes, self.range = before
            elif found.outcome is BisectOutcome.FLAKY:
                self._job = before[0]
            return found
        if self._has_tests(lead.job) and not found.metrics:
            leads, _ = yield from self._survey([BrokenJob(lead.job, nodes=lead.nodes)], 1)
            if leads:
                return leads[0]
        return replace(lead, spec=found, metrics=None)

    def _search(self, lead: _Lead) -> Course[BisectResult | _Lead]:
        """Carry out the search on one set of nodes. Gives a new lead if this one proves of no use."""
        commits, request = self._bisection.commits, self._request
        budget_s = None if request.budget_s is None else request.budget_s - self._spent_s
        search = Search(commits, request.steady, budget_s, self._bisection.subjects)
        ended: list[EndedProbe] = []
        may_need_suite = bool(lead.spec.tests and self._has_tests(lead.job)) and not lead.spec.in_suite
        self._job, self.probes, self.range = lead.job, (), commits[1:]
        while True:
            step = next_probes(search, self.probes)
            is_last = isinstance(step, BisectResult) or step.probes[0].on_peer
            if may_need_suite and _never_fails(self.probes, self._bad, 1 if is_last else _ALONE_TRIALS):
                may_need_suite = False
                if (yield from self._fails_in_suite(lead)):
                    return replace(lead, spec=replace(lead.spec, in_suite=True))
            if isinstance(step, BisectResult):
                return _result(step, lead, Reading(commits, lead.spec.tests, ended), self._bad)
            self.range = step.range
            for asked in step.probes:
                [probe] = yield from self._run([_order(asked, lead, ended)], step.purpose, budgeted=False)
                if probe.end is ProbeEnd.NO_NODES and not asked.on_peer:
                    return _moved(lead, probe)
                if probe.failed_need and asked.commit == self._bad and not lead.spec.tests + request.tests:
                    return _Lead(probe.failed_need, ProbeSpec())
                if not (lead.nodes or asked.on_peer or probe.displaced):
                    lead = replace(lead, nodes=probe.nodes)
                ended.append(probe)
                self.probes = Reading(commits, lead.spec.tests, ended).probes
                if asked.on_peer and probe.end is ProbeEnd.NO_NODES:
                    break

    def _fails_in_suite(self, lead: _Lead) -> Course[bool]:
        """Whether tests that pass alone fail at the bad commit after those that come before them."""
        spec = replace(lead.spec, times=_SUITE_TRIALS, in_suite=True, until_failure=True)
        order = ProbeOrder(lead.job, self._bad, spec, lead.nodes, lead.avoid)
        ended = yield from self._run([order], "trying the tests after the others", budgeted=False)
        return any(result.test in spec.tests for result in failures_of(ended))

    def _run(
        self, orders: Sequence[ProbeOrder], purpose: str, budgeted: bool = True
    ) -> Course[Sequence[EndedProbe]]:
        """Have probes run. The search keeps to the budget by itself, so its own are not `budgeted`."""
        budget_s = self._request.budget_s
        if budgeted and budget_s is not None and self._spent_s >= budget_s:
            raise _Stuck(f"The budget of {format_duration(budget_s)} ended while {purpose}.")
        self._turns += 1
        ended = yield Turn(tuple(replace(order, turn=self._turns) for order in orders), purpose)
        self._spent_s += sum(each.seconds + each.build_s for each in ended)
        if len(ended) == 1 and ended[0].end is ProbeEnd.FAULT:
            raise _Stuck(f"{ended[0].order.job} could not be run: {ended[0].why}.")
        return ended

    def _nothing_failed(self, jobs: Sequence[str] = ()) -> BisectResult:
        passes = {job: trials for job, trials in self._surveyed.items() if job in jobs or not jobs}
        if not passes:
            names = " or ".join(map(repr, self._request.tests))
            what = "test or metric" if any(job.work.benchmark for job in self._jobs.values()) else "test"
            return self.given_up(
                f"No {what} that {f'matches {names} ' if names else ''}runs at the bad commit."
            )
        evidence = tuple(f"{job} passed {trials} of {trials} trials." for job, trials in passes.items())
        if min(passes.values()) >= _FEWEST_FOR_FLAKY:
            summary = "The failure did not come back: nothing fails at the bad commit."
            return BisectResult(BisectOutcome.FLAKY, summary, evidence=evidence)
        summary = (
            "Nothing failed at the bad commit in the few trials that had time. Name the test with --test."
        )
        return replace(self.given_up(summary), evidence=evidence)


def _order(asked: ProbeRequest, lead: _Lead, ended: Sequence[EndedProbe]) -> ProbeOrder:
    order = ProbeOrder(lead.job, asked.commit, replace(lead.spec, times=asked.trials), lead.nodes, lead.avoid)
    if not asked.on_peer:
        return order
    own = lead.nodes or next((each.nodes for each in ended if each.nodes), ())
    peer = next(
        (each.nodes for each in ended if each.order.peer_of and not each.displaced and each.nodes), ()
    )
    return replace(order, nodes=peer, avoid=(*lead.avoid, *own), peer_of=own)


def _moved(lead: _Lead, probe: EndedProbe) -> _Lead:
    """The lead on other nodes, where both ends are checked again."""
    if len(lead.avoid) >= _MOST_MOVES * len(lead.nodes):
        raise _Stuck(f"{lead.job} could not be run: {probe.why}.")
    return replace(lead, nodes=(), avoid=(*lead.avoid, *lead.nodes))


def _never_fails(probes: Sequence[CommitProbe], bad: str, fewest: int) -> bool:
    at_bad = [probe for probe in probes if probe.commit == bad]
    return not any(probe.failed for probe in at_bad) and sum(probe.passed for probe in at_bad) >= fewest


def _has_run(probe: EndedProbe) -> bool:
    return any(trial.outcome.status is TestStatus.PASSED for trial in probe.trials)


def _why_untried(probes: Sequence[EndedProbe], is_narrowed: bool) -> str | None:
    """Why a job without a lead has not passed either, as a phrase. None also if it lacks the wanted tests."""
    if why := next((each.why for each in probes if each.end is not ProbeEnd.TRIED), None):
        return why
    if failures := failures_of(probes):
        return f"its steps fail ({shortened(failures[0].symptom)})"
    is_skipped = any(trial.outcome.status is TestStatus.SKIPPED for each in probes for trial in each.trials)
    if any(map(_has_run, probes)) or (is_narrowed and not is_skipped):
        return None
    return "the tests are skipped or waived"


def _result(found: BisectResult, lead: _Lead, reading: Reading, bad: str) -> BisectResult:
    failures = reading.failures_at(found.culprit or bad) or reading.failures_at(bad)
    failed = tuple(dict.fromkeys(result.test for result in failures if result.test != PROCESS))
    tests, evidence = failed or lead.spec.tests, found.evidence
    if lead.spec.in_suite:
        evidence += ("The tests pass alone, so each trial ran the tests before them too.",)
    if lead.avoid:
        evidence += (f"The probes could not run on {','.join(lead.avoid)}.",)
    counts = Counter(each.symptom for each in failures)  # some may hold a flake's words too
    commonest = max(failures, key=lambda each: counts[each.symptom], default=None)
    verdict = _verdict(commonest, tests, found.culprit) if commonest else None
    return replace(found, job=lead.job, tests=tests, evidence=evidence, verdict=verdict)


def _verdict(failure: TestResult, tests: tuple[str, ...], culprit: str | None) -> Verdict:
    subject = failure.statement if failure.test == PROCESS else f"{failure.test} failed:"
    summary = f"{subject} {without_tally(failure.signature)}".strip()
    category, confidence = (
        (Category.CODE, Confidence.PROVEN) if culprit else (Category.UNKNOWN, Confidence.LOW)
    )
    kind = failure.kind or "test"
    return Verdict(
        category, kind, confidence, summary, file=failure.location, commit=culprit, failed_tests=tests
    )


def _of_others(results: Mapping[str, BisectResult], job: str | None) -> tuple[str, ...]:
    return tuple(f"In {name}: {result.summary}" for name, result in results.items() if name != job)
