"""A job's artifacts in words and as JSON, and their names in a form that is safe to show."""

from __future__ import annotations

import os
import re
from typing import Any

from sgate.model.run import JobRun, RunView
from sgate.protocol.artifacts import Artifact
from sgate.report.formatting import listed, plain, size_text

_MOST_JOBS_NAMED = 5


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
    names = listed([job.name for job in jobs], _MOST_JOBS_NAMED) + f" ({amount})" * (len(known) == len(jobs))
    return [plain(f"Artifacts of {names}: fetch them with `sgate artifacts {view.run.id} --to DIR`.")]
