"""Looks up any Slurm job, sgate's or not, for `sgate triage --job`: how it ended, and where its output is."""

from __future__ import annotations

import re
from pathlib import Path

from sgate.cluster.slurm import hidden, records
from sgate.cluster.transport.interface import NoAnswer, Transport
from sgate.host import commands, job_logs
from sgate.model.errors import InputError
from sgate.model.failure_facts import Facts
from sgate.protocol.durations import parse_duration
from sgate.protocol.layout import AllocationDir

_RECORDED = ("JobID", "JobIDRaw", "JobName", "User", "WorkDir", "Timelimit", "ReqMem", "SubmitLine")
_STILL_FINE = ("COMPLETED", "PENDING", "RUNNING", "COMPLETING", "CONFIGURING", "SUSPENDED")


def inspect_job(transport: Transport, job_id: str) -> tuple[Facts, list[Path]]:
    """The facts of a job's end, and the paths of its logs.

    The controller forgets a job after some minutes. Then only accounting is left to ask.
    """
    accounted = transport.call(commands.run, [*records.ACCOUNTING_COMMAND, f"--jobs={job_id}"])
    ended = [job for job in records.parse_accounting(accounted.text) if job.ended]
    # Of an array, the first task that failed.
    record = next((job for job in ended if job.state != "COMPLETED"), ended[0] if ended else None)
    shown = transport.call(commands.run, ["scontrol", "show", "job", record.id if record else job_id])
    if shown.returncode == commands.NOT_FOUND:
        raise InputError("Slurm's commands are not on PATH. Load them, or name a cluster with --cluster.")
    fields = _shown_fields(shown.text) or _recorded_fields(transport, record.id if record else job_id)
    if not fields:
        if not re.search(r"Invalid job id|Job \S+ not found", shown.error_text):
            raise NoAnswer(f"Slurm does not answer: {shown.error_text}")
        fix = "If its log is still there, give that instead."
        if hidden.hides(transport.call(commands.run, ["scontrol", "show", "config"]).text, "jobs"):
            fix = f"The cluster hides other users' jobs. {fix}"
        raise InputError(f"Slurm has no record of job {job_id}. {fix}")
    state = record.state if record else fields.get("JobState", "UNKNOWN")
    facts = Facts(
        failed=state not in (*_STILL_FINE, "UNKNOWN"),
        slurm_state=state,
        exit_code=(record.exit_code if record else records.exit_code(fields.get("ExitCode", ""))) or None,
        nodes=record.nodes if record else records.node_names(fields.get("NodeList", "")),
        limit_s=parse_duration(fields.get("TimeLimit", "")) if state == "TIMEOUT" else None,
        memory_used_mb=record.memory_used_mb if record else None,
        memory_limit_mb=records.megabytes(fields.get("MinMemoryNode", "")) or None,
    )
    workdir = Path(fields.get("WorkDir", "/"))
    if workdir.parent.name == ".allocations":
        return facts, transport.call(job_logs.attempt_logs, AllocationDir(workdir), fields["JobId"])
    names = [fields[key] for key in ("StdErr", "StdOut") if fields.get(key)] or ["slurm-%j.out"]
    return facts, list(dict.fromkeys(workdir / _filled(name, fields, facts.nodes) for name in names))


def _shown_fields(text: str) -> dict[str, str]:
    """The fields that `scontrol show job` printed; empty if it showed no job."""
    first_job = text.partition("\n\n")[0]
    fields = dict(re.findall(r"(?:^|\s)(\w+)=(\S*)", first_job))
    # These have a line each, since they may hold spaces.
    fields.update(re.findall(r"\b(JobName|WorkDir|StdOut|StdErr)=(.*)$", first_job, re.MULTILINE))
    return {**fields, "User": fields.get("UserId", "").partition("(")[0]} if "JobId" in fields else {}


def _recorded_fields(transport: Transport, job_id: str) -> dict[str, str]:
    """The fields of `_shown_fields`, from accounting. Before Slurm 24.05, that has no output paths."""
    sacct = ["sacct", "--noheader", "--parsable2", f"--delimiter={records.SEPARATOR}", f"--jobs={job_id}"]
    answer = transport.call(commands.run, [*sacct, "--allocations", f"--format={','.join(_RECORDED)}"])
    row = next(records.rows(answer.text, len(_RECORDED)), None)
    if not row:
        return {}
    shown_id, raw_id, name, user, workdir, limit, memory, submit_line = row
    array, _, task = shown_id.partition("_")
    answer = transport.call(commands.run, [*sacct, "--allocations", "--format=StdOut,StdErr"])
    output, errors = next(records.rows(answer.text, 2), ("", ""))
    if not output:
        script = transport.call(commands.run, ["sacct", f"--jobs={job_id}", "--batch-script"]).text
        options = " ".join([*re.findall(r"^#SBATCH (.*)", script, re.MULTILINE), submit_line])
        output, errors = _option(options, "--output", "-o"), _option(options, "--error", "-e")
    return {
        "JobId": raw_id,
        "ArrayJobId": array,
        "ArrayTaskId": task,
        "JobName": name,
        "User": user,
        "WorkDir": workdir,
        "TimeLimit": limit,
        "MinMemoryNode": memory,
        "StdOut": output or ("slurm-%A_%a.out" if task else "slurm-%j.out"),
        "StdErr": errors,
    }


def _option(options: str, long: str, short: str) -> str:
    """The last value of an sbatch option in a command line."""
    pattern = rf"(?:^| )(?:{long}[= ]|{short} ?)([^\s'\"]+|'[^']*'|\"[^\"]*\")"
    values = re.findall(pattern, options.partition("--wrap")[0])
    return values[-1].strip("'\"") if values else ""


def _filled(pattern: str, fields: dict[str, str], nodes: tuple[str, ...]) -> str:
    """A filename pattern of sbatch, with its % symbols filled in."""
    values = {
        "j": fields["JobId"],
        "J": fields["JobId"],
        "A": fields.get("ArrayJobId", fields["JobId"]),
        "a": fields.get("ArrayTaskId") or "4294967294",
        "b": (fields.get("ArrayTaskId") or "4294967294")[-1],
        "x": fields.get("JobName", ""),
        "u": fields["User"],
        "N": nodes[0] if nodes else "",
        "n": "0",
        "t": "0",
        "s": "batch",
        "%": "%",
    }

    def value(match: re.Match[str]) -> str:
        text = values.get(match[2], match[0])
        return text.zfill(int(match[1] or 0)) if text.isdigit() else text

    return re.sub(r"%([0-9]?)(.)", value, pattern)
