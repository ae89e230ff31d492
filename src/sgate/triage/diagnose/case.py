"""Gathers everything that is read from one log, for the rest of the diagnosis to draw on."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property

from sgate.model import kinds
from sgate.model.failure_facts import Facts
from sgate.model.verdict import Category
from sgate.triage.catalogue.load import Catalogue
from sgate.triage.catalogue.signature import SignatureRole
from sgate.triage.diagnose.matches import Match, match_catalogue
from sgate.triage.fingerprints import shape
from sgate.triage.parse.batch_jobs import start_of_stop, start_of_summary
from sgate.triage.parse.log import Log
from sgate.triage.parse.quotes import echoed_lines, is_mentioned, is_tests_message
from sgate.triage.parse.steps import RUNNER_FAILURE, RUNNER_NOTE, LogRegion, Steps, find_steps
from sgate.triage.parse.test_runs import LoggedResult, TestRuns


@dataclass(frozen=True)
class Case:
    """One log under diagnosis: its lines, steps, tests and signature matches, and the facts of its job."""

    log: Log
    facts: Facts
    steps: Steps
    tests: TestRuns
    ignored: set[int]  # lines that say nothing about this failure, whatever they hold
    matches: list[Match]  # of causes and consequences, on the lines that are not ignored
    exits: list[int]  # lines that only say that something failed, such as `make: *** Error 2`
    broken_builds: set[int]  # those of the exits that are a build tool's
    recoveries: list[Match]  # lines that say that an error is over, such as a retry that succeeded

    @cached_property
    def stop(self) -> int | None:
        """The line from which Slurm ends the job, if it does. In a CI job's log, that is only one command."""
        return None if self.steps.name else start_of_stop(self.log)

    @cached_property
    def summary_start(self) -> int:
        """Where the job's own output ends, and the site's summary of it starts."""
        return start_of_summary(self.log)

    def in_failed_step(self, index: int) -> bool:
        return self.steps.regions[index] is LogRegion.FAILED_STEP

    def in_failed_test(self, index: int) -> bool:
        return self.tests.outcomes[index] is LoggedResult.FAILED

    @property
    def failed_step_exits(self) -> list[int]:
        return list(filter(self.in_failed_step, self.exits))


def read_case(log: Log, catalogue: Catalogue, facts: Facts, baseline: Log | None = None) -> Case:
    """Parse the log's steps and tests, match the catalogue, and sort the matches by their role."""
    tests = TestRuns(log)
    ignored = echoed_lines(log)
    ignored.update(index for index, outcome in enumerate(tests.outcomes) if outcome is LoggedResult.PASSED)
    notes = {index for index, _ in log.starting(RUNNER_NOTE)} if log.from_sgate else set()
    failure_notes = {index for index in notes if RUNNER_FAILURE.match(log.texts[index])}
    ignored = (ignored | notes) - failure_notes
    by_role: dict[SignatureRole, list[Match]] = {role: [] for role in SignatureRole}
    for index, group in itertools.groupby(match_catalogue(log, catalogue), lambda found: found.index):
        counted = [] if index in ignored else _on_one_line(list(group))
        for found in counted:
            by_role[found.role].append(found)
    ignored.update(found.index for found in by_role[SignatureRole.HARMLESS])
    errors = by_role[SignatureRole.CAUSE] + by_role[SignatureRole.CONSEQUENCE]
    matches, exits = sorted(errors, key=lambda found: found.index), by_role[SignatureRole.EXIT]
    if baseline:
        familiar = _also_in(baseline, log, matches)
        ignored |= familiar
        matches = [found for found in matches if found.index not in familiar]
    return Case(
        log=log,
        facts=facts,
        steps=find_steps(log, facts.step),
        tests=tests,
        ignored=ignored,
        matches=[found for found in matches if found.index not in notes or _is_about_notes(found)],
        exits=sorted({found.index for found in exits} - ignored | failure_notes),
        broken_builds={found.index for found in exits if found.kind == kinds.BUILD_EXIT},
        recoveries=by_role[SignatureRole.RECOVERY],
    )


def _is_about_notes(match: Match) -> bool:
    """Whether the pattern was written for the runner's notes. Others would match names that notes quote."""
    return bool(RUNNER_NOTE.match(match.regex_match[0]))


def _on_one_line(matches: list[Match]) -> list[Match]:
    """Choose which of one line's matches count.

    The highest precedence gives the line its meaning; the others serve if that one is out of scope.
    """
    matches = [found for found in matches if not _is_only_quoted(found)]
    if not matches:
        return []
    top = [found for found in matches if found.precedence == matches[0].precedence]
    if harmless := [found for found in top if found.role is SignatureRole.HARMLESS]:
        return harmless
    # A known wrapper or consequence is not also a cause just because it has the form of one.
    if matches[0].role in (SignatureRole.EXIT, SignatureRole.CONSEQUENCE):
        matches = [found for found in matches if found.role is not SignatureRole.CAUSE or found in top]
    return [found for found in matches if found.role is not SignatureRole.HARMLESS]


def _is_only_quoted(match: Match) -> bool:
    """Whether an environment error is only mentioned on its line.

    A test may put anything into its own message, so of the cluster's errors only a device's counts there.
    """
    if match.category in (Category.INFRA, Category.CAPACITY) and is_tests_message(match.regex_match):
        return True
    return match.blames_environment and is_mentioned(match.regex_match)


def _also_in(baseline: Log, log: Log, matches: list[Match]) -> set[int]:
    """The indexes of the lines that the baseline holds too. Numbers may differ, unless a signature minds."""
    known = {shape(text): index for index, text in enumerate(baseline.texts)}
    counterparts = {index: known[key] for index, key in enumerate(map(shape, log.texts)) if key in known}
    verbatim = set(baseline.texts)
    return set(counterparts) - {
        found.index
        for found in matches
        if found.index in counterparts
        and log.texts[found.index] not in verbatim
        and not found.signature.match(baseline.texts, counterparts[found.index])
    }
