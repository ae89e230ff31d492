"""Submits an attempt to its cluster, with its source, its inputs and the spec that the runner follows."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from pathlib import Path

from sgate.cluster.cluster import Cluster
from sgate.cluster.copy_tree import copy_tree
from sgate.cluster.scheduler import (
    SUBMIT_LIMIT,
    Launch,
    NodeConstraints,
    Submission,
    SubmissionRefused,
)
from sgate.cluster.transport.interface import Misconfigured, ThisHost
from sgate.engine.clusters import UNAVAILABLE
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.spec import spec_for
from sgate.engine.policy import submission as policy
from sgate.engine.policy.retry import blamed_nodes, doubted_nodes
from sgate.engine.policy.verdict import known
from sgate.engine.unavailable import unavailable
from sgate.host import cleanup, transfer, workdir
from sgate.model.errors import InputError
from sgate.model.experiments import Arm
from sgate.model.run import Attempt, Phase, Setup
from sgate.model.verdict import Category, Verdict
from sgate.protocol.backoff import back_off_s
from sgate.protocol.result import Cause


class Submitter:
    """Submits one run's attempts to one cluster, and backs off while that is full or does not answer."""

    def __init__(self, context: RunContext, cluster: Cluster) -> None:
        self._context, self._cluster = context, cluster
        self._delivered: set[str] = set()  # the trees that the cluster has
        self._workdir_failures: set[tuple[str, int]] = set()  # by job and attempt
        self._back_offs = 0  # in a row
        self._not_before = 0.0
        self._reason = ""  # why no attempt is submitted before then

    def submit(self, attempt: Attempt) -> Attempt:
        """Try to submit an attempt. Returns it as sent, in doubt, still waiting, or stopped."""
        context, cluster = self._context, self._cluster
        job, now = context.state.jobs[attempt.job], context.clock()
        experiment = attempt.experiment
        setups = [job.setup, job.base_setup] if attempt.needs_base else [job.setup]
        if not all(setups):
            return replace(attempt, reason="the base is being built")
        ready = [setup for setup in setups if setup]
        placed = ready[-1 if experiment and experiment.arm is Arm.BASE else 0].definition
        attempt = replace(attempt, waiting_since=attempt.waiting_since or now)
        self._forget_damaged_deliveries(attempt.job)
        if now < self._not_before:
            return replace(attempt, reason=self._reason)
        try:
            submissions = cluster.scheduler.place(placed, self._constraints(attempt))
            limit_s = min((each.limit_s for each in submissions if each.limit_s), default=None)
            attempt, cluster.has_answered = replace(attempt, limit_s=limit_s), True
            for setup in ready:
                self._deliver_all(setup)
            spec, launch = spec_for(context, attempt, ready, submissions), self._launch(attempt)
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
        return self._send(attempt, submissions, launch)

    def _send(self, attempt: Attempt, submissions: tuple[Submission, ...], launch: Launch) -> Attempt:
        """Hand the competing submissions to the scheduler. It is enough that one is accepted."""
        ids, refusals = [], []
        for submission in submissions:
            try:
                ids.append(self._cluster.scheduler.submit(submission, launch))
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
        if refusal.kind == SUBMIT_LIMIT:
            return self._at_submit_limit(attempt, refusal)
        may_wait = bool(self._context.state.jobs[attempt.job].definition.queue_timeout_s)
        return policy.after_refusal(attempt, refusal, may_wait, self._context.clock())

    def _at_submit_limit(self, attempt: Attempt, refusal: SubmissionRefused) -> Attempt:
        """Wait for room under the scheduler's limit on submitted jobs, unless there will never be any.

        A limit that is reached with no job in the queue is a limit of zero: the account may not submit.
        """
        if self._context.clock() > (attempt.waiting_since or 0) + policy.OUTAGE_TIMEOUT_S:
            with contextlib.suppress(*UNAVAILABLE):
                if all(job.ended for job in self._cluster.scheduler.queue([])):
                    fix = "You have no jobs in the queue, so check the `account`, `qos` and `partition`."
                    return _stopped(attempt, known(Category.CONFIG, SUBMIT_LIMIT, str(refusal), fix))
        return self._backed_off(attempt, str(refusal))

    def _unanswered(self, attempt: Attempt, error: Exception) -> Attempt:
        """Put the attempt off after a call to the cluster failed, or give it up."""
        now, state = self._context.clock(), self._context.state
        attempt = replace(attempt, unanswered_since=attempt.unanswered_since or now)
        jobs = (job.name for job in state.jobs.values() if job.cluster == self._cluster.name)
        sent = (each.sent_at for job in jobs for each in state.attempts[job])
        has_answered = self._cluster.has_answered or any(sent)
        if not policy.sits_out_outage(attempt, has_answered, isinstance(error, OSError | Misconfigured), now):
            return _stopped(attempt, unavailable(self._cluster.name, error))
        self._context.note_silence(self._cluster.name, error)
        return self._backed_off(attempt, f"{self._cluster.name} does not answer")

    def _backed_off(self, attempt: Attempt, reason: str) -> Attempt:
        pause_s = back_off_s(self._back_offs, 1, policy.LONGEST_BACK_OFF_S, factor=1.5)
        self._back_offs += 1
        self._not_before, self._reason = self._context.clock() + pause_s, reason
        return replace(attempt, reason=reason)

    def _constraints(self, attempt: Attempt) -> NodeConstraints:
        state = self._context.state
        # A broken node is always idle, so it would draw the other jobs of the run as well.
        doubted = self._context.store.nodes.quarantined(self._cluster.name, self._context.clock())
        for name in state.index.with_verdicts:
            if state.jobs[name].cluster == self._cluster.name:
                doubted.update(doubted_nodes(state.attempts[name]))
        return policy.node_constraints(attempt, blamed_nodes(state.attempts[attempt.job]), tuple(doubted))

    def _launch(self, attempt: Attempt) -> Launch:
        cluster, run = self._cluster, self._context.state.run
        folder = cluster.workdir.attempt(run.key, attempt.job, attempt.number)
        command = cluster.runner_command(cluster.runner, "attempt", str(folder.root))
        return Launch(f"sgate-{run.id}-{attempt.job}", run.token(attempt), folder, command)

    def _forget_damaged_deliveries(self, job: str) -> None:
        """Send all trees again after a runner could not use them, since it removes damaged blobs."""
        for attempt in self._context.state.attempts[job]:
            key, cause = (job, attempt.number), attempt.failure and attempt.failure.cause
            if cause is Cause.WORKDIR and key not in self._workdir_failures:
                self._workdir_failures.add(key)
                self._delivered.clear()

    def _deliver_all(self, setup: Setup) -> None:
        self._deliver(setup.source, None)
        for given in setup.inputs:
            if given.product.artifacts:
                self._deliver(given.product.artifacts, self._context.clusters[given.product.cluster])

    def _deliver(self, tree: str, giver: Cluster | None) -> None:
        """Bring a tree into this cluster's store, from another's or from the snapshots on this machine."""
        if tree in self._delivered:
            return
        cluster = self._cluster
        cluster.call(cleanup.pin, cluster.workdir, self._context.state.run.key, tree)
        source = giver.transport if giver else ThisHost()
        store: Path = (giver.workdir if giver else self._context.store.home.work).blobs
        on_this_host = not cluster.settings.remote and not (giver and giver.settings.remote)
        if giver is not cluster and not (on_this_host and store == cluster.workdir.blobs):
            with cluster.receiving_from[giver.name if giver else None]:
                copy_tree(tree, source, store, cluster.transport, cluster.workdir.blobs)
        elif self._workdir_failures:  # no copy could repair it, and a retry would queue in vain
            cluster.call(transfer.require_tree, store, tree)
        self._delivered.add(tree)


def _stopped(attempt: Attempt, verdict: Verdict) -> Attempt:
    return replace(attempt, stopping=True, verdict=verdict)
