"""The pages on tests: the flakiest and the slowest, the search for one, and each one's history."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from starlette.exceptions import HTTPException

from sgate.model.page_rows import PastResult, TestKey
from sgate.model.run import Attempt, JobRun, Run, RunView
from sgate.model.stored_names import stored_name
from sgate.model.verdict import Verdict
from sgate.protocol.testing.tally import without_tally
from sgate.report.formatting import iso, shortened
from sgate.report.links import name_digest
from sgate.report.run.early_failure import early_failure
from sgate.report.run.json import optional_verdict, trial_json
from sgate.report.run.text import attempt_behind
from sgate.report.tests import named_tests
from sgate.store.store import Store
from sgate.store.test_history import RAN
from sgate.web.page import Page, PageRequest

_SHOWN_TESTS = 15
_MOST_TESTS = 500
_FOUND_TESTS = 100
_LONGEST_SEARCH = 10_000
_RESULTS_A_PAGE = 30
_FAILURES_A_PAGE = 10
_RECENT_RUNS = 30


def tests_page(request: PageRequest) -> Page:
    """/tests: the flakiest and the slowest tests or, with `q`, those whose names hold it."""
    tests, text = request.store.tests, (request.text("q") or "").strip()[:_LONGEST_SEARCH]
    most = min(request.number("limit") or (_FOUND_TESTS if text else _SHOWN_TESTS), _MOST_TESTS)
    context = {"limit": most, "higher_limit": _MOST_TESTS, "text": text}
    if text:
        found = tests.search(text, most + 1)
        return Page("tests.html", {"found": found[:most], "more": len(found) > most}, context)
    return Page("tests.html", {"flaky": tests.flaky(most), "slow": tests.slow(most)}, context)


def history_page(request: PageRequest) -> Page:
    """/tests/history: one test's flake rate, failures and results in one job of one pipeline.

    A link from a run gives that run in place of the pipeline. A name that fits several gives a list of them.
    """
    store, job = request.store, request.text("job")
    run = request.run() if request.text("run") else None
    pipeline = run.history_name if run else request.text("pipeline")
    named = _named_in(store, run, job) if run and job else set()
    name = _whole_name(request, named)
    alike = store.tests.named(name)
    fitting = [row for row in alike if pipeline in (None, row["pipeline"]) and job in (None, row["job"])]
    if len(fitting) > 1:
        context = {"limit": len(fitting), "higher_limit": 0, "text": name}
        return Page("tests.html", {"found": fitting, "more": False}, context)
    if fitting:
        key = TestKey(fitting[0]["pipeline"], fitting[0]["job"], name)
    elif pipeline and job and name in named:
        key = TestKey(pipeline, job, name)
    else:
        where = f" in the job “{job}”" * bool(job) + f" of “{pipeline}”" * bool(pipeline)
        error = f"No run has a result of the test “{shortened(name, 200)}”{where}."
        return Page("no_test.html", {"error": error}, {"text": name}, 404)
    history = _history_json(request, key)
    data = {
        **key._asdict(),
        **history,
        "elsewhere": [row for row in alike if row not in fitting],
        "uncounted": _uncounted(store, run, key) if run and name in named else None,
    }
    paging = {each: request.number(each) for each in ("before", "failures_before")}
    collected = {each["run"] for each in history["failures"] if store.runs.is_collected(each["run"])}
    return Page("test.html", data, {"paging": paging, "collected": collected})


def _named_in(store: Store, run: Run, name: str) -> set[str]:
    """The tests that the pages of a run may link to for one job, with or without a stored result."""
    result = run.bisection and run.bisection.result
    names = set(result.tests if result and result.job == name else ())
    if job := store.runs.job(run.id, name):
        names |= named_tests(job)
        for attempt in store.runs.attempts(run.id, name):
            names.update(_failed_in(attempt))
    return set(map(stored_name, names))


def _whole_name(request: PageRequest, named: Iterable[str]) -> str:
    """The test's name. A link to a long one has only its start, and a digest."""
    if not (name := request.text("name")):
        raise HTTPException(400, "“name” must be the name of a test.")
    if not (digest := request.text("digest")):
        return name
    names = (*named, *request.store.tests.names_from(name))
    return next((each for each in names if name_digest(each) == digest), name)


