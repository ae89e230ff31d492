"""Submits an attempt to its cluster, with the spec that tells the runner what to do."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sgate.cluster.cluster import Cluster
from sgate.cluster.copy_tree import copy_tree
from sgate.cluster.scheduler import Launch, NodeConstraints, Submission, SubmissionRefused, margin_s
from sgate.cluster.slurm.refusals import SUBMIT_LIMIT
from sgate.cluster.transport.interface import Misconfigured, ThisHost
from sgate.engine.clusters import UNAVAILABLE
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.experiments import installs
from sgate.engine.loop.reuse import failed_scenes, reusable_tests
from sgate.engine.policy.job import blamed_nodes, doubted_nodes
from sgate.engine.policy.verdict import known, refused, unavailable
from sgate.host import cleanup, transfer, workdir
from sgate.model.errors import InputError
from sgate.model.experiments import Arm
from sgate.model.job import Job
from sgate.model.run import Attempt, Phase, Setup
from sgate.model.verdict import Category, Verdict
from sgate.protocol.backoff import back_off_s
from sgate.protocol.result import Cause
from sgate.protocol.spec import Input, Spec
from sgate.protocol.testing.records import TestSpec

OUTAGE_PATIENCE_S = 900
_LONGEST_BACK_OFF_S = 60


def spec_for(
    context: RunContext, attempt: Attempt, setups: Sequence[Setup], requests: tuple[Submission, ...]
) -> Spec:
    """`setups` are the change's and, for an experiment that tries it, the base's."""
    change, *bases = (_spec(context, attempt, setup, requests) for setup in setups)
    if not attempt.experiment:
        return change
    base = replace(bases[0], other_source=change.source, tests=None) if bases else None
    return replace(change, base=base, other_source=base.source if base else None)


def _spec(context: RunContext, attempt: Attempt, setup: Setup, requests: tuple[Submission, ...]) -> Spec:
    run, job, cluster = context.state.run, setup.definition, context.cluster_of(attempt.job)
    settings = cluster.settings
    margin = margin_s(attempt.limit_s or 0)
    if job.time_s is None and all(step.timeout_s for step in job.work.steps) and not job.work.tests:
        margin /= 2  # the limit was made to fit the steps' timeouts, and checkout needs some of the rest
    return Spec(
        run=run.id,
        job=attempt.job,
        attempt=attempt.number,
        token=run.token(attempt),
        workdir=str(cluster.workdir.root),
        source=setup.source,
        work=job.work,
        scheduler=settings.scheduler,
        commit=setup.commit,
        subdir=run.snapshot.subdir,
        checkout=run.snapshot.root,
        inputs=tuple(
            Input(each.job, each.product.artifacts, each.into, each.product.workspace)
            for each in setup.supplies
            if each.product.artifacts
        ),
        variables=setup.variables,
        nodes=job.resources.nodes,
        cpus=requests[0].resources.cpus,
        gpus=min(request.resources.gpus for request in requests),
        gpu_type=job.resources.gpu_type,
        hardware={name: each for request in requests for name, each in request.hardware.items()},
        container=settings.container,
        limit_s=attempt.limit_s,
        margin_s=margin,
        debug_hold_s=settings.debug_hold_s if run.debug_job == attempt.job else 0,
        tests=_test_orders(context, attempt, job),
    )


def _test_orders(context: RunContext, attempt: Attempt, job: Job) -> TestSpec | None:
    if not job.work.tests and not attempt.experiment:
        return None
    run, cluster = context.state.run, context.cluster_of(attempt.job)
    job_run = context.state.jobs[attempt.job]

    def as_blob(value: object) -> str | None:
        if not value:
            return None
        digest = cluster.call(transfer.add, cluster.workdir.blobs, json.dumps(value).encode())
        cluster.call(cleanup.pin, cluster.workdir, run.key, digest, is_tree=False)
        return digest

    if request := attempt.experiment:
        return TestSpec(
            experiment=True,
            series=tuple(
                replace(each, at_base=each.at_base or request.place is Arm.BASE) for each in request.series
            ),
            comparisons=request.comparisons,
            budget_s=request.budget_s,
            change_since=installs.change_since(context, job_run),
            base_since=installs.base_since(context),
        )
    waives = (job.work.tests and job.work.tests.waives) or ""
    return TestSpec(
        durations=as_blob(context.store.tests.durations(run.history_name, attempt.job)),
        reused=as_blob(reusable_tests(context, job_run)),
        scenes=as_blob(failed_scenes(context, job_run)),
        waives_at_tip=run.base.waives_at_tip.get(waives) if run.base else None,
        waives_at_merge_base=run.base.waives_at_merge_base.get(waives) if run.base else None,
    )


class Submitter:
    def __init__(self, context: RunContext, cluster: Cluster) -> None:
        self._context, self._cluster = context, cluster
        self._delivered: set[str] = set()
        self._doubted: set[tuple[str, int]] = set()  # the attempts that could not use the work directory
        self._back_offs = 0  # in a row
        self._not_before = 0.0
        self._reason = ""

    def submit(self, attempt: Attempt) -> Attempt:
        """The attempt as it stands afterwards: sent, in doubt, still waiting, or stopped with a verdict."""
        context, cluster = self._context, self._cluster
        job, now = context.state.jobs[attempt.job], context.clock()
        request = attempt.experiment
        setups = [job.setup, job.base_setup] if request and request.needs_base else [job.setup]
        if not all(setups):
            return replace(attempt, reason="the base is being built")
        ready = [setup for setup in setups if setup]
        placed = ready[-1 if request and request.place is Arm.BASE else 0].definition
        attempt = replace(attempt, waiting_since=attempt.waiting_since or now)
        self._doubt_deliveries(attempt.job)
        if now < self._not_before:
            return replace(attempt, reason=self._reason)
        try:
            requests = cluster.scheduler.place(placed, self._wishes(attempt))
            limit_s = min((each.limit_s for each in requests if each.limit_s), default=None)
            attempt, cluster.has_answered = replace(attempt, limit_s=limit_s), True
            for setup in ready:
                self._deliver_all(setup)
            spec, launch = spec_for(context, attempt, ready, requests), self._launch(attempt)
            private, *at_base = (context.variables.private(setup.definition, cluster) for setup in ready)
            private = replace(private, base=next(iter(at_base), None))
            attempt = replace(attempt, folder=str(launch.folder.root), reason="")
            # Stored first, so that whoever ends the attempt finds its job and its file of secrets.
            context.state.put_attempt(replace(attempt, phase=Phase.IN_DOUBT, sent_at=context.clock()))
            context.state.flush()
            cluster.call(workdir.prepare_attempt, launch.folder, spec, private)
        except SubmissionRefused as refusal:
            return self._refused(attempt, refusal)
        except UNAVAILABLE as error:
            return self._unanswered(attempt, error)
        except InputError as error:  # a secret has gone since the run began
            return _stopped(attempt, known(Category.CONFIG, "secret", str(error)))
        return self._send(attempt, requests, launch)

    def _send(self, attempt: Attempt, requests: tuple[Submission, ...], launch: Launch) -> Attempt:
        ids, refusals = [], []
        for request in requests:
            try:
                ids.append(self._cluster.scheduler.submit(request, launch))
            except SubmissionRefused as refusal:
                refusals.append(refusal)
            except UNAVAILABLE as error:
                attempt = replace(attempt, phase=Phase.IN_DOUBT, sent_at=self._context.clock())
                return self._unanswered(attempt, error)
        if not ids:
            return self._refused(attempt, min(refusals, key=lambda each: each.category is Category.CONFIG))
        self._back_offs = 0
        return replace(attempt, phase=Phase.SENT, job_ids=tuple(ids), sent_at=self._context.clock())

    def _refused(self, attempt: Attempt, refusal: SubmissionRefused) -> Attempt:
        now = self._context.clock()
        if refusal.kind == SUBMIT_LIMIT:
            return self._at_submit_limit(attempt, refusal)
        if refusal.category is Category.NODE or attempt.experiment:
            return replace(attempt, stopping=True, obstacle=str(refusal))
        if (
            refusal.category is Category.CAPACITY
            and self._context.state.jobs[attempt.job].definition.queue_timeout_s
        ):
            waited_s = now - (attempt.waiting_since or now)
            return replace(
                attempt, reason=str(refusal), not_before=now + min(_LONGEST_BACK_OFF_S, 1 + waited_s / 2)
            )
        return _stopped(attempt, refused(refusal))

    def _at_submit_limit(self, attempt: Attempt, refusal: SubmissionRefused) -> Attempt:
        """A limit that is reached with no job in the queue is a limit of zero: the account may not submit."""
        if self._context.clock() > (attempt.waiting_since or 0) + OUTAGE_PATIENCE_S:
            with contextlib.suppress(*UNAVAILABLE):
                if all(job.ended for job in self._cluster.scheduler.queue([])):
                    fix = "You have no jobs in the queue, so check the `account`, `qos` and `partition`."
                    return _stopped(attempt, known(Category.CONFIG, SUBMIT_LIMIT, str(refusal), fix))
        return self._backed_off(attempt, str(refusal))

    def _unanswered(self, attempt: Attempt, error: Exception) -> Attempt:
        """Sit out an outage, but not on a cluster that has never answered: that is more likely a mistake."""
        now, state = self._context.clock(), self._context.state
        attempt = replace(attempt, troubled_since=attempt.troubled_since or now)
        jobs = (job.name for job in state.jobs.values() if job.cluster == self._cluster.name)
        sent = (each.sent_at for job in jobs for each in state.attempts[job])
        has_answered = self._cluster.has_answered or any(sent)
        patience_s = (
            OUTAGE_PATIENCE_S if has_answered and not isinstance(error, OSError | Misconfigured) else 0
        )
        if now - (attempt.troubled_since or now) >= patience_s:
            return _stopped(attempt, unavailable(self._cluster.name, error))
        self._context.note_silence(self._cluster.name, error)
        return self._backed_off(attempt, f"{self._cluster.name} does not answer")

    def _backed_off(self, attempt: Attempt, reason: str) -> Attempt:
        pause_s = back_off_s(self._back_offs, 1, _LONGEST_BACK_OFF_S, factor=1.5)
        self._back_offs += 1
        self._not_before, self._reason = self._context.clock() + pause_s, reason
        return replace(attempt, reason=reason)

    def _wishes(self, attempt: Attempt) -> NodeConstraints:
        state = self._context.state
        # A broken node is always idle, so it would draw the other jobs of the run as well.
        doubted = self._context.store.nodes.quarantined(self._cluster.name, self._context.clock())
        for name in state.agenda.with_verdicts:
            if state.jobs[name].cluster == self._cluster.name:
                doubted.update(doubted_nodes(state.attempts[name]))
        never, rather_not = blamed_nodes(state.attempts[attempt.job]), tuple(doubted)
        if not (experiment := attempt.experiment):
            return NodeConstraints(never, rather_not)
        if experiment.place is Arm.PEER:
            return NodeConstraints(
                (*never, *experiment.avoid, *doubted), like=next(iter(experiment.nodes), None)
            )
        return NodeConstraints(exactly=experiment.nodes)

    def _launch(self, attempt: Attempt) -> Launch:
        cluster, run = self._cluster, self._context.state.run
        folder = cluster.workdir.attempt(run.key, attempt.job, attempt.number)
        command = cluster.runner_command(cluster.runner, "attempt", str(folder.root))
        return Launch(f"sgate-{run.id}-{attempt.job}", run.token(attempt), folder, command)

    def _doubt_deliveries(self, job: str) -> None:
        """A runner removes the blobs that it finds damaged."""
        for each in self._context.state.attempts[job]:
            if (
                each.failure
                and each.failure.cause is Cause.WORKDIR
                and (job, each.number) not in self._doubted
            ):
                self._doubted.add((job, each.number))
                self._delivered.clear()

    def _deliver_all(self, setup: Setup) -> None:
        self._deliver(setup.source, None)
        for supply in setup.supplies:
            if supply.product.artifacts:
                self._deliver(supply.product.artifacts, self._context.clusters[supply.product.cluster])

    def _deliver(self, tree: str, origin: Cluster | None) -> None:
        """Bring a tree into this cluster's store, from another's or from the snapshots on this machine."""
        if tree in self._delivered:
            return
        cluster = self._cluster
        cluster.call(cleanup.pin, cluster.workdir, self._context.state.run.key, tree)
        source = origin.transport if origin else ThisHost()
        store: Path = (origin.workdir if origin else self._context.store.home.work).blobs
        on_this_host = not cluster.settings.remote and not (origin and origin.settings.remote)
        if origin is not cluster and not (on_this_host and store == cluster.workdir.blobs):
            with cluster.receiving_from[origin.name if origin else None]:
                copy_tree(tree, source, store, cluster.transport, cluster.workdir.blobs)
        elif self._doubted:  # nothing can mend it here, and a retry would wait in the queue in vain
            cluster.call(transfer.require_tree, store, tree)
        self._delivered.add(tree)


def _stopped(attempt: Attempt, verdict: Verdict) -> Attempt:
    return replace(attempt, stopping=True, verdict=verdict)
