"""What chained ratios show of drift."""

import random
from dataclasses import replace

import pytest

from sgate.bot.default_branch.drifts import news_among
from sgate.engine.drift import as_loss, find_drift, levels
from sgate.model.benchmark_history import BenchmarkPoint, Drift
from sgate.protocol.benchmarks.records import BenchmarkReport
from tests.support.metrics import metric


def point(at, ratio, base=None, threshold=0.05, outcome="same", **fields):
    """Commit cN, compared with its parent unless `base` says otherwise. Its values are of no account."""
    base, result = at - 1 if base is None else base, metric("copy", outcome, ratio, base=at % 3 + 1, **fields)
    return BenchmarkPoint(f"c{at}", at, at, True, BenchmarkReport((result,), threshold), f"c{base}", base)


def drifts(ratios, **fields):
    """The ends of each drift that is found as the commits come."""
    points, found = [point(at, ratio, **fields) for at, ratio in enumerate(ratios, 1)], []
    for count in range(1, len(points) + 1):
        if drift := find_drift(points[:count], found[-1][1] if found else None, 0):
            found.append((drift.good_position, drift.bad_position))
    return found


def test_a_drift_is_found_once_and_again_after_another_threshold_or_a_recovery():
    assert drifts([1, 1, *[1.02] * 3, *[1] * 20]) == [(2, 5)]
    assert drifts([1.02] * 7) == [(0, 3), (3, 6)]
    assert drifts([*[1] * 9, *[1.02] * 3, 0.94, 1, 1.03, 1.03]) == [(9, 12), (14, 16)]
    assert drifts([1, 1.04, 1, 1, 1.04]) == [(1, 5)]


def test_the_direction_of_better_and_the_gating_count():
    assert drifts([0.98] * 3, unit="GB/s") == [(0, 3)]
    assert not drifts([1.02] * 9, unit="GB/s") + drifts([0.98] * 9) + drifts([1.02] * 9, gates=False)


def test_noise_delays_a_drift_and_makes_none():
    assert drifts([1.02] * 10, noise=0.03) == [(0, 8)]
    rng = random.Random(1)
    scattered = [*[0.98, 1.02] * 5, *(rng.gauss(1, 0.02) for _ in range(150))]
    assert not drifts(scattered, noise=0.001)  # the runs scatter far more than their pairs say


def test_comparisons_that_stopped_early_on_a_lucky_look_hide_no_drift():
    def with_pairs(at, ratio, pairs):
        own = point(at, ratio, noise=0.03)
        return replace(own, report=BenchmarkReport((replace(own.report.metrics[0], pairs=pairs),), 0.05))

    points = [with_pairs(at, *((1.02, 60) if at % 2 else (0.999, 6))) for at in range(1, 12)]
    assert find_drift(points, None, 0)


def test_a_drift_that_goes_on_is_news_once_a_week():
    days = [(0, "copy"), (1, "copy"), (2, "send"), (6, "copy"), (8, "copy"), (8, "send")]
    found = [Drift(0, "", "", 0, 0, 0.05, {name: 0.06}, 1, day * 86400) for day, name in days]
    assert news_among(found) == [found[0], found[2], found[4]]


def test_comparisons_that_overlap_count_once():
    points = [point(1, 1.02), point(2, 1.04, base=0), point(3, 1.04, base=0), point(4, 1.0, base=3)]
    assert not find_drift(points, None, 0)
    copy = points[0].report.metrics[0].metric
    assert as_loss(levels(points, copy)[-1].worse, copy) == pytest.approx(0.04)
    drift = find_drift([*points, point(7, 1.02, base=6)], None, 0)
    assert (drift.good, drift.bad, drift.losses) == ("c0", "c7", {"copy": pytest.approx(0.0608)})


@pytest.mark.parametrize(
    "loss",
    [
        point(2, 1.2, outcome="slower"),
        point(2, 1.07, outcome="undecided"),
        point(2, 1.2, threshold=0.3),
        replace(point(2, 1.04), base=""),
    ],
)
def test_a_loss_that_failed_or_was_let_in_is_no_drift(loss):
    assert not find_drift([point(1, 1.01), loss, point(3, 1.01)], None, 0)
