"""A job's benchmark in words, and as a short table for a terminal or Markdown."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from sgate.model import kinds
from sgate.model.run import JobRun, RunView, State
from sgate.model.verdict import Category
from sgate.protocol.benchmarks.records import BenchmarkReport, MetricOutcome, MetricResult
from sgate.report.formatting import (
    columns,
    counted,
    listed,
    markdown_table,
    markdown_text,
    plain,
    shortened,
    table_cell,
)
from sgate.report.quantities import percent, quantity

_FEW = 5  # rows of a table, tables of a run, and names in a sentence
_MOST_ROWS = 10  # if they are all, or all keep the job from passing
_VAST = 99  # a loss of which the digits tell nothing, as when the base's value is 0
_LONGEST_NAME, _LONGEST_REASON = 72, 300
_RED = (MetricOutcome.SLOWER, MetricOutcome.UNDECIDED)
_UNSETTLED = {
    kinds.UNDECIDED: "A slowdown in {} is neither shown nor ruled out.",
    kinds.BASE: "The base failed in {}, so a slowdown is not ruled out.",
}


def measured(jobs: Iterable[JobRun]) -> list[JobRun]:
    """The jobs that have metrics to show: those that failed, those in error, and then the others."""
    found = [job for job in jobs if job.benchmark and (job.benchmark.metrics or job.benchmark.vanished)]
    return sorted(found, key=lambda job: (job.state is not State.FAILED, job.state is not State.ERROR))


def with_tables(view: RunView) -> list[JobRun]:
    """The jobs whose metrics a summary of the run lists: all that are red, and a few others."""
    jobs = measured(view.own_jobs)
    return jobs[: max(_FEW, sum(job.state in (State.FAILED, State.ERROR) for job in jobs))]


def is_compared(report: BenchmarkReport) -> bool:
    return any(each.outcome is not MetricOutcome.NEW for each in report.metrics)


def unsettled(view: RunView, name: Callable[[str], str] = str) -> str:
    """Sentences on the benchmarks that leave the run in error, which is no fault of the cluster; or empty."""
    in_error = (job for job in view.required_jobs if job.state is State.ERROR)
    verdicts = {job.name: job.verdict for job in in_error if job.verdict}
    kind_of = {job: each.kind for job, each in verdicts.items() if each.category is Category.UNKNOWN}
    return " ".join(
        sentence.format(listed(jobs, _FEW, name))
        for kind, sentence in _UNSETTLED.items()
        if (jobs := [job for job in kind_of if kind_of[job] == kind])
    )


def difference(loss: float) -> str:
    """A loss in words that suit times and rates alike: `20% worse`, `3.1% better`."""
    size = percent(loss) if abs(loss) <= _VAST else "over 100-fold"
    return size if size == "0%" else f"{size} {'worse' if loss > 0 else 'better'}"


def loss_bounds(result: MetricResult) -> tuple[float, float]:
    """The least and the greatest loss within a metric's interval. A missing bound is infinite."""
    ends = -math.inf if result.low is None else result.low, math.inf if result.high is None else result.high
    least, greatest = sorted(map(result.metric.better.loss, ends))
    return least, greatest


def interval_text(result: MetricResult) -> str:
    if result.low is None or result.high is None:
        return "" if result.loss is None else "unbounded"
    least, greatest = loss_bounds(result)
    if difference(least) == difference(greatest):
        return difference(least)
    if least * greatest > 0:
        near, far = sorted((least, greatest), key=abs)
        return f"{percent(near)} to {difference(far)}"
    return f"{difference(least)} to {difference(greatest)}"


def outcome_notes(result: MetricResult) -> str:
    """What must be said beside a metric's outcome; often nothing."""
    is_noisy = result.outcome is MetricOutcome.UNDECIDED and result.noise
    notes = [f"noise {percent(result.noise or 0)}"] if is_noisy else []
    return ", ".join(notes + ["does not gate"] * (not result.gates))


def cells(result: MetricResult) -> dict[str, str]:
    """A metric's row in a table, by heading."""
    unit, notes = result.metric.unit, outcome_notes(result)
    return {
        "metric": shortened(result.metric.name, _LONGEST_NAME),
        "base": "" if result.base is None else quantity(result.base, unit),
        "change": quantity(result.change, unit, like=result.base),
        "difference": "" if result.loss is None else difference(result.loss),
        "interval": interval_text(result),
        "outcome": result.outcome.value + (notes and f" ({notes})"),
    }


def metric_text(result: MetricResult) -> str:
    """A metric's result in one line, without its name."""
    compared = "{outcome}: {base} to {change}, {difference} ({interval})"
    return ("{change}, not compared" if result.loss is None else compared).format_map(cells(result))


