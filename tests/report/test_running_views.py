"""What the views say of a run that has not ended: early failures, waits, and attempts that were cut short."""

import io
import time
from dataclasses import replace

import pytest

from sgate.bot.text.run import job_summary, run_details, run_summary
from sgate.model.bot import PipelineResult
from sgate.model.experiments import Arm, ExperimentRequest
from sgate.model.log_excerpt import LogWindow
from sgate.model.revision import Snapshot
from sgate.model.run import Attempt, Phase, Purpose, Run, RunView, State
from sgate.model.site import BUILT_IN_CLUSTERS
from sgate.report.links import PageLinks
from sgate.report.run.attempts import Waits
from sgate.report.run.html import run_html
from sgate.report.run.json import run_json
from sgate.report.run.live import LiveTable
from sgate.report.run.markdown import run_markdown
from sgate.report.run.progress import ProgressLines
from sgate.report.run.text import run_text
from tests.support.history import attempt, job, verdict

RESULT = PipelineResult("sgate.yml", "demo")
FIRST = verdict("code", "Wrong sum.", [(9, "3 != 4")], failed_tests=("ring.sum",), fix="Revert it.")
FAILED = attempt("unit", verdict=FIRST)
SENT = {"phase": Phase.SENT, "waiting_since": 1.0, "job_ids": ("58",)}
PEER = ExperimentRequest(Arm.PEER, 1, ("n1",))
TRIAL = Attempt("unit", 2, 0, Purpose.EXPERIMENT, None, experiment=PEER, reason="Priority", **SENT)
RETRY = Attempt("unit", 2, 0, Purpose.RETRY, **SENT)


def running(*attempts, max_jobs=200):
    clusters = {"local": replace(BUILT_IN_CLUSTERS["local"], max_jobs=max_jobs)}
    run = Run("demo", "sgate.yml", Snapshot("", "", "", "c" * 40), 0, id=7, clusters=clusters)
    by_job = {each.job: tuple(own for own in attempts if own.job == each.job) for each in attempts}
    return RunView(run, tuple(job(name, "running") for name in by_job), by_job)


def shown_by(kind, *views):
    stream = io.StringIO()
    progress = kind(stream)
    for view in views:
        progress.show(view)
    progress.close()
    return stream.getvalue()


def documents(view):
    now = time.time()
    logs = {(each.job, each.number): LogWindow() for own in view.attempts.values() for each in own}
    return {
        "piped": shown_by(ProgressLines, view),
        "status": run_text(view, now, colour=False),
        "markdown": run_markdown(view, now),
        "page": run_html(view, logs, {}, now).partition("<body>")[2],
        "comment": run_details(view, RESULT, PageLinks(), now, 60_000),
    }


def statuses(view):
    return run_summary(view, RESULT), job_summary(view, view.jobs[-1], Waits(view, time.time()))


@pytest.mark.parametrize(
    ("other", "awaits", "where"),
    [
        (TRIAL, "experiments are under way", "other node: waiting (Priority)"),
        (replace(TRIAL, state=State.RUNNING, started=5, nodes=("n2",)), "experiments", "running on n2"),
        (replace(RETRY, without_cache=True), "again without its cache", "without cache: waiting (queued)"),
        (Attempt("unit", 2, 0, shard=2, **SENT), "other shards still run", ""),
    ],
)
def test_a_failure_is_shown_before_it_is_final(other, awaits, where):
    view = running(FAILED, other)
    for name, text in (documents(view) | {"terminal": shown_by(LiveTable, view)}).items():
        assert all(each in text for each in ("not final", awaits, where, "ring.sum", "3 != 4")), name
        assert not any(each in text for each in ("Revert it", "For the author", "unit: code:")), name
    for text in statuses(view):
        assert all(each in text[:140] for each in ("Not final", awaits, "ring.sum", "Wrong sum."))
    [shown] = run_json(view)["jobs"]
    assert (shown["state"], shown["verdict"]) == ("running", None)
    assert shown["early_failure"]["first_verdict"]["evidence"] == [{"line": 9, "text": "3 != 4"}]


def test_the_tests_of_all_failed_shards_are_named():
    second = attempt("unit", 2, shard=2, verdict=replace(FIRST, failed_tests=("ring.max",)))
    [shown] = run_json(running(FAILED, second, replace(TRIAL, number=3)))["jobs"]
    assert shown["early_failure"]["failed_tests"] == ["ring.sum", "ring.max"]


