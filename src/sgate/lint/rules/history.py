"""`tight-timeout` and `wasteful-timeout`: limits against what the same commands took before."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from sgate.cluster.scheduler import margin_s
from sgate.lint.knowledge import Sample
from sgate.lint.rules.time_budget import as_written, with_margin
from sgate.lint.subject import Subject
from sgate.model.finding import Finding, Severity
from sgate.model.job import Job
from sgate.protocol.durations import format_duration, parse_duration

_FEWEST_RUNS = 3
_TIGHT_SHARE = 0.8
_WASTEFUL_FACTOR = 5
_LEAST_WASTE_S = 30 * 60
_HEADROOM = 2
_LEAST_LOWERED_S = 5 * 60  # a busy file system can cost any step that much


def check_history(cells: Sequence[Subject], history: Mapping[str, Sequence[Sample]]) -> Iterator[Finding]:
    """`cells` are the jobs of one stage, which share its limits."""
    first = cells[0]
    samples = [
        [each for each in history.get(cell.job.name, ()) if _is_alike(each.job, cell.job)] for cell in cells
    ]
    timeouts_s = 0.0
    for index, step in enumerate(first.job.work.steps):
        if not step.run or not (limit_s := step.timeout_s):
            continue
        if any(cell.job.work.steps[index].timeout_s != limit_s for cell in cells):
            return
        took_s = [[_step_s(each, index) for each in own] for own in samples]
        line = first.step_place(index).at("timeout").line
        finding, proposal_s = _judge(f"Step '{step.name}'", "timeout", line, limit_s, took_s, 0)
        timeouts_s += proposal_s
        yield from filter(None, [finding])
    if (time_s := first.job.time_s) and all(cell.job.time_s == time_s for cell in cells):
        took_s = [[_job_s(each) for each in own] for own in samples]
        finding, _ = _judge(
            f"Stage {first.job.stage}", "time", first.line("time"), time_s, took_s, timeouts_s
        )
        yield from filter(None, [finding])


def _is_alike(then: Job, now: Job) -> bool:
    def load(job: Job) -> object:
        wanted = job.resources
        return [step.run for step in job.work.steps], job.work.tests, wanted.cpus, wanted.nodes, wanted.gpus

    return load(then) == load(now)


def _step_s(sample: Sample, index: int) -> float | None:
    """For a step that was stopped, the least that it would have taken."""
    step = sample.job.work.steps[index]
    if sample.too_slow == step.name and sample.limit_s == step.timeout_s:
        return sample.limit_s
    return sample.passed_steps_s.get(step.name)


def _job_s(sample: Sample) -> float | None:
    if sample.too_slow and sample.limit_s == sample.job.time_s:
        return sample.limit_s - margin_s(sample.limit_s)
    return sample.total_s


def _judge(
    what: str, key: str, line: int, limit_s: float, by_cell: list[list[float | None]], least_s: float
) -> tuple[Finding | None, float]:
    """Also the limit that should stand. It is not to be lowered below `least_s`."""
    took_s = [list(filter(None, own)) for own in by_cell]
    if len(slowest := max(took_s, key=lambda own: max(own, default=0))) < _FEWEST_RUNS:
        return None, limit_s
    longest_s = max(slowest)
    usable_s = limit_s - margin_s(limit_s) if key == "time" else limit_s
    if longest_s >= usable_s * _TIGHT_SHARE:
        rule, severity, wanted_s = "tight-timeout", Severity.WARNING, max(longest_s * 1.5, least_s)
    else:
        rule, severity = "wasteful-timeout", Severity.NOTE
        wanted_s = max(longest_s * _HEADROOM, least_s, _LEAST_LOWERED_S)
        is_known = all(len(own) >= _FEWEST_RUNS for own in took_s)
        if not is_known or usable_s < max(longest_s * _WASTEFUL_FACTOR, wanted_s + _LEAST_WASTE_S):
            return None, limit_s
    proposal = with_margin(wanted_s) if key == "time" else as_written(wanted_s, 5 if wanted_s < 60 else 60)
    message = (
        f"{what} took up to {format_duration(longest_s)} in its last {len(slowest)} runs, and its `{key}` is "
        f"{format_duration(limit_s)}; {proposal} would suit it."
    )
    why = "A slow day would fail it." if severity is Severity.WARNING else "Short jobs start sooner."
    finding = Finding(rule, severity, line, message, f"Set `{key}: {proposal}`. {why}", subject=key)
    return finding, parse_duration(proposal) or limit_s
