"""A probe as a job of the run: adds it with its builds, starts and retries it, and reads how it ended.

A build of commit 1a2b3c4d5e is named `build@1a2b3c4d5e`, and the run's third probe `test@1a2b3c4d5e-p3`.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from sgate.engine.loop.benchmarks import why_unlike
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.experiments.installs import installed_by
from sgate.engine.loop.sources import BaseUnusable, RevisionSource, Sources
from sgate.engine.loop.state import RunState
from sgate.engine.plan.permissions import permissions_of
from sgate.engine.policy.bisect.slowdown import losses_in
from sgate.engine.policy.probing.attempts import Again, next_move, trials_in
from sgate.engine.policy.probing.reading import shortened
from sgate.model.errors import InputError, SgateError
from sgate.model.experiments import Arm, ExperimentRequest
from sgate.model.job import Job, all_needs, name_at, name_in_file
from sgate.model.probing import EndedProbe, Pairing, ProbeEnd, ProbeOrder
from sgate.model.run import Attempt, JobRun, Purpose, State
from sgate.model.verdict import Confidence
from sgate.protocol.benchmarks.records import BENCHMARK_TAG
from sgate.protocol.testing.records import TestStatus
from sgate.source.linked.content import HostDown

_NODES_FRESH_S = 30


def add_probe(context: RunContext, sources: Sources, order: ProbeOrder) -> str:
    """Add a probe's job, and those that it needs, as the commit defines them. Returns the job's name.

    Raises SgateError or OSError for trouble that is not the commit's own, and may pass.
    """
    state = context.state
    at_bad, source = state.jobs[order.job], sources.of(state.run.revision.at(order.commit))
    name = f"{name_at(order.job, order.commit)}-p{1 + sum(bool(job.probe) for job in state.jobs.values())}"
    untried = replace(at_bad.definition, name=name, needs=())
    job = JobRun(untried, at_bad.cluster, for_base=True, base_commit=order.commit, probe=order)
    try:
        own_name, end, why = _counterpart(state, source, at_bad.definition)
        if state.run.trigger.by_server and (path := installed_in(state)):
            own_name, end, why = None, ProbeEnd.FAULT, f"it installs {path}, which other runs may be using"
        if own_name and order.pairing and not source.definitions[own_name].work.benchmark:
            own_name, end, why = None, ProbeEnd.UNTESTABLE, "it lacks this benchmark"
        if own_name and source.tree and (not order.pairing or _base_of(state, sources, order).tree):
            definition = source.add_needs(own_name, lambda need: _build_name(state, need, order))
            permissions = permissions_of(context.clusters.site, state.run.trigger, state.run.cluster_flag)
            cluster = context.clusters[permissions.cluster_for(definition)].name
            job = replace(job, definition=_as_probe(state, definition, name), cluster=cluster)
    except HostDown:
        raise
    except InputError as error:
        own_name, end, why = (
            None,
            ProbeEnd.UNTESTABLE,
            f"it cannot be set up ({' '.join(str(error).split())})",
        )
    state.put_job(job if own_name else _untried(job, end, why))
    return name


def start_probe(context: RunContext, sources: Sources, job: JobRun) -> None:
    """Add the first attempt of a probe whose builds have delivered. A comparison waits for its base's too."""
    state, order, bisection = context.state, job.probe, context.state.run.bisection
    assert order and bisection
    if order.pairing and not (job := _paired(state, sources, job, order.pairing)).base_setup:
        if job.state.ended:
            state.put_job(job)
        else:
            state.index.await_base(replace(job, base_commit=order.pairing.base))
        return
    other_end, other_source = bisection.commits[0 if order.commit == bisection.commits[-1] else -1], None
    with contextlib.suppress(SgateError, OSError):  # its own probe will tell
        other_source = sources.of(state.run.revision.at(other_end)).tree
    arm, nodes = (Arm.PEER, order.peer_of) if order.peer_of and not order.nodes else (Arm.SAME, order.nodes)
    if _is_displaced(state, job):
        arm, nodes = Arm.SAME, ()
    request = ExperimentRequest(arm, 0, nodes, order.avoid, probe=order.spec, other_source=other_source)
    state.put_job(job)
    state.add_attempt(job.name, context.clock(), purpose=Purpose.EXPERIMENT, shard=None, experiment=request)