@pytest.mark.parametrize(
    "attempts",
    [
        (attempt("unit", verdict=verdict("node")), RETRY),
        (FAILED, attempt("unit", 2, without_cache=True), Attempt("unit", 3, 0, shard=2, **SENT)),
    ],
)
def test_a_failure_of_the_cluster_or_the_cache_is_no_early_failure(attempts):
    assert run_json(running(*attempts))["jobs"][0]["early_failure"] is None


@pytest.mark.parametrize(
    ("attempts", "state"),
    [
        ((attempt("unit", verdict=verdict("node")), RETRY), "pending"),
        ((attempt("unit"), Attempt("unit", 2, 0, shard=2, **SENT)), "pending"),
        ((attempt("unit", verdict=verdict("node")), replace(RETRY, started=5)), "running"),
        ((attempt("unit"),), "running"),
    ],
)
def test_a_job_is_pending_whenever_it_only_waits_for_nodes(attempts, state):
    shown = run_json(running(*attempts))
    assert (shown["jobs"][0]["state"], shown["pending"]) == (state, state == "pending")


def test_the_verdict_replaces_the_early_failure():
    early = running(FAILED, TRIAL)
    excused = job("unit", "passed", verdict=verdict("flaky"))
    late = replace(running(FAILED, replace(TRIAL, state=State.PASSED)), jobs=(excused,))
    late_documents = documents(late)
    del late_documents["piped"]
    assert not any("not final" in text.lower() for text in (*late_documents.values(), *statuses(late)))
    piped = shown_by(ProgressLines, early, early, late)
    assert piped.count("Wrong sum.") == 1 and piped.endswith("unit: passed\n")


def test_jobs_that_the_engine_has_not_looked_at_say_why_they_wait():
    view = running(Attempt("a", 1, 0, **SENT), Attempt("b", 1, 0), Attempt("c", 1, 0), max_jobs=2)
    reasons = [each["attempts"][0]["reason"] for each in run_json(view)["jobs"]]
    assert reasons == [None, "not yet submitted", "max_jobs (2) is reached"]
    assert all("max_jobs (2) is reached" in text for text in (*documents(view).values(), *statuses(view)))
    share = "max_jobs (9) is reached, and this run's share is 1"
    view = running(
        Attempt("b", 1, 0, phase=Phase.SENT, waiting_since=1, reason=share), Attempt("c", 1, 0), max_jobs=9
    )
    assert run_json(view)["jobs"][1]["attempts"][0]["reason"] == share
    assert all("max_jobs (9)" in text and "share" not in text for text in statuses(view))


def test_a_retry_tells_its_pause():
    now = time.time()
    retry = Attempt("unit", 2, now, Purpose.RETRY, not_before=now + 90)
    view = running(attempt("unit", verdict=verdict("infra")), retry)
    texts = (*documents(view).values(), *statuses(view), str(run_json(view)))
    assert all("a pause of 1m30s before the retry" in text for text in texts)


def test_an_attempt_that_was_cut_short_is_no_failure_and_no_cancel():
    cut = attempt("unit", state=State.CANCELLED, cut_short="its allocation ended")
    shown = documents(running(cut, RETRY))
    for name, text in shown.items():
        words = text.replace('class="cancelled"', "").replace('class="state cancelled"', "")
        assert "run again" in text and not any(each in words for each in ("cancel", "fail", "retry")), name
    assert "cut short" in shown["piped"] and "cut short" in shown["page"]


def test_a_change_of_allocation_is_no_news():
    views = (running(Attempt("a", 1, 0, reason=f"its turn in job {number}", **SENT)) for number in (5, 6))
    assert len(shown_by(ProgressLines, *views).splitlines()) == 1


def test_many_jobs_that_wait_alike_take_few_lines():
    def queued(count, job_id):
        sent = SENT | {"job_ids": (job_id,)}
        return running(*(Attempt(f"j{n}", 1, 0, **sent if n < count else {}) for n in range(300)))

    lines = shown_by(ProgressLines, queued(200, "5"), queued(200, "6"), queued(201, "7")).splitlines()
    assert [line.partition(" ")[2] for line in lines] == [
        "j0, j1, j2 and 197 more: submitted as job 5",
        "j200, j201, j202 and 97 more: waiting (max_jobs (200) is reached)",
        "j200: submitted as job 7",
    ]


def test_a_failure_stays_in_view_while_its_cache_is_tried_again():
    cold = replace(RETRY, without_cache=True, state=State.PASSED)
    text = run_text(running(FAILED, cold, replace(RETRY, number=3)), time.time(), colour=False)
    assert "tried with its cache again" in text and "with cache: waiting" in text
    assert "other shards" not in text
