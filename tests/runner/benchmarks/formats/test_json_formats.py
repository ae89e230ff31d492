import json
from pathlib import Path

import pytest

from sgate.protocol.benchmarks.records import FORMATS, Better
from sgate.runner.benchmarks.formats import read
from sgate.runner.benchmarks.formats.errors import WrongResult
from tests.support.benchmark_output import nvbench_json, nvbench_state, places, refusal, values

ONE = '[{"name": "copy-4k", "unit": "us", "value": 1.9}]'


def metric(**keys):
    return json.dumps([{"name": "a", "unit": "us", "value": 1} | keys])


@pytest.mark.parametrize(
    "text",
    [
        ONE,
        ONE[1:-1],
        f"\ufeff{ONE}\r\n",
        f'Loading gcc\n[INFO] {{"level": "info", "name": "x"}} {{"a: [1\nresult: \x1b[1m{ONE}\x1b[0m\ndone',
        "".join(f" 0: {line}\n" for line in json.dumps(json.loads(ONE), indent=1).splitlines()),
        "[1,0]<stdout>:" + ONE.replace(", ", ",\n[prterun-n1-7@1,0]<stdout>: "),
        ONE.replace(", ", ",[1700000000.000001] [n1:77   :0]  mpool.c:55   UCX  WARN  object\n"),
    ],
)
def test_json_is_found_among_other_output(text):
    assert values("json", text) == {"copy-4k": (1.9, "us")}


def test_several_lists_add_up_but_a_name_may_not_come_twice():
    assert list(values("json", metric() + ONE)) == ["a", "copy-4k"]
    assert str(refusal("json", f"{ONE}\n\n{ONE}")) == "line 3: 'copy-4k' is there twice"


def test_direction_is_the_units_unless_it_is_given():
    text = metric() + metric(name="b", unit="GB/s") + metric(name="c", unit="errors/s", better="lower")
    found = read.read_measurements("json", text.encode())
    assert [each.metric.better for each in found] == [Better.LOWER, Better.HIGHER, Better.LOWER]


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        ({"name": "copy-4k"}, ("copy-*", 4096)),
        ({"name": "ring/8/fp16/2MiB"}, ("ring/8/fp16/*", 2 << 20)),
        ({"name": "p99-rate0.5"}, ("", None)),
        ({"name": "small", "curve": "copy", "size": 8}, ("copy", 8)),
        ({"name": "resnet-50", "size": None}, ("", None)),
    ],
)
def test_curve_comes_from_the_name_or_from_keys(keys, place):
    assert places("json", metric(**keys)) == [place]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        *(
            (metric(value=value), "has the value")
            for value in (float("nan"), 1e999, -1, True, "1", None, 10**400)
        ),
        (metric(unit="MB"), "neither a time nor a rate"),
        (metric(better="less"), 'needs a "better"'),
        (metric(size=1.5), 'needs a "size"'),
        (metric(name=7), 'needs a "name"'),
        (metric(name="a\nb"), "cannot be used"),
        (metric(name="\ud800"), "cannot be used"),
        (metric(name="x" * 1001), "cannot be used"),
        ('[{"name": "a", "unit": "us"}]', 'needs a "value"'),
        (ONE + ONE[:-1], "is cut off"),
        (ONE + ONE[:12], "is cut off"),
        (ONE.replace("1.9", "nan"), "is broken at 'nan}]'"),
        ('{"a":' * 100_000, "nested too deeply"),
        ("".join(metric(name=f"m{n}") for n in range(2001)), "more than 2,000 metrics"),
    ],
    ids=lambda value: value[:50],
)
def test_bad_json_is_refused_with_its_line_and_a_cure(text, problem):
    error = refusal("json", f"hello\n{text}")
    assert (problem in error.problem, error.line, bool(error.fix)) == (True, 2, True)


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize("text", ["", "[]", '{"benchmarks": []}', "Name (time in us)  Min\ntest_a  1.0\n"])
def test_output_without_a_metric_is_refused(format_name, text):
    error = refusal(format_name, text)
    assert "no metric" in error.problem
    assert error.fix


def test_too_much_output_is_refused(monkeypatch):
    monkeypatch.setattr(read, "MAX_OUTPUT_BYTES", 1 << 20)
    assert "larger than 1 MiB" in refusal("json", ONE + " " * (1 << 20)).problem


@pytest.mark.parametrize("folder", ["/home/me/runs/7/workspace", "runs/7/workspace"])
def test_names_lose_the_workspaces_path(folder):
    text = json.dumps({"benchmarks": [{"fullname": f"{folder}/t/a.py::b", "stats": {"median": 2}}]})
    assert values("pytest-benchmark", text, workspace=Path("/home/me/runs/7/workspace")) == {
        "t/a.py::b": (2, "s")
    }


def test_google_benchmark_takes_the_median_of_repetitions_and_leaves_out_the_skipped():
    entries = [{"name": "BM_a/8", "real_time": time, "time_unit": "ns"} for time in (3, 90, 4)]
    entries += [{"name": f"BM_a/8_{word}", "real_time": 50, "time_unit": "ns"} for word in ("mean", "stddev")]
    entries.append({"name": "BM_b", "skipped": True, "real_time": 0, "time_unit": "ns"})
    text = json.dumps({"benchmarks": entries})
    assert values("google-benchmark", text * 2) == {"BM_a/8": (4, "ns"), "BM_a/8#2": (4, "ns")}
    assert places("google-benchmark", text * 2) == [("BM_a/*", 8), ("BM_a/*#2", 8)]


def test_nvbench_gives_a_time_for_each_state_that_ran():
    cpu_only = nvbench_state(64, "2e-06", "nv/cpu_only/time/cpu/mean")
    text = "Run:  [1/3] copy [Device=0]\n" + nvbench_json(
        nvbench_state(8), nvbench_state(9, skip="odd"), cpu_only
    )
    name = "copy/T=I32/BlockSize=256/Elements="
    assert values("nvbench", text) == {f"{name}8": (0.0005, "s"), f"{name}64": (2e-6, "s")}
    assert places("nvbench", text) == [(f"{name}*", 8), (f"{name}*", 64)]
    on_two = nvbench_json(nvbench_state(8), nvbench_state(8, device=1))
    assert list(values("nvbench", on_two)) == [f"{name}8/Device=0", f"{name}8/Device=1"]


def test_nvbench_tells_an_exception_from_a_missing_time():
    thrown = nvbench_json(
        nvbench_state(8), nvbench_state(9, skip="Unexpected error: cudaErrorIllegalAddress")
    )
    assert "cudaErrorIllegalAddress" in refusal("nvbench", thrown, WrongResult).problem
    assert (
        "no mean time" in refusal("nvbench", nvbench_json(nvbench_state(8, tag="nv/cold/walltime"))).problem
    )
