"""The rule that compares a benchmark's sides. benchmarks/perf_gate.py measures its error rates."""

import math
import random
from collections import Counter

import pytest

from sgate.protocol.benchmarks import pairs as module
from sgate.protocol.benchmarks.intervals import critical, estimate
from sgate.protocol.benchmarks.pairs import Pairs, gates
from sgate.protocol.benchmarks.records import Better, Measurement, Metric

TIME, RATE = Metric("m", "us", Better.LOWER), Metric("m", "GB/s", Better.HIGHER)


def printed(metric=TIME, **values):
    return {
        name: Measurement(Metric(name, metric.unit, metric.better), each) for name, each in values.items()
    }


def compare(pair, budget=100, seed=0, cheap=False, threshold=0.05, globs=()):
    """Feeds what `pair(rng, pairs)` gives: both sides' measurements, or their times."""
    rng = random.Random(seed)
    pairs = Pairs(threshold, globs, rng)
    while not pairs.done and pairs.count < budget:
        sides = [printed(m=each) if isinstance(each, int | float) else each for each in pair(rng, pairs)]
        pairs.add(*sides, spent=0 if cheap else 1)
    return pairs


def outcomes(pairs):
    return [each.outcome.value for each in pairs.results()]


def tally(pair, seeds, **settings):
    return Counter(outcomes(compare(pair, seed=seed, **settings))[0] for seed in range(seeds))


def noisy(noise, ratio=1.0):
    return lambda rng, _: (rng.lognormvariate(0, noise), ratio * rng.lognormvariate(0, noise))


@pytest.mark.parametrize(
    ("count", "error", "expected"),
    [(3, 0.05, 10.125218), (5, 0.05, 5.759618), (20, 0.0005, 6.054480), (1000, 0.05, 4.029038)],
)
def test_critical_values_are_scipys(count, error, expected):
    # With scipy: where t.pdf(x / k, count - 1) / k / t.pdf(x, count - 1) is 1 / error, for k² = 1 + 25 count.
    assert critical(count, error) == pytest.approx(expected)


def test_means_and_their_errors_are_scipys():
    values = [-0.31, -0.04, -0.02, 0, 0.01, 0.01, 0.03, 0.05, 0.06, 0.9]
    assert estimate(values, 0, 0, 0) == pytest.approx((0.069, 0.09818859, 10))  # sem
    assert estimate(values, 2, 0, 0) == pytest.approx((0.01333333, 0.01616581, 6))  # ttest_ind(trim=0.2)


@pytest.mark.parametrize(
    ("metric", "base", "change", "outcome", "count"),
    [
        (TIME, 100, 100, "same", 5),
        (TIME, 100, 105, "same", 5),
        (TIME, 100, 105.1, "slower", 6),
        (TIME, 100, 95, "same", 5),
        (TIME, 100, 50, "faster", 5),
        (RATE, 100, 95, "same", 5),
        (RATE, 100, 94.9, "slower", 6),
        (RATE, 100, 105.1, "faster", 5),
        (TIME, 0, 0, "same", 5),
        (TIME, 0, 1e-9, "slower", 6),
        (RATE, 7, 0, "slower", 6),
        (TIME, 1e-300, 1e300, "slower", 6),
    ],
)
def test_constant_output_is_decided_at_once(metric, base, change, outcome, count):
    pairs = compare(lambda *_: (printed(metric, m=base), printed(metric, m=change)))
    [result] = pairs.results()
    assert (result.outcome.value, pairs.count, result.base, result.change) == (outcome, count, base, change)
    assert 0 < result.low <= result.ratio <= result.high < math.inf


def test_a_rate_cannot_lose_more_than_all():
    assert outcomes(compare(lambda *_: (printed(RATE, m=9), printed(RATE, m=1)), threshold=1)) == ["same"]


def test_an_alarm_waits_for_fresh_pairs_and_lapses_without_them():
    def disturbed(_, pairs):
        return 1, 2 if pairs.count < 4 else 1

    assert outcomes(compare(disturbed, budget=4)) == ["undecided"]
    assert outcomes(compare(disturbed)) == ["same"]


@pytest.mark.parametrize("metric", [TIME, RATE])
def test_the_interval_holds_the_ratio_and_agrees_with_the_outcome(metric):
    seen = set()
    for seed in range(200):
        pick = random.Random(seed).choice
        pair = noisy(pick([0, 0.01, 0.05]), pick([0.5, 0.93, 1, 1.07, 2]))

        def three(rng, _, pair=pair, pick=pick):
            sides = zip(*(pair(rng, _) for _ in "abc"), strict=True)
            return [printed(metric, a=a * pick([1] * 9 + [3]), b=b, c=c) for a, b, c in sides]

        for each in compare(three, budget=pick([1, 2, 4, 6, 9, 30]), seed=seed).results():
            low, high = each.low or 0, each.high or math.inf
            assert low <= each.ratio <= high
            assert each.change / each.base == pytest.approx(each.ratio)
            least, most = (low - 1, high - 1) if metric is TIME else (1 - high, 1 - low)
            shown = "slower" if least > 0.05 else "undecided" if most > 0.05 else "same"
            assert each.outcome.value == ("faster" if most < -0.05 else shown)
            seen.add(each.outcome)
    assert len(seen) == 4


