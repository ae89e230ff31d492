"""Which edits of a job's benchmark count as testing less."""

import pytest

from sgate.bot.requests.weakening import changes
from tests.pipeline.helpers import jobs
from tests.support.bot import ENDED, Served, jobs_of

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


@pytest.mark.slow
def test_a_raised_threshold_passes_the_job_but_not_the_gate(gitea, project):
    pipeline = "name: demo\nstages: {perf: {benchmark: {run: cat times.json, format: json, threshold: 5%}}}\n"
    times = '[{"name": "copy", "unit": "us", "value": 100}]'
    repo = gitea.repository({"sgate.yml": pipeline, "times.json": times})
    slower = {"sgate.yml": pipeline.replace("5%", "50%"), "times.json": times.replace("100", "120")}
    head = repo.push("writer", "change", slower)
    number = repo.open_pull("writer", "change")
    with Served(project, repo, webhook=True) as served:
        answer = served.ask("writer", number, "/bot run", *ENDED)
        assert jobs_of(answer) == {"perf": "passed"} and "20% worse" in answer
        assert "raises the threshold of the job `perf`" in answer
        served.gate(head, "failure")
