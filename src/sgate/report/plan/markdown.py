"""What a run would do, as a comment on a pull request. Whatever came from the pipeline file stays text."""

from __future__ import annotations

from collections.abc import Iterable

from sgate.model.preview import GpuHours, JobPreview, PipelineDiff, Preview
from sgate.report.formatting import (
    counted,
    fenced,
    first_lines,
    folded,
    listed,
    markdown_text,
    plain,
    table_cell,
)
from sgate.report.plan import phrases
from sgate.report.plan.text import alike_jobs, job_details, title

# Together these keep a plan at about half of the 65,536 characters that GitHub takes.
_BLOCK_CHARS = 8000
_LINE_CHARS = 300
_NAMED_JOBS = 20


def plan_markdown(preview: Preview, now: float) -> str:
    comparison = preview.comparison
    touched = {*comparison.added, *(job.name for job in comparison.changed)} if comparison else set()
    # A reviewer reads from the top, and a long plan is cut at the bottom.
    jobs = sorted(preview.jobs, key=lambda each: (not each.objection, each.job.name not in touched))
    left_out = f", and leave out {len(preview.left_out)}" if preview.left_out else ""
    parts = [
        f"**Dry run** of {_text(preview.pipeline.name)}: it would run {counted(len(jobs), 'job')}{left_out}. "
        f"Nothing was submitted. GPU hours: {phrases.cost(preview.gpu_hours)}."
    ]
    notes = (phrases.why_unbounded(preview), phrases.benchmarks(preview))
    parts += [_text(note, 4 * _LINE_CHARS) for note in notes if note]
    if refused := sum(1 for job in jobs if job.objection):
        parts.append(f"**The cluster did not accept {counted(refused, 'job')}.**")
    if comparison:
        parts += _changes(comparison)
    if jobs:
        groups = alike_jobs(jobs, now)
        parts += [_table(groups, now), _scripts(groups, now)]
    return "\n\n".join(parts)


def _changes(comparison: PipelineDiff) -> list[str]:
    since = f"since {_text(comparison.ref)}"
    if not comparison.differs:
        return [f"No job has changed {since}."]
    lines = list(filter(None, [comparison.note]))
    for how, names in (("**Removed**", comparison.removed), ("Added", comparison.added)):
        if names:
            lines.append(f"{how}: {listed(names, _NAMED_JOBS, _text)}")
    if comparison.changed:
        lines.append(f"Changed: {counted(len(comparison.changed), 'job')}")
    lines += phrases.cost_changes(comparison)
    parts = [f"Changes {since}:", "\n".join(f"- {line}" for line in lines)]
    if groups := phrases.change_groups(comparison):
        parts.append(_block("diff", (line for what, diff in groups for line in (f"@@ {what} @@", *diff))))
    return parts


def _table(groups: list[list[JobPreview]], now: float) -> str:
    def row(alike: list[JobPreview]) -> str:
        job, worst = alike[0], GpuHours.total(each.gpu_hours for each in alike).worst
        answer = phrases.answer(job, now) or "not asked"
        cells = (title(alike), phrases.size(job), phrases.hours(worst), answer)
        return "| " + " | ".join(table_cell(_shortened(cell, _LINE_CHARS)) for cell in cells) + " |"

    rows, _ = first_lines(map(row, groups), _BLOCK_CHARS)
    lines = ["| Job | Asks for | GPU hours at worst | `sbatch --test-only` |", "|---|---|---|---|", *rows]
    more = sum(map(len, groups[len(rows) :]))
    return "\n".join(lines + [f"| and {more} more | | | |"] * (more > 0))


def _scripts(groups: list[list[JobPreview]], now: float) -> str:
    lines = (line for alike in groups for line in (title(alike), *job_details(alike[0], now)))
    return folded("Steps and batch scripts", _block("text", lines))


def _block(language: str, lines: Iterable[str]) -> str:
    shown, is_cut = first_lines((_shortened(plain(line), _LINE_CHARS) for line in lines), _BLOCK_CHARS)
    return fenced(shown + ["... (cut here; sgate plan shows all)"] * is_cut, language)


def _text(text: str, limit: int = _LINE_CHARS) -> str:
    return markdown_text(_shortened(text, limit))


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]} ... (cut)"
