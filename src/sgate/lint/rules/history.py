"""`tight-timeout` and `wasteful-timeout`: time limits compared with how long earlier runs took."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from sgate.cluster.scheduler import margin_s
from sgate.lint.facts import Sample
from sgate.lint.linted_job import LintedJob
from sgate.lint.rules.time_budget import rounded_up, with_margin
from sgate.model.finding import Finding, Severity
from sgate.model.job import Job
from sgate.protocol.durations import format_duration, parse_duration

_MIN_RUNS = 3
_TIGHT_SHARE = 0.8
_WASTEFUL_FACTOR = 5
_MIN_WASTE_S = 30 * 60
_HEADROOM = 2
_MIN_PROPOSAL_S = 5 * 60  # a busy file system can cost any step that much


def check_history(cells: Sequence[LintedJob], history: Mapping[str, Sequence[Sample]]) -> Iterator[Finding]:
    """Checks a stage's `time` and its steps' timeouts against earlier runs of the same commands.

    `cells` are the stage's jobs, which share its limits.
    """
    first = cells[0]
    samples = [_alike_samples(cell.job, history) for cell in cells]
    timeouts_s = 0.0
    for index, step in enumerate(first.job.work.steps):
        if not step.run or not (limit_s := step.timeout_s):
            continue
        if any(cell.job.work.steps[index].timeout_s != limit_s for cell in cells):
            return
        took_s = [[_step_s(each, index) for each in own] for own in samples]
        line = first.step_yaml(index).at("timeout").line
        finding, proposal_s = _check_limit(f"Step '{step.name}'", "timeout", line, limit_s, took_s, 0)
        timeouts_s += proposal_s
        yield from filter(None, [finding])
    if (time_s := first.job.time_s) and all(cell.job.time_s == time_s for cell in cells):
        took_s = [[_job_s(each) for each in own] for own in samples]
        what = f"Stage {first.job.stage}"
        if budgets_s := [cell.job.work.benchmark.budget_s for cell in cells if cell.job.work.benchmark]:
            timeouts_s = 2 * timeouts_s + max(budgets_s)  # a noisy day takes all of it
        finding, _ = _check_limit(what, "time", first.line("time"), time_s, took_s, timeouts_s)
        yield from filter(None, [finding])


def _alike_samples(job: Job, history: Mapping[str, Sequence[Sample]]) -> list[Sample]:
    """The job's earlier attempts with the same work and resources, whose times therefore apply."""
    return [sample for sample in history.get(job.name, ()) if _workload(sample.job) == _workload(job)]


def _workload(job: Job) -> object:
    asked = job.resources
    return [step.run for step in job.work.all_steps], job.work.tests, asked.cpus, asked.nodes, asked.gpus


def _step_s(sample: Sample, index: int) -> float | None:
    """How long a step took. For one that its timeout stopped, the least that it would have taken."""
    step = sample.job.work.steps[index]
    if sample.too_slow == step.name and sample.limit_s == step.timeout_s:
        return sample.limit_s
    return sample.passed_steps_s.get(step.name)


def _job_s(sample: Sample) -> float | None:
    if sample.too_slow and sample.limit_s == sample.job.time_s:
        return sample.limit_s - margin_s(sample.limit_s)
    return sample.total_s


def _check_limit(
    what: str, key: str, line: int, limit_s: float, by_cell: list[list[float | None]], floor_s: float
) -> tuple[Finding | None, float]:
    """A finding if a limit is too tight or too generous, and the limit to use: the proposal, or as it is.

    `by_cell` holds each cell's durations. No proposal is below `floor_s`.
    """
    took_s = [list(filter(None, own)) for own in by_cell]
    if len(slowest := max(took_s, key=lambda own: max(own, default=0))) < _MIN_RUNS:
        return None, limit_s
    longest_s = max(slowest)
    usable_s = limit_s - margin_s(limit_s) if key == "time" else limit_s
    if longest_s >= usable_s * _TIGHT_SHARE:
        rule, severity, needed_s = "tight-timeout", Severity.WARNING, max(longest_s * 1.5, floor_s)
    else:
        rule, severity = "wasteful-timeout", Severity.NOTE
        needed_s = max(longest_s * _HEADROOM, floor_s, _MIN_PROPOSAL_S)
        is_known = all(len(own) >= _MIN_RUNS for own in took_s)
        if not is_known or usable_s < max(longest_s * _WASTEFUL_FACTOR, needed_s + _MIN_WASTE_S):
            return None, limit_s
    proposal = with_margin(needed_s) if key == "time" else rounded_up(needed_s, 5 if needed_s < 60 else 60)
    message = (
        f"{what} took up to {format_duration(longest_s)} in its last {len(slowest)} runs, and its `{key}` is "
        f"{format_duration(limit_s)}; {proposal} would suit it."
    )
    why = "A slow day would fail it." if severity is Severity.WARNING else "Short jobs start sooner."
    finding = Finding(rule, severity, line, message, f"Set `{key}: {proposal}`. {why}", key=key)
    return finding, parse_duration(proposal) or limit_s
