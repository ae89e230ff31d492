"""A run's failures, notes and jobs: as Markdown for its comment, and in one plain line for each status."""

from __future__ import annotations

import time

from sgate.bot.text.markdown import block, code, fitting, linked_tests, paragraphs, some
from sgate.model.bot import PipelineResult
from sgate.model.run import JobRun, Purpose, RunView, State
from sgate.report.formatting import folded, listed, local, markdown_text, plain, table_cell
from sgate.report.links import PageLinks
from sgate.report.run.attempts import Waits, purpose_text
from sgate.report.run.benchmark import benchmark_markdown, is_compared, metrics_text, with_tables
from sgate.report.run.early_failure import (
    NOT_FINAL,
    EarlyFailure,
    early_failure,
    early_failures,
    early_markdown,
)
from sgate.report.run.text import attempt_behind, job_rows, not_allowed, outcome_of, state_counts
from sgate.report.run.trials import trials_table
from sgate.report.verdict import verdict_markdown

_MOST_OPEN_ROWS = 12
_MOST_TRIAL_LINES = 40
_IMPORTANT_FIRST = (State.FAILED, State.ERROR, State.RUNNING, State.PENDING, State.CANCELLED, State.PAUSED)
_LONGEST_NAMES = 70  # characters; GitHub shows 140 in all


def failed_alike(view: RunView) -> list[list[JobRun]]:
    """The jobs that have a verdict, grouped by fingerprint. Those that passed in the end come last."""
    alike: dict[object, list[JobRun]] = {}
    for job in view.own_jobs:
        if verdict := job.verdict:
            key = job.state_words, verdict.category, verdict.fingerprint or verdict.summary
            alike.setdefault(key, []).append(job)
    return sorted(alike.values(), key=lambda jobs: (jobs[0].state is State.PASSED, *_weight(jobs[0])))


def _weight(job: JobRun) -> tuple[bool, int]:
    """Sorts what fails the run before what is allowed to fail."""
    return job.is_allowed_failure, _rank(job.state)


