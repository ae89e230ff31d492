"""Benchmarks' output with damage in it. `--hypothesis-profile=thorough` digs deeper."""

import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgate.runner.benchmarks.formats.errors import BadOutput
from sgate.runner.benchmarks.formats.read import read_measurements
from tests.fuzz.soup import soup
from tests.support import benchmark_output as made

pytestmark = pytest.mark.slow

SAMPLES = [
    ("json", '[{"name": "a-4k", "unit": "us", "value": 1, "better": "lower", "curve": "a", "size": 1}]'),
    (
        "google-benchmark",
        '{"benchmarks": [{"name": "a", "aggregate_name": "", "real_time": 1, "time_unit": "s"}]}',
    ),
    ("google-benchmark", 'name,iterations,real_time,cpu_time,time_unit\n"a",1,2,3,ns,,,,,\n'),
    ("google-benchmark", "Benchmark Time CPU Iterations\na/8  1.5 ns 1.5 ns 100\n"),
    ("pytest-benchmark", '{"benchmarks": [{"fullname": "a[1]", "stats": {"median": 1}}]}'),
    ("nvbench", made.nvbench_json(made.nvbench_state(8))),
    ("nccl-tests", made.nccl_json()),
    ("nccl-tests", made.nccl_table(made.nccl_row(8, "1.00"))),
    ("osu", "# OSU MPI Latency Test\n" + made.osu_table(["Latency (us)"], (1, "1.00"))),
    ("nixlbench", made.nixl_table(["B/W (GB/Sec)"], (8, 1, "1.0"))),
    ("ucx-perftest", made.ucx_table("+a", made.ucx_row("Final:", 0.1, 0.1))),
]
DAMAGE = soup("null", "[]", "{}", "[1]", '"x"', "true", "nan", "-1", "1e999", "1.5", "time", ",", most=2)


@given(st.sampled_from(SAMPLES), st.data())
def test_damaged_output_gives_sound_values_or_an_explanation(sample, data):
    format_name, text = sample
    words = re.findall(r'"[^"]*"|[\w.]+|\s+|.', text)
    for at in data.draw(st.lists(st.integers(0, len(words) - 1), min_size=1, max_size=2)):
        words[at] = data.draw(DAMAGE)
    with contextlib.suppress(BadOutput):
        found = read_measurements(format_name, "".join(words).encode(errors="surrogateescape"))
        assert found
        assert all(each.metric.name and 0 <= each.value < 1e100 for each in found)
