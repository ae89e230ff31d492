"""A row's further columns, from the output to the outcome."""

import json
import random

import pytest

from sgate.protocol.benchmarks.pairs import Pairs
from sgate.runner.benchmarks.formats.read import read_measurements
from tests.support import benchmark_output as made


def google(real_time=100, name="a", **more):
    entry = {"name": name, "iterations": 7, "threads": 1, "real_time": real_time, "time_unit": "ns"}
    return json.dumps({"benchmarks": [entry | more]})


def compared(base, change, globs=(), most=30):
    """Each side is a function from a random generator to the keys of Google Benchmark's entry."""
    rng = random.Random(0)
    pairs = Pairs(0.05, globs, rng)
    while not pairs.done and pairs.count < most:
        runs = (
            read_measurements("google-benchmark", google(**side(rng)).encode()) for side in (base, change)
        )
        pairs.add(*({each.metric.name: each for each in run} for run in runs))
    found = {each.metric.name: each.outcome.value for each in pairs.results() if each.gates}
    return found | dict.fromkeys(pairs.vanished(), "vanished")


@pytest.mark.parametrize(
    ("format_name", "text", "expected"),
    [
        (
            "google-benchmark",
            google(cpu_time=9, bytes_per_second=8, items_per_second=7, p99_us=6, TFLOPS=5, flops=4, hits=3),
            {"a/cpu_time": (9, "ns"), "a/bytes_per_second": (8, "B/s"), "a/p99_us": (6, "us")}
            | {"a/items_per_second": (7, "items/second"), "a/TFLOPS": (5, "TFLOPS")},
        ),
        ("google-benchmark", google(name="a/manual_time", cpu_time=9, bytes_per_second=float("inf")), {}),
        ("google-benchmark", "Benchmark Time CPU Iterations\na 2 ns 1 ns 100\n", {"a/cpu_time": (1, "ns")}),
        (
            "pytest-benchmark",
            '{"benchmarks": [{"fullname": "a", "stats": {"median": 1, "mean": 2, "max": 3}}]}',
            {"a/mean": (2, "s")},
        ),
        (
            "nccl-tests",
            made.nccl_json(),
            {
                f"broadcast/half/root0/in-place/1024/{k}bw": (v, "GB/s")
                for k, v in (("alg", 0.1), ("bus", 0.2))
            },
        ),
        (
            "osu",
            "# OSU MPI Latency Test\n"
            + made.osu_table(
                ["Latency(us)", "Min Latency(us)", "Max Latency(us)", "Iterations"], range(1, 6)
            ),
            {"latency/1/max_latency": (4, "us")},
        ),
        (
            "nixlbench",
            made.nixl_table(["B/W (GB/Sec)", "Avg Lat. (us)", "P99 Tx (us)"], (8, 1, 2, 3, 4)),
            {f"UCX/WRITE/VRAM-DRAM/batch1/8/{k}": (v, "us") for k, v in (("avg_lat", 3), ("p99_tx", 4))},
        ),
        (
            "ucx-perftest",
            made.ucx_table(made.ucx_row("Final:")),
            {"throughput": (3.05, "MB/s"), "rate": (400000, "msg/s"), "p50": (9, "us")},
        ),
    ],
)
def test_further_columns_are_companions(format_name, text, expected):
    assert made.values(format_name, text, companions=True) == expected


@pytest.mark.parametrize(
    ("base", "change", "globs", "expected"),
    [
        ({"cpu_time": 100}, {"cpu_time": 120}, [], {"a": "same", "a/cpu_time": "slower"}),
        ({"MB/s": 100}, {"MB/s": 0}, ["a*"], {"a": "same", "a/MB/s": "slower"}),
        ({"cpu_time": 100}, {"cpu_time": 120}, ["a/*"], {}),
        ({"cpu_time": 100}, {"cpu_time": 120, "real_time": 120}, [], {"a": "slower"}),
        ({"cpu_time": 100}, {"cpu_time": 120, "real_time": 50}, [], {"a": "faster"}),
        ({"GB/s": 0.03}, {"GB/s": 0.02}, [], {"a": "same"}),
        ({"GB/s": 100}, {}, [], {"a": "same"}),
        ({"GB/s": 100}, {}, ["*/GB/s"], {"a/GB/s": "vanished"}),
        ({"cpu_time": 100}, {"cpu_time": 100}, ["*/cpu_time"], {"a/cpu_time": "same"}),
        ({"cpu_time": 100}, {"cpu_time": 120}, ["a", "*/cpu_time"], {"a": "same", "a/cpu_time": "slower"}),
    ],
)
def test_a_companion_counts_if_it_alone_is_slower_or_a_glob_picks_it(base, change, globs, expected):
    assert compared(lambda _: base, lambda _: change, globs) == expected


def test_a_noisy_companion_holds_up_nothing():
    def side(rng):
        return {"cpu_time": rng.lognormvariate(0, 0.5)}

    assert compared(side, side) == {"a": "same"}
    assert compared(side, side, ["*/cpu_time"]) == {"a/cpu_time": "undecided"}


def test_a_companion_that_is_coarse_at_times_raises_no_false_alarm():
    def side(rng):
        return {"real_time": rng.lognormvariate(0, 0.15), "GB/s": rng.choice((0.62, 0.85, 1.03))}

    assert compared(side, side, most=600) == {"a": "same"}


def test_a_rate_that_may_fall_does_not_fail_by_its_latency():
    pairs = Pairs(0.5)
    while not pairs.done:
        tables = (made.nixl_table(["B/W (GB/Sec)", "Avg Lat. (us)"], (8, 1, n, 3000 / n)) for n in (10, 6))
        runs = (read_measurements("nixlbench", table.encode()) for table in tables)
        pairs.add(*({each.metric.name: each for each in run} for run in runs))
    assert [each.outcome.value for each in pairs.results()] == ["same"]
