"""What a run would do, as text."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from sgate.model.preview import JobPreview, PipelineDiff, Preview, SchedulePreview
from sgate.protocol.durations import format_duration
from sgate.protocol.work import Service, Step, Work
from sgate.report.formatting import counted, indented, iso, plain
from sgate.report.groups import grouped, name_ranges
from sgate.report.plan import phrases


def plan_text(preview: Preview, now: float) -> str:
    lines = []
    for alike in alike_jobs(preview.jobs, now):
        lines += [f"{title(alike)}, on cluster {alike[0].job.cluster}", *job_details(alike[0], now), ""]
    for left in grouped(preview.left_out, lambda job: (job.definition.stage, job.state, job.note)):
        lines += [f"{_names(job.name for job in left)}: {left[0].state.value} ({left[0].note})", ""]
    for schedule in preview.schedules:
        lines += [*_schedule(schedule), ""]
    if preview.comparison:
        lines += [*_changes(preview.comparison), ""]
    lines.append(f"GPU hours: {phrases.cost(preview.gpu_hours)}.")
    lines += filter(None, [phrases.why_unbounded(preview), phrases.benchmarks(preview)])
    if refused := [job.job.name for job in preview.jobs if job.objection]:
        lines.append(f"The cluster did not accept {phrases.some_of(refused)}.")
    jobs = counted(len(preview.jobs), "job")
    lines.append(f"{preview.pipeline.name} would run {jobs}. Nothing was submitted.")
    return "\n".join(map(plain, lines))


def alike_jobs(jobs: Iterable[JobPreview], now: float) -> list[list[JobPreview]]:
    """The jobs in groups of one stage whose details differ in no more than their names and durations."""

    def likeness(each: JobPreview) -> Hashable:
        scripts = tuple(re.sub(rf"(?m)-{re.escape(each.job.name)}$", "", text) for text in each.scripts)
        sharing = each.sharing and replace(each.sharing, duration_s=None, loan_s=bool(each.sharing.loan_s))
        details = job_details(replace(each, scripts=scripts, sharing=sharing), now)
        return each.job.definition.stage, each.job.cluster, *details

    return grouped(jobs, likeness)


def title(alike: Sequence[JobPreview]) -> str:
    """The names of a group of jobs, whose first stands for all."""
    names = _names(each.job.name for each in alike)
    return f"{names} ({len(alike)} jobs, each like the first)" if len(alike) > 1 else names


def _names(names: Iterable[str]) -> str:
    return ", ".join(name_ranges(names))


def job_details(preview: JobPreview, now: float) -> list[str]:
    """The indented lines that describe one job: its resources, steps and batch scripts."""
    job = preview.job.definition
    lines = [f"needs: {_names(need.job for need in job.needs)}"] if job.needs else []
    lines.append(f"asks for: {phrases.size(preview)}")
    if preview.job.may_fail:
        lines.append("allow_failure: its failure does not fail the run")
    elif job.allow_failure:
        lines.append("allow_failure: does not apply, because a required job needs this one")
    if job.resources.gpus:
        lines.append(f"GPU hours: {phrases.cost(preview.gpu_hours)}")
    if answer := phrases.answer(preview, now):
        lines.append(answer if preview.objection else f"sbatch --test-only: {answer}")
    if preview.sharing:
        lines.append(f"allocation: {phrases.sharing(preview.sharing)}")
    if job.work.image:
        lines.append(f"image: {job.work.image}")
    if job.secrets:
        lines.append(f"secrets: {', '.join(job.secrets)}")
    lines += _commands(job.work)
    for script in preview.scripts:
        lines += ["batch script:", *indented(script)]
    return indented("\n".join(lines))


def _commands(work: Work) -> list[str]:
    lines = []
    for check in work.preflight or ():
        lines += [f"preflight {check.name}:", *indented(check.run)] if check.run else []
    if work.setup:
        lines += ["setup:", *indented(work.setup)]
    for service in work.services:
        lines += [f"service {service.name}{_terms(service)}:", *indented(service.run)]
    for step in work.steps:
        lines += [f"step {step.name}{_terms(step)}:", *indented(step.run or f"restart {step.restart}")]
    if tests := work.tests:
        lines.append(f"tests: {tests.runner} {tests.args}, in up to {counted(tests.shards, 'shard')}")
    return lines + _benchmark(work)


def _benchmark(work: Work) -> list[str]:
    if not (benchmark := work.benchmark):
        return []
    metrics = f"the metrics {', '.join(benchmark.metrics)}" if benchmark.metrics else "any metric"
    budget = format_duration(benchmark.budget_s)
    return [
        f"benchmark{_terms(work.all_steps[-1])}:",
        *indented(benchmark.run),
        f"reads: {benchmark.format} from {benchmark.file or 'the standard output'}, for up to {budget}",
        f"fails: on a loss of over {benchmark.threshold * 100:g}% in {metrics}",
    ]


def _schedule(preview: SchedulePreview) -> list[str]:
    schedule = preview.schedule
    lines = [f"schedule {schedule.name}: {schedule.cron}, next at {iso(preview.due)}"]
    lines += [f"  parameter {name}={value}" for name, value in schedule.params.items()]
    return [*lines, f"  runs {phrases.some_of(preview.jobs)}"]


def _terms(command: Step | Service) -> str:
    terms = {"node": command.node, "ranks": command.ranks, "mpi": command.mpi, "image": command.image}
    if isinstance(command, Step):
        terms["timeout"] = format_duration(command.timeout_s) if command.timeout_s else None
    else:
        if command.nodes:
            terms["node"], terms["nodes"] = None, " ".join(map(str, command.nodes))
        terms["gpus"] = None if command.gpus is None else str(command.gpus)
    words = [f"{key} {value}" for key, value in terms.items() if value]
    words += ["always"] * (isinstance(command, Step) and command.always) + ["no setup"] * (not command.setup)
    return f" ({', '.join(words)})" if words else ""


def _changes(comparison: PipelineDiff) -> list[str]:
    since = f"since {comparison.ref} ({comparison.commit[:10]})"
    if not comparison.differs:
        return [f"The pipeline has not changed {since}."]
    lines = list(filter(None, [comparison.note]))
    lines += [f"added {name}" for name in name_ranges(comparison.added)]
    lines += [f"removed {name}" for name in name_ranges(comparison.removed)]
    for what, diff in phrases.change_groups(comparison):
        lines += [f"changed {what}", *(f"  {line}" for line in diff)]
    return [f"Changes {since}:", *(f"  {line}" for line in (*lines, *phrases.cost_changes(comparison)))]