@pytest.mark.parametrize(("ratio", "outcome"), [(1, "same"), (1.1, "slower"), (0.88, "faster")])
def test_drift_spikes_and_going_first_do_not_matter(ratio, outcome):
    def rough(rng, pairs):
        first, second = (
            factor * 1.01**pairs.count * rng.lognormvariate(0, 0.02) * (3 if rng.random() < 0.08 else 1)
            for factor in (1.3, 1)
        )
        return (first, second * ratio) if pairs.base_first else (second, first * ratio)

    assert tally(rough, 20, cheap=True) == {outcome: 20}


def test_a_change_that_slows_only_some_runs_is_not_green():
    found = tally(lambda rng, _: (1, 3 if rng.random() < 0.35 else 1), 30, budget=300, cheap=True)
    assert found == {"slower": 30}


def test_lucky_pairs_of_two_values_raise_no_alarm():
    def coins(rng, _):
        return [printed(**{f"m{index}": rng.choice((1, 2)) for index in range(50)}) for _ in range(2)]

    assert not any("slower" in outcomes(compare(coins, budget=16, seed=seed)) for seed in range(15))


def test_a_loss_just_beyond_the_threshold_is_rarely_green():
    assert tally(noisy(0.03, 1.051), 100, budget=30)["same"] <= 5


def test_the_pairs_that_an_undecided_metric_asks_for_decide_it():
    firsts = [compare(noisy(0.06), budget=6, seed=seed).results()[0] for seed in range(25)]
    asked = [each for each in firsts if each.outcome.value == "undecided"][:20]
    assert sum(each.noise for each in asked) / 20 == pytest.approx(0.06, rel=0.2)
    again = [outcomes(compare(noisy(0.06), each.pairs_needed, 99 + seed)) for seed, each in enumerate(asked)]
    assert again.count(["same"]) >= 17
    assert all(each.pairs_needed < 1000 for each in asked)


def test_heavy_noise_asks_for_no_more_pairs_than_can_be_taken():
    asked = [compare(noisy(0.5), budget=10, seed=seed).results()[0].pairs_needed for seed in range(20)]
    assert None not in asked
    assert max(asked) == module.MOST_PAIRS


def test_a_metric_at_the_threshold_holds_up_neither_a_failure_nor_a_gate_that_it_is_not_part_of():
    def pair(_, pairs):
        return printed(a=1, b=1, c=1), printed(a=2, b=(1, 1.05, 1.1025)[pairs.count % 3], c=1)

    failed, passed = compare(pair), compare(pair, globs=["c"])
    assert (outcomes(failed), failed.count) == (["slower", "undecided", "same"], 12)
    assert ([each.gates for each in passed.results()], passed.count) == ([False, False, True], 5)


def test_pairs_are_bounded(monkeypatch):
    monkeypatch.setattr(module, "MOST_PAIRS", 300)
    pairs = compare(noisy(1), budget=math.inf, cheap=True)
    assert (pairs.count, outcomes(pairs), pairs.results()[0].pairs_needed) == (300, ["undecided"], None)


def test_the_order_is_random_and_balanced():
    order = []
    compare(lambda rng, pairs: order.append(pairs.base_first) or noisy(1)(rng, pairs), budget=40)
    assert len(set(zip(order[::2], order[1::2], strict=True))) == 4  # no period for noise to lock on to
    assert max(abs(2 * sum(order[:count]) - count) for count in range(41)) == 2


def test_without_a_base_all_is_new():
    pairs = compare(lambda _, pairs: (None, 10 + pairs.count))
    [result] = pairs.results()
    assert (result.outcome.value, result.change, result.base, pairs.count) == ("new", 12, None, 5)


def test_units_are_converted():
    [result] = compare(lambda *_: (printed(Metric("m", "ns", Better.LOWER), m=2000), 2)).results()
    assert (result.outcome.value, result.base, result.ratio) == ("same", pytest.approx(2), 1)


@pytest.mark.parametrize("unlike", [Metric("m", "us", Better.HIGHER), Metric("m", "MB", Better.LOWER)])
def test_another_direction_or_kind_of_unit_is_a_vanished_metric(unlike):
    assert compare(lambda *_: (1, printed(unlike, m=2))).vanished() == ("m",)


@pytest.mark.parametrize(
    ("base_lacks", "change_lacks", "vanished"),
    [((), range(100), ("b",)), ((), (2,), ("b",)), ((7,), (2,), ()), ((0, 1), (), ())],
)
def test_the_change_may_lack_a_metric_only_as_the_base_does(base_lacks, change_lacks, vanished):
    def pair(_, pairs):
        return [
            printed(a=1) if pairs.count in each else printed(a=1, b=1) for each in (base_lacks, change_lacks)
        ]

    pairs = compare(pair)
    assert (pairs.vanished(), set(outcomes(pairs)), pairs.done) == (vanished, {"same"}, True)
    assert compare(pair, globs=["a"]).vanished() == ()


def test_only_star_and_question_mark_are_special_in_globs():
    assert gates("t.py::test_copy[4k]", ["*copy[4k]"])
    assert gates("BM_Sum<int>/8/threads:2", ["BM_Sum<*>/?/*"])
    assert not gates("test_copy4", ["test_copy[4k]"])
