"""A benchmark in the terminal, JSON, JUnit, Markdown and HTML."""

import json
import re
from xml.etree import ElementTree

import pytest

from sgate.protocol.benchmarks.records import Better, Metric, MetricOutcome, MetricResult
from sgate.report.run.benchmark import metric_text
from sgate.report.run.benchmark_plots import curves
from sgate.report.run.html import run_html
from sgate.report.run.json import run_json
from sgate.report.run.junit import run_junit
from sgate.report.run.markdown import run_markdown
from sgate.report.run.text import run_text
from sgate.store.store import Store
from tests.support.history import add_run, job, verdict
from tests.support.metrics import BASE, benchmark_job, metric

METRICS = [
    *(metric("copy", ratio=1 + size / 1000, size=size) for size in range(8)),
    metric("gain", "faster", 0.5),
    metric("noisy", "undecided", 1.03, within=None, noise=0.123),
    metric("rate", "slower", 0.8, 12345.678, "MB/s"),
    metric("time", "slower", 1.3, 0.0009, "s"),
    metric("aside", "slower", 3, gates=False),
    metric("fresh", "new"),
]
SLOWER = benchmark_job("bench", METRICS, "failed", verdict("code", kind="slower"), vanished=("gone",))


def view_of(jobs, state):
    store = Store()
    return store.runs.view(add_run(store, jobs, state=state).id)


def documents(view):
    return run_text(view, 0, colour=False), run_markdown(view, 0), run_html(view, {}, {}, 0)


def test_the_table_has_the_worst_metrics_the_greatest_gain_and_counts_of_the_rest():
    text = run_text(view_of([SLOWER], "failed"), 0, colour=False).split("\n\n")[1]
    assert [re.sub("  +", " | ", line.strip()) for line in text.splitlines()] == [
        "bench: Compared with the base ba5e0c0ffe in 12 pairs, at a threshold of 5%.",
        "Vanished: the change no longer prints gone.",
        "metric | base | change | difference | interval | outcome",
        "time | 900 us | 1,170 us | 30% worse | 27% to 33% worse | slower",
        "rate | 12.3 GB/s | 9.88 GB/s | 20% worse | 18% to 22% worse | slower",
        "noisy | 100 us | 103 us | 3% worse | unbounded | undecided (noise 12%)",
        "copy/7 | 100 us | 101 us | 0.7% worse | 1.3% better to 2.7% worse | same",
        "copy/6 | 100 us | 101 us | 0.6% worse | 1.4% better to 2.6% worse | same",
        "gain | 100 us | 50.0 us | 50% better | 49% to 51% better | faster",
        "And 8 more: 6 same, 1 new, 1 not gating (1 slower).",
    ]


def test_a_rise_from_zero_is_told_without_meaningless_digits():
    rise = MetricResult(Metric("allocations", "", Better.LOWER), MetricOutcome.SLOWER, 3, 0, 1e6, 1e6, 1e6)
    assert metric_text(rise) == "slower: 0 to 3.00, over 100-fold worse (over 100-fold worse)"


def test_json_has_every_metric_unrounded():
    bench, other = json.loads(json.dumps(run_json(view_of([SLOWER, job("unit")], "failed"))))["jobs"]
    assert (other["benchmarks"], other["comparison"]) == ([], None)
    found = {each["name"]: each for each in bench["benchmarks"]}
    assert list(found) == [each.metric.name for each in METRICS]
    rate = {
        "unit": "MB/s",
        "base": 12345.678,
        "ratio": 0.8,
        "pairs": 12,
        "outcome": "slower",
        "better": "higher",
    }
    assert rate.items() <= found["rate"].items()
    assert found["rate"]["interval"] == pytest.approx([0.8 / 1.02, 0.8 * 1.02])
    assert found["noisy"]["interval"] is found["fresh"]["base"] is None
    assert {"base": BASE, "threshold": 0.05, "vanished": ["gone"]}.items() <= bench["comparison"].items()


def test_junit_has_a_case_for_each_metric_that_gates():
    root = ElementTree.fromstring(run_junit(view_of([SLOWER], "failed"), lambda _: None, lambda _: ()))
    tags = {case.get("name"): case[0].tag for case in root.iter("testcase")}
    assert len(tags) == 15 and "aside" not in tags
    assert {name: tag for name, tag in tags.items() if tag != "system-out"} == {
        **dict.fromkeys(("bench", "rate", "time", "gone"), "failure"),
        "noisy": "error",
        "fresh": "skipped",
    }


def test_a_job_that_only_recorded_does_not_look_compared():
    recorded = benchmark_job(
        "bench", [metric("copy", "new", size=size) for size in (1, 2)], no_base="it is new"
    )
    view = view_of([recorded], "passed")
    for text in documents(view):
        assert "Only recorded, not compared: it is new." in text and "100 us" in text
        assert not re.search("(?i)threshold|difference|worse", text)
    assert run_json(view)["jobs"][0]["comparison"]["no_base"] == "it is new"


@pytest.mark.parametrize(
    ("kind", "said"), [("undecided", "neither shown nor ruled out"), ("base", "base failed")]
)
def test_an_error_of_a_benchmark_is_not_laid_on_the_cluster(kind, said):
    for text in documents(view_of([job("bench", "error", verdict=verdict("unknown", kind=kind))], "error")):
        assert said in text and not re.search("(?i)of the cluster|nothing is known", text)


@pytest.mark.parametrize(("unit", "ratio", "is_up"), [("us", 1.2, True), ("MB/s", 0.8, False)])
def test_a_loss_is_drawn_beyond_the_threshold_and_on_the_side_where_the_value_went(unit, ratio, is_up):
    results = [metric("copy", "slower", ratio, unit=unit, size=64), metric("copy", unit=unit, size=0)]
    [curve], _ = curves(benchmark_job("bench", results).benchmark, 1)
    same, slower = curve.ratios.lines[0].points
    places = [curve.ratios.y.at(each) for each in (same.y, *curve.ratios.levels, *slower.band)]
    assert places == sorted(set(places), reverse=not is_up)
    assert (same.state, slower.state) == ("", "slower")


def test_a_page_of_thousands_of_metrics_stays_small_and_keeps_the_worst():
    many = [metric(f"{each % 50}{'x' * 300}", size=each) for each in range(5000)]
    many.append(metric(f"49{'x' * 300}", "slower", 1e300, size=77))
    page = run_html(view_of([benchmark_job("bench", many)], "passed"), {}, {}, 0)
    assert len(page) < 1_500_000 and "4,496 more, which" in page and "26 more curves" in page
    assert "<title>77: slower" in page and not re.search(r"\b(nan|inf)\b", page)
