import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from sgate.bot.commands.parse import commands_in
from sgate.bot.text.request import request_comment
from sgate.bot.text.run import run_summary
from sgate.forge.sizes import COMMENT_LIMIT
from sgate.model import run as model
from sgate.model.bot import BotCommand, PipelineResult, RunRequest, Verb
from sgate.model.job import Job
from sgate.model.revision import Snapshot
from sgate.model.run import Attempt, JobRun, Purpose, Run, RunView, State
from sgate.model.verdict import Category, Confidence, Evidence, Verdict
from sgate.protocol.work import Work
from sgate.report.links import PageLinks
from tests.support.metrics import benchmark_job, metric

COMMIT = "c" * 40
LIVE = "@zed ``` <img src=x> [zed](http://zed) | #12\n/bot skip --comment zed\n</details>"


def verdict(text, fingerprint="f", category=Category.CODE):
    evidence = (Evidence(9, text),) * 10
    return Verdict(category, "test", Confidence.HIGH, text, evidence, text, fix=text, fingerprint=fingerprint)


def job(name, state=State.FAILED, **fields):
    return JobRun(Job(name, name, Work()), "lab", state, **fields)


def view(jobs, attempts=None, name="demo", state=State.FAILED):
    run = Run(name, "sgate.yml", Snapshot("", "", "", COMMIT), 0, id=7, state=state)
    return RunView(run, tuple(jobs), {each.name: () for each in jobs} | (attempts or {}))


def comment(shown, **fields):
    results = (PipelineResult("sgate.yml", "demo", shown.run.state, 7, **fields),)
    request = RunRequest(
        "key", BotCommand(Verb.RUN), COMMIT, "topic", 0, 1, by="writer", prepared=True, results=results
    )
    return request_comment(request, {"sgate.yml": shown}, PageLinks("http://ci"), 0)


def test_failures_are_grouped_and_retries_flakes_and_waives_are_named():
    bad_node = verdict("Xid 79", "n", Category.NODE)
    first = Attempt("c", 1, 0, state=State.FAILED, job_ids=("5",), job_id="5", verdict=bad_node)
    retry = replace(first, number=2, purpose=Purpose.RETRY, state=State.PASSED, verdict=None)
    tests = model.TestSummary(passed=3, flaky=("ring.sum",), waived=("ring.big",))
    jobs = [job("c", State.PASSED, verdict=bad_node, tests=tests)]
    jobs += [job(name, verdict=verdict(f"Segfault at 0x{name}")) for name in "ab"]
    text = comment(view(jobs, {"c": (first, retry)}))
    titles = [line for line in text.splitlines() if line.startswith("#")]
    assert titles == ["#### `a`, `b` failed", "#### `c` passed after a failure"]
    assert "(http://ci/runs/7/jobs/c/attempts/1/log?line=9#L9)" in text
    flaky = "flaky tests: [`ring.sum`](http://ci/tests/history?run=7&job=c&name=ring.sum)"
    for note in ("1 retry, after node failures", flaky, "waived tests: [`ring.big`]("):
        assert note in text


def test_whatever_a_change_or_a_log_says_stays_text():
    tests = model.TestSummary(failed=(LIVE,), flaky=(LIVE,), waived=(LIVE,))
    jobs = [
        job("a@zed", verdict=verdict(LIVE), tests=tests, warnings=(LIVE,)),
        job("b", State.PAUSED, note=LIVE),
        job("c@zed", State.RUNNING),
    ]
    first = replace(verdict(LIVE), kind=LIVE, step=LIVE, failed_tests=(LIVE,))
    failed = Attempt("c@zed", 1, 0, state=State.FAILED, job_ids=("5",), verdict=first)
    again = Attempt("c@zed", 2, 0, Purpose.RETRY, without_cache=True, reason=LIVE)
    text = comment(view(jobs, {"c@zed": (failed, again)}, name=LIVE), weakenings=(f"adds the waive: {LIVE}",))
    assert "not final" in text
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    tokens = [token for block in blocks for token in block.children or [block]]
    assert "zed" in "".join(each.content for each in tokens if each.type in ("fence", "code_inline"))
    assert "zed" not in "".join(each.content for each in tokens if each.type not in ("fence", "code_inline"))
    assert all(each.attrs["href"].startswith("http://ci/") for each in tokens if each.type == "link_open")
    assert commands_in(text) == [] and "\n/bot" not in text


def test_a_huge_run_fits_by_leaving_out_whole_blocks():
    jobs = [
        job(f"unit-{n}", verdict=verdict(f"error_{n} " * 40, str(n)), warnings=("w" * 99,))
        for n in range(900)
    ]
    text = comment(view(jobs))
    assert len(text) < COMMENT_LIMIT and "more kinds of failure" in text
    assert text.count("<details>") == text.count("</details>") > 5


def test_paused_jobs_and_the_queue_fit_in_a_status():
    jobs = [job("unit", State.PASSED), *(job(f"gb200-collectives-{n}", State.PAUSED) for n in range(30))]
    result = PipelineResult(
        "sgate.yml", "demo", queues={each.name: "Queue depth: 30 in gb200." for each in jobs[1:]}
    )
    shown = run_summary(view(jobs, state=State.PASSED), result)[:140]
    assert "gb200-collectives-0" in shown and "27 more" in shown and "Queue depth: 30 in gb200." in shown


@pytest.mark.parametrize("kind", ["undecided", "base"])
def test_a_benchmark_in_error_is_not_laid_on_the_cluster(kind):
    said = replace(verdict("Too noisy.", category=Category.UNKNOWN), kind=kind)
    text = comment(view([job("bench", State.ERROR, verdict=said)], state=State.ERROR))
    assert "ruled out" in text and "cluster" not in text


def test_the_gate_says_that_a_benchmark_only_recorded():
    shown = view([benchmark_job("bench", [metric("copy", "new")], no_base="it is new")], state=State.PASSED)
    assert "Speed not compared: bench." in run_summary(shown, PipelineResult("sgate.yml", "demo"))
    assert "| copy | 100 us |" in comment(shown)


def test_many_benchmarks_fit_the_comment_and_their_names_stay_text():
    metrics = [metric(f"{LIVE}{'x' * 300}{each}", "slower", 2, unit=LIVE) for each in range(500)]
    jobs = [benchmark_job(f"b{each}", metrics, "failed", vanished=(LIVE,)) for each in range(30)]
    text = comment(view([*jobs, job("unit", verdict=verdict("Wrong sum."))]))
    assert len(text) < COMMENT_LIMIT and "Wrong sum." in text and "more benchmarks are on" in text
    page = MarkdownIt().enable("table").render(text)
    assert page.count("<td>100% worse</td>") == 10 * text.count("#### Benchmark") > 0
    assert "zed" not in re.sub("<code>.*?</code>", "", page) and not commands_in(text)
