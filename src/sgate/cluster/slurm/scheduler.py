"""Implements the scheduler interface with sbatch, squeue, sacct, scancel, sinfo and scontrol."""

from __future__ import annotations

import contextlib
import math
import re
import time
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from sgate.cluster.scheduler import (
    AccountingDown,
    AllocationStatus,
    Enlarged,
    Forecast,
    Launch,
    NodeConstraints,
    Seat,
    Submission,
    SubmissionRefused,
    describe_queue_depth,
)
from sgate.cluster.slurm import fit, hidden, layout, placement, records, refusals, script, states
from sgate.cluster.transport.interface import NoAnswer, Transport
from sgate.host import commands, log_stream
from sgate.host.workdir import BATCH_VARIABLES
from sgate.model.job import Job, Resources
from sgate.model.scheduler import JobId
from sgate.model.site import ClusterSettings
from sgate.model.verdict import Category
from sgate.protocol.allocation import BINDS_TASKS, PREEMPTIBLE, Start
from sgate.protocol.environment import LOGIN_ACCESS
from sgate.protocol.layout import WorkDir

_LAYOUT_FRESH_S = 5
_CONFIG_FRESH_S = 3600
_MOST_ALTERNATIVES = 8
_MOST_SAMPLED = 32
_ARCHITECTURE = re.compile(r"^NodeName=(\S+) Arch=(\S+)", re.MULTILINE)
_JOB_ID = re.compile(r"^(?:Submitted batch job )?([0-9]+)(?:(?:;| on cluster )(\S+))?\s*$", re.MULTILINE)
_NO_ACCOUNTS = re.compile("accounting storage is disabled|sacct: command not found")
# Slurm 23.11 may lack --export-file. And with it, sbatch drops its own variables before it authenticates.
_EXPORT_FILE_FAILS = re.compile("option .{0,3}export-file|any sack sockets|Munge encode failed")
_CLUSTER_NAME = re.compile(r"^ClusterName\s*=\s*(\S+)", re.MULTILINE)
_PREEMPT_TYPE = re.compile(r"^PreemptType\s*=\s*preempt/(\w+)", re.MULTILINE)
_BINDS = re.compile(r"^TaskPlugin\s*=.*(affinity|cgroup)", re.MULTILINE)
_FORECAST = re.compile(r"to start at (\S+).* in partition (\S+)")


