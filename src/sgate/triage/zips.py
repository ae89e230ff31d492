"""Chooses one verdict for the logs of a zip archive."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from sgate.host.scan.excerpt import Excerpt
from sgate.host.scan.patterns import compiled
from sgate.host.scan.zips import GITHUB_STEP
from sgate.model import kinds
from sgate.model.failure_facts import Facts
from sgate.model.verdict import MOST_TESTS, Category, Confidence, Verdict
from sgate.triage.masking import mask

_GITHUB_STAMP = compiled(r"\ufeff?\d{4}-\d\d-\d\dT[\d:]{8}\.\d{7}Z ")
_GITHUB_ERROR = compiled(r"##\[error\](.*)")
_GITHUB_END = "Cleaning up orphan processes"

_Judge = Callable[[Excerpt, Facts], Verdict]


class _Ending(IntEnum):
    """How a log ended by GitHub's marks. The lower, the likelier it holds the cause."""

    FAILED = 0
    UNMARKED = 1
    CANCELLED = 2
    PASSED = 3


class _Member(NamedTuple):
    """One log of an archive, and what was found in it."""

    name: str
    verdict: Verdict
    ending: _Ending
    shows_failure: bool  # by itself, whatever is known of the job
    is_whole: bool  # it could be read to its end


def _ending_of(excerpt: Excerpt) -> _Ending:
    texts = [passage.text for passage in excerpt.passages]
    if errors := [error for text in texts for error in _GITHUB_ERROR.findall(text)]:
        return _Ending.CANCELLED if all("cancel" in error for error in errors) else _Ending.FAILED
    is_githubs = bool(texts) and not excerpt.cut_short and _GITHUB_STAMP.match(texts[0])
    if is_githubs and (GITHUB_STEP.fullmatch(excerpt.member) or _GITHUB_END in texts[-1]):
        return _Ending.PASSED
    return _Ending.UNMARKED


def archive_verdict(excerpts: Iterable[Excerpt], judge: _Judge, facts: Facts) -> Verdict:
    """The verdict on the log that says most, with its name in `step`, and the failed tests of all."""
    members = [_judged(excerpt, judge, facts) for excerpt in excerpts]
    chosen = min(members, key=_order)
    verdict = chosen.verdict
    if verdict.category is Category.NONE and len(members) > 1:
        return replace(verdict, summary=f"None of the {len(members):,} logs shows a failure.", step=None)
    doubt = next(filter(_is_open, members), None)
    if verdict.category.blames_cluster and verdict.confidence is not Confidence.PROVEN and doubt:
        why = "failed too, for no known reason" if doubt.is_whole else "could not be read to its end"
        summary = f"{verdict.summary.rstrip('.')}. But {mask(doubt.name)} {why}."
        verdict = replace(verdict, confidence=Confidence.LOW, summary=summary)
    failed = (each for each in members if each.shows_failure and each.ending < _Ending.CANCELLED)
    tests = dict.fromkeys(test for each in (chosen, *failed) for test in each.verdict.failed_tests)
    step = ": ".join(filter(None, (mask(chosen.name), verdict.step)))
    return replace(verdict, step=step, failed_tests=tuple(tests)[:MOST_TESTS])


def _judged(excerpt: Excerpt, judge: _Judge, facts: Facts) -> _Member:
    verdict = judge(excerpt, facts)
    # The facts of a job that failed would make each of its logs seem to.
    alone = verdict if facts == Facts() else judge(excerpt, Facts())
    shows_failure = alone.category is not Category.NONE and alone.kind != kinds.UNREADABLE
    is_whole = not (excerpt.error or excerpt.cut_short)
    return _Member(excerpt.member, verdict, _ending_of(excerpt), shows_failure, is_whole)


def _is_open(member: _Member) -> bool:
    """Whether a log may yet hold a fault of the job."""
    is_unexplained = member.shows_failure and member.verdict.category is Category.UNKNOWN
    return not member.is_whole or (is_unexplained and member.ending < _Ending.CANCELLED)


def _order(member: _Member) -> tuple[int, ...]:
    """Orders the logs, the one to report first.

    The lines of two logs cannot be put in one order, so a cluster error in one never excuses a failure of
    the job in another.
    """
    verdict = member.verdict
    return (
        not member.shows_failure and member.is_whole,
        member.ending is _Ending.PASSED,
        not member.shows_failure,
        verdict.category is Category.UNKNOWN,
        verdict.category.blames_cluster,
        member.ending,
        list(Confidence).index(verdict.confidence),
        not verdict.evidence,
    )
