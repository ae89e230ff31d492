"""What a run would do, as JSON."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from sgate.model.preview import (
    ChangedValue,
    GpuHours,
    JobPreview,
    PipelineDiff,
    Preview,
    SchedulePreview,
    SharingForecast,
)
from sgate.report.formatting import iso
from sgate.report.plan import phrases
from sgate.report.run.json import optional_verdict

_OF_BENCHMARK = ("run", "format", "file", "threshold", "budget_s", "metrics")


def plan_json(preview: Preview) -> dict[str, Any]:
    return {
        "schema": 1,
        "pipeline": preview.pipeline.name,
        "partial": preview.partial,
        "gpu_hours": _hours(preview.gpu_hours),
        "jobs": [_job(job) for job in preview.jobs],
        "left_out": [
            {"name": job.name, "state": job.state.value, "note": job.note} for job in preview.left_out
        ],
        "schedules": [_schedule(each) for each in preview.schedules],
        "changes": preview.comparison and _changes(preview.comparison),
    }


def _job(preview: JobPreview) -> dict[str, Any]:
    job = preview.job.definition
    return {
        "name": job.name,
        "stage": job.stage,
        "cluster": preview.job.cluster,
        "matrix": job.matrix,
        "needs": [need.job for need in job.needs],
        "setup": job.work.setup,
        "steps": [{"name": step.name, "run": step.run, "restart": step.restart} for step in job.work.steps],
        "benchmark": job.work.benchmark and {key: getattr(job.work.benchmark, key) for key in _OF_BENCHMARK},
        "allow_failure": preview.job.may_fail,
        "at_base": preview.at_base,
        "time_s": preview.limit_s,
        "gpu_hours": _hours(preview.gpu_hours),
        "partition": preview.partition,
        "expected_start": iso(preview.starts_at),
        "sharing": preview.sharing and _sharing(preview.sharing),
        "scripts": list(preview.scripts),
        "verdict": optional_verdict(preview.objection),
    }


def _schedule(preview: SchedulePreview) -> dict[str, Any]:
    return {
        "name": preview.schedule.name,
        "cron": preview.schedule.cron,
        "params": preview.schedule.params,
        "next": iso(preview.due),
        "jobs": list(preview.jobs),
    }


def _sharing(forecast: SharingForecast) -> dict[str, Any]:
    return {
        "shares": not forecast.obstacle,
        "duration_s": forecast.duration_s,
        "wait_s": forecast.wait_s,
        "holds_idle": bool(forecast.loan_s) if forecast.larger else None,
        "summary": phrases.sharing(forecast),
    }


def _changes(comparison: PipelineDiff) -> dict[str, Any]:
    totals = {"pre_merge": comparison.pre_merge_hours, "all": comparison.all_hours}
    return {
        "base": comparison.commit,
        "note": comparison.note,
        "pipeline": _differences(comparison.settings),
        "added": list(comparison.added),
        "removed": list(comparison.removed),
        "changed": [
            {"name": job.name, "differences": _differences(job.differences)} for job in comparison.changed
        ],
        "gpu_hours": {
            name: {"before": _hours(before), "after": _hours(after)}
            for name, (before, after) in totals.items()
        },
    }


def _differences(differences: Sequence[ChangedValue]) -> list[dict[str, str | None]]:
    return [{"key": each.key, "before": each.before, "after": each.after} for each in differences]


def _hours(hours: GpuHours) -> dict[str, float | None]:
    values = {"once": hours.once, "worst": hours.worst}
    return {name: round(value, 4) if math.isfinite(value) else None for name, value in values.items()}
