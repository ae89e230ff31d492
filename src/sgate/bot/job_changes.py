"""The changes to a job's definition that may make it check less: all that are not known to be harmless."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from sgate.model.job import Job

_HARMLESS = {
    *("name", "stage", "line", "matrix", "kind", "backend"),  # how it is called and picked by flags
    *("cluster", "resources", "ulimits", "lock", "retries", "time_s", "queue_timeout_s", "silence_timeout_s"),
}
_JUDGED_APART = {"work", "when", "paths", "flaky_passes", "experiments", "reuse", "artifacts"}
_KEYS = {"env": "variables", "experiment_budget_s": "experiments"}


def changes(old: Job, new: Job, gone: Collection[str], needed: Collection[str]) -> list[str]:
    """`gone` are the jobs that are reported as no longer run, `needed` those that an existing job needs."""
    before, after = _checks(old, gone), _checks(new, gone)
    keys = [_KEYS.get(key, key) for key in before if before[key] != after[key]]
    # A needed job's artifacts land on top of the source of the jobs that need it.
    kept, keeps = set(old.work.artifacts), set(new.work.artifacts)
    if kept - keeps or (keeps - kept and new.name in needed):
        keys.append("artifacts")
    keys += [key for key in ("experiments", "reuse") if getattr(new, key) and not getattr(old, key)]
    found = [f"changes the {key} of the job" for key in dict.fromkeys(keys)]
    if old.resources.gpus and not new.resources.gpus:  # its tests would skip themselves
        found.append("takes all GPUs from the job")
    return found


def _checks(job: Job, gone: Collection[str]) -> dict[str, Any]:
    work = job.work
    fields = vars(job) | vars(work)
    fields["steps"] = [replace(step, name="", timeout_s=None) for step in work.steps]
    fields["tests"] = work.tests and replace(work.tests, shards=1, durations=None, waives=None)
    fields["needs"] = [need for need in job.needs if need.job not in gone]
    return {key: value for key, value in fields.items() if key not in _HARMLESS | _JUDGED_APART}