def _history_json(request: PageRequest, key: TestKey) -> dict[str, Any]:
    store, tests = request.store, request.store.tests
    with store.transaction(write=False):
        rate, recent = tests.rate(key), tests.results(key, _RECENT_RUNS, statuses=RAN)
        results = tests.results(key, _RESULTS_A_PAGE + 1, request.number("before"))
        older = request.number("failures_before")
        failures = tests.results(key, _FAILURES_A_PAGE + 1, older, ("failed", "flaky"))
    since, until = (run and store.runs.find(run).created for run in (rate.first_run, rate.last_run))
    return {
        "rate": rate._asdict(),
        "since": iso(since),
        "until": iso(until),
        "recent": [each._asdict() for each in recent],
        "failures": [_failure_json(store, key, each) for each in failures[:_FAILURES_A_PAGE]],
        "next_failures_before": failures[-2].run if failures[_FAILURES_A_PAGE:] else None,
        "results": [_result_json(store.runs.find(each.run), each) for each in results[:_RESULTS_A_PAGE]],
        "next_before": results[-2].run if results[_RESULTS_A_PAGE:] else None,
    }


def _result_json(run: Run, result: PastResult) -> dict[str, Any]:
    return {
        **result._asdict(),
        "seconds": result.seconds if result.status in RAN else None,
        "created": iso(run.created),
        "branch": run.branch,
        "pull_request": run.trigger.pull_request,
        "commit": run.revision.head or None,
    }


def _failure_json(store: Store, key: TestKey, result: PastResult) -> dict[str, Any]:
    """A failure with its log and verdict. Another test's verdict is never given as this one's."""
    job, attempts = store.runs.job(result.run, key.job), store.runs.attempts(result.run, key.job)
    verdict = job.verdict if job and _is_about(job.verdict, key.test) else None
    attempt = attempt_behind(verdict, attempts) if verdict else _attempt_of(key.test, attempts)
    # Its shard's own verdict may cite this test, though the job's is about another.
    cited = verdict or (attempt.verdict if attempt and _is_about(attempt.verdict, key.test) else None)
    symptoms = job.tests.symptoms.items() if job and job.tests else ()
    symptom = next((text for test, text in symptoms if stored_name(test) == key.test), None)
    return {
        **_result_json(store.runs.find(result.run), result),
        "category": _category(job, key.test, result, verdict),
        "verdict": optional_verdict(verdict),
        "job_verdict": optional_verdict(job.verdict if job else None),
        "attempt": attempt.number if attempt else None,
        "nodes": list(attempt.nodes) if attempt else [],
        "line": cited.evidence[0].line if cited and cited.evidence else None,
        "evidence": cited.evidence[0].text if cited and cited.evidence else None,
        "symptom": symptom and without_tally(symptom),
        "trials": [
            trial_json(row) for row in (job.trials if job else ()) if stored_name(row.test) == key.test
        ],
    }


def _is_about(verdict: Verdict | None, test: str) -> bool:
    """Whether a verdict's summary and evidence are about this test, and no other."""
    names = (verdict.tests[:1] if verdict.test else verdict.tests) if verdict else ()
    return list(map(stored_name, names)) == [test]


def _category(job: JobRun | None, test: str, result: PastResult, verdict: Verdict | None) -> str | None:
    """Whose fault this test's failure is. None if the job has only a verdict on another."""
    if result.status == "flaky":
        return "flaky"
    if job and job.trials and job.tests and test not in map(stored_name, job.tests.failed):
        return "node"  # the one other excuse
    return verdict.category.value if verdict else None


def _failed_in(attempt: Attempt) -> tuple[str, ...]:
    """The tests that an attempt's result or its verdict names as failed."""
    reported = attempt.result.tests.failed if attempt.result and attempt.result.tests else ()
    return (*reported, *(attempt.verdict.tests if attempt.verdict else ()))


def _attempt_of(test: str, attempts: Iterable[Attempt]) -> Attempt | None:
    """The last attempt in which a test failed, experiments apart."""
    found = [each for each in attempts if not each.experiment and test in map(stored_name, _failed_in(each))]
    return found[-1] if found else None


def _uncounted(store: Store, run: Run, key: TestKey) -> dict[str, Any] | None:
    """Why the run that names a test is not in its history, if it is not."""
    if any(each.run == run.id for each in store.tests.results(key, 1, run.id + 1)):
        return None
    job = store.runs.job(run.id, key.job)
    if run.of_outsider:
        reason = "it tests an outsider's change"
    elif run.bisection or not job or job.for_base:
        reason = "trials and builds of other commits are not runs of a test"
    elif early_failure(RunView(run, (job,), {job.name: store.runs.attempts(run.id, job.name)}), job):
        reason = "the job has not ended, so its failure is not final"
    elif job.definition.work.tests or job.definition.work.junit:
        reason = "the job has no result of its own under this name"
    else:
        reason = "only its log names the test. A stage with “tests” or “junit” records each one's result"
    return {"run": run.id, "reason": reason}
