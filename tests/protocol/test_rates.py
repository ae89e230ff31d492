import pytest

from sgate.protocol.testing.rates import Side, chance_of_excess, highest_rate, likelihood_ratio
from sgate.protocol.testing.similarity import accounted_for, resembles


@pytest.mark.parametrize(("failed", "total", "rate"), [(0, 59, 0.0495), (0, 5, 0.4507), (2, 20, 0.2826)])
def test_the_bound_is_clopper_and_pearsons(failed, total, rate):
    assert highest_rate(Side(total - failed, failed)) == pytest.approx(rate, abs=1e-4)


def test_fishers_test_of_the_lady_tasting_tea():
    assert chance_of_excess(Side(1, 3), Side(3, 1)) == pytest.approx(17 / 70)


@pytest.mark.parametrize(("counts", "ratio"), [((0, 9, 0, 9), 1), ((1, 9, 0, 9), 1.5), ((0, 9, 1, 9), 0.5)])
def test_each_failure_weighs_for_the_side_that_has_it(counts, ratio):
    assert likelihood_ratio(*counts) == pytest.approx(ratio)


def test_large_counts_do_not_overflow():
    assert likelihood_ratio(1200, 1200, 0, 1200) > 1e100 > 1e-10 > likelihood_ratio(600, 1200, 600, 1200)


@pytest.mark.parametrize(
    ("own", "outside", "known"),
    [
        (["assert 1 == 2"], ["assert 1 == 2"], True),
        (["assert 5 == 2"], ["assert 1 == 2"], False),
        (["assert 1 == 2", "assert 5 == 2"], ["assert 1 == 2"], False),
        (["took 1.5e-3 of 2"], ["took 0.25 of 2", "took 7 of 2"], True),
        (["took 1.5 of 3"], ["took 0.25 of 2", "took 7 of 2"], False),
        (["a: no\nb: no"], ["a: no", "b: no"], True),
        (["a: no\nb: no"], ["a: no"], False),
        ([""], [], False),
    ],
)
def test_each_way_to_fail_must_have_happened_outside_the_change(own, outside, known):
    assert accounted_for(own, outside) is known


def test_failures_resemble_each_other_apart_from_numbers():
    assert resembles("assert 5 == 2", "assert 1 == 2")
    assert not resembles("assert fp16", "assert fp32")
