"""Readable quantities, and the axes of plots."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgate.report.plot import loss_axis, size_axis, value_axis
from sgate.report.quantities import percent, quantity


@pytest.mark.parametrize(
    ("value", "unit", "shown"),
    [
        (1.9, "us", "1.90 us"),
        (0.0000123456, "s", "12.3 us"),
        (999.7, "ns", "1.00 us"),
        (4321.5, "s", "4,320 s"),
        (12345.678, "MB/s", "12.3 GB/s"),
        (2345678, "msg/s", "2.35M msg/s"),
        (0.25, "", "0.250"),
        (0, "ms", "0 ms"),
    ],
)
def test_a_quantity_has_three_digits_in_a_unit_that_suits_it(value, unit, shown):
    assert quantity(value, unit) == shown


def test_values_that_are_compared_share_their_unit():
    assert quantity(1234, "us", like=950) == "1,230 us"


def test_a_share_has_no_false_precision():
    assert [percent(each) for each in (0.05, -0.00412, 0.2345, 19)] == ["5%", "0.4%", "23%", "1,900%"]


def labels(axis):
    return [label for _, label in axis.ticks]


def test_axes_have_few_and_round_labels():
    assert labels(value_axis([0.8, 2500], "us")) == ["1 us", "10 us", "100 us", "1 ms"]
    assert labels(value_axis([100, 100.1], "msg/s")) == ["96", "98", "100", "102", "104"]
    sizes = size_axis([0, *(2**power for power in range(21))])
    assert labels(sizes) == ["0", "4", "32", "256", "2K", "16K", "128K", "1M"]
    assert labels(loss_axis([0.12], 0.05)) == ["5%", "0", "5%", "10%"]


@settings(max_examples=100)
@given(st.lists(st.floats(0, allow_infinity=False), min_size=1, max_size=3))
def test_any_values_have_an_axis_that_keeps_their_order(values):
    axis = value_axis(values, "us")
    places = [axis.at(value) for value in sorted(values)]
    assert places == sorted(places) and places[0] >= 0 and places[-1] <= 100
    assert 1 <= len(set(labels(axis))) == len(axis.ticks) <= 7
