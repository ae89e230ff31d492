"""Gathers the evidence on an attempt that has ended, for `policy.verdict` to decide on."""

from __future__ import annotations

import contextlib
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from sgate.cluster.scheduler import SubmissionRefused
from sgate.cluster.slurm.states import OUT_OF_MEMORY
from sgate.engine.clusters import UNAVAILABLE
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.scripts import Scripts
from sgate.engine.policy import own_kill
from sgate.engine.policy.attempt import Sighting
from sgate.engine.policy.ending import MEMORY_IN_DOUBT, ending_of
from sgate.engine.policy.submodules import with_missing_submodule
from sgate.engine.policy.verdict import AttemptEvidence, Decision, Missing, as_ended, decide, exit_code, known
from sgate.host import log_stream
from sgate.model.allocation import Allocation
from sgate.model.errors import SgateError
from sgate.model.failure_facts import Facts
from sgate.model.run import Attempt
from sgate.model.scheduler import JobId
from sgate.model.submodules import FETCHES_SUBMODULES, MissingSubmodule
from sgate.model.verdict import Category, Verdict
from sgate.protocol import full_disk
from sgate.protocol.blobs import Blobs
from sgate.protocol.log_format import MEMORY_KILL_TAG, TESTS_TAG
from sgate.protocol.result import Cause
from sgate.protocol.work import Work

_STOPS: dict[Cause, Literal["silence", "step-timeout", "time-limit"]] = {
    Cause.SILENCE: "silence",
    Cause.STEP_TIMEOUT: "step-timeout",
    Cause.TIME_LIMIT: "time-limit",
}


def gather_and_decide(context: RunContext, attempt: Attempt, seen: Sighting) -> Decision:
    """Look up each piece of evidence that the policy asks for, until it decides. This changes nothing."""
    cluster, now = context.state.jobs[attempt.job].cluster, context.clock()
    is_shard = bool(context.state.jobs[attempt.job].definition.work.tests or attempt.experiment)
    killer = _own_kill(context, attempt) if own_kill.is_possible(attempt) else None
    ending = ending_of(attempt, seen.allocation, seen.of_allocation.record, is_shard)
    attempt = replace(attempt, scheduler_state=ending.name, allocation_state=ending.state)
    queue = () if ending.shared else seen.of_allocation.queue
    queued = next((job for job in queue if job.number == attempt.job_id), None)
    steps = attempt.result.steps if attempt.result else ()
    saw_kill = any(step.name == MEMORY_KILL_TAG and not step.passed for step in steps)
    evidence = AttemptEvidence(cluster, now, ending.record, queued, saw_kill, ending.shared, ending.cut_short)
    tries = context.state.attempts[attempt.job]
    earlier = tuple(each for each in tries if each.shard == attempt.shard and each.number < attempt.number)
    evidence = replace(evidence, earlier=earlier, retries=context.state.jobs[attempt.job].definition.retries)
    evidence = replace(evidence, own_kill=killer)
    while isinstance(decision := decide(attempt, evidence), Missing):
        evidence = _look_up(decision, context, attempt, seen.allocation, evidence)
    return decision


def _own_kill(context: RunContext, attempt: Attempt) -> str | None:
    """A command that would kill the runner, in the step during which that ended or in its scripts."""
    work = context.state.jobs[attempt.job].definition.work
    name = attempt.failure.step if attempt.failure else attempt.step
    if name == "runner":  # it noticed the signal only after the last step
        name = attempt.step
    commands = [step.run for step in work.all_steps if step.run and step.name == name]
    if work.tests and name == TESTS_TAG:
        commands += [work.tests.args, work.tests.launcher or "", "conftest.py"]
    if not commands:
        return None
    scripts = Scripts(Blobs(context.store.home.work.blobs), context.state.run.snapshot.tree)
    is_step = attempt.end and not attempt.end.in_batch
    return own_kill.find(scripts.of(commands), attempt.folder if is_step else "")


