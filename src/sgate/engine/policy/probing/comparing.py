"""The course of a bisection for one benchmark: compares the ends, then carries out `bisect.slowdown`.

Every number is a ratio of two commits that took turns in one attempt, so no node or hour can be blamed.
"""

from __future__ import annotations

import re
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from sgate.engine.policy.bisect.slowdown import Slowdown, Span, losses_in
from sgate.model import kinds
from sgate.model.bisection import Bisection, BisectOutcome, BisectResult, CommitProbe
from sgate.model.probing import EndedProbe, Pairing, ProbeEnd
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.protocol.benchmarks.records import BenchmarkReport, MetricOutcome, MetricResult
from sgate.protocol.testing.patterns import matching
from sgate.protocol.testing.records import ProbeSpec
from sgate.report.bisection import loss_text
from sgate.report.quantities import percent

T = TypeVar("T")
_MOST_COMPARISONS = 60
_MOST_SHOWN = 3  # metrics


@dataclass(frozen=True)
class Ask:
    """The comparison to run next."""

    commit: str
    pairing: Pairing
    purpose: str
    range: tuple[str, ...]  # the commits that are still suspected


Asking = Generator[Ask, EndedProbe, T]


def as_shown(probe: EndedProbe) -> CommitProbe:
    """A comparison as it is stored and reported."""
    order, report = probe.order, probe.report if probe.end is ProbeEnd.TRIED else None
    assert order.pairing
    metrics = tuple(each for each in report.worst_first() if each.gates)[:_MOST_SHOWN] if report else ()
    if probe.end is ProbeEnd.NO_BASE:
        return CommitProbe(order.pairing.base, order.job, passed_over=_why(probe, "it"))
    shown = CommitProbe(order.commit, order.job, probe.nodes, passed_over=probe.why, metrics=metrics)
    return replace(shown, base=order.pairing.base)


def compare(bisection: Bisection, patterns: Sequence[str]) -> Asking[BisectResult | ProbeSpec | None]:
    """Search for a slowdown of the metrics that `patterns` mean, or of those that gate.

    Gives a ProbeSpec if the job has a failure to follow instead, and None if no metric is meant.
    """
    commits = bisection.commits
    globs = tuple(f"*{pattern}*" for pattern in patterns)
    ends, vanished = yield from _ends(commits, 0, globs, patterns)
    if patterns and ends.report and not (vanished or _meant(ends.report, patterns)):
        return None
    if ends.end is ProbeEnd.UNTESTABLE and not vanished:
        return ProbeSpec()
    later: EndedProbe | None = ends
    start = 0
    if not _losses(ends) and not vanished and (ends.end is ProbeEnd.NO_BASE or _new(ends)):
        start, later = yield from _since_added(commits, _new(ends) or globs, () if _new(ends) else patterns)
    if later and _losses(later):
        return (yield from _narrow(bisection, start, later))
    return ProbeSpec(metrics=vanished) if vanished else _without_loss(commits, ends, later)


def _ends(
    commits: tuple[str, ...], start: int, globs: tuple[str, ...], patterns: Sequence[str]
) -> Asking[tuple[EndedProbe, tuple[str, ...]]]:
    """Compare the bad end with a commit. Also gives the metrics that only that commit has.

    Those end the pairs early, as may a glob that takes in too much or nothing. Then it names the others.
    """
    ask = Ask(commits[-1], Pairing(commits[start], globs), "comparing the ends", commits[1:])
    probe = yield ask
    if not (report := probe.report):
        return probe, ()
    meant, gating = _meant(report, patterns), [each.metric.name for each in report.metrics if each.gates]
    vanished = tuple(name for name in meant if name in report.vanished)
    names = tuple(name for name in meant if name not in vanished)
    if names and (report.vanished or list(names) != gating or (patterns and probe.end is ProbeEnd.REFUSED)):
        probe = yield replace(ask, pairing=Pairing(commits[start], names))
    return probe, vanished


def _meant(report: BenchmarkReport, patterns: Sequence[str]) -> list[str]:
    names = list(
        dict.fromkeys([*(each.metric.name for each in report.metrics if each.gates), *report.vanished])
    )
    return matching(names, patterns) if patterns else names


def _since_added(
    commits: tuple[str, ...], globs: tuple[str, ...], patterns: Sequence[str]
) -> Asking[tuple[int, EndedProbe | None]]:
    """Halve the way to the oldest commit that has what the good end lacks, until one shows a loss."""
    lacking, having, oldest = 0, len(commits) - 1, None
    while having - lacking > 1 and not _losses(oldest):
        middle = (lacking + having) // 2
        probe, _ = yield from _ends(commits, middle, globs, patterns)
        if probe.end is ProbeEnd.TRIED and probe.report and len(_new(probe)) < len(_meant(probe.report, ())):
            having, oldest = middle, probe
        else:
            lacking = middle
    return having, oldest