class Slurm:
    """The `Scheduler` for a Slurm cluster. It runs Slurm's commands on the login node."""

    query_gap_s = 1.0
    has_steps = True

    def __init__(self, transport: Transport, settings: ClusterSettings, workdir: WorkDir) -> None:
        self._transport, self._settings, self._workdir = transport, settings, workdir
        self._layout: placement.Layout = {}
        self._layout_read_at = -math.inf
        self._config, self._config_read_at = "", -math.inf
        self._doubts = states.Doubts()
        self._architectures: dict[str, str] = {}  # by node
        self._denied: set[str] = set()  # commands that are not run again: each refusal is logged as an attack
        self._prober = hidden.Prober(settings, self.forecast)
        self.keeps_accounts = True

    def place(self, job: Job, constraints: NodeConstraints) -> tuple[Submission, ...]:
        if re.search(r"[%\\\n]", str(self._workdir.root)):
            reason = f"Slurm would read the % or \\ in {self._workdir.root} as a pattern."
            fix = "Set another `workdir` in the site file."
            raise SubmissionRefused(Category.CONFIG, "cluster", reason, fix)
        known = self._layout_for(job, self._current_layout())
        try:
            if self._denied:
                submissions = self._prober.place(job, constraints, known)
            else:
                submissions = placement.place(job, constraints, self._settings, known)
        except SubmissionRefused as refusal:
            # Slurm has the last word: sinfo may leave nodes out, and a submit filter may route jobs.
            is_too_large = refusal.kind == placement.TOO_LARGE and not self._denied
            submissions = self._accepted_anyway(job, constraints) if is_too_large else ()
            if not submissions:
                raise
        if job.lock and len(submissions) > 1:  # competing submissions would wait for each other's lock
            return (min(submissions, key=self._expected_start),)
        return submissions

    def can_share(self, job: Job) -> bool:
        return fit.can_share(job)

    def enlarge(
        self, job: Job, submissions: tuple[Submission, ...], width: int, limit_s: float, at_once: bool
    ) -> Enlarged:
        return self._fitter(job).enlarge(job, submissions, width, limit_s, at_once)

    def seat(self, job: Job, like: str | None, asked_for: Resources, start: Start) -> Seat | None:
        try:
            return self._fitter(job, start.partition or "").seat(job, like, asked_for, start)
        except SubmissionRefused:  # submitting the job reports it
            return None

    def forecast(self, submission: Submission) -> Forecast:
        answer = self._run(["sbatch", "--test-only", *script.resource_options(submission)], b"#!/bin/sh\n")
        if answer.returncode:
            raise self._refusal(answer, submission)
        match = _FORECAST.search(answer.stderr.decode(errors="replace"))
        return Forecast(float(match[1]) if match[1].isdigit() else None, match[2]) if match else Forecast()

    def script(self, submission: Submission, launch: Launch) -> str:
        habits = {
            PREEMPTIBLE: self._may_preempt(submission),
            BINDS_TASKS: _BINDS.search(self._configuration()),
        }
        return script.batch_script(submission, launch, [name for name, holds in habits.items() if holds])

    def submit(self, submission: Submission, launch: Launch) -> str:
        argv = ["sbatch", "--parsable", *script.all_options(submission, launch)]
        text = self.script(submission, launch).encode()
        answer = self._run(argv, text)
        if answer.returncode and _EXPORT_FILE_FAILS.search(answer.error_text):
            argv = [word for word in argv if not word.startswith("--export-file=")]
            answer = self._transport.call(commands.run, argv, text, only=[*BATCH_VARIABLES, *LOGIN_ACCESS])
        if answer.returncode:
            raise self._refusal(answer, submission)
        ids = _JOB_ID.findall(answer.text)
        if not ids:
            raise NoAnswer(f"sbatch printed no job id: {answer.error_text}")
        number, cluster = ids[-1]
        return str(JobId(number, cluster if cluster and cluster != self.identity else ""))

    def queue(self, known_ids: list[str]) -> list[AllocationStatus]:
        jobs: list[AllocationStatus] = []
        known = _by_cluster(known_ids)
        for name in {"", *known}:
            text = self._output([*records.QUEUE_COMMAND, *_wherever(name, known.get(name, []), "--sibling")])
            jobs += _of_cluster(name, records.without_revoked(records.parse_queue(text)))
        return self._doubts.judge(jobs, time.monotonic(), self._enforces_accounts)

    def accounting(self, ids: list[str]) -> list[AllocationStatus]:
        jobs: list[AllocationStatus] = []
        for name, numbers in _by_cluster(ids).items():
            where = _wherever(name, numbers, "--federation")
            answer = self._run([*records.ACCOUNTING_COMMAND, f"--jobs={','.join(numbers)}", *where])
            if not answer.returncode:
                jobs += _of_cluster(name, records.without_revoked(records.parse_accounting(answer.text)))
            elif _NO_ACCOUNTS.search(answer.error_text):
                self.keeps_accounts = False
            else:
                raise AccountingDown(answer.error_text.splitlines()[-1])
        return jobs

    def cancel(self, jobs: list[AllocationStatus]) -> None:
        for name, numbers in _by_cluster([job.id for job in jobs]).items():
            self._output(["scancel", "--quiet", *_on_cluster(name), *numbers])

    def find_memory_kill(self, outputs: list[Path], job_id: str) -> str | None:
        was_killed = self._transport.call(log_stream.tells_of_memory_kill, outputs, job_id)
        return states.OUT_OF_MEMORY if was_killed else None

    def queue_depth(self, job: Job) -> dict[str, int]:
        return {} if self._hides_jobs else self._depths(job)[0]

    def explain_wait(self, job: Job) -> str:
        own, depths = self._depths(job)
        sentences = [describe_queue_depth({} if self._hides_jobs else own)]
        others = [name for name in depths if name and name not in own and self._layout[name].up]
        others.sort(key=depths.__getitem__)
        starts = {name: self._start_in(job, name) for name in others[:_MOST_ALTERNATIVES]}
        own_start = min((self._start_in(job, name) for name in own if name), default=0)
        soonest_first = sorted(starts, key=starts.__getitem__)
        if sooner := [name for name in soonest_first if starts[name] + 1 < own_start]:
            sentences.append(f"It would have started sooner in partition {' or '.join(sooner[:3])}.")
        return " ".join(sentences)

    def failed_nodes(self, nodes: tuple[str, ...], fresh_s: float = 0) -> tuple[str, ...]:
        known = (node for partition in self._current_layout(fresh_s).values() for node in partition.nodes)
        failed = {node.name for node in known if not node.in_service}
        return tuple(name for name in nodes if name in failed)

    def partition_nodes(self) -> dict[str, tuple[str, ...]]:
        partitions = self._current_layout().values()
        return {partition.name: partition.node_names for partition in partitions if partition.name}

    def enter_argv(self, job_id: str, node: str, terminal: bool) -> list[str]:
        number, cluster = JobId.parse(job_id)
        where = [*_on_cluster(cluster), f"--jobid={number}", f"--nodelist={node}", "--nodes=1", "--ntasks=1"]
        return ["srun", "--quiet", "--overlap", *where, *["--pty"] * terminal]

    def _may_preempt(self, submission: Submission) -> bool:
        """Whether other jobs may take this one's nodes. By QOS, that is not a matter of the partition."""
        match = _PREEMPT_TYPE.search(self._configuration())
        if not match or match[1] != "partition_prio":
            return bool(match and match[1] != "none")
        return any(name not in self._layout or self._layout[name].preempts for name in submission.hardware)

    def _depths(self, job: Job) -> tuple[dict[str, int], dict[str, int]]:
        """How many jobs wait in the job's partitions, and in all. It reads everyone's queue: ask seldom."""
        own = [name for submission in self.place(job, NodeConstraints()) for name in submission.hardware]
        waiting = self._output(["squeue", "--all", "--noheader", "--states=PENDING", "--format=%P"]).split()
        depths = {name: sum(name in names.split(",") for names in waiting) for name in self._layout}
        return {name: depths[name] for name in own}, depths

    def _accepted_anyway(self, job: Job, constraints: NodeConstraints) -> tuple[Submission, ...]:
        """The submissions that `sbatch --test-only` accepts although sinfo shows too few nodes for them."""
        with contextlib.suppress(SubmissionRefused):
            submissions = placement.place(job, constraints, self._settings, self._layout, count_nodes=False)
            return tuple(each for each in submissions if self._expected_start(each) < math.inf)
        return ()

    def _start_in(self, job: Job, partition: str) -> float:
        """When the job would start in another partition; infinity if never."""
        moved = replace(job, lock=None, resources=replace(job.resources, partitions=(partition,)))
        with contextlib.suppress(SubmissionRefused):
            if self._layout[partition].up:
                return min(map(self._expected_start, self.place(moved, NodeConstraints())))
        return math.inf

    def _expected_start(self, submission: Submission) -> float:
        try:
            return self.forecast(submission).starts_at or math.inf
        except SubmissionRefused:
            return math.inf

    def _refusal(self, answer: commands.Completed, submission: Submission) -> Exception:
        error = refusals.refusal(answer)
        # Slurm says the same of nodes that do not exist and of nodes that are drained just now.
        no_such_nodes = isinstance(error, SubmissionRefused) and error.kind == refusals.NO_SUCH_NODES
        if no_such_nodes and submission.short_of_nodes:
            reason = "The nodes that could run the job are down or drained."
            fix = "Wait, or list another `partition`."
            return SubmissionRefused(Category.CAPACITY, "nodes-down", reason, fix)
        return error

    def _current_layout(self, fresh_s: float = _LAYOUT_FRESH_S) -> placement.Layout:
        if time.monotonic() >= self._layout_read_at + fresh_s:
            if (partitions := self._unless_hidden(layout.PARTITIONS_COMMAND)) is None:
                self._layout = self._prober.partitions()
            else:
                self._layout = layout.parse_layout(partitions, self._unless_hidden(layout.NODES_COMMAND))
            self._layout_read_at = time.monotonic()
        return self._layout

    def _layout_for(self, job: Job, known: placement.Layout, *others: str) -> placement.Layout:
        """The layout, with the partitions that the job names if the site hides which there are."""
        if layout.PARTITIONS_COMMAND[0] in self._denied:
            self._layout = known = self._prober.partitions(*job.resources.partitions, *filter(None, others))
        return known

    def _unless_hidden(self, argv: list[str]) -> str | None:
        """What a query of the layout prints, or None if the site keeps that from this user."""
        if argv[0] not in self._denied:
            answer = self._run(argv)
            if answer.returncode == commands.NOT_FOUND:
                raise refusals.refusal(answer)
            if not hidden.is_denied(answer.stderr.decode(errors="replace")):
                return _text(answer)
            self._denied.add(argv[0])
        return None

    def _enforces_accounts(self) -> bool:
        return bool(re.search(r"^AccountingStorageEnforce\s*=.*assoc", self._configuration(), re.MULTILINE))

    @property
    def _hides_jobs(self) -> bool:
        return hidden.hides(self._configuration(), "jobs")

    @property
    def identity(self) -> str:
        """The cluster's name in slurm.conf."""
        match = _CLUSTER_NAME.search(self._configuration())
        return match[1] if match else ""

    def _configuration(self) -> str:
        # No cached_property: before Python 3.12, all clusters would wait for a silent one's lock.
        if time.monotonic() >= self._config_read_at + _CONFIG_FRESH_S:
            self._config = self._output(["scontrol", "show", "config"])
            self._config_read_at = time.monotonic()
        return self._config

    def _fitter(self, job: Job, *partitions: str) -> fit.Fitter:
        """It takes the layout as it was last read: the sizes of nodes seldom change."""
        defaults = layout.parse_defaults(self._configuration())
        known = self._layout_for(job, self._layout or self._current_layout(), *partitions)
        if self._denied:
            known = self._prober.with_devices(job, known)
        return fit.Fitter(self._settings, known, defaults, self._architectures_of)

    def _architectures_of(self, nodes: Collection[str]) -> set[str]:
        """The architectures of these nodes, or of a sample of many. A node that never came up has none."""
        names = sorted(nodes)[:: 1 + len(nodes) // _MOST_SAMPLED]
        if not self._denied and (unknown := [name for name in names if name not in self._architectures]):
            text = self._run(["scontrol", "--oneliner", "show", "node", ",".join(unknown)]).text
            self._architectures.update(_ARCHITECTURE.findall(text))
        return {self._architectures[name] for name in names if name in self._architectures}

    def _run(self, argv: list[str], stdin: bytes = b"") -> commands.Completed:
        return self._transport.call(commands.run, argv, stdin)

    def _output(self, argv: list[str]) -> str:
        return _text(self._run(argv))


def _text(answer: commands.Completed) -> str:
    if answer.returncode:
        raise NoAnswer(answer.error_text.splitlines()[-1])
    return answer.text


def _by_cluster(ids: list[str]) -> dict[str, list[str]]:
    numbers: dict[str, list[str]] = {}
    for number, cluster in map(JobId.parse, ids):
        numbers.setdefault(cluster, []).append(number)
    return numbers


def _of_cluster(name: str, jobs: list[AllocationStatus]) -> list[AllocationStatus]:
    return [replace(job, id=str(JobId(job.id, name))) for job in jobs] if name else jobs


def _wherever(name: str, numbers: list[str], option: str) -> list[str]:
    """The options that find these jobs. A job of a federation may run on any of its clusters."""
    return [option] if any(map(records.is_federated, numbers)) else _on_cluster(name)


def _on_cluster(name: str) -> list[str]:
    return [f"--clusters={name}"] if name else []
