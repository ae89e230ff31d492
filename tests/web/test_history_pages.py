"""Each test's page, the links that lead there, and the breakdowns of GPU hours."""

import html
import re
import time
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from sgate.bot.text.run import run_details
from sgate.model.bisection import Bisection, BisectOutcome, BisectRequest, BisectResult, BrokenJob
from sgate.model.bot import PipelineResult
from sgate.model.experiments import Arm, TrialRow
from sgate.model.merge_queue import MergeQueue, QueueCause, QueueDeparture, QueueMember, QueueReason
from sgate.model.run import Purpose
from sgate.model.run import TestRecord as Record
from sgate.model.run import TestSummary as Summary
from sgate.model.trigger import Trigger, TriggerKind
from sgate.report.links import PageLinks
from sgate.store.bot import BotStore
from sgate.store.merge_queues import MERGE_QUEUES
from tests.support.history import add_run, attempt, job, verdict
from tests.support.pages import serving

pytestmark = pytest.mark.slow

NAMES = (
    "a//../b.py::t[x#1?y=%41+z&job=q]",
    "<b>](x) `é` \N{PILE OF POO}.json",
    "é" * 999 + "1",
    "é" * 999 + "2",
    " spaces ",
)
BISECTION = Bisection(BisectRequest("good", "bad"), ("good", "bad"), ("", ""))


def add_failure(store, tests, category="code", status="failed", name="unit", **fields):
    """A run in which these tests failed. Its verdict is about the first."""
    said = verdict(category, "It broke.", [(7, "the line")], test=tests[0], failed_tests=tests)
    trials = tuple(TrialRow(test, Arm.SAME, ("n1",), "alone", 0, 3) for test in (*tests, "the step make"))
    failed = job(name, "failed", 2, verdict=said, tests=Summary(**{status: tests}), trials=trials)
    at = time.time() - 9000
    run = add_run(store, [failed], [attempt(name, at=at, verdict=said)], "failed", at, **fields)
    store.tests.record(run, name, [Record(test, status, 1, False) for test in tests])
    return run


def linked(client, text):
    """The JSON of each test's page that some HTML links to."""
    addresses = {html.unescape(each) for each in re.findall(r'href="(/tests/history[^"#]+)', text)}
    assert all(client.get(each).status_code == 200 and len(each) < 500 for each in addresses)
    return [client.get(f"/api{each}").json() for each in addresses]


def test_every_name_leads_to_its_own_page(project, store):
    run = add_failure(store, NAMES, "flaky", "flaky")
    said = verdict("code", failed_tests=("new",))
    running = add_run(store, [job("unit", "running")], [attempt("unit", verdict=said)], "running")
    result = BisectResult(BisectOutcome.UNDECIDED, "No luck.", job="unit", tests=("bisected", NAMES[2]))
    bisection = add_run(store, [], bisection=replace(BISECTION, result=result))
    outsider = Trigger(TriggerKind.PULL_REQUEST, "o/r", "1", outsider=True)
    outside = add_failure(store, ("theirs",), trigger=outsider)
    failed = PipelineResult("sgate.yml", "transport", run=run.id)
    reason = QueueReason(QueueCause.FAILURE, "it fails", result=failed, named=BrokenJob("unit", NAMES))
    departure = QueueDeparture(QueueMember("key", 7, "head", "someone", 1), reason, 2)
    BotStore(store.database, "o").records(MERGE_QUEUES).save(
        "main", MergeQueue("o/r", "main", departed=(departure,))
    )
    view = store.runs.view(run.id)
    with serving(project) as client:
        for path, names in {
            **dict.fromkeys(("/runs/1", "/runs/1/jobs/unit", "/tests", "/tests?q=*", "/queue"), NAMES),
            "/failures": NAMES[:3],
            "/experiments": (*NAMES, "theirs"),
            "/tests?q=B.PY::t[x%231": NAMES[:1],
            f"/runs/{running.id}": ["new"],
            f"/runs/{bisection.id}": result.tests,
        }.items():
            assert {page["test"] for page in linked(client, client.get(path).text)} == set(names), path
        comment = MarkdownIt().render(run_details(view, failed, PageLinks(), 0, 60_000))
        assert {page["test"] for page in linked(client, comment)} == set(NAMES)
        for other, why in ((running, "not final"), (bisection, "trials"), (outside, "outsider")):
            for page in linked(client, client.get(f"/runs/{other.id}").text):
                assert why in page["uncounted"]["reason"] and page["rate"]["runs"] == (page["test"] in NAMES)
        for query in ("name=none", "name=none&run=1&job=unit", "name=+spaces+&job=other", "name=é&digest=0"):
            answer = client.get(f"/tests/history?{query}")
            assert answer.status_code == 404 and "No run has a result of the test" in answer.text
        assert client.get("/tests/history").status_code == 400
    assert "tests/history" not in project.sgate("report", run.id, "--html", "-").stdout


def test_links_to_tests_crowd_no_failure_out_of_a_comment(store):
    view = store.runs.view(add_failure(store, tuple(f"test_{number}" for number in range(20))).id)
    result, links = PipelineResult("sgate.yml", "transport"), PageLinks("https://ci.example.org")
    unlinked = run_details(view, result, links.without_tests(), 0, 60_000)
    assert "tests/history" not in unlinked and "tests/history" in run_details(view, result, links, 0, 60_000)
    assert run_details(view, result, links, 0, len(unlinked) + 600) == unlinked


