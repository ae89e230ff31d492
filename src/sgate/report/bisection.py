"""A bisection in words: the table of its probes, its suspects, and the command that undoes its culprit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sgate.model.bisection import Bisection, BisectOutcome, CommitProbe
from sgate.protocol.benchmarks.records import MetricResult
from sgate.report.formatting import columns, counted, indented, listed, plain
from sgate.report.run.benchmark import cells, metric_json
from sgate.report.verdict import verdict_json

HEADINGS = ("commit", "job", "nodes", "trials", "subject")
MOST_SUSPECTS = 20
_MOST_TESTS = 10
_ADVICE = {
    BisectOutcome.FLAKY: "No commit of this range is to blame. Mend the test, or waive it meanwhile.",
    BisectOutcome.NODE: "Tell the cluster's admin. `sgate nodes` lists the nodes that sgate keeps off.",
    BisectOutcome.ENVIRONMENT: "Look for what changed around the jobs: modules, images, drivers or services.",
}


def revert_command(bisection: Bisection) -> str | None:
    """The git command that undoes the culprit, if there is one."""
    culprit = bisection.result.culprit if bisection.result else None
    return culprit and f"git revert {'-m 1 ' * (culprit in bisection.merges)}{culprit}"


def author_of(bisection: Bisection, commit: str) -> str:
    return dict(zip(bisection.commits, bisection.authors, strict=False)).get(commit, "")


def suspects(bisection: Bisection) -> tuple[str, ...]:
    """The commits that are suspected, by now or in the end."""
    return bisection.result.range if bisection.result else bisection.range or bisection.commits[1:]


def range_text(bisection: Bisection) -> str:
    good, bad = bisection.commits[0], bisection.commits[-1]
    return f"{counted(len(bisection.commits) - 1, 'commit')} from {good[:10]} (good) to {bad[:10]} (bad)"


def state_text(bisection: Bisection) -> str:
    """What a bisection that has not ended is doing."""
    return f"{counted(len(suspects(bisection)), 'commit')} suspected; {bisection.purpose or 'starting'}"


def loss_text(result: MetricResult) -> str:
    """A compared metric as a phrase, with both sides' values and the interval."""
    return "{metric} is {difference}, from {base} to {change} (interval: {interval})".format_map(
        cells(result)
    )


def trials_text(probe: CommitProbe) -> str:
    if worst := next((each for each in probe.metrics if each.loss is not None), None):
        said = "{metric} {difference}".format_map(cells(worst))
        return f"{said} against {probe.base[:10]}, {counted(worst.pairs, 'pair')}"
    counts = [
        f"{count} {word}" for count, word in ((probe.failed, "failed"), (probe.passed, "passed")) if count
    ]
    remark = f"passed over: {probe.passed_over}" if probe.passed_over else probe.note
    if probe.base and not probe.passed_over:
        remark = f"no metric to compare with {probe.base[:10]}"
    return ", ".join(filter(None, [*counts, remark])) or "none"


def bisection_news(before: Bisection | None, now: Bisection) -> list[str]:
    """The lines of progress that lead from one state of a bisection to the next."""
    lines = []
    for probe in now.probes[len(before.probes) if before else 0 :]:
        where = f" on {','.join(probe.nodes)}" if probe.nodes else ""
        lines.append(f"{probe.commit[:10]} {probe.job}{where}: {trials_text(probe)}")
    is_new = now.purpose and not now.result and (not before or state_text(before) != state_text(now))
    return [*lines, state_text(now)] if is_new else lines


def summed_probes(bisection: Bisection) -> list[CommitProbe]:
    """One probe for each job, commit, node and base, with the trials of all, by the order of commits."""
    alike = defaultdict(list)
    for probe in bisection.probes:
        if probe.nodes or not probe.on_peer:  # else there was no peer, which is not about the commit
            alike[probe.job, probe.commit, probe.nodes, probe.base].append(probe)
    summed = [
        replace(own[-1], passed=sum(each.passed for each in own), failed=sum(each.failed for each in own))
        for own in alike.values()
    ]
    positions = {commit: position for position, commit in enumerate(bisection.commits)}
    return sorted(summed, key=lambda probe: (probe.job, positions[probe.commit], probe.on_peer))