def run_details(view: RunView, result: PipelineResult, links: PageLinks, now: float, room: int) -> str:
    """A run's failures, benchmarks, notes and table of jobs, in at most `room` characters.

    Whole blocks are left out, so that no cut leaves a code block open.
    """
    bullets = [f"- {note}" for note in _notes(view, result, links, now)]
    if sum(len(each) + 2 for each in bullets) > room // 4:  # no link to a test may crowd anything out
        bullets = [f"- {note}" for note in _notes(view, result, links.without_tests(), now)]
    notes = "\n".join(fitting(bullets, room // 4, "- And {} more notes."))
    table = _table(view, links, now, room // 4)
    more = f"{{}} more kinds of failure are on [the run's page]({links.run(view.run.id)})."
    rest = paragraphs(_benchmarks(view, links, room // 4), notes, table)
    failures, left = _failures(view, result, links, now), room - len(rest) - 500
    if sum(len(each) + 2 for each in failures) > left:
        failures = _failures(view, result, links.without_tests(), now)
    return paragraphs(*fitting(failures, left, more), rest)


def _failures(view: RunView, result: PipelineResult, links: PageLinks, now: float) -> list[str]:
    groups, waits = failed_alike(view), Waits(view, now)
    failures = [_failure(view, jobs, result, links) for jobs in groups]
    grave = sum(jobs[0].state is not State.PASSED for jobs in groups)
    failures[grave:grave] = [_early(view, *group, waits, links) for group in early_failures(view)]
    return failures


def _benchmarks(view: RunView, links: PageLinks, room: int) -> str:
    tables = [
        paragraphs(
            f"#### Benchmark of {code(job.name)} ([plots]({links.job(view.run.id, job.name)}))",
            benchmark_markdown(job),
        )
        for job in with_tables(view)
    ]
    more = f"{{}} more benchmarks are on [the run's page]({links.run(view.run.id)})."
    return paragraphs(*fitting(tables, room, more))


def _failure(view: RunView, jobs: list[JobRun], result: PipelineResult, links: PageLinks) -> str:
    job, verdict = jobs[0], jobs[0].verdict
    assert verdict
    endings = {State.PASSED: "passed after a failure", State.ERROR: "ended in error"}
    title = f"{some([job.name for job in jobs])} {endings.get(job.state, job.state.value)}"
    title += " (allowed)" * job.is_allowed_failure
    where = [f"At {code(verdict.file)}."] if verdict.file else []
    tests: dict[str, str] = {}
    for each in jobs:
        linked = linked_tests(links, view.run.id, each.name)
        tests |= {
            test: linked(test) for test in (each.tests.failed if each.tests else ()) if test not in tests
        }
    if tests:
        where.append(f"Failed tests: {some(list(tests.values()), str)}.")
    if attempt := attempt_behind(verdict, view.attempts[job.name]):
        line = verdict.evidence[0].line if verdict.evidence else None
        where.append(f"[Open the log]({links.log(view.run.id, job.name, attempt.number, line)}).")
    headline, _, sections = verdict_markdown(verdict, linked_tests(links, view.run.id, job.name)).partition(
        "\n\n"
    )
    trials = "\n".join(trials_table(job.trials)[:_MOST_TRIAL_LINES])
    return paragraphs(
        f"#### {title}",
        headline,
        " ".join(where),
        sections,
        trials and folded("Experiments", block(trials)),
        result.additions.get(job.name),
    )


def _early(view: RunView, failure: EarlyFailure, names: list[str], waits: Waits, links: PageLinks) -> str:
    line = failure.verdict.evidence[0].line if failure.verdict.evidence else None
    log = links.log(view.run.id, failure.job.name, failure.attempt.number, line)
    title = f"#### {some(names)}: {NOT_FINAL}"
    text = early_markdown(
        failure, waits, lambda test: linked_tests(links, view.run.id, failure.job_of(test))(test)
    )
    return paragraphs(title, text, f"[Open the log]({log}).")


def _notes(view: RunView, result: PipelineResult, links: PageLinks, now: float) -> list[str]:
    jobs, paused = view.own_jobs, dict[tuple[str, str], list[str]]()
    for job in jobs:
        if job.state is State.PAUSED:
            paused.setdefault((job.note, result.queues.get(job.name, "")), []).append(job.name)
    notes = [
        f"Paused, which blocks no merge: {some(names)}, {code(note)}. {markdown_text(queue)}"
        for (note, queue), names in paused.items()
    ]
    return notes + [note for job in jobs for note in _job_notes(view, job, links, now)]


def _job_notes(view: RunView, job: JobRun, links: PageLinks, now: float) -> list[str]:
    notes = [markdown_text(warning) for warning in (*job.warnings, not_allowed(job)) if warning]
    attempts = view.attempts[job.name]
    if retries := sum(
        purpose_text(each, attempts) == Purpose.RETRY.value for each in view.real_attempts(job)
    ):
        blamed = [attempt.verdict for attempt in attempts if attempt.blames_cluster]
        causes = dict.fromkeys(verdict.category.value for verdict in blamed if verdict)
        after = f", after {' and '.join(causes)} failures" if causes else ""
        notes.append(f"{retries} {'retry' if retries == 1 else 'retries'}{after}.")
    if job.tests:
        listed = {"flaky": job.tests.flaky, "waived": job.tests.waived}
        linked = linked_tests(links, view.run.id, job.name)
        notes += [f"{kind} tests: {some(tests, linked)}." for kind, tests in listed.items() if tests]
    if (until := max((attempt.held_until for attempt in attempts), default=0)) > now:
        shell = code(f"sgate shell {view.run.id} {job.name}")
        notes.append(f"its nodes are kept until {local(until)}. Enter with {shell}; `/bot kill` frees them.")
    return [f"{code(job.name)}: {note}" for note in notes]


def _table(view: RunView, links: PageLinks, now: float, room: int) -> str:
    jobs = view.own_jobs
    if is_long := len(jobs) > _MOST_OPEN_ROWS:
        jobs.sort(key=lambda job: _rank(State.FAILED if early_failure(view, job) else view.shown_state(job)))
    rows = []
    for job, (name, state, _, elapsed, said) in zip(jobs, job_rows(view, jobs, now), strict=True):
        remark = table_cell(said)
        took = elapsed if job.state.ended else ""  # a running time would make every update an edit
        rows.append(f"| [{code(name)}]({links.job(view.run.id, name)}) | {state} | {took} | {remark} |")
    header = ["| Job | State | Time | |", "|---|---|---|---|"]
    table = "\n".join(header + fitting(rows, room, "| {} more | | | |"))
    return folded(f"Jobs: {state_counts(map(view.shown_words, jobs))}", table) if is_long else table


def _rank(state: State) -> int:
    return _IMPORTANT_FIRST.index(state) if state in _IMPORTANT_FIRST else len(_IMPORTANT_FIRST)


def run_summary(view: RunView, result: PipelineResult) -> str:
    """A run in one line. What matters most comes first, since the forge may cut the end."""
    run, jobs = view.run, view.own_jobs
    sentences = [f"Run {run.id} {outcome_of(view.shown_run_state)}."]
    failure = "" if run.state.ended else _failure_so_far(view)
    sentences += [failure] if failure else []
    if paused := [job.name for job in jobs if job.state is State.PAUSED]:
        sentences += [f"Paused: {_names(paused)}.", *dict.fromkeys(result.queues.values())]
    culprit = next((job for job in view.required_jobs if job.state is run.state and job.verdict), None)
    if run.state in (State.FAILED, State.ERROR) and culprit and culprit.verdict:
        sentences.append(f"{culprit.name}: {culprit.verdict.summary}")
    elif run.state is State.CANCELLED:
        sentences += ["Comment /bot run to test again."] if run.trigger.pull_request else []
    elif run.state.ended:
        sentences += ["No required job passed."] if view.passed_on_allowance else []
        if allowed := [job.name for job in jobs if job.is_allowed_failure]:
            sentences.append(f"Failed (allowed): {_names(allowed)}.")
        if recorded := [job.name for job in jobs if job.benchmark and not is_compared(job.benchmark)]:
            sentences.append(f"Speed not compared: {_names(recorded)}.")
        states = (job.state_words for job in jobs if job.state is not State.PAUSED)
        sentences.append(f"Jobs: {state_counts(states)}.")
    elif not failure:
        waits = Waits(view, time.time())
        reason = next(filter(None, map(waits.in_sgate, jobs)), None)
        sentences += [f"Jobs wait: {reason}"] if reason else []
    return plain(" ".join(sentences))


def failing_jobs(view: RunView) -> set[str]:
    """The jobs that have failed, for good or so far."""
    return {job.name for job in view.own_jobs if job.state is State.FAILED or early_failure(view, job)}


def _failure_so_far(view: RunView) -> str:
    """A sentence on one failure of a run that goes on: a final one if there is any."""
    for job in view.required_jobs:
        if job.state is State.FAILED and job.verdict:
            return f"{job.name} failed: {job.verdict.summary}"
    early = next(filter(None, (early_failure(view, job) for job in view.required_jobs)), None)
    return _early_summary(early, f" in {early.job.name}") if early else ""


def _early_summary(failure: EarlyFailure, where: str = "") -> str:
    """That it is not final comes first, so that no cut leaves a bare blame."""
    summary = failure.verdict.summary
    what = f" ({failure.what})" if failure.what and failure.what not in summary else ""
    return f"Not final, {failure.awaits}. Failure{where}{what}: {summary}"


def job_summary(view: RunView, job: JobRun, waits: Waits) -> str:
    """A job in one line. It tells no steps and no places in the queue, since each change costs a request."""
    if early := early_failure(view, job):
        return plain(f"Run {view.run.id}. {_early_summary(early)}")
    if not job.state.ended:
        reason = waits.in_sgate(job)
        return plain(f"Run {view.run.id}: {f'waiting ({reason})' if reason else 'queued or running'}.")
    verdict = job.verdict
    if verdict and job.state is State.PASSED:
        return f"Run {view.run.id}: passed after a failure ({verdict.category.value})."
    note = job.note or (metrics_text(job.benchmark) if job.benchmark else "")
    why = f"({verdict.category.value}) {verdict.summary}" if verdict else note and f"({note})"
    return plain(f"Run {view.run.id}: {job.state_words} {why}").strip()


def _names(names: list[str]) -> str:
    shown = next((n for n in range(len(names[:20]), 1, -1) if len(", ".join(names[:n])) <= _LONGEST_NAMES), 1)
    return listed(names, shown)
