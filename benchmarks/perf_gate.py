"""The rule that compares a benchmark's sides, on simulated measurements, beside common rules.

python -m benchmarks.perf_gate [gate] [power] [kinds] [advice] [--comparisons 1000]

`gate` tries equal code and one metric that lost twice the threshold. `power` tries other losses, `kinds`
awkward output, and `advice` runs undecided comparisons again with the pairs that they asked for.
"""

import argparse
import math
import random
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from statistics import fmean, median, quantiles

from sgate.protocol.benchmarks.pairs import Pairs
from sgate.protocol.benchmarks.records import Better, Measurement, Metric, MetricOutcome, MetricResult

THRESHOLD = 0.05
BUDGET = 100  # pairs: the default 10 minutes, for a command of 3 seconds
WEEK = 7  # nightly runs behind "last week's mean"
U_RUNS, U_GREATEST = 10, 23  # for 10 runs a side, p < 0.05 on both sides means U <= 23


@dataclass(frozen=True)
class Setting:
    """A benchmark and its cluster. The first metric is the one that may have lost."""

    metrics: int = 1
    noise: float = 0.03
    loss: float = 0
    budget: int = BUDGET
    rough: bool = True  # with drift, spikes, and nodes that differ
    companions: bool = False  # whether all metrics but the first are its companions
    first: float = 1  # the factor on the side that goes first
    slow_share: float = 0  # of the change's runs, which take three times as long
    printed: Callable[[float], float] = float  # what the program makes of a value near 1


@cache
def noise_factors(noise: float, rough: bool) -> list[float]:
    """What noise and spikes make of a value of 1. Drawing from these is faster than drawing anew."""
    rng = random.Random(0)
    factors = [rng.lognormvariate(0, noise) for _ in range(100_000)]
    return [each * rng.uniform(1.2, 3) if rough and rng.random() < 0.05 else each for each in factors]


class Node:
    """One allocation. If rough, its speed is up to 30% off another's, and drifts, and 5% of values spike."""

    def __init__(self, setting: Setting, rng: random.Random) -> None:
        self.setting, self.rng = setting, rng
        self.speed = rng.uniform(1, 1.3) if setting.rough else 1
        self.trend = rng.uniform(-0.002, 0.002)
        self.factors = noise_factors(setting.noise, setting.rough)

    def run(self, change: bool, first: bool = False) -> list[float]:
        setting, rng = self.setting, self.rng
        if setting.rough:
            self.speed *= math.exp(rng.gauss(self.trend, 0.005))
        level = self.speed * (setting.first if first else 1)
        values = [level * each for each in rng.choices(self.factors, k=setting.metrics)]
        if change:
            values[0] *= (1 + setting.loss) * (3 if rng.random() < setting.slow_share else 1)
        return list(map(setting.printed, values))


def compare(setting: Setting, rng: random.Random) -> tuple[tuple[MetricResult, ...], int]:
    """One comparison by the product's rule: its results, and the pairs that it took."""
    node, pairs = Node(setting, rng), Pairs(THRESHOLD, rng=rng)
    metrics = [Metric(f"m{index}", "us", Better.LOWER) for index in range(setting.metrics)]
    rows = ["", *["m0" * setting.companions] * (setting.metrics - 1)]
    while not pairs.done and pairs.count < setting.budget:
        sides = {}
        for first, change in ((True, not pairs.base_first), (False, pairs.base_first)):
            values = zip(metrics, node.run(change, first), rows, strict=True)
            sides[change] = {each[0].name: Measurement(*each) for each in values}
        pairs.add(sides[False], sides[True], (pairs.count + 1) / setting.budget)
    return pairs.results(), pairs.count


def against_last_week(setting: Setting, rng: random.Random) -> list[bool]:
    """Each metric's alarm if one run is 10% above the mean of a week's, each on the node that it got."""
    week = zip(*(Node(setting, rng).run(False) for _ in range(WEEK)), strict=True)
    return [now > 1.1 * fmean(past) for now, past in zip(Node(setting, rng).run(True), week, strict=True)]


def u_test(setting: Setting, rng: random.Random, threshold: float = 0) -> list[bool]:
    """Each metric's alarm by Mann and Whitney's test, on runs that take turns on one node.

    The median must also have lost more than `threshold`.
    """
    node = Node(setting, rng)
    runs = zip(*(node.run(change) for _ in range(U_RUNS) for change in (False, True)), strict=True)
    return [
        median(each[1::2]) > (1 + threshold) * median(each[::2])
        and sum(base > change for base in each[::2] for change in each[1::2]) <= U_GREATEST
        for each in runs
    ]


def verdict(results: tuple[MetricResult, ...]) -> str:
    outcomes = {each.outcome.value for each in results}
    return next((worst for worst in ("slower", "undecided") if worst in outcomes), "green")


