"""Parses the jobs that squeue and sacct print. Their --json output is not used: it misreports exit codes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from sgate.cluster.scheduler import AllocationStatus, StepStatus
from sgate.cluster.slurm.states import OUT_OF_MEMORY, meaning_of
from sgate.model.scheduler import SchedulerState
from sgate.protocol import hostlist

SEPARATOR = "\x1f"  # Slurm does not escape its own "|", and reasons hold spaces and commas

# Without `--states=all` finished jobs are hidden, and with `--jobs` one unknown id fails the whole call.
QUEUE_COMMAND = ["squeue", "--me", "--all", "--noheader", "--states=all", "--format"]
QUEUE_COMMAND.append(SEPARATOR.join(["%i", "%T", "%P", "%N", "%r", "%Z"]))
ACCOUNTING_COMMAND = ["sacct", "--noheader", "--parsable2", f"--delimiter={SEPARATOR}", "--format"]
ACCOUNTING_COMMAND.append("JobIDRaw,State,Partition,NodeList,ExitCode,MaxRSS,Submit,WorkDir,JobName")

_SIGNALLED = ("RaisedSignal", "JobLaunchFailure")  # older releases give the second for a signal too
_MB_PER_UNIT = {"": 2**-20, "K": 2**-10, "M": 1, "G": 2**10, "T": 2**20}


def rows(text: str, width: int) -> Iterator[list[str]]:
    """The fields of each line that is a record, without whatever a site's wrappers print around them."""
    for line in text.split("\n"):
        fields = [field.strip() for field in line.split(SEPARATOR)]
        if len(fields) == width:
            yield fields


def parse_queue(text: str) -> list[AllocationStatus]:
    """The jobs in the output of QUEUE_COMMAND."""
    return [_status(*row) for row in rows(text, 6)]


def parse_accounting(text: str) -> list[AllocationStatus]:
    """The jobs in the output of ACCOUNTING_COMMAND, each with its steps' rows folded in."""
    jobs: list[AllocationStatus] = []
    for row_id, state, partition, nodes, code, rss, submitted, workdir, name in rows(text, 9):
        job_id, dot, step = row_id.partition(".")
        state = state.partition(" ")[0].rstrip("+")  # "CANCELLED by 0"
        if not dot:
            job = _status(job_id, state, partition, nodes, "", workdir)
            submitted_at = float(submitted) if submitted.isdecimal() else None
            jobs.append(replace(job, exit_code=exit_code(code), submitted_at=submitted_at))
        elif jobs and jobs[-1].id == job_id:
            job = jobs[-1]
            # A step that was killed for memory can leave its job COMPLETED, with exit code 0.
            if state == OUT_OF_MEMORY and job.state in ("COMPLETED", "FAILED"):
                job = replace(job, state=state, meaning=meaning_of(state))
            used_mb = max(job.memory_used_mb or 0, megabytes(rss)) or None
            steps = job.steps
            if re.fullmatch("[0-9]{1,9}", step):  # not the batch script's, nor `extern`
                steps += (StepStatus(int(step), name, state, meaning_of(state), megabytes(rss)),)
            jobs[-1] = replace(job, memory_used_mb=used_mb, steps=steps)
    return jobs


def without_revoked(jobs: list[AllocationStatus]) -> list[AllocationStatus]:
    """One record for each job of a federation: that of the cluster which runs it, if it has answered.

    Every other cluster lists the job as REVOKED, be it running or over.
    """
    best: dict[str, AllocationStatus] = {}
    for job in sorted(jobs, key=lambda job: (job.state == "REVOKED", job.meaning.waiting, _never(job))):
        best.setdefault(job.id, job)
    return [job for job in jobs if best[job.id] is job or not is_federated(job.id)]


def is_federated(number: str) -> bool:
    """Whether a job's id has the bits that say which cluster of a federation took it."""
    return number.isdecimal() and int(number) >= 1 << 26


def _never(job: AllocationStatus) -> bool:
    return job.meaning is SchedulerState.UNSCHEDULABLE


def _status(job: str, state: str, partition: str, nodes: str, reason: str, folder: str) -> AllocationStatus:
    token, reason = "/".join(folder.split("/")[-3:]), "" if reason == "None" else reason
    meaning = meaning_of(state, reason, partition)
    status = AllocationStatus(job, token, state, meaning, partition, node_names(nodes), reason)
    return replace(status, was_signalled=True) if reason.startswith(_SIGNALLED) else status


def node_names(text: str) -> tuple[str, ...]:
    """The names in a host list. A damaged one, perhaps another job's, is empty and spoils no answer."""
    try:
        return hostlist.expand(text)
    except ValueError:
        return ()


def exit_code(text: str) -> int | None:
    """Slurm's "CODE:SIGNAL" as a shell's exit code."""
    match = re.fullmatch(r"([0-9]{1,9}):([0-9]{1,9})", text)
    if not match:
        return None
    code, signal = map(int, match.groups())
    return 128 + signal if signal else code


def megabytes(text: str) -> int:
    """A size such as "1.5G" in MB, or 0 if it is unreadable."""
    match = re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]+)?)([KMGT]?)", text)
    return round(float(match[1]) * _MB_PER_UNIT[match[2]]) if match else 0
