import pytest

from sgate.protocol.benchmarks.records import Better
from sgate.protocol.benchmarks.units import better_of, convert, readable_unit


@pytest.mark.parametrize(
    ("units", "better"),
    [
        ("ns us \N{MICRO SIGN}s usec ms s secs seconds min ns/op ms/token s/it", Better.LOWER),
        (
            "GB/s MiB/sec Gbps TFLOPS GFLOP/s IOPS qps fps kHz 1/s tokens/s/gpu items_per_second ns/day",
            Better.HIGHER,
        ),
        ("MB bytes % score cycles B/op ms/s Ms steps loops", None),
    ],
)
def test_direction(units, better):
    assert {unit: better_of(unit) for unit in units.split()} == dict.fromkeys(units.split(), better)


@pytest.mark.parametrize(
    ("unit", "to", "factor"),
    [
        ("us", "ns", 1000),
        ("Gb/s", "MB/sec", 125),
        ("GiB/s", "MiB/s", 1024),
        ("TFLOPS", "GFLOP/s", 1000),
        ("req/min", "req/s", 1 / 60),
        ("score", "score", 1),
        ("us", "MB/s", None),
        ("req/s", "B/s", None),
    ],
)
def test_conversion(unit, to, factor):
    assert convert(1, unit, to) == (factor and pytest.approx(factor))


def test_readable_unit():
    cases = [(2.5e6, "ns"), (1e-10, "s"), (0, "us"), (12000, "MB/s"), (5e6, "score")]
    assert [readable_unit(*case) for case in cases] == ["ms", "ns", "us", "GB/s", "score"]