def outcome_counts(results: Iterable[MetricResult]) -> str:
    """Such as `2 slower, 20 same, 4 not gating (1 slower)`."""
    counts = Counter((each.gates, each.outcome) for each in results)
    said = [f"{counts[True, each]:,} {each.value}" for each in MetricOutcome if counts[True, each]]
    if others := sum(counts[False, each] for each in MetricOutcome):
        slower = counts[False, MetricOutcome.SLOWER]
        said.append(f"{others:,} not gating" + f" ({slower:,} slower)" * bool(slower))
    return ", ".join(said)


def metrics_text(report: BenchmarkReport) -> str:
    """A benchmark in a few words, for the table of jobs."""
    vanished = f"{len(report.vanished):,} vanished, " * bool(report.vanished)
    recorded = f"{len(report.metrics):,} recorded, not compared"
    return f"metrics: {vanished}{outcome_counts(report.metrics) if is_compared(report) else recorded}"


def base_of(job: JobRun) -> str | None:
    """The commit that a job's benchmark is compared with. A probe's `base_commit` is its own."""
    return job.probe.pairing.base if job.probe and job.probe.pairing else job.base_commit


def comparison_text(job: JobRun, text: Callable[[str], str] = plain) -> str:
    """The sentence on what a job's metrics were compared with. `text` guards what users wrote."""
    report = job.benchmark
    assert report
    base = f"the base {commit[:10]}" if (commit := base_of(job)) else "the base"
    if is_compared(report):
        pairs, threshold = counted(report.pairs, "pair"), f"{100 * report.threshold:g}%"
        return f"Compared with {base} in {pairs}, at a threshold of {threshold}."
    why = report.no_base or f"{base} prints none of these metrics"
    return f"Only recorded, not compared: {text(shortened(why, _LONGEST_REASON))}."


def vanished_text(report: BenchmarkReport, text: Callable[[str], str] = plain) -> str:
    gone = listed(report.vanished, _FEW, lambda name: text(shortened(name, _LONGEST_NAME)))
    return gone and f"Vanished: the change no longer prints {gone}."


def short_list(report: BenchmarkReport) -> tuple[list[MetricResult], str]:
    """The worst few metrics and the greatest gain, and a line that counts the rest."""
    ordered = report.worst_first()
    if len(ordered) <= _MOST_ROWS:
        return ordered, ""
    count = min(_MOST_ROWS, max(_FEW, sum(each.gates and each.outcome in _RED for each in ordered)))
    shown, rest = ordered[:count], ordered[count:]
    for best in report.gating(MetricOutcome.FASTER)[-1:]:
        if best in rest:
            shown.append(best)
            rest.remove(best)
    counts = f": {outcome_counts(rest)}" if is_compared(report) else ""
    return shown, f"And {len(rest):,} more{counts}." if rest else ""


def _table(report: BenchmarkReport) -> tuple[list[list[str]], str]:
    """The short list as rows below their headings, and the line on the rest."""
    shown, rest = short_list(report)
    rows = [cells(each) for each in shown]
    if not is_compared(report):
        rows = [{"metric": row["metric"], "value": row["change"]} for row in rows]
    return [list(rows[0]), *(list(row.values()) for row in rows)] if rows else [], rest


def benchmark_text(job: JobRun) -> list[str]:
    """A job's benchmark as lines for a terminal."""
    assert job.benchmark
    rows, rest = _table(job.benchmark)
    lines = filter(None, [vanished_text(job.benchmark), *columns(rows), rest])
    return [f"{job.name}: {comparison_text(job)}", *(f"  {line}" for line in lines)]


def benchmark_markdown(job: JobRun) -> str:
    """A job's benchmark as Markdown, without a heading."""
    assert job.benchmark
    rows, rest = _table(job.benchmark)
    body = [[table_cell(cell) for cell in row] for row in rows[1:]]
    table = markdown_table([heading.capitalize() for heading in rows[0]], body) if rows else ""
    said = comparison_text(job, markdown_text), vanished_text(job.benchmark, markdown_text)
    return "\n\n".join(filter(None, [*said, table, rest]))


def metric_json(result: MetricResult) -> dict[str, Any]:
    metric = result.metric
    return {
        "name": metric.name,
        "unit": metric.unit,
        "base": result.base,
        "change": result.change,
        "ratio": result.ratio,
        "interval": None if result.low is None or result.high is None else [result.low, result.high],
        "pairs": result.pairs,
        "outcome": result.outcome.value,
        "better": metric.better.value,
        "gates": result.gates,
        "noise": result.noise,
        "pairs_needed": result.pairs_needed,
        "curve": metric.curve or None,
        "size": metric.size,
    }