def move_probe(context: RunContext, job: JobRun) -> None:
    """Retry or end a probe whose attempt is over."""
    state, now, attempts = context.state, context.clock(), context.state.attempts[job.name]
    if attempts[-1].live:
        _stop_if_nodes_are_down(context, attempts[-1])
        return
    if job.stopping:
        state.change_job(job.name, state=State.CANCELLED)
        return
    move = next_move(job, attempts, context.cluster_of(job.name).settings.retry_pause_s)
    if isinstance(move, Again):
        again = {"experiment": move.request, "not_before": now + move.pause_s, "borrows": move.borrows}
        state.add_attempt(job.name, now, purpose=Purpose.EXPERIMENT, shard=None, **again)
        return
    statuses = {trial.outcome.status for trial in trials_in(attempts)}
    report = attempts[-1].result.benchmark if attempts[-1].result and job.is_compared else None
    if move.end is not ProbeEnd.TRIED:
        shown = State.SKIPPED if move.end is not ProbeEnd.FAULT else State.ERROR
    elif report:
        shown = State.FAILED if losses_in(report) else State.PASSED
    else:
        shown = State.FAILED if TestStatus.FAILED in statuses else State.PASSED
    state.change_job(job.name, state=shown, probe_end=move.end, note=move.why, benchmark=report)


def as_ended(state: RunState, job: JobRun) -> EndedProbe:
    """What the policy reads from a probe's job that has ended."""
    assert job.probe
    attempts, builds = state.attempts[job.name], list(needs_of(state.jobs, job))
    earlier = [each for each in state.jobs.values() if each.probe and each.probe.turn < job.probe.turn]
    counted = {need.name for each in earlier for need in needs_of(state.jobs, each)}
    names = [job.name, *(each.name for each in builds if each.name not in counted)]
    # The runner's times, since a build's attempt may be concluded only after the probe that used it.
    ran = [each.result.steps for name in names for each in state.attempts[name] if each.result]
    spent_s = sum(steps[-1].ended - steps[0].started for steps in ran if steps)
    probe = EndedProbe(job.probe, job.probe_end or ProbeEnd.FAULT, job.note, build_s=spent_s)
    if job.base_setup and attempts:
        commands = {each.work.all_steps[-1].run for each in (job.definition, job.base_setup.definition)}
        steps = attempts[-1].result.steps if attempts[-1].result else ()
        seconds = sum(step.ended - step.started for step in steps if step.name == BENCHMARK_TAG)
        probe = replace(probe, report=job.benchmark, seconds=seconds, build_s=max(0, spent_s - seconds))
        probe = replace(probe, nodes=attempts[-1].nodes, is_redefined=len(commands) > 1)
        return replace(probe, displaced=_is_displaced(state, job))
    if job.probe_end is ProbeEnd.TRIED:
        trials, nodes = trials_in(attempts), next(each.nodes for each in attempts if trials_in([each]))
        seconds = sum({trial.number: trial.outcome.seconds for trial in trials}.values())
        probe = replace(probe, trials=trials, seconds=seconds, build_s=max(0, spent_s - seconds))
        return replace(probe, nodes=nodes, displaced=_is_displaced(state, job))
    if job.probe_end:
        return probe
    broken = next((each for each in (*builds, job) if each.state in (State.FAILED, State.ERROR)), None)
    if not broken:
        return probe
    words = shortened(broken.verdict.summary if broken.verdict else broken.note)
    if broken.state is State.ERROR:
        return replace(probe, why=f"{broken.name} ended in error ({words})")
    need = name_in_file(broken.name) if broken is not job else ""
    if need and broken.verdict and broken.verdict.confidence is Confidence.LOW:
        words = "it failed"
    why = f"it does not build ({need}: {words})" if need else f"it cannot be set up ({words})"
    return replace(probe, end=ProbeEnd.UNTESTABLE, why=why, failed_need=need if need in state.jobs else "")


def needs_of(jobs: Mapping[str, JobRun], job: JobRun) -> Iterator[JobRun]:
    """All that a job needs, at any depth. A comparison also needs its base's builds."""
    sides = [job.definition, *([job.base_setup.definition] if job.base_setup else [])]
    return (jobs[name] for name in all_needs(sides, lambda name: jobs[name].definition))


def builds_act_outside(state: RunState) -> bool:
    """Whether a build's work may lie outside its product, where the next commit's replaces it."""
    builds = (job for job in state.jobs.values() if job.for_base and job.product)
    return any(not job.definition.work.artifacts or installed_by(state.attempts[job.name]) for job in builds)


def installed_in(state: RunState) -> str | None:
    """A file that a build or probe has installed outside its workspace, if any has."""
    return installed_by(attempt for own in state.attempts.values() for attempt in own)


def _untried(job: JobRun, end: ProbeEnd, why: str) -> JobRun:
    return replace(job, state=State.SKIPPED, probe_end=end, note=why)


def _base_of(state: RunState, sources: Sources, order: ProbeOrder) -> RevisionSource:
    assert order.pairing
    return sources.of(state.run.revision.at(order.pairing.base))


