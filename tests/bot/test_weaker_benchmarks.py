"""Which edits of a job's benchmark count as testing less."""

import pytest

from sgate.bot.requests.weakening import changes
from tests.pipeline.helpers import jobs

BENCHMARK = "benchmark: {run: ./bench, format: json, threshold: 5%, metrics: [copy*, send]}"
PIPELINE = f"stages: {{perf: {{run: make, nodes: 2, {BENCHMARK}}}}}"


def found(before, after):
    return changes(jobs(before)["perf"], jobs(after)["perf"], (), ())


@pytest.mark.parametrize(
    ("old", "new", "what"),
    [
        ("5%", "5.1%", "raises the threshold of"),
        ("5%", "4%", None),
        ("threshold: 5%", "budget: 1h, timeout: 1m", None),
        (", send", "", "narrows the metrics of"),
        ("copy*", "copy-4k", "narrows the metrics of"),
        ("copy*, send", "send, recv, copy*", None),
        ("copy*, send", "'*'", None),
        ("[copy*, send]", "null", None),
        (BENCHMARK, "", "removes the benchmark of"),
        ("./bench", "./bench --quick", "changes the benchmark of"),
        ("json", "osu", "changes the benchmark of"),
        ("json", "json, file: saved.json", "changes the benchmark of"),
        ("json", "json, env: {ITERATIONS: 1}", "changes the benchmark of"),
        ("nodes: 2", "nodes: 1", "changes the benchmark's nodes in"),
        ("nodes: 2", "nodes: 2, partition: old", "changes the benchmark's nodes in"),
        ("nodes: 2", "nodes: 2, exclusive: true, memory: 8G, time: 1h", None),
        ("nodes: 2", "nodes: 2, exclusive: false", "lets others use the benchmark's nodes in"),
    ],
)
def test_edits(old, new, what):
    expected = [f"{what} the job"] if what else []
    assert found(PIPELINE, PIPELINE.replace(old, new)) == expected


def test_a_first_benchmark_does_not_count_but_a_first_list_of_metrics_does():
    assert found(PIPELINE.replace(BENCHMARK, ""), PIPELINE) == []
    assert found(PIPELINE.replace("[copy*, send]", "null"), PIPELINE) == ["narrows the metrics of the job"]
