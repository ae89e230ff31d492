"""Jobs as squeue and sacct print them. Their --json output is not used: it misreports exit codes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from sgate.cluster.scheduler import AllocationStatus
from sgate.protocol import hostlist

SEPARATOR = "\x1f"  # Slurm does not escape its own "|", and reasons hold spaces and commas

# Without `--states=all` finished jobs are hidden, and with `--jobs` one unknown id fails the whole call.
QUEUE_COMMAND = ["squeue", "--me", "--all", "--noheader", "--states=all", "--format"]
QUEUE_COMMAND.append(SEPARATOR.join(["%i", "%T", "%P", "%N", "%r", "%Z"]))
ACCOUNTING_COMMAND = ["sacct", "--noheader", "--parsable2", f"--delimiter={SEPARATOR}", "--format"]
ACCOUNTING_COMMAND.append("JobIDRaw,State,Partition,NodeList,ExitCode,MaxRSS,Submit,WorkDir")

_MB_PER_UNIT = {"": 2**-20, "K": 2**-10, "M": 1, "G": 2**10, "T": 2**20}


def rows(text: str, width: int) -> Iterator[list[str]]:
    """The lines that are records, without whatever a site's wrappers print around them."""
    for line in text.split("\n"):
        fields = [field.strip() for field in line.split(SEPARATOR)]
        if len(fields) == width:
            yield fields


def parse_queue(text: str) -> list[AllocationStatus]:
    return [
        AllocationStatus(job_id, _token(workdir), state, partition, node_names(nodes), _reason(reason))
        for job_id, state, partition, nodes, reason, workdir in rows(text, 6)
    ]


def parse_accounting(text: str) -> list[AllocationStatus]:
    """One record a job, which also tells what its steps' rows say."""
    jobs: list[AllocationStatus] = []
    for row_id, state, partition, nodes, code, rss, submitted, workdir in rows(text, 8):
        job_id, dot, _ = row_id.partition(".")
        state = state.partition(" ")[0].rstrip("+")  # "CANCELLED by 0"
        if not dot:
            job = AllocationStatus(job_id, _token(workdir), state, partition, node_names(nodes))
            submitted_at = float(submitted) if submitted.isdecimal() else None
            jobs.append(replace(job, exit_code=exit_code(code), submitted_at=submitted_at))
        elif jobs and jobs[-1].id == job_id:
            job = jobs[-1]
            # A step that was killed for memory can leave its job COMPLETED, with exit code 0.
            starved = state == "OUT_OF_MEMORY" and job.state in ("COMPLETED", "FAILED")
            used_mb = max(job.memory_used_mb or 0, megabytes(rss)) or None
            jobs[-1] = replace(job, state=state if starved else job.state, memory_used_mb=used_mb)
    return jobs


def node_names(text: str) -> tuple[str, ...]:
    """One damaged row, perhaps of another job, must not spoil the whole answer."""
    try:
        return hostlist.expand(text)
    except ValueError:
        return ()


def _token(workdir: str) -> str:
    return "/".join(workdir.split("/")[-3:])


def _reason(text: str) -> str:
    return "" if text == "None" else text


def exit_code(text: str) -> int | None:
    match = re.fullmatch(r"([0-9]{1,9}):([0-9]{1,9})", text)
    if not match:
        return None
    code, signal = map(int, match.groups())
    return 128 + signal if signal else code


def megabytes(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]+)?)([KMGT]?)", text)
    return round(float(match[1]) * _MB_PER_UNIT[match[2]]) if match else 0
