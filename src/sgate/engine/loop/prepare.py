"""Sends attempts to their cluster: their source, their inputs and the spec that the runner follows."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sgate.cluster.cluster import Cluster
from sgate.cluster.copy_tree import copy_tree
from sgate.cluster.scheduler import Submission, SubmissionRefused, request_of
from sgate.cluster.transport.interface import ThisHost
from sgate.engine.clusters import UNAVAILABLE
from sgate.engine.loop.candidates import Candidates
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.setbacks import Setbacks
from sgate.engine.loop.spec import spec_for
from sgate.engine.policy.sharing import Candidate
from sgate.engine.policy.verdict import known
from sgate.host import cleanup, folders, transfer
from sgate.model.errors import InputError
from sgate.model.run import Attempt, Phase, Setup
from sgate.model.verdict import Category
from sgate.protocol.result import Cause
from sgate.protocol.spec import Private, Spec

_PREPARING_S_PER_TICK = 1  # then it pauses, so that the rest of the run gets its turn
_MOST_AT_ONCE = 64


class Preparer:
    """Writes the folders of one run's attempts on one cluster, so that an allocation can claim them."""

    def __init__(self, context: RunContext, cluster: Cluster, candidates: Candidates) -> None:
        self._context, self._cluster, self._candidates = context, cluster, candidates
        self._setbacks = Setbacks(context, cluster)
        self._delivered: set[str] = set()  # the trees that the cluster has
        self._workdir_failures: set[tuple[str, int]] = set()  # by job and attempt

    def prepare(self, attempts: Sequence[Attempt]) -> None:
        """Send as many of the attempts as one tick has time for. Those of experiments come first."""
        context = self._context
        ready: list[tuple[Attempt, Spec, Private]] = []
        until, jobs = context.clock() + _PREPARING_S_PER_TICK, context.state.jobs
        placed: dict[object, tuple[Submission, ...]] = {}
        for attempt in sorted(attempts, key=lambda each: not (each.experiment or jobs[each.job].for_base)):
            if not (setups := self._candidates.setups(attempt)):
                context.state.put_attempt(replace(attempt, reason="the base is being built"))
            elif len(ready) >= _MOST_AT_ONCE or context.clock() > until:
                break
            elif not self._setbacks.puts_off([attempt]):
                try:
                    ready.append(self._files_of(attempt, setups, placed))
                except SubmissionRefused as refusal:
                    self._setbacks.refused([attempt], refusal)
                except UNAVAILABLE as error:
                    self._setbacks.unanswered([attempt], error)
                except InputError as error:  # a secret has gone since the run began
                    self._setbacks.stop([attempt], known(Category.CONFIG, "secret", str(error)))
        if ready:
            self._write(ready)

    def _files_of(
        self, attempt: Attempt, setups: Sequence[Setup], placed: dict[object, tuple[Submission, ...]]
    ) -> tuple[Attempt, Spec, Private]:
        """Deliver what the attempt starts from, and make its files. `placed` spares asking twice."""
        context, cluster = self._context, self._cluster
        self._forget_damaged_deliveries(attempt.job)
        candidate = self._candidates.of(attempt)
        job = candidate.job
        request = (request_of(job), candidate.constraints, candidate.reach)
        if request not in placed:
            placed[request] = cluster.scheduler.place(job, candidate.constraints)
        limit_s = min((each.limit_s for each in placed[request] if each.limit_s), default=None)
        attempt, cluster.has_answered = replace(attempt, limit_s=limit_s), True
        for setup in setups:
            self._deliver_all(setup)
        if attempt.experiment and attempt.experiment.other_source:
            self._deliver(attempt.experiment.other_source, None)
        spec = spec_for(context, attempt, setups, placed[request])
        private, *at_base = (context.variables.private(setup.definition, cluster) for setup in setups)
        folder = cluster.workdir.attempt(context.state.run.key, attempt.job, attempt.number)
        attempt = replace(attempt, folder=str(folder.root), group=_group_of(candidate, request), reason="")
        return attempt, spec, replace(private, base=next(iter(at_base), None))

    def _write(self, ready: list[tuple[Attempt, Spec, Private]]) -> None:
        state, now = self._context.state, self._context.clock()
        attempts = [replace(attempt, phase=Phase.IN_DOUBT, sent_at=now) for attempt, _, _ in ready]
        for attempt in attempts:
            state.put_attempt(attempt)
        state.flush()  # first, so that whoever ends an attempt finds its file of secrets
        try:
            self._cluster.call(
                folders.prepare_attempts, [(each.paths, spec, private) for each, spec, private in ready]
            )
        except UNAVAILABLE as error:
            self._setbacks.unanswered(attempts, error)
            return
        self._setbacks.note_success()
        for attempt in attempts:
            state.put_attempt(replace(attempt, phase=Phase.SENT, unanswered_since=None))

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


def _group_of(candidate: Candidate, request: object) -> str:
    """A name that attempts share if one allocation would do for any of them."""
    attempt = candidate.attempt
    if not (candidate.shareable and attempt.borrows):
        return attempt.key
    return hashlib.sha256(repr((request, bool(attempt.experiment))).encode()).hexdigest()[:12]
