"""A failure of the default branch in words: its issue, the comments on that, and its notices."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from sgate.bot.text.bisection import BisectionView, outcome, revert, where
from sgate.bot.text.markdown import block, code, error_block, linked_tests, paragraphs, some
from sgate.model.benchmark_history import ACCEPT
from sgate.model.default_branch import (
    NEW_WAIVES_FILE,
    PIPELINE,
    STEPS,
    BranchFailure,
    BranchPoint,
    BrokenTest,
    Standing,
)
from sgate.model.notice import Notice
from sgate.model.verdict import Verdict
from sgate.protocol.testing.tally import without_tally
from sgate.report.formatting import fenced, listed, plain
from sgate.report.links import PageLinks
from sgate.report.verdict import verdict_markdown
from sgate.runner.testing.waives import Waive, parse_waives

_MOST_SYMPTOMS, _MOST_FILES = 10, 3
_LONGEST_NAME, _LONGEST_SYMPTOM, _LONGEST_WAIVES = 120, 1000, 6000
# A title has no code spans, and forges find mentions and references in it.
_LIVE_IN_TITLE = re.compile(r"[@#!<>`]|:(?=//)|(?<=\bGH)-|(?<=\bwww)\.", re.IGNORECASE)
_TO_FULL_WIDTH = 0xFEE0
_STANDINGS = {
    Standing.FAILING: "Still fails",
    Standing.SKIPPED: "Skips itself now, which is no recovery",
    Standing.PASSED: "Passes again",
    Standing.WAIVED: "Waived, and not mended",
    Standing.ALLOWED: "Allowed to fail, and not mended",
    Standing.REMOVED: "Removed",
    Standing.ACCEPTED: "Accepted, and not mended",
}
_ENDINGS = {
    Standing.PASSED: "passing again",
    Standing.WAIVED: "waived",
    Standing.ALLOWED: "allowed to fail",
    Standing.REMOVED: "removed",
    Standing.ACCEPTED: "accepted",
}


def issue_title(failure: BranchFailure) -> str:
    title = plain(f"{_line(failure)} fails: {_plain_name(failure)}")
    return _LIVE_IN_TITLE.sub(lambda sign: chr(ord(sign[0]) + _TO_FULL_WIDTH), title)


def _line(failure: BranchFailure) -> str:
    pipeline = failure.pipeline
    return f"{pipeline.branch} ({pipeline.schedule})" if pipeline.schedule else pipeline.branch


def _plain_name(failure: BranchFailure) -> str:
    if failure.tests[0].job == PIPELINE:
        return failure.pipeline.path
    tests, jobs = _names(failure.tests)
    named = listed(tests, 1, lambda test: test[:_LONGEST_NAME])
    return f"{named} in {listed(jobs, 2)}" if tests else listed(jobs, 2)


def _names(tests: Sequence[BrokenTest]) -> tuple[list[str], list[str]]:
    """The names of the tests, and of their jobs."""
    names = dict.fromkeys(each.test for each in tests if each.test != STEPS)
    return list(names), list(dict.fromkeys(each.job for each in tests))


def _named(failure: BranchFailure, tests: Sequence[BrokenTest], links: PageLinks) -> str:
    names, jobs = _names(tests)
    runs = {job.name: job.run for job in failure.jobs}
    job_of = {each.test: each.job for each in reversed(tests)}
    linked = some(names, lambda test: linked_tests(links, runs.get(job_of[test]), job_of[test])(test))
    if jobs == [PIPELINE]:
        return f"the pipeline {code(failure.pipeline.path)}"
    return f"{linked} in {some(jobs)}" if names else f"the job{'s' * (len(jobs) > 1)} {some(jobs)}"


def _at(point: BranchPoint, links: PageLinks) -> str:
    return f"commit {point.commit}" + (f" ([run {point.run}]({links.run(point.run)}))" if point.run else "")


def issue_body(failure: BranchFailure, bisection: BisectionView | None, links: PageLinks) -> str:
    """The issue's text: how the failure stands, its evidence, its culprit, and what to do."""
    verb = "fails" if failure.is_open else "failed"
    opening = f"On {where(failure.pipeline)}, **{_named(failure, failure.tests, links)} {verb}**"
    opening += f"{' again' * (failure.episode > 1)}, first at {_at(failure.first, links)}."
    remedies = (
        paragraphs(revert(bisection) if bisection else None, *_waives(failure), _acceptance(failure))
        if failure.is_open
        else ""
    )
    return paragraphs(
        opening,
        _standings(failure, links) if not failure.is_open or failure.last != failure.first else None,
        "### Evidence",
        *_evidence(failure, links),
        paragraphs("### Cause", outcome(bisection)) if bisection else None,
        remedies and paragraphs("### What to do", "sgate reverts and waives nothing by itself.", remedies),
        "sgate rewrites this text, and closes the issue when the failure ends." if failure.is_open else None,
    )


def _standings(failure: BranchFailure, links: PageLinks) -> str:
    lines = []
    for standing, words in _STANDINGS.items():
        if tests := [each for each in failure.tests if each.standing is standing]:
            seen = max((each.seen for each in tests), key=lambda point: point.order)
            lines.append(f"- {words}: {_named(failure, tests, links)}, at {_at(seen, links)}.")
    return "\n".join(lines)


