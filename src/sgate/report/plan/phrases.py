"""The phrases that a plan has in common as text and as Markdown."""

from __future__ import annotations

import difflib
import math
from collections.abc import Sequence

from sgate.model.job import ALL_GPUS
from sgate.model.preview import ChangedValue, GpuHours, JobPreview, PipelineDiff, Preview, SharingForecast
from sgate.protocol.durations import format_duration
from sgate.report.formatting import counted, listed, local
from sgate.report.groups import grouped

_SOON_S = 30
_NAMED_JOBS = 8
_DIFFED_LINES = 2000  # beyond this difflib may take minutes


def size(preview: JobPreview) -> str:
    """What a job asks for, such as `2 nodes, 4 GPUs, 30m`."""
    wanted = preview.job.definition.resources
    parts = [
        counted(wanted.nodes, "node"),
        wanted.cpus and counted(wanted.cpus, "CPU"),
        wanted.memory_mb and f"{wanted.memory_mb} MB",
        wanted.gpus and ("all GPUs" if wanted.gpus == ALL_GPUS else counted(wanted.gpus, "GPU")),
        wanted.exclusive and "exclusive",
        preview.limit_s and format_duration(preview.limit_s),
    ]
    return ", ".join(str(part) for part in parts if part)


def answer(preview: JobPreview, now: float) -> str | None:
    """What the scheduler said of the job: when it would start, or why not. The local one says nothing."""
    if objection := preview.objection:
        return f"{objection.category.value}: {objection.summary} {objection.fix or ''}".strip()
    if not preview.starts_at:
        return None
    when = "at once" if preview.starts_at < now + _SOON_S else f"at {local(preview.starts_at)}"
    others = "".join(f"; another candidate is refused: {reason}" for reason in preview.refusals)
    return f"would start {when}, in partition {preview.partition}{others}"


def sharing(forecast: SharingForecast) -> str:
    """Whose allocation a job would run in, and why."""
    if forecast.obstacle:
        return f"its own, because of its `{forecast.obstacle}`"
    if not forecast.larger:
        return "its own, or the first of this run that has room for it"
    took = (
        f"it took {format_duration(forecast.duration_s)}"
        if forecast.duration_s is not None
        else "it is untimed"
    )
    if forecast.wait_s is None and not forecast.loan_s:
        return (
            f"that of {forecast.larger} only if the queue turns out long: {took}, and no wait is measured yet"
        )
    waits = "" if forecast.wait_s is None else f", and the queue's wait is {format_duration(forecast.wait_s)}"
    if not forecast.loan_s:
        return f"not that of {forecast.larger}, whose GPUs or nodes would idle: {took}{waits}"
    limit = f" for up to {format_duration(forecast.loan_s)}" if math.isfinite(forecast.loan_s) else ""
    return f"also that of {forecast.larger}{limit}, though GPUs or nodes would idle: {took}{waits}"


def benchmarks(preview: Preview) -> str | None:
    """What the benchmarks add to a run; None if it has none."""
    jobs = [each for each in preview.jobs if each.job.definition.work.benchmark]
    if not jobs:
        return None
    names = some_of([each.job.name for each in jobs])
    if not jobs[0].at_base:
        return f"Outside git there is no base, so the numbers of {names} would only be recorded."
    built = [each.job.name for each in preview.jobs if each.at_base and each not in jobs]
    needs = f" So {some_of(built)} would run at the base too, unless that can be reused." if built else ""
    return f"The base would be measured beside the change in {names}, after its own steps.{needs}"


def hours(value: float) -> str:
    if math.isinf(value):
        return "unbounded"
    return f"{value:.2f}".rstrip("0").rstrip(".") if not 0 < value < 0.01 else "under 0.01"


def cost(spent: GpuHours) -> str:
    if math.isinf(spent.worst):
        return "unbounded"
    once, worst = hours(spent.once), hours(spent.worst)
    return f"{once} if each job runs to its limit; at worst {worst}, with retries and experiments"


def why_unbounded(preview: Preview) -> str | None:
    """Which jobs have no bound on their GPU hours, and what to do; None if all have one."""
    jobs = [job for job in preview.jobs if math.isinf(job.gpu_hours.worst)]
    if not jobs:
        return None
    rest = math.fsum(job.gpu_hours.worst for job in preview.jobs if math.isfinite(job.gpu_hours.worst))
    return (
        f"No time limit, or no number of GPUs, is known for {some_of([job.job.name for job in jobs])}. "
        f"Set their time and gpus. The other jobs take at most {hours(rest)} GPU hours."
    )


def cost_changes(comparison: PipelineDiff) -> list[str]:
    """Sentences on how the change alters the worst-case GPU hours."""
    lines = [f"Worst-case GPU hours before a merge: {_cost_change(*comparison.pre_merge_hours)}."]
    if comparison.all_hours != comparison.pre_merge_hours:
        lines.append(f"With post-merge and manual jobs: {_cost_change(*comparison.all_hours)}.")
    return lines


def change_groups(comparison: PipelineDiff) -> list[tuple[str, list[str]]]:
    """A title and a diff for each thing that was changed. Jobs that changed alike share an entry."""
    groups = [("the pipeline", comparison.settings)] if comparison.settings else []
    for jobs in grouped(comparison.changed, lambda job: job.differences):
        groups.append((some_of([job.name for job in jobs]), jobs[0].differences))
    return [(title, [line for difference in alike for line in _diff(difference)]) for title, alike in groups]


def some_of(names: Sequence[str]) -> str:
    """The first few of these jobs' names, and the number of the rest."""
    return listed(names, _NAMED_JOBS)


def _cost_change(before: GpuHours, after: GpuHours) -> str:
    old, new = before.worst, after.worst
    if old == new:
        return f"still {hours(new)}"
    step = f" ({'+' if new > old else '-'}{hours(abs(new - old))})" if math.isfinite(new - old) else ""
    return f"from {hours(old)} to {hours(new)}{step}"


def _diff(difference: ChangedValue) -> list[str]:
    key, old, new = difference.key, _lines(difference.before), _lines(difference.after)
    if max(len(old), len(new)) == 1:
        return [f"- {key}: {line}" for line in old] + [f"+ {key}: {line}" for line in new]
    if max(len(old), len(new)) > _DIFFED_LINES:
        return [f"- {key}: ({len(old)} lines)", f"+ {key}: ({len(new)} lines)"]
    lines = list(difflib.unified_diff(old, new, n=1, lineterm=""))[3:]
    return [f"  {key}:", *("    ..." if line[0] == "@" else f"{line[0]}   {line[1:]}" for line in lines)]


def _lines(text: str | None) -> list[str]:
    return [] if text is None else text.removesuffix("\n").split("\n")