def _look_up(
    missing: Missing,
    context: RunContext,
    attempt: Attempt,
    allocation: Allocation | None,
    evidence: AttemptEvidence,
) -> AttemptEvidence:
    """The evidence with one more field filled in, from the cluster."""
    cluster, folder = context.cluster_of(attempt.job), attempt.paths
    ids = [attempt.job_id] if attempt.job_id else [JobId.parse(job_id).number for job_id in attempt.job_ids]
    own = list(map(folder.scheduler_output, ids))
    of_batch = (
        [path for path in map(allocation.paths.scheduler_output, ids) if path not in own]
        if allocation
        else []
    )
    match missing:
        case Missing.MEMORY_KILL:
            find = partial(cluster.scheduler.find_memory_kill, job_id=attempt.job_id or "")
            state = find([*own, folder.log, *([] if evidence.shared else of_batch)])
            doubt = (
                MEMORY_IN_DOUBT
                if evidence.shared and not (state or attempt.failure) and find(of_batch)
                else None
            )
            return replace(evidence, memory_kill=state or "", cut_short=doubt or evidence.cut_short)
        case Missing.LOG:
            return replace(evidence, log=_triage(context, as_ended(attempt, evidence), evidence))
        case Missing.SCHEDULER_OUTPUT:
            paths = own if evidence.shared else [*of_batch, *own]
            ends = (cluster.call(log_stream.read_end, path) for path in paths)
            return replace(evidence, scheduler_output="".join(ends))
        case Missing.FULL_DISK:
            with contextlib.suppress(OSError):
                taken = folder.root if context.state.jobs[attempt.job].is_compared else folder.workspace
                disk = cluster.call(full_disk.measure, taken) if attempt.folder else None
                return replace(evidence, full_disk=disk or False)
            return replace(evidence, full_disk=False)
        case Missing.FAILED_NODES:
            return replace(evidence, failed_nodes=cluster.scheduler.failed_nodes(attempt.nodes))
        case Missing.WHY_WAITING:
            job = context.state.jobs[attempt.job].definition
            with contextlib.suppress(SubmissionRefused, *UNAVAILABLE):
                return replace(evidence, why_waiting=cluster.scheduler.explain_wait(job))
            return replace(evidence, why_waiting="")


def _triage(context: RunContext, attempt: Attempt, evidence: AttemptEvidence) -> Verdict:
    """Triage the attempt's log, with the facts that the runner and the scheduler add to it."""
    from sgate.engine.logs.triage import triage_log  # a run without failures never needs these

    result, failure, job = attempt.result, attempt.failure, context.state.jobs[attempt.job].definition
    blobs, source = Blobs(context.store.home.work.blobs), context.state.run.snapshot.tree
    # A memory kill that the runner saw counts as one that Slurm recorded.
    killed_as = attempt.scheduler_state if attempt.was_killed else None
    slurm_state = OUT_OF_MEMORY if evidence.runner_saw_memory_kill else killed_as
    facts = Facts(
        failed=True,
        slurm_state=slurm_state,
        exit_code=exit_code(attempt, evidence),
        nodes=attempt.nodes,
        step=failure.step if failure else None,
        stopped_for=_STOPS.get(failure.cause) if failure else None,
        limit_s=failure.limit_s if failure else None,
        memory_used_mb=_peak_mb(attempt, evidence, job.resources.memory_mb, slurm_state == OUT_OF_MEMORY),
        memory_limit_mb=job.resources.memory_mb or None,
        failed_tests=result.tests.failed if result and result.tests else (),
        may_guess=False,  # the category decides on experiments, blame and the merge queue
        has_services=bool(job.work.services),
        script=_script_of(job.work, failure.step if failure else None, blobs, source),
    )
    cluster, log = context.cluster_of(attempt.job), attempt.paths.log
    if cluster.call(log_stream.is_replaced, log):
        return known(Category.UNKNOWN, "log-replaced", "The job put a link in the place of its log.")
    verdict = triage_log(cluster, log, context.catalogue, facts, of_attempt=True)
    return with_missing_submodule(verdict, _missing_submodules(context, attempt))


def _missing_submodules(context: RunContext, attempt: Attempt) -> list[MissingSubmodule]:
    """The submodules that an attempt on the run's own source lacked, and that its steps do not fetch."""
    from sgate.source.linked.missing import missing_submodules

    run, job = context.state.run, context.state.jobs[attempt.job]
    if attempt.experiment or job.for_base or run.bisection:
        return []
    with contextlib.suppress(SgateError, OSError):  # the checkout may be gone by now
        if missing := missing_submodules(Path(run.snapshot.root), run.revision.base):
            scripts = Scripts(Blobs(context.store.home.work.blobs), run.snapshot.tree)
            commands = [step.run for step in job.definition.work.all_steps if step.run]
            return [] if FETCHES_SUBMODULES.search(scripts.of(commands)) else missing
    return []


def _peak_mb(attempt: Attempt, evidence: AttemptEvidence, limit_mb: int | None, killed: bool) -> int | None:
    """The most memory that the attempt used. None if the peak that killed it was likely missed.

    Slurm samples seldom, and the runner sees only one node.
    """
    peak_mb = max((each and each.memory_used_mb) or 0 for each in (evidence.record, attempt.result))
    missed = peak_mb < limit_mb / 2 if limit_mb else not attempt.result or len(attempt.nodes) > 1
    return None if missed and killed else peak_mb or None


def _script_of(work: Work, step_name: str | None, blobs: Blobs, source: str) -> str:
    """The step's command, the source's scripts that it leads to, and the job's variables that these use."""
    step = next((each for each in work.all_steps if each.name == step_name), None)
    if not step or not step.run:
        return ""
    script = Scripts(blobs, source).of([step.run])
    words = set(re.findall(r"\w+", script))
    variables = {**work.env, **step.env}
    return "\n".join([script, *(f"{name}={value}" for name, value in variables.items() if name in words)])
