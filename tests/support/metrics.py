"""Benchmarks' results, for runs that are written straight into the store."""

from sgate.protocol.benchmarks.records import BenchmarkReport, Better, Metric, MetricOutcome, MetricResult
from tests.support.history import job

BASE = "ba5e0c0ffe" * 4


def metric(name, outcome="same", ratio=1.0, base=100.0, unit="us", size=None, within=0.02, **fields):
    """A metric's result. With `size`, `name` is its curve's."""
    better = Better.HIGHER if unit.endswith("/s") else Better.LOWER
    what = Metric(name, unit, better) if size is None else Metric(f"{name}/{size}", unit, better, name, size)
    if outcome == "new":
        return MetricResult(what, MetricOutcome.NEW, base, pairs=12, **fields)
    low, high = (None, None) if within is None else (ratio / (1 + within), ratio * (1 + within))
    return MetricResult(what, MetricOutcome(outcome), base * ratio, base, ratio, low, high, 12, **fields)


def benchmark_job(name, metrics, state="passed", verdict=None, **fields):
    report = BenchmarkReport(tuple(metrics), 0.05, pairs=12, **fields)
    return job(name, state, verdict=verdict, benchmark=report, base_commit=None if report.no_base else BASE)