def _own_verdict(failure: BranchFailure) -> Verdict | None:
    """The first job's verdict, unless it may be about a test of another failure."""
    verdict, own = failure.jobs[0].verdict, {each.test for each in failure.tests}
    if verdict and (verdict.test in own or own.issuperset(verdict.failed_tests)):
        return replace(verdict, failed_tests=tuple(filter(own.__contains__, verdict.failed_tests)))
    return None


def _symptoms(failure: BranchFailure) -> list[str]:
    """A line for each of the first tests, or jobs, that has words of its own."""
    first: dict[str, str] = {}
    for each in failure.tests:
        if each.symptoms and len(first) < _MOST_SYMPTOMS and not (each.fingerprint and first):
            first.setdefault(each.job if each.fingerprint else each.test or each.job, each.symptoms[-1])
    return [f"{name}: {without_tally(symptom)[:_LONGEST_SYMPTOM]}" for name, symptom in first.items()]


def _evidence(failure: BranchFailure, links: PageLinks) -> list[str]:
    if failure.error:
        return [error_block(failure.error)]
    job, verdict = failure.jobs[0], _own_verdict(failure)
    texts = [block("\n".join(symptoms))] if (symptoms := _symptoms(failure)) else []
    if verdict:  # the bisection names the commit and the remedy
        fix = None if job.names_tests else verdict.fix
        linked = linked_tests(links, job.run, job.name)
        texts.append(verdict_markdown(replace(verdict, commit=None, related=(), fix=fix), linked))
    if job.run and job.attempt:
        line = verdict.evidence[0].line if verdict and verdict.evidence else None
        texts.append(f"[Open the log]({links.log(job.run, job.name, job.attempt, line)}).")
    return texts


def waive_lines(failure: BranchFailure) -> dict[str, list[str]]:
    """The lines that waive the failing tests, by file."""
    files = {job.name: job.waives for job in failure.jobs}
    reason = f"fails since {failure.first.commit[:10]}"
    lines: dict[str, dict[str, None]] = {}
    for each in failure.open_tests:
        line, file = f"{each.test} SKIP ({reason})", files[each.job]
        if file is not None and plain(line) == line and parse_waives(line, "") == [Waive(each.test)]:
            lines.setdefault(file, {})[line] = None
    return {file: list(own) for file, own in lines.items()}


def _waives(failure: BranchFailure) -> list[str]:
    texts = []
    for file, lines in list(waive_lines(failure).items())[:_MOST_FILES]:
        if sum(map(len, lines)) > _LONGEST_WAIVES:
            continue
        how = f"add this to {code(file)}:"
        if stages := [job.stage for job in failure.jobs if job.waives == file and job.lacks_waives]:
            where_to = f"`tests` of {some(list(dict.fromkeys(stages)))} in {code(failure.pipeline.path)}"
            how = f"set `waives: {NEW_WAIVES_FILE}` under {where_to}, and put this in {code(file)}:"
        # As in `block`, no line may start like a command. Waives may be indented.
        shown = [line if line[0].isalnum() else f"  {line}" for line in lines]
        texts.append(paragraphs(f"To waive it, {how}", fenced(shown)))
    return texts


def _acceptance(failure: BranchFailure) -> str | None:
    if not (lines := [f"{ACCEPT}: {job.name}" for job in failure.jobs if job.slower]):
        return None
    return paragraphs("To accept the slowdown, land a commit whose message has this:", fenced(lines))


def news(failure: BranchFailure, links: PageLinks) -> str:
    """The comment on an issue whose failure has ended, or has come back."""
    if failure.is_open:
        return f"The failure is back, at {_at(failure.first, links)}."
    return paragraphs("The failure has ended.", _standings(failure, links))


def same_way(failure: BranchFailure, tests: Sequence[str]) -> str:
    """The link from a pull request's failure to the issue."""
    names = [test for test in tests if test != STEPS]
    what = f"{some(names)} fail{'s' * (len(names) == 1)}" if names else "This job fails"
    return f"{what} in the same way on {where(failure.pipeline)}: see #{failure.issue}."


def notice(failure: BranchFailure, links: PageLinks) -> Notice:
    """The notice of a failure's beginning or, once it has ended, of that."""
    point = failure.first if failure.is_open else failure.last
    urls = {"Issue": failure.issue_url, **({f"Run {point.run}": links.run(point.run)} if point.run else {})}
    params = "".join(f", with {name}={value}" for name, value in failure.pipeline.params.items())
    at = f"At commit {point.commit[:10]}{params}."
    if failure.is_open:
        verdict = _own_verdict(failure)
        lines = [at, failure.error, verdict.summary if verdict else "", *_symptoms(failure)]
        title = f"{_line(failure)} fails{' again' * (failure.episode > 1)}: {_plain_name(failure)}"
        return Notice(title, "\n".join(filter(None, lines)), urls)
    standings = {each.standing for each in failure.tests}
    how = " or ".join(words for standing, words in _ENDINGS.items() if standing in standings)
    what = "has recovered" if standings == {Standing.PASSED} else "is rid of a failure"
    return Notice(f"{_line(failure)} {what}: {_plain_name(failure)} ({how})", at, urls, is_good=True)