def probe_rows(bisection: Bisection) -> list[tuple[str, ...]]:
    """The cells of the table of probes, in the order of HEADINGS."""
    return [
        (
            each.commit[:10],
            each.job,
            ",".join(each.nodes),
            trials_text(each),
            bisection.subject_of(each.commit),
        )
        for each in summed_probes(bisection)
    ]


def result_facts(bisection: Bisection) -> list[tuple[str, list[str]]]:
    """What there is to say of a result besides its summary, as titles with their lines."""
    result = bisection.result
    assert result
    named = [f"{commit[:10]} {bisection.subject_of(commit)}" for commit in result.range[:MOST_SUSPECTS]]
    if len(result.range) > MOST_SUSPECTS:
        named.append(f"and {len(result.range) - MOST_SUSPECTS} more, up to {result.range[-1][:10]}")
    culprit = result.culprit
    facts: dict[str, Sequence[str | None]] = {
        "Commit": [f"{culprit} {bisection.subject_of(culprit)}"] if culprit else [],
        "Author": [author_of(bisection, culprit)] if culprit else [],
        "Suspects": [] if culprit else named,
        "Job": [result.job],
        "Metrics" if result.metrics else "Tests": [listed(result.tests, _MOST_TESTS)],
        "Measured" if result.metrics else "Trials": result.evidence,
        "Failure": [result.verdict.summary] if result.verdict and not result.metrics else [],
        "Revert": [revert_command(bisection)],
        "Next": [(not result.metrics and _ADVICE.get(result.outcome)) or _how_to_go_on(bisection)],
    }
    return [(title, kept) for title, lines in facts.items() if (kept := [line for line in lines if line])]


def _how_to_go_on(bisection: Bisection) -> str | None:
    """The ends with which to search what is left of the range, if that has shrunk and can still be tested."""
    left, commits = suspects(bisection), bisection.commits
    passed_over = {probe.commit for probe in bisection.probes if probe.passed_over}
    if not 1 < len(left) < len(commits) - 1 or passed_over.issuperset(left[:-1]):
        return None
    good = commits[commits.index(left[0]) - 1]
    return f"Search the rest with --good {good[:10]} --bad {left[-1][:10]}."


def bisection_lines(bisection: Bisection, log: str | None = None) -> list[str]:
    """The report for a terminal: the table of probes, then the result or how far the search is."""
    lines = [*columns([HEADINGS, *probe_rows(bisection)]), ""] if bisection.probes else []
    if not (result := bisection.result):
        return [*lines, plain(f"{state_text(bisection)}.")]
    rows = [
        (f"{title}:" * (not index), line)
        for title, own in [*result_facts(bisection), ("Log", [log] if log else [])]
        for index, line in enumerate(own)
    ]
    return [*lines, plain(f"{result.outcome.value}: {result.summary}"), *indented("\n".join(columns(rows)))]


def bisection_json(bisection: Bisection) -> dict[str, Any]:
    """The fields that a bisection adds to its run's."""
    result = bisection.result
    culprit = result.culprit if result else None
    return {
        "outcome": result.outcome.value if result else None,
        "culprit": culprit,
        "range": list(suspects(bisection)),
        "good": bisection.commits[0],
        "bad": bisection.commits[-1],
        "summary": result.summary if result else state_text(bisection),
        "subject": culprit and bisection.subject_of(culprit),
        "author": culprit and author_of(bisection, culprit),
        "revert": revert_command(bisection),
        "job": result.job if result else None,
        "tests": list(result.tests) if result else [],
        "benchmarks": [metric_json(each) for each in result.metrics] if result else [],
        "nodes": list(result.nodes) if result else [],
        "evidence": list(result.evidence) if result else [],
        "verdict": verdict_json(result.verdict) if result and result.verdict else None,
        "probes": [_probe_json(probe) for probe in bisection.probes],
    }


def _probe_json(probe: CommitProbe) -> dict[str, Any]:
    return {
        "commit": probe.commit,
        "job": probe.job,
        "place": "peer" if probe.on_peer else "same",
        "nodes": list(probe.nodes),
        "passed": probe.passed,
        "failed": probe.failed,
        "passed_over": probe.passed_over or None,
        "note": probe.note or None,
        "base": probe.base or None,
        "benchmarks": [metric_json(each) for each in probe.metrics],
    }
