"""The formats whose programs need no GPU, on those programs' own output."""

import os
import subprocess
import sys

import pytest

from sgate.runner.benchmarks.formats.errors import WrongResult
from tests.support.benchmark_output import places, refusal, values
from tests.support.tools import QUICK, require

pytestmark = pytest.mark.slow

GOOGLE = r"""
#include <benchmark/benchmark.h>
#include <cstdio>
static void BM_wait(benchmark::State& state) {
  for (auto _ : state) state.SetIterationTime(state.range(0) / 1e6);
  state.SetComplexityN(state.range(0));
  state.SetLabel("a, \"label\"");
  puts("a benchmark's own line");
}
BENCHMARK(BM_wait)->Arg(8)->Arg(64)->Arg(8)->UseManualTime()->Iterations(5)->Complexity();
static void BM_bad(benchmark::State& state) { state.SkipWithError("sums differ"); }
BENCHMARK(BM_bad);
BENCHMARK_MAIN();
"""
PYTEST = """
import itertools, pytest

@pytest.mark.parametrize("size", [10, 1000])
@pytest.mark.benchmark(timer=itertools.count(step=0.5).__next__)
def test_sum(benchmark, size):
    benchmark.pedantic(sum, [range(size)], rounds=3)
"""


def printed(*command, cwd, **env):
    done = subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return done.stdout


def test_google_benchmark(tmp_path):
    require("g++")
    (tmp_path / "b.cc").write_text(GOOGLE)
    subprocess.run(["g++", "b.cc", "-lbenchmark", "-pthread"], cwd=tmp_path, check=True)
    name = "BM_wait/{}/iterations:5/manual_time".format
    expected = {name(8): 8000, name(64): 64000, name(8) + "#2": 8000}
    repeated = "--benchmark_repetitions=3"
    for form in ("json", "console", "csv"):
        program = ["./a.out", f"--benchmark_format={form}", "--benchmark_color=true"]
        for flags in ([], [repeated], [repeated, "--benchmark_report_aggregates_only=true"]):
            text = printed(*program, "--benchmark_filter=wait", *flags, cwd=tmp_path)
            assert values("google-benchmark", text) == {
                name: (pytest.approx(time), "ns") for name, time in expected.items()
            }
        assert places("google-benchmark", text)[1] == (name("*"), 64)
        error = refusal("google-benchmark", printed(*program, cwd=tmp_path), WrongResult)
        assert error.problem == "'BM_bad' reports the error 'sums differ'"


def test_pytest_benchmark(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # or the plugin measures nothing
    (tmp_path / "test_a.py").write_text(PYTEST)
    command = [sys.executable, "-m", "pytest", "-p", "pytest_benchmark.plugin", "--benchmark-json=b.json"]
    table = printed(*command, cwd=tmp_path, **QUICK)
    assert "--benchmark-json" in refusal("pytest-benchmark", table).fix
    text = (tmp_path / "b.json").read_text()
    assert values("pytest-benchmark", text) == {f"test_a.py::test_sum[{n}]": (0.5, "s") for n in (10, 1000)}
    assert places("pytest-benchmark", text)[1] == ("test_a.py::test_sum[*]", 1000)


def test_ucx_perftest(tmp_path):
    require("ucx_perftest")
    (tmp_path / "tests").write_text("tag_lat -t tag_lat\ntag_bw -t tag_bw\n")
    (tmp_path / "sizes").write_text("8 -s 8\n4k -s 4096\n")
    (tmp_path / "broken").write_text("first -t put_lat -x none -d none\nsecond -t tag_lat\n")

    def run(flags):
        return printed("ucx_perftest", "-l", "-n100", "-w10", *flags.split(), cwd=tmp_path, UCX_TLS="self")

    for form in ("", "-f", "-v"):
        assert places("ucx-perftest", run(f"-b tests -b sizes {form}")) == [
            (curve, size) for curve in ("tag_lat/*/latency", "tag_bw/*/bandwidth") for size in (8, 4096)
        ]
    table, csv = run("-t ucp_am_lat -R 99"), run("-t tag_bw -s 4096 -T 2 -v")
    latency, bandwidth = table.split()[-5], csv.split(",")[-2]
    assert values("ucx-perftest", table + csv) == {
        "ucp_am_lat/8/latency": (pytest.approx(float(latency), abs=0.001), "us"),
        "ucp_am_lat/8/p99": (float(table.split()[-7]), "us"),
        "tag_bw/4096/bandwidth": (pytest.approx(float(bandwidth), abs=0.01), "MB/s"),
    }
    assert refusal("ucx-perftest", run("-b broken")).problem == "'first' has no final row"
