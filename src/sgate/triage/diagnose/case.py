"""Everything that was read from one log, for the reasoning to draw on."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

from sgate.model import kinds
from sgate.model.facts import Facts
from sgate.model.verdict import Category
from sgate.triage.catalogue.load import Catalogue
from sgate.triage.catalogue.signature import SignatureRole
from sgate.triage.diagnose.matches import Match, match_catalogue
from sgate.triage.fingerprints import shape
from sgate.triage.parse.log import Log
from sgate.triage.parse.quotes import echoed_lines, is_mentioned, is_tests_message
from sgate.triage.parse.steps import RUNNER_FAILURE, RUNNER_NOTE, Steps, find_steps
from sgate.triage.parse.test_runs import LoggedResult, TestRuns


@dataclass(frozen=True)
class Case:
    log: Log
    facts: Facts
    steps: Steps
    tests: TestRuns
    inert: set[int]  # lines that say nothing about this failure, whatever they hold
    findings: list[Match]  # of causes and consequences, on the other lines
    exits: list[int]
    broken_builds: set[int]  # those of the exits that are a build tool's
    recoveries: list[Match]


def read_case(log: Log, catalogue: Catalogue, facts: Facts, baseline: Log | None = None) -> Case:
    tests = TestRuns(log)
    inert = echoed_lines(log)
    inert.update(index for index, outcome in enumerate(tests.outcomes) if outcome is LoggedResult.PASSED)
    notes = {index for index, _ in log.starting(RUNNER_NOTE)} if log.from_sgate else set()
    failure_notes = {index for index in notes if RUNNER_FAILURE.match(log.texts[index])}
    inert = (inert | notes) - failure_notes
    by_role: dict[SignatureRole, list[Match]] = {role: [] for role in SignatureRole}
    for index, group in itertools.groupby(match_catalogue(log, catalogue), lambda found: found.index):
        counted = [] if index in inert else _on_one_line(list(group))
        for found in counted:
            by_role[found.role].append(found)
    inert.update(found.index for found in by_role[SignatureRole.HARMLESS])
    findings = sorted(
        by_role[SignatureRole.CAUSE] + by_role[SignatureRole.CONSEQUENCE], key=lambda found: found.index
    )
    if baseline:
        familiar = _also_in(baseline, log, findings)
        inert |= familiar
        findings = [found for found in findings if found.index not in familiar]
    return Case(
        log=log,
        facts=facts,
        steps=find_steps(log, facts.step),
        tests=tests,
        inert=inert,
        findings=[found for found in findings if found.index not in notes or _is_about_notes(found)],
        exits=sorted({found.index for found in by_role[SignatureRole.EXIT]} - inert | failure_notes),
        broken_builds={
            found.index for found in by_role[SignatureRole.EXIT] if found.kind == kinds.BUILD_EXIT
        },
        recoveries=by_role[SignatureRole.RECOVERY],
    )


def _is_about_notes(finding: Match) -> bool:
    """The runner's notes quote names and commands, so only a pattern for the whole note counts on one."""
    return bool(RUNNER_NOTE.match(finding.match[0]))


def _on_one_line(findings: list[Match]) -> list[Match]:
    """The highest precedence gives a line its meaning; the others serve if it is out of scope."""
    findings = [found for found in findings if not _is_only_quoted(found)]
    if not findings:
        return []
    top = [found for found in findings if found.precedence == findings[0].precedence]
    if harmless := [found for found in top if found.role is SignatureRole.HARMLESS]:
        return harmless
    # A known wrapper or consequence is not also a cause just because it has the form of one.
    if findings[0].role in (SignatureRole.EXIT, SignatureRole.CONSEQUENCE):
        findings = [found for found in findings if found.role is not SignatureRole.CAUSE or found in top]
    return [found for found in findings if found.role is not SignatureRole.HARMLESS]


def _is_only_quoted(finding: Match) -> bool:
    """A test may put anything into its own message. Only a device's error is believed there."""
    if finding.category in (Category.INFRA, Category.CAPACITY) and is_tests_message(finding.match):
        return True
    return finding.blames_environment and is_mentioned(finding.match)


def _also_in(baseline: Log, log: Log, findings: list[Match]) -> set[int]:
    """Lines that a passing log holds too. Numbers may differ, unless a signature tells them apart."""
    known = {shape(text): index for index, text in enumerate(baseline.texts)}
    twins = {index: known[key] for index, key in enumerate(map(shape, log.texts)) if key in known}
    verbatim = set(baseline.texts)
    return set(twins) - {
        found.index
        for found in findings
        if found.index in twins
        and log.texts[found.index] not in verbatim
        and not found.signature.match(baseline.texts, twins[found.index])
    }