def _narrow(bisection: Bisection, start: int, ends: EndedProbe) -> Asking[BisectResult]:
    assert ends.report
    search = Slowdown(bisection.commits[start:], ends.report, ends.seconds)
    subjects = dict(zip(bisection.commits, bisection.subjects, strict=False))
    whole = f"The bad commit against {search.commits[0][:10]}: {_told(search.losses)}."
    unnamed = _result(BisectOutcome.UNDECIDED, "", search.commits[1:], ends, search.losses, whole)
    doubts: list[BisectResult] = []
    for _ in range(_MOST_COMPARISONS):
        if not (spans := search.spans()):
            bar = percent(search.threshold)
            drift = f"No single commit was found to lose more than {bar}: the loss is drift over several."
            return doubts[0] if doubts else replace(unnamed, summary=drift)
        span, suspects = spans[0], search.named(spans[0])
        if commit := search.middle(span) or next(search.reverts(span, subjects), None):
            probe = yield Ask(commit, search.for_estimate(span), "narrowing the range", suspects)
            search.add(commit, probe.report.metrics if probe.report and probe.end is ProbeEnd.TRIED else ())
            continue
        proof = yield Ask(suspects[-1], search.for_proof(span), "confirming the suspect", suspects)
        if found := _judged(search, span, proof, whole):
            if found.culprit:
                return found
            doubts.append(found)
        search.clear(span)
    return replace(unnamed, summary=f"The search reached the limit of {_MOST_COMPARISONS} comparisons.")


def _judged(search: Slowdown, span: Span, proof: EndedProbe, whole: str) -> BisectResult | None:
    """What a span's own comparison shows: a culprit, a doubt, or None if it clears the span."""
    suspects, before = search.named(span), search.commits[span.start][:10]
    name, report = suspects[-1][:10], proof.report if proof.end is ProbeEnd.TRIED else None
    proven = search.proven_in(report) if report else []
    if report and not proven and not report.gating(MetricOutcome.UNDECIDED):
        return None
    if not proven:
        why = (
            f"the budget ended first ({_told(report.gating(MetricOutcome.UNDECIDED))})"
            if report
            else proof.why
        )
        summary = f"{name} is suspected, but comparing it with {before} proved nothing: {why}."
        return _result(BisectOutcome.UNDECIDED, summary, suspects, proof, search.losses, whole)
    role = "its parent " * (len(suspects) == 1)
    evidence = [f"{name} against {role}{before}: {_told([each])}." for each in proven[:_MOST_SHOWN]]
    if len(suspects) > 1:
        summary = f"The culprit is one of {len(suspects)} commits, of which only the last can be measured."
        return _result(BisectOutcome.UNDECIDED, summary, suspects, proof, proven, *evidence, whole)
    if proof.is_redefined:
        evidence.append(
            "It also changes the benchmark's command, so it may only have changed what is measured."
        )
    more = f", and {len(proven) - 1} more" * (len(proven) > 1)
    loss = f"{proven[0].metric.name} by {percent(proven[0].loss or 0)}{more}"
    found = _result(BisectOutcome.CULPRIT, f"{name} slows {loss}.", suspects, proof, proven, *evidence, whole)
    verdict = Verdict(Category.CODE, kinds.SLOWER, Confidence.PROVEN, f"{_told(proven)}.", commit=suspects[0])
    return replace(found, culprit=suspects[0], verdict=verdict)


def _without_loss(commits: tuple[str, ...], ends: EndedProbe, later: EndedProbe | None) -> BisectResult:
    """The result if no metric is shown to lose. `later` has the oldest base with what the good end lacks."""
    evidence = []
    if later and later is not ends and later.order.pairing:
        evidence.append(
            f"No loss shows since {later.order.pairing.base[:10]}, the oldest that could be used."
        )
    if ends.end is not ProbeEnd.TRIED or not ends.report:
        summary = f"The ends cannot be compared: {_why(ends, 'the good commit')}."
    elif unsure := ends.report.gating(MetricOutcome.UNDECIDED):
        summary = "The ends are too noisy to compare within the benchmark's `budget`. Raise it."
        evidence.append(f"{_told(unsure)}.")
    elif len(new := _new(ends)) == len(_meant(ends.report, ())):
        summary = f"The ends cannot be compared: the good commit lacks {new[0]}."
    else:
        bar = percent(ends.report.threshold)
        summary = f"The bad commit is not slower than the good one: a loss of more than {bar} is ruled out."
        return _result(BisectOutcome.FLAKY, summary, (), ends, as_shown(ends).metrics, *evidence)
    return _result(BisectOutcome.UNDECIDED, summary, commits[1:], ends, (), *evidence)


def _result(
    outcome: BisectOutcome,
    summary: str,
    suspects: tuple[str, ...],
    probe: EndedProbe,
    metrics: Sequence[MetricResult],
    *evidence: str,
) -> BisectResult:
    names, job = tuple(each.metric.name for each in metrics), probe.order.job
    return BisectResult(
        outcome, summary, None, suspects, job, names, probe.nodes, evidence, metrics=tuple(metrics)
    )


def _losses(probe: EndedProbe | None) -> list[MetricResult]:
    return losses_in(probe.report) if probe and probe.report and probe.end is ProbeEnd.TRIED else []


def _new(probe: EndedProbe) -> tuple[str, ...]:
    """The metrics that gate, and that only the later commit has."""
    report = probe.report if probe.end is ProbeEnd.TRIED else None
    return tuple(each.metric.name for each in report.gating(MetricOutcome.NEW)) if report else ()


def _why(probe: EndedProbe, base: str) -> str:
    """Why a comparison told nothing, with another name for its base."""
    return re.sub("^[Tt]he base(?= )", base, probe.why)


def _told(metrics: Sequence[MetricResult]) -> str:
    return "; ".join(map(loss_text, metrics[:_MOST_SHOWN]))
