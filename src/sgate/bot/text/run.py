"""A run's failures, notes and jobs as Markdown."""

from __future__ import annotations

from collections import Counter

from sgate.bot.text.markdown import block, code, fitting, paragraphs, some
from sgate.model.bot import PipelineResult
from sgate.model.run import JobRun, Purpose, RunView, State
from sgate.report.formatting import folded, local, markdown_text, table_cell
from sgate.report.links import PageLinks
from sgate.report.run.text import attempt_behind, job_row, state_counts
from sgate.report.run.trials import trials_table
from sgate.report.verdict import verdict_markdown

_MOST_OPEN_ROWS = 12
_MOST_TRIAL_LINES = 40
_IMPORTANT_FIRST = (State.FAILED, State.ERROR, State.RUNNING, State.PENDING, State.CANCELLED, State.PAUSED)


def failed_alike(view: RunView) -> list[list[JobRun]]:
    """The jobs that have a verdict, grouped by fingerprint. Those that passed in the end come last."""
    alike: dict[object, list[JobRun]] = {}
    for job in view.own_jobs:
        if verdict := job.verdict:
            key = job.state, verdict.category, verdict.fingerprint or verdict.summary
            alike.setdefault(key, []).append(job)
    return sorted(alike.values(), key=lambda jobs: _rank(jobs[0].state))


def run_details(view: RunView, result: PipelineResult, links: PageLinks, now: float, room: int) -> str:
    """A run's failures, notes and table of jobs, in at most `room` characters.

    Whole blocks are left out, so that no cut leaves a code block open.
    """
    notes = "\n".join(
        fitting([f"- {note}" for note in _notes(view, result, now)], room // 4, "- And {} more notes.")
    )
    table = _table(view, links, now, room // 4)
    failures = [_failure(view, jobs, result, links) for jobs in failed_alike(view)]
    more = f"{{}} more kinds of failure are on [the run's page]({links.run(view.run.id)})."
    return paragraphs(*fitting(failures, room - len(notes) - len(table) - 500, more), notes, table)


def _failure(view: RunView, jobs: list[JobRun], result: PipelineResult, links: PageLinks) -> str:
    job, verdict = jobs[0], jobs[0].verdict
    assert verdict
    ending = {State.PASSED: "passed after a failure", State.ERROR: "ended in error"}.get(
        job.state, job.state.value
    )
    title = f"{some([job.name for job in jobs])} {ending}"
    where = [f"At {code(verdict.file)}."] if verdict.file else []
    if tests := list(dict.fromkeys(test for job in jobs if job.tests for test in job.tests.failed)):
        where.append(f"Failed tests: {some(tests)}.")
    if attempt := attempt_behind(verdict, view.attempts[job.name]):
        line = verdict.evidence[0].line if verdict.evidence else None
        where.append(f"[Open the log]({links.log(view.run.id, job.name, attempt.number, line)}).")
    headline, _, sections = verdict_markdown(verdict).partition("\n\n")
    trials = "\n".join(trials_table(job.trials)[:_MOST_TRIAL_LINES])
    return paragraphs(
        f"#### {title}",
        headline,
        " ".join(where),
        sections,
        trials and folded("Experiments", block(trials)),
        result.additions.get(job.name),
    )


def _notes(view: RunView, result: PipelineResult, now: float) -> list[str]:
    jobs, paused = view.own_jobs, dict[tuple[str, str], list[str]]()
    for job in jobs:
        if job.state is State.PAUSED:
            paused.setdefault((job.note, result.queues.get(job.name, "")), []).append(job.name)
    notes = [
        f"Paused, which blocks no merge: {some(names)}, {code(note)}. {markdown_text(queue)}"
        for (note, queue), names in paused.items()
    ]
    return notes + [note for job in jobs for note in _job_notes(view, job, now)]


def _job_notes(view: RunView, job: JobRun, now: float) -> list[str]:
    notes, attempts = [markdown_text(warning) for warning in job.warnings], view.attempts[job.name]
    if retries := sum(attempt.purpose is Purpose.RETRY for attempt in view.real_attempts(job)):
        causes = Counter(
            each.verdict.category.value for each in attempts if each.verdict and each.blames_cluster
        )
        after = f", after {' and '.join(causes)} failures" if causes else ""
        notes.append(f"{retries} {'retry' if retries == 1 else 'retries'}{after}.")
    if job.tests:
        listed = {"flaky": job.tests.flaky, "waived": job.tests.waived}
        notes += [f"{kind} tests: {some(tests)}." for kind, tests in listed.items() if tests]
    if (until := max((attempt.held_until for attempt in attempts), default=0)) > now:
        shell = code(f"sgate shell {view.run.id} {job.name}")
        notes.append(f"its nodes are kept until {local(until)}. Enter with {shell}; `/bot kill` frees them.")
    return [f"{code(job.name)}: {note}" for note in notes]


def _table(view: RunView, links: PageLinks, now: float, room: int) -> str:
    jobs = view.own_jobs
    if is_long := len(jobs) > _MOST_OPEN_ROWS:
        jobs.sort(key=lambda job: _rank(view.shown_state(job)))
    rows = []
    for job in jobs:
        name, state, _, elapsed, remark = job_row(view, job, now)
        remark = table_cell(remark)
        took = elapsed if job.state.ended else ""  # a running time would make every update an edit
        rows.append(f"| [{code(name)}]({links.job(view.run.id, name)}) | {state} | {took} | {remark} |")
    table = "\n".join(
        ["| Job | State | Time | |", "|---|---|---|---|", *fitting(rows, room, "| {} more | | | |")]
    )
    return folded(f"Jobs: {state_counts(map(view.shown_state, jobs))}", table) if is_long else table


def _rank(state: State) -> int:
    return _IMPORTANT_FIRST.index(state) if state in _IMPORTANT_FIRST else len(_IMPORTANT_FIRST)
