"""A job's artifacts in words and as JSON, and their names in a form that is safe to show."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sgate.model.run import JobRun, RunView
from sgate.protocol.artifacts import Artifact
from sgate.report.formatting import listed, plain, size_text

MOST_NAMED = 5  # of the jobs or files in one message


def escaped(path: str) -> str:
    r"""A path with `\xNN` for each byte that cannot be shown, and its backslashes doubled."""
    if path.isprintable():
        return path.replace("\\", "\\\\")
    return "".join(
        escaped(char) if char.isprintable() else "".join(f"\\x{byte:02x}" for byte in os.fsencode(char))
        for char in path
    )


def unescaped(text: str) -> str:
    """The path that `escaped` wrote so."""
    escape = re.compile(rb"\\\\|\\x([0-9a-f]{2})")
    return os.fsdecode(escape.sub(lambda found: bytes([int(found[1] or b"5c", 16)]), os.fsencode(text)))


def amount_text(count: int, size_bytes: int) -> str:
    return f"{count:,} file{'s' * (count != 1)}, {size_text(size_bytes)}"


def removed_text(run_id: int) -> str:
    return f"sgate gc has removed the artifacts of run {run_id}."


def artifact_json(artifact: Artifact) -> dict[str, Any]:
    return {"path": artifact.path, "size_bytes": artifact.size_bytes, "link": artifact.link}


def job_artifacts_json(view: RunView, job: JobRun) -> dict[str, Any]:
    """The fields of a job's JSON that tell of its artifacts."""
    summary, is_kept = job.artifacts, bool(view.artifact_trees(job))
    totals = {
        "count": summary.count if summary else None,
        "size_bytes": summary.size_bytes if summary else None,
        "removed": view.collected,
    }
    files = summary.first if summary and not view.collected else ()
    return {"artifacts": list(map(artifact_json, files)), "artifact_totals": totals if is_kept else None}


def jobs_with_artifacts(view: RunView) -> list[JobRun]:
    return [job for job in view.own_jobs if view.artifact_trees(job)]


def artifacts_note(view: RunView) -> list[str]:
    """The line of a run's report that tells how to get its artifacts, if it has any."""
    if not (jobs := jobs_with_artifacts(view)):
        return []
    if view.collected:
        return [removed_text(view.run.id)]
    known = [job.artifacts for job in jobs if job.artifacts]
    amount = amount_text(sum(each.count for each in known), sum(each.size_bytes for each in known))
    names = listed([job.name for job in jobs], MOST_NAMED) + f" ({amount})" * (len(known) == len(jobs))
    return [plain(f"Artifacts of {names}: fetch them with `sgate artifacts {view.run.id} --to DIR`.")]


def _amount(artifacts: Sequence[Artifact]) -> str:
    return amount_text(len(artifacts), sum(each.size_bytes for each in artifacts))


def list_text(found: dict[str, tuple[Artifact, ...]]) -> str:
    lines = []
    for job, artifacts in found.items():
        lines.append(f"{job}: {_amount(artifacts)}")
        for each in artifacts:
            size, target = (size_text(each.size_bytes), "") if not each.link else ("link", f" -> {each.link}")
            lines.append(f"{size:>10}  {escaped(each.path + target)}")
    return "\n".join(lines)


def fetched_text(found: dict[str, tuple[Artifact, ...]], root: Path, is_one_job: bool) -> str:
    return "\n".join(
        f"{job}: {_amount(artifacts)}, in {root if is_one_job else root / job}"
        for job, artifacts in found.items()
    )


def why_none(view: RunView, jobs: Sequence[JobRun], attempt: int | None) -> str:
    whose = f"Job {jobs[0].name} of run {view.run.id}" if len(jobs) == 1 else f"Run {view.run.id}"
    if not any(job.definition.work.artifacts for job in jobs):
        return f"{whose} has no artifacts. A stage keeps the files that its `artifacts` names."
    text = f"{whose} has kept no artifacts{f' in attempt {attempt}' if attempt else ''}."
    others = [
        f"`sgate artifacts {view.run.id} {job.name} --attempt {each.number}`"
        for job in jobs
        for each in view.attempts[job.name]
        if view.artifact_trees(job, each.number) and not view.collected
    ]
    return f"{text} For what single attempts kept: {listed(others, MOST_NAMED)}." if others else text
