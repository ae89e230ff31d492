"""How often equal code gets a notice of drift, and how soon real drift does.

Each comparison is made by the real rule, on values with 3% noise and a spike in one run of 50. A branch is
drawn from a pool of such comparisons, metric by metric, and is searched for drift after each commit.

    python -m benchmarks.drift
"""

import math
import random
import statistics
from dataclasses import replace

from sgate.engine.drift import MOST_LINKS, find_drift
from sgate.model.benchmark_history import BenchmarkPoint
from sgate.protocol.benchmarks.pairs import Pairs
from sgate.protocol.benchmarks.records import BenchmarkReport, Better, Measurement, Metric

THRESHOLD, NOISE, SPIKES, MOST_PAIRS = 0.05, 0.03, 0.02, 200
rng = random.Random(18)


def compare(metrics, loss):
    """The results of one comparison, in which the first metric loses so much."""

    def side(first_loss):
        values = [math.exp(rng.gauss(0, NOISE)) * (1.5 if rng.random() < SPIKES else 1) for _ in metrics]
        values[0] *= 1 + first_loss
        return {each.name: Measurement(each, value) for each, value in zip(metrics, values, strict=True)}

    pairs = Pairs(THRESHOLD, rng=rng)
    while not pairs.done and pairs.count < MOST_PAIRS:
        pairs.add(side(0), side(loss))
    return pairs.results()


class Branch:
    """Commits that are each compared with their parent."""

    def __init__(self, metrics):
        self.metrics, self.points, self.since = metrics, [], None

    def add(self, first, others, scatter=0):
        """Add a commit, with results from these pools. `scatter` is an error of a run that no pair shows."""
        results = [rng.choice(first), *rng.choices(others, k=len(self.metrics) - 1)]
        results = [
            replace(each, metric=metric, ratio=each.ratio * math.exp(rng.gauss(0, scatter)))
            for each, metric in zip(results, self.metrics, strict=True)
        ]
        at, report = self.points[-1].position + 1 if self.points else 1, BenchmarkReport(results, THRESHOLD)
        point = BenchmarkPoint(f"c{at}", at, at, True, report, f"c{at - 1}", at - 1)
        self.points = [*self.points[1 - MOST_LINKS :], point]

    def drifts(self):
        drift = find_drift(self.points, self.since, 0)
        self.since = drift.bad_position if drift else self.since
        return bool(drift)


def false_notices(metrics, equal, scatter):
    branch = Branch(metrics)
    return sum(branch.add(equal, equal, scatter) or branch.drifts() for _ in range(1000))


def commits_until_notice(metrics, losing, equal):
    branch = Branch(metrics)
    for _ in range(20):
        branch.add(equal, equal)
    return next((count for count in range(1, 201) if branch.add(losing, equal) or branch.drifts()), math.inf)


def main():
    for count, pool, branches in ((1, 1000, 10), (100, 30, 1)):
        metrics = [Metric(f"m{index}", "us", Better.LOWER) for index in range(count)]
        equal = [each for _ in range(pool) for each in compare(metrics, 0)]
        print(f"{count} metrics, {statistics.median(each.pairs for each in equal):g} pairs at the median")
        for scatter in (0, 0.01):
            found = sum(false_notices(metrics, equal, scatter) for _ in range(branches))
            print(
                f"  equal code, runs scatter by {scatter:.0%}: {found} notices in {branches} x 1,000 commits"
            )
        for loss in (0.005, 0.01, 0.02):
            losing = [compare(metrics, loss)[0] for _ in range(pool)]
            counts = sorted(
                commits_until_notice(metrics, losing, equal) for _ in range(10 if count > 1 else 50)
            )
            seen = statistics.fmean(math.log(each.ratio) for each in losing)
            median, most = statistics.median(counts), counts[len(counts) * 9 // 10 - 1]
            print(f"  {loss:.1%} a commit, read as {seen:.2%}: noticed after {median:g}; 9 of 10 by {most}")


if __name__ == "__main__":
    main()