def trial(setting: Setting, seed: int) -> tuple[str, int]:
    """One comparison's verdict and pairs. With a loss, only the metric that lost counts."""
    results, pairs = compare(setting, random.Random(seed))
    return verdict(results[:1] if setting.loss or setting.slow_share else results), pairs


def row(setting: Setting, count: int, rivals: bool = True) -> list[str]:
    """The shares of `count` comparisons."""
    with ProcessPoolExecutor() as pool:
        trials = list(pool.map(partial(trial, setting), range(count), chunksize=10))
    rng, verdicts = random.Random(1), Counter(each for each, _ in trials)
    deciles = quantiles([pairs for _, pairs in trials], n=10)
    cells = [f"{verdicts[each] / count:.1%}" for each in ("slower", "undecided", "green")]
    cells.append(f"{deciles[4]:.0f} / {deciles[8]:.0f}")
    for rule in (against_last_week, u_test, partial(u_test, threshold=THRESHOLD)) if rivals else ():
        alone = replace(setting, metrics=1) if setting.loss else setting
        cells.append(f"{sum(any(rule(alone, rng)) for _ in range(count)) / count:.1%}")
    return cells


def show(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


OURS = ("`slower`", "`undecided`", "Green", "Pairs: median / 90%")
RIVALS = ("Last week", "U test", "U test and 5%")


def gate(count: int) -> None:
    show("Loss", "Metrics", "Noise", *OURS, *RIVALS)
    for loss in (0, 2 * THRESHOLD):
        for metrics in (1, 10, 100):
            for noise in (0.03,) if loss and metrics > 1 else (0.01, 0.03, 0.1):
                show(f"{loss:.0%}", metrics, f"{noise:.0%}", *row(Setting(metrics, noise, loss), count))


def power(count: int) -> None:
    show("Loss", "Noise", *OURS, *RIVALS)
    for loss in (0.02, 0.05, 0.06):
        show(f"{loss:.0%}", "3%", *row(Setting(1, 0.03, loss), count))


def kinds(count: int) -> None:
    calm = Setting(noise=0.01, rough=False)
    two_values = replace(calm, printed=_one_or_two, budget=30)
    show("Case", "Budget", *OURS)
    for name, setting in (
        ("Equal", replace(calm, budget=14)),
        ("Twice as slow", replace(calm, loss=1, budget=14)),
        ("Equal, 10% noise, rough", Setting(noise=0.1, budget=1000)),
        ("10% loss, 10% noise, rough", Setting(noise=0.1, loss=0.1, budget=1000)),
        ("Equal, 7 companions, 10% noise, rough", Setting(8, 0.1, companions=True)),
        ("Equal, the first side 30% slower", replace(calm, first=1.3)),
        ("Equal, 10 metrics print 1 or 2 by chance", replace(two_values, metrics=10)),
        ("30% of runs 3 times slower", replace(calm, slow_share=0.3, budget=14)),
        ("30% of runs 3 times slower", replace(calm, slow_share=0.3)),
        ("10% of runs 3 times slower", replace(calm, slow_share=0.1)),
        ("10% of runs 3 times slower", replace(calm, slow_share=0.1, budget=1000)),
    ):
        show(name, setting.budget, *row(setting, count, rivals=False))


def _one_or_two(value: float) -> float:
    return 1 + (value > 1)


def advice(count: int) -> None:
    """The second runs are long, so this takes a fifth of the comparisons."""
    show("Loss", "Metrics", "Noise", "Budget", "Rough", "Undecided", "Advised", "Median", "It decided")
    short = ((1, 0.01, 3, False), (1, 0.01, 3, True), (1, 0.03, 8, True), (10, 0.03, 8, True))
    for metrics, noise, budget, rough in (*short, (1, 0.1, 8, True), (1, 0.1, 40, True)):
        for loss in (0, 2 * THRESHOLD):
            setting, rng = Setting(metrics, noise, loss, budget, rough), random.Random(1)
            firsts = [compare(setting, rng)[0] for _ in range(count // 5)]
            asked = [
                [each.pairs_needed for each in results if each.outcome is MetricOutcome.UNDECIDED]
                for results in firsts
                if verdict(results) == "undecided"
            ]
            budgets = [max(each) for each in asked if all(each)]
            seconds = [verdict(compare(replace(setting, budget=each), rng)[0]) for each in budgets]
            decided = 1 - seconds.count("undecided") / len(seconds)
            figures = (len(asked), len(budgets), f"{quantiles(budgets)[1]:.0f}", f"{decided:.0%}")
            show(f"{loss:.0%}", metrics, f"{noise:.0%}", budget, rough, *figures)


def main() -> None:
    tables = {table.__name__: table for table in (gate, power, kinds, advice)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--comparisons", type=int, default=1000)
    arguments = parser.parse_args()
    for name in arguments.tables:
        tables[name](arguments.comparisons)
        print()


if __name__ == "__main__":
    main()
