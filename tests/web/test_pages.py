"""The installed server, over runs that were written straight into the store."""

import html
import re
import shutil
import socket
import time
from dataclasses import replace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from sgate.model.benchmark_history import BenchmarkHistory, BenchmarkPoint, Drift
from sgate.model.errors import InputError
from sgate.model.experiments import Arm, TrialRow
from sgate.model.merge_queue import (
    MergeQueue,
    QueueCause,
    QueueDeparture,
    QueueMember,
    QueueReason,
    QueueWait,
)
from sgate.model.node_health import NodeHealth
from sgate.model.run import State
from sgate.model.run import TestRecord as Record
from sgate.model.run import TestSummary as Summary
from sgate.model.site import ClusterSettings, LlmSettings, ServerSettings, Site
from sgate.model.trigger import Trigger, TriggerKind
from sgate.store.bot import BotStore
from sgate.store.merge_queues import MERGE_QUEUES
from sgate.tools.llm.explain import explain_job
from sgate.web.server import with_address
from tests.support.history import add_run, attempt, job, verdict
from tests.support.metrics import benchmark_job, metric
from tests.support.model import StandInModel
from tests.support.pages import serving

pytestmark = pytest.mark.slow

NASTY = '<x-bad a="b">\'\u202e\udc80'
LOG = "/runs/1/jobs/unit/attempts/1/log"
LISTS = ("/runs", "/queue", "/failures", "/experiments", "/tests", "/benchmarks", "/nodes", "/usage")


def add_nasty_run(store):
    now = time.time()
    said = verdict(
        "flaky", NASTY, [(2, NASTY)], file=NASTY, fix=NASTY, step=NASTY, related=(NASTY,), kind=NASTY
    )
    unit = job(
        "unit",
        "failed",
        gpus=2,
        verdict=said,
        tests=Summary(failed=(NASTY,), flaky=(NASTY,)),
        trials=(TrialRow(NASTY, Arm.PEER, (NASTY,), NASTY, 1, 1, NASTY),),
        warnings=(NASTY,),
    )
    tried = attempt("unit", at=now - 4000, verdict=said, nodes=(NASTY,), partition=NASTY)
    trigger = Trigger(
        TriggerKind.PULL_REQUEST, "acme/transport", "request", NASTY, 7, "javascript:alert(1)", NASTY
    )
    logs = {"unit": f"one\n{NASTY[:-1]} \x1b[31mred\x1b[0m\nthree\n"}
    curve = [metric(NASTY, unit=NASTY, size=size) for size in (0, 8)]
    bench = benchmark_job("bench", curve, hardware=NASTY, vanished=(NASTY,))
    jobs = [unit, job("é+@.json", "skipped", note=NASTY), bench]
    run = add_run(store, jobs, [tried], "failed", now - 4000, NASTY, logs, trigger=trigger)
    store.tests.record(run, "unit", [Record(NASTY, "flaky", 1, False), Record(NASTY * 2, "passed", 1, True)])
    history = BenchmarkHistory("key", run.history_name, "bench", NASTY, NASTY, NASTY, NASTY, {NASTY: NASTY})
    store.benchmarks.add(history, BenchmarkPoint("c2", 2, run.id, True, bench.benchmark, "c0", 0), now)
    store.benchmarks.add_drift(history, Drift(run.id, "c0", "c2", 0, 2, 0.05, {f"{NASTY}/8": 0.1}, 1), now)
    store.nodes.save(NodeHealth("local", "n9", NASTY, now, now + 999, differences={NASTY: NASTY}))
    reason = QueueReason(QueueCause.CONFLICT, NASTY)
    member = QueueMember("comment-1", 7, "head", NASTY, now, title=NASTY, url="javascript:alert(1)")
    waiting, departure = (
        replace(member, wait=QueueWait(reason, now + 60)),
        QueueDeparture(member, reason, now),
    )
    queue = MergeQueue("acme/transport", NASTY, (waiting,), departed=(departure,))
    BotStore(store.database, "acme").records(MERGE_QUEUES).save("main", queue)
    return run


def crawl(client, start):
    """Every page that links lead to."""
    pages, waiting = {}, [start]
    while waiting:
        if (path := waiting.pop()) not in pages:
            pages[path] = answer = client.get(path)
            assert answer.status_code == 200, path
            if answer.headers["content-type"].startswith("text/html"):
                links = re.findall(r'(?:href|src|action)="([^"#]+)', answer.text)
                base = path.partition("?")[0]
                waiting += [base * link.startswith("?") + html.unescape(link) for link in links]
                assert all(link.startswith(start) for link in waiting)
    return pages


