"""A run as Markdown, for another CI's summary page."""

from __future__ import annotations

from sgate.model.run import JobRun, RunView, State
from sgate.report.bisection import bisection_lines
from sgate.report.formatting import fenced, markdown_table, markdown_text, plain, table_cell
from sgate.report.run.attempts import Waits
from sgate.report.run.benchmark import benchmark_markdown, with_tables
from sgate.report.run.early_failure import NOT_FINAL, early_failures, early_markdown
from sgate.report.run.text import failed_alike, headline, job_notes, job_rows, outcome_text, some_names
from sgate.report.run.trials import trials_table
from sgate.report.verdict import verdict_markdown


def run_markdown(view: RunView, now: float) -> str:
    if bisection := view.run.bisection:
        heading = f"## {outcome_text(view)}\n\n{markdown_text(headline(view))}"
        return f"{heading}\n\n{fenced(bisection_lines(bisection))}\n"
    rows = [
        (table_cell(name), state, table_cell(nodes), took, table_cell(remark))
        for name, state, nodes, took, remark in job_rows(view, view.jobs, now)
    ]
    blocks = [
        f"## {outcome_text(view, markdown_text)}",
        markdown_text(headline(view)),
        markdown_table(("Job", "State", "Nodes", "Time", "Remarks"), rows),
    ]
    for jobs in failed_alike(view):
        blocks += _failure(jobs)
    for job in with_tables(view):
        blocks += [f"### {markdown_text(job.name)}: benchmark", benchmark_markdown(job)]
    waits = Waits(view, now)
    for failure, names in early_failures(view):
        blocks += [f"### {markdown_text(some_names(names))}: {NOT_FINAL}", early_markdown(failure, waits)]
    if notes := [f"- {markdown_text(f'{job.name}: {note}')}" for job in view.jobs for note in job_notes(job)]:
        blocks += ["### Notes", "\n".join(notes)]
    return "\n\n".join(blocks) + "\n"


def _failure(jobs: list[JobRun]) -> list[str]:
    job = jobs[0]
    assert job.verdict
    ending = "passed after a failure" if job.state is State.PASSED else job.state_words
    names = markdown_text(some_names([job.name for job in jobs]))
    blocks = [f"### {names}: {ending}", verdict_markdown(job.verdict)]
    if job.trials:
        blocks.append(fenced([plain(line) for line in trials_table(job.trials)]))
    return blocks