def test_a_history_agrees_with_the_lists_and_outlives_gc(project, store):
    with store.transaction():
        for _ in range(12):
            add_failure(store, ("t",), "flaky", "flaky")
        for status in ("passed", "reused") * 10:
            store.tests.record(add_run(store, [job("unit")]), "unit", [Record("t", status, 1, True)])
        add_failure(store, ("t",), "flaky", "flaky", "other")
        add_failure(store, ("t",))
        add_failure(store, ("old", "t"), "preexisting")
    with serving(project) as client:

        def page(**query):
            return client.get("/api/tests/history", params={"name": "t", "job": "unit", **query}).json()

        first = page()
        assert first["rate"] == {"runs": 24, "flakes": 12, "failures": 2, "first_run": 1, "last_run": 35}
        shown = [(each["run"], each["category"], each["attempt"], each["line"]) for each in first["failures"]]
        assert shown[:3] == [(35, None, 1, None), (34, "code", 1, 7), (12, "flaky", 1, 7)]
        older = page(failures_before=first["next_failures_before"], before=first["next_before"])
        assert [[each["run"] for each in older[kind]] for kind in ("failures", "results")] == [
            [4, 3, 2, 1]
        ] * 2
        assert [(row["job"], row["rate"]["runs"]) for row in first["elsewhere"]] == [("other", 1)]
        assert [row["job"] for row in page(job="")["found"]] == ["other", "unit"]
        [flaky] = client.get("/api/tests").json()["flaky"]
        assert [flaky] == project.json("tests", "flaky")["tests"] and flaky["rates"]["unit"] == first["rate"]
        text = client.get("/tests/history?name=t&job=unit").text
        assert "/runs/34/jobs/unit/attempts/1/log?line=7#L7" in text
        for each in (text, client.get("/tests").text, project.sgate("tests", "where", "t").stdout):
            assert "12 of 24 runs" in each
        usage = client.get("/api/usage").json()
        assert project.json("gc", "--older-than", "1s")["runs"]
        assert (page(), client.get("/api/usage").json()) == (first, usage)


def test_every_breakdown_of_the_hours_adds_up(project, store):
    at, trials = time.time() - 9000, (TrialRow("t", Arm.SAME, (), "alone", 1, 1),)
    for number in range(3):
        jobs = [
            job("unit", gpus=2, verdict=verdict("flaky"), trials=trials),
            job("unit@base", gpus=8, for_base=True),
        ]
        attempts = [
            attempt("unit", 1, at, work_s=1800, verdict=verdict("node")),
            attempt("unit", 2, at, verdict=verdict("code")),
            attempt("unit", 3, at, work_s=5400, purpose=Purpose.EXPERIMENT),
            attempt("unit@base", 1, at),
        ]
        add_run(
            store,
            jobs,
            attempts,
            at=at,
            trigger=Trigger(TriggerKind.PULL_REQUEST, f"o/r{number}", str(number)),
        )
    probe = attempt("soak@0123456789", at=at, purpose=Purpose.EXPERIMENT)
    add_run(store, [job(probe.job, gpus=5, for_base=True)], [probe], at=at, bisection=BISECTION)
    add_run(store, [job("old", gpus=7)], [attempt("old")])

    def purposes(*rows):
        found = [each for row in rows if row for each in row["purposes"]]
        names = {each["purpose"] for each in found}
        return {name: sum(each["gpu_hours"] for each in found if each["purpose"] == name) for name in names}

    one = {"cluster": 1, "flakes": 2, "experiments": 3, "bases": 8}
    with serving(project) as client:
        for query, expected in {
            "limit=2": {**{name: 3 * hours for name, hours in one.items()}, "bisections": 5},
            "pipeline=o/r1:transport": one,
            "pipeline=transport&job=soak": {"bisections": 5},
            "run=5": {"passes": 7},
            "job=none": {},
        }.items():
            usage = client.get(f"/api/usage?{query}").json()
            assert purposes(usage) == expected and client.get(f"/usage?{query}").status_code == 200
            for kind in ("pipelines", "jobs", "runs"):
                assert len(usage[kind]) <= 2 and purposes(*usage[kind], usage[f"other_{kind}"]) == expected
            for rows in ([usage], usage["outcomes"], usage["partitions"]):
                assert sum(row["gpu_hours"] for row in rows) == sum(expected.values())


def test_a_run_that_reuses_a_job_saves_what_that_took(project):
    project.pipeline("stages: {build: {inputs: [a], run: cat a}}")
    project.write("a", "text")
    project.commit()
    assert [project.run().states() for _ in range(2)] == [{"build": "passed"}, {"build": "reused"}]
    with serving(project) as client:
        first, second = (client.get(f"/api/usage?run={run}").json() for run in (1, 2))
        assert "Reuse of 1 job and" in client.get("/usage?run=2").text
    assert first["savings"]["net"]["node_hours"] == second["node_hours"] == 0
    assert second["savings"]["net"]["node_hours"] == first["node_hours"] > 0


def test_a_failure_that_a_bad_node_excused_is_the_node_s_and_no_flake(project, store):
    trials = (TrialRow("t", Arm.PEER, ("n2",), "alone", 3, 0),)
    said = verdict("code", test="other", failed_tests=("other", "t"))
    unit = job("unit", "failed", verdict=said, tests=Summary(failed=("other",)), trials=trials)
    store.tests.record(add_run(store, [unit]), "unit", [Record("t", "failed", 1, False)])
    with serving(project) as client:
        page = client.get("/api/tests/history?name=t").json()
    assert (page["failures"][0]["category"], page["failures"][0]["verdict"], page["rate"]["flakes"]) == (
        "node",
        None,
        0,
    )