def test_every_link_works_under_a_prefix_and_users_text_stays_text(project, store):
    run = add_nasty_run(store)
    with StandInModel() as model:
        model.says({"cause": "<x-bad> The ring is too short."})
        view = store.runs.view(run.id)
        assert explain_job(Site(model=LlmSettings(model.url, "small")), store.home, view, view.jobs[0], None)
    project.site["server"] = {"url": "https://ci.example.org/ci"}
    with serving(project) as client:
        pages = crawl(client, "/ci/")
        pages["search"] = client.get(f"/ci{LOG}", params={"q": "<X-BAD"})
        pages["error"] = client.get("/ci/runs/1/jobs/<x-bad>")
    assert {f"/ci{api}{path}" for api in ("", "/api") for path in (*LISTS, "/runs/1", LOG)} <= set(pages)
    texts = {path: page.text for path, page in pages.items() if "html" in page.headers["content-type"]}
    texts["report"] = project.sgate("report", "--html", "-").stdout
    for path, text in texts.items():
        assert not re.search("<x-bad|\u202e|\x1b|javascript:", text), path
    for path in (*LISTS, "/runs/1", "/runs/1/jobs/unit", "/runs/1/jobs/bench", LOG):
        assert "&lt;x-bad" in texts[f"/ci{path}"], path
        assert "default-src 'none'" in pages[f"/ci{path}"].headers["content-security-policy"]
    plotted = "/benchmarks?pipeline=acme%2Ftransport%3Atransport&job=bench"
    assert texts[f"/ci{plotted}"].count("<polyline") == 4 and "since recovered" in texts[f"/ci{plotted}"]
    [history] = pages[f"/ci/api{plotted}"].json()["histories"]
    assert [(each["name"], each["points"][0]["run"]) for each in history["metrics"]] == [
        (f"{NASTY}/8", 1),  # it has drifted
        (f"{NASTY}/0", 1),
    ]
    assert "<mark>&lt;x-bad</mark>" in texts["search"]
    for path in ("/ci/runs/1", "/ci/runs/1/jobs/unit", "report"):
        assert re.search("by a language model.*small.*The ring is too short", texts[path], re.S)
    shown = pages["/ci/api/runs/1"].json()
    assert (shown["origin"]["repository"], shown["origin"]["pull_request"]) == ("acme/transport", 7)
    assert shown["jobs"][0]["explanation"]["model"] == "small"
    assert pages[f"/ci{LOG}.txt"].text.endswith("\x1b[0m\nthree\n")


def test_lists_filter_page_and_add_up(project, store):
    with serving(project) as client:
        assert all('class="empty"' in client.get(path).text for path in LISTS)
        assert (client.get("/healthz").text, client.post("/webhook").status_code) == ("ok\n", 404)
        now = time.time()
        with store.transaction():
            for number in range(1, 61):
                failure = verdict("code") if number % 2 else None
                unit = job("unit", "failed" if failure else "passed", 2, verdict=failure)
                unit = replace(
                    unit, trials=(TrialRow("test_a", Arm.SAME, (), "alone", 0, 3),) * bool(failure)
                )
                trigger = Trigger(
                    TriggerKind.PULL_REQUEST,
                    "acme/transport",
                    str(number),
                    f"topic-{number % 3}",
                    number % 10 + 1,
                )
                tried = attempt("unit", at=now - 9000 + number, verdict=failure, nodes=(f"n{number % 2}",))
                add_run(
                    store, [unit], [tried], unit.state.value, tried.created, trigger.branch, trigger=trigger
                )
        waiting = attempt("unit", started=None, ended=None, state=State.PENDING)
        add_run(store, [job("unit", "running")], [waiting], "running", now)

        def ids(query):
            return [run["id"] for run in client.get(f"/api/runs?{query}").json()["runs"]]

        first = client.get("/runs", headers={"Accept": "application/json"}).json()
        assert [run["id"] for run in first["runs"]] + ids(f"before={first['next_before']}") == [
            *range(61, 0, -1)
        ]
        for path in ("/api", "/?format=json", "/runs.json"):
            assert client.get(path, follow_redirects=True).json() == first, path
        assert client.get("/runs/1/jobs/unit.json", follow_redirects=True).json()["name"] == "unit"
        assert ids("pr=%232&branch=topic-1&state=failed&repo=ACME/transport") == [31, 1]
        assert (ids("pr=2&state=passed"), ids("fingerprint=f-code&before=6")) == ([], [5, 3, 1])
        assert client.get("/api/failures").json()["failures"][0]["runs"] == 30
        older = client.get("/api/experiments").json()["next_before"]
        rest = client.get(f"/api/experiments?before={older}").json()["experiments"]
        assert [each["run"] for each in rest] == [9, 7, 5, 3, 1]
        nodes = client.get("/api/nodes").json()["nodes"]
        assert [{each["outcome"] for each in node["results"]} for node in nodes] == [{"passed"}, {"code"}]
        usage = client.get("/api/usage").json()
        assert {each["outcome"]: each["gpu_hours"] for each in usage["outcomes"]} == {
            "passed": 60,
            "code": 60,
        }
        assert (usage["partitions"][0]["gpu_hours"], usage["queue_hours"]) == (120, 1)
        families = text_string_to_metric_families(client.get("/metrics").text)
        samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
        assert samples["sgate_runs", "failed"] == 30
        assert samples["sgate_gpu_seconds", "local", "code", "gpu"] == 60 * 3600
        assert samples["sgate_live_attempts", "local", "pending"] == 1
        assert "sgate resume 61" in client.get("/runs/latest").text
        for path in (
            "/runs?pr=x",
            "/runs?state=x",
            f"/runs?before={10**30}",
            f"{LOG}?line=0",
            f"{LOG}?q=%0a",
        ):
            assert client.get(f"/api{path}").status_code == 400, path
        for path in ("/runs/99", f"/runs/{10**30}", "/runs/1/jobs/%2e%2e", f"{LOG}/x", "/assets/..%2fapp.py"):
            assert client.get(f"/api{path}").json()["error"] and client.get(path).status_code == 404, path