def _paired(state: RunState, sources: Sources, job: JobRun, pairing: Pairing) -> JobRun:
    """The comparison with its `base_setup`, or ended. It has neither while the base is being built."""
    assert job.probe and job.setup
    at_bad, own, base = (
        state.jobs[job.probe.job].definition,
        job.definition,
        _base_of(state, sources, job.probe),
    )
    if path := installed_in(state):
        return _untried(job, ProbeEnd.FAULT, f"it installs {path}, so two commits cannot take turns")
    name = _counterpart(state, base, at_bad)[0] or ""
    if why := why_unlike(base.definitions.get(name), own):
        return _untried(job, ProbeEnd.NO_BASE, why)
    try:
        setup = base.build_for(name, lambda need: name_at(need, pairing.base))
    except BaseUnusable as error:
        return _untried(job, ProbeEnd.NO_BASE, str(error))
    if not setup:
        return job
    benchmark, first, last = own.work.benchmark, setup.definition.work.benchmark, at_bad.work.benchmark
    assert benchmark and first and last
    benchmark = replace(
        benchmark,
        threshold=pairing.threshold or min(first.threshold, benchmark.threshold),
        budget_s=min(pairing.budget_s or math.inf, last.budget_s),
        metrics=pairing.metrics or benchmark.metrics,
    )
    own = replace(own, work=replace(own.work, benchmark=benchmark))
    return replace(
        job, definition=own, setup=replace(job.setup, definition=own), base_setup=setup.placed_as(own)
    )


def _stop_if_nodes_are_down(context: RunContext, attempt: Attempt) -> None:
    """Give up waiting for certain nodes once one is out of service, which may last for days."""
    request, scheduler = attempt.experiment, context.cluster_of(attempt.job).scheduler
    nodes = request.nodes if request and request.arm is Arm.SAME else ()
    is_queued = attempt.job_ids and not (attempt.claim or attempt.stopping)
    if nodes and is_queued and (down := scheduler.failed_nodes(nodes, _NODES_FRESH_S)):
        error = f"{', '.join(down)} is out of service."
        context.state.put_attempt(replace(attempt, stopping=True, submit_error=error))


def _counterpart(state: RunState, source: RevisionSource, job: Job) -> tuple[str | None, ProbeEnd, str]:
    """The name under which a commit has the bad commit's job; or None, with how the probe ends and why."""
    definitions = source.definitions
    if source.pipeline_error:
        return None, ProbeEnd.UNTESTABLE, f"its pipeline file is broken ({shortened(source.pipeline_error)})"
    if job.name in definitions:
        return job.name, ProbeEnd.TRIED, ""
    gone = [each for name, each in definitions.items() if name not in state.jobs]
    renamed = [each for each in gone if (_commands(each), each.matrix) == (_commands(job), job.matrix)]
    if renamed:
        return renamed[0].name, ProbeEnd.TRIED, ""
    if gone:
        return None, ProbeEnd.UNTESTABLE, f"it lacks the job, which {gone[0].name} may have become"
    return None, ProbeEnd.NO_JOB, "it has no such job"


def _commands(job: Job) -> object:
    return [step.run for step in job.work.steps], job.work.tests and job.work.tests.args


def _build_name(state: RunState, need: str, order: ProbeOrder) -> str:
    """The name of the job that builds a commit: the one that has, unless another may have undone its work.

    The two builds of a comparison have to last side by side anyway.
    """
    commit = order.commit
    builds = [job for job in state.jobs.values() if job.for_base and not job.probe]
    own = [job for job in builds if job.base_commit == commit and name_in_file(job.name) == need]
    if not own or order.pairing:
        return name_at(need, commit)
    is_latest = all(job.base_commit == commit for job in builds[builds.index(own[-1]) :])
    is_intact = is_latest or not own[-1].product or not builds_act_outside(state)
    return own[-1].name if is_intact else f"{name_at(need, commit)}-{len(own) + 1}"


def _as_probe(state: RunState, job: Job, name: str) -> Job:
    """The definition for trials. Its artifacts are kept only if a missing one could be the failure."""
    is_needed = any(need.job == job.name for each in state.jobs.values() for need in each.definition.needs)
    return replace(job, name=name, work=job.work if is_needed else replace(job.work, artifacts=()))


def _is_displaced(state: RunState, job: JobRun) -> bool:
    """Whether a probe's commit asks for nodes that those of the bad commit may not be."""
    assert job.probe

    def place(of: JobRun) -> object:
        wanted = of.definition.resources
        kind = (wanted.partitions, wanted.constraint, wanted.gpu_type, bool(wanted.gpus))
        return of.cluster, wanted.nodes, kind

    return place(job) != place(state.jobs[job.probe.job])
