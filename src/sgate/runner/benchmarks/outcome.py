"""Puts a benchmark's report into words: the log's last lines, and the failure that the report amounts to."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from sgate.protocol.benchmarks.records import (
    BENCHMARK_TAG,
    BenchmarkReport,
    Better,
    MetricOutcome,
    MetricResult,
)
from sgate.protocol.durations import format_duration
from sgate.protocol.result import Cause, Failure

_HUGE_LOSS = 99  # beyond it, as against a base of 0, a percentage says nothing
_SPARE = 1.25  # times the budget that the pairs are expected to need


def summary(report: BenchmarkReport) -> str:
    """Such as `After 12 pairs: 1 slower, 7 same.`"""
    counts = Counter(each.outcome.value for each in report.worst_first() if each.gates)
    outcomes = ", ".join(f"{number} {outcome}" for outcome, number in counts.items()) or "no metric"
    if report.no_base:
        return f"Measured alone, since {report.no_base}: {outcomes}."
    return f"After {_pairs(report.pairs)}: {outcomes}."


def evidence(report: BenchmarkReport) -> list[str]:
    """A line for each metric that keeps the job from passing, the worst first."""
    lines = [f"The metric {name} has vanished: the base prints it." for name in report.vanished]
    for each in (*report.gating(MetricOutcome.SLOWER), *report.gating(MetricOutcome.UNDECIDED)):
        lines.append(f"The metric {each.metric.name} is {each.outcome.value}: {_numbers(each)}.")
    return lines


def failure_of(report: BenchmarkReport, ended_by: str, warm_up_s: float) -> Failure | None:
    """Why the job fails, if it does. `ended_by` is the key that ended the pairs: `budget`, `time` or none."""
    if report.vanished:
        message = f"The change does not print {_some(report.vanished)} as the base does."
        fix = "Print it in every run, in the same kind of unit. To drop it, leave it out of `metrics`."
        return Failure(Cause.METRICS, BENCHMARK_TAG, message, fix=fix)
    threshold = f"{report.threshold * 100:.3g}%"
    if slower := report.gating(MetricOutcome.SLOWER):
        worst, others = slower[0], f"; {len(slower)} metrics are slower in all" * (len(slower) > 1)
        words = "{:.1%} slower" if worst.metric.better is Better.LOWER else "slower, {:.1%} lower"
        loss = "slower" if worst.loss is None or worst.loss > _HUGE_LOSS else words.format(worst.loss)
        message = f"{worst.metric.name} is {loss} than at the base, past the threshold of {threshold}"
        fix = "Profile it at the base and with the change. If the loss is meant, raise `threshold`."
        return Failure(Cause.SLOWER, BENCHMARK_TAG, f"{message}{others}.", fix=fix)
    if undecided := report.gating(MetricOutcome.UNDECIDED):
        return _undecided(report, undecided, threshold, ended_by, warm_up_s)
    return None


def _undecided(
    report: BenchmarkReport, metrics: list[MetricResult], threshold: str, ended_by: str, warm_up_s: float
) -> Failure:
    names, noise = _some([each.metric.name for each in metrics]), max(each.noise or 0 for each in metrics)
    end = {"budget": "The budget", "time": "The job's time"}.get(ended_by, "The benchmark")
    message = f"{end} ended after {_pairs(report.pairs)}, before a loss of {threshold} in {names} "
    message += "was shown or ruled out" + f" at a noise of {noise:.1%}" * bool(noise)
    needed = [each.pairs_needed for each in metrics if each.pairs_needed]
    quieter = "Make the benchmark quieter, raise `threshold`, or leave the metric out of `metrics`."
    if not (ended_by and needed):
        return Failure(Cause.UNDECIDED, BENCHMARK_TAG, f"{message}; no budget would decide it.", fix=quieter)
    seconds = _SPARE * (warm_up_s + max(needed) * report.pair_s)
    budget = format_duration(math.ceil(seconds / 60) * 60 if seconds > 60 else math.ceil(seconds))
    message += f"; a budget of {budget} should decide {'it' if len(needed) == len(metrics) else 'some'}."
    fix = f"Set `budget: {budget}`, for about {max(needed)} pairs, and leave room for it in `time`."
    return Failure(Cause.UNDECIDED, BENCHMARK_TAG, message, fix=f"{fix} Or {quieter[0].lower()}{quieter[1:]}")


def _numbers(result: MetricResult) -> str:
    unit = f" {result.metric.unit}".rstrip()
    parts = [f"{result.change:g}{unit} against the base's {result.base or 0:g}{unit}"]
    if result.ratio is not None and result.ratio < _HUGE_LOSS + 1:
        bounds = f" ({result.low:.3f} to {result.high:.3f})" if result.low and result.high else ""
        parts.append(f"ratio {result.ratio:.3f}{bounds}")
    parts += [f"noise {result.noise:.1%}"] if result.noise else []
    return ", ".join([*parts, _pairs(result.pairs)])


def _some(names: Sequence[str]) -> str:
    return names[0] + f" and {len(names) - 1} more" * (len(names) > 1)


def _pairs(count: int) -> str:
    return f"{count} pair{'s' * (count != 1)}"