def test_a_large_run_comes_in_pages_with_its_failed_and_running_jobs_first(project, store):
    names = [f"unit-{number}" for number in range(250)]
    jobs = [
        *map(job, names[:-2]),
        job(names[-2], "running"),
        job(names[-1], "failed", verdict=verdict("code")),
    ]
    add_run(store, jobs, [attempt(names[-2], ended=None, state=State.RUNNING)], "running")
    with serving(project) as client:
        pages, address = [], ["/runs/latest"]
        while address:
            pages.append(client.get(address[0]).text)
            address = re.findall(r'rel="next" href="([^"]+)', pages[-1])
        assert "There is no page 9" in client.get("/runs/1?page=9").text
        assert [each["name"] for each in client.get("/api/runs/1").json()["jobs"]] == names
    shown = [re.findall(r'</span><a href="/runs/1/jobs/([^"/]+)"', page) for page in pages]
    assert shown == [[names[-1], names[-2], *names[:98]], names[98:198], names[198:-2]]
    assert all("248 passed, 1 running, 1 failed" in page for page in pages)
    assert project.sgate("report", "--html", "-").stdout.count('scope="rowgroup"') == len(names)


def test_a_log_that_cannot_be_read_says_why_and_keeps_the_evidence(project, store):
    said = verdict("code", evidence=[(2, "the telling line")])
    run = add_run(store, [job("unit", "failed")], [attempt("unit", verdict=said)], logs={"unit": "a\nb\n"})
    log = store.home.work.attempt(run.key, "unit", 1).log
    with serving(project) as client:

        def shown(status=200):
            page = client.get(LOG)
            assert (page.status_code, client.get(f"{LOG}.txt").is_error) == (status, True)
            assert "the telling line" in page.text and "private" not in page.text
            return page.text

        beyond = client.get(f"/api{LOG}?line=99").json()
        assert (beyond["lines"], beyond["past_end"]) == ([], "There is no line 99: the log has 2 lines.")
        log.unlink()
        log.symlink_to(project.write("secret", "private\n"))
        assert "replaced by a link" in shown()
        shutil.rmtree(log.parent)
        assert "no longer in the work directory" in shown()
        store.runs.save(
            replace(run, clusters={"local": ClusterSettings("local", command=("false",))}), [], []
        )
        assert "does not answer" in shown(503)
        store.runs.mark_collected([run.id])
        assert "gc has removed" in shown()


def test_a_second_server_cannot_take_the_port(project):
    with socket.create_server(("127.0.0.1", 0)) as first:
        taken = project.sgate("serve", "--listen", f"127.0.0.1:{first.getsockname()[1]}", expect=2)
    assert "in use" in taken.stderr
    with pytest.raises(InputError, match="HOST:PORT"):
        with_address(ServerSettings(), "here")
